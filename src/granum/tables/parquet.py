"""Read a Parquet file, or a folder of them, as one frame."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from granum.tables import limits
from granum.tables.messages import TableError

PARQUET = (".parquet", ".pq")
BATCH_CELLS = 2**21


def read_parquet(source: Path | bytes, in_batches: bool) -> Iterator[pl.DataFrame]:
    if isinstance(source, Path):
        source.stat()  # For the system's own message if it is not there.
    try:
        folder = isinstance(source, Path) and source.is_dir()
        scan = pl.scan_parquet(list_parquet(source) if folder else source, glob=False, hive_partitioning=folder)
        limits.check_width(len(scan.collect_schema()))
        n_rows = scan.select(pl.len()).collect().item()
        size = BATCH_CELLS // len(scan.collect_schema()) + 1 if in_batches else n_rows + 1
        for start in range(0, max(n_rows, 1), size):
            yield scan.slice(start, size).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TableError(f"it is not a readable Parquet file ({error}).") from error


def list_parquet(folder: Any) -> list[Path]:
    """With part.2 before part.10."""
    if not (files := [path for path in folder.rglob("[!._]*") if path.suffix.lower() in PARQUET and path.is_file()]):
        raise TableError("it is a folder with no Parquet file.")
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))
