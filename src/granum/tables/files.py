"""From a file's bytes to rows of text or, where the format has types, to a frame."""

import csv
import gzip
import io
import re
import zlib
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from granum.tables.messages import TableError, notice, quote, quote_some
from granum.tables.table import as_word

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


class Sheet(NamedTuple):
    """Rows of any length, before it is known which is the header."""

    rows: pl.Series
    lines: NDArray[np.intp]
    separator: str = ""


def read_file(path: Path, sheet: str | None, expected: list[str]) -> Sheet | pl.DataFrame:
    content, suffix = path.read_bytes(), path.suffix.lower()
    if suffix == ".gz":
        try:
            content, suffix = gzip.decompress(content), Path(path.stem).suffix.lower()
        except (OSError, EOFError, zlib.error) as error:
            raise TableError(f"it is not a whole gzip file ({error}).") from error
    if suffix in WORKBOOKS:
        return _read_workbook(content, sheet, expected, path.name)
    if suffix in (".parquet", ".pq"):
        try:
            return pl.read_parquet(content)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise TableError(f"it is not a readable Parquet file ({error}).") from error
    return _read_arff(_decode(content)) if suffix == ".arff" else _read_delimited(_decode(content), expected)


def _decode(content: bytes) -> str:
    import chardet

    encoding = chardet.detect(content, max_bytes=len(content) + 1, prefer_superset=True)["encoding"]
    if encoding is None:
        raise TableError("it is not text. A workbook needs the ending .xlsx, Parquet .parquet, and gzip .gz.")
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read().replace("\0", "")
    except UnicodeError as error:
        raise TableError(f"its text is damaged ({error}).") from error


def _read_delimited(text: str, expected: list[str]) -> Sheet:
    import clevercsv

    top = [line for line in text[:200_000].split("\n") if line.strip() and not line.startswith("#")][:40]
    if not top:
        raise TableError("it is empty.")
    dialect = clevercsv.Sniffer().sniff("\n".join(top), delimiters=[",", ";", "\t", "|", " "])
    if dialect is None:
        raise TableError("no separator fits its first lines. Save it with commas, semicolons or tabs.")
    # A lone column may hold spaces or decimal commas that look like separators.
    separator = "\0" if top[0].strip('" ') in expected else dialect.delimiter or "\0"
    if separator == " ":
        text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    if '"' not in text:  # Then a row is a line, and polars splits those five times as fast.
        rows = _split(text.split("\n"), separator)
        return Sheet(rows, np.arange(1, len(rows) + 1), separator)

    reader = csv.reader(io.StringIO(text + "\n\0"), delimiter=separator.replace("\0", "\x1f"), skipinitialspace=True)
    batches, lines = [], [1]
    try:
        while batch := [(lines.append(reader.line_num + 1), row)[1] for row in islice(reader, 20_000)]:  # type: ignore[func-returns-value]
            batches.append(_as_rows(batch))
    except csv.Error as error:
        raise TableError(
            f"line {lines[-1]} opens a quote that is never closed, or has a huge cell ({error})."
        ) from error
    rows = pl.concat(batches)
    if rows[-1].to_list() != ["\0"]:  # The end mark was swallowed.
        raise TableError(f"line {lines[-2]} opens a quote that is never closed.")
    return Sheet(rows[:-1], np.array(lines[:-2]), separator)


def _read_workbook(content: bytes, name: str | None, expected: list[str], source: str) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if name is not None and name not in workbook.sheet_names:
            raise TableError(f"it has no sheet {quote(name)}, only {quote_some(workbook.sheet_names)}.")
        shown = [
            s.name
            for s in workbook.sheets_metadata
            if (s.typ, s.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        ]
        opened = (workbook.get_sheet_by_name(own, load_merged_cells=False) for own in ([name] if name else shown))
        sheets = [sheet for sheet in opened if sheet.height]
    except CalamineError as error:
        raise TableError(f"it is not a readable workbook ({error}).") from error
    if not sheets:
        raise TableError("it is empty.")
    # The first sheet that has the wanted columns, or else that is more than a cover page.
    largest = max(sheet.height * sheet.width for sheet in sheets)
    sheet = max(
        sheets,
        key=lambda s: (
            len(set(expected) & {c for row in s.to_python(nrows=30) for c in row}),
            10 * s.height * s.width > largest,
        ),
    )
    if len(sheets) > 1:
        notice(
            f"{source}: read sheet {quote(sheet.name)} of {len(sheets)}. Choose another with --sheet, "
            "or sheet= in read_table."
        )
    rows = _as_rows([[as_word(cell) for cell in row] for row in sheet.to_python()])
    return Sheet(rows, np.arange(1, len(rows) + 1) + (sheet.start or (0, 0))[0])


def _read_arff(text: str) -> pl.DataFrame:
    import arff

    try:
        # liac-arff has no date type; as strings, dates are typed like those of any file.
        content = arff.loads(re.sub(r"(?im)^(@attribute\s+(?:'.*?'|\".*?\"|\S+)\s+)date\b.*$", r"\1string", text))
    except (arff.ArffException, ValueError) as error:
        raise TableError(f"it is not a readable ARFF file ({error})") from error
    schema = {
        name: pl.Categorical if isinstance(kind, list) else pl.String if kind == "STRING" else pl.Float64
        for name, kind in content["attributes"]
    }
    return pl.DataFrame(content["data"], schema=schema, orient="row")


def _as_rows(rows: list[list[str]]) -> pl.Series:
    """As a series of lists. Splitting joined rows is many times faster than converting nested lists."""
    return _split(["\x1e".join(row) for row in rows], "\x1e")


def _split(lines: list[str], separator: str) -> pl.Series:
    return (
        pl.LazyFrame({"cells": pl.Series(lines, dtype=pl.String)})
        .select(pl.first().str.split(separator))
        .collect()
        .to_series()
    )
