"""A `RuleSet` for people: as text, as a notebook view and as a table."""

import re
from collections.abc import Iterable, Iterator
from html import escape
from math import floor
from textwrap import wrap
from typing import TYPE_CHECKING

import numpy as np

from granum.messages import counted
from granum.models.aggregation import SUM, show_signed
from granum.models.conditions import Condition, Values, show_condition, show_name
from granum.models.rules import Rule, RuleSet
from granum.tables.cells import ORDER_NAMES
from granum.tables.columns import Column, show_number
from granum.tables.targets import CLUSTER, Target

if TYPE_CHECKING:
    import polars as pl

WIDTH = 80
GLUE = "\N{NO-BREAK SPACE}"  # Holds words together until the lines are wrapped.


def show_rules(rules: RuleSet, most: int | None = None, brief: bool = False) -> str:
    """Return the printed rules. If `brief`, a long list of columns, which only parsing needs, is left out."""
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

    quality = "mean" if rules.target.is_numeric else "right"
    records = []
    for number, rule in enumerate(rules, 1):
        count = rules.count_of(rule)
        mean = count.total / count.rows if count and count.rows else None
        conditions = " and ".join(phrases(rules, rule))
        records.append((number, conditions, outcome_name(rules, rule.outcome), rule.points, count and count.rows, mean))
    schema = {"rule": int, "if": str, "then": str, "points": float, "rows": int, quality: float}
    frame = pl.DataFrame(records, schema=schema, orient="row")
    if not rules.decision.picks_a_rule:
        return frame
    return frame.with_columns(confidence=pl.Series([rule.confidence for rule in rules], dtype=pl.Float64))


def phrases(rules: RuleSet, rule: Rule) -> list[str]:
    """Return a rule's conditions in words."""
    return [phrase for phrase, _ in _phrases(rules, rule)]


def annotated_phrases(rules: RuleSet) -> list[list[tuple[str, str]]]:
    """Return for each rule its phrases with their small print."""
    fades = _usual_fades(rules)
    return [[(phrase, _small_print(rules, parts, fades)) for phrase, parts in _phrases(rules, rule)] for rule in rules]


def _phrases(rules: RuleSet, rule: Rule) -> Iterator[tuple[str, list[Condition]]]:
    """Yield each phrase with its conditions, of which a band has two."""
    conditions = list(rule.conditions)
    while conditions:
        first = conditions.pop(0)
        column = rules.encoder[first.column]
        if conditions and (band := first.describe_band(conditions[0], column)):
            yield f"{show_name(first.column)} is {band}", [first, conditions.pop(0)]
        else:
            yield show_condition(first, column), [first]


def _small_print(rules: RuleSet, conditions: list[Condition], fades: dict[str, float]) -> str:
    """Return the numbers that a phrase leaves out, unless the notes give them."""
    stated = [condition.small_print(fades) for condition in conditions]
    if rules.decision.picks_a_rule and all(numbers == {"unknown": 1} for numbers in stated):
        return ""
    return " ".join(f"{key}: {', '.join(show_number(numbers[key]) for numbers in stated)}" for key in stated[0])


def _usual_fades(rules: RuleSet) -> dict[str, float]:
    return {name: fade for condition in rules.conditions for name, fade in condition.fades.items()}


def outcome_name(rules: RuleSet, outcome: int) -> str:
    return rules.target.outcomes[outcome]


def show_outcome(rules: RuleSet, outcome: int) -> str:
    return show_name(rules.target.name) if rules.target.is_numeric else show_class(rules.target, outcome)


def show_winner(rules: RuleSet, scores: Values) -> str:
    """Return the class that one row's scores give and its probability, such as "ill (80%)"."""
    return f"{show_outcome(rules, int(scores.argmax()))} ({show_probability(rules.link.inverse(scores).max())})"


def show_class(target: Target, position: int) -> str:
    label, noun = target.labels[position], CLUSTER if target.name == CLUSTER else "class"
    return show_name(label) if any(map(str.isalpha, label)) else f"{noun} {show_name(label)}"


def consequence(rules: RuleSet, rule: Rule) -> str:
    """Return the text after THEN, such as "malignant +4.5"."""
    return show_outcome(rules, rule.outcome) + rules.decision.show_points(rules, rule)


def show_probability(probability: float) -> str:
    """Return a percentage, but never 0% or 100%, which no model can promise."""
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
    """Return each text wrapped to the page, starting on a line of its own."""
    return "\n".join(line for text in texts for line in fill(text, hang=hang))


def justify(left: str, right: str) -> list[str]:
    if not right:
        return [left]
    room = WIDTH - len(left)
    return [left + right.rjust(room)] if room > len(right) + 1 else [left, right.rjust(WIDTH)]


def align(table: list[list[str]], space: int = 3) -> list[str]:
    """Return a table's lines, with the first column set to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return [
        "  " + name.ljust(first) + "".join(cell.rjust(width + space) for cell, width in zip(cells, widths, strict=True))
        for name, *cells in table
    ]


def _glue_brackets(phrase: str) -> str:
    start, bracket, numbers = phrase.rpartition("(0 at ")
    return start + (bracket + numbers).replace(" ", GLUE) if bracket and len(numbers) < 60 else phrase


def show_agreement(agreement: float) -> str:
    """Return a share as a percentage that is rounded down, so that 100% means every row."""
    return f"{floor(1000 * agreement) / 10:g}%"


def headline(rules: RuleSet) -> str:
    size = f"{show_name(rules.target.name)}: {counted(len(rules), 'rule')}, {counted(rules.n_conditions, 'condition')}."
    agreeing = ""
    if rules.agreement is not None:
        share = show_agreement(rules.agreement)
        agreeing = f" They answer as the model does on {share} of the rows that they were drawn from."
    if rules.decision.picks_a_rule:
        return f"{size} The rule that fits best decides.{agreeing}"
    default = rules.link.show(rules.base[0]) if rules.target.is_numeric else show_winner(rules, np.array(rules.base))
    return f"{size} With no rule firing: {default}.{agreeing}"


def support(rules: RuleSet, rule: Rule) -> str:
    count = rules.count_of(rule)
    if count is None:
        return "not counted"
    if not count.rows:
        return "0 rows"
    mean = count.total / count.rows
    if rules.target.is_numeric:
        return f"{counted(count.rows, 'row')}, mean {show_number(float(f'{mean:.4g}'))}"
    return f"{counted(count.rows, 'row')}, {min(mean, 0.99) if mean < 1 else 1:.0%} right"


def notes(rules: RuleSet) -> list[str]:
    """Return the rest of what a reader needs to work a prediction out by hand."""
    told, fades = [], _usual_fades(rules)
    if rules.decision.prints_base(rules):
        bases = (f"{show_outcome(rules, outcome)} {show_signed(base)}" for outcome, base in enumerate(rules.base))
        told.append(f"Base points: {', '.join(bases)}.")
    if not rules.has_default_link:
        told.append(f"Link: {rules.link.name}.")
    told += rules.decision.notes(rules)
    if fades:
        listed = ", ".join(f"{show_name(name)} {show_number(fades[name])}" for name in rules.columns if name in fades)
        told += [f"Fade: {listed}.", "Past a bound, the fit falls from 1 to 0 over its column's fade."]
    told += dict.fromkeys(condition.legend for condition in rules.conditions if condition.legend)
    passing = rules.decision.picks_a_rule or bool(fades)
    if any("unknown" in _small_print(rules, [condition], fades) for condition in rules.conditions):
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
        told.append(f"Also missing: {', '.join(map(_literal, encoder.missing))}.")
    if classes := rules.target.literals:
        shown = [show_class(rules.target, at) for at in range(len(classes))]
        if rules.decision is not SUM or list(map(repr, classes)) != [repr(read_class(text)) for text in shown]:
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
    """Return the label that `show_class` would most likely show so."""
    return int(whole[1]) if (whole := re.fullmatch(r"(?:class|cluster) (-?\d+)", shown)) else shown


def _literal(value: object) -> str:
    """Return a value as Python spells it, but with no two spaces in a row, since wrapping would lose one."""
    return repr(value).replace("  ", r" \x20")
