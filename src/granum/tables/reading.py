"""Read a file as a `Table`, or as a typed polars frame."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from granum.messages import TableError, notice, quote
from granum.tables import numbers
from granum.tables.columns import Column, type_column
from granum.tables.encoder import stated_kinds
from granum.tables.files import read_file
from granum.tables.frames import FileFrame
from granum.tables.layout import lay_out, without_blanks
from granum.tables.table import SAMPLE, Conventions, FileColumn, Table, as_table, distinct_names
from granum.tables.words import tidy

SUMMARY = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|mean|average|median):?")


def read_table(
    path: str | PathLike[str],
    *,
    header: bool | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    missing: Iterable[str] = (),
    column_types: Mapping[str | int, str] | None = None,
) -> pl.DataFrame:
    """Read a table as people save it, with numbers as numbers, dates as dates and missing values as nulls.

    Parameters
    ----------
    path : str or path
        Delimited text, a workbook, Parquet or ARFF, possibly gzipped; or a folder of Parquet files.
    header : bool, optional
        Whether the table has a header. Without one, the columns are `column_1`, `column_2` and so on.
    sheet : str, optional
        The sheet of a workbook.
    decimal : {".", ","}, optional
        The decimal mark, for a file that does not show it.
    day_first : bool, optional
        Whether 01/02/2024 is in February, for a file that does not show it.
    missing : list of str
        Further cells that mean "no value", such as `"-999"` or `"not done"`.
    column_types : dict, optional
        `"number"`, `"date"`, `"category"` or `"ignore"` by column name or position.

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
    marks = (missing,) if isinstance(missing, str) else tuple(map(str, missing))
    (table,) = open_table(path, header, sheet, Conventions(decimal, day_first, marks))
    kinds = stated_kinds(table, column_types)
    columns, file_columns = [], {}
    for position in range(len(table.names)):
        if kinds.get(position) == "ignore":
            continue
        stored = table.data.to_native().to_series(position)
        if stored.dtype.is_nested() or stored.dtype == pl.Binary:
            columns.append(stored.alias(table.names[position]))
            continue
        column, values = type_column(table, position, kinds.get(position))
        declared = kinds.get(position) == "category" or stored.dtype in (pl.Categorical, pl.Enum)
        columns.append(_as_series(column, values, stored, declared).alias(column.name))
        if stored.dtype == pl.String and column.kind != "category":
            cells = replace(table, names=[column.name], data=nw.from_native(stored.to_frame()))
            file_columns[column.name] = FileColumn(cells, as_table(columns[-1].to_frame()).values(0), column.style)
    return FileFrame.of(pl.DataFrame(columns), file_columns)


def open_table(
    path: str | PathLike[str],
    header: bool | None,
    sheet: str | None,
    conventions: Conventions,
    expected: Iterable[str] = (),
    in_batches: bool = False,
) -> Iterator[Table]:
    """Yield a file's untyped columns, as one table or in batches. `expected` are names that its header may hold."""
    if conventions.decimal not in (None, ".", ","):
        raise TableError(f"The decimal mark is '.' or ',', not {quote(conventions.decimal)}.")
    path, n_before = Path(path).expanduser(), 0
    examples: dict[str, dict[Any, str]] = {}
    for table, following in pairwise(chain(_read_tables(path, header, sheet, list(expected), in_batches), [None])):
        assert table is not None
        rows = np.arange(n_before, n_before + len(table)) if n_before else None
        table = replace(table, conventions=conventions, source=path.name, rows=rows, examples=examples)
        n_before += len(table)
        if following is None and table.lines is not None:
            _refuse_totals(table, table.data.to_native())
        yield table


def _read_tables(
    path: Path, header: bool | None, sheet: str | None, expected: list[str], in_batches: bool
) -> Iterator[Table]:
    layout, n_before = None, 0
    try:
        for content in read_file(path, sheet, expected, in_batches):
            if isinstance(content, pl.DataFrame):
                if content.is_empty():
                    raise TableError("it has no rows.")
                yield as_table(content)
                continue
            content = without_blanks(content)
            if layout is None:
                layout, body = lay_out(content, path.name, header, expected)
                names = distinct_names(layout.header or [""] * body.width)
                if not layout.header and header is None:
                    notice(f"{path.name} has no header, so its columns are called {names[0]} to {names[-1]}.")
            elif len(content.rows):
                body = layout.cut(content, n_before)
            else:
                continue
            n_before, lines = n_before + len(body), content.lines[-len(body) :]
            headers = {tidy(cell): cell for cell in layout.written if tidy(cell) != cell}
            body.columns, named = names, bool(layout.header)
            yield Table(names, nw.from_native(body), named, separator=content.separator, lines=lines, headers=headers)
    except TableError as error:
        raise TableError(f"{path.name}: {error}") from error


def _refuse_totals(table: Table, body: pl.DataFrame) -> None:
    """A last row that sums up the others would pass for data, since its cells are numbers."""
    for row in range(max(len(body) - 3, 2), len(body)):
        cells = [cell or "" for cell in body.row(row)]
        filled = [position for position, cell in enumerate(cells) if cell]
        label = filled[0]
        if SUMMARY.fullmatch(cells[label]) and (body[:, label] == cells[label]).sum() == 1:
            summary = all(numbers.is_number(cells[position]) for position in filled[1:]) and len(filled) > 1
        else:
            summary = (
                row == len(body) - 1 and row >= 5 and sum(_is_sum(body[:, position]) for position in filled[:10]) >= 2
            )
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
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(0).fill_null(0).to_numpy()


def _as_series(column: Column, values: NDArray[np.float64], stored: pl.Series, declared: bool) -> pl.Series:
    series = pl.Series(values, nan_to_null=True)
    if column.kind == "category":
        if stored.dtype == pl.Boolean and not declared:
            return stored
        text = pl.Series(column.categories, dtype=pl.String).gather(series.cast(pl.UInt32))
        return text.cast(pl.Enum(column.categories)) if declared else text
    whole = bool((series % 1 == 0).all())
    if stored.dtype.is_temporal():
        return stored
    if column.kind == "date":
        moments = (series * 86_400e3).round().cast(pl.Int64).cast(pl.Datetime("ms"))
        return moments.cast(pl.Date) if whole else moments
    if not whole or series.null_count() == len(series):
        return series
    if (series.abs() < 2**53).all():
        return series.cast(pl.Int64)
    exact = stored.cast(pl.Int64, strict=False)  # Long identifiers have more digits than a float.
    return exact if exact.null_count() == series.null_count() else series
