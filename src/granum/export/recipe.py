"""A `RuleSet` as named steps of plain arithmetic, in the order in which it computes them itself."""

from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import Any, NamedTuple

from granum.export.spelling import Spelling, spell
from granum.models.conditions import show_condition, show_name
from granum.models.expressions import Expression, join
from granum.models.rules import Rule, RuleSet
from granum.models.text import consequence, show_agreement
from granum.tables import numbers
from granum.tables.cells import MAX_PERCENT
from granum.tables.columns import Column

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
        return (
            spell(self.column, self.missing, self.tests_missing)
            if self.column.kind in ("category", "ordered")
            else None
        )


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
    """Return the steps that the conditions, the decision and the link of these rules state."""
    names = rules.columns or rules.encoder.used[:1]  # Something must tell how many rows there are.
    steps: list[Step] = []

    def add(name: str, expression: Expression, remark: str = "") -> Expression:
        steps.append(Step(name, expression, remark))
        return "step", name

    def fire(number: int, rule: Rule) -> Expression:
        degrees = []
        for place, condition in enumerate(rule.conditions, 1):
            column = rules.encoder[condition.column]
            # Its record holds plain floats, where a user may have given integers or NumPy's numbers.
            degree = condition.from_record(condition.to_record()).expression(names.index(column.name), column)
            degrees.append(add(f"rule_{number}_{place}", degree, show_condition(condition, column)))
        return add(f"rule_{number}", join(rules.decision.operation, degrees), consequence(rules, rule))

    firings, scores = [fire(number, rule) for number, rule in enumerate(rules, 1)], []
    for outcome, name in enumerate(rules.target.outcomes):
        of_outcome = {at: firings[at] for at, rule in enumerate(rules) if rule.outcome == outcome}
        score = rules.decision.expression(rules, float(rules.base[outcome]), of_outcome)
        scores.append(add(f"score_{outcome + 1}", score, show_name(name)))
    scores, probabilities = rules.link.export(scores, add)
    if rules.answer_range:
        scores = [add("held", ("clip", scores[0], *map(float, rules.answer_range)))]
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
    share = show_agreement(rules.agreement)
    return [f"These rules only approximate their model: they answer as it does on {share} of the rows tried."]


def _describe_input(rules: RuleSet, name: str) -> Input:
    column, missing = rules.encoder[name], rules.encoder.missing + rules.encoder[name].missing
    tests_missing = any(condition.tests_missing and condition.column == name for condition in rules.conditions)
    codes = [code for code in numbers.parse(missing, ".").tolist() if isfinite(code) and column.kind == "number"]
    limits = rules.encoder.limits_of(name)
    max_fraction = (limits[1] if limits else MAX_PERCENT) / 100 if column.unit == "%" else 0.0
    return Input(column, missing, codes, max_fraction, tests_missing)
