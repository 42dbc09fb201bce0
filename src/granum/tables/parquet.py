"""Read a Parquet file, folder or glob as one table, alike in this process and on Dask's workers."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby, takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl

from granum.messages import TableError, quote_some
from granum.tables import limits

PARQUET = (".parquet", ".pq")
BATCH_CELLS = 2**21
WILDCARD = re.compile(r"[*?[]")
NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


class Piece(NamedTuple):
    """Some rows of one file. `keys` are the columns that its folders give, and `schema` is the whole table's."""

    source: Path | bytes
    keys: Mapping[str, str | None]
    schema: pl.Schema
    start: int
    n_rows: int

    def scan(self) -> pl.LazyFrame:
        rows = _scan(self.source).slice(self.start, self.n_rows)
        rows = rows.with_columns(pl.lit(value, pl.String).alias(name) for name, value in self.keys.items())
        return rows.select(pl.selectors.by_name(name).cast(dtype) for name, dtype in self.schema.items())


def is_parquet(path: Path) -> bool:
    """Say whether the path is a Parquet file, a folder, or a glob that names no other format."""
    is_glob = not path.exists() and bool(WILDCARD.search(str(path)))
    return path.is_dir() or path.suffix.lower() in PARQUET or (is_glob and path.suffix in ("", ".*"))


def list_parquet(path: Path) -> dict[Path, dict[str, str | None]]:
    """Return the files, with part.2 before part.10, and for each the keys of its `key=value` folders.

    Only folders below the given one, or from a glob's first wildcard on, give keys.
    """
    if not path.is_dir() and (path.exists() or not WILDCARD.search(str(path))):
        path.stat()  # For the system's own message if it is not there.
        return {path: {}}
    root = path if path.is_dir() else Path(*takewhile(lambda part: not WILDCARD.search(part), path.parts))
    files = {}
    for match in [root] if root == path else root.glob(str(path.relative_to(root))):
        for file in match.rglob("*") if match.is_dir() else [match]:
            *folders, name = file.relative_to(root).parts
            hidden = name[0] in "._" or any(folder[0] in "._" and "=" not in folder for folder in folders)
            if file.suffix.lower() in PARQUET and file.is_file() and not hidden:
                pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
                files[file] = {key: None if value in ("", NULL_KEY) else value for key, value in pairs}
    if not files:
        raise TableError("it is a folder with no Parquet file." if root == path else "no Parquet file matches it.")
    order = sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
    return {file: files[file] for file in order}


def plan_pieces(source: Path | bytes, max_cells: int | None) -> list[Piece]:
    """Return the table in pieces of at most so many cells, with the column types that hold the values of every file."""
    files: list[tuple[Path | bytes, dict[str, str | None]]] = [(source, {})]
    if isinstance(source, Path):
        files = [*list_parquet(source).items()]
    key_types = {
        name: _key_type([keys.get(name) for _, keys in files])
        for name in dict.fromkeys(name for _, keys in files for name in keys)
    }
    pieces = []
    with _naming_damage():
        for file, keys in files:
            stored, n_rows = _scan(file).collect_schema(), _scan(file).select(pl.len()).collect().item()
            added = {name: keys.get(name) for name in key_types if name not in stored}
            schema = pl.Schema({**stored, **{name: key_types[name] for name in added}})
            pieces.append(Piece(file, added, schema, 0, n_rows))
        # An empty file's types say nothing of the table's.
        pieces = [piece for piece in pieces if piece.n_rows] or pieces[:1]
        schema = _join_schemas(pieces)
    limits.check_width(len(schema))
    size = max_cells // max(len(schema), 1) + 1 if max_cells else max(piece.n_rows for piece in pieces) + 1
    return [
        piece._replace(schema=schema, start=start, n_rows=min(size, piece.n_rows - start))
        for piece in pieces
        for start in range(0, max(piece.n_rows, 1), size)
    ]


def read_pieces(pieces: list[Piece]) -> pl.DataFrame:
    with _naming_damage():
        return pl.concat([piece.scan() for piece in pieces]).collect()


def read_parquet(source: Path | bytes, in_batches: bool) -> Iterator[pl.DataFrame]:
    """Give the whole table, or batches of a bounded size in which small files share a batch."""
    pieces = plan_pieces(source, BATCH_CELLS if in_batches else None)
    cells = np.array([piece.n_rows * len(piece.schema) for piece in pieces])
    batches = (cells.cumsum() - cells) // BATCH_CELLS * in_batches
    for _, positions in groupby(range(len(pieces)), batches.__getitem__):
        yield read_pieces([pieces[at] for at in positions])


def _scan(source: Path | bytes) -> pl.LazyFrame:
    return pl.scan_parquet(source, glob=False, hive_partitioning=False)


def _key_type(values: list[str | None]) -> pl.DataType:
    """Keys are numbers only if all are spelt as numbers are printed, so that a code such as 007 stays text."""
    text = pl.Series(values, dtype=pl.String).drop_nulls()
    whole, real = (text.cast(dtype, strict=False).cast(pl.String).eq_missing(text) for dtype in (pl.Int64, pl.Float64))
    return pl.Int64() if whole.all() else pl.Float64() if (whole | real).all() else pl.String()


def _join_schemas(pieces: list[Piece]) -> pl.Schema:
    first, frames = pieces[0], {}
    for piece in pieces:
        if odd := sorted(first.schema.keys() ^ piece.schema.keys()):
            raise TableError(f"only one of {first.source!s} and {piece.source!s} has the column {quote_some(odd)}.")
        frames[str(piece.schema)] = pl.LazyFrame(schema=piece.schema)
    return pl.concat(frames.values(), how="diagonal_relaxed").collect_schema()


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TableError(f"it is not a readable Parquet file ({error}).") from error
