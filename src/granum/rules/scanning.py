"""Candidate the best term to multiply a firing by, from three histograms a column."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.rules.binning import N_CANDIDATES, BinMapper
from granum.rules.draft import CategoryTerm, RampTerm, Term
from granum.rules.losses import Floats
from granum.runtime import kernel

MAX_SET = 4  # A longer list of categories would no longer read as one condition.
RIDGE = 1.0


class Candidate(NamedTuple):
    gain: float  # The loss that a Newton step on the points would remove.
    points: float
    term: Term


class Scanner:
    """It prices every candidate term against one output's residuals."""

    def __init__(self, mapper: BinMapper, bins: NDArray[np.uint8], residual: Floats, curvature: Floats) -> None:
        self.mapper, self.bins, self.residual, self.curvature = mapper, bins, residual, curvature

    def scan(self, firing: Floats, narrowing: bool, count: int = 1) -> tuple[list[Candidate], list[Candidate]]:
        """Return the best terms on `count` different columns, for positive points and for negative.

        A new rule is priced beside the intercept. In `narrowing`, it is priced beside the rule that has `firing`.
        """
        mapper = self.mapper
        n_columns = len(mapper.graded)
        histograms = np.zeros((n_columns, mapper.missing_bin + 1, 4), np.float32)
        beside = _count(self.bins, firing, self.residual, self.curvature, narrowing, histograms)
        best = np.zeros((2, n_columns, 4), np.float32)
        order = np.empty((n_columns, 2, MAX_SET), np.intp)
        sums = np.empty((4, N_CANDIDATES + 1), np.float32)
        stock = mapper.graded, mapper.n_levels, mapper.has_missing, mapper.degrees, mapper.priors, mapper.shares
        _price(histograms, *beside, *stock, sums, order, best)
        ranked = np.argsort(-best[:, :, 0], axis=1)[:, :count].tolist()
        up, down = (
            [self._candidate(column, gains[column], order[column]) for column in columns if gains[column, 0] > 0]
            for gains, columns in zip(best, ranked, strict=True)
        )
        return up, down

    def _candidate(self, column: int, best: Floats, order: NDArray[np.intp]) -> Candidate:
        mapper = self.mapper
        gain, points, position, negated = best.tolist()
        candidate = int(position)
        term: Term
        if candidate == N_CANDIDATES:
            term = CategoryTerm(column, (mapper.missing_bin,), bool(negated))
        elif mapper.graded[column]:
            shape = float(mapper.middles[column, candidate]), float(mapper.log_widths[column, candidate])
            term = RampTerm(column, -1 if negated else 1, *shape)
        else:
            end, last = divmod(candidate, MAX_SET)
            term = CategoryTerm(column, tuple(sorted(order[end, : last + 1].tolist())), bool(negated))
        return Candidate(gain, points, term)


@kernel
def _count(
    bins: NDArray[np.uint8], firing: Floats, residual: Floats, curvature: Floats, narrowing: bool, histograms: Floats
) -> tuple[float, float]:
    """Per bin, sum firing times the residual, itself, and the reference (both under the curvature).

    Return the reference's residual and curvature.
    """
    beside_residual, beside_curvature = 0.0, 1e-9
    for row in range(len(firing)):
        fired, reference = firing[row], firing[row] if narrowing else np.float32(1)
        beside_residual += reference * residual[row]
        beside_curvature += reference * reference * curvature[row]
        pull, weight = fired * residual[row], fired * curvature[row]
        if abs(pull) + weight < 1e-4:
            continue
        square, cross = weight * fired, weight * reference
        for column in range(bins.shape[1]):
            at = bins[row, column]
            histograms[column, at, 0] += pull
            histograms[column, at, 1] += square
            histograms[column, at, 2] += cross
    return beside_residual, beside_curvature


@kernel
def _price(
    histograms: Floats,
    beside_residual: float,
    beside_curvature: float,
    graded: NDArray[np.bool_],
    n_levels: NDArray[np.intp],
    has_missing: NDArray[np.bool_],
    degrees: Floats,
    priors: Floats,
    shares: Floats,
    sums: Floats,
    order: NDArray[np.intp],
    best: Floats,
) -> None:
    """For each sign of points and each column, keep the gain, points, number and negation of its best candidate."""
    all_pull, all_square, all_cross = 0.0, 0.0, 0.0
    for at in range(histograms.shape[1]):
        all_pull += histograms[0, at, 0]
        all_square += histograms[0, at, 1]
        all_cross += histograms[0, at, 2]
    pulls, squares, crosses, halves = sums[0], sums[1], sums[2], sums[3]
    drift, inverse = beside_residual / beside_curvature, 1 / beside_curvature
    for column in range(len(graded)):
        histogram, count = histograms[column], n_levels[column]
        for candidate in range(N_CANDIDATES):
            pulls[candidate] = squares[candidate] = crosses[candidate] = halves[candidate] = 0
        pulls[-1], crosses[-1] = histogram[-1, 0], histogram[-1, 2]
        squares[-1] = halves[-1] = histogram[-1, 1]
        if graded[column]:
            n_candidates = N_CANDIDATES
            for level in range(count + 1):
                at = level if level < count else -1
                pull, square, cross, degree = histogram[at, 0], histogram[at, 1], histogram[at, 2], degrees[column, at]
                for candidate in range(N_CANDIDATES):
                    pulls[candidate] += degree[candidate] * pull
                    halves[candidate] += degree[candidate] * square
                    squares[candidate] += degree[candidate] * degree[candidate] * square
                    crosses[candidate] += degree[candidate] * cross
        else:
            n_candidates = 2 * MAX_SET
            _gather_sets(histogram, count, shares[column], drift, order[column], sums)
        for step in range(n_candidates + has_missing[column]):
            candidate = step if step < n_candidates else N_CANDIDATES
            prior = priors[column, candidate] if graded[column] and step < n_candidates else 0.0
            pull, square, cross = pulls[candidate], squares[candidate], crosses[candidate]
            if square <= 0:
                continue
            for negated in range(2):
                net = pull - cross * drift
                points = net / (max(square - cross * cross * inverse, 0.0) + RIDGE)
                gain, side = net * points / 2 - prior, int(net < 0)
                if gain > best[side, column, 0]:
                    best[side, column, 0], best[side, column, 1] = gain, points
                    best[side, column, 2], best[side, column, 3] = candidate, negated
                pull, square, cross = all_pull - pull, all_square - 2 * halves[candidate] + square, all_cross - cross


@kernel
def _gather_sets(
    histogram: Floats, count: int, shares: Floats, drift: float, order: NDArray[np.intp], sums: Floats
) -> None:
    """Sum the sets of the one to four bins that pull hardest upwards, and likewise downwards."""
    for end in range(2):
        pull, square, cross, share = 0.0, 0.0, 0.0, 0.0
        for place in range(min(MAX_SET, count - 1)):
            chosen, strongest = -1, -np.inf
            for at in range(count):
                strength = (1 - 2 * end) * (histogram[at, 0] - drift * histogram[at, 2])
                strength /= np.sqrt(histogram[at, 1] + RIDGE)
                for earlier in range(place):
                    if order[end, earlier] == at:
                        strength = -np.inf
                if strength > strongest:
                    chosen, strongest = at, strength
            order[end, place] = chosen
            pull += histogram[chosen, 0]
            square += histogram[chosen, 1]
            cross += histogram[chosen, 2]
            share += shares[chosen]
            candidate = end * MAX_SET + place
            sums[0, candidate] = pull + share * histogram[-1, 0]
            sums[1, candidate] = square + share * share * histogram[-1, 1]
            sums[2, candidate] = cross + share * histogram[-1, 2]
            sums[3, candidate] = square + share * histogram[-1, 1]
