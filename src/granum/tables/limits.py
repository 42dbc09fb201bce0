"""The largest input that is read. Past these, a file is refused before it can fill the memory."""

from typing import Any

from granum.tables.messages import TableError

MOST_COLUMNS = 100_000
LONGEST_CELL = 131_072  # Characters, which is also the limit of Python's csv module.
LONGEST_LINE = 2**25
MOST_WORKBOOK_BYTES, MOST_CELLS = 2**30, 50_000_000  # Unpacked; and in a sheet's rectangle or sparse ARFF.
MOST_GZIP_BYTES = 2**31  # Of a file that is read whole.


def check_width(n_columns: int, subject: str = "it") -> None:
    if n_columns > MOST_COLUMNS:
        raise TableError(f"{subject} has {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}.")


def check_rows(rows: Any, lines: Any) -> None:
    """`rows` is a polars series with a list of cells for each of the lines."""
    if not len(rows):
        return
    lengths = rows.list.len()
    check_width(lengths.max(), f"line {lines[lengths.arg_max()]}")
    if (longest := rows.explode().str.len_chars().max() or 0) > LONGEST_CELL:
        raise TableError(f"it has a cell of {longest:,} characters, and the limit is {LONGEST_CELL:,}.")
