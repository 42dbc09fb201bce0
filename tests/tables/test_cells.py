"""A cell means the same whatever its container, its neighbours and the route by which it reaches a model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import granum
from granum import FuzzyRuleClassifier, RuleSet, TableError, TableNotice
from granum.tables.numbers import widen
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
