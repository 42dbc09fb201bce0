"""No rule on a few rows, no model from one wild value, and no answer outside the target's range."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum
from granum import FuzzyRuleClassifier, FuzzyRuleRegressor, RuleSet, TableNotice
from granum.rules.outliers import find_range
from granum.rules.support import least_support


def skewed(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    return X, np.exp(X.a + X.b / 2 + rng.normal(size=n_rows) / 4).to_numpy(copy=True)


def test_least_support():
    assert [least_support(np.zeros(n, int), 0, 1).item() for n in (6, 60, 400, 6400, 10**5)] == [3, 5, 10, 20, 25]
    assert least_support(np.repeat([0, 1, 2], [2, 14, 384]), 3, 1).tolist() == [2, 7, 10]
    assert least_support(np.zeros(800, int), 0, 8).item() == 40


@pytest.mark.parametrize("seed", range(3))
def test_a_few_odd_rows_earn_no_rule(seed):
    X, y = skewed(seed)
    X["kind"] = ["odd"] * 3 + ["x", "y"] * 198 + ["x"]
    X.loc[:2, "c"], y[:3] = 9, y.max()
    rules = FuzzyRuleRegressor(20).fit(X, y).rules_
    assert not rules.covering_under(5) and "odd" not in str(rules)
    assert all(max(part.break_points) < 4 for part in rules.conditions if part.column == "c")


def test_a_class_of_three_rows_keeps_its_rule():
    X, y = skewed(0)
    X.loc[:2, "c"] = 9
    labels = np.where(X.c == 9, "rare", np.where(y > 1, "high", "low"))
    assert FuzzyRuleClassifier().fit(X, labels).predict(X[:3]).tolist() == ["rare"] * 3


def test_the_range_is_rounded_inwards():
    assert find_range(np.array([0.6912, 428088.64])) == (0.7, 428000)
    assert find_range(np.array([-3.14159, 0])) == (-3.141, 0)


def test_a_wild_target_is_named_and_changes_nothing():
    X, y = skewed(0)
    model, wild = FuzzyRuleRegressor(6).fit(X[:-1], y[:-1]), np.append(y[:-1], -99999)
    with pytest.warns(TableNotice, match="-99999 in row 400"):
        assert FuzzyRuleRegressor(6).fit(X, wild).rules_ == model.rules_
    with pytest.warns(TableNotice, match="-99999 in row 400"):
        assert model.rules_.refit(X, wild) == model.rules_.refit(X[:-1], y[:-1])


def test_answers_stay_in_the_targets_range_by_every_route(tmp_path):
    (X, y), unseen = skewed(0), 3 * skewed(1)[0]
    y = np.minimum(np.maximum(X.a + X.b + X.c, 0.02), 2).to_numpy()
    model = FuzzyRuleRegressor(3).fit(X, y)
    answers = model.predict(unseen)
    assert (answers.min(), answers.max()) == (0.02, 2)
    granum.save(model, tmp_path / "m.granum")
    exec(model.rules_.to_python(), exported := {})
    assert_allclose([exported["predict"](row)["prediction"] for row in unseen.to_dict("records")], answers)
    for other in granum.load(tmp_path / "m.granum"), RuleSet.parse(str(model.rules_)):
        assert_array_equal(other.predict(unseen), answers)
    assert "Held to the range" in str(model.explain(unseen.iloc[[answers.argmin()]]))
    assert model.rules_.refit(X, 10 * y).answer_range == (0.2, 20)


def test_importances_are_the_shares_of_a_linear_models_slopes(tmp_path):
    X = np.random.default_rng(0).random((600, 4))
    model = FuzzyRuleRegressor(4).fit(X, X @ [3, 0, -1, 0])
    assert_allclose(model.feature_importances_, [0.75, 0, 0.25, 0], atol=0.02)
    granum.save(model, tmp_path / "m.granum")
    assert_array_equal(granum.load(tmp_path / "m.granum").feature_importances_, model.feature_importances_)
