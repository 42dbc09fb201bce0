"""The incremental learners. Each is its parameters and a few switches of the loop in `kernels/incremental.py`."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

from granum.boxes.base import GeneralClassifier
from granum.boxes.engine import Engine
from granum.boxes.kernels.contraction import FOUR_CASE, GFMM_RULE, NINE_CASE
from granum.boxes.kernels.store import Samples
from granum.boxes.kernels.variant import Variant
from granum.boxes.streaming import PartialFitMixin
from granum.boxes.theta import GRID, for_all_rows
from granum.messages import check_choice, check_number
from granum.models.boxes import BoxSet


class Incremental(PartialFitMixin):
    """This learner presents each row once to the shared loop, with the switches of `_variant`."""

    def _variant(self) -> Variant:
        raise NotImplementedError

    def grow(self, start: BoxSet, samples: Samples, theta: float) -> tuple[list[Engine], int]:
        engine = Engine(start)
        engine.learn(self._variant(), samples, theta)
        return [engine], 1

    def _continue(self, engine: Engine, samples: Samples) -> None:
        engine.learn(self._variant(), samples, self.theta_)


@dataclass(repr=False, eq=False, kw_only=True)
class Contracting(Incremental):
    epsilon: float = 1e-5

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number(self.epsilon, "epsilon", Real, min_val=0, max_val=0.1)


@dataclass(repr=False, eq=False, kw_only=True)
class Counting(PartialFitMixin, GeneralClassifier):
    """This is the base of the learners whose boxes count their rows, so that a row's weight has a meaning."""

    tie_rule: str = "cardinality"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, upper: Any = None, boxes: Any = None) -> Self:
        """Learn as `OnlineGFMM.fit` does. A row's weight is what it adds to a box's count, and a zero leaves it out."""
        return self._fit(X, y, sample_weight, upper, boxes)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, upper: Any = None) -> Self:
        """Learn more rows as `OnlineGFMM.partial_fit` does, with weights."""
        return self._partial_fit(X, y, classes, sample_weight, upper)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice(self.tie_rule, "tie_rule", ("cardinality", "manhattan"))

    def choose_theta(self, start: BoxSet, samples: Samples) -> float:
        """Return a θ that is capped on large tables, where rivals stop a box long before a large θ does."""
        theta = super().choose_theta(start, samples)
        return min(theta, for_all_rows(GRID[0], len(samples.labels))) if self.theta == "auto" else theta


@dataclass(repr=False, eq=False, kw_only=True)
class OnlineGFMM(Contracting, GeneralClassifier):
    """The general fuzzy min-max network of Gabrys and Bargiela (2000).

    A row joins the compatible box of highest membership that stays within θ, and that box is then contracted against
    its rivals. The shared parameters are described in `granum.boxes`.

    Parameters
    ----------
    theta_min : float, optional
        With it, passes are repeated, each with `shrink` times the last θ, until every labelled row is right or θ would
        fall below this.
    shrink : float
    epsilon : float
        The gap that a contraction leaves between two boxes. The papers have 0.

    Examples
    --------
    >>> model = OnlineGFMM(theta=0.3).fit([[20], [25], [60], [70]], ["young", "young", "old", "old"])
    >>> model.predict([[30]]).tolist(), model.membership([[30]]).round(2).tolist()
    (['young'], [[0.4, 0.9]])
    """

    theta_min: float | None = None
    shrink: float = 0.9

    def _variant(self) -> Variant:
        return Variant(repair=GFMM_RULE, epsilon=float(self.epsilon))

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number(self.shrink, "shrink", Real, min_val=0, max_val=1, include_boundaries="neither")
        if self.theta_min is not None:
            check_number(self.theta_min, "theta_min", Real, min_val=0, include_boundaries="neither")

    def grow(self, start: BoxSet, samples: Samples, theta: float) -> tuple[list[Engine], int]:
        (engine,), n_passes = super().grow(start, samples, theta)
        while self.theta_min is not None and (theta := self.shrink * theta) >= self.theta_min:
            if ((engine.decide(samples, True, self.n_jobs) == samples.labels) | (samples.labels == 0)).all():
                break
            engine.learn(self._variant(), samples, theta)
            n_passes += 1
        return [engine], n_passes


@dataclass(repr=False, eq=False)
class ImprovedOnlineGFMM(Counting, Incremental):
    """IOL-GFMM (Khuat, Chen and Gabrys, 2020): a box may not grow to meet a rival, so nothing is ever contracted.

    Parameters
    ----------
    tie_rule : {"cardinality", "manhattan"}
        Between classes of equal membership: the one whose tied boxes hold most rows, or the nearest box's centre.

    Examples
    --------
    >>> ImprovedOnlineGFMM(theta=1).fit([[1], [5], [9], [2]], ["a", "b", "a", "a"]).boxes_.counts.tolist()
    [2.0, 1.0, 1.0]
    """

    def _variant(self) -> Variant:
        return Variant(veto=True, containing_takes_label=True)


@dataclass(repr=False, eq=False)
class FMNN(Contracting):
    """Simpson's fuzzy min-max network (1992). θ limits a box's mean side, and only the best box may grow.

    Like the other learners with Simpson's membership, it fills missing values with the training mean.

    Examples
    --------
    >>> len(FMNN(theta=0.5).fit([[0, 0], [9, 0], [0, 9]], ["a", "a", "b"]).boxes_)
    2
    """

    measure: ClassVar[str] = "simpson"

    def _variant(self) -> Variant:
        return Variant(n_tried=1, newest_first=False, summed_size=True, repair=FOUR_CASE, epsilon=float(self.epsilon))


@dataclass(repr=False, eq=False)
class EFMNN(Contracting):
    """The enhanced FMNN (Mohammed and Lim, 2015): θ limits every side, and overlaps are resolved in nine cases.

    Examples
    --------
    >>> len(EFMNN(theta=0.5).fit([[0, 0], [9, 0], [0, 9]], ["a", "a", "b"]).boxes_)
    3
    """

    measure: ClassVar[str] = "simpson"

    def _variant(self) -> Variant:
        return Variant(n_tried=1, newest_first=False, repair=NINE_CASE, epsilon=float(self.epsilon))


@dataclass(repr=False, eq=False, kw_only=True)
class KNEFMNN(Contracting):
    """EFMNN that tries the `k` best boxes before it makes a new one (Mohammed and Lim, 2017).

    Examples
    --------
    >>> KNEFMNN(theta=0.3, k=3).fit([[1], [2], [8], [9]], [0, 0, 1, 1]).predict([[7]]).tolist()
    [1]
    """

    k: int = 5

    measure: ClassVar[str] = "simpson"

    def _variant(self) -> Variant:
        check_number(self.k, "k", Integral, min_val=1)
        return Variant(n_tried=int(self.k), repair=NINE_CASE, epsilon=float(self.epsilon))


@dataclass(repr=False, eq=False)
class RFMNN(Incremental):
    """The refined FMNN (Al Sayaydeh and others, 2020): no box grows into a rival, and a new point splits one around it.

    Examples
    --------
    >>> RFMNN(theta=1).fit([[0], [10], [4]], ["a", "a", "b"]).boxes_.upper.ravel().tolist()
    [3.99, 4.0, 10.0]
    """

    measure: ClassVar[str] = "simpson"
    tie_rule = "corner"

    def _variant(self) -> Variant:
        return Variant(n_tried=1, newest_first=False, veto=True, split=True)
