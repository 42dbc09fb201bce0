"""A `RuleSet` for people: as text, as a notebook view and as a table."""

import re
from collections.abc import Iterable, Iterator
from html import escape
from math import ceil, floor, log
from textwrap import wrap
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from granum.messages import counted
from granum.models.aggregation import SUM, show_signed
from granum.models.conditions import Condition, Values, show_name
from granum.models.phrases import allows_marks, mark_thousands
from granum.models.rules import Count, Rule, RuleSet
from granum.models.small_cells import count_all_rows
from granum.tables.cells import ORDER_NAMES
from granum.tables.columns import Column, show_number
from granum.tables.dates import DEFAULT_FIRST_YEAR
from granum.tables.identifiers import name_parts
from granum.tables.targets import CLUSTER, Target

if TYPE_CHECKING:
    import polars as pl

WIDTH = 80
GLUE = "\N{NO-BREAK SPACE}"  # Holds words together until the lines are wrapped.
MAX_YEAR = 2200  # A number up to this may be a year, so it gets a thousands mark only next to a larger one.
CODE_WORDS = frozenset("code date id postal postcode zip zipcode".split())  # The last word of a column of no amounts.
MAX_HEADING = 12  # Letters of a class's name above its shares.
N_TOTALS, N_BELOW = 9, 3  # In the table from points to probabilities: all totals, and those below the base rate's.
DIRECTIONS = {"increasing": 1, "decreasing": -1}
DEGREES = "Degrees for missing values"


def show_rules(rules: RuleSet, most: int | None = None, brief: bool = False) -> str:
    """Return the printed rules. If `brief`, the closing block, which only parsing needs, is left out."""
    blocks = [fill(headline(rules), hang=2), fill(start(rules), hang=2), list(_rule_lines(rules, most))]
    if most is not None and len(rules) > most:
        blocks.append([f"... and {counted(len(rules) - most, 'more rule')}, which 'granum rules' prints."])
    if table := risk_table(rules):
        blocks.append([line[2:] for line in align(table, 2)])
    closing = [*missing_degrees(rules), *_declarations(rules)]
    if closing and brief:
        closing = ["... and how cells are read, and missing ones count, which 'granum rules' prints."]
    elif closing:
        closing.insert(0, "# The rest says how a table's cells are read.")
    for texts in notes(rules), closing:
        blocks.append([line for text in texts for line in fill(text, hang=2)])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _rule_lines(rules: RuleSet, most: int | None) -> Iterator[str]:
    """Yield the rules, with their points in one column and their counts to the right of those."""
    shown, margin = rules.rules[:most], len(str(len(rules))) + 2
    if not shown:
        return
    table, effects = count_table(rules), [f"THEN {consequence(rules, rule)}" for rule in shown]
    counts = align([["", *line] for line in table], 2) if table else [""] * len(rules)
    headings, counts = counts[: -len(rules)], counts[-len(rules) :]
    effect_width = max(map(len, effects))
    place = max(WIDTH - len(counts[0]) - effect_width, margin)
    for label, heading in zip(("", "all rows"), headings, strict=False):
        yield (label.rjust(place + effect_width) + heading).rstrip()
    for number, (effect, count, annotated) in enumerate(
        zip(effects, counts, annotated_phrases(rules), strict=False), 1
    ):
        lines: list[str] = []
        for phrase, aside in annotated:
            *first, last = fill(glue_brackets(phrase), f"{'':{margin}}AND " if lines else f"{number:<{margin}}IF  ")
            lines += [*first, *justify(last, aside)]
        last = lines.pop() if len(lines[-1]) + 2 <= place else ""
        yield from [*lines, f"{last:{place}}{effect:{effect_width}}{count}".rstrip()]


def show_rules_as_html(rules: RuleSet) -> str:
    def row(tag: str, *cells: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{cell}</{tag}>' for cell in cells) + "</tr>"

    body = [
        row(
            "td",
            str(number),
            "<br><b>and</b> ".join(f"{escape(phrase)} <small>{aside}</small>" for phrase, aside in lines),
            escape(consequence(rules, rule)),
            escape(support(rules, rule)),
        )
        for number, (rule, lines) in enumerate(zip(rules, annotated_phrases(rules), strict=True), 1)
    ]
    tables = f"<table>{row('th', '#', 'IF', 'THEN', 'met by')}{''.join(body)}</table>"
    if risks := risk_table(rules):
        tables += f"<table>{''.join(row('td', *map(escape, line)) for line in risks)}</table>"
    told = "<br>".join(map(escape, notes(rules) + missing_degrees(rules)))
    # The classes keep notebooks from reading a user's dollar signs as mathematics.
    opening = f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(headline(rules))}<br>{escape(start(rules))}</p>'
    return f"{opening}{tables}<p><small>{told}</small></p></div>"


def tabulate_rules(rules: RuleSet) -> "pl.DataFrame":
    import polars as pl

    quality = "mean" if rules.target.is_numeric else "right"
    records = []
    for number, rule in enumerate(rules, 1):
        count = rules.count_of(rule)
        mean = count.mean if count else None
        conditions = " and ".join(phrases(rules, rule))
        records.append((number, conditions, outcome_name(rules, rule.outcome), rule.points, count and count.rows, mean))
    schema = {"rule": int, "if": str, "then": str, "points": float, "rows": int, quality: float}
    frame = pl.DataFrame(records, schema=schema, orient="row")
    if not rules.decision.picks_a_rule:
        return frame
    return frame.with_columns(confidence=pl.Series([rule.confidence for rule in rules], dtype=pl.Float64))


def phrases(rules: RuleSet, rule: Rule) -> list[str]:
    """Return a rule's conditions in words."""
    return [phrase for phrase, _ in grouped_phrases(rules, rule)]


def annotated_phrases(rules: RuleSet) -> list[list[tuple[str, str]]]:
    """Return for each rule its phrases with their small print."""
    fades = _usual_fades(rules)
    return [
        [(phrase, _small_print(rules, parts, fades)) for phrase, parts in grouped_phrases(rules, rule)]
        for rule in rules
    ]


def grouped_phrases(rules: RuleSet, rule: Rule) -> Iterator[tuple[str, list[Condition]]]:
    """Yield each phrase with its conditions, of which a band has two."""
    conditions = list(rule.conditions)
    while conditions:
        first = conditions.pop(0)
        column = rules.encoder[first.column]
        if conditions and (band := first.describe_band(conditions[0], column)):
            text, parts = band, [first, conditions.pop(0)]
        else:
            text, parts = first.describe(column), [first]
        if column.kind == "number":
            text = marked(rules, column.name, text, [point for part in parts for point in part.break_points])
        yield f"{show_name(first.column)} is {text}", parts


def marked(rules: RuleSet, name: str, text: str, scale: Iterable[float]) -> str:
    """Return a text of a column's numbers with thousands marks, unless they could be misread.

    That is so for codes, in a table with decimal commas, and if all numbers of the `scale` could be years.
    """
    is_amount = any(abs(number) > MAX_YEAR for number in scale) and CODE_WORDS.isdisjoint(name_parts(name)[-1:])
    return mark_thousands(text) if is_amount and allows_marks(rules.encoder.columns) else text


def marked_points(rules: RuleSet, text: str) -> str:
    """As `marked`, for the points of a number, which all have their marks or none."""
    if not rules.target.is_numeric:
        return text
    return marked(rules, rules.target.name, text, [*rules.base, *(rule.points for rule in rules)])


def point_decimals(rules: RuleSet) -> int:
    """Return the decimals for a share of some points: two for classes, and for a number one digit more than theirs."""
    if not rules.target.is_numeric:
        return 2
    points = [*rules.base, *(rule.points for rule in rules)]
    decimals = max(len(np.format_float_positional(number, trim="-").partition(".")[2]) for number in points)
    return decimals + any(number % 10 for number in points)


def _small_print(rules: RuleSet, conditions: list[Condition], fades: dict[str, float]) -> str:
    """Return the numbers that a phrase leaves out, unless the notes or the closing block give them."""
    stated = [condition.small_print(fades) for condition in conditions]
    # Where the best rule decides, an unknown cell nearly always passes, so only the exceptions are told.
    tells_unknown = rules.decision.picks_a_rule and any(numbers.get("unknown", 1) != 1 for numbers in stated)
    keys = [key for key in stated[0] if key != "unknown" or tells_unknown]
    return " ".join(f"{key}: {', '.join(show_number(numbers[key]) for numbers in stated)}" for key in keys)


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
    return show_outcome(rules, rule.outcome) + marked_points(rules, rules.decision.show_points(rules, rule))


def show_probability(probability: float) -> str:
    """Return a percentage, but never 0% or 100%, which no model can promise."""
    return "over 99%" if probability >= 0.995 else "under 1%" if probability <= 0.005 else f"{probability:.0%}"


def show_share(share: float) -> str:
    """Return a percentage that is 0% or 100% only if it is exactly so, and has two digits from 1% on."""
    nearest = 100 * min(share, 1 - share)
    decimals = -floor(log(nearest, 10)) if 0 < nearest < 0.95 else int(0 < share < 0.0995)
    return f"{share:.{decimals}%}"


def fill(text: str, lead: str = "", hang: int = 0, width: int = WIDTH) -> list[str]:
    lines = wrap(
        text,
        width,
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


def glue_brackets(phrase: str) -> str:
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
        size += " The rule that fits best decides."
    elif rules.decision.averages:
        size += f" With no rule firing: {marked_points(rules, show_number(rules.base[0]))}."
    elif (scored := rules.scored_class) is not None:
        name, label = map(show_name, (rules.target.name, rules.target.labels[scored]))
        size += f" Their points give the probability that {name} is {label}"
        overall = count_all_rows(rules, scored)
        size += f", as it is in {_show_mean(rules, overall)} of all {counted(overall.rows, 'row')}." if overall else "."
    elif not rules.target.is_numeric:
        size += " The class with the most points wins."
    elif rules.has_default_link:
        size += f" Their points and the start add up to {show_name(rules.target.name)}."
    return size + agreeing


def start(rules: RuleSet) -> str:
    """Return the line that has the base points, or nothing if they play no part."""
    if not rules.decision.prints_base(rules):
        return ""
    if rules.target.is_numeric:
        return f"Start: {marked_points(rules, show_number(rules.base[0]))}"
    listed = (f"{show_outcome(rules, at)}{GLUE}{show_signed(rules.base[at])}" for at in scored_outcomes(rules))
    return f"Start: {', '.join(listed)}"


def scored_outcomes(rules: RuleSet) -> list[int]:
    """Return the positions of the outcomes that have a score to show."""
    return list(range(len(rules.base))) if rules.scored_class is None else [rules.scored_class]


def count_table(rules: RuleSet) -> list[list[str]]:
    """Return the headings, a line for all rows if they have one base rate, and each rule's counts; or nothing."""
    if not any(map(rules.count_of, rules)):
        return []

    def cells(count: Count | None) -> list[str]:
        return [f"{count.rows:,}", _show_mean(rules, count)] if count else ["-", "-"]

    table, outcomes = [["rows", _mean_heading(rules)]], scored_outcomes(rules)
    overall = [count_all_rows(rules, outcome) for outcome in outcomes]
    if len(outcomes) > 1 and all(overall):
        lines = ([*cells(rules.count_of(rule)), cells(overall[rule.outcome])[1]] for rule in rules)
        return [[*table[0], "overall"], *lines]
    return table + [cells(count) for count in overall if count] + [cells(rules.count_of(rule)) for rule in rules]


def _mean_heading(rules: RuleSet) -> str:
    name = "" if rules.scored_class is None else show_outcome(rules, rules.scored_class)
    return "mean" if rules.target.is_numeric else name if 0 < len(name) <= MAX_HEADING else "share"


def _show_mean(rules: RuleSet, count: Count) -> str:
    if count.mean is None:
        return "-"
    if rules.target.is_numeric:
        return marked_points(rules, show_number(float(f"{count.mean:.4g}")))
    return show_share(count.mean)


def support(rules: RuleSet, rule: Rule) -> str:
    """Return a rule's counts in words, such as "773 rows, 55% bad (overall 28%)"."""
    count, overall = rules.count_of(rule), count_all_rows(rules, rule.outcome)
    if count is None or not count.rows:
        return "0 rows" if count else "not counted"
    mean = _show_mean(rules, count)
    told = f"mean {mean}" if rules.target.is_numeric else f"{mean} {show_outcome(rules, rule.outcome)}"
    return f"{counted(count.rows, 'row')}, {told}" + (f" (overall {_show_mean(rules, overall)})" if overall else "")


def risk_table(rules: RuleSet) -> list[list[str]]:
    """Return a line of totals that one signed score can reach and a line of their probabilities, or nothing."""
    if (scored := rules.scored_class) is None:
        return []
    base, overall = rules.base[scored], count_all_rows(rules, scored)
    lowest = floor(base + sum(min(rule.points, 0) for rule in rules))
    highest = ceil(base + sum(max(rule.points, 0) for rule in rules))
    middle = round(log((overall.total + 1) / (overall.rows - overall.total + 1))) if overall else 0
    first = max(min(middle - N_BELOW, highest + 1 - N_TOTALS), lowest)
    totals = [total for total in range(first, min(first + N_TOTALS, highest + 1)) if abs(total) < 10]
    if not totals:
        return []
    return [
        ["Total points", *(f"{total:+}" if total else "0" for total in totals)],
        ["Probability", *(show_share(float(expit(total))) for total in totals)],
    ]


def notes(rules: RuleSet) -> list[str]:
    """Return the rest of what a reader needs to work a prediction out by hand, and to read the counts."""
    told, fades = [], _usual_fades(rules)
    if not rules.has_default_link:
        told.append(f"Link: {rules.link.name}.")
    told += dict.fromkeys(condition.legend for condition in rules.conditions if condition.legend)
    told += rules.decision.notes(rules)
    if rules.answer_range:
        told.append("Answers: held from {} to {}.".format(*map(show_number, rules.answer_range)))
    for word, way in DIRECTIONS.items():
        stated = way * (-1 if rules.scored_class == 0 else 1)  # The line speaks of the class that has the points.
        if names := [show_name(name) for name, direction in rules.monotonic_cst.items() if direction == stated]:
            told.append(f"{word.capitalize()}: {', '.join(names)}.")
    if fades:
        listed = ", ".join(f"{show_name(name)} {show_number(fades[name])}" for name in rules.columns if name in fades)
        told += [f"Fade: {listed}.", "Past a bound, the fit falls from 1 to 0 over its column's fade."]
    if rules.decision.picks_a_rule:
        is_marked = any("unknown" in aside for lines in annotated_phrases(rules) for _, aside in lines)
        ending = "gets the degree marked unknown, or else 1" if is_marked else "passes a condition"
        told.append(f"An empty cell or a new category {ending}.")
    if rules.rules and count_all_rows(rules, 0):
        extent = "fully" if rules.decision.picks_a_rule else "at least half"
        share = "their mean" if rules.target.is_numeric else "the share of them in the rule's class"
        told.append(
            f"Beside a rule are the rows whose own values meet each condition {extent}, and {share}."
            + ' "Overall" is that share among all rows.' * (len(scored_outcomes(rules)) > 1)
        )
    return told


def list_degrees(rules: RuleSet, rule: Rule) -> str:
    """Return the degrees that a rule gives to missing values, such as "age 0.4, pet 0.1". A box's rule has none."""
    parts = () if rules.decision.picks_a_rule else rule.conditions
    degrees = ((part.column, part.to_record().get("unknown")) for part in parts)
    return ", ".join(f"{show_name(name)}{GLUE}{show_number(degree)}" for name, degree in degrees if degree is not None)


def missing_degrees(rules: RuleSet) -> list[str]:
    """Return the line that gives, rule by rule, the degree of a missing value or a new category; or no line."""
    listed = enumerate((list_degrees(rules, rule) for rule in rules), 1)
    entries = [f"rule{GLUE}{number}:{GLUE}{degrees}" for number, degrees in listed if degrees]
    return [f"{DEGREES}: {'; '.join(entries)}."] if entries else []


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
    for name in rules.columns:
        if codes := encoder[name].missing:
            told.append(f"Also missing in {show_name(name)}: {', '.join(map(_literal, codes))}.")
    if classes := rules.target.literals:
        shown = [show_class(rules.target, at) for at in range(len(classes))]
        is_listed = rules.decision is SUM and len(scored_outcomes(rules)) > 1  # All of them, in the line "Start:".
        if not is_listed or list(map(repr, classes)) != [repr(read_class(text)) for text in shown]:
            told.append(f"Classes: {', '.join(map(_literal, classes))}.")
    return told


def _describe_type(column: Column) -> str:
    """Say how a later cell of this column is read. A plain number with a decimal point needs no words."""
    if column.categories:
        return f" is one of {', '.join(map(show_name, column.categories))}"
    if column.levels:
        return f" is ordered as {', '.join(map(show_name, column.levels))}"
    if column.kind in ("category", "time"):
        return f" is a {column.kind}"
    if column.kind == "date":
        order = "" if column.day_first is None else f" with {ORDER_NAMES[column.day_first]}"
        century = f", short years from {column.first_year}" * (column.first_year != DEFAULT_FIRST_YEAR)
        return f" is a date{order}{', short years first' * column.year_first}{century}"
    style = f" in {column.unit!r}" * bool(column.unit) + " with decimal commas" * (column.decimal == ",")
    return style and f" is a number{style}"


def read_class(shown: str) -> str | int:
    """Return the label that `show_class` would most likely show so."""
    return int(whole[1]) if (whole := re.fullmatch(r"(?:class|cluster) (-?\d+)", shown)) else shown


def _literal(value: object) -> str:
    """Return a value as Python spells it, but with no two spaces in a row, since wrapping would lose one."""
    return repr(value).replace("  ", r" \x20")
