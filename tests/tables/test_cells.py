"""A cell means the same whatever its container, its neighbours and the route by which it reaches a model."""

import json
import pickle
import re
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import granum
from granum import FuzzyRuleClassifier, RuleSet, TableError, TableNotice
from granum.tables.numbers import widen
from tests.cli.test_commands import run
from tests.helpers import patients


@pytest.mark.parametrize("cell", [None, "NULL", "", "n/a"])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_column_without_a_value_is_left_out(frame, cell):
    X, y = patients(100)
    rows = frame({"age": X.age.tolist(), "note": [cell] * 100})
    with pytest.warns(TableNotice, match="'note' is left out: it is empty"):
        model = FuzzyRuleClassifier(2).fit(rows, y)
    assert model.rules_.columns == ["age"]


def test_a_null_parquet_column_is_read_as_missing():
    pl.DataFrame({"age": [1, 2], "note": [None, None]}).write_parquet("t.parquet")
    assert granum.read_table("t.parquet").rows() == [(1, None), (2, None)]


AT_LEAST = "IF x0 is at least 0.7 THEN high +2\nBase points: high +0, low +1."


@pytest.mark.parametrize(
    "container",
    [
        lambda cells: np.float32(cells)[:, None],
        lambda cells: np.float16(cells)[:, None],
        lambda cells: [[np.float32(cell)] for cell in cells],
        lambda cells: pd.DataFrame({"x0": cells}, dtype="float32"),
        lambda cells: pd.DataFrame({"x0": cells}, dtype="Float32"),
        lambda cells: pd.DataFrame({"x0": cells}, dtype="float32[pyarrow]"),
        lambda cells: pl.DataFrame({"x0": cells}, {"x0": pl.Float32}),
        lambda cells: pl.DataFrame({"x0": cells}, {"x0": pl.Float32}).to_arrow(),
    ],
)
def test_a_narrow_float_meets_the_bound_that_it_prints_as(container):
    assert RuleSet.parse(AT_LEAST).predict(container([0.7, 0.69])).tolist() == ["high", "low"]
    named = "IF x0 is 0.7 THEN high +2\nBase points: high +0, low +1.\nColumns: x0 is one of 0.69, 0.7."
    assert RuleSet.parse(named).predict(container([0.7, 0.69])).tolist() == ["high", "low"]


def test_narrow_floats_widen_to_their_shortest_text():
    rng = np.random.default_rng(0)
    drawn = rng.normal(size=20_000) * 10.0 ** rng.integers(-8, 7, 20_000)
    values = np.r_[drawn, drawn.round(2), 0, np.nan, np.inf].astype(np.float32)
    np.testing.assert_array_equal(widen(values), [float(str(value)) for value in values])


@pytest.mark.parametrize("name", ["FuzzyRuleClassifier", "HyperboxClassifier", "NeuroFuzzyClassifier", "FuzzyCMeans"])
@pytest.mark.parametrize("dtype", [float, int])
def test_a_mask_is_missing_values(name, dtype):
    X, y = patients(100)
    values = X[["age", "bmi"]].to_numpy(dtype)
    hidden = np.random.default_rng(0).random(values.shape) < 0.2
    masked, plain = np.ma.array(np.where(hidden, -999, values), mask=hidden), np.where(hidden, np.nan, values)
    answers = [getattr(granum, name)().fit(rows, y).predict(rows) for rows in (masked, plain)]
    np.testing.assert_array_equal(*answers)


def test_a_masked_target_is_missing():
    with pytest.raises(TableError, match="y is empty or NaN in 1 row"):
        FuzzyRuleClassifier().fit([[1], [2], [3]], np.ma.array([0, 1, 9], mask=[0, 0, 1]))


def train(cell, separator=","):
    """Fit by the command and by Python to 200 rows whose risk is high from the 100th on."""
    rows = [f"{cell(at)}{separator}{'high' if at >= 100 else 'low'}" for at in range(200)]
    Path("train.csv").write_text("\n".join([f"value{separator}risk", *rows * 2]))
    run("fit", "train.csv", "--target", "risk", "--output", "m.granum")
    table = granum.read_table("train.csv").sample(fraction=0.9, shuffle=True, seed=0)
    return granum.load("m.granum"), FuzzyRuleClassifier().fit(table.drop("risk"), table["risk"])


def month_first(at):
    return f"{date(2024, 1, 1) + timedelta(at * 9 // 5):%m/%d/%Y}"


KINDS = {
    "month first": (month_first, ","),
    "points": (lambda at: f"{at / 50 + 0.001:.3f}", ","),
    "commas": (lambda at: f"{at / 50 + 0.001:.3f}".replace(".", ","), ";"),
    "kilograms": (lambda at: f"{at} kg", ","),
    "percent": (lambda at: f"{at / 2}%", ","),
    "fractions": (lambda at: f"{at / 200}", ","),
}


@pytest.mark.parametrize(
    ("kind", "new", "expected"),
    [
        ("month first", "value,born\n02/11/2024,25/03/1960", ["low"]),
        ("month first", "value,n\n2024-11-02,1\n2 Feb 2024,2\n11/25/2024,3", ["high", "low", "high"]),
        ("month first", "value,n\n02/11/2024,1\n25/03/2024,2", "'25/03/2024' has the day first.*--day-first"),
        ("points", 'value,visits\n1.125,"1,2"\n3.250,3', ["low", "high"]),
        ("points", "value;n\n1,5;1\n3,25;2", ["low", "high"]),
        ("points", "value;n\n1.125;1\n3,25;2", "'1.125' may have .* also has '3,25'"),
        ("points", "value;n\n1,125;1", "'1,125' may have .*--decimal"),
        ("commas", "value\tn\n1,125\t2.5\n1.125\t3.5", ["low", "high"]),
        ("commas", "value,n\n1.5,1\n3.25,2", ["low", "high"]),
        ("commas", "value,n\n1.125,1\n3.25,2", "'1.125' may have .* learned decimal commas"),
        ("kilograms", "value,n\n20 kg,1\n180kg,2", ["low", "high"]),
        ("kilograms", "value,n\n20,1\n180,2", ["low", "high"]),
        ("kilograms", "value,n\n120 lb,1\n125 lb,2", "'120 lb' is not a number in 'kg'"),
        ("percent", "value,n\n0.5%,1\n0.7%,2", ["low", "low"]),
        ("percent", "value,n\n12,1\n88,2", ["low", "high"]),
        ("percent", "value,n\n0.12,1\n0.88,2", "0.12 may mean 0.12% or 12%"),
        ("fractions", "value,n\n12%,1\n88%,2", "'12%' is not a number without a unit"),
    ],
)
def test_a_later_cell_is_read_as_the_model_says_or_refused(kind, new, expected):
    models = train(*KINDS[kind])
    Path("new.csv").write_text(new)
    Path("rules.txt").write_text(run("rules", "m.granum").stdout)
    if isinstance(expected, str):
        assert re.search(expected, run("predict", "m.granum", "new.csv", status=1).stderr)
        if kind != "points":  # Printed rules do not mention a decimal point, and so take a file's plain commas.
            run("predict", "rules.txt", "new.csv", status=1)
        for model in models:
            with pytest.raises(TableError):
                model.predict(granum.read_table("new.csv"))
        return
    for name in ("m.granum", "rules.txt"):
        assert [row["prediction"] for row in json.loads(run("predict", name, "new.csv", "--json").stdout)] == expected
    if "\t" not in new and "born" not in new:  # Without a model, that column cannot be read.
        for model in models:
            assert model.predict(granum.read_table("new.csv")).tolist() == expected
            assert model.predict(granum.read_table("new.csv").select("value").reverse()).tolist() == expected[::-1]


def test_a_workbooks_percentages_are_not_taken_a_hundred_times_too_small():
    train(*KINDS["percent"])
    pl.DataFrame({"value": [0.12, 0.88, 3.0], "n": 1}).write_excel("new.xlsx", column_formats={"value": "0%"})
    assert "0.12 may mean 0.12% or 12%" in run("predict", "m.granum", "new.xlsx", status=1).stderr


@pytest.mark.parametrize(
    ("kind", "first", "last"), [("month first", "02/11/2024", "25/03/2024"), ("points", "1,125", "3,5")]
)
def test_a_contradiction_in_a_later_batch_refuses_the_file(monkeypatch, kind, first, last):
    train(*KINDS[kind])
    monkeypatch.setattr("granum.tables.files.BATCH_BYTES", 100)
    Path("new.csv").write_text("value\tn\n" + f"{first}\t1\n" * 20 + "\t1\n" * 100 + f"{last}\t1\n" * 20)
    assert last in run("predict", "m.granum", "new.csv", "--output", "out.csv", status=1).stderr
    assert not Path("out.csv").exists()


def test_a_read_frame_keeps_its_units_until_its_numbers_change():
    model = train(*KINDS["kilograms"])[1]
    Path("new.csv").write_text("value,n\n121 lb,1\n331 lb,2\n,3")
    table = granum.read_table("new.csv")
    for same in (table[1:], table.filter(pl.col("n") < 3), table.fill_null(100), pickle.loads(pickle.dumps(table))):
        with pytest.raises(TableError, match="lb' is not a number in 'kg'"):
            model.predict(same)
    assert model.predict(table.with_columns(pl.col("value") * 0.4536))[:2].tolist() == ["low", "high"]


def test_codes_that_look_like_numbers_match_by_both_routes():
    Path("t.csv").write_text("zip,risk\n" + "01234,high\n99501,low\n" * 20)
    run("fit", "t.csv", "--target", "risk", "--type", "zip=category", "--output", "m.granum")
    assert granum.load("m.granum").predict(granum.read_table("t.csv")[:2]).tolist() == ["high", "low"]


def test_unused_cells_come_back_as_written():
    train(*KINDS["points"])
    Path("new.tsv").write_text("value\tanswers\tref\n1,5\t1,10\t0012\n2,5\t1,1\t0013\n")
    rows = json.loads(run("predict", "m.granum", "new.tsv", "--json").stdout)
    assert [(row["value"], row["answers"], row["ref"]) for row in rows] == [(1.5, "1,10", "0012"), (2.5, "1,1", "0013")]
