"""A `RuleSet` for people: as text, as a notebook view and as a table."""

from collections.abc import Iterator
from html import escape
from math import floor
from textwrap import wrap
from typing import TYPE_CHECKING

import numpy as np

from granum.models.conditions import Bell, Between, Condition, Graded, OneOf, Ramp, show_name
from granum.models.rules import Rule, RuleSet, softmax
from granum.tables.columns import show_number
from granum.tables.messages import counted
from granum.tables.targets import CLUSTER, Target

if TYPE_CHECKING:
    import polars as pl

WIDTH = 80
GLUE = "\N{NO-BREAK SPACE}"  # Holds words together until the lines are wrapped.


def show_rules(rules: RuleSet, most: int | None = None) -> str:
    lines = [*fill(_headline(rules)), ""]
    margin = len(str(len(rules))) + 2
    for number, rule in enumerate(rules.rules[:most], 1):
        for place, phrase in enumerate(phrases(rules, rule)):
            lead = f"{'':{margin}}AND  " if place else f"{number:<{margin}}IF   "
            lines += fill(_glue_brackets(phrase), lead)
        lines += [
            *justify(f"{'':{margin}}THEN {_consequence(rules, rule)}", _support(rules, rule)),
            "",
        ]
    if most is not None and len(rules) > most:
        lines += [f"... and {counted(len(rules) - most, 'more rule')}, which 'granum rules' prints.", ""]
    return "\n".join(lines + [line for note in _notes(rules) for line in fill(note)])


def show_rules_as_html(rules: RuleSet) -> str:
    def row(tag: str, *cells: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{cell}</{tag}>' for cell in cells) + "</tr>"

    body = [
        row(
            "td",
            str(number),
            "<br><b>and</b> ".join(map(escape, phrases(rules, rule))),
            escape(_consequence(rules, rule)),
            _support(rules, rule),
        )
        for number, rule in enumerate(rules, 1)
    ]
    table = f"<table>{row('th', '#', 'IF', 'THEN', 'covers')}{''.join(body)}</table>"
    notes = "<br>".join(map(escape, _notes(rules)))
    # The classes keep notebooks from reading a user's dollar signs as mathematics.
    opening = '<div class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<p>{escape(_headline(rules))}</p>{table}<p><small>{notes}</small></p></div>"


def tabulate_rules(rules: RuleSet) -> "pl.DataFrame":
    import polars as pl

    numeric = rules.target.classes is None
    records = []
    for number, rule in enumerate(rules, 1):
        count = rules.count_of(rule)
        mean = count.total / count.rows if count and count.rows else None
        conditions = " and ".join(phrases(rules, rule))
        records.append((number, conditions, outcome_name(rules, rule.outcome), rule.points, count and count.rows, mean))
    schema = {"rule": int, "if": str, "then": str, "points": float, "rows": int, "mean" if numeric else "right": float}
    frame = pl.DataFrame(records, schema=schema, orient="row")
    if rules.decision != "best":
        return frame
    return frame.with_columns(confidence=pl.Series([rule.confidence for rule in rules], dtype=pl.Float64))


def phrases(rules: RuleSet, rule: Rule) -> Iterator[str]:
    """The conditions in words. A rising ramp followed by a falling one on its column reads as one band."""
    conditions = list(rule.conditions)
    while conditions:
        first = conditions.pop(0)
        column = rules.encoder[first.column]
        if conditions and (ends := _band(first, conditions[0])):
            conditions.pop(0)
            start, rise, fall, stop = map(column.show, ends)
            yield f"{show_name(first.column)} is between (0 at {start}, full from {rise} to {fall}, 0 at {stop})"
        else:
            yield first.describe(column)


def outcome_name(rules: RuleSet, outcome: int) -> str:
    return rules.target.name if rules.target.classes is None else rules.target.labels[outcome]


def show_effect(rules: RuleSet, outcome: int, points: float) -> str:
    """Such as "malignant +4.5"."""
    return f"{show_outcome(rules, outcome)} {'+' * (points >= 0)}{show_number(points)}"


def show_outcome(rules: RuleSet, outcome: int) -> str:
    return show_name(rules.target.name) if rules.target.classes is None else show_class(rules.target, outcome)


def show_class(target: Target, position: int) -> str:
    label, noun = target.labels[position], CLUSTER if target.name == CLUSTER else "class"
    return show_name(label) if any(map(str.isalpha, label)) else f"{noun} {show_name(label)}"


def _consequence(rules: RuleSet, rule: Rule) -> str:
    if rules.decision == "sum":
        return show_effect(rules, rule.outcome, rule.points)
    if rules.decision == "mean":
        return f"{show_outcome(rules, 0)} is {show_number(rule.points)}"
    return show_outcome(rules, rule.outcome) + ("" if rule.confidence is None else f" (CF {rule.confidence:.2f})")


def show_probability(probability: float) -> str:
    """Never 0% or 100%, which no model can promise."""
    return "over 99%" if probability >= 0.995 else "under 1%" if probability <= 0.005 else f"{probability:.0%}"


def fill(text: str, lead: str = "") -> list[str]:
    lines = wrap(
        text,
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
        break_long_words=False,
    )
    return [line.replace(GLUE, " ") for line in lines]


def justify(left: str, right: str) -> list[str]:
    room = WIDTH - len(left)
    return [left + right.rjust(room)] if room > len(right) + 1 else [left, right.rjust(WIDTH)]


def _glue_brackets(phrase: str) -> str:
    start, bracket, numbers = phrase.rpartition("(0 at ")
    return start + (bracket + numbers).replace(" ", GLUE) if bracket and len(numbers) < 60 else phrase


def _band(first: Condition, second: Condition) -> tuple[float, float, float, float] | None:
    if isinstance(first, Ramp) and isinstance(second, Ramp) and first.column == second.column:
        ends = first.zero, first.full, second.full, second.zero
        return ends if list(ends) == sorted(ends) else None
    return None


def _headline(rules: RuleSet) -> str:
    size = f"{show_name(rules.target.name)}: {counted(len(rules), 'rule')}, {counted(rules.n_conditions, 'condition')}."
    agreeing = ""
    if rules.agreement is not None:
        share = floor(1000 * rules.agreement) / 10
        agreeing = f" They answer as the model does on {share:g}% of the rows that they were drawn from."
    if rules.decision == "best":
        return f"{size} The rule that fits best decides.{agreeing}"
    if rules.target.classes is None:
        default = show_number(rules.base[0])
    else:
        probabilities = softmax(np.c_[list(rules.base)])[0]
        default = f"{show_outcome(rules, int(probabilities.argmax()))} ({show_probability(probabilities.max())})"
    return f"{size} With no rule firing: {default}.{agreeing}"


def _support(rules: RuleSet, rule: Rule) -> str:
    count = rules.count_of(rule)
    if count is None:
        return "not counted since it changed"
    if not count.rows:
        return "0 rows"
    mean = count.total / count.rows
    quality = (
        f"mean {show_number(float(f'{mean:.4g}'))}"
        if rules.target.classes is None
        else f"{min(mean, 0.99) if mean < 1 else 1:.0%} right"
    )
    return f"{counted(count.rows, 'row')}, {quality}"


def _notes(rules: RuleSet) -> list[str]:
    """The rest of what a reader needs to work a prediction out by hand."""
    if rules.decision == "best":
        fades = {own.column: own.fade for rule in rules for own in rule.conditions if isinstance(own, Between)}
        listed = ", ".join(f"{show_name(name)} {show_number(fades[name])}" for name in rules.columns if name in fades)
        return [
            "A rule fits as well as its weakest condition, unknown cells aside, and the earlier rule wins a tie."
            + " CF, the confidence factor, is how often its box wins and is right, next to its class's best."
            * any(rule.confidence is not None for rule in rules),
            *([f"Past a bound, the fit falls from 1 to 0 over: {listed}."] if fades else []),
        ]
    method = "A rule adds its points times the product of its conditions' degrees (0 to 1)"
    if rules.decision == "mean":
        notes = [
            "The answer is the mean of the rules' numbers, each weighted by the product of its conditions' degrees."
        ]
    elif rules.target.classes is None:
        notes = [f"{method} to the base of {show_number(rules.base[0])}."]
    else:
        bases = ", ".join(show_effect(rules, outcome, base) for outcome, base in enumerate(rules.base))
        notes = [f"Base points: {bases}. {method}. Probabilities are in proportion to exp(points)."]
    if any(isinstance(own, Bell) for rule in rules for own in rule.conditions):
        notes.append(
            "'About c (width w)' has the degree exp(-((x - c) / w)²). With a weight, it falls by only that much."
        )
    unknowns = [
        f"rule {number}: {', '.join(degrees)}"
        for number, rule in enumerate(rules, 1)
        if (
            degrees := [
                show_number(own.unknown) for own in rule.conditions if isinstance(own, Ramp | OneOf | Bell | Graded)
            ]
        )
    ]
    if unknowns:
        notes.append(f"Degrees of unknown cells, in {'; '.join(text.replace(' ', GLUE) for text in unknowns)}.")
    return notes
