"""`FuzzySystem`: a rule base written by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property, lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum import operators
from granum.messages import InputError, counted, notice, quote
from granum.models.conditions import Values, show_name
from granum.models.interface import FittedModel, HasSchema, Size
from granum.models.strength_explanation import StrengthExplanation
from granum.neurofuzzy.grammar import Is, Joined, RuleReader, WrittenRule
from granum.neurofuzzy.sampling import OutputSamples, sample_output
from granum.neurofuzzy.terms import Term
from granum.runtime import row_blocks
from granum.tables.columns import Column, show_number
from granum.tables.encoder import Cells, Encoder
from granum.tables.targets import Target
from granum.tables.words import tidy

BLOCK_ROWS, BLOCK_CELLS = 5000, 2**16
MAX_POINTS = 100_000
CONJUNCTIVE = ("mamdani", "larsen")
MIN_FIRING = 1e-9  # A rule that fires less says nothing, as far out on a Gaussian.


@dataclass(frozen=True, eq=False, repr=False)
class FuzzySystem(FittedModel):
    """A system has named variables with linguistic terms, and rules as text.

    It answers with the centroid of the inferred set.

    A condition on a missing value is left out of its AND or OR, and a rule with nothing left does not fire.

    Parameters
    ----------
    inputs, output : dict
        For each variable, its terms by name: `Triangle`, `Trapezoid` or `Gaussian`. There is one output. Columns are
        matched to the inputs by name, or in an array by order.
    rules : str or list of str
        One to a line, as `IF a is x AND (b is not y OR c is z) THEN output is w`, optionally with `WITH 0.5`.
    implication : str
        "mamdani" or "larsen", under which the rules' sets are joined by OR; or another of
        `granum.operators.IMPLICATIONS`, for logical inference, under which they are joined by AND.
    t_norm, p
        The AND of `granum.operators.t_norm`. The OR is its dual.
    output_range : (float, float), optional
        By default as far as the output's terms reach, which for a Gaussian is three deviations.
    resolution : int
        The even steps in which that range is sampled. A narrow term gets finer steps.
    default : float, optional
        The answer where no rule fires; by default the middle of the range. `covers` tells which rows those are.

    Examples
    --------
    >>> from granum import Triangle
    >>> service = {"poor": Triangle(0, 0, 6), "good": Triangle(4, 10, 10)}
    >>> tip = {"low": Triangle(0, 5, 10), "high": Triangle(10, 15, 20)}
    >>> rules = ["IF service is poor THEN tip is low", "IF service is good THEN tip is high"]
    >>> FuzzySystem({"service": service}, {"tip": tip}, rules).predict([[1], [5], [9]]).round(1).tolist()
    [5.0, 10.0, 15.0]
    """

    inputs: Mapping[str, Mapping[str, Term]]
    output: Mapping[str, Mapping[str, Term]]
    rules: str | Sequence[str]
    _: KW_ONLY
    implication: str = "mamdani"
    t_norm: str = "minimum"
    p: float = 2.0
    output_range: Sequence[float] | None = None
    resolution: int = 200
    default: float | None = None

    def __post_init__(self) -> None:
        if len(self.output) != 1 or not self.inputs:
            raise InputError(
                "A system has at least one input, and one output. For another output, make another system."
            )
        for name, terms in [*self.inputs.items(), *self.output.items()]:
            named = isinstance(terms, Mapping) and all(
                isinstance(word, str) and word.strip() for word in [name, *terms]
            )
            if not (named and terms and all(isinstance(term, Term) for term in terms.values())):
                raise InputError(f"{quote(name)} needs named terms, each a Triangle, Trapezoid or Gaussian.")
        for names in (self.inputs, *self.inputs.values(), self.terms):
            if len({tidy(name).casefold() for name in names}) < len(names):
                raise InputError(f"Some of the names {', '.join(map(quote, names))} differ only by case or spacing.")
        operators.conjunction(self.t_norm, self.p), operators.implier(self.implication)
        if not (isinstance(self.resolution, int) and 2 <= self.resolution <= MAX_POINTS):
            raise InputError(f"resolution is a whole number from 2 to {MAX_POINTS:,}.")
        if not self.parsed:
            raise InputError("There are no rules.")
        if empty := [name for name, degrees in self._samples.degrees.items() if not degrees.any()]:
            raise InputError(f"The term {quote(empty[0])} has no area within the output's range. Widen it.")

    def predict(self, X: Any) -> Values:
        """Return the output for each row."""
        answers = self._infer(self._read(X))
        if n_open := int(np.isnan(answers).sum()):
            notice(f"The rules give no answer for {counted(n_open, 'row')}, which get {show_number(self.fallback)}.")
        return np.where(np.isnan(answers), self.fallback, answers)

    def covers(self, X: Any) -> NDArray[np.bool_]:
        """Return False where no rule fires or, under logical inference, the rules contradict each other fully."""
        return ~np.isnan(self._infer(self._read(X)))

    def firing(self, X: Any) -> Values:
        """Return the strength of each rule, as (rows, rules)."""
        return np.column_stack(list(self._fire(self._read(X))))

    def explain(self, X: Any) -> StrengthExplanation:
        """Return, for each row, the rules that fire and how strongly."""
        cells = self._read(X)
        answers, texts = self._infer(cells), [rule.text for rule in self.parsed]

        def remark(row: int) -> str | None:
            return "The rules give no answer, so this is the default." if np.isnan(answers[row]) else None

        filled = np.where(np.isnan(answers), self.fallback, answers)
        return StrengthExplanation.of(self, cells, filled, texts, self.firing(cells), remark)

    def __repr__(self) -> str:
        kind = "Mamdani" if self.implication in CONJUNCTIVE else "logical"
        lines = [f"{show_name(self.target.name)}: {counted(len(self.parsed), 'rule')}, {kind} inference.", ""]
        lines += [f"{number:<4}{rule.text}" for number, rule in enumerate(self.parsed, 1)]
        for name, terms in [*self.inputs.items(), *self.output.items()]:
            lines += ["", f"{show_name(name)} is", *(f"  {show_name(word)}: {term}" for word, term in terms.items())]
        return "\n".join([*lines, "", f"With no rule firing: {show_number(self.fallback)}."])

    @property
    def rules_(self) -> None:
        """Written rules, with their ORs and output terms, do not fit in a `RuleSet`."""

    @property
    def schema_(self) -> HasSchema:
        return self

    @property
    def size_(self) -> Size:
        return Size(sum(len(conditions_of(rule.premise)) for rule in self.parsed))

    @cached_property
    def parsed(self) -> list[WrittenRule]:
        lines = self.rules.splitlines() if isinstance(self.rules, str) else self.rules
        written = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
        return [RuleReader(line, number).read(self.inputs, self.output) for number, line in enumerate(written, 1)]

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(tuple(Column(tidy(name), "number") for name in self.inputs))

    @cached_property
    def columns(self) -> list[str]:
        """These are the inputs that the rules read."""
        used = {part.variable for rule in self.parsed for part in conditions_of(rule.premise)}
        return [tidy(name) for name in self.inputs if name in used]

    @property
    def target(self) -> Target:
        return Target(next(iter(self.output)))

    @property
    def terms(self) -> Mapping[str, Term]:
        """These are the output's terms."""
        return next(iter(self.output.values()))

    @property
    def fallback(self) -> float:
        return float(np.mean(self._range) if self.default is None else self.default)

    @cached_property
    def _range(self) -> tuple[float, float]:
        ends = [end for term in self.terms.values() for end in term.ends] or [0]
        lowest, highest = (min(ends), max(ends)) if self.output_range is None else self.output_range
        if not -np.inf < lowest < highest < np.inf:
            raise InputError("output_range must be finite, and rise from its first end to its second.")
        return lowest, highest

    @cached_property
    def _samples(self) -> OutputSamples:
        return sample_output({rule.term: self.terms[rule.term] for rule in self.parsed}, *self._range, self.resolution)

    @cached_property
    def _supports(self) -> dict[str, slice]:
        return {
            name: slice(*(np.flatnonzero(degrees)[[0, -1]] + [0, 1])) for name, degrees in self._samples.degrees.items()
        }

    def _fire(self, cells: Cells) -> Any:
        joins = {"and": operators.conjunction(self.t_norm, self.p), "or": operators.disjunction(self.t_norm, self.p)}
        if incomplete := any(np.isnan(values).any() for values in cells.columns.values()):
            joins = {by: _skipping_missing(join) for by, join in joins.items()}

        @cache
        def single(part: Is) -> Values:
            held = self.inputs[part.variable][part.term](cells.columns[tidy(part.variable)])
            return 1 - held if part.negated else held

        @lru_cache(2)  # A rule often begins as the one before it.
        def degree(part: Is | Joined) -> Values:
            if isinstance(part, Is):
                return single(part)
            *first, last = part.parts
            beginning = degree(Joined(part.by, tuple(first)) if first[1:] else first[0])
            return joins[part.by](beginning, single(last) if isinstance(last, Is) else degree(last))

        for rule in self.parsed:
            strength = np.fmax(degree(rule.premise), 0) if incomplete else degree(rule.premise)
            yield strength if rule.weight == 1 else rule.weight * strength
        single.cache_clear()

    def _infer(self, cells: Cells) -> Values:
        """Return each row's centroid, or NaN where the inferred set is empty, or no rule fires."""
        n_points = len(self._samples.points)
        # Fresh memory for every block would cost more than the arithmetic.
        answers, room = np.empty(cells.n_rows), np.empty((2, BLOCK_CELLS + n_points))
        # Under the maximum or minimum, and an implication that is monotone, only a term's strongest rule matters.
        merging = self.t_norm == "minimum" and self.implication not in ("zadeh", "willmott")
        for rows in row_blocks(cells.n_rows, BLOCK_ROWS):
            fired: dict[Any, Values] = {}
            for position, (rule, strength) in enumerate(zip(self.parsed, self._fire(cells.take(rows)), strict=True)):
                key = rule.term, 0 if merging else position
                fired[key] = np.maximum(fired[key], strength) if key in fired else strength
            for block in row_blocks(rows.stop - rows.start, BLOCK_CELLS // n_points + 1):
                answers[rows][block] = self._centroids([(term, part[block]) for (term, _), part in fired.items()], room)
            answers[rows][reduce(np.maximum, fired.values()) < MIN_FIRING] = np.nan
        return answers

    def _centroids(self, fired: list[tuple[str, Values]], room: Values) -> Values:
        conjunctive, imply = self.implication in CONJUNCTIVE, operators.implier(self.implication)
        join = (operators.disjunction if conjunctive else operators.conjunction)(self.t_norm, self.p)
        positions, widths, consequents = self._samples
        inferred, implied = room[:, : len(widths) * len(fired[0][1])].reshape(2, len(widths), -1)
        inferred[:] = not conjunctive
        for term, strength in fired:
            points = self._supports[term] if conjunctive else slice(None)
            part, degrees = inferred[points], consequents[term][points, None]
            if isinstance(join, np.ufunc) and isinstance(imply, np.ufunc):
                join(part, imply(strength, degrees, out=implied[: len(part)]), out=part)
            else:
                part[:] = join(part, imply(strength, degrees))
        moments, areas = np.array([positions * widths, widths]) @ inferred
        return moments / np.where(areas > 0, areas, np.nan)


def conditions_of(premise: Is | Joined) -> list[Is]:
    return (
        [premise] if isinstance(premise, Is) else [single for part in premise.parts for single in conditions_of(part)]
    )


def _skipping_missing(join: operators.Binary) -> operators.Binary:
    return lambda a, b: np.where(np.isnan(a), b, np.where(np.isnan(b), a, join(a, b)))
