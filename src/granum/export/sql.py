"""Rules as one query, in the SQL that SQLite and DuckDB share.

That has no LEAST, no NaN, no common date function and no way to drop a column from *. So cells are read as text, steps
become columns in a chain of stages, and each row of the table looks its answers up by its cells.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from granum.export.recipe import SIGNS, Expression, Recipe, spellings, write_recipe
from granum.models.rules import RuleSet
from granum.tables import words
from granum.tables.columns import Column
from granum.tables.numbers import is_number

POSITION = "ROW_NUMBER() OVER ()"  # Without an order by it, DuckDB's threads would mix the rows.
MOST_COMPARED, MOST_ADDED = 4, 100  # In one column. SQLite limits an expression's depth,
STAGE_WIDTH = 300  # and a stage's columns. This many conditions start in each.


class Field(NamedTuple):
    text: str
    stage: int
    remark: str


@dataclass
class _Query:
    """Its fields are computed once each, in the first stage after those that they read."""

    fields: dict[str, Field] = field(default_factory=dict)
    last_use: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    n_conditions: int = 0

    def define(self, name: str, text: str, needs: set[str], remark: str = "", earliest: int = 0) -> str:
        stage = max([earliest, *(self.fields[own].stage + 1 for own in needs)])
        self.fields[name] = Field(text, stage, remark)
        for own in needs:
            self.last_use[own] = max(self.last_use[own], stage)
        return name

    def add(self, expression: Expression, name: str = "", remark: str = "") -> str:
        needs: set[str] = set()
        text, earliest = self._show(expression, needs), 0
        if isinstance(expression, tuple) and expression[0] in ("known", "lookup"):
            earliest, self.n_conditions = 2 + self.n_conditions // STAGE_WIDTH, self.n_conditions + 1
        return self.define(name or f"part_{len(self.fields)}", text, needs, remark, earliest)

    def stages(self, source: str, distinct: bool) -> list[str]:
        texts = []
        for stage in range(max(own.stage for own in self.fields.values()) + 1):
            carried = [name for name, own in self.fields.items() if own.stage < stage < self.last_use[name]]
            lines = [", ".join(carried)] * bool(carried) + [
                f"-- {own.remark}\n    " * bool(own.remark) + f"{own.text} AS {name}"
                for name, own in self.fields.items()
                if own.stage == stage
            ]
            selection = ",\n    ".join(lines)
            start = f"granum_{stage - 1}" if stage else ""
            opening = "SELECT DISTINCT" if distinct and not stage else "SELECT"
            texts.append(f"granum_{stage} AS MATERIALIZED (\n  {opening}\n    {selection}\n  FROM {start or source})")
        return texts

    def _show(self, expression: Expression, needs: set[str]) -> str:
        match expression:
            case "step", name:
                needs.add(name)
                return name
            case "cell", at:
                return self._show(("step", f"cell_{at + 1}"), needs)
            case "known", at, default, own:
                cell = self._show(("cell", at), needs)
                return f"CASE WHEN {cell} IS NULL THEN {_number(default)} ELSE {self._show(own, needs)} END"
            case "lookup", at, degrees, default:
                cell, codes = self._show(("cell", at), needs), defaultdict(list)
                for code, degree in enumerate(degrees):
                    codes[degree].append(str(code))
                cases = [f"WHEN {cell} IN ({', '.join(own)}) THEN {_number(key)} " for key, own in codes.items()]
                return f"CASE {''.join(cases)}ELSE {_number(default)} END"
            case "clip", own, low, high:
                text = self._show(own, needs)
                ends = [(sign, _number(end)) for sign, end in (("<", low), (">", high)) if end is not None]
                return f"CASE {''.join(f'WHEN {text} {sign} {end} THEN {end} ' for sign, end in ends)}ELSE {text} END"
            case operation, *parts if len(parts) > (most := MOST_ADDED if operation in SIGNS else MOST_COMPARED):
                groups = [parts[at : at + most] for at in range(0, len(parts), most)]
                joined = [("step", self.add((operation, *own))) if len(own) > 1 else own[0] for own in groups]
                return self._show((operation, *joined), needs)
            case ("min" | "max") as operation, *parts:
                sign, texts = "<=" if operation == "min" else ">=", [self._show(own, needs) for own in parts]
                cases = [
                    f"WHEN {' AND '.join(f'{own} {sign} {other}' for other in texts[at:])} THEN {own} "
                    for at, own in enumerate(texts[:-1], 1)
                ]
                return f"CASE {''.join(cases)}ELSE {texts[-1]} END"
            case operation, *parts if operation in SIGNS:
                return f"({SIGNS[operation].join(self._show(own, needs) for own in parts)})"
            case operation, own:
                return f"{operation.upper()}({self._show(own, needs)})"
        return _number(expression)


def write_sql(rules: RuleSet, table: str | Sequence[str], columns: Sequence[str] | None) -> str:
    recipe, encoder = write_recipe(rules), rules.encoder
    source = ".".join(map(_name, [table] if isinstance(table, str) else table)) + " AS t"
    query, kept = _Query(), [columns] if isinstance(columns, str) else list(columns or [])
    # With the table's alias, or SQLite would take a column that it lacks for a piece of text.
    keys = {
        f"text_{at}": _as_text(f"t.{_name(encoder.headers.get(own.name, own.name))}")
        for at, own in enumerate(recipe.inputs, 1)
    }
    passed = {f"kept_{at}": f"t.{_name(own)}" for at, own in enumerate(kept, 1)}
    numbered = passed and passed | {"place": POSITION}
    for name, text in (numbered | keys).items():
        query.define(name, text, set())
    for at, (key, column) in enumerate(zip(keys, recipe.inputs, strict=True), 1):
        query.define(f"cell_{at}", _read(key, column, encoder.missing), {key})
    for step in recipe.steps:
        query.add(step.expression, step.name, step.remark)
    answers = {"prediction": _predict(query, recipe), **dict(zip(recipe.headings, recipe.probabilities, strict=True))}
    last = max(own.stage for own in query.fields.values())
    query.last_use.update(dict.fromkeys([*answers.values(), *(numbered or keys)], last + 1))
    if passed:
        named = [*zip(kept, passed, strict=True), *answers.items()]
        selection, source_of_rows = [f"{own} AS {_name(heading)}" for heading, own in named], f"granum_{last}"
    else:
        match = " AND ".join(f"a.{key} = {text}" for key, text in keys.items())
        lookups = [
            f"(SELECT a.{own} FROM granum_{last} AS a WHERE {match})\n    AS {_name(heading)}"
            for heading, own in answers.items()
        ]
        selection, source_of_rows = ["t.*", *lookups], source
    order = f"granum_{last}.place" if passed else POSITION
    stages, selected = ",\n".join(query.stages(source, not passed)), ",\n  ".join(selection)
    return (
        "".join(f"-- {note}\n" for note in recipe.notes)
        + f"WITH {stages}\nSELECT\n  {selected}\nFROM {source_of_rows}\nORDER BY {order}\n"
    )


def _predict(query: _Query, recipe: Recipe) -> str:
    if not recipe.classes:
        return recipe.scores[0]
    labels = [_text(own) if isinstance(own, str) else str(own).upper() for own in recipe.classes]
    cases = "".join(f"WHEN {score} THEN {label} " for score, label in zip(recipe.scores, labels, strict=True))
    return query.define("answer", f"CASE top {cases}END", {"top", *recipe.scores})


def _as_text(column: str) -> str:
    return f"COALESCE(TRIM(CAST({column} AS TEXT)), '')"


def _read(key: str, column: Column, own_gaps: tuple[str, ...]) -> str:
    """NULL for a gap, and otherwise a number, days since 1970, or a category's code or -1."""
    marks = words.BLANKS if column.kind == "category" else words.ABSENT | {"-nan"}
    marks |= {own.lower() + end for own in own_gaps for end in ("", ".0" * is_number(own))}
    gap = f"WHEN LOWER({key}) IN ({', '.join(map(_text, sorted(marks)))}) THEN NULL"
    if column.kind == "number":
        return f"CASE {gap} ELSE CAST({key} AS DOUBLE PRECISION) END"
    if column.kind == "date":
        return f"CASE {gap} ELSE {_days(key)} END"
    if any(" " in own for own in column.categories):
        for blank in ("\r", "\n", "\t", "\N{NO-BREAK SPACE}", "  ", "  ", "  "):
            key = f"REPLACE({key}, {_text(blank)}, ' ')"
    # SQLite's LOWER knows only ASCII.
    forms = spellings(column, lambda own: {own.lower(), own.encode().lower().decode()})
    exact = {own: code for own, code in column.codes.items() if forms.get(own.lower()) != code}
    forms = {own: code for own, code in forms.items() if own not in map(str.lower, exact)}
    exact |= {own: code for own, code in column.codes.items() if own.lower() not in forms}
    choices = [
        f"CASE {text} {''.join(f'WHEN {_text(own)} THEN {code} ' for own, code in codes.items())}END"
        for text, codes in ((key, exact), (f"LOWER({key})", forms))
        if codes
    ]
    return f"CASE {gap} ELSE COALESCE({', '.join([*choices, '-1'])}) END"


def _days(key: str) -> str:
    """Of ISO text, with years that start in March so that a leap day comes last."""

    def part(start: int, length: int = 2) -> str:
        return f"CAST('0' || SUBSTR({key}, {start}, {length}) AS DOUBLE PRECISION)"

    early = f"CASE WHEN {part(6)} < 3 THEN 1 ELSE 0 END"
    year, month = f"({part(1, 4)} - {early})", f"({part(6)} - 3 + 12 * {early})"
    leaps = f"FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    time = f"({part(12)} * 3600 + {part(15)} * 60 + {part(18)}) / 86400"
    return f"365 * {year} + {leaps} + FLOOR((153 * {month} + 2) / 5) + {part(9)} - 719469 + {time}"


def _number(value: float) -> str:
    """With an exponent, without which DuckDB would compute in decimals."""
    text = repr(value) if "e" in repr(value) else f"{value!r}e0"
    return f"({text})" if text.startswith("-") else text


def _name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
