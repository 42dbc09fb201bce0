import io
import json
import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import granum
from tests.cli.test_commands import run
from tests.helpers import awkward_patients, patients


@pytest.fixture
def table():
    X, y = patients(gaps=0.03)
    X.assign(status=y).to_csv("t.csv", index=False)
    return X.assign(status=y)


def predict(*arguments):
    return pd.read_csv(io.StringIO(run("predict", *arguments).stdout))


def test_abstaining_and_far_rows_are_marked(table):
    summary = json.loads(run("fit", "t.csv", "-t", "status", "--max-error", "0.08", "-o", "m.granum", "--json").stdout)
    assert summary["abstaining"]["error"] == pytest.approx(0.08, abs=0.03)
    table.loc[0, "age"], table.loc[1, ["bmi", "smoker"]], table.loc[2, "age"] = 500, [-40, "pipe"], 85
    table.to_csv("new.csv", index=False)
    found = predict("m.granum", "new.csv")
    assert found.prediction.isna().tolist() == found.abstained.tolist()
    assert found.abstained.mean() == pytest.approx(1 - summary["abstaining"]["answered"], abs=0.1)
    assert found.far_outside.dropna().tolist() == ["age", "bmi | smoker"]
    assert "Far outside the training data in: age" in run("explain", "m.granum", "new.csv", "--row", "1").stdout


def test_screening(table):
    assert (
        "the answer is well"
        in run("fit", "t.csv", "-t", "status", "--sensitivity", "0.97", "--positive", "WELL", "-o", "m.granum").stdout
    )
    found = predict("m.granum", "t.csv")
    assert (found.prediction == "well")[found.status == "well"].mean() == pytest.approx(0.97, abs=0.02)
    assert "share between 0 and 1" in run("fit", "t.csv", "-t", "status", "--sensitivity", "90", status=1).stderr
    assert "is for classes" in run("fit", "t.csv", "-t", "bmi", "--max-error", "0.1", status=1).stderr


def test_edit_refit_and_predict(table):
    run("fit", "t.csv", "-t", "status", "-o", "m.granum")
    text = run("rules", "m.granum").stdout
    Path("r.txt").write_text(text, "utf-16")
    assert predict("r.txt", "t.csv").probability_ill.equals(predict("m.granum", "t.csv").probability_ill)
    Path("r.txt").write_text(text + "IF pet is dog THEN ill +5\n")
    run("refit", "r.txt", "t.csv", "-o", "edited.granum")
    assert abs(granum.load("edited.granum").rules[-1].points) < 0.6


def test_exports_of_a_file_with_awkward_text():
    X, y = awkward_patients()
    X.assign(target=y).to_csv("t.csv", index=False)
    run("fit", "t.csv", "-t", "target", "-o", "m.granum")
    expected = granum.load("m.granum").predict_proba(X)
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("a b", database, index=False)
        found = pd.read_sql(run("export", "m.granum", "--to", "sql", "--table", "a b").stdout, database)
    assert_allclose(found.iloc[:, -3:], expected)
    run("export", "m.granum", "--to", "python", "-o", "model.py")
    assert_allclose(list(runpy.run_path("model.py")["predict"](X.iloc[0].to_dict()).values())[1:], expected[0])
    written = predict("m.granum", "t.csv")
    assert not any(str(cell).startswith("=") for cell in [*written.columns, *written.to_numpy().ravel()])


def test_an_export_of_boxes_says_that_it_approximates(table):
    run("fit", "t.csv", "-t", "status", "--model", "boxes", "-o", "m.granum")
    assert "only approximate" in run("export", "m.granum", "--to", "onnx", "-o", "m.onnx").stderr


@pytest.mark.parametrize("target", ["status", "age"])
def test_compare_uses_the_folds_of_fit(table, target):
    compared = json.loads(run("compare", "t.csv", "-t", target, "--json", "--picture", "p.svg").stdout)["held_out"]
    fitted = json.loads(run("fit", "t.csv", "-t", target, "--json").stdout)["held_out"]
    assert fitted["this_model"].items() < compared["rules"].items()
    assert fitted["gradient_boosting"].items() < compared["gradient_boosting"].items()
    assert 0 < compared["decision_tree"]["conditions"] < compared["gradient_boosting"]["conditions"]
    assert "<svg" in Path("p.svg").read_text()
