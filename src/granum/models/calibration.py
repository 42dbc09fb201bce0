"""From class memberships to probabilities that mean what they say."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.models.conditions import Values

MAX_ROWS = 512
OFFSETS, POWERS, PRIOR_SHARES = (0.1, 0.4, 2.0), np.geomspace(0.3, 60, 24), (0.0, 0.5, 1.0)
FLOORS, VOTE_POWERS = np.array([0.01, 0.03, 0.1, 0.3]), np.geomspace(0.5, 5, 11)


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
    """

    _choice: Callable[[], list[float]]

    def __init__(
        self,
        memberships: Values,
        labels: NDArray[np.int64],
        totals: Values,
        chosen: Sequence[float] = (),
        n_fresh: int = 0,
    ) -> None:
        self.memberships, self.labels, self.totals = memberships, labels, totals
        self._choose_anew()
        if chosen:
            self._choice, self.n_fresh = partial(list, chosen), n_fresh

    def __reduce__(self) -> tuple[Any, ...]:
        return Calibration, (self.memberships, self.labels, self.totals, self.chosen, self.n_fresh)

    @property
    def chosen(self) -> list[float]:
        return self._choice()

    def _choose_anew(self) -> None:
        """The search waits for its first use, but on the rows of this moment, so no query can change its result."""
        self._choice = cache(partial(_search, self.memberships, self.labels, self.totals))
        self.n_fresh = 0

    @classmethod
    def of_totals(cls, totals: Values) -> "Calibration":
        """Without any rows yet."""
        return cls(np.zeros((0, len(totals))), np.zeros(0, np.int64), totals)

    def add(self, memberships: Values, labels: NDArray[np.int64]) -> None:
        """Take in rows that `totals` count already.

        Each class keeps its latest rows, up to its share of `totals`, so that a batch of one class tips nothing.
        """
        self.n_fresh += len(labels)
        memberships, labels = np.concatenate([self.memberships, memberships]), np.concatenate([self.labels, labels])
        shares = self.totals[labels] / self.totals[np.unique(labels)].sum()
        ranks, n_rows = rank_within(labels[::-1])[::-1], min(len(labels), MAX_ROWS)
        kept = ranks < shares * np.sum(ranks < shares * n_rows).clip(max=n_rows)
        self.memberships, self.labels = memberships[kept], labels[kept]
        if 4 * self.n_fresh > len(self.labels):
            self._choose_anew()

    def among(self, moved: NDArray[np.int64], n_labels: int) -> "Calibration":
        """For more labels, among which the old ones have `moved`."""
        memberships, totals = np.zeros((len(self.labels), n_labels)), np.zeros(n_labels)
        memberships[:, moved], totals[moved] = self.memberships, self.totals
        return Calibration(memberships, moved[self.labels], totals)

    def probabilities(self, memberships: Values, first: int) -> Values:
        """For the labels from `first` on."""
        offset, power, prior_share = self.chosen
        scores = prior_share * _log_shares(self.totals)[first:] - power * np.log(offset + 1 - memberships[:, first:])
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def rank_within(labels: NDArray[np.int64]) -> NDArray[np.intp]:
    """Return, for each label, how many equal ones come before it."""
    order, ranks = np.argsort(labels, kind="stable"), np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def _log_shares(totals: Values) -> Values:
    return np.log(totals / totals.sum() + 1e-6)


def _search(memberships: Values, labels: NDArray[np.int64], totals: Values) -> list[float]:
    best = (np.inf, [0.1, 3.0, 0.0])
    if not len(labels):
        return best[1]
    gaps, truth = 1 - memberships[:, 1:], (np.arange(len(labels)), labels - 1)
    typical = float(gaps.min(axis=1).mean() + 0.1 * np.median(gaps)) or 1.0
    # As if one more row had gone wrong, so that a clean sample does not make the model certain.
    doubt = 1 / (len(gaps) + 2)
    for offset, prior_share in product(typical * np.array(OFFSETS), PRIOR_SHARES):
        scores = prior_share * _log_shares(totals)[1:] - POWERS[:, None, None] * np.log((offset + gaps) / offset)
        scores -= scores.max(axis=2, keepdims=True)
        logs = scores - np.log(np.exp(scores).sum(axis=2, keepdims=True))
        losses = -(1 - doubt) * logs[:, *truth].mean(axis=1) - doubt * logs.mean(axis=(1, 2))
        best = min(best, (losses.min(), [float(offset), float(POWERS[losses.argmin()]), prior_share]))
    return best[1]


class VoteCalibration(NamedTuple):
    """A class's probability is in proportion to `(share of the votes + floor) ** power`."""

    floor: float
    power: float

    @classmethod
    def fit(cls, shares: Values, classes: NDArray[np.int64]) -> "VoteCalibration":
        """The pair that does best on these held-out votes, with one more row that has gone wrong."""
        floors, powers = FLOORS / shares.shape[1], VOTE_POWERS
        if not len(classes):
            return cls(float(floors[2]), 1.0)
        logs = np.log(shares + floors[:, None, None])
        losses = []
        for power in powers:
            own = power * logs - np.log(np.exp(power * logs).sum(axis=2, keepdims=True))
            losses.append(-own[:, np.arange(len(classes)), classes].sum(axis=1) - own.mean(axis=(1, 2)))
        best, floor = np.unravel_index(np.argmin(losses), (len(powers), len(floors)))
        return cls(float(floors[floor]), float(powers[best]))

    def probabilities(self, shares: Values) -> Values:
        odds = (shares + self.floor) ** self.power
        return odds / odds.sum(axis=1, keepdims=True)


def favour(probabilities: Values, winners: NDArray[np.int64]) -> Values:
    """Raise each row's winner just above the other classes, where a tie rule or a vote has overruled them."""
    rows = np.arange(len(winners))
    level = (probabilities[rows, winners] + probabilities.max(axis=1)) / 2
    raised = np.minimum(probabilities, level[:, None])
    raised[rows, winners] = level * (1 + 1e-9)
    return raised / raised.sum(axis=1, keepdims=True)
