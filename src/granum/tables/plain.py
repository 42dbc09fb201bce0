"""Read a large, clean, delimited file at nearly the speed of polars, without holding its numbers as text.

The first rows, read in the usual way, show which columns are plain numbers or ISO dates. Any line that could make
the usual way decide otherwise ends this one.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from granum.runtime import count_threads, map_threads
from granum.tables import codes, layout, limits
from granum.tables.columns import Column
from granum.tables.table import Table

BLOCK_BYTES = 2**22
ISO = {r"^\d{4}-\d\d-\d\d$": pl.Date(), r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d$": pl.Datetime("ms")}
NULL_MARKS = ("NA", "?")


class _NotClean(Exception):
    """One block that is not clean stops the work on all."""


def read_plain(path: Path, head: Table, columns: list[Column], as_text: set[int]) -> Table | None:
    """Return the whole file, given its `head` and the `columns` found there, or None if it is not clean."""
    separator, top = head.separator, head.data.to_native()
    if separator not in (",", ";", "\t", "|") or head.lines is None or head.lines[0] != 1 + head.named:
        return None
    schema, nulls = {}, {}
    for position, (cells, column) in enumerate(zip(top, columns, strict=True)):
        schema[cells.name] = pl.String() if position in as_text else _choose_type(head, position, column)
        if schema[cells.name] != pl.String:
            nulls[cells.name] = next((mark for mark in NULL_MARKS if (cells == mark).any()), "")
    size, parts = path.stat().st_size, list[pl.DataFrame]()

    def read(span: tuple[int, int]) -> pl.DataFrame:
        with path.open("rb") as file:
            file.seek(span[0])
            block = file.read(span[1] - span[0])
        if (part := _read_block(block if span[1] < size else block.rstrip(b"\r\n"), separator, schema, nulls)) is None:
            raise _NotClean
        return part

    with suppress(_NotClean):
        parts = map_threads(read, pairwise(_find_block_ends(path, head.named)), count_threads(None))
    if not parts:  # Or its lines end in carriage returns alone.
        return None
    frame = pl.concat(parts, rechunk=False)
    last = ["" if cell is None else str(cell) for cell in frame.row(-1)]
    if layout.may_be_note(last, len(last)):
        return None
    return replace(head, data=nw.from_native(frame), lines=head.lines[0] + np.arange(len(frame)))


def _find_block_ends(path: Path, has_header: bool) -> list[int]:
    """Return the offsets at which the header and each block of whole lines end."""
    with path.open("rb") as file:
        ends, size = [len(file.readline()) if has_header else 0], path.stat().st_size
        while ends[-1] < size:
            ends.append(min(file.seek(ends[-1] + BLOCK_BYTES) + len(file.readline(BLOCK_BYTES)), size))
    return ends


def _choose_type(head: Table, position: int, column: Column) -> pl.DataType:
    cells = head.data.to_native().to_series(position).replace(["", *NULL_MARKS], None).drop_nulls()
    if column.kind == "number" and len(cells) and head.plain_numbers(position) is not None:
        return pl.Int64() if cells.str.contains(r"^-?\d+$").all() else pl.Float64()
    matching = (dtype for form, dtype in ISO.items() if column.kind == "date" and cells.str.contains(form).all())
    return next(matching, pl.String())


def _read_block(block: bytes, separator: str, schema: dict[str, Any], nulls: dict[str, str]) -> pl.DataFrame | None:
    """Return the rows of some whole lines, or None unless each is one line with a cell for each column."""
    dates = {name: dtype for name, dtype in schema.items() if dtype.is_temporal()}
    options: dict[str, Any] = {"has_header": False, "separator": separator, "null_values": nulls or None}
    try:
        part = pl.read_csv(block, schema=schema | dict.fromkeys(dates, pl.String), **options)
        part = part.with_columns(_parse_iso(name, dtype) for name, dtype in dates.items())
    except pl.exceptions.PolarsError:
        return None
    raw, text = np.frombuffer(block, np.uint8), [cells for cells in part if cells.dtype == pl.String]
    ends, cuts = raw == ord("\n"), raw == ord(separator)
    quoted = sum(cells.str.count_matches(separator, literal=True).sum() for cells in text) if b'"' in block else 0
    if (
        np.count_nonzero(ends[:-1]) + 1 != len(part)
        or np.count_nonzero(cuts) - int(quoted) != len(part) * (part.width - 1)
        or (
            all(cells.has_nulls() for cells in part) and part.select(pl.all_horizontal(pl.all().is_null()).any()).item()
        )
        or any((cells.str.len_bytes().max() or 0) > limits.MAX_CELL_LENGTH for cells in text)  # type: ignore[operator]
        or (b'"' in block and any(cells.str.contains('^ +"').any() for cells in text))
    ):
        return None
    # Only a cell that starts with a zero and another digit can be a code.
    starts = np.r_[True, (ends | cuts | (raw == ord('"')))[:-2]] & (raw[:-1] == ord("0")) & (raw[1:] - ord("0") < 10)
    if np.count_nonzero(starts) > (starts.any() and sum(cells.str.contains(r"^0\d").sum() for cells in text)):
        numeric = [name for name, dtype in schema.items() if dtype.is_numeric()]
        written = pl.read_csv(block, schema=dict.fromkeys(schema, pl.String), **options)
        if any(written[name].str.contains(codes.PADDED).any() for name in numeric):
            return None
    return part


def _parse_iso(name: str, dtype: pl.DataType) -> pl.Expr:
    if dtype == pl.Date:
        return pl.col(name).str.to_date("%Y-%m-%d")
    return pl.col(name).str.replace("T", " ", literal=True).str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="ms")
