from pathlib import Path

import pytest

import granum
from tests.cli.test_commands import run
from tests.helpers import patients


@pytest.fixture
def fit():
    X, y = patients(200)
    X.assign(status=y, pain=X.age.map(lambda age: ["none", "mild", "severe"][int(age > 40) + int(age > 60)])).to_csv(
        "t.csv", index=False
    )
    return "fit", "t.csv", "--target", "status", "--output", "m.granum"


@pytest.mark.parametrize(("positive", "way"), [([], -1), (["--positive", "well"], 1)])
def test_directions_are_of_the_positive_class(fit, positive, way):
    shown = run(
        *fit,
        "--drop",
        "age",
        "--levels",
        "pain=none,mild,severe",
        "--increasing",
        "pain",
        "--decreasing",
        "BMI",
        *positive,
    )
    assert "Increasing: pain." in shown.stdout and "Decreasing: bmi." in shown.stdout
    rules = granum.load("m.granum").rules_
    assert rules.monotonic_cst == {"pain": way, "bmi": -way}
    assert ("pain" in rules.columns) == ("bmi" not in rules.columns) == (not positive)


def test_fixed_conditions_get_a_held_out_score(fit):
    Path("mine.txt").write_text("IF age is at least 50 THEN ill +9\nStart: ill +0, well +0")
    assert "AUC" in run(*fit, "--start", "mine.txt", "--set", "max_conditions=0").stdout
    (rule,) = granum.load("m.granum").rules_
    assert rule.conditions[0].lower == 50 and 0 < rule.points < 4


def test_bad_guidance(fit):
    assert "are for --model rules" in run(*fit, "--model", "boxes", "--increasing", "age", status=1).stderr
    assert "cannot be both" in run(*fit, "--increasing", "age", "--decreasing", "age", status=1).stderr
