import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris, make_classification, make_friedman1
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from granum import FuzzyRuleClassifier, FuzzyRuleRegressor, TableError, TableNotice
from granum.models.conditions import Missing, Ramp
from tests.helpers import patients, true_risk

REPEATED_ROWS = "Weights are relative, and the number of rows sets the price of a condition and the teacher's draws."


@parametrize_with_checks(
    [FuzzyRuleClassifier(), FuzzyRuleRegressor()],
    expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": REPEATED_ROWS},
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def model():
    return FuzzyRuleClassifier().fit(*patients())


def test_it_finds_the_true_causes(model):
    assert {own.column for rule in model.rules_ for own in rule.conditions} >= {"age", "bmi", "smoker"}
    assert set(model.feature_names_in_[np.argsort(model.feature_importances_)[-3:]]) == {"age", "bmi", "smoker"}
    assert "smoker is current" in str(model.rules_)
    X, y = patients(5000, seed=1)
    assert model.score(X, y) > np.mean((true_risk(X) > 0) == (y == "ill")) - 0.025


@pytest.mark.parametrize("labels", [("ill", "well"), (-1, 1), (False, True), (2.0, 7.0)])
def test_labels_come_back_as_given(labels):
    X, y = patients(150)
    y = [labels[status == "ill"] for status in y]
    fitted = FuzzyRuleClassifier().fit(X, y)
    assert {(label, type(label)) for label in fitted.predict(X).tolist()} == {(own, type(own)) for own in labels}
    assert fitted.score(X, y) > 0.8


@pytest.mark.parametrize(
    ("y", "message"),
    [([0.2, 0.7, 1.5], "FuzzyRuleRegressor"), (["a", None, "b"], "first in row 2"), (["a", 1, "b"], "mixes text")],
)
def test_bad_labels(y, message):
    with pytest.raises(TableError, match=message):
        FuzzyRuleClassifier().fit([[1], [2], [3]], y)


def test_columns_are_matched_by_name_and_only_the_used_are_needed():
    model = FuzzyRuleClassifier(3).fit(*patients())
    X, _ = patients(50, seed=2)
    assert_array_equal(model.predict_proba(X[["smoker", "bmi", "age"]]), model.predict_proba(X))
    with pytest.raises(TableError, match="no column 'bmi'"):
        model.predict(X.drop(columns="bmi"))


def test_a_new_category_is_an_unknown_cell(model):
    X, _ = patients(20)
    with pytest.warns(TableNotice, match="'pipe'"):
        assert_array_equal(model.predict_proba(X.assign(smoker="pipe")), model.predict_proba(X.assign(smoker=None)))


def test_a_gap_can_be_the_signal():
    X, y = patients()
    X["bmi"] = X.bmi.mask((y == "ill") & (np.arange(len(y)) % 4 > 0))
    assert Missing("bmi") in [own for rule in FuzzyRuleClassifier().fit(X, y).rules_ for own in rule.conditions]


@pytest.mark.parametrize("seed", range(4))
def test_finished_rules_are_fit_to_sign(seed):
    X, y = patients(seed=seed, gaps=0.05)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    rules = FuzzyRuleClassifier().fit(X, y, weights).rules_
    for number, rule in enumerate(rules, 1):
        assert rule.points == round(rule.points, 1) != 0
        assert rules.target.classes[rule.outcome] == "ill"
        covered = y[rules.covered_rows(number, X)]
        assert rules.count_of(rule) == (len(covered), (covered == rules.target.classes[rule.outcome]).sum())
        for ramp in (own for own in rule.conditions if isinstance(own, Ramp)):
            cells, decimals = X[ramp.column].dropna(), {"age": 0, "bmi": 1}[ramp.column]
            assert all(cells.min() <= end == round(end, decimals) <= cells.max() for end in (ramp.zero, ramp.full))
            degrees = ((cells - ramp.zero) / (ramp.full - ramp.zero)).clip(0, 1)
            assert ramp.unknown == pytest.approx(np.average(degrees, weights=weights[cells.index]), abs=0.0051)
    assert len({frozenset(rule.conditions) for rule in rules}) == len(rules)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_lone_condition_speaks_of_the_rarer_side(sign):
    x = np.arange(500.0)
    rules = FuzzyRuleClassifier(1).fit(sign * x[:, None], x < 400).rules_
    assert len(rules.covered_rows(1, sign * x[:, None])) == pytest.approx(100, abs=10)


def test_all_points_are_for_the_named_class(model):
    X, y = patients()
    turned = FuzzyRuleClassifier(pos_label="well").fit(X, y)
    assert (model.rules_.scored_class, turned.rules_.scored_class, turned.rules_.refit(X, y).scored_class) == (0, 1, 1)
    assert np.abs(turned.predict_proba(X) - model.predict_proba(X)).max() < 0.05


@pytest.mark.parametrize(("budget", "longest"), [(1, 3), (5, 1), (12, 2)])
def test_limits_hold(budget, longest):
    rules = FuzzyRuleClassifier(budget, longest).fit(*make_classification(600, n_informative=8, random_state=0)).rules_
    assert 0 < rules.n_conditions <= budget
    assert max(len(rule.conditions) for rule in rules) <= longest


def test_balanced_weights_keep_a_rule_for_a_rare_class():
    X, y = np.random.default_rng(0).normal(size=(100, 3)), np.array(["ill"] * 5 + ["well"] * 95)
    X[:5, 0] += 2
    assert (FuzzyRuleClassifier(class_weight="balanced").fit(X, y).predict(X[:5]) == "ill").sum() >= 4


def test_weights_are_relative_and_a_zero_removes_the_row(model):
    X, y = patients()
    junk = X.head(30).assign(age=900, smoker="junk")
    weighted = FuzzyRuleClassifier().fit(pd.concat([junk, X]), pd.concat([y.head(30), y]), [0] * 30 + [1024] * 400)
    assert weighted.rules_ == model.rules_


def test_the_order_of_columns_does_not_matter(model):
    X, y = patients()
    assert FuzzyRuleClassifier().fit(X.iloc[:, ::-1], y).rules_.rules == model.rules_.rules


def test_a_second_fit_starts_afresh_and_changes_no_input(model):
    X, y = patients()
    again = FuzzyRuleClassifier().fit(X, y[::-1]).fit(X, y)
    assert again.rules_ == model.rules_ == pickle.loads(pickle.dumps(model)).rules_
    assert X.equals(patients()[0])


def test_noise_earns_next_to_no_rules():
    rng = np.random.default_rng(0)
    tables = [(rng.normal(size=(300, 8)), rng.normal(size=300)) for _ in range(5)]
    assert np.mean([FuzzyRuleRegressor().fit(X, y).rules_.n_conditions for X, y in tables]) < 1
    assert np.mean([FuzzyRuleClassifier().fit(X, y > 0).rules_.n_conditions for X, y in tables]) < 1


def test_a_wide_table_does_as_well_as_a_small_tree():
    X, y = make_classification(2300, 200, n_informative=5, n_redundant=0, random_state=0)
    rules, tree = FuzzyRuleClassifier(), DecisionTreeClassifier(max_depth=3, random_state=0)
    assert rules.fit(X[:300], y[:300]).score(X[300:], y[300:]) >= tree.fit(X[:300], y[:300]).score(X[300:], y[300:])


def test_exclusive_or():
    X = np.random.default_rng(0).uniform(-1, 1, (1600, 6))
    y = X[:, 2] * X[:, 4] > 0
    assert FuzzyRuleClassifier().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.93


def test_sorted_rows_a_constant_column_and_a_class_of_one():
    X, y = load_iris(return_X_y=True)
    X, y = np.c_[np.r_[X, [[9, 9, 9, 9]]], np.ones(151)], np.r_[y, 3]
    assert FuzzyRuleClassifier().fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e15, 0), (1, 1e9)])
def test_any_scale(scale, shift):
    X, y = make_friedman1(500, 5, random_state=0)
    assert (
        FuzzyRuleRegressor().fit(X * scale + shift, y * scale + shift).score(X * scale + shift, y * scale + shift)
        > 0.93
    )


def test_one_wild_cell_does_not_spoil_its_column(model):
    X, y = patients()
    X.loc[0, "bmi"] = 99_999_999
    unseen = patients(3000, seed=1)
    assert FuzzyRuleClassifier().fit(X, y).score(*unseen) > model.score(*unseen) - 0.02


def test_a_constant_target():
    assert FuzzyRuleRegressor().fit([[1], [2], [3]], [np.pi] * 3).predict([[5]]) == [np.pi]
    assert FuzzyRuleClassifier().fit([[1], [2], [3]], ["a"] * 3).predict_proba([[5]]).tolist() == [[1]]


def test_regression_beats_a_tree_of_its_size():
    X, y = make_friedman1(600, noise=1, random_state=0)
    tree = cross_val_score(DecisionTreeRegressor(max_leaf_nodes=25, random_state=0), X, y, cv=3).mean()
    assert cross_val_score(FuzzyRuleRegressor(), X, y, cv=3).mean() > max(tree, 0.88)


def test_a_large_table_keeps_its_rare_class_and_true_rates_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120_000, 4))
    y = np.where(X[:, 0] > 3.3, 2, X[:, 1] + rng.logistic(size=len(X)) > 1)
    one, two = (FuzzyRuleClassifier(6, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert one.rules_ == two.rules_
    assert (one.predict(X[y == 2]) == 2).mean() > 0.8
    assert one.predict_proba(X).mean(axis=0) == pytest.approx(np.bincount(y) / len(y), rel=0.15)


def fit_patients(_):
    return FuzzyRuleClassifier().fit(*patients()).rules_


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks(model):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fit_patients, range(3))) == [model.rules_] * 3
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(fit_patients, [0]).get(60) == model.rules_
