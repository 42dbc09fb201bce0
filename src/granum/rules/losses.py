"""What a fit minimises, on one block of rows. Scores and derivatives are (outputs, rows)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
SURE = np.float32(30)  # Log odds beyond this change nothing, and would overflow.


class Derivatives(NamedTuple):
    total: float
    residual: Floats  # Minus the first derivative.
    curvature: Floats
    coupling: Floats | None = None  # The second derivative across outputs j and k is -coupling[j] * coupling[k].


@dataclass
class Loss:
    targets: Floats
    weights: Floats

    @staticmethod
    def expect(scores: Floats) -> Floats:
        """The targets that these scores predict."""
        raise NotImplementedError

    def derive(self, scores: Floats) -> Derivatives:
        raise NotImplementedError

    def on(self, rows: slice | NDArray[np.intp]) -> "Loss":
        return type(self)(np.ascontiguousarray(self.targets[:, rows]), self.weights[rows])

    def alone(self, output: int, scores: Floats) -> "Loss":
        """The loss as a function of one output with the others held, up to a constant."""
        return self

    def likelihood(self, total: float, weight: float) -> tuple[float, float]:
        """The negative log likelihood for a `total` over rows of this `weight`, and its derivative by the total."""
        return total, 1.0


@dataclass
class Logistic(Loss):
    rival: Floats | float = 0.0

    @staticmethod
    def expect(scores: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.maximum(scores, -SURE)))

    def derive(self, scores: Floats) -> Derivatives:
        margin = np.maximum(np.minimum(scores - self.rival, SURE), -SURE)
        odds = np.exp(margin)
        whole = odds + 1
        probability = odds / whole
        total = (np.log(whole) - self.targets * margin)[0] @ self.weights
        return Derivatives(
            float(total), (self.targets - probability) * self.weights, probability / whole * self.weights
        )


class Softmax(Loss):
    @staticmethod
    def expect(scores: Floats) -> Floats:
        odds = _relative_odds(scores)[1]
        return odds / odds.sum(axis=0)

    def derive(self, scores: Floats) -> Derivatives:
        margin, odds = _relative_odds(scores)
        whole = odds.sum(axis=0)
        probability = odds / whole
        total = (np.log(whole) - (self.targets * margin).sum(axis=0)) @ self.weights
        return Derivatives(
            float(total),
            (self.targets - probability) * self.weights,
            probability * (1 - probability) * self.weights,
            probability * np.sqrt(self.weights),
        )

    def alone(self, output: int, scores: Floats) -> Loss:
        others = np.delete(scores, output, axis=0)
        rival = others.max(axis=0) + np.log(_relative_odds(others)[1].sum(axis=0))
        return Logistic(self.targets[output : output + 1], self.weights, rival)


@dataclass
class Squares(Loss):
    """Gaussian errors of unknown variance, for a standardised target."""

    hidden: float = 0.0  # The part of the total that smoothed targets do not show.

    @staticmethod
    def expect(scores: Floats) -> Floats:
        return scores

    def derive(self, scores: Floats) -> Derivatives:
        error = self.targets - scores
        residual = error * self.weights
        return Derivatives(float(error[0] @ residual[0]) / 2, residual, self.weights[None])

    def likelihood(self, total: float, weight: float) -> tuple[float, float]:
        variance = 2 * (total + self.hidden) / weight + 1e-5  # The floor lets a fit to exact data stop.
        return weight / 2 * float(np.log(variance)), 1 / variance


def _relative_odds(scores: Floats) -> tuple[Floats, Floats]:
    margin = np.maximum(scores - scores.max(axis=0), -SURE)
    return margin, np.exp(margin)
