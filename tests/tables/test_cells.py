"""A cell means the same whatever its container, its neighbours and the route by which it reaches a model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import granum
from granum import FuzzyRuleClassifier, RuleSet, TableError, TableNotice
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
