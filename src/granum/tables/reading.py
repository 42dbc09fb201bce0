"""Read a file as a `Table`, or as a typed polars frame."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from granum.messages import TableError, TableNotice, notice, quote
from granum.tables import files, numbers
from granum.tables.columns import Column, ColumnType
from granum.tables.encoder import find_columns, stated_kinds
from granum.tables.files import is_delimited, read_file
from granum.tables.frames import FileFrame
from granum.tables.inference import type_column
from granum.tables.layout import lay_out, without_blanks, without_footnotes
from granum.tables.plain import read_plain
from granum.tables.source import Missing, Source
from granum.tables.table import SAMPLE, Conventions, FileColumn, Table, as_table, as_word, distinct_names
from granum.tables.words import BLANKS, tidy

SUMMARY = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|mean|average|median):?")
MIN_PLAIN_BYTES, HEAD_BYTES = 2**22, 2**18  # Of a file that is worth the quick way, and of what is first read of it.


def read_table(
    path: str | PathLike[str],
    *,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    skip_rows: int | Iterable[int] = 0,
    decimal: str | None = None,
    day_first: bool | None = None,
    year_first: bool | None = None,
    missing: Missing = (),
    column_types: Mapping[str | int, ColumnType] | None = None,
) -> pl.DataFrame:
    """Read a table as people save it, with numbers as numbers, dates as dates and missing values as nulls.

    Parameters
    ----------
    path : str or path
        Delimited text, a workbook, Parquet, JSON records, ARFF, KEEL, or a file of SPSS, Stata or SAS, possibly
        gzipped; a folder of Parquet files; or "-" for standard input.
    header : bool, optional
        Whether the table has a header. Without one, the columns are `column_1`, `column_2` and so on.
    sheet : str, optional
        The sheet of a workbook.
    encoding : str, optional
        The encoding of the text, such as "cp1250".
    skip_rows : int or list of int
        The number of lines to skip at the top, or the lines to skip, which count from 1.
    decimal : {".", ","}, optional
        The decimal mark, for a file that does not show it.
    day_first : bool, optional
        Whether 01/02/2024 is in February, for a file that does not show it.
    year_first : bool, optional
        Whether 24-01-15 is in 2024, for a file that does not show it.
    missing : list or dict
        Further cells that mean "no value": in any column, as `[-999, "not done"]`, or by column, as `{"pain": [99]}`.
    column_types : dict, optional
        By column name or position: `"number"`, `"date"`, `"time"`, `"category"`, `"ignore"`, or the levels of an
        ordered category from the lowest on.

    Raises
    ------
    TableError
        If the file cannot be read without guessing. The message names the column and the row.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("visits.csv").write_text("Visits in May\\n\\nage;bmi\\n41;27,5\\n58;n/a\\n")
    >>> read_table("visits.csv").rows()
    [(41, 27.5), (58, None)]
    """
    source = Source(
        Path(path).expanduser(), header, sheet, decimal, day_first, missing, year_first, encoding, skip_rows
    )
    table, settled = _open_quickly(source, column_types) or (source.open([]), {})
    kinds = stated_kinds(table, column_types)
    columns, file_columns = [], {}
    for position, stored in enumerate(table.data.to_native()):
        if kinds.get(position) == "ignore":
            continue
        if stored.dtype.is_nested() or stored.dtype == pl.Binary:
            columns.append(stored.alias(table.names[position]))
            continue
        if position in settled:
            column, series = settled[position]
        else:
            column, values = type_column(table, position, kinds.get(position))
            series = _as_series(
                column, values, stored, kinds.get(position) == "category" or column.name in table.declared
            )
        columns.append(series.alias(column.name))
        if (column.kind != "category" and (stored.dtype == pl.String or table.separator)) or column.missing:
            cells = replace(table, names=[column.name], data=nw.from_native(stored.to_frame()))
            file_columns[column.name] = FileColumn(cells, as_table(columns[-1].to_frame()), column.style)
    return FileFrame.of(pl.DataFrame(columns), file_columns, table.labels)


def open_table(source: Source, expected: list[str], in_batches: bool) -> Iterator[Table]:
    """Yield a file's untyped columns, as one table or in batches. `expected` are names that its header may hold."""
    conventions, n_before = source.conventions, 0
    examples: dict[str, dict[Any, str]] = {}
    for table, following in pairwise(chain(_read_tables(source, expected, files.BATCH_BYTES * in_batches), [None])):
        assert table is not None
        rows = np.arange(n_before, n_before + len(table)) if n_before else None
        table = _with_conventions(replace(table, source=source.name, rows=rows, examples=examples), conventions)
        n_before += len(table)
        if following is None and table.lines is not None:
            _refuse_totals(table, table.data.to_native())
        yield table


def _with_conventions(table: Table, conventions: Conventions) -> Table:
    """Return the table with the conventions, and refuse a missing-value code for a column that it lacks."""
    positions = find_columns(table, list(conventions.column_missing))
    by_name = {table.names[at]: codes for at, codes in zip(positions, conventions.column_missing.values(), strict=True)}
    table = table.with_conventions(replace(conventions, column_missing=by_name))
    for code in table.conventions.missing if table.rows is None else ():
        if named := re.fullmatch(r"(\w[^=<>]*)=.+", code):
            notice(f"{table.source} has no column {quote(named[1])}, so all of {quote(code)} is a missing-value code.")
    return table


def _read_tables(source: Source, expected: list[str], batch_bytes: int) -> Iterator[Table]:
    layout, n_before = None, 0
    try:
        contents = read_file(source, expected, batch_bytes)
        for content, following in pairwise(chain(contents, [None])):
            if isinstance(content, Table | pl.DataFrame):
                if not len(content):
                    raise TableError("it has no rows.")
                yield as_table(content)
                continue
            assert content is not None
            content = without_blanks(content, source.skipped)
            if following is None:
                content = without_footnotes(content, source.name, layout.width if layout else None)
            if layout is None:
                layout, body = lay_out(content, source.name, source.header, expected)
                names = distinct_names(layout.header or [""] * body.width)
                if not layout.header and source.header is None:
                    notice(f"{source.name} has no header, so its columns are called {names[0]} to {names[-1]}.")
            elif len(content.rows):
                body = layout.cut(content, n_before)
            else:
                continue
            n_before, lines = n_before + len(body), content.lines[-len(body) :]
            headers = {tidy(cell): cell for cell in layout.written if tidy(cell) != cell}
            body.columns, declared = names, {name: () for name in names if name in layout.categorical}
            table = Table(names, nw.from_native(body), bool(layout.header), declared=declared, headers=headers)
            yield replace(table, separator=content.separator, lines=lines)
    except TableError as error:
        raise TableError(f"{source.name}: {error}") from error


def _open_quickly(
    source: Source, column_types: Mapping[Any, ColumnType] | None
) -> tuple[Table, dict[int, tuple[Column, pl.Series]]] | None:
    """Return a large clean file, and the columns in it that need no more typing; or None for any other file."""
    path, table = source.path, None
    if source.encoding or source.skipped or not is_delimited(path) or path.stat().st_size < MIN_PLAIN_BYTES:
        return None
    with suppress(TableError), warnings.catch_warnings(action="ignore", category=TableNotice):
        head = _with_conventions(
            replace(next(_read_tables(source, [], HEAD_BYTES)), source=path.name), source.conventions
        )
        kinds = stated_kinds(head, column_types)
        columns = [type_column(head, at, kinds.get(at))[0] for at in range(len(head.names))]
        table = read_plain(path, head, columns, set(kinds)) if head.named or source.header is False else None
    if table is None:
        return None
    _refuse_totals(table, table.data.to_native())
    free = [at for at in range(len(columns)) if at not in kinds and not table.missing_codes(at)]
    finished = {at: _finish(columns[at], table.data.to_native().to_series(at), head, at) for at in free}
    return table, {at: (columns[at], series) for at, series in finished.items() if series is not None}


def _finish(column: Column, cells: pl.Series, head: Table, position: int) -> pl.Series | None:
    """Return a whole column as the frame has it, if it has the type of its head and needs nothing more."""
    if cells.dtype.is_float():
        return cells if cells.is_finite().all() and not (cells.head(len(head)) % 1 == 0).all() else None
    if cells.dtype != pl.String:
        return cells
    top = head.data.to_native().to_series(position)
    words_only = column.kind == "category" and not any(map(numbers.is_number, column.categories[:SAMPLE]))
    if not words_only or not set(top.to_list()) <= {*column.categories, ""}:
        return None
    if 2 * len(column.categories) <= len(head):
        return cells if cells.is_in(column.categories).all() else None
    # Nearly every cell differs, so there are no spellings to join.
    marks = "|".join(map(re.escape, sorted(BLANKS)))
    return None if cells.str.contains(rf"(?i)^(?:{marks})$|^ | $|  |(?-i:[^ -~])").any() else cells


def _refuse_totals(table: Table, body: pl.DataFrame) -> None:
    """A last row that sums up the others would pass for data, since its cells are numbers."""
    for row in range(max(len(body) - 3, 2), len(body)):
        cells = [as_word(cell) for cell in body.row(row)]
        filled = [position for position, cell in enumerate(cells) if cell] or [0]
        label = filled[0]
        if SUMMARY.fullmatch(cells[label]) and (body[:, label] == body[row, label]).sum() == 1:
            summary = all(numbers.is_number(cells[position]) for position in filled[1:]) and len(filled) > 1
        else:
            summary = row == len(body) - 1 and row >= 5 and sum(_is_sum(body[:, at]) for at in filled[:10]) >= 2
        if summary:
            raise TableError(
                f"{table.locate(label, row)}: {quote(cells[label])} begins what looks like a row of totals. "
                "Remove that row."
            )


def _is_sum(cells: pl.Series) -> bool:
    if len(cells) > 2 * SAMPLE:  # A total stands out from a few rows already, and those are quick to read.
        top = _loosely(pl.concat([cells.head(SAMPLE), cells.tail(1)]))
        if top[-1] <= top[:-1].max():
            return False
    values = _loosely(cells)
    stands_out = np.count_nonzero(values) > 5 and values[-1] > values[:-1].max()
    return bool(stands_out and np.isclose(values[:-1].sum(), values[-1], rtol=1e-4))


def _loosely(cells: pl.Series) -> NDArray[np.float64]:
    cells = cells.str.replace(",", ".", literal=True) if cells.dtype == pl.String else cells.to_physical()
    return cells.cast(pl.Float64, strict=False).fill_nan(0).fill_null(0).to_numpy()


def _as_series(column: Column, values: NDArray[np.float64], stored: pl.Series, declared: bool) -> pl.Series:
    series = pl.Series(values, nan_to_null=True)
    if column.kind in ("category", "ordered"):
        if stored.dtype == pl.Boolean and not declared and not column.levels:
            return stored
        text = pl.Series(column.names, dtype=pl.String).gather(series.cast(pl.UInt32))
        declared = declared or stored.dtype in (pl.Categorical, pl.Enum)
        return text.cast(pl.Enum(column.levels) if column.levels else pl.Categorical if declared else pl.String)
    whole = bool((series % 1 == 0).all())
    if stored.dtype.is_temporal():
        return stored
    if column.kind == "date":
        moments = (series * 86_400e3).round().cast(pl.Int64).cast(pl.Datetime("ms"))
        return moments.cast(pl.Date) if whole else moments
    if column.kind == "time":
        within_a_day = bool((series < 86_400).all())
        ticks = (series * (1e9 if within_a_day else 1e6)).round().cast(pl.Int64)
        return ticks.cast(pl.Time if within_a_day else pl.Duration("us"))
    if not whole or series.null_count() == len(series):
        return series
    if (series.abs() < 2**53).all():
        return series.cast(pl.Int64)
    exact = stored.cast(pl.Int64, strict=False)  # These have more digits than a float.
    return exact if exact.null_count() == series.null_count() and not stored.dtype.is_float() else series
