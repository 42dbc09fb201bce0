"""A `RuleSet` for people: as text, as a notebook view and as a table."""

import re
from collections.abc import Iterable, Iterator
from html import escape
from math import floor
from textwrap import wrap
from typing import TYPE_CHECKING

import numpy as np

from granum.messages import counted
from granum.models.conditions import Bell, Between, Condition, Graded, OneOf, Ramp, show_name
from granum.models.rules import Rule, RuleSet, softmax
from granum.tables.cells import ORDER_NAMES
from granum.tables.columns import Column, show_number
from granum.tables.targets import CLUSTER, Target

if TYPE_CHECKING:
    import polars as pl

WIDTH = 80
GLUE = "\N{NO-BREAK SPACE}"  # Holds words together until the lines are wrapped.


def show_rules(rules: RuleSet, most: int | None = None, brief: bool = False) -> str:
    """If `brief`, without a long list of columns and categories, which only reading the text back needs."""
    lines, fades = [*fill(headline(rules), hang=2), ""], _usual_fades(rules)
    margin = len(str(len(rules))) + 2
    for number, rule in enumerate(rules.rules[:most], 1):
        for place, (phrase, conditions) in enumerate(_phrases(rules, rule)):
            lead = f"{'':{margin}}AND  " if place else f"{number:<{margin}}IF   "
            *start, last = fill(_glue_brackets(phrase), lead)
            lines += [*start, *justify(last, _small_print(rules, conditions, fades))]
        lines += [*justify(f"{'':{margin}}THEN {consequence(rules, rule)}", support(rules, rule)), ""]
    if most is not None and len(rules) > most:
        lines += [f"... and {counted(len(rules) - most, 'more rule')}, which 'granum rules' prints.", ""]
    declared = _declarations(rules)
    if brief and sum(map(len, declared)) > 4 * WIDTH:
        declared = ["... and the columns and their categories, which 'granum rules' prints."]
    told = notes(rules) + declared
    return "\n".join(lines + [line for note in told for line in fill(note, hang=2)])


def show_rules_as_html(rules: RuleSet) -> str:
    def row(tag: str, *cells: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{cell}</{tag}>' for cell in cells) + "</tr>"

    body = [
        row(
            "td",
            str(number),
            "<br><b>and</b> ".join(f"{escape(phrase)} <small>{aside}</small>" for phrase, aside in lines),
            escape(consequence(rules, rule)),
            support(rules, rule),
        )
        for number, (rule, lines) in enumerate(zip(rules, annotated_phrases(rules), strict=True), 1)
    ]
    table = f"<table>{row('th', '#', 'IF', 'THEN', 'covers')}{''.join(body)}</table>"
    told = "<br>".join(map(escape, notes(rules)))
    # The classes keep notebooks from reading a user's dollar signs as mathematics.
    opening = '<div class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<p>{escape(headline(rules))}</p>{table}<p><small>{told}</small></p></div>"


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


def phrases(rules: RuleSet, rule: Rule) -> list[str]:
    """The conditions in words."""
    return [phrase for phrase, _ in _phrases(rules, rule)]


def annotated_phrases(rules: RuleSet) -> list[list[tuple[str, str]]]:
    """For each rule, its phrases with their small print."""
    fades = _usual_fades(rules)
    return [[(phrase, _small_print(rules, own, fades)) for phrase, own in _phrases(rules, rule)] for rule in rules]


def _phrases(rules: RuleSet, rule: Rule) -> Iterator[tuple[str, list[Condition]]]:
    """A rising ramp followed by a falling one on its column reads as one band."""
    conditions = list(rule.conditions)
    while conditions:
        first = conditions.pop(0)
        column = rules.encoder[first.column]
        if conditions and (ends := _band(first, conditions[0])):
            start, rise, fall, stop = map(column.show, ends)
            band = f"between (0 at {start}, full from {rise} to {fall}, 0 at {stop})"
            yield f"{show_name(first.column)} is {band}", [first, conditions.pop(0)]
        else:
            yield first.describe(column), [first]


def _small_print(rules: RuleSet, conditions: list[Condition], fades: dict[str, float]) -> str:
    """The numbers that a phrase leaves out, unless the notes give them."""
    if isinstance(first := conditions[0], Between):
        unusual = {"fade": first.fade != fades[first.column], "unknown": first.unknown != 1}
        return " ".join(f"{key}: {show_number(getattr(first, key))}" for key, stated in unusual.items() if stated)
    degrees = [own.unknown for own in conditions if isinstance(own, Ramp | OneOf | Bell | Graded)]
    if not degrees or (rules.decision == "best" and min(degrees) == 1):
        return ""
    return f"unknown: {', '.join(map(show_number, degrees))}"


def _usual_fades(rules: RuleSet) -> dict[str, float]:
    return {own.column: own.fade for rule in rules for own in rule.conditions if isinstance(own, Between)}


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


def consequence(rules: RuleSet, rule: Rule) -> str:
    if rules.decision == "sum":
        return show_effect(rules, rule.outcome, rule.points)
    if rules.decision == "mean":
        return f"{show_outcome(rules, 0)} is {show_number(rule.points)}"
    usual = rule.points == rules.rules[0].points
    effect = show_outcome(rules, rule.outcome) if usual else show_effect(rules, rule.outcome, rule.points)
    return effect + ("" if rule.confidence is None else f" (CF {rule.confidence:.2f})")


def show_probability(probability: float) -> str:
    """Never 0% or 100%, which no model can promise."""
    return "over 99%" if probability >= 0.995 else "under 1%" if probability <= 0.005 else f"{probability:.0%}"


def fill(text: str, lead: str = "", hang: int = 0) -> list[str]:
    lines = wrap(
        text,
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * (len(lead) + hang),
        break_on_hyphens=False,
        break_long_words=False,
    )
    return [line.replace(GLUE, " ") for line in lines]


def paragraphs(texts: Iterable[str], hang: int = 0) -> str:
    """Each text wrapped to the page, starting on a line of its own."""
    return "\n".join(line for text in texts for line in fill(text, hang=hang))


def justify(left: str, right: str) -> list[str]:
    if not right:
        return [left]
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


def headline(rules: RuleSet) -> str:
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


def support(rules: RuleSet, rule: Rule) -> str:
    count = rules.count_of(rule)
    if count is None:
        return "not counted"
    if not count.rows:
        return "0 rows"
    mean = count.total / count.rows
    quality = (
        f"mean {show_number(float(f'{mean:.4g}'))}"
        if rules.target.classes is None
        else f"{min(mean, 0.99) if mean < 1 else 1:.0%} right"
    )
    return f"{counted(count.rows, 'row')}, {quality}"


def notes(rules: RuleSet) -> list[str]:
    """The rest of what a reader needs to work a prediction out by hand."""
    told, fades = [], _usual_fades(rules)
    if (rules.decision == "sum" and rules.target.labels) or (rules.decision == "best" and any(rules.base)):
        told.append(f"Base points: {', '.join(show_effect(rules, at, base) for at, base in enumerate(rules.base))}.")
    if rules.decision == "best":
        told.append(f"Decision: the best rule, with {show_number(rules.rules[0].points if rules.rules else 1)} points.")
    elif rules.decision == "mean":
        told.append("Decision: the weighted mean.")
    method = "A rule adds its points times the product of its conditions' degrees (0 to 1)"
    if rules.decision == "best":
        told.append(
            "A rule fits as well as its weakest condition, and the earlier rule wins a tie."
            + " CF, the confidence factor, is how often its box wins and is right, next to its class's best."
            * any(rule.confidence is not None for rule in rules)
        )
        told.append("Probabilities are in proportion to exp(points x the best fit in each class).")
    elif rules.decision == "mean":
        told.append(
            "The answer is the mean of the rules' numbers, each weighted by the product of its conditions' degrees."
        )
    elif rules.target.classes is None:
        told.append(f"{method} to the answer with no rule firing.")
    else:
        told.append(f"{method}. Probabilities are in proportion to exp(points).")
    if fades:
        listed = ", ".join(f"{show_name(name)} {show_number(fades[name])}" for name in rules.columns if name in fades)
        told += [f"Fade: {listed}.", "Past a bound, the fit falls from 1 to 0 over its column's fade."]
    if any(isinstance(own, Bell) for rule in rules for own in rule.conditions):
        told.append("About c (width w) has the degree exp(-((x - c) / w)²). With a weight, it falls by only that much.")
    passing = rules.decision == "best" or bool(fades)
    if any("unknown" in _small_print(rules, [own], fades) for rule in rules for own in rule.conditions):
        told.append(f"An empty cell or a new category gets the degree marked unknown{', or else 1' * passing}.")
    elif passing:
        told.append("An empty cell or a new category passes a condition.")
    return told


def _declarations(rules: RuleSet) -> list[str]:
    encoder, told = rules.encoder, []
    described = []
    # Columns that are matched by position must all keep their places.
    for column in map(encoder.__getitem__, rules.columns if encoder.named else encoder.positions):
        described.append(show_name(column.name) + _describe_type(column))
    if not encoder.named and described == [f"x{at}" for at in range(len(described))]:
        described = [f"x0 to x{len(described) - 1}"]
    if described:
        told.append(f"Columns{' by position' * (not encoder.named)}: {'; '.join(described)}.")
    if encoder.missing:
        told.append(f"Also gaps: {', '.join(map(_literal, encoder.missing))}.")
    if rules.target.classes is not None:
        classes = rules.target.literals
        shown = [show_class(rules.target, at) for at in range(len(classes))]
        if rules.decision != "sum" or list(map(repr, classes)) != [repr(read_class(own)) for own in shown]:
            told.append(f"Classes: {', '.join(map(_literal, classes))}.")
    return told


def _describe_type(column: Column) -> str:
    """Say how a later cell of this column is read. A plain number with a decimal point needs no words."""
    if column.categories:
        return f" is one of {', '.join(map(show_name, column.categories))}"
    if column.kind == "category":
        return " is a category"
    if column.kind == "date":
        return " is a date" + ("" if column.day_first is None else f" with {ORDER_NAMES[column.day_first]}")
    style = f" in {column.unit!r}" * bool(column.unit) + " with decimal commas" * (column.decimal == ",")
    return style and f" is a number{style}"


def read_class(shown: str) -> str | int:
    """The label that `show_class` would most likely show so."""
    return int(whole[1]) if (whole := re.fullmatch(r"(?:class|cluster) (-?\d+)", shown)) else shown


def _literal(value: object) -> str:
    """Wrapping would lose one of two spaces."""
    return repr(value).replace("  ", r" \x20")
