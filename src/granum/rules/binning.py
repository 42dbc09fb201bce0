"""The learner's view of the columns: standardised, binned, and with a stock of candidate ramps."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from granum.models.rules import Rule, RuleSet
from granum.models.small_cells import MIN_ROWS
from granum.rules.draft import CategoryTerm, GivenTerm, RampTerm, Term
from granum.rules.monotonic import signs_needed
from granum.rules.priors import LEARNER_PRIOR, LOG_WIDTH
from granum.tables.encoder import Encoded

MAX_CATEGORIES = 254  # A bin is one byte, and "rare" and "missing" need one each.
N_KNOTS = 32
N_CANDIDATES = 96
MIN_IN_TAIL = 6
OUTLYING = 20  # Times the median deviation.
FAR = 1e6  # Standardised values are cut off here, so that single precision can square them.


class BinMapper:
    """How each column is scaled and binned.

    A *graded* column is a number with more than two values, and takes ramps. Its bins are the neighbourhoods of
    `knots`, which are quantiles. Every other column is *crisp* and takes sets of bins, one bin to a value.

    The outer knots have the `fewest` rows at or beyond them, so that no ramp can single out fewer. Rare categories
    share a bin that no set names. The `start` has the columns' directions, and any initial rules.
    """

    def __init__(
        self,
        X: NDArray[np.float64],
        categorical: NDArray[np.bool_],
        weights: NDArray[np.float64],
        fewest: int = 1,
        start: RuleSet | None = None,
    ) -> None:
        n_columns = X.shape[1]
        self.graded = np.zeros(n_columns, np.bool_)
        self.start, self.directions = start, np.zeros(n_columns, np.intp)
        self.given: dict[int, Rule] = dict(enumerate(start or (), n_columns))  # By the column of their `GivenTerm`.
        if start is not None:
            self.directions[:] = [start.monotonic_cst.get(name, 0) for name in start.encoder.positions]
        self.centre, self.scale = np.zeros(n_columns), np.ones(n_columns)
        self.levels: list[NDArray[np.float64]] = []  # The value of each bin, in the column's units.
        for index, column in enumerate(X.T):
            values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            if categorical[index] or len(values) <= 2:
                n_common = np.count_nonzero(counts >= min(fewest, MIN_ROWS) * categorical[index])
                commonest = np.argsort(-counts, kind="stable")[: min(n_common, MAX_CATEGORIES)]
                self.levels.append(values[np.sort(commonest)])
                continue
            self.graded[index] = True
            self.centre[index], self.scale[index] = _centre_and_scale(values, counts)
            self.levels.append(_pick_knots(*_winsorise(values, counts, fewest)))

        self.n_levels = np.array([len(levels) for levels in self.levels])
        self.missing_bin = int(self.n_levels.max()) + 1
        self.knots = np.zeros((n_columns, N_KNOTS), np.float32)
        for index in np.flatnonzero(self.graded).tolist():
            self.knots[index, : self.n_levels[index]] = self._standardise(self.levels[index], index)
        counts = np.array([np.bincount(bins, weights, self.missing_bin + 1) for bins in self.bin(self.transform(X)).T])
        self.has_missing = counts[:, -1] > 0
        counts[:, -1] = 0
        self.n_bins = np.count_nonzero(counts, axis=1)  # The levels, and the bin of rare categories if it has rows.
        self.shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-30)).astype(np.float32)
        self._stock_ramps()

    def transform(self, X: NDArray[np.float64], columns: NDArray[np.intp] | None = None) -> NDArray[np.float32]:
        """Return the table as (columns, rows): a graded one standardised, a crisp one as its bins."""
        indices = np.arange(X.shape[1] + len(self.given)) if columns is None else columns
        transformed = np.empty((len(indices), len(X)), np.float32)
        for row, index in zip(transformed, indices, strict=True):
            if self.start and (rule := self.given.get(index)):
                cells = self.start.encoder.read(
                    Encoded(self.start.encoder, X), [part.column for part in rule.conditions]
                )
                row[:] = self.start.firing(rule, cells)
                continue
            column, levels = X[:, index], self.levels[index]
            if self.graded[index]:
                row[:] = self._standardise(column, index)
            else:
                bins = np.searchsorted(levels, column)
                row[:] = np.where(np.append(levels, np.nan)[bins] == column, bins, len(levels))
                row[np.isnan(column)] = self.missing_bin
        return transformed

    def bin(self, transformed: NDArray[np.float32]) -> NDArray[np.uint8]:
        """Return the bin of every transformed cell, as (rows, columns)."""
        transformed = transformed[: len(self.graded)]
        bins = np.empty(transformed.shape[::-1], np.uint8)
        for index, row in enumerate(transformed):
            if self.graded[index]:
                knots = self.knots[index, : self.n_levels[index]]
                # Comparing with every edge is several times faster than a binary search.
                nearest = (row > (knots[1:, None] + knots[:-1, None]) / 2).sum(axis=0, dtype=np.uint8)
                row = np.where(np.isnan(row), self.missing_bin, nearest)
            bins[:, index] = row
        return bins

    def direction_of(self, term: Term) -> int:
        """Return +1 if a term's degree rises with its column, -1 if it falls, and 0 if the column has no order."""
        if isinstance(term, RampTerm):
            return term.direction
        if isinstance(term, CategoryTerm) and self.n_bins[term.column] == 2 and term.bins != (self.missing_bin,):
            return 1 if term.bins[0] != term.negated else -1
        return 0

    def signs_needed(self, terms: tuple[Term, ...]) -> set[int]:
        """Return the signs that the `directions` ask of the points of a rule with these terms."""
        if self.start and isinstance(terms[0], GivenTerm):
            return signs_needed(self.start, self.given[terms[0].column])
        return {way * self.direction_of(term) for term in terms if (way := self.directions[term.column])}

    def _standardise(self, values: NDArray[np.float64], index: int) -> NDArray[np.float64]:
        return np.clip((values - self.centre[index]) / self.scale[index], -FAR, FAR)

    def _stock_ramps(self) -> None:
        """Tabulate the rising ramps between pairs of knots: their degree at each knot, and then at a missing value."""
        pairs = np.array([_knot_pairs(count) for count in np.where(self.graded, self.n_levels, 2).tolist()])
        start, stop = (np.take_along_axis(self.knots, pairs[:, side], axis=1) for side in (0, 1))
        widths = np.maximum(stop - start, 1e-5)
        self.middles, self.log_widths = (start + stop) / 2, np.log(widths)
        self.priors = LEARNER_PRIOR.cost(self.log_widths, LOG_WIDTH).astype(np.float32)
        self.degrees = np.empty((len(self.knots), N_KNOTS + 1, N_CANDIDATES), np.float32)
        np.clip((self.knots[:, :, None] - start[:, None]) / widths[:, None], 0, 1, out=self.degrees[:, :-1])
        used = min(N_KNOTS, self.missing_bin)
        self.degrees[:, -1] = np.einsum("cb,cbr->cr", self.shares[:, :used], self.degrees[:, :used])


def _centre_and_scale(values: NDArray[np.float64], counts: NDArray[np.intp]) -> tuple[float, float]:
    """Return the median, and a spread that is a normal column's deviation but that no outlier can inflate."""
    centre = values[np.searchsorted(np.cumsum(counts), counts.sum() / 2)]
    deviations = np.abs(values - centre)
    typical = np.median(np.repeat(deviations, np.where(deviations > 0, counts, 0)))
    return centre, 1.25 * (np.minimum(deviations, OUTLYING * typical) @ (counts / counts.sum()))


def _winsorise(
    values: NDArray[np.float64], counts: NDArray[np.intp], fewest: int
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return the distinct values and their counts, with the `fewest` rows at each end counted as the innermost."""
    below = np.cumsum(counts)
    fewest = min(fewest, (int(below[-1]) + 1) // 2)
    first, last = np.searchsorted(below, [fewest, below[-1] + 1 - fewest])
    return values[first : last + 1], np.diff([0, *below[first:last], below[-1]])


def _pick_knots(values: NDArray[np.float64], counts: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return quantiles that crowd in the tails, where rare classes live, and are not spent on one tied value."""
    if len(values) <= N_KNOTS:
        return values
    mass = np.minimum(counts, max(1, 2 * int(np.sort(counts)[:-1].sum()) // N_KNOTS))
    position = np.cumsum(mass) - mass / 2
    even = np.linspace(0, 1, N_KNOTS)
    quantiles = 0.3 * even + 0.7 * (1 - np.cos(np.pi * even)) / 2
    # In a long column, the outer knots reach down to the last few rows.
    outer = np.minimum(quantiles[1:5], np.geomspace(MIN_IN_TAIL / mass.sum(), quantiles[4], 4))
    quantiles[1:5], quantiles[-5:-1] = outer, 1 - outer[::-1]
    picked = np.interp(position[0] + quantiles * (position[-1] - position[0]), position, np.arange(len(values)))
    return values[np.unique(np.rint(picked).astype(np.intp))]


@cache
def _knot_pairs(n_knots: int) -> NDArray[np.intp]:
    """Return the first and last knot of each candidate: every step, and wider ramps at wider spacings."""
    last = n_knots - 1
    spans = [(1, 1), (3, 2), (6, 2), (11, 2), (17, 2), (24, 3)] if n_knots > 14 else [(s, 1) for s in range(1, last)]
    pairs = [(0, last)]
    for span, stride in spans:
        if span < last:
            pairs += [(start, start + span) for start in sorted({*range(0, last - span, stride), last - span})]
    return np.resize(np.array(pairs), (N_CANDIDATES, 2)).T
