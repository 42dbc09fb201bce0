"""Write a result table to a file or to standard output."""

import gzip
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from granum.runtime import row_blocks
from granum.storage.atomic import replacing
from granum.tables.files import WORKBOOKS

FORMULA = r"^[-+=@\t\r]"
HARMLESS = r"^([-+=@]+|[-+][$€£]?[\d.,' ]+([eE][-+]?\d+)?( ?[%€a-zA-Z]{1,4})?)$"  # A lone sign, or a signed number.
CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
BLOCK_ROWS = 100_000


def choose_format(output: Path | None, as_json: bool) -> str:
    suffix = Path(output.name.lower().removesuffix(".gz")).suffix if output else ""
    if suffix in (*WORKBOOKS, ".arff"):
        raise ValueError(f"granum does not write {suffix} files. Use .csv, which spreadsheets open, .tsv or .parquet.")
    return (
        "json"
        if as_json
        else {".tsv": "tsv", ".parquet": "parquet", ".pq": "parquet", ".json": "json"}.get(suffix, "csv")
    )


def write_table(frame: pl.DataFrame, output: Path | None, form: str) -> None:
    with ExitStack() as stack:
        file: Any = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        if output and output.suffix.lower() == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file))
        if form == "parquet":
            frame.write_parquet(file)
        elif form == "json":
            file.write(frame.write_json().encode() + b"\n")
        else:
            header = pl.DataFrame(dict(zip(frame.columns, frame.columns, strict=True)))
            for part in (header, *(frame[rows] for rows in row_blocks(len(frame), BLOCK_ROWS))):
                cells = pl.DataFrame([_as_cells(series, on_screen=file.isatty()) for series in part])
                file.write(cells.write_csv(include_header=False, separator="\t" if form == "tsv" else ",").encode())
        file.flush()


def _as_cells(series: pl.Series, on_screen: bool) -> pl.Series:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it, which keeps it text."""
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Duration):
        series = pl.Series(series.name, [None if cell is None else str(cell) for cell in series.to_list()], pl.String)
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return series
    series = series.cast(pl.String)
    if (suspect := series.str.contains(FORMULA)).any():
        series = (
            ("'" + series)
            .zip_with((suspect & ~series.str.contains(HARMLESS)).fill_null(False), series)
            .alias(series.name)
        )
    return series.str.replace_all(CONTROL, "\N{REPLACEMENT CHARACTER}") if on_screen else series
