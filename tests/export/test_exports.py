import sqlite3
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest

import granum
from granum.models.conditions import Missing, OneOf, Ramp
from granum.models.rules import Rule
from tests.export import runners
from tests.helpers import AWKWARD, awkward_patients, patients


@cache
def case(name):
    X, y = patients(300, gaps=0.05)
    rng = np.random.default_rng(0)
    X["seen"] = pd.Timestamp("1999-12-01") + pd.to_timedelta(rng.integers(0, 3000, 300) + 2000 * (y == "ill"), "h")
    X["insured"], number = (y == "ill") ^ (rng.random(300) < 0.2), X.age.fillna(50) * (y == "ill")
    three = np.where(X.age > 65, 7, np.where(y == "ill", -1, 2))
    if name.startswith("awkward"):
        X, y = awkward_patients()
    model, y = {
        "text": (granum.FuzzyRuleClassifier(), y),
        "integers": (granum.FuzzyRuleClassifier(), three),
        "digits": (granum.FuzzyRuleClassifier(), three.astype(str)),
        "truths": (granum.FuzzyRuleClassifier(), y == "ill"),
        "number": (granum.FuzzyRuleRegressor(), number),
        "boxes": (granum.OnlineGFMM(0.3), three),
        "bells": (granum.NeuroFuzzyClassifier(weighted=True, max_steps=30), y),
        "mean": (granum.NeuroFuzzyRegressor(max_steps=30), number),
        "bipolar": (granum.BipolarNeuroFuzzy(), y),
        "clusters": (granum.FuzzyCMeans(3, scale=True), None),
        "awkward": (granum.FuzzyRuleClassifier(), y),
        "awkward boxes": (granum.OnlineGFMM(0.4), y),
        "awkward bells": (granum.NeuroFuzzyClassifier(max_steps=30), y),
        "none": (granum.FuzzyRuleClassifier(), y),
        "by hand": (granum.FuzzyRuleClassifier(), y),
    }[name]
    rules = model.fit(X, y).extract_rules(X, y)
    if name == "none":
        rules = replace(rules, rules=(), encoder=model._encode(X).encoder)
    if name == "by hand":
        conditions = [Missing("pet"), Missing("bmi", True), OneOf("insured", ("True",)), Ramp("seen", 11_000, 10_970.5)]
        rules = replace(
            rules,
            rules=tuple(Rule((one,), at % 2, 400.0 * at + 1) for at, one in enumerate(conditions)),
            encoder=model._encode(X).encoder,
        )
    return rules, runners.hard_cases(rules, X[:150])


@pytest.mark.parametrize("runner", runners.RUNNERS)
@pytest.mark.parametrize(
    "name",
    [
        *"text integers digits truths number boxes bells mean bipolar clusters none awkward".split(),
        "by hand",
        "awkward boxes",
        "awkward bells",
    ],
)
def test_an_export_answers_as_granum_does(name, runner):
    wrong, largest = runners.differences(runner, *case(name))
    assert (wrong, largest < 1e-8) == (0, True)


@pytest.mark.parametrize("runner", [runners.sqlite, runners.duck])
def test_a_query_for_named_columns(runner):
    rules, X = case("awkward boxes")
    assert runners.differences(partial(runner, columns=list(X.columns)), rules, X)[0] == 0


@pytest.mark.parametrize("named", [False, True])
def test_many_rows_keep_their_order(named):
    rules, X = case("text")[0], patients(10_000)[0]
    X = X.assign(bmi=X.bmi + np.linspace(0, 1, len(X)), seen=pd.Timestamp("2000-02-29"), insured=True)
    assert runners.differences(partial(runners.duck, columns=list(X) if named else None), rules, X)[0] == 0


def test_a_table_imported_as_text_and_other_spellings():
    rules, X = case("text")
    X = X.assign(smoker=X.smoker.str.upper() + " ", bmi=X.bmi.map(lambda cell: "" if pd.isna(cell) else str(cell)))
    assert runners.differences(runners.sqlite, rules, X)[1] < 1e-8 > runners.differences(runners.python, rules, X)[1]


def test_a_lacking_column_is_an_error():
    rules, X = case("text")
    with pytest.raises((sqlite3.Error, pd.errors.DatabaseError), match="no such column"):
        runners.sqlite(rules, X.drop(columns="bmi"))
    with pytest.raises(KeyError, match="bmi"):
        runners.python(rules, X.drop(columns="bmi"))


def test_awkward_text_is_in_play():
    rules = case("awkward")[0]
    assert len(rules.columns) >= 3
    assert len(set(rules.encoder[rules.columns[-1]].categories)) == len(AWKWARD)


def test_approximate_rules_say_so():
    exact, rough = case("text")[0], case("boxes")[0]
    for export in (
        lambda exported: exported.to_sql("t"),
        granum.RuleSet.to_python,
        lambda exported: exported.to_onnx().doc_string,
    ):
        assert ("only approximate" in export(rough), "approximate" in export(exact)) == (True, False)
