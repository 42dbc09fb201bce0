"""From memberships and votes to probabilities that mean what they say.

All three calibrators raise shifted scores to a power and normalise them. They differ in the scores, and a model file
holds each under its name: `Calibration` for class memberships and spread labels, `VoteCalibration` for an ensemble's
votes, and `Voting` for the nearest boxes of `HyperboxClassifier`.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import scipy  # It loads its parts at their first use, so opening a rule model stays quick.
from numpy.typing import NDArray

from granum.models.conditions import Values

MAX_ROWS = 512
OFFSETS, POWERS, PRIOR_SHARES = (0.1, 0.4, 2.0), np.geomspace(0.3, 60, 24), (0.0, 0.5, 1.0)
FLOORS, VOTE_POWERS = np.array([0.01, 0.03, 0.1, 0.3]), np.geomspace(0.5, 5, 11)
# Members can be unanimous and yet know nothing of a new group, so for held-out groups the powers reach lower.
GROUP_POWERS = np.geomspace(0.02, 5, 25)
N_VOTERS = 24
COUNT_POWER = 0.35  # A box's say grows much more slowly than its rows, most of which are far from the row in question.
# The logarithms of the four settings, where they are expected, and how firmly.
DEFAULTS, FIRMNESS = np.array([1.5, 0.0, -2.0, 0.1]), np.array([0.5, 0.5, 0.5, 4.0])


class Calibration:
    """A class's probability is in proportion to `(offset + 1 - membership) ** -power * rows ** prior_share`.

    That is a softmax of the logarithms of the gaps. Its three numbers, `chosen`, are those that do best on the
    `memberships` of a few rows that the boxes had not learned.

    Parameters
    ----------
    memberships : ndarray of shape (rows, labels)
        Label 0 is "unlabelled".
    totals : ndarray
        The training weight of each label.
    n_fresh : int
        The rows that came after the choice.
    grouped : bool
        Whether the rows are of groups that the boxes had not learned. Later rows may not be, so `add` takes none.
    """

    _choice: Callable[[], list[float]]

    def __init__(
        self,
        memberships: Values,
        labels: NDArray[np.int64],
        totals: Values,
        chosen: Sequence[float] = (),
        n_fresh: int = 0,
        grouped: bool = False,
    ) -> None:
        self.memberships, self.labels, self.totals, self.grouped = memberships, labels, totals, grouped
        self._choose_anew()
        if chosen:
            self._choice, self.n_fresh = partial(list, chosen), n_fresh

    def __reduce__(self) -> tuple[Any, ...]:
        return Calibration, (self.memberships, self.labels, self.totals, self.chosen, self.n_fresh, self.grouped)

    @property
    def chosen(self) -> list[float]:
        return self._choice()

    def _choose_anew(self) -> None:
        """Plan a new search. It waits for its first use, but on the rows of this moment, so no query can change it."""
        self._choice = cache(partial(_search, self.memberships, self.labels, self.totals))
        self.n_fresh = 0

    @classmethod
    def of_totals(cls, totals: Values) -> "Calibration":
        """Return a calibration that knows the labels' training weights, and no rows yet."""
        return cls(np.zeros((0, len(totals))), np.zeros(0, np.int64), totals)

    @classmethod
    def of_groups(cls, judged: list[tuple[Values, NDArray[np.int64]]], totals: Values) -> "Calibration":
        """Return a calibration on the memberships and labels of some folds of held-out groups."""
        memberships = np.concatenate([np.zeros((0, len(totals))), *(part for part, _ in judged)])
        labels = np.concatenate([np.zeros(0, np.int64), *(part for _, part in judged)])
        some = np.random.default_rng(0).permutation(len(labels))[:MAX_ROWS]
        return cls(memberships[some], labels[some], totals, grouped=True)

    def add(self, memberships: Values, labels: NDArray[np.int64]) -> None:
        """Take in rows that `totals` count already.

        Each class keeps its latest rows, up to its share of `totals`, so that a batch of one class tips nothing.
        """
        if self.grouped:
            return
        self.n_fresh += len(labels)
        memberships, labels = np.concatenate([self.memberships, memberships]), np.concatenate([self.labels, labels])
        shares = self.totals[labels] / self.totals[np.unique(labels)].sum()
        ranks, n_rows = rank_within(labels[::-1])[::-1], min(len(labels), MAX_ROWS)
        kept = ranks < shares * np.sum(ranks < shares * n_rows).clip(max=n_rows)
        self.memberships, self.labels = memberships[kept], labels[kept]
        if 4 * self.n_fresh > len(self.labels):
            self._choose_anew()

    def among(self, moved: NDArray[np.int64], n_labels: int) -> "Calibration":
        """Return this calibration for more labels, among which the old ones have `moved`."""
        memberships, totals = np.zeros((len(self.labels), n_labels)), np.zeros(n_labels)
        memberships[:, moved], totals[moved] = self.memberships, self.totals
        return Calibration(memberships, moved[self.labels], totals, grouped=self.grouped)

    def probabilities(self, memberships: Values, first: int) -> Values:
        """Return the probabilities of the labels from `first` on, given the memberships in all."""
        offset, power, prior_share = self.chosen
        scores = prior_share * _log_shares(self.totals)[first:] - power * np.log(offset + 1 - memberships[:, first:])
        return scipy.special.softmax(scores, axis=1)


def rank_within(labels: NDArray[np.int64]) -> NDArray[np.intp]:
    """Return, for each label, how many equal ones come before it."""
    order, ranks = np.argsort(labels, kind="stable"), np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def _log_shares(totals: Values) -> Values:
    return np.log(totals / totals.sum() + 1e-6)


def _log_losses(scores: Values, classes: NDArray[np.int64], doubt: float) -> Values:
    """Return the log loss of the softmax of each table of scores, which are (..., rows, classes).

    A share `doubt` of the rows counts as being of any class, so that a clean sample does not make the model certain.
    """
    logs = scipy.special.log_softmax(scores, axis=-1)
    return -(1 - doubt) * logs[..., np.arange(len(classes)), classes].mean(axis=-1) - doubt * logs.mean(axis=(-2, -1))


def _search(memberships: Values, labels: NDArray[np.int64], totals: Values) -> list[float]:
    if not len(labels):
        return [0.1, 3.0, 0.0]
    gaps, tried = 1 - memberships[:, 1:], []
    typical = float(gaps.min(axis=1).mean() + 0.1 * np.median(gaps)) or 1.0
    for offset, prior_share in product(typical * np.array(OFFSETS), PRIOR_SHARES):
        scores = prior_share * _log_shares(totals)[1:] - POWERS[:, None, None] * np.log((offset + gaps) / offset)
        losses = _log_losses(scores, labels - 1, 1 / (len(gaps) + 2))
        tried.append((losses.min(), [float(offset), float(POWERS[losses.argmin()]), prior_share]))
    return min(tried)[1]


class VoteCalibration(NamedTuple):
    """A class's probability is in proportion to `(share of the votes + floor) ** power`."""

    floor: float
    power: float

    @classmethod
    def fit(cls, shares: Values, classes: NDArray[np.int64], grouped: bool = False) -> "VoteCalibration":
        """Return the pair that does best on these held-out votes, with one more row that has gone wrong."""
        floors, powers = FLOORS / shares.shape[1], GROUP_POWERS if grouped else VOTE_POWERS
        if not len(classes):
            return cls(float(floors[2]), 1.0)
        logs = np.log(shares + floors[:, None, None])
        losses = [_log_losses(power * logs, classes, 1 / (len(classes) + 1)) for power in powers]
        power, floor = divmod(np.argmin(losses), len(floors))
        return cls(float(floors[floor]), float(powers[power]))

    def probabilities(self, shares: Values) -> Values:
        return normalise((shares + self.floor) ** self.power)


class Voters(NamedTuple):
    """These are each row's nearest boxes, in arrays of (rows, N_VOTERS).

    Where boxes run out, the distance is infinite.
    """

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
        """Return the probabilities of the classes, given the training weight of each label."""
        n_rows, n_labels = len(voters.labels), len(totals)
        places = voters.labels + np.arange(0, n_rows * n_labels, n_labels)[:, None]
        tallies = np.bincount(places.ravel(), self.votes(voters).ravel(), n_rows * n_labels).reshape(n_rows, n_labels)
        return normalise((tallies + totals * (self.floor / totals.sum()))[:, 1:] ** self.power)


DEFAULT_VOTING = Voting(*(np.exp(DEFAULTS) * [1, 0.02, 1, 1]).tolist())


def fit_voting(
    voters: Voters, labels: NDArray[np.int64], weights: Values, totals: NDArray[Any]
) -> tuple[Voting, float]:
    """Return the settings that do best on held-out rows, and their mean log loss there."""
    units = np.array([1, voters.distances.min(axis=1).mean() / 2 + 1e-9, 1, 1])
    truth, weights = (np.arange(len(labels)), labels - 1), weights / weights.mean()

    def voting(logarithms: Values) -> Voting:
        return Voting(*(np.exp(logarithms) * units).tolist())

    def cost(logarithms: Values) -> float:
        loss = -np.log(voting(logarithms).probabilities(voters, totals)[truth].clip(1e-9)) @ weights
        return float(loss + FIRMNESS @ (logarithms - DEFAULTS) ** 2)

    bounds = DEFAULTS[:, None] + np.array([[-5, 3], [-5, 3], [-5, 3], [-2, 1.5]])
    options = {"maxiter": 8, "ftol": 1e-3}
    found = scipy.optimize.minimize(cost, DEFAULTS, method="L-BFGS-B", bounds=bounds, options=options)
    return voting(found.x), float(found.fun) / len(labels)


def normalise(odds: Values) -> Values:
    """Return each row of odds divided by its sum."""
    return odds / odds.sum(axis=1, keepdims=True)


def favour(probabilities: Values, winners: NDArray[np.int64]) -> Values:
    """Raise each row's winner just above the other classes, where a tie rule or a vote has overruled them."""
    rows = np.arange(len(winners))
    level = (probabilities[rows, winners] + probabilities.max(axis=1)) / 2
    raised = np.minimum(probabilities, level[:, None])
    raised[rows, winners] = level * (1 + 1e-9)
    return normalise(raised)
