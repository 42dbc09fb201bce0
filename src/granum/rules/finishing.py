"""From a tuned draft to rules that a person can sign: in the user's units, rounded, and without repetition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import exp, floor, log, log10

import numpy as np
from numpy.typing import NDArray

from granum.models.conditions import Condition, Missing, OneOf, Ramp, shorter_set
from granum.models.rules import Rule
from granum.rules.binning import BinMapper
from granum.rules.draft import AdditiveModel, Clause, GivenTerm, RampTerm, Term, opposite
from granum.rules.evaluation import fire
from granum.rules.optimizer import Objective
from granum.rules.rounding import precision_of, round_ramp, round_step, to_step
from granum.rules.support import Support
from granum.tables.encoder import Encoded

NEARLY_ONE = 0.995  # The mean degree, where the rest of its rule fires, of a condition that says nothing.
SCORE_STEP = 0.1  # What rounding may cost a score, in log odds or in standard deviations of the error.


@dataclass
class Finisher:
    """`objective` is the one that the draft was tuned on, and `sample` holds the real rows behind the `mapper`."""

    objective: Objective
    mapper: BinMapper
    support: Support
    data: Encoded
    sample: NDArray[np.float64]
    weights: NDArray[np.float64]

    def __post_init__(self) -> None:
        self.ends: dict[Term, tuple[float, float]] = {}  # Of each rounded ramp, in the user's units.

    def finish(self, models: Sequence[AdditiveModel]) -> tuple[list[float], list[Rule]]:
        """Return the base points and the rules. With one score, a rule of one condition speaks of the rarer side."""
        loss = self.objective.blocks[0].loss
        step = SCORE_STEP * (self._error_of(models) if loss.in_target_units else 1.0)
        rounded = [self._simplify(self._round_ramps(model, step), output) for output, model in enumerate(models)]
        refitted = self.objective.tune(rounded, 4, 0.02, shapes=False).models
        step = 10.0 ** floor(log10(step * loss.scale) + 1e-9)

        intercepts, rules, given = [], [], {}
        for output, (shaped, fitted) in enumerate(zip(rounded, refitted, strict=True)):
            intercept = fitted.intercept * loss.scale + loss.centre
            for (terms, _), (_, exact) in zip(shaped.clauses, fitted.clauses, strict=True):
                exact *= loss.scale
                if len(models) == 1 and (rarer := self._rarer_opposite(terms)):
                    terms, intercept, exact = rarer, intercept + exact, -exact
                points = to_step(exact, step)
                intercept += (exact - points) * float(self._fire(terms).mean())
                if initial := self.mapper.given.get(terms[0].column):
                    given[terms[0].column] = Rule(initial.conditions, *loss.stored_points(output, points))
                elif points:
                    rules.append(Rule(tuple(map(self._condition, terms)), *loss.stored_points(output, points)))
            intercepts.append(intercept)
        return [to_step(base, step) for base in loss.stored_base(intercepts)], [
            *map(given.__getitem__, sorted(given)),
            *rules,
        ]

    @cached_property
    def _transformed(self) -> NDArray[np.float32]:
        return self.mapper.transform(self.sample)

    def _fire(self, terms: tuple[Term, ...]) -> NDArray[np.float32]:
        return fire(terms, self.mapper, self._transformed)

    def _rarer_opposite(self, terms: tuple[Term, ...]) -> tuple[Term, ...]:
        """Return a lone term's opposite, if fewer rows meet it but enough for a rule to be about them."""
        if len(terms) > 1 or isinstance(terms[0], GivenTerm):
            return ()
        degrees, turned = self._fire(terms), (opposite(terms[0]),)
        return turned if (degrees < 0.5).sum() < (degrees > 0.5).sum() and self.support.holds(turned, 0) else ()

    def _error_of(self, models: Sequence[AdditiveModel]) -> float:
        """Return the standard deviation of a regression's errors, which is what its likelihood measures."""
        return min(exp(self.objective.tune(models, 0).cost / self.objective.weight), 1.0)

    def _round_ramps(self, model: AdditiveModel, tolerance: float) -> AdditiveModel:
        clauses = []
        for terms, points in model.clauses:
            share = min(0.1, 2 * tolerance / max(abs(points), 1e-9))
            clauses.append(
                Clause(tuple(self._round(t, share) if isinstance(t, RampTerm) else t for t in terms), points)
            )
        return AdditiveModel(model.intercept, tuple(clauses))

    def _round(self, ramp: RampTerm, share: float) -> RampTerm:
        """Round the ends to about this `share` of the ramp's width."""
        column, direction, middle, log_width = ramp
        centre, scale, values = self.mapper.centre[column], self.mapper.scale[column], self.sample[:, column]
        values = values[~np.isnan(values)].clip(*self.mapper.levels[column][[0, -1]])
        ends = centre + scale * (middle + direction * exp(log_width) * np.array([-0.5, 0.5]))
        zero, full = ends.clip(values.min(), values.max()).tolist()
        if zero == full:  # It has left the range, and is the same for every row.
            return ramp
        step = max(round_step(share * abs(full - zero)), precision_of(values))
        if self.data.encoder.columns[column].kind == "date":
            per_day = next((parts for parts in (1, 24, 1440) if step * parts >= 1), 86_400)
            zero, full = (end / per_day for end in round_ramp(zero * per_day, full * per_day, 1, values * per_day))
        elif self.data.encoder.columns[column].kind == "time" and step >= 1:
            by_minutes = not (values % 60).any()
            size = next(size for size in (3600, 900, 300, 60, 1) if size <= max(step, 60 * by_minutes))
            zero, full = (round(end * size, 3) for end in round_ramp(zero / size, full / size, 1, values / size))
        else:
            zero, full = round_ramp(zero, full, step, values)
        rounded = RampTerm(column, direction, ((zero + full) / 2 - centre) / scale, log(abs(full - zero) / scale))
        self.ends[rounded], self.ends[opposite(rounded)] = (zero, full), (full, zero)
        return rounded

    def _simplify(self, model: AdditiveModel, output: int) -> AdditiveModel:
        """Drop terms that say nothing and rules that rounding left too few rows, and merge rules that fire alike."""
        intercept = model.intercept
        kept: list[tuple[Clause, NDArray[np.float32]]] = []
        for terms, points in (clause for clause in model.clauses if not clause.is_given):
            terms = self._without_idle(terms)
            firing = self._fire(terms)
            lost = any(isinstance(term, RampTerm) and term not in self.ends for term in terms)
            if lost or firing.min() == firing.max() or not self.support.holds_barely(terms, output):
                intercept += points * float(firing.mean())
                continue
            for index, (clause, other) in enumerate(kept):
                if np.abs(firing - other).sum() <= 0.02 * min(firing.sum(), (1 - firing).sum()):
                    kept[index] = Clause(min(clause.terms, terms, key=len), clause.points + points), other
                    break
            else:
                kept.append((Clause(terms, points), firing))
        given = [clause for clause in model.clauses if clause.is_given]
        return AdditiveModel(intercept, (*given, *(clause for clause, _ in kept)))

    def _without_idle(self, terms: tuple[Term, ...]) -> tuple[Term, ...]:
        for place in range(len(terms) if len(terms) > 1 else 0):
            rest = terms[:place] + terms[place + 1 :]
            whole, wider = float(self._fire(terms).sum()), float(self._fire(rest).sum())
            # A few rows can be all that a rare class has, so the share alone is not enough.
            if whole >= NEARLY_ONE * wider and wider - whole < 0.5:
                return self._without_idle(rest)
        return terms

    def _condition(self, term: Term) -> Condition:
        column, levels = self.data.encoder.columns[term.column], self.mapper.levels[term.column]
        condition: Ramp | OneOf
        assert not isinstance(term, GivenTerm)
        if isinstance(term, RampTerm):
            condition = Ramp(column.name, *self.ends[term])
        elif term.bins == (self.mapper.missing_bin,):
            return Missing(column.name, term.negated)
        elif column.kind == "category":
            codes = [int(levels[at]) for at in term.bins]
            condition = OneOf(column.name, tuple(column.categories[code] for code in codes), term.negated)
            if len(levels) == len(column.categories):  # Or else the others would include a rare one.
                condition = shorter_set(column, set(codes), term.negated)
        else:
            full = term.bins[0] != term.negated
            condition = Ramp(column.name, float(levels[1 - full]), float(levels[int(full)]), two_valued=True)
        values = np.ascontiguousarray(self.data.matrix[:, term.column])
        mean = np.average(condition.degree(values, column), weights=self.weights * ~np.isnan(values))
        return replace(condition, unknown=round(float(mean), 2))
