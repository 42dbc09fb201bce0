"""Confidence intervals of scores, from each row's influence on the score. The rows of one group count as one draw."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

Floats = NDArray[np.float64]
LEVEL = 0.975


class Estimate(NamedTuple):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float


class Statistic(NamedTuple):
    """A score's `value`, and each row's part in its error. The value is NaN if the rows do not define it.

    The `scale` keeps the interval among the possible values: "share", "positive", "r2", or "linear" for any.
    """

    value: float
    influence: Floats
    scale: str = "linear"
    weights: Floats | None = None  # Of the rows behind a share, which say how sure 0% or 100% is.

    def minus(self, other: "Statistic") -> "Statistic":
        """Return the paired difference from another model's score on the same rows."""
        return Statistic(self.value - other.value, self.influence - other.influence)

    def estimate(self, groups: NDArray[np.intp] | None = None, inflation: float = 1.0) -> Estimate:
        """Return the value and its interval, whose variance is multiplied by `inflation`."""
        value, reach = float(self.value), float(ndtri(LEVEL))
        parts: Any = self.influence
        weights: Any = self.weights
        if groups is not None:
            parts, weights = np.bincount(groups, parts), None if weights is None else np.bincount(groups, weights)
            n_groups = max(len(np.unique(groups)), 2)
            reach, inflation = float(stdtrit(n_groups - 1, LEVEL)), inflation * n_groups / (n_groups - 1)
        error = float(np.sqrt(inflation * (parts @ parts)))
        if self.scale == "share" and weights is not None and (error or value in (0, 1)):
            size = value * (1 - value) / error**2 if 0 < value < 1 else weights.sum() ** 2 / (weights @ weights)
            return Estimate(value, *_wilson(value, size, reach))
        if self.scale in ("positive", "r2") and (amount := value if self.scale == "positive" else 1 - value) > 0:
            low, high = (amount * np.exp(np.array([-1, 1]) * reach * error / amount)).tolist()
            return Estimate(value, low, high) if self.scale == "positive" else Estimate(value, 1 - high, 1 - low)
        return Estimate(value, value - reach * error, value + reach * error)


def mean_of(terms: NDArray[Any], weights: NDArray[Any], scale: str = "share") -> Statistic:
    """Return the weighted mean of the rows' terms. A weight of 0 leaves a row out."""
    if not (total := weights.sum()):
        return Statistic(np.nan, np.zeros(len(weights)))
    mean = (terms * weights).sum() / total
    return Statistic(mean, weights * (terms - mean) / total, scale, np.asarray(weights, np.float64))


def average(statistics: list[Statistic]) -> Statistic:
    """Return the plain mean of several shares, such as one for each class."""
    influence = np.mean([statistic.influence for statistic in statistics], axis=0)
    return statistics[0]._replace(
        value=float(np.mean([statistic.value for statistic in statistics])), influence=influence
    )


def area_under_curve(positive: NDArray[np.bool_], scores: Floats, weights: Floats) -> Statistic:
    """Return the AUC, with DeLong's variance."""
    ranks, sides = np.unique(scores, return_inverse=True)[1], []
    for rows, others in ((positive, ~positive), (~positive, positive)):
        if not (weights @ rows and weights @ others):
            return Statistic(np.nan, np.zeros(len(weights)))
        at_rank = np.bincount(ranks, weights * others) / (weights @ others)
        side = mean_of((np.cumsum(at_rank) - at_rank / 2)[ranks], weights * rows)
        sides.append(side._replace(influence=side.influence * np.sqrt(rows.sum() / max(rows.sum() - 1, 1))))
    fewer = sides[int(positive.mean() > 0.5)].weights
    return Statistic(round(sides[0].value, 14), sides[0].influence - sides[1].influence, "share", fewer)


def rates_at_threshold(
    positive: NDArray[np.bool_], flagged: NDArray[np.bool_], weights: Floats
) -> dict[str, Statistic]:
    """Return the sensitivity, the specificity and the two predictive values."""
    among = {"sensitivity": positive, "specificity": ~positive, "ppv": flagged, "npv": ~flagged}
    return {name: mean_of(flagged == positive, weights * rows) for name, rows in among.items()}


def _wilson(share: float, size: float, reach: float) -> list[float]:
    half = reach * np.sqrt(share * (1 - share) / size + (reach / size / 2) ** 2)
    ends = (share + reach**2 / size / 2 + np.array([-half, half])) / (1 + reach**2 / size)
    return [min(max(ends[0].item(), 0.0), share), max(min(ends[1].item(), 1.0), share)]
