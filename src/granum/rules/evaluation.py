"""An additive model as flat arrays, and the kernel that evaluates and differentiates it."""

import numpy as np
from numpy.typing import NDArray

from granum.rules.binning import BinMapper
from granum.rules.draft import AdditiveModel, CategoryTerm, Clause, GivenTerm, RampTerm, Term
from granum.rules.losses import Floats
from granum.rules.priors import INTERCEPT, LOG_WIDTH, MIDDLE, POINTS
from granum.runtime import kernel

CRISP, MISSING, GIVEN = 0, 2, 3  # Kinds of term, beside a ramp's direction of -1 or +1.
STRIP = 512  # Rows evaluated at a time, so that the scratch arrays stay in the first-level cache.


class RampProgram:
    """A model laid out for the kernel. Its parameters are the intercept, then each clause's points and ramps."""

    def __init__(
        self, model: AdditiveModel, mapper: BinMapper, rows_of_columns: NDArray[np.intp] | None = None
    ) -> None:
        self.model, self.mapper = model, mapper
        parameters, roles, terms, starts = [model.intercept], [INTERCEPT], [], [0]
        tables: list[Floats] = []
        for clause in model.clauses:
            parameters.append(clause.points)
            roles.append(POINTS)
            for term in clause.terms:
                row = term.column if rows_of_columns is None else rows_of_columns[term.column]
                if isinstance(term, RampTerm):
                    terms.append((term.direction, term.column, row, len(parameters)))
                    parameters += term.middle, term.log_width
                    roles += MIDDLE, LOG_WIDTH
                elif isinstance(term, GivenTerm):
                    terms.append((GIVEN, term.column, row, 0))
                else:
                    terms.append((MISSING if mapper.graded[term.column] else CRISP, term.column, row, len(tables)))
                    tables.append(_degree_of_bins(term, mapper))
            starts.append(len(terms))
        self.parameters, self.roles = np.array(parameters), np.array(roles)
        self.terms = np.array(terms, np.intp).reshape(-1, 4)
        self.starts = np.array(starts)
        self.tables = np.array(tables, np.float32).reshape(-1, mapper.missing_bin + 1)
        self.longest = max((len(clause.terms) for clause in model.clauses), default=0)

    @property
    def signs(self) -> list[set[int]]:
        return [self.mapper.signs_needed(clause.terms) for clause in self.model.clauses]

    def run(self, transformed: Floats, parameters: NDArray[np.float64], differentiate: bool) -> tuple[Floats, Floats]:
        """Return the score of each row and, if asked for, its derivative by each parameter."""
        mapper, n_rows = self.mapper, transformed.shape[1]
        scores = np.empty(n_rows, np.float32)
        jacobian = np.empty((len(parameters) if differentiate else 0, n_rows), np.float32)
        scratch = np.empty((self.longest + 1, STRIP), np.float32)
        ramps = np.empty((len(self.terms), 8), np.float32)
        _prepare(self.terms, parameters, mapper.knots, mapper.n_levels, mapper.shares, ramps)
        _run(transformed, self.terms, self.starts, self.tables, parameters, ramps, scratch, scores, jacobian)
        return scores, jacobian

    def with_parameters(self, parameters: NDArray[np.float64]) -> AdditiveModel:
        take = iter(parameters.tolist()).__next__
        intercept, clauses = take(), []
        for clause in self.model.clauses:
            points = take()
            terms = [
                RampTerm(t.column, t.direction, take(), take()) if isinstance(t, RampTerm) else t for t in clause.terms
            ]
            clauses.append(Clause(tuple(terms), points))
        return AdditiveModel(intercept, tuple(clauses))


def evaluate(model: AdditiveModel, mapper: BinMapper, transformed: Floats) -> Floats:
    """Return the score of each row."""
    program = RampProgram(model, mapper)
    return program.run(transformed, program.parameters, False)[0]


def fire(terms: tuple[Term, ...], mapper: BinMapper, transformed: Floats) -> Floats:
    """Return the product of these terms' degrees in each row."""
    return evaluate(AdditiveModel(0, (Clause(terms, 1),)), mapper, transformed)


def _degree_of_bins(term: CategoryTerm, mapper: BinMapper) -> Floats:
    table = np.zeros(mapper.missing_bin + 1, np.float32)
    table[list(term.bins)] = 1
    table[-1] += table @ mapper.shares[term.column]
    return 1 - table if term.negated else table


@kernel
def _prepare(
    terms: NDArray[np.intp],
    parameters: NDArray[np.float64],
    knots: Floats,
    n_levels: NDArray[np.intp],
    shares: Floats,
    ramps: Floats,
) -> None:
    """Give each ramp eight numbers.

    They are its zero end and gradient; the degree's derivative by the middle as a + b * degree, and likewise by the
    log width; and the mean degree, for missing values. An end that has reached the edge of the range no longer moves.
    """
    for term in range(len(terms)):
        direction, column, at = terms[term, 0], terms[term, 1], terms[term, 3]
        if direction in (CRISP, MISSING, GIVEN):
            continue
        lowest, highest = knots[column, 0], knots[column, n_levels[column] - 1]
        half = direction * np.exp(parameters[at + 1]) / 2
        wanted_zero, wanted_full = parameters[at] - half, parameters[at] + half
        zero, full = min(max(wanted_zero, lowest), highest), min(max(wanted_full, lowest), highest)
        gradient = direction / max(abs(full - zero), 1e-6)
        by_zero = gradient if zero == wanted_zero else 0.0
        by_full = gradient if full == wanted_full else 0.0
        mean = 0.0
        for level in range(n_levels[column]):
            mean += shares[column, level] * min(max((knots[column, level] - zero) * gradient, 0.0), 1.0)
        ramps[term, 0], ramps[term, 1] = zero, gradient
        ramps[term, 2], ramps[term, 3] = -by_zero, by_zero - by_full
        ramps[term, 4], ramps[term, 5] = half * by_zero, -half * (by_zero + by_full)
        ramps[term, 6] = mean


@kernel
def _run(
    transformed: Floats,
    terms: NDArray[np.intp],
    starts: NDArray[np.intp],
    tables: Floats,
    parameters: NDArray[np.float64],
    ramps: Floats,
    scratch: Floats,
    scores: Floats,
    jacobian: Floats,
) -> None:
    zero, one = np.float32(0), np.float32(1)
    firing = scratch[-1]
    for first in range(0, len(scores), STRIP):
        last = min(first + STRIP, len(scores))
        count, out = last - first, scores[first:last]
        for i in range(count):
            out[i] = parameters[0]
        at = 1
        for clause in range(len(starts) - 1):
            for i in range(count):
                firing[i] = one
            n_ramps = 0
            for term in range(starts[clause], starts[clause + 1]):
                kind, cells = terms[term, 0], transformed[terms[term, 2], first:last]
                degrees = scratch[term - starts[clause]]
                if kind == CRISP:
                    table = tables[terms[term, 3]]
                    for i in range(count):
                        degrees[i] = table[np.uint8(cells[i])]
                elif kind == GIVEN:
                    for i in range(count):
                        degrees[i] = cells[i]
                elif kind == MISSING:
                    if_missing = tables[terms[term, 3], -1]
                    for i in range(count):
                        degrees[i] = if_missing if np.isnan(cells[i]) else one - if_missing
                else:
                    n_ramps += 1
                    start, gradient, mean = ramps[term, 0], ramps[term, 1], ramps[term, 6]
                    for i in range(count):
                        degree = (cells[i] - start) * gradient
                        degree = zero if degree < zero else degree
                        degree = one if degree > one else degree
                        degrees[i] = mean if np.isnan(degree) else degree
                for i in range(count):
                    firing[i] *= degrees[i]
            points = np.float32(parameters[at])
            for i in range(count):
                out[i] += points * firing[i]
            if len(jacobian):
                by_points = jacobian[at, first:last]
                for i in range(count):
                    by_points[i] = firing[i]
                for term in range(starts[clause], starts[clause + 1]):
                    if terms[term, 0] in (CRISP, MISSING, GIVEN):
                        continue
                    degrees = scratch[term - starts[clause]]
                    by_middle, by_width = jacobian[terms[term, 3], first:last], jacobian[terms[term, 3] + 1, first:last]
                    a, b, c, d = ramps[term, 2], ramps[term, 3], ramps[term, 4], ramps[term, 5]
                    for i in range(count):
                        degree = degrees[i]
                        rest = points * firing[i] / degree if (degree > zero) & (degree < one) else zero
                        by_middle[i] = rest * (a + b * degree)
                        by_width[i] = rest * (c + d * degree)
            at += 1 + 2 * n_ramps
        if len(jacobian):
            by_intercept = jacobian[0, first:last]
            for i in range(count):
                by_intercept[i] = one
