"""A `RuleSet` as named steps of plain arithmetic, in the order in which it computes them itself.

An expression is a float, or a tuple of an operation and its arguments:

    ("step", name)                           an earlier step
    ("cell", input)                          a number, or a date's days; only inside "known"
    ("known", input, default, expression)    the default for a missing value
    ("lookup", input, degrees, default)      by category; the default for a missing value or a new one
    ("clip", expression, low, high)          either end may be None
    ("add" | "multiply" | "min" | "max", *expressions), ("subtract" | "divide", a, b), ("exp" | "abs" | "round", a)
"""

from dataclasses import dataclass
from functools import cached_property
from math import floor, isfinite, nan
from typing import Any, NamedTuple

from granum.export.spelling import Spelling, spell
from granum.models.conditions import Bell, Between, Condition, Graded, Missing, OneOf, Ramp, show_name
from granum.models.rules import FAINT, TIE_BREAK, Rule, RuleSet
from granum.models.text import consequence, outcome_name
from granum.tables import numbers
from granum.tables.cells import MAX_PERCENT
from granum.tables.columns import Column

Expression = Any
SIGNS = {"add": " + ", "subtract": " - ", "multiply": " * ", "divide": " / "}


class Step(NamedTuple):
    name: str
    expression: Expression
    remark: str  # On one line.


@dataclass(frozen=True)
class Input:
    """A column, with all that an export needs to read its cells."""

    column: Column
    missing: tuple[str, ...]  # The training table's marks of a missing value,
    codes: list[float]  # and the numbers among them.
    max_fraction: float  # Among percentages, a bare number up to this may be a fraction. Otherwise it is 0.
    tests_missing: bool  # Whether a rule tells a missing value from a new category.

    @cached_property
    def spelling(self) -> Spelling | None:
        return spell(self.column, self.missing, self.tests_missing) if self.column.kind == "category" else None


@dataclass(frozen=True)
class Recipe:
    """The answer is the one of the `scores` or, for classes, the first of the highest."""

    sources: list[Input]
    steps: list[Step]
    scores: list[str]
    probabilities: list[str]
    classes: list[Any]
    headings: list[str]  # Of the probabilities.
    notes: list[str]

    @property
    def inputs(self) -> list[Column]:
        return [source.column for source in self.sources]


def write_recipe(rules: RuleSet) -> Recipe:
    names = rules.columns or rules.encoder.used[:1]  # Something must tell how many rows there are.
    steps: list[Step] = []

    def add(name: str, expression: Expression, remark: str = "") -> Expression:
        steps.append(Step(name, expression, remark))
        return "step", name

    def fire(number: int, rule: Rule) -> Expression:
        degrees = [
            add(f"rule_{number}_{place}", _degree(own, names.index(own.column), column), own.describe(column))
            for place, own in enumerate(rule.conditions, 1)
            for column in [rules.encoder[own.column]]
        ]
        return add(
            f"rule_{number}",
            _join("min" if rules.decision == "best" else "multiply", degrees),
            consequence(rules, rule),
        )

    firings = [fire(number, rule) for number, rule in enumerate(rules, 1)]
    scores = [
        add(f"score_{at + 1}", _score(rules, at, firings), show_name(outcome_name(rules, at)))
        for at in range(len(rules.base))
    ]
    probabilities = []
    if rules.target.labels:
        # Classes that tie on paper must not be told apart by the last bit of a float.
        scores = [
            add(f"points_{at}", ("divide", ("round", ("multiply", own, 1e12)), 1e12))
            for at, own in enumerate(scores, 1)
        ]
        top = add("top", _join("max", scores))
        odds = [
            add(f"odds_{at}", ("exp", ("clip", ("subtract", own, top), -700.0, None)))
            for at, own in enumerate(scores, 1)
        ]
        total = add("total", _join("add", odds))
        probabilities = [add(f"share_{at}", ("divide", own, total)) for at, own in enumerate(odds, 1)]
    return Recipe(
        [_describe_input(rules, name) for name in names],
        steps,
        [name for _, name in scores],
        [name for _, name in probabilities],
        rules.target.literals,
        [f"probability_{label}" for label in rules.target.labels],
        [f"Predicts {show_name(rules.target.name)} from rules, exported by granum.", *warn_of_approximation(rules)],
    )


def warn_of_approximation(rules: RuleSet) -> list[str]:
    if rules.agreement is None:
        return []
    share = floor(1000 * rules.agreement) / 10
    return [f"These rules only approximate their model: they answer as it does on {share:g}% of the rows tried."]


def _describe_input(rules: RuleSet, name: str) -> Input:
    column, missing = rules.encoder[name], rules.encoder.missing
    tests_missing = any(isinstance(part, Missing) and part.column == name for rule in rules for part in rule.conditions)
    codes = [code for code in numbers.parse(missing, ".").tolist() if isfinite(code) and column.kind == "number"]
    fences = rules.encoder.range_limits
    highest = nan if fences is None else float(fences[1, rules.encoder.positions[name]])
    max_fraction = (highest if isfinite(highest) else MAX_PERCENT) / 100 if column.unit == "%" else 0.0
    return Input(column, missing, codes, max_fraction, tests_missing)


def _join(operation: str, parts: list[Expression]) -> Expression:
    return parts[0] if len(parts) == 1 else (operation, *parts)


def _score(rules: RuleSet, outcome: int, firings: list[Expression]) -> Expression:
    base = float(rules.base[outcome])
    added = {
        at: ("multiply", float(rule.points), firings[at]) for at, rule in enumerate(rules) if rule.outcome == outcome
    }
    if rules.decision == "mean":
        return "divide", _join("add", [*added.values(), FAINT * base]), _join("add", [*firings, FAINT])
    if rules.decision == "best":
        return _join("max", [base, *(("add", own, base + TIE_BREAK * (len(rules) - at)) for at, own in added.items())])
    return _join("add", [base, *added.values()])


def _degree(condition: Condition, at: int, column: Column) -> Expression:
    cell = "cell", at
    match condition:
        case Ramp(_, zero, full, unknown):
            inside: Expression = "clip", cell, float(min(zero, full)), float(max(zero, full))
            return "known", at, float(unknown), ("divide", ("subtract", inside, float(zero)), float(full - zero))
        case Between(_, lower, upper, fade, _, unknown):
            inside = "clip", cell, *(float(end) if isfinite(end) else None for end in (lower, upper))
            # Here and in a bell, clipping comes first, so that no division overflows.
            gap = "clip", ("abs", ("subtract", cell, inside)), None, float(fade)
            return "known", at, float(unknown), ("subtract", 1.0, ("divide", gap, float(fade)))
        case Bell(_, centre, width, lowest, unknown):
            reach = 25 * float(width)
            away = "divide", ("clip", ("subtract", cell, float(centre)), -reach, reach), float(width)
            bell = "exp", ("multiply", -1.0, away, away)
            return "known", at, float(unknown), ("add", float(lowest), ("multiply", float(1 - lowest), bell))
        case OneOf(_, categories, negated, unknown):
            return "lookup", at, [float((own in categories) != negated) for own in column.categories], float(unknown)
        case Graded(_, degrees, unknown):
            return "lookup", at, list(map(float, degrees)), float(unknown)
        case Missing(_, negated):
            return "known", at, float(not negated), float(negated)
