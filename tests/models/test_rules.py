import math
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from granum import FuzzyRuleClassifier, FuzzyRuleRegressor, RuleSet
from granum.models.conditions import Missing, OneOf, Ramp
from granum.models.rules import Rule
from granum.tables.columns import Column
from granum.tables.encoder import Encoder
from granum.tables.targets import Target
from tests.helpers import patients

RULES = RuleSet(
    (
        Rule((Ramp("age", 40, 60, 0.3), OneOf("pet", ("cat", "dog"), unknown=0.6)), 0, 4),
        Rule((Ramp("age", 20, 30, 0.9), Ramp("age", 50, 40, 0.5)), 1, 2),
        Rule((Missing("age"),), 0, 0.5),
    ),
    (0, 1),
    Target("status", np.array(["ill", "well"], object)),
    Encoder((Column("age", "number"), Column("pet", "category", ("cat", "dog", "fish")), Column("bmi", "number"))),
)
CASES = pd.DataFrame({"pet": ["cat", "fish", "hamster", None], "age": [45, 70, 60, None]})
# Worked by hand: the points for ill, less those for well.
MARGINS = [4 * 0.25 - (1 + 2 * 0.5), 0 - 1, 4 * 0.6 - 1, 4 * 0.3 * 0.6 + 0.5 - (1 + 2 * 0.9 * 0.5)]


def test_probabilities_match_a_calculation_by_hand():
    assert_allclose(RULES.predict_proba(CASES)[:, 0], [1 / (1 + math.exp(-margin)) for margin in MARGINS])
    assert RULES.predict(CASES).tolist() == ["well", "well", "ill", "well"]
    assert (len(RULES), RULES.n_conditions, RULES.columns) == (3, 5, ["age", "pet"])


def test_text():
    text = str(RULES.count(CASES, ["ill", "ill", "well", "ill"]))
    assert text.startswith("status: 3 rules, 5 conditions. With no rule firing: well (73%).")
    assert re.search(r"1  IF   age is high \(0 at 40, full at 60\) +unknown: 0.3\n   AND  pet is cat or dog +unk", text)
    assert "age is between (0 at 20, full from 30 to 40, 0 at 50)" in text
    assert re.search(r"THEN ill \+0.5 +1 row, 100% right", text)


def score_from_text(text, row):
    """What a reader with only the printed page and a calculator would do."""
    text = " ".join(text.split())
    bases = re.search(r"Base points: (.*?)\. A rule", text)
    scores = {name: float(base) for name, base in re.findall(r"(\w+) ([-+\d.]+)", bases[1])} if bases else {}
    scores = scores or {"y": float(re.search(r"no rule firing: (-?\d+(\.\d+)?)", text)[1])}
    for conditions, outcome, points in re.findall(r"\d+ IF (.*?) THEN (\w+) ([-+][\d.]+)", text):
        firing = 1.0
        for condition in conditions.split(" AND "):
            condition, _, listed = condition.partition(" unknown: ")
            (name, says), unknowns = condition.split(" is "), iter(listed.split(", "))
            cell, negated, ends = (
                row[name],
                says.startswith(("not ", "neither ")),
                list(map(float, re.findall(r"(?:at|from|to) (-?[\d.]+)", says))),
            )
            if says.endswith("missing"):
                firing *= pd.isna(cell) != negated
                continue
            for zero, full in [ends[:2], ends[::-1][:2]][: len(ends) // 2] or [(None, None)]:
                unknown = float(next(unknowns))
                if pd.isna(cell):
                    firing *= unknown
                else:
                    firing *= min(max((cell - zero) / (full - zero), 0), 1) if ends else (cell in says) != negated
        scores[outcome] += float(points) * firing
    return scores


@pytest.mark.parametrize("seed", range(3))
def test_the_printed_rules_are_the_model(seed):
    X, y = patients(seed=seed, gaps=0.1)
    rows = X.head(60).to_dict("records")
    classifier = FuzzyRuleClassifier().fit(X, y.mask(X.age.between(40, 50), "unsure"))
    odds = np.exp([[score_from_text(str(classifier.rules_), row)[own] for own in classifier.classes_] for row in rows])
    assert_allclose(classifier.predict_proba(X.head(60)), odds / odds.sum(axis=1, keepdims=True))
    regressor = FuzzyRuleRegressor().fit(X, (X.age.fillna(0) - 50).abs().to_numpy() * 10 + 90 * (y == "ill").to_numpy())
    assert_allclose(regressor.predict(X.head(60)), [score_from_text(str(regressor.rules_), row)["y"] for row in rows])


def test_edits_change_text_and_predictions_and_leave_no_stale_count():
    counted = RULES.count(CASES, ["ill"] * 4)
    moved = counted.edit(1, "age", zero=30)
    assert "(0 at 30, full at 60)" in str(moved)
    assert moved.to_frame()["rows"].to_list() == [None, 2, 1]
    assert moved.predict_proba(CASES)[0, 0] == pytest.approx(0.5)
    assert counted.without(2).predict_proba(CASES)[0, 0] == pytest.approx(0.5)
    assert counted.edit(3, points=9).predict(CASES)[3] == "ill"
    assert counted == RULES


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: RULES.without(0), "no rule 0"),
        (lambda: RULES.edit(2, "age", zero=1), "not one condition"),
        (lambda: RULES.edit(1, "age", zero=60), "two different"),
        (lambda: RULES.edit(1, "pet", categories=["cow"]), "not among the categories"),
        (lambda: RULES.edit(1, points=math.nan), "finite"),
    ],
)
def test_bad_edits_are_refused(edit, message):
    with pytest.raises((ValueError, IndexError), match=message):
        edit()


def test_rows_behind_a_rule():
    assert RULES.covered_rows(1, CASES).tolist() == [2]


def test_explanation_adds_up_and_names_what_was_unknown():
    explanation = RULES.explain(CASES)
    signed = pl.when(pl.col("then") == "ill").then("added").otherwise(-pl.col("added"))
    rows = explanation.to_frame().group_by("row").agg(signed.sum(), pl.first("unknown")).sort("row")
    assert_allclose(rows["added"], MARGINS)
    assert rows["unknown"].to_list() == [[], [], ["pet"], ["age", "pet"]]
    assert "Row 2: ill (80%)." in str(explanation)
    assert "0.60  pet is cat or dog: a new category" in str(explanation)


def test_users_text_stays_text():
    column = Column("<b>x</b>", "category", ("a or b", "\x1b[2J"))
    rule = Rule((OneOf(column.name, column.categories),), 0, 1)
    rules = RuleSet((rule,), (0,), Target("<script>"), Encoder((column,)))
    assert "<script>" not in rules._repr_html_() and "&lt;b&gt;x" in rules._repr_html_()
    assert r"is 'a or b' or '\x1b[2J'" in str(rules)
