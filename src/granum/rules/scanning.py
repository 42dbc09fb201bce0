"""Find the best term to multiply a firing by, from four histograms a column."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.rules.binning import N_CANDIDATES, BinMapper
from granum.rules.draft import CategoryTerm, RampTerm, Term
from granum.rules.losses import Floats
from granum.rules.penalty import MAX_SET
from granum.runtime import kernel

RIDGE = 1.0
COVERING = 0.4  # The firing from which a row counts as support. Each of several terms need hold only half.


class Candidate(NamedTuple):
    gain: float  # The loss that a Newton step on the points would remove.
    points: float
    term: Term


@dataclass
class Scanner:
    """It prices every candidate term against one output's residuals."""

    mapper: BinMapper
    bins: NDArray[np.uint8]
    residual: Floats
    curvature: Floats
    set_costs: NDArray[np.float64]  # By column, and by the size of a set less one.
    n_real: int  # The teacher's rows follow so many real ones,
    fewest: int  # of which a term must keep about so many, and leave out as many.

    def scan(
        self, firing: Floats, costs: Floats, narrowing: bool, count: int = 1
    ) -> tuple[list[Candidate], list[Candidate]]:
        """Return the best terms on `count` different columns, for positive points and for negative.

        A new rule is priced beside the intercept. In `narrowing`, it is priced beside the rule that has `firing`.
        Terms are ranked after paying the `costs` that `Penalty.of_next_terms` gives.
        """
        mapper = self.mapper
        n_columns = len(mapper.graded)
        histograms = np.zeros((n_columns, mapper.missing_bin + 1, 4), np.float32)
        beside = _count(self.bins, self.n_real, firing, self.residual, self.curvature, narrowing, histograms)
        best = np.zeros((2, n_columns, 5), np.float32)
        order = np.empty((n_columns, 2, MAX_SET), np.intp)
        sums = np.empty((5, N_CANDIDATES + 1), np.float32)
        stock = mapper.graded, mapper.n_levels, mapper.has_missing, mapper.degrees, mapper.priors, mapper.shares
        _price(histograms, *beside, *stock, costs, self.set_costs, float(self.fewest), sums, order, best)
        ranked = np.argsort(-best[:, :, 0], axis=1)[:, :count].tolist()
        up, down = (
            [self._candidate(column, gains[column], order[column]) for column in columns if gains[column, 0] > 0]
            for gains, columns in zip(best, ranked, strict=True)
        )
        return up, down

    def _candidate(self, column: int, best: Floats, order: NDArray[np.intp]) -> Candidate:
        mapper = self.mapper
        _, gain, points, position, negated = best.tolist()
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
    bins: NDArray[np.uint8],
    n_real: int,
    firing: Floats,
    residual: Floats,
    curvature: Floats,
    narrowing: bool,
    histograms: Floats,
) -> tuple[float, float]:
    """Per bin, sum firing times the residual, itself, and the reference (both under the curvature), and count support.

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
        covered = np.float32((fired >= COVERING) & (row < n_real))
        for column in range(bins.shape[1]):
            at = bins[row, column]
            histograms[column, at, 0] += pull
            histograms[column, at, 1] += square
            histograms[column, at, 2] += cross
            histograms[column, at, 3] += covered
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
    costs: Floats,
    set_costs: NDArray[np.float64],
    fewest: float,
    sums: Floats,
    order: NDArray[np.intp],
    best: Floats,
) -> None:
    """For each sign of points and each column, keep the best one's net gain, gain, points, number and negation."""
    all_pull, all_square, all_cross, all_rows = 0.0, 0.0, 0.0, 0.0
    for at in range(histograms.shape[1]):
        all_pull += histograms[0, at, 0]
        all_square += histograms[0, at, 1]
        all_cross += histograms[0, at, 2]
        all_rows += histograms[0, at, 3]
    pulls, squares, crosses, halves, rows = sums[0], sums[1], sums[2], sums[3], sums[4]
    drift, inverse = beside_residual / beside_curvature, 1 / beside_curvature
    for column in range(len(graded)):
        histogram, count = histograms[column], n_levels[column]
        for candidate in range(N_CANDIDATES):
            pulls[candidate] = squares[candidate] = crosses[candidate] = halves[candidate] = rows[candidate] = 0
        pulls[-1], crosses[-1], rows[-1] = histogram[-1, 0], histogram[-1, 2], histogram[-1, 3]
        squares[-1] = halves[-1] = histogram[-1, 1]
        if graded[column]:
            n_candidates = N_CANDIDATES
            for level in range(count + 1):
                at = level if level < count else -1
                pull, square, cross, degree = histogram[at, 0], histogram[at, 1], histogram[at, 2], degrees[column, at]
                covered = histogram[at, 3] if level < count else np.float32(0)
                for candidate in range(N_CANDIDATES):
                    pulls[candidate] += degree[candidate] * pull
                    halves[candidate] += degree[candidate] * square
                    squares[candidate] += degree[candidate] * degree[candidate] * square
                    crosses[candidate] += degree[candidate] * cross
                    rows[candidate] += covered if degree[candidate] >= 0.5 else np.float32(0)
        else:
            n_candidates = 2 * MAX_SET
            _gather_sets(histogram, count, shares[column], drift, order[column], sums)
        for step in range(n_candidates + has_missing[column]):
            candidate = step if step < n_candidates else N_CANDIDATES
            known = all_rows - rows[-1] * (step < n_candidates)
            pull, square, cross = pulls[candidate], squares[candidate], crosses[candidate]
            if square <= 0 or min(rows[candidate], known - rows[candidate]) < fewest:
                continue
            prior, cost, falls = 0.0, 0.0, 0
            if step < n_candidates and graded[column]:
                prior = priors[column, candidate]
            elif step < n_candidates:
                cost, falls = set_costs[column, candidate % MAX_SET], int(order[column, candidate // MAX_SET, 0] == 0)
            for negated in range(2):
                net = pull - cross * drift
                points = net / (max(square - cross * cross * inverse, 0.0) + RIDGE)
                gain, side = net * points / 2 - prior, int(net < 0)
                paid = gain - cost - costs[side, column, falls ^ negated if step < n_candidates else 2]
                if paid > best[side, column, 0]:
                    best[side, column, 0], best[side, column, 1], best[side, column, 2] = paid, gain, points
                    best[side, column, 3], best[side, column, 4] = candidate, negated
                pull, square, cross = all_pull - pull, all_square - 2 * halves[candidate] + square, all_cross - cross


@kernel
def _gather_sets(
    histogram: Floats, count: int, shares: Floats, drift: float, order: NDArray[np.intp], sums: Floats
) -> None:
    """Sum the sets of the one to four bins that pull hardest upwards, and likewise downwards."""
    for end in range(2):
        pull, square, cross, rows, share = 0.0, 0.0, 0.0, 0.0, 0.0
        for place in range(min(MAX_SET, count)):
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
            rows += histogram[chosen, 3]
            share += shares[chosen]
            candidate = end * MAX_SET + place
            sums[0, candidate] = pull + share * histogram[-1, 0]
            sums[1, candidate] = square + share * share * histogram[-1, 1]
            sums[2, candidate] = cross + share * histogram[-1, 2]
            sums[3, candidate] = square + share * histogram[-1, 1]
            sums[4, candidate] = rows
