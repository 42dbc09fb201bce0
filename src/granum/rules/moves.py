"""The changes to one model that are worth a trial: a new rule, a narrower rule, or one condition fewer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from granum.rules.draft import AdditiveModel, Clause, Term
from granum.rules.evaluation import fire
from granum.rules.losses import Floats
from granum.rules.penalty import Penalty
from granum.rules.scanning import Candidate, Scanner
from granum.rules.support import Support

MAX_FIRST_POINTS = 4.0  # Points that a new rule starts with, at most.


class Move(NamedTuple):
    """A changed model for one output. Its `gain` is the fall in the loss for each condition added or removed.

    What the change pays for its choice of columns and categories is already taken off.
    """

    gain: float
    output: int
    model: AdditiveModel
    added: int  # Conditions.


@dataclass
class MoveProposer:
    """It proposes moves for one output, from its residuals and curvature."""

    output: int
    model: AdditiveModel
    transformed: Floats
    scanner: Scanner
    penalty: Penalty
    support: Support

    def new_rules(self, longest: int, n_roots: int, signed: bool) -> Iterator[Move]:
        """Grow rules one best term at a time, from the best terms on `n_roots` columns, and offer every prefix."""
        roots = self.scanner.scan(
            np.ones_like(self.scanner.residual), self._first_costs, narrowing=False, count=n_roots
        )
        for side in range(1 + signed):
            for root in roots[side]:
                terms: tuple[Term, ...] = ()
                candidates = [root]
                while candidates:
                    terms = (*terms, candidates[0].term)
                    if not self.support.holds(terms, self.output):
                        break
                    firing = self._fire(terms)
                    if side == 0 or len(terms) > 1:  # A lone term with negative points mirrors one with positive.
                        yield self._adding(terms, firing, candidates[0])
                    candidates = self._scan(terms, firing, narrowing=False)[side] if len(terms) < longest else []

    def narrowings(self, longest: int) -> Iterator[Move]:
        for index, clause in enumerate(self.model.clauses):
            if len(clause.terms) < longest and not clause.is_given:
                firing = self._fire(clause.terms)
                for candidate in self._scan(clause.terms, firing, narrowing=True)[clause.points < 0]:
                    if self.support.holds(terms := (*clause.terms, candidate.term), self.output):
                        changed, _ = self._substitute(index, firing, terms, narrowing=True)
                        yield Move(self.net_gain(candidate.gain, changed) / 2, self.output, changed, 1)

    def removals(self) -> Iterator[Move]:
        for index, clause in enumerate(self.model.clauses):
            if clause.is_given:
                continue
            firing = self._fire(clause.terms)
            for place in range(len(clause.terms)):
                terms = clause.terms[:place] + clause.terms[place + 1 :]
                changed, harm = self._substitute(index, firing, terms, narrowing=False)
                yield Move(self.net_gain(-harm, changed), self.output, changed, -1)

    def net_gain(self, gain: float, changed: AdditiveModel) -> float:
        """Return a fall in the loss, less what the changed model pays for its choices beyond the present one."""
        return gain + self._paid - self.penalty.for_choice(changed)

    @cached_property
    def _paid(self) -> float:
        return self.penalty.for_choice(self.model)

    @cached_property
    def _first_costs(self) -> Floats:
        return self.penalty.of_first_terms(self.model)

    def _scan(self, terms: tuple[Term, ...], firing: Floats, narrowing: bool) -> tuple[list[Candidate], ...]:
        return self.scanner.scan(firing, self.penalty.of_next_terms(self._first_costs, terms), narrowing)

    def _adding(self, terms: tuple[Term, ...], firing: Floats, candidate: Candidate) -> Move:
        points = min(max(candidate.points, -MAX_FIRST_POINTS), MAX_FIRST_POINTS)
        grown = AdditiveModel(
            self.model.intercept - points * self._mean(firing), (*self.model.clauses, Clause(terms, points))
        )
        return Move(self.net_gain(candidate.gain, grown) / (len(terms) + 1), self.output, grown, len(terms))

    def _substitute(
        self, index: int, old: Floats, terms: tuple[Term, ...], narrowing: bool
    ) -> tuple[AdditiveModel, float]:
        """Give a clause other terms, with the points and intercept that best stand in. Also estimate the harm done."""
        curvature, points, new = self.scanner.curvature, self.model.clauses[index].points, self._fire(terms)
        old_mean, new_mean = self._mean(old), self._mean(new)
        old, new = old - np.float32(old_mean), new - np.float32(new_mean)
        weighted = new * curvature
        shared, spread = float(weighted @ old), float(weighted @ new) + 0.1
        if narrowing:
            ratio = min(max((shared + float(new @ self.scanner.residual) / (points or 1)) / spread, 0.5), 2)
        else:
            ratio = max(shared / spread, 0)
        model = self.model._replace(intercept=self.model.intercept + points * (old_mean - ratio * new_mean))
        harm = points**2 * (float((old * curvature) @ old) - ratio * shared)
        return model.replacing(index, Clause(terms, ratio * points)), harm

    def _fire(self, terms: tuple[Term, ...]) -> Floats:
        return fire(terms, self.scanner.mapper, self.transformed)

    def _mean(self, firing: Floats) -> float:
        return float(firing @ self.scanner.curvature) / (float(self.scanner.curvature.sum()) + 1e-9)
