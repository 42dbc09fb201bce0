"""From a file's bytes to rows of text or, where the format has types, to a frame."""

import csv
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from granum.messages import TableError, notice, quote
from granum.tables import arff, labelled, limits, records
from granum.tables.parquet import PARQUET, is_parquet, read_parquet
from granum.tables.source import STDIN, Source
from granum.tables.table import Table
from granum.tables.workbooks import read_workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
BATCH_BYTES = 2**23
SNIFFED = 1000  # Characters of a line.
# In a table of mostly digits, chardet takes a pound sign for a letter of any other code page that it may choose.
ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-be utf-16-le utf-32 cp1251 cp1252 cp1254 cp1256 cp932 gb18030".split()
DETECTED_BATCHES = 4  # Of a file that is read in batches, so many show its encoding.
ENCODING_HINT = "name its encoding, such as cp1250 or cp1253: --encoding, or encoding= in read_table."


class Sheet(NamedTuple):
    """Rows of any length, before it is known which is the header."""

    rows: pl.Series
    lines: NDArray[np.intp]
    separator: str = ""


def read_file(source: Source, expected: list[str], batch_bytes: int) -> Iterator[Sheet | Table | pl.DataFrame]:
    """Yield the whole file or, for delimited text and Parquet, batches of a bounded size unless `batch_bytes` is 0."""
    path = source.path
    zipped = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if zipped else path.name).suffix.lower()
    if path != STDIN and (is_parquet(path) or suffix in PARQUET):
        yield from read_parquet(_read_bytes(path, zipped) if zipped else path, bool(batch_bytes))
    elif suffix in WORKBOOKS:
        rows, first_line = read_workbook(_read_bytes(path, zipped), source.sheet, expected, path.name)
        yield Sheet(_as_rows(rows), first_line + np.arange(len(rows)))
    elif suffix in labelled.READERS:
        yield labelled.read_labelled(_read_bytes(path, zipped), suffix, path, source.encoding)
    else:
        blocks = _read_text(source, zipped, batch_bytes)
        blocks = chain([first := next(blocks, "")], blocks)
        if suffix == ".arff" or arff.START.match(first):
            yield arff.read_arff("".join(blocks), source.name)
        elif suffix in records.ENDINGS or records.START.match(first):
            yield records.read_records("".join(blocks))
        else:
            yield from _read_delimited(blocks, expected, source.skipped)


def is_delimited(path: Path) -> bool:
    """Tell whether the path is a file with an ending of delimited text, which is not gzipped."""
    return path.suffix.lower() in (".csv", ".tsv", ".tab", ".txt", ".data") and path.is_file()


@contextmanager
def _opened(path: Path, zipped: bool) -> Iterator[Any]:
    try:
        with gzip.open(path) if zipped else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TableError(f"it is not a whole gzip file ({error}).") from error


def _read_bytes(path: Path, zipped: bool) -> bytes:
    if path == STDIN:
        return sys.stdin.buffer.read()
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
        return "".join(_read_text(Source(path.expanduser()), False, 0))
    except TableError as error:
        raise TableError(f"{path.name} is not readable text.") from error


def _read_text(source: Source, zipped: bool, batch_bytes: int) -> Iterator[str]:
    """Yield the decoded text in runs of whole lines, of about `batch_bytes` each or, if that is 0, as one."""
    path, encoding = source.path, source.encoding
    streaming = batch_bytes and path != STDIN and path.is_file()  # A pipe can be read only once.
    with _opened(path, zipped) if streaming else io.BytesIO(_read_bytes(path, zipped)) as file:
        if encoding is None:
            encoding = _detect(file.read(max(DETECTED_BATCHES * batch_bytes, 2**20) if streaming else -1), source.name)
            file.seek(0)
        try:
            text, longest = io.TextIOWrapper(file, encoding), limits.MAX_LINE_LENGTH
        except LookupError as error:
            raise TableError(f"{quote(encoding)} is not an encoding. Try such as utf-8, cp1252 or cp1251.") from error
        try:
            while block := text.read(batch_bytes or -1) + (rest := text.readline(longest)):
                if len(rest) == longest:
                    raise TableError(f"it has a line of over {longest:,} characters, which is the limit.")
                yield block.replace("\0", "").removeprefix("\ufeff")
        except UnicodeError as error:
            raise TableError(f"its text is not all {encoding} ({error}). If it is whole, {ENCODING_HINT}") from error


def _detect(content: bytes, name: str) -> str:
    import chardet

    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise TableError("it is not text. A workbook needs the ending .xlsx, Parquet .parquet, and gzip .gz.")
    if not encoding.lower().startswith(("utf", "ascii")):
        notice(f"{name} is read as {encoding}. If its letters look wrong, {ENCODING_HINT}")
    return "utf-8" if encoding == "ascii" else encoding


def _read_delimited(blocks: Iterator[str], expected: list[str], skipped: range | list[int]) -> Iterator[Sheet]:
    import clevercsv

    first = next(blocks, "")
    if isinstance(skipped, range) and len(above := first.split("\n", len(skipped))) > len(skipped):
        first = "\n" * len(skipped) + above[-1]  # A stray quote in those lines must not swallow the table.
    numbered = enumerate(first[:200_000].split("\n"), 1)
    top = [line for at, line in numbered if line.strip() and not line.startswith("#") and at not in skipped][:40]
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


def _as_rows(rows: list[list[str]]) -> pl.Series:
    """Return the rows as a series of lists. Splitting joined rows is many times faster than converting lists."""
    return _split(["\x1e".join(row) for row in rows], "\x1e")


def _split(lines: list[str], separator: str) -> pl.Series:
    cells = pl.LazyFrame({"cells": pl.Series(lines, dtype=pl.String)})
    return cells.select(pl.first().str.split(separator)).collect().to_series()
