"""Named values as the columns of a chain of stages, in the SQL that SQLite, DuckDB and PostgreSQL share."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from granum.export.recipe import SIGNS
from granum.models.expressions import Expression

# Of parts in one column. SQLite limits an expression's depth, and MAX_FACTORS of MIN_FACTOR must not underflow.
MAX_COMPARED, MAX_ADDED, MAX_FACTORS = 4, 100, 8
MIN_FACTOR = 1e-30  # A smaller degree counts as 0, since underflow is an error in PostgreSQL.
STAGE_WIDTH = 300  # This many conditions start in each stage, since engines limit its columns.


class Field(NamedTuple):
    text: str
    stage: int
    needs: frozenset[str]
    remark: str


@dataclass
class Query:
    """Its fields are computed once each, in the first stage after those that they read."""

    fields: dict[str, Field] = field(default_factory=dict)
    n_conditions: int = 0

    def define(self, name: str, text: str, *needs: str, remark: str = "", earliest: int = 0) -> str:
        """Add a field from its SQL and the fields that this reads, and return its name."""
        stage = max([earliest, *(self.fields[need].stage + 1 for need in needs)])
        self.fields[name] = Field(text, stage, frozenset(needs), remark)
        return name

    def add(self, expression: Expression, name: str = "", remark: str = "") -> str:
        """Add a field from an expression of the recipe, and return its name."""
        needs: set[str] = set()
        text, earliest = self._show(expression, needs), 0
        is_condition = isinstance(expression, tuple) and expression[0] in ("known", "lookup")
        if is_condition:
            earliest = max(self.fields[need].stage for need in needs) + 1 + self.n_conditions // STAGE_WIDTH
            self.n_conditions += 1
        if is_condition or not needs:  # PostgreSQL takes constants for decimals.
            text = as_double(text)
        return self.define(name or f"part_{len(self.fields)}", text, *needs, remark=remark, earliest=earliest)

    def select(self, results: dict[str, str], source: str = "", order: str = "") -> str:
        """Return a query for these fields by heading, from a table in an order, or from the row of an outer query."""
        last = max(self.fields[name].stage for name in results.values())
        last_use = dict.fromkeys([*results.values(), order], last + 1)
        for name, entry in reversed(self.fields.items()):
            if name in last_use:
                last_use |= {need: max(last_use.get(need, 0), entry.stage) for need in entry.needs}
        used = {name: entry for name, entry in self.fields.items() if name in last_use}
        stages = []
        for stage in range(last + 1):
            carried = [name for name, entry in used.items() if entry.stage < stage < last_use[name]]
            lines = [", ".join(carried)] * bool(carried) + [
                f"-- {entry.remark}\n    " * bool(entry.remark) + f"{entry.text} AS {name}"
                for name, entry in used.items()
                if entry.stage == stage
            ]
            selection, start = ",\n    ".join(lines), f"granum_{stage - 1}" if stage else source
            origin = f"\n  FROM {start}" * bool(start)
            stages.append(f"granum_{stage} AS MATERIALIZED (\n  SELECT\n    {selection}{origin})")
        selection = ", ".join(f"{name} AS {quote_name(heading)}" for heading, name in results.items())
        ending = f" ORDER BY answers.{order}" * bool(order)
        return "WITH " + ",\n".join(stages) + f"\nSELECT {selection} FROM granum_{last} AS answers{ending}"

    def _show(self, expression: Expression, needs: set[str]) -> str:
        match expression:
            case "step", name:
                needs.add(name)
                return name
            case "cell", at:
                return self._show(("step", f"cell_{at + 1}"), needs)
            case "known", at, default, inner:
                cell = self._show(("cell", at), needs)
                return f"CASE WHEN {cell} IS NULL THEN {show_number(default)} ELSE {self._show(inner, needs)} END"
            case "lookup", at, degrees, default:
                cell, codes = self._show(("cell", at), needs), defaultdict(list)
                for code, degree in enumerate(degrees):
                    codes[degree].append(str(code))
                cases = [f"WHEN {cell} IN ({', '.join(codes[key])}) THEN {show_number(key)} " for key in codes]
                return f"CASE {''.join(cases)}ELSE {show_number(default)} END"
            case "clip", inner, low, high:
                text = self._show(inner, needs)
                ends = [(sign, show_number(end)) for sign, end in (("<", low), (">", high)) if end is not None]
                return f"CASE {''.join(f'WHEN {text} {sign} {end} THEN {end} ' for sign, end in ends)}ELSE {text} END"
            case operation, *parts if len(parts) > (
                most := {"add": MAX_ADDED, "multiply": MAX_FACTORS}.get(operation, MAX_COMPARED)
            ):
                groups = [parts[at : at + most] for at in range(0, len(parts), most)]
                joined = [("step", self.add((operation, *group))) if len(group) > 1 else group[0] for group in groups]
                return self._show((operation, *joined), needs)
            case ("min" | "max") as operation, *parts:
                sign, texts = "<=" if operation == "min" else ">=", [self._show(part, needs) for part in parts]
                cases = [
                    f"WHEN {' AND '.join(f'{text} {sign} {other}' for other in texts[at:])} THEN {text} "
                    for at, text in enumerate(texts[:-1], 1)
                ]
                return f"CASE {''.join(cases)}ELSE {texts[-1]} END"
            case "multiply", *parts if sum(isinstance(part, tuple) for part in parts) > 1:
                texts = [self._show(part, needs) for part in parts]
                factors = dict.fromkeys(
                    text for text, part in zip(texts, parts, strict=True) if isinstance(part, tuple)
                )
                tiny = " OR ".join(f"ABS({text}) < {MIN_FACTOR}" for text in factors)
                return f"CASE WHEN {tiny} THEN 0e0 ELSE {' * '.join(texts)} END"
            case operation, *parts if operation in SIGNS:
                return f"({SIGNS[operation].join(self._show(part, needs) for part in parts)})"
            case operation, inner:
                return f"{operation.upper()}({self._show(inner, needs)})"
        return show_number(expression)


def as_double(text: str) -> str:
    return f"CAST({text} AS DOUBLE PRECISION)"


def show_number(value: float) -> str:
    """Return the number with an exponent, without which DuckDB would compute in decimals."""
    text = repr(value) if "e" in repr(value) else f"{value!r}e0"
    return f"({text})" if text.startswith("-") else text


def quote_name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def quote_list(texts: Iterable[str]) -> str:
    return f"({', '.join(map(quote_text, texts))})"
