"""From a file's bytes to rows of text or, where the format has types, to a frame."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from granum.messages import TableError
from granum.tables import limits
from granum.tables.parquet import PARQUET, is_parquet, read_parquet
from granum.tables.workbooks import read_workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
BATCH_BYTES = 2**23
SNIFFED = 1000  # Characters of a line.


class Sheet(NamedTuple):
    """Rows of any length, before it is known which is the header."""

    rows: pl.Series
    lines: NDArray[np.intp]
    separator: str = ""


def read_file(path: Path, sheet: str | None, expected: list[str], in_batches: bool) -> Iterator[Sheet | pl.DataFrame]:
    """Yield the whole file or, for delimited text and Parquet, batches of a bounded size."""
    zipped = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if zipped else path.name).suffix.lower()
    if is_parquet(path) or suffix in PARQUET:
        yield from read_parquet(_read_bytes(path, zipped) if zipped else path, in_batches)
    elif suffix in WORKBOOKS:
        rows, first_line = read_workbook(_read_bytes(path, zipped), sheet, expected, path.name)
        yield Sheet(_as_rows(rows), first_line + np.arange(len(rows)))
    elif suffix == ".arff":
        yield _read_arff("".join(_read_text(path, zipped, False)))
    else:
        yield from _read_delimited(_read_text(path, zipped, in_batches), expected)


@contextmanager
def _opened(path: Path, zipped: bool) -> Iterator[Any]:
    try:
        with gzip.open(path) if zipped else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TableError(f"it is not a whole gzip file ({error}).") from error


def _read_bytes(path: Path, zipped: bool) -> bytes:
    with _opened(path, zipped) as file:
        if not zipped:
            return file.read()
        whole = io.BytesIO()
        while whole.write(file.read(BATCH_BYTES)):
            if whole.tell() > limits.MAX_GZIP_BYTES:
                raise TableError("it unpacks to more than 2 GiB, which is the limit. Unpack it, or save it as Parquet.")
        return whole.getvalue()


def read_text(path: Path) -> str:
    try:
        return "".join(_read_text(path.expanduser(), False, False))
    except TableError as error:
        raise TableError(f"{path.name} is not readable text.") from error


def _read_text(path: Path, zipped: bool, in_batches: bool) -> Iterator[str]:
    """Yield the decoded text in runs of whole lines."""
    import chardet

    streaming = in_batches and path.is_file()  # A pipe can be read only once.
    with _opened(path, zipped) if streaming else io.BytesIO(_read_bytes(path, zipped)) as file:
        blocks = iter(lambda: file.read(BATCH_BYTES if in_batches else -1) + file.readline(BATCH_BYTES), b"")
        first = next(blocks, b"")
        telling = first if not first.isascii() else next((block for block in blocks if not block.isascii()), first)
        encoding = chardet.detect(telling, max_bytes=len(telling) + 1, prefer_superset=True)["encoding"]
        if encoding is None:
            raise TableError("it is not text. A workbook needs the ending .xlsx, Parquet .parquet, and gzip .gz.")
        file.seek(0)
        text, longest = io.TextIOWrapper(file, encoding), limits.MAX_LINE_LENGTH
        try:
            while block := text.read(BATCH_BYTES if in_batches else -1) + (rest := text.readline(longest)):
                if len(rest) == longest:
                    raise TableError(f"it has a line of over {longest:,} characters, which is the limit.")
                yield block.replace("\0", "")
        except UnicodeError as error:
            raise TableError(f"its text is damaged ({error}).") from error


def _read_delimited(blocks: Iterator[str], expected: list[str]) -> Iterator[Sheet]:
    import clevercsv

    first = next(blocks, "")
    top = [line for line in first[:200_000].split("\n") if line.strip() and not line.startswith("#")][:40]
    if not top:
        raise TableError("it is empty.")
    dialect = clevercsv.Sniffer().sniff("\n".join(map(_shorten, top)), delimiters=[",", ";", "\t", "|", " "])
    if dialect is None:
        raise TableError("no separator fits its first lines. Save it with commas, semicolons or tabs.")
    # A lone column may hold spaces or decimal commas that look like separators.
    separator = "\0" if top[0].strip('" ') in expected else dialect.delimiter or "\0"
    line, unfinished = 1, ""
    for block, following in pairwise(chain([first], blocks, [None])):
        text = unfinished + str(block)
        if separator == " ":
            text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
        rows, lines, open_line = _split_rows(text.removesuffix("\n"), separator, line)
        limits.check_rows(rows, lines)
        unfinished = text.split("\n", open_line - line)[-1] if open_line is not None else ""
        if unfinished and following is None:
            raise TableError(f"line {open_line} opens a quote that is never closed.")
        line += text.count("\n") - unfinished.count("\n")
        yield Sheet(rows, lines, separator)


def _shorten(line: str) -> str:
    """The sniffer's time grows with the square of a line's length. A quote that the cut leaves open is closed."""
    return line[:SNIFFED] + '"' * (line[SNIFFED:].count('"') % 2)


def _split_rows(text: str, separator: str, first_line: int) -> tuple[pl.Series, NDArray[np.intp], int | None]:
    """Return the rows, their line numbers, and the line of a last row whose quote is still open, or None."""
    if '"' not in text:  # Then a row is a line, and polars splits those five times as fast.
        rows = _split(text.split("\n"), separator)
        return rows, first_line + np.arange(len(rows)), None
    reader = csv.reader(io.StringIO(text + "\n\0"), delimiter=separator.replace("\0", "\x1f"), skipinitialspace=True)
    batches, lines = [], [first_line]
    try:
        while batch := [(lines.append(reader.line_num + first_line), row)[1] for row in islice(reader, 20_000)]:  # type: ignore[func-returns-value]
            batches.append(_as_rows(batch))
    except csv.Error as error:
        raise TableError(
            f"line {lines[-1]} opens a quote that is never closed, or has a huge cell ({error})."
        ) from error
    rows = pl.concat(batches)
    swallowed = rows[-1].to_list() != ["\0"]  # The end mark.
    return rows[:-1], np.array(lines[:-2], np.intp), lines[-2] if swallowed else None


def _read_arff(text: str) -> pl.DataFrame:
    import arff

    if len(re.findall(r"(?im)^@attribute", text)) * text.count("\n{") > limits.MAX_CELLS:
        raise TableError(f"its sparse rows stand for more than {limits.MAX_CELLS:,} cells, which is the limit.")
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
    """Return the rows as a series of lists. Splitting joined rows is many times faster than converting lists."""
    return _split(["\x1e".join(row) for row in rows], "\x1e")


def _split(lines: list[str], separator: str) -> pl.Series:
    cells = pl.LazyFrame({"cells": pl.Series(lines, dtype=pl.String)})
    return cells.select(pl.first().str.split(separator)).collect().to_series()
