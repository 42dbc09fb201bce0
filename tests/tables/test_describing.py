from pathlib import Path

import numpy as np
import polars as pl
import pytest

from granum.tables.describing import describe


def test_each_column_and_decision_is_shown():
    rows = [f"{at},{at % 7 + 0.5} mg,{'ab'[at % 2]},{at % 24}:30,{'?' if at < 4 else at},{at}" for at in range(40)]
    Path("t.csv").write_text("Title\nid,dose,group,seen,age,odd\n" + "\n".join(rows) + " or so 1")
    found = describe("t.csv")
    assert found.columns.drop("label").rows() == [
        ("id", "ignore", "", "", None),
        ("dose", "number", "mg", "0.5 to 6.5", 0),
        ("group", "category", "", "a, b", 0),
        ("seen", "time", "", "00:30 to 23:30", 0),
        ("age", "number", "", "4 to 39", pytest.approx(0.1)),
        ("odd", "unreadable", "", "", None),
    ]
    for part in ("skipped 1 line of title", "'id' is left out", "'39 or so 1' is not a number"):
        assert sum(part in notice for notice in found.notices) == 1
    assert "number in mg" in str(found)


def test_entities_and_leaks_are_pointed_out():
    y = np.random.default_rng(0).choice(["ill", "well"], 120)
    frame = pl.DataFrame({"patient_id": np.arange(120) // 4, "ward": np.char.upper(y), "status": y})
    notices = " ".join(describe(frame, "status").notices)
    assert "'patient_id': its 30 values look like patients" in notices and "'ward' gives the target away" in notices


def test_labelled_rows_without_measurements_are_pointed_out():
    frame = pl.DataFrame({"age": [40, None, 50, None] * 9, "sex": ["f", None] * 18, "y": [None, 0, None, 1] * 9})
    assert "labelled rows have no measurements in 'age', 'sex'" in describe(frame, "y").notices[-1]
    assert len(describe(frame.fill_null(strategy="forward").with_columns(frame["y"]), "y").notices) == 1
