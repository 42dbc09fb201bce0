"""Read JSON records and JSON Lines as a frame."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from granum.messages import TableError, quote
from granum.tables import limits
from granum.tables.table import as_word

ENDINGS = (".json", ".jsonl", ".ndjson")
START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
SPACE = re.compile(r"[\s\x1e]*")


def read_records(text: str) -> pl.DataFrame:
    """Return a row for each object of a list, or of a line. The keys of an inner object become "outer.inner"."""
    try:
        rows = [dict(_flatten(record, "")) for record in _find_records(list(_decode(text)))]
    except json.JSONDecodeError as error:
        raise TableError(f"line {error.lineno}, character {error.colno} is not valid JSON ({error.msg}).") from error
    except RecursionError as error:
        raise TableError("its JSON is nested too deeply.") from error
    names = list(dict.fromkeys(name for row in rows for name in row))
    # A null in place of an inner object is no column.
    outer = {name[:at] for name in names for at, letter in enumerate(name) if letter == "."}
    names = [name for name in names if name not in outer or any(row.get(name) is not None for row in rows)]
    limits.check_width(len(names))
    if len(names) * len(rows) > max(limits.MAX_CELLS, len(text)):
        raise TableError(f"its records stand for more than {limits.MAX_CELLS:,} cells, which is the limit.")
    return pl.DataFrame({name: _as_series([row.get(name) for row in rows]) for name in names})


def _decode(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(object_pairs_hook=_refuse_repeats), 0
    while (start := SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        value, end = decoder.raw_decode(text, start)
        yield value


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        seen: set[str] = set()
        key = next(key for key, _ in pairs if key in seen or seen.add(key))  # type: ignore[func-returns-value]
        raise TableError(f"a record has the key {quote(key)} twice.")
    return record


def _find_records(values: list[Any]) -> list[dict[str, Any]]:
    """Return the records in a file's values: the values, a lone list, or the one list of records in an object."""
    if len(values) == 1 and isinstance(values[0], dict):
        inner = [part for part in values[0].values() if isinstance(part, list) and part and isinstance(part[0], dict)]
        if len(inner) != 1 and all(isinstance(part, list | dict) for part in values[0].values()):
            raise TableError('it is not a list of records. Write one object for each row, as orient="records" does.')
        values = inner if len(inner) == 1 else values
    records = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise TableError(f"record {number} is {quote(json.dumps(record))}, and not an object of cells by name.")
    return records


def _flatten(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def _as_series(cells: list[Any]) -> pl.Series:
    """Return the cells with their JSON type if they share one that holds them exactly, and otherwise as text."""
    types = set(map(type, cells)) - {type(None)}
    if types == {bool}:
        return pl.Series(cells, dtype=pl.Boolean)
    if types <= {int, float} and all(abs(cell) < 2**53 for cell in cells if type(cell) is int):
        return pl.Series(cells, dtype=pl.Int64 if types == {int} else pl.Float64, strict=False)
    words = (cell if cell is None or isinstance(cell, str) else as_word(cell) for cell in cells)
    return pl.Series([word and word.encode(errors="replace").decode() for word in words], dtype=pl.String)
