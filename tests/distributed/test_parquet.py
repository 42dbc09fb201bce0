"""Parquet folders and globs are one table, here and on Dask."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import granum
from granum import distributed
from granum.distributed.corpus import open_frame
from tests.cli.test_commands import run


@pytest.fixture
def whole():
    """Write parts whose types and order of columns differ, and return their rows."""
    rng, parts = np.random.default_rng(0), []
    for at, (year, site) in enumerate([(2023, "007"), (2024, "a%20b"), (2025, "__HIVE_DEFAULT_PARTITION__")]):
        dose = rng.integers(0, 10, 60) + (0.5 if at else 0)
        part = pl.DataFrame(
            {
                "dose": dose,
                "note": [None] * 60 if not at else ["x", "y"] * 30,
                "ward": pl.Series([f"w{at}", "w9"] * 30, dtype=pl.Categorical),
                "seen": [date(2020, 1 + at, 1), None] * 30,
                "fasted": [True, False, None if at else True] * 20,
                "ill": (dose > 4).astype(float if at else int),
            }
        )
        (folder := Path(f"run=1/parts/year={year}/site={site}")).mkdir(parents=True)
        part.select(part.columns[:: -1 if at else 1]).write_parquet(folder / "part.0.parquet")
        parts.append(part.with_columns(year=pl.lit(year, pl.Int64), site=pl.lit(["007", "a b", None][at], pl.String)))
    Path("run=1/parts/_temporary").mkdir()
    part.write_parquet("run=1/parts/_temporary/part.0.parquet")
    return pl.concat(parts, how="vertical_relaxed")


@pytest.mark.parametrize("path", ["run=1/parts", "run=1/parts/*/*/*.parquet", "run=1/parts/year=*"])
def test_one_table_by_every_route(whole, path):
    assert granum.read_table(path).select("dose", "year", "site").equals(whole.select("dose", "year", "site"))
    assert pl.from_pandas(open_frame(path).compute()).rows() == whole.rows()
    run("fit", path, "-t", "ill", "--model", "online-gfmm", "-o", "m")
    local, spread = granum.load("m"), distributed.fit(granum.OnlineGFMM(), path, "ill")
    assert spread.boxes_.encoder == local.boxes_.encoder
    distributed.predict(local, path).to_parquet("answers", write_index=False)
    assert pl.read_parquet("answers")["prediction"].to_list() == local.predict(whole).tolist()


def test_parts_are_not_overwritten_and_must_have_the_same_columns(whole):
    granum.save(granum.OnlineGFMM().fit(whole["dose"].to_frame(), whole["ill"]), "m")
    part = "run=1/parts/year=2023/site=007/part.0.parquet"
    assert "also an input" in run("predict", "m", "run=1/parts", "-o", part, status=1).stderr
    pl.read_parquet(part).drop("note").write_parquet(part)
    for read in (granum.read_table, open_frame):
        with pytest.raises(granum.TableError, match="has the column 'note'"):
            read("run=1/parts")
