"""The name of a category of a few rows leaves a model, unless a rule names it."""

from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_regressor

import granum
from granum import FuzzyRuleClassifier, RuleSet
from tests.helpers import patients, true_risk
from tests.test_user_cases import EVERY, make

X, Y = patients(300)
X = X.assign(smoker=X.smoker.mask(X.index == 7, "Ann Smith"), pet=X.pet.mask(X.index < 2, "Ann Smith"))
WITHOUT_ROWS = "FuzzyRuleClassifier FuzzyRuleRegressor Abstaining NeuroFuzzyClassifier NeuroFuzzyRegressor".split()
WITHOUT_ROWS += "BipolarNeuroFuzzy PerceptionClassifier LiverCDS FuzzyCMeans FuzzySOM".split()


def saved(model):
    granum.save(model, "m.granum")
    return ZipFile("m.granum").read("model.json").decode()


@pytest.mark.parametrize("name", EVERY)
def test_a_rare_name_is_nowhere(name):
    y = true_risk(X) if is_regressor(make(name)) else Y
    model = make(name).fit(X, y)
    rules = model.extract_rules(X, y)
    named = any("Ann Smith" in getattr(condition, "categories", ()) for rule in rules for condition in rule.conditions)
    for text in (str(rules), saved(rules), rules.to_sql("t"), rules.to_python()):
        assert ("smith" in text.lower()) == named
    if name in WITHOUT_ROWS:
        assert ("Ann Smith" in saved(model)) == named
    if rules.agreement is not None and not is_regressor(model):
        assert rules.agreement == pytest.approx(np.mean(rules.predict(X) == model.predict(X)))


def test_a_refit_does_not_take_a_rare_name_in():
    rules = FuzzyRuleClassifier().fit(*patients()).rules_.refit(X, Y)
    assert "smoker" in rules.columns and "Ann Smith" not in saved(rules)


def test_forgotten_categories_keep_their_answers():
    shops = pd.DataFrame({"shop": ["main"] * 60 + [f"stall {at % 20}" for at in range(60)]})
    y = np.repeat(["big", "small"], 60)
    model = FuzzyRuleClassifier().fit(shops, y)
    assert "stall" not in saved(model) and model.predict_proba(shops)[np.arange(120), np.repeat([0, 1], 60)].min() > 0.9
    assert_allclose(RuleSet.parse(str(model.rules_)).predict_proba(shops), model.predict_proba(shops))


def test_a_tiny_table_is_still_learned():
    colours, y = pd.DataFrame({"colour": ["red", "blue"] * 4}), ["stop", "go"] * 4
    for model in (FuzzyRuleClassifier(), granum.NeuroFuzzyClassifier(), granum.PerceptionClassifier()):
        assert model.fit(colours, y).score(colours, y) == 1
