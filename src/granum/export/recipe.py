"""A `RuleSet` as named steps of plain arithmetic, in the order in which it computes them itself.

An expression is a float, or a tuple of an operation and its arguments:

    ("step", name)                           an earlier step
    ("cell", input)                          a number, or a date's days; only inside "known"
    ("known", input, default, expression)    the default for a gap
    ("lookup", input, degrees, default)      by category; the default for a gap or a new one
    ("clip", expression, low, high)          either end may be None
    ("add" | "multiply" | "min" | "max", *expressions), ("subtract" | "divide", a, b), ("exp" | "abs" | "round", a)
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import floor, isfinite
from typing import Any, NamedTuple

from granum.models.conditions import Bell, Between, Condition, Graded, Missing, OneOf, Ramp, show_name
from granum.models.rules import FAINT, TIE_BREAK, Rule, RuleSet
from granum.models.text import consequence, outcome_name
from granum.tables import words
from granum.tables.columns import Column

Expression = Any
SIGNS = {"add": " + ", "subtract": " - ", "multiply": " * ", "divide": " / "}


class Step(NamedTuple):
    name: str
    expression: Expression
    remark: str  # On one line.


@dataclass(frozen=True)
class Recipe:
    """The answer is the one of the `scores` or, for classes, the first of the highest."""

    inputs: list[Column]
    steps: list[Step]
    scores: list[str]
    probabilities: list[str]
    classes: list[Any]
    headings: list[str]  # Of the probabilities.
    notes: list[str]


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
        [rules.encoder[name] for name in names],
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


def spellings(column: Column, forms: Callable[[str], set[str]]) -> dict[str, int]:
    """Each category's code, under those of its `forms` and other common spellings that granum reads as it."""
    truths = {"1": ["true"], "0": ["false"]}
    keys = list(map(words.fold, column.categories))
    others = [own for key in keys for own in (key, f"{key}.0", *truths.get(key, []))]
    tried = sorted({form for own in (*column.categories, *others) for form in forms(own)})
    return {form: code for form, code in zip(tried, words.find(tried, column.categories), strict=True) if code >= 0}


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
            gap = "divide", ("abs", ("subtract", cell, inside)), float(fade)
            return "known", at, float(unknown), ("subtract", 1.0, ("clip", gap, None, 1.0))
        case Bell(_, centre, width, lowest, unknown):
            away = "clip", ("divide", ("subtract", cell, float(centre)), float(width)), -25.0, 25.0
            bell = "exp", ("multiply", -1.0, away, away)
            return "known", at, float(unknown), ("add", float(lowest), ("multiply", float(1 - lowest), bell))
        case OneOf(_, categories, negated, unknown):
            return "lookup", at, [float((own in categories) != negated) for own in column.categories], float(unknown)
        case Graded(_, degrees, unknown):
            return "lookup", at, list(map(float, degrees)), float(unknown)
        case Missing(_, negated):
            return "known", at, float(not negated), float(negated)
