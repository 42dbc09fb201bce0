"""Rules as one query that runs on SQLite, DuckDB and PostgreSQL.

These share no way to drop a working column from *, and a join would lose the table's order. So beside *, each answer is
a subquery on the row's own cells. With named columns, one chain of stages gives all the answers.
"""

from collections.abc import Sequence

from granum.export.recipe import Recipe, write_recipe
from granum.export.sql_cells import CellReader
from granum.export.sql_query import Query, quote_name, quote_text
from granum.models.rules import RuleSet

POSITION = "ROW_NUMBER() OVER ()"  # Without an order by it, DuckDB's threads would mix the rows.
MAX_NAME_BYTES = 63  # PostgreSQL cuts a longer name.


def write_sql(rules: RuleSet, table: str | Sequence[str], columns: Sequence[str] | None) -> str:
    """Return a query for a table's columns, or only these `columns`, and the rules' answers."""
    recipe, query, headers = write_recipe(rules), Query(), rules.encoder.headers
    source = ".".join(map(quote_name, [table] if isinstance(table, str) else table)) + " AS t"
    # With the table's alias, or SQLite would take a column that it lacks for a piece of text.
    unread = [
        CellReader(query, number, f"t.{quote_name(headers.get(name, name))}", recipe.sources[number - 1], source).read()
        for number, name in enumerate(rules.columns, 1)
    ]
    answers = _define_answers(query, recipe, unread)
    taken = {_name_key(heading): heading for heading in answers}
    kept = [columns] if isinstance(columns, str) else list(columns or [])
    if not kept and any(_name_key(name) in taken for name in rules.columns):
        kept = [headers.get(name, name) for name in rules.encoder.positions]
    notes = "".join(f"-- {note}\n" for note in recipe.notes)
    if not kept:
        selection = ",\n".join(f"({query.select({name: answers[name]})}) AS {quote_name(name)}" for name in answers)
        return f"{notes}SELECT t.*,\n{selection}\nFROM {source}\n{_guard(source, taken)}\nORDER BY {POSITION}\n"

    passed = {}
    for number, name in enumerate(kept, 1):
        heading = name
        while _name_key(heading) in taken or (heading != name and heading in kept):
            heading = f"input_{heading}"
        passed[heading] = query.define(f"kept_{number}", f"t.{quote_name(name)}")
    return f"{notes}{query.select(passed | answers, source, query.define('place', POSITION))}\n"


def _define_answers(query: Query, recipe: Recipe, unread: list[str]) -> dict[str, str]:
    """Add the recipe's steps, and return the field of each answer by its heading. It is NULL for an unreadable row."""
    n_unread = query.add(("add", 0.0, *(("step", name) for name in unread)), "n_unread")
    for step in recipe.steps:
        query.add(step.expression, step.name, step.remark)
    prediction = recipe.scores[0]
    if recipe.classes:
        labels = [quote_text(label) if isinstance(label, str) else str(label).upper() for label in recipe.classes]
        cases = "".join(f"WHEN {score} THEN {label} " for score, label in zip(recipe.scores, labels, strict=True))
        prediction = query.define("choice", f"CASE top {cases}END", "top", *recipe.scores)
    fields = zip(["prediction", *recipe.headings], [prediction, *recipe.probabilities], strict=True)
    return {
        heading: query.define(f"answer_{number}", f"CASE WHEN {n_unread} = 0 THEN {name} END", n_unread, name)
        for number, (heading, name) in enumerate(fields)
    }


def _guard(source: str, taken: dict[bytes, str]) -> str:
    """Return a clause that fails if the table has an answer's name. Of two equal names, drivers give either."""
    names = list(map(quote_name, taken.values()))
    return (
        "-- If a name is ambiguous here, the table has a column that would hide an answer. Rename it, or export\n"
        "-- again with the columns to keep.\n"
        f"WHERE NOT EXISTS (SELECT {', '.join(names)}\n"
        f"  FROM {source}, (SELECT {', '.join(f'0 AS {name}' for name in names)}) AS answers WHERE 1 = 0)"
    )


def _name_key(name: str) -> bytes:
    return name.lower().encode()[:MAX_NAME_BYTES]
