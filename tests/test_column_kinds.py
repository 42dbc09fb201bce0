"""Levels, times and sentinels reach every learner, command and stored form."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_regressor
from typer.testing import CliRunner

import granum
from granum.cli.main import app
from tests.cli.test_commands import run

PAINS = ["none", "a little", "1 to 2 days, or so", "bad", "worst"]


def visits(n_rows=150):
    rng = np.random.default_rng(0)
    pain, minutes, lab = rng.integers(0, 5, n_rows), rng.integers(0, 1440, n_rows), rng.normal(size=n_rows).round(2)
    X = pd.DataFrame(
        {
            "pain": pd.Categorical.from_codes(pain, PAINS, ordered=True),
            "arrival": [f"{at // 60:02}:{at % 60:02}" for at in minutes],
            "lab": np.where(np.arange(n_rows) % 10, lab, -999),
        }
    )
    return X, pain / 2 + minutes / 720 + lab / 2


@pytest.mark.parametrize(
    "name",
    "FuzzyRuleClassifier FuzzyRuleRegressor HyperboxClassifier OnlineGFMM BoxClustering NeuroFuzzyClassifier "
    "BipolarNeuroFuzzy PerceptionClassifier FuzzyCMeans FuzzySOM".split(),
)
def test_a_learners_rules_name_levels_and_times_and_read_back(name):
    (X, score), model = visits(), getattr(granum, name)()
    y = score if is_regressor(model) else np.where(score > 2, "long", "short")
    rules = model.fit(X, y).extract_rules(X, y)
    text = " ".join(str(rules).split())
    assert "pain is ordered as none, a little" in text or "arrival is a time" in text
    assert "at -999" not in text and "from -999" not in text
    assert_array_equal(granum.RuleSet.parse(str(rules)).predict(X), rules.predict(X))
    granum.save(model, "m.granum")
    assert_array_equal(granum.load("m.granum").predict(X.astype(str)), model.predict(X.replace(-999.0, np.nan)))


def test_levels_and_times_can_be_written_by_hand():
    text = (
        "IF pain is high (0 at Mild, full at severe) AND seen is at least 17:30 THEN y +4\n"
        "y: 1 rule. With no rule firing: 0.\nColumns: pain is ordered as none, mild, moderate, severe."
    )
    rows = pd.DataFrame({"pain": ["moderate", "severe", "severe"], "seen": ["18:00", "17:30", "9:00"]})
    assert_allclose(granum.RuleSet.parse(text).predict(rows), [2, 4, 0])
    with pytest.raises(granum.InputError, match="'awful' is no level of 'pain'"):
        granum.RuleSet.parse(text.replace("Mild", "awful"))


def test_the_commands_take_levels_and_standard_input_and_write_json_lines():
    X, score = visits()
    text = X.assign(wait=np.where(score > 2, "long", "short")).to_csv(index=False)
    Path("t.csv").write_text("Exported,from,the,ward\n" + text)
    options = ["--skip-rows", "1", "--levels", 'pain=none,a little,"1 to 2 days, or so",bad,worst']
    described = json.loads(run("describe", "t.csv", *options, "--json").stdout)
    assert [column["type"] for column in described["columns"]] == ["ordered", "time", "number", "category"]
    run("fit", "t.csv", "-t", "wait", "-o", "m.granum", *options)
    assert granum.load("m.granum").rules_.encoder["pain"].levels == tuple(PAINS)
    for command in (["predict", "m.granum", "-", "-o", "out.jsonl"], ["fit", "-", "-t", "wait", "-o", "m.granum"]):
        assert CliRunner().invoke(app, command, input=text, catch_exceptions=False).exit_code == 0
    assert granum.read_table("out.jsonl")["prediction"].len() == len(Path("out.jsonl").read_text().splitlines()) == 150


@pytest.mark.parametrize("options", [[], ["--task", "classes"], ["--type", "icd=category"]])
def test_classes_that_are_codes_keep_their_spelling(options):
    Path("t.csv").write_text("x,icd\n" + "0,250.1\n1,250.10\n2,007\n" * 10)
    run("fit", "t.csv", "-t", "icd", "-o", "m.granum", *options)
    assert granum.load("m.granum").classes_.tolist() == ["007", "250.1", "250.10"]


def test_a_report_shows_variable_labels():
    frame = pd.DataFrame({"q1": np.arange(40.0) % 9, "y": np.arange(40) % 9 > 4}).astype(float)
    pyreadstat.write_sav(frame, "t.sav", column_labels={"q1": "Pain <at> rest"})
    run("fit", "t.sav", "-t", "y", "--report", "r.html")
    assert "q1 (Pain &lt;at&gt; rest)" in Path("r.html").read_text("utf-8")


def test_a_picture_has_levels_and_times_on_its_axes():
    X, score = visits()
    ax = granum.plots.boxes(granum.OnlineGFMM(theta=0.5).fit(X[["pain", "arrival"]], score > 2))
    assert {"none", "worst"} <= {tick.get_text() for tick in ax.get_xticklabels()}
    assert "00:00" in {tick.get_text() for tick in ax.get_yticklabels()}


def test_a_file_of_format_2_still_opens():
    rules = granum.load(Path(__file__).parent / "storage" / "format-2.granum")
    rows = pd.DataFrame({"pain": ["mild", "severe"], "seen": ["18:00", "20:00"], "born": ["20-01-15", "07-01-15"]})
    assert_allclose(rules.predict(rows.assign(lab=[-999, 3])), [0.5 + 2 * 0.25 + 8, 1 + 2 * 0.75 + 4])


def test_a_file_of_format_1_keeps_its_century():
    columns = granum.load(Path(__file__).parent / "storage" / "format-1.granum").rules_.encoder.columns
    assert {(c.first_year, c.year_first, c.levels, c.missing) for c in columns} == {(1930, False, (), ())}
