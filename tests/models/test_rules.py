import math
import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from granum import FuzzyRuleClassifier, FuzzyRuleRegressor, RuleSet, load, save
from granum.models.conditions import Missing, OneOf, Ramp
from granum.models.rules import Rule
from granum.models.text import show_share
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
LABELS = ["ill", "ill", "well", "ill"]
# Worked by hand: the points for ill, less those for well.
MARGINS = [4 * 0.25 - (1 + 2 * 0.5), 0 - 1, 4 * 0.6 - 1, 4 * 0.3 * 0.6 + 0.5 - (1 + 2 * 0.9 * 0.5)]


def test_probabilities_match_a_calculation_by_hand():
    assert_allclose(RULES.predict_proba(CASES)[:, 0], [1 / (1 + math.exp(-margin)) for margin in MARGINS])
    assert RULES.predict(CASES).tolist() == ["well", "well", "ill", "well"]
    assert (len(RULES), RULES.n_conditions, RULES.columns) == (3, 5, ["age", "pet"])


SIGNED_TEXT = """\
status: 3 rules, 5 conditions. Their points give the probability that status is
  ill, as it is in 75% of all 4 rows.

Start: ill -1

                                                                      rows   ill
                                                          all rows       4   75%
1  IF  age is high (0 at 40, full at 60)
   AND pet is cat or dog                             THEN ill +4         0     -
2  IF  age is between (0 at 20, full from 30 to 40, 0 at 50)
                                                     THEN ill -2         1  100%
3  IF  age is missing                                THEN ill +0.5       1  100%

Total points    -3   -2   -1    0   +1   +2   +3   +4
Probability   4.7%  12%  27%  50%  73%  88%  95%  98%
"""


def test_two_classes_print_one_signed_score():
    signed = RULES.count(CASES, LABELS).signed("ill")
    assert str(signed).startswith(SIGNED_TEXT)
    assert signed.counts == signed.count(CASES, LABELS).counts
    assert_allclose(signed.predict_proba(CASES), RULES.predict_proba(CASES))
    assert signed.signed("well").signed("ill") == signed


def test_more_classes_print_each_share_beside_its_base_rate():
    rules = RuleSet.parse("IF age is at least 50 THEN a +1\nStart: a +0, b +0, c +0").count(CASES, list("bacc"))
    assert re.search(r"rows +share +overall\n.*THEN a \+1 +2 +50% +25%\n", str(rules))


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (0.0004, "0.04%"), (0.052, "5.2%"), (0.28, "28%"), (0.9996, "99.96%"), (1, "100%")]
)
def test_a_share_is_none_or_all_only_if_it_is(share, text):
    assert show_share(share) == text


def test_the_overall_mean_is_withheld_if_it_would_give_away_a_few_rows():
    rules, x = RuleSet.parse("IF x is at least 2 THEN y +1\nStart: 0"), np.arange(20.0)
    for lowest, is_shown in (0, False), (-9, True):
        counted = rules.count(lowest + x[:, None], x)
        save(counted, "m.granum")
        assert ("all rows" in str(counted)) == (((), 0) in load("m.granum").counts) == is_shown


def test_a_condition_that_most_rows_meet_is_named_by_the_others():
    text = str(RULES.edit(1, "age", unknown=0.9))
    assert "age is not low (0 at 40, full at 60)" in text
    with pytest.raises(ValueError, match="say the opposite"):
        RuleSet.parse(text.replace("not low", "not high"))


def score_from_text(text, row):
    """What a reader with only the printed page and a calculator would do."""
    text = re.sub(r"(?<=\d),(?=\d{3})", "", " ".join(text.split()))
    start = re.search(r"Start: (.*?) rows", text)[1]
    scores = {name or "y": float(base) for name, base in re.findall(r"(?:(\w+) )?([-+]?[\d.]+)", start)}
    for number, conditions, outcome, points in re.findall(r"(\d+) IF (.*?) THEN (\w+) ([-+][\d.]+)", text):
        entry = re.search(rf"rule {number}: (.*?)(;|\. )", text)
        firing, unknowns = 1.0, iter(re.findall(r" ([\d.]+)", entry[1] if entry else ""))
        for condition in conditions.split(" AND "):
            name, says = condition.split(" is ")
            cell, negated = row[name], says.startswith(("not ", "neither "))
            ends = list(map(float, re.findall(r"(?:at|from|to) (-?[\d.]+)", says)))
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
    if held := re.search(r"Answers: held from (\S+) to (\S+)\. ", text):
        scores["y"] = min(max(scores["y"], float(held[1])), float(held[2]))
    return scores


@pytest.mark.parametrize("seed", range(3))
def test_the_printed_rules_are_the_model(seed):
    X, y = patients(seed=seed, gaps=0.1)
    rows = X.head(60).to_dict("records")
    classifier = FuzzyRuleClassifier().fit(X, y.mask(X.age.between(40, 50), "unsure"))
    odds = np.exp([[score_from_text(str(classifier.rules_), row)[own] for own in classifier.classes_] for row in rows])
    assert_allclose(classifier.predict_proba(X.head(60)), odds / odds.sum(axis=1, keepdims=True))
    binary = FuzzyRuleClassifier().fit(X, y)
    totals = np.array([score_from_text(str(binary.rules_), row)["ill"] for row in rows])
    assert_allclose(binary.predict_proba(X.head(60))[:, 0], 1 / (1 + np.exp(-totals)))
    regressor = FuzzyRuleRegressor().fit(X, (X.age.fillna(0) - 50).abs().to_numpy() * 10 + 90 * (y == "ill").to_numpy())
    assert_allclose(regressor.predict(X.head(60)), [score_from_text(str(regressor.rules_), row)["y"] for row in rows])


def test_edits_change_text_and_predictions_and_leave_no_stale_count():
    counted = RULES.count(CASES, ["ill"] * 4)
    moved = counted.edit(1, "age", zero=30)
    assert "(0 at 30, full at 60)" in str(moved)
    assert moved.to_frame()["rows"].to_list() == [None, 1, 1]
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


def test_rows_meet_a_rule_only_by_their_own_values():
    cases = pd.DataFrame({"pet": ["cat", "hamster", None, "fish", "dog"], "age": [50, 60, 60, 60, None]})
    assert RULES.edit(1, "age", unknown=1).covered_rows(1, cases).tolist() == [0]
    assert RULES.edit(1, "pet", negated=True, unknown=0.1).covered_rows(1, cases).tolist() == [1, 3]
    assert RULES.covered_rows(3, cases).tolist() == [4]


def test_explanation_adds_up_and_names_what_was_unknown():
    explanation = RULES.explain(CASES)
    signed = pl.when(pl.col("then") == "ill").then("added").otherwise(-pl.col("added"))
    rows = explanation.to_frame().group_by("row").agg(signed.sum(), pl.first("unknown")).sort("row")
    assert_allclose(rows["added"], MARGINS)
    assert rows["unknown"].to_list() == [[], [], ["pet"], ["age", "pet"]]
    assert "Row 2: ill (80%)." in str(explanation)
    assert "pet is hamster (a new category), which counts as cat or dog to degree 0.6" in str(explanation)
    assert "age is 45, which is high (0 at 40, full at 60) to degree 0.25" in str(explanation)
    assert "Other values: age is 70; pet is fish." in str(explanation)
    assert explanation.values(2) == {"age": 60, "pet": "hamster"}


@pytest.mark.parametrize("decision", ["sum", "mean"])
def test_the_printed_amounts_of_an_explanation_add_up_to_its_answer(decision):
    rng, names = np.random.default_rng(0), list("abcdef")
    listed = tuple(Rule((Ramp(name, 0, 7),), 0, float(rng.integers(-30_000, 30_000))) for name in names)
    encoder = Encoder(tuple(Column(name, "number") for name in names))
    rules = RuleSet(listed, (125.0,), Target("price"), encoder, decision=decision)
    for row in rng.integers(0, 8, (30, 1, 6)):
        text = str(rules.explain(row)).replace(",", "")
        *parts, total = map(Decimal, re.findall(r"(?m)  ([-+][\d.]+)$", text))
        assert sum(parts) == total == Decimal(re.match(r"Row 0: price is (\S+)\.", text)[1])
        assert float(total) == pytest.approx(rules.predict(row)[0], abs=0.051)


def test_net_effects_are_the_partial_dependence():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(10, 80, 50), "pet": rng.choice(["cat", "dog", "fish"], 50)})

    def mean_lead(table):
        return np.diff(np.log(RULES.predict_proba(table))).mean()

    effects = RULES.effects(X)
    assert effects["value"].to_list() == [*"20 30 40 50 60".split(), None, "cat", "dog", "fish", None]
    for column, value, number, outcome, points in effects.rows():
        changed = X.assign(**{column: value if number is None else number})
        assert (outcome, points) == ("well", pytest.approx(mean_lead(changed) - mean_lead(X)))
    with pytest.raises(ValueError, match="only where points add up"):
        replace(RULES, decision="best").effects(X)


def test_an_ordered_column_has_an_effect_at_every_level():
    text = "IF pain is high (0 at none, full at bad) THEN y +4\nStart: 0\n"
    text += "Columns: pain is ordered as none, mild, bad, worst."
    effects = RuleSet.parse(text).effects([["none"]]).select("value", "points")
    assert effects.rows() == [("none", 0), ("mild", 2), ("bad", 4), ("worst", 4), (None, 2)]


def test_users_text_stays_text():
    column = Column("<b>x</b>", "category", ("a or b", "\x1b[2J"))
    rule = Rule((OneOf(column.name, column.categories),), 0, 1)
    rules = RuleSet((rule,), (0,), Target("<script>"), Encoder((column,)))
    assert "<script>" not in rules._repr_html_() and "&lt;b&gt;x" in rules._repr_html_()
    assert r"is 'a or b' or '\x1b[2J'" in str(rules)
