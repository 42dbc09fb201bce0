from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from granum import FuzzyRuleClassifier, TableError, TableNotice
from granum.tables.encoder import encode
from granum.tables.table import as_table
from tests.helpers import patients

COLUMNS = {
    "n": [1.5, None, 3.0],
    "word": ["b", "a", None],
    "flag": [True, False, True],
    "day": [date(1970, 1, 3), None, date(1969, 12, 31)],
}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes().astype({"word": "category", "day": "datetime64[s]"}),
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        np.array(list(COLUMNS.values()), object).T,
    ],
    ids=["pandas", "pandas typed", "polars", "arrow", "numpy"],
)
def test_every_container_encodes_alike(frame):
    data = encode(as_table(frame))
    assert [column.kind for column in data.encoder.columns] == ["number", "category", "category", "date"]
    assert_array_equal(data.matrix, [[1.5, 1, 1, 2], [np.nan, 0, 0, np.nan], [3, np.nan, 1, -1]])


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("patient_id", np.arange(400) * 7 + 1000, "identifier"),
        ("code", [f"P-{number}" for number in range(400)], "identifier"),
        ("notes", [f"seen on ward {number % 300} and sent home" for number in range(400)], "free text"),
        ("blank", np.nan, "empty"),
    ],
)
def test_columns_that_describe_nothing_are_left_out(name, cells, reason):
    X = patients()[0].assign(**{name: cells})
    with pytest.warns(TableNotice, match=f"'{name}' is left out.*{reason}"):
        assert encode(as_table(X)).encoder[name].kind == "ignore"


def test_intervals_are_categories_and_lists_are_refused():
    assert encode(as_table(pd.DataFrame({"band": pd.cut([1, 7], [0, 5, 9])}))).encoder["band"].categories == (
        "(0, 5]",
        "(5, 9]",
    )
    with pytest.raises(TypeError, match="column 'tags'"):
        encode(as_table(pd.DataFrame({"tags": [["a"], []]})))


def test_distinct_whole_measurements_are_kept():
    X = pd.DataFrame({"income": np.random.default_rng(0).permutation(400) * 131, "lipid": np.arange(400)})
    assert [column.kind for column in encode(as_table(X)).encoder.columns] == ["number", "number"]


@pytest.mark.parametrize("leak", [lambda y: y.str.upper(), lambda y: (y == "ill") * 10 + np.linspace(0, 9, len(y))])
def test_a_column_that_gives_the_target_away_is_pointed_out(leak):
    X, y = patients()
    with pytest.warns(TableNotice, match="'ward' gives the target away") as notices:
        FuzzyRuleClassifier().fit(X.assign(ward=leak(y)), y)
    assert len(notices) == 1


def test_dates_print_as_dates():
    days = [date(2020, 1, 1) + timedelta(number) for number in np.random.default_rng(0).integers(0, 999, 300).tolist()]
    late = [(day > date(2021, 6, 1)) != (row % 10 == 0) for row, day in enumerate(days)]
    model = FuzzyRuleClassifier(1).fit(pd.DataFrame({"seen": list(map(str, days))}), late)
    assert "(0 at 2021-0" in str(model.rules_)
    assert model.predict(pl.DataFrame({"seen": [date(2020, 5, 1), date(2022, 5, 1)]})).tolist() == [False, True]


def test_later_tables_are_read_with_the_saved_types():
    encoder = encode(as_table(pd.DataFrame({"grade": ["1", "2", "x", "y"], "dose": [1.5, 2, 3, 4]}))).encoder
    cells = encoder.read(pl.DataFrame({"Dose ": ["2,5", "n/a"], "grade": [2.0, 1.0]}), ["grade", "dose"])
    assert_array_equal(cells.columns["grade"], [1, 0])
    assert_array_equal(cells.columns["dose"], [2.5, np.nan])
    with pytest.raises(TableError, match="column 'dose', row 2: 'high' is not a number"):
        encoder.read(pd.DataFrame({"dose": ["2", "high"]}), ["dose"])
    with pytest.raises(TableError, match="no column 'dose'"):
        encoder.read(pd.DataFrame({"grade": ["2"]}), ["dose"])
