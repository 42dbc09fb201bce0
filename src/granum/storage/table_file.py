"""Write a result table to a file or to standard output."""

import gzip
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from granum.messages import InputError, TableError, notice, quote
from granum.runtime import row_blocks
from granum.storage.atomic import replacing
from granum.storage.endings import check_ending
from granum.tables import words
from granum.tables.encoder import Encoder
from granum.tables.files import WORKBOOKS
from granum.tables.table import Table

FORMULA = r"^[-+=@\t\r]"
HARMLESS = r"^([-+=@]+|[-+][$€£]?[\d.,' ]+([eE][-+]?\d+)?( ?[%€a-zA-Z]{1,4})?)$"  # A lone sign, or a signed number.
CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
BLOCK_ROWS = 100_000


def choose_format(output: Path | None, as_json: bool) -> str:
    suffix = Path(output.name.lower().removesuffix(".gz")).suffix if output else ""
    if suffix in (*WORKBOOKS, ".arff"):
        raise InputError(f"granum does not write {suffix} files. Use .csv, which spreadsheets open, .tsv or .parquet.")
    by_ending = {
        ".tsv": "tsv",
        ".parquet": "parquet",
        ".pq": "parquet",
        ".json": "json",
        ".jsonl": "jsonl",
        ".ndjson": "jsonl",
    }
    form = "json" if as_json and by_ending.get(suffix) != "jsonl" else by_ending.get(suffix, "csv")
    check_ending(output, form)
    return form


def echo(table: Table, encoder: Encoder, added: list[pl.Series]) -> pl.DataFrame:
    """Return the input as it was written, and then the added columns.

    Only the numbers that the `encoder` reads lose their commas, which would mean otherwise in CSV.
    """
    known, reserved = list(encoder.positions), {series.name for series in added}
    read = dict(zip(words.find(known, table.names), encoder.columns, strict=True))
    echoed = []
    for position, name in enumerate(table.names):
        series = table.data.to_native().to_series(position)
        if series.dtype == pl.String:
            series, column = series.replace("", None), read.get(position)
            if column and column.kind == "number" and series.str.contains(r"^[-+]?[\d.]*\d,\d").any():
                with suppress(TableError):  # A mark of a missing value that only the model knows.
                    series = pl.Series(column.read(table, position), nan_to_null=True)
        if name in reserved:
            while name in reserved or name in table.names:
                name = f"input_{name}"
            notice(f"The input's column {quote(table.names[position])} is written as {quote(name)}.")
        echoed.append(series.alias(name))
    return pl.DataFrame(echoed + added)


def write_table(frames: Iterable[pl.DataFrame], output: Path | None, form: str) -> None:
    """The frames are a table's rows in batches, of which only one is held at a time."""
    frames = iter(frames)
    frames = chain([next(frames)], frames)  # An input that cannot be opened must not be blamed on the output.
    with ExitStack() as stack:
        file: Any = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        if output and output.suffix.lower() == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file))
        if form == "parquet":
            _write_parquet(frames, file)
        elif form == "jsonl":
            for frame in frames:
                file.write(frame.write_ndjson().encode())
        elif form == "json":
            for position, frame in enumerate(frames):
                file.write((b"," if position else b"[") + frame.write_json().encode()[1:-1])
            file.write(b"]\n")
        else:
            _write_delimited(frames, file, "\t" if form == "tsv" else ",")
        file.flush()


def _write_parquet(frames: Iterable[pl.DataFrame], file: Any) -> None:
    """By way of a file for each batch, since a later one may need a wider type for a column."""
    with TemporaryDirectory() as folder:
        parts = []
        for position, frame in enumerate(frames):
            frame.write_parquet(path := Path(folder, str(position)), compression="lz4")
            parts.append(pl.scan_parquet(path, glob=False))
        pl.concat(parts, how="vertical_relaxed", parallel=False).sink_parquet(file)


def _write_delimited(frames: Iterable[pl.DataFrame], file: Any, separator: str) -> None:
    for position, frame in enumerate(frames):
        header = [] if position else [pl.DataFrame(dict(zip(frame.columns, frame.columns, strict=True)))]
        for part in (*header, *(frame[rows] for rows in row_blocks(len(frame), BLOCK_ROWS))):
            cells = pl.DataFrame([_as_cells(series, on_screen=file.isatty()) for series in part])
            file.write(cells.write_csv(include_header=False, separator=separator).encode())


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
