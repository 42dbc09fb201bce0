import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import granum
from granum.cli.main import app
from tests.helpers import patients


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def table():
    X, y = patients(200, gaps=0.03)
    frame = X.assign(status=y.mask(np.arange(200) < 4))
    frame.insert(0, "id", [f"{number:05}" for number in range(200)])
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.fixture
def model(table):
    granum.save(granum.FuzzyRuleClassifier(3).fit(*patients()), "m.granum")
    return granum.load("m.granum")


def test_fit_tells_what_it_did_within_80_columns(table):
    result = run("fit", "t.csv", "--target", "status", "--drop", "pet", "--output", "m.granum")
    assert "196 rows and 3 columns. Kept as unlabelled: 4 rows" in result.stdout
    assert "taken as 2 classes" in result.stdout and "'id' is left out" in result.stderr
    assert run("rules", "m.granum").stdout.split("#")[0] in result.stdout
    assert all(word in result.stdout for word in ("gradient boosting", "always guessing", "AUC", "log loss"))
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_the_task_follows_the_target_unless_stated(table):
    table.assign(grade=table.age // 20).to_csv("t.csv", index=False)
    fits = [["age"], ["grade"], ["grade", "--task", "numbers"]]
    results = [json.loads(run("fit", "t.csv", "--json", "--target", *fit).stdout) for fit in fits]
    assert [result["task"] for result in results] == ["numbers", "classes", "numbers"]
    guessing = {"rmse": table.age.std(ddof=0), "r2": 0, "mae": (table.age - table.age.mean()).abs().mean()}
    assert results[0]["held_out"]["always_guessing"] == pytest.approx(guessing)


def test_the_held_out_score_is_not_fooled_by_copied_rows():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(120, 4)), columns=list("abcd")).assign(y=rng.permutation(120) % 2)
    pd.concat([noise] * 4).to_csv("t.csv", index=False)
    scores = json.loads(run("fit", "t.csv", "--target", "y", "--json").stdout)["held_out"]
    assert scores["this_model"]["accuracy"] < 0.65 and scores["gradient_boosting"]["accuracy"] < 0.65


def test_settings_reach_the_model(table):
    settings = "--set", "max_conditions=2", "--set", "pos_label=well", "--set", 'class_weight={"ill": 3}'
    run("fit", "t.csv", "--target", "status", *settings, "-o", "m.granum")
    model = granum.load("m.granum")
    assert (model.rules_.n_conditions, model.pos_label, model.class_weight) == (2, "well", {"ill": 3})


def test_predict_keeps_the_input_and_agrees_with_python(table, model):
    answers = pd.read_csv(io.StringIO(run("predict", "m.granum", "t.csv").stdout), dtype={"id": str})
    assert list(answers) == [*table, "prediction", "probability_ill", "probability_well", "far_outside"]
    assert answers.id.tolist() == table.id.tolist()
    assert answers.prediction.tolist() == model.predict(table).tolist()
    assert_allclose(answers.filter(like="probability"), model.predict_proba(table))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_predict_from_a_european_file_of_only_the_used_columns(table, model, name):
    table[["smoker", "bmi", "age"]].to_csv("eu.csv", sep=";", decimal=",", index=False)
    run("predict", "m.granum", "eu.csv", "--output", name)
    written = granum.read_table(name)
    assert_allclose(written["bmi"].to_numpy(), table.bmi)
    assert_allclose(written["probability_ill"], model.predict_proba(table)[:, 0])


def test_predict_writes_no_formula(model):
    Path("t.csv").write_text("=x,age,bmi,smoker,prediction\n=1+1,50,-2.5,never,a\n@SUM(A1),50,30,never,-\n")
    lines = run("predict", "m.granum", "t.csv").stdout.splitlines()
    assert lines[0].startswith("'=x,age,bmi,smoker,input_prediction,prediction")
    assert lines[1].startswith("'=1+1,50,-2.5,") and lines[2].startswith("'@SUM(A1),50,30,never,-,")


def test_effects_are_those_of_the_library(table, model):
    frame = model.rules_.effects(table)
    assert json.loads(run("effects", "m.granum", "t.csv", "--json").stdout)["effects"] == frame.to_dicts()
    printed = run("effects", "m.granum", "t.csv").stdout
    assert all(f"{name}: points for ill" in printed for name in model.rules_.columns)
    assert all(f"{points:+z.2f}" in printed for points in frame["points"])


def test_explain_counts_rows_from_one(table, model):
    result = json.loads(run("explain", "m.granum", "t.csv", "--row", "3", "--json").stdout)
    assert result["probabilities"]["ill"] == model.predict_proba(table)[2, 0]
    assert run("explain", "m.granum", "t.csv", "--row", "3").stdout.startswith(f"Row 3: {result['prediction']}")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --target status", "absent.csv: No such file"),
        ("fit t.csv --target stauts", "t.csv has no column 'stauts'"),
        ("fit t.csv --target id --task classes", "too many for classes"),
        ("fit t.csv --target status --task numbers", "column 'status', row 5"),
        ("fit t.csv --target status --set depth=3", "no setting 'depth'"),
        ("fit t.csv --target status --set max_conditions=many", "max_conditions"),
        ("fit t.csv --target status --model forest", "no classifier 'forest'"),
        ("fit t.csv --target status --output t.csv", "also an input"),
        ("predict m.granum t.csv --output ./m.granum", "also an input"),
        ("predict m.granum t.csv --output nowhere/out.csv", "no folder nowhere"),
        ("predict t.csv m.granum", "t.csv is damaged, or is not a granum model"),
        ("explain m.granum t.csv --row 0", "from 1 to 200"),
    ],
)
def test_bad_input_gets_a_message_and_loses_nothing(model, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(*command.split(), status=1)
    assert message in result.stderr and not result.stdout
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["boxes", "entropy-gfmm", "MultiResolutionGFMM"])
def test_a_box_model_through_every_command(table, name):
    result = run("fit", "t.csv", "--target", "status", "--model", name, "--output", "m.granum")
    assert "boxes on" in result.stdout and max(map(len, result.stdout.splitlines())) <= 80
    model = granum.load("m.granum")
    assert run("rules", "m.granum").stdout == f"{model.rules_}\n"
    answers = pd.read_csv(io.StringIO(run("predict", "m.granum", "t.csv").stdout))
    assert answers.prediction.tolist() == model.predict(table).tolist()
    assert run("explain", "m.granum", "t.csv", "--row", "9").stdout.startswith(f"Row 9: {answers.prediction[8]}")
    assert json.loads(run("explain", "m.granum", "t.csv", "--row", "9", "--json").stdout)["reasons"]


def test_demo():
    assert json.loads(run("demo", "--json").stdout)["held_out"]["this_model"]["accuracy"] > 0.94


@pytest.mark.parametrize(
    ("command", "absent"),
    [("--help", "numpy"), ("--version", "numpy"), ("predict m.granum t.csv", "numba"), ("rules m.granum", "numba")],
)
def test_commands_import_only_what_they_need(model, command, absent):
    arguments = [sys.executable, "-X", "importtime", "-m", "granum", *command.split()]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert result.stdout and f" {absent}\n" not in result.stderr


def test_redirected_rules_keep_every_letter():
    frame = pd.DataFrame({"city": ["Łódź", "Oslo", "東京"] * 20, "y": ["zły", "dobry", "dobry"] * 20})
    granum.save(granum.FuzzyRuleClassifier().fit(frame[["city"]], frame.y), "m.granum")
    command, console = [sys.executable, "-m", "granum", "rules", "m.granum"], {"PYTHONIOENCODING": "cp1252"}
    Path("rules.txt").write_bytes(subprocess.run(command, capture_output=True, env=os.environ | console).stdout)
    frame.to_csv("t.csv", index=False)
    rows = json.loads(run("predict", "rules.txt", "t.csv", "--json").stdout)
    assert [row["prediction"] for row in rows] == frame.y.tolist()


def test_a_bug_is_not_blamed_on_the_input(table, monkeypatch):
    assert "max_rule_length" in run("fit", "t.csv", "-t", "status", "--set", "max_rule_length=x", status=1).stderr
    monkeypatch.setattr(granum.FuzzyRuleClassifier, "fit", lambda *_: int("x"))
    with pytest.raises(ValueError, match="invalid literal"):
        run("fit", "t.csv", "--target", "status")
    monkeypatch.delenv("GRANUM_TRACEBACK")
    assert all(word in run("fit", "t.csv", "-t", "status", status=70).stderr for word in ("bug", "GRANUM_TRACEBACK=1"))
