"""The largest input that is read. Past these, a file is refused before it can fill the memory."""

from typing import Any

from granum.messages import TableError

MAX_COLUMNS = 100_000
MAX_CELL_LENGTH = 131_072  # Characters, which is also the limit of Python's csv module.
MAX_LINE_LENGTH = 2**25
MAX_WORKBOOK_BYTES, MAX_CELLS = 2**30, 50_000_000  # Unpacked; and in a sheet's rectangle or sparse ARFF.
MAX_GZIP_BYTES = 2**31  # Of a file that is read whole.


def check_width(n_columns: int, subject: str = "it") -> None:
    if n_columns > MAX_COLUMNS:
        raise TableError(f"{subject} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def check_rows(rows: Any, lines: Any) -> None:
    """Refuse rows that are too wide or have too long a cell. `rows` is a polars series of lists of cells."""
    if not len(rows):
        return
    lengths = rows.list.len()
    check_width(lengths.max(), f"line {lines[lengths.arg_max()]}")
    if (longest := rows.explode().str.len_chars().max() or 0) > MAX_CELL_LENGTH:
        raise TableError(f"it has a cell of {longest:,} characters, and the limit is {MAX_CELL_LENGTH:,}.")
