"""How the nearest boxes vote in `HyperboxClassifier`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.models.conditions import Values

N_VOTERS = 24
COUNT_POWER = 0.35  # A box's say grows much more slowly than its rows, most of which are far from the row in question.
# The logarithms of the four settings, where they are expected, and how firmly.
DEFAULTS, FIRMNESS = np.array([1.5, 0.0, -2.0, 0.1]), np.array([0.5, 0.5, 0.5, 4.0])


class Voters(NamedTuple):
    """Each is (rows, N_VOTERS). Where boxes run out, the distance is infinite."""

    boxes: NDArray[np.int64]
    memberships: Values
    distances: Values
    says: Values  # Their counts to the COUNT_POWER.
    labels: NDArray[np.int64]


class Voting(NamedTuple):
    """A box's vote is `exp(-sharpness * (distance - least) / (least + offset)) * count ** COUNT_POWER`.

    A class's probability is in proportion to its votes plus `floor` times its share of the rows, to the `power`.
    """

    sharpness: float
    offset: float
    floor: float
    power: float

    def votes(self, voters: Voters) -> Values:
        least = voters.distances.min(axis=1, keepdims=True)
        votes = np.exp((least - voters.distances) * (self.sharpness / (least + self.offset))) * voters.says
        return votes / votes.max(axis=1, keepdims=True)

    def probabilities(self, voters: Voters, totals: NDArray[Any]) -> Values:
        """For the classes, given the training weight of each label."""
        n_rows, n_labels = len(voters.labels), len(totals)
        places = voters.labels + np.arange(0, n_rows * n_labels, n_labels)[:, None]
        tallies = np.bincount(places.ravel(), self.votes(voters).ravel(), n_rows * n_labels).reshape(n_rows, n_labels)
        odds = (tallies + totals * (self.floor / totals.sum()))[:, 1:] ** self.power
        return odds / odds.sum(axis=1, keepdims=True)


def usual_voting() -> Voting:
    return Voting(*(np.exp(DEFAULTS) * [1, 0.02, 1, 1]).tolist())


def fit_voting(
    voters: Voters, labels: NDArray[np.int64], weights: Values, totals: NDArray[Any]
) -> tuple[Voting, float]:
    """The settings that do best on held-out rows, and their mean log loss there."""
    from scipy.optimize import minimize

    units = np.array([1, voters.distances.min(axis=1).mean() / 2 + 1e-9, 1, 1])
    own, weights = (np.arange(len(labels)), labels - 1), weights / weights.mean()

    def voting(logarithms: Values) -> Voting:
        return Voting(*(np.exp(logarithms) * units).tolist())

    def cost(logarithms: Values) -> float:
        loss = -np.log(voting(logarithms).probabilities(voters, totals)[own].clip(1e-9)) @ weights
        return float(loss + FIRMNESS @ (logarithms - DEFAULTS) ** 2)

    bounds = DEFAULTS[:, None] + np.array([[-5, 3], [-5, 3], [-5, 3], [-2, 1.5]])
    found = minimize(cost, DEFAULTS, method="L-BFGS-B", bounds=bounds, options={"maxiter": 8, "ftol": 1e-3})
    return voting(found.x), float(found.fun) / len(labels)
