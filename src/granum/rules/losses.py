"""What a fit minimises. The learner, its teacher and `refit` share these. Scores are (outputs, rows)."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from granum.base import centre_and_scale
from granum.models.links import IdentityLink, Link, SoftmaxLink
from granum.rules.outliers import find_fences
from granum.tables.targets import Target

Floats = NDArray[np.float32]
SURE = np.float32(30)  # Log odds beyond this change nothing, and would overflow.
LEANING = 0.7  # How far the real targets move to the teacher's answers, where they are all noise.
MIN_TO_LEAN = 60  # With fewer rows, or with the weight on fewer, the teacher has too few to hold out.
TAUGHT = 2.5  # For a number, the teacher's rows weigh this times the share that it leaves unexplained, up to all.
TEACHER_FLOOR = 0.02  # Keeps a member of the teacher that is sure from overruling the others.
LOSSES: dict[Link, type["Loss"]] = {}  # The loss that `refit` takes for each link: the first to name it.


class Derivatives(NamedTuple):
    """The weighted sum of a loss, and its derivatives by each score."""

    total: float
    residual: Floats  # Minus the gradient.
    curvature: Floats  # The diagonal of the Hessian.
    coupling: Floats | None = None  # The Hessian across outputs j and k is -coupling[j] * coupling[k].


class Prices(NamedTuple):
    """The complexity penalty, in units of log likelihood."""

    condition: float  # Times the logarithm of the rows.
    further_column: float  # For each column of a rule after the first.


@dataclass
class Loss:
    """A loss with its parameters and, after `with_rows`, the rows that it is taken over.

    A subclass names its `link` and gives `gradient_hessian` and `teacher_link`. Its parameters are further fields, and
    any that is an array has a value for each row.
    """

    targets: Floats = field(default_factory=lambda: np.empty((1, 0), np.float32))  # As (outputs, rows).
    weights: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    signed: bool = True  # Whether points may be negative.
    centre: float = 0.0  # The stored score is this,
    scale: float = 1.0  # plus this times the score that the loss sees.

    link: ClassVar[Link]
    in_target_units: ClassVar[bool] = False  # If so, the errors tell how many digits the points deserve.
    prices: ClassVar[Prices] = Prices(0.17, 1.5)
    n_retries: ClassVar[int] = 0  # How often the search may grow past its model, and prune back.
    ridge: ClassVar[tuple[float, float]] = (0.1, 0.1)  # In `refit`, on the intercept and on the points.

    def __init_subclass__(cls) -> None:
        LOSSES.setdefault(cls.link, cls)

    def gradient_hessian(self, scores: Floats) -> Derivatives:
        """Return the loss of these scores, with its derivatives."""
        raise NotImplementedError

    def inverse_link(self, scores: Floats) -> Floats:
        """Return the targets that these scores predict."""
        return self.link.inverse(scores)  # type: ignore[arg-type, return-value]

    def teacher_link(self, answers: Floats) -> Floats:
        """Return predicted targets as finite scores, which is how the teacher's members are blended."""
        raise NotImplementedError

    def prepare(self, target: Target, y: NDArray[Any], weights: NDArray[np.float64]) -> Self:
        """Return the loss with the parameters that follow from the training rows."""
        return self

    def encode(self, y: NDArray[Any]) -> NDArray[Any]:
        """Return numbers or class codes as `targets`."""
        return (y[None] - self.centre) / self.scale

    def with_rows(self, y: NDArray[Any], weights: NDArray[np.float64], dtype: Any = np.float32) -> Self:
        """Return the loss over these rows."""
        return replace(self, targets=self.encode(y).astype(dtype), weights=weights.astype(dtype))

    def take(self, rows: slice | NDArray[np.intp]) -> Self:
        """Return the loss over some of its rows, with all its parameters."""
        names = [name for name, value in vars(self).items() if isinstance(value, np.ndarray)]
        taken: dict[str, Any] = {name: np.ascontiguousarray(getattr(self, name)[..., rows]) for name in names}
        return replace(self, **taken)

    def with_teacher(self, held_out: Floats, answers: Floats, weights: Floats, trust: float) -> Self:
        """Return the loss with the teacher's extra rows. `held_out` are its answers for the real ones."""
        leaning = trust * self.leaning(self.unexplained(held_out))
        targets = self.targets + np.float32(leaning) * (held_out - self.targets)
        return replace(self, targets=np.hstack([targets, answers]), weights=np.append(self.weights, weights))

    def leaning(self, noise: float) -> float:
        """Return the share by which the real targets move to a teacher that leaves this share `unexplained`."""
        n_effective = float(self.weights.sum() ** 2 / (self.weights @ self.weights))
        return LEANING * noise * min(n_effective / MIN_TO_LEAN, 1)

    def unexplained(self, held_out: Floats) -> float:
        """Return the loss of these answers over that of guessing, up to 1. It tells how noisy the targets are."""
        guess = np.average(self.targets, axis=1, weights=self.weights)[:, None] + 0 * held_out
        mine, guessed = (self.gradient_hessian(self.teacher_link(at)).total for at in (held_out, guess))
        return min(mine / (guessed + 1e-30), 1.0)

    def for_refit(self) -> "Loss":
        """Return the loss for rules whose outcomes are fixed: it has an output for each, and takes any points."""
        return replace(self, signed=True)

    def each_alone(self, scores: Floats) -> list["Loss"]:
        """Return for each output the loss as a function of it with the others held, up to a constant."""
        return [self]

    def likelihood(self, total: float, weight: float) -> tuple[float, float]:
        """Return the negative log likelihood for a `total` over rows of this `weight`, and its derivative by it."""
        return total, 1.0

    def stored_points(self, output: int, points: float) -> tuple[int, float]:
        """Return the outcome and the points of a stored rule, for points on one output."""
        return output, points

    def stored_base(self, intercepts: list[float]) -> list[float]:
        """Return the base points of each outcome, for the intercepts of the outputs."""
        return intercepts


@dataclass
class Softmax(Loss):
    """The cross-entropy of classes, each of which has an output."""

    signed: bool = False
    n_classes: int = 0

    link = SoftmaxLink()
    n_retries = 1

    def gradient_hessian(self, scores: Floats) -> Derivatives:
        margin, odds = _relative_odds(scores)
        whole = odds.sum(axis=0)
        probability = odds / whole
        total = (np.log(whole) - (self.targets * margin).sum(axis=0)) @ self.weights
        residual, curvature = (self.targets - probability) * self.weights, probability * (1 - probability)
        return Derivatives(float(total), residual, curvature * self.weights, probability * np.sqrt(self.weights))

    def inverse_link(self, scores: Floats) -> Floats:
        odds = _relative_odds(scores)[1]  # SciPy's softmax has no floor, and would give targets that underflow.
        return odds / odds.sum(axis=0)

    def teacher_link(self, answers: Floats) -> Floats:
        return np.log(answers + TEACHER_FLOOR)

    def prepare(self, target: Target, y: NDArray[Any], weights: NDArray[np.float64]) -> Self:
        return replace(self, n_classes=len(target.labels))

    def encode(self, y: NDArray[Any]) -> NDArray[Any]:
        return y == np.c_[: self.n_classes]

    def each_alone(self, scores: Floats) -> list[Loss]:
        odds = _relative_odds(scores)[1].astype(np.float64)  # Single precision would lose the rivals of a sure class.
        rivals = scores.max(axis=0) + np.log((odds.sum(axis=0) - odds + 1e-14).astype(np.float32))
        pairs = zip(self.targets, rivals, strict=True)
        return [Logistic(targets[None], self.weights, self.signed, rival=rival) for targets, rival in pairs]

    def stored_base(self, intercepts: list[float]) -> list[float]:
        return [intercept - min(intercepts) for intercept in intercepts]


@dataclass
class Logistic(Loss):
    """The cross-entropy of two classes. The one output is the second's score, and `rival` is the first's."""

    rival: Floats | float = 0.0

    link = SoftmaxLink()

    def gradient_hessian(self, scores: Floats) -> Derivatives:
        margin = np.maximum(np.minimum(scores - self.rival, SURE), -SURE)
        odds = np.exp(margin)
        whole = odds + 1
        probability = odds / whole
        total = float((np.log(whole) - self.targets * margin)[0] @ self.weights)
        return Derivatives(total, (self.targets - probability) * self.weights, probability / whole * self.weights)

    def inverse_link(self, scores: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.maximum(scores, -SURE)))

    def teacher_link(self, answers: Floats) -> Floats:
        return np.log((answers + TEACHER_FLOOR) / (1 + TEACHER_FLOOR - answers))

    def for_refit(self) -> Loss:
        return Softmax(signed=True)

    def stored_points(self, output: int, points: float) -> tuple[int, float]:
        return int(points > 0), abs(points)

    def stored_base(self, intercepts: list[float]) -> list[float]:
        return [max(-intercepts[0], 0.0), max(intercepts[0], 0.0)]


@dataclass
class Squares(Loss):
    """Gaussian errors of a standardised target. Their `variance` is estimated along with the fit, unless given."""

    hidden: float = 0.0  # The part of the total that the teacher's smooth targets do not show.
    variance: float | None = None
    fences: tuple[float, float] = (-np.inf, np.inf)  # A target beyond them, in rows that come later, has no weight.

    link = IdentityLink()
    in_target_units = True
    prices = Prices(0.2, 2.5)
    ridge = (0.0, 1e-3)

    def gradient_hessian(self, scores: Floats) -> Derivatives:
        error = self.targets - scores
        residual = error * self.weights
        return Derivatives(float(error[0] @ residual[0]) / 2, residual, self.weights[None])

    def teacher_link(self, answers: Floats) -> Floats:
        return answers

    def prepare(self, target: Target, y: NDArray[Any], weights: NDArray[np.float64]) -> Self:
        centre, scale = centre_and_scale(y, weights)
        return replace(self, centre=centre, scale=scale, fences=find_fences(y))

    def with_rows(self, y: NDArray[Any], weights: NDArray[np.float64], dtype: Any = np.float32) -> Self:
        tamed = y.clip(*self.fences)
        return super().with_rows(tamed, weights * (tamed == y), dtype)

    def with_teacher(self, held_out: Floats, answers: Floats, weights: Floats, trust: float) -> Self:
        noise = self.unexplained(held_out)
        weights = weights * np.float32(min(TAUGHT * noise, 1))  # On exact data they would only blur.
        moved = 1 - (1 - trust * self.leaning(noise)) ** 2
        hidden = self.gradient_hessian(held_out).total * (moved + float(weights.sum() / self.weights.sum()))
        return replace(super().with_teacher(held_out, answers, weights, trust), hidden=hidden)

    def leaning(self, noise: float) -> float:
        return super().leaning(noise) * noise

    def for_refit(self) -> Self:
        return replace(self, variance=1.0)

    def likelihood(self, total: float, weight: float) -> tuple[float, float]:
        if self.variance:
            return total / self.variance, 1 / self.variance
        variance = 2 * (total + self.hidden) / weight + 1e-5  # The floor lets a fit to exact data stop.
        return weight / 2 * float(np.log(variance)), 1 / variance


def _relative_odds(scores: Floats) -> tuple[Floats, Floats]:
    margin = np.maximum(scores - scores.max(axis=0), -SURE)
    return margin, np.exp(margin)
