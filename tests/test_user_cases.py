"""Small cases that trip neighbouring libraries, on every estimator that they apply to."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier, is_clusterer, is_regressor
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

import granum
from granum.registry import ESTIMATORS
from tests.helpers import patients, true_risk

EVERY = sorted(ESTIMATORS)
CLASSIFIERS = [name for name in EVERY if is_classifier(getattr(granum, name)())]
RECOMMENDED = ["FuzzyRuleClassifier", "HyperboxClassifier", "RandomHyperboxes"]
X, Y = patients(150)
NEW, TRUTH = patients(300, seed=1)


def having(ability):
    return [name for name in CLASSIFIERS if hasattr(getattr(granum, name)(), ability)]


def make(name):
    """With defaults, but for those that only cost time."""
    model = getattr(granum, name)()
    quick = {"n_estimators": 10, "max_steps": 150, "cv": 2}
    return model.set_params(**{key: value for key, value in quick.items() if key in model.get_params()})


def target_for(model, rows=X, labels=Y):
    return true_risk(rows.fillna({"age": 50, "bmi": 27})) if is_regressor(model) else labels


@cache
def fitted(name):
    return make(name).fit(X, target_for(make(name)))


def answers(model, rows):
    return model.predict_proba(rows) if is_classifier(model) else model.predict(rows)


@pytest.mark.parametrize("labels", [("ill", "well"), (1, -1), (True, False)])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_labels_come_back_as_given(name, labels):
    model = make(name).fit(X, np.where(Y == "ill", *labels))
    assert set(map(repr, model.predict(NEW).tolist())) == set(map(repr, labels))
    assert (
        model.score(NEW, np.where(TRUTH == "ill", *labels))
        == np.mean(model.predict(NEW) == np.where(TRUTH == "ill", *labels))
        > 0.6
    )


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_continuous_labels_point_to_the_regressor(name):
    with pytest.raises(ValueError, match="regressor"):
        make(name).fit(X, np.resize([0.2, 0.7, 1.5], len(X)))


@pytest.mark.parametrize("name", EVERY)
def test_columns_are_matched_by_name(name):
    model = fitted(name)
    assert_array_equal(answers(model, NEW[NEW.columns[::-1]]), answers(model, NEW))
    assert_array_equal(answers(model, pl.from_pandas(NEW)), answers(model, NEW))
    assert_array_equal(answers(model, NEW[model.schema_.columns]), answers(model, NEW))
    with pytest.raises(ValueError, match="'bmi'"):
        model.predict(NEW.drop(columns="bmi"))


@pytest.mark.parametrize("name", EVERY)
def test_rules_are_in_the_users_terms_and_can_be_edited(name):
    model = fitted(name)
    rules = model.extract_rules(X, None if is_clusterer(model) else target_for(model))
    ages = [
        getattr(condition, key, np.inf)
        for rule in rules
        for condition in rule.conditions
        for key in ("full", "lower", "centre")
        if condition.column == "age"
    ]
    assert set(rules.columns) <= set(X.columns)
    assert all(0 < age < 120 for age in ages if np.isfinite(age))
    assert len(rules.covered_rows(1, X)) == rules.count_of(rules.rules[0]).rows
    assert_array_equal(granum.RuleSet.parse(str(rules.without(1))).predict(NEW), rules.without(1).predict(NEW))


@pytest.mark.parametrize("name", EVERY)
def test_gaps_new_categories_and_a_category_called_none(name):
    rows = X.replace({"never": "None", "former": "NA"}).mask(np.arange(X.size).reshape(X.shape) % 37 == 0)
    rows.iloc[5] = None
    model = make(name).fit(rows, target_for(make(name), rows))
    cases = pd.DataFrame(
        {"age": [np.nan, 200, 61], "bmi": [np.nan, np.nan, 30], "smoker": [None, "pipe", "NA"], "pet": "hamster"}
    )
    withheld = 2 * (name == "LiverCDS")  # It does not answer without results, or for an age of 200.
    assert np.isfinite(answers(model, cases)[withheld:]).all()
    assert "bmi" in model.explain(cases).to_frame().filter(row=1)["unknown"][0]
    assert "smoker" not in model.explain(cases).to_frame().filter(row=2)["unknown"][0]


@pytest.mark.parametrize("name", EVERY)
def test_a_second_fit_and_a_clone_start_afresh(name):
    flipped, rows = Y.map({"ill": "well", "well": "ill"}), X.assign(age=200 - X.age)
    model, target = make(name).fit(X, target_for(make(name))), target_for(make(name), rows, flipped)
    assert_array_equal(answers(model.fit(rows, target), NEW), answers(clone(model).fit(rows, target), NEW))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_random_labels_give_chance_accuracy(name):
    noise = np.random.default_rng(7).integers(2, size=len(X))
    assert cross_val_score(make(name).fit(X, noise), X, noise, cv=2).mean() < 0.65


@pytest.mark.parametrize("name", EVERY)
def test_sorted_rows_a_constant_column_and_a_class_of_one(name):
    order, model = np.argsort(Y.to_numpy(), kind="stable"), make(name)
    rows, labels = X.iloc[order].assign(site=1), Y.iloc[order].mask(np.arange(len(Y)) == 149, "odd")
    assert np.isfinite(answers(model.fit(rows, target_for(model, rows, labels)), NEW.assign(site=2))).all()
    if name in RECOMMENDED:
        assert model.score(NEW.assign(site=1), TRUTH) > fitted(name).score(NEW, TRUTH) - 0.05


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if "class_weight" in make(name).get_params()])
def test_balanced_weights_find_a_rare_class(name):
    def rare(seed, n_rows):
        ill = np.arange(n_rows) % 20 == 0
        return np.random.default_rng(seed).normal(size=(n_rows, 2)) + 3 * np.c_[ill], ill

    model, (new, truth) = make(name).set_params(class_weight="balanced").fit(*rare(0, 100)), rare(1, 1000)
    assert balanced_accuracy_score(truth, model.predict(new)) > 0.85
    assert 1 in [rule.outcome for rule in model.extract_rules(*rare(0, 100))]


@pytest.mark.parametrize("name", RECOMMENDED)
def test_a_wide_table(name):
    leads = []
    for seed in range(4):
        rows, y = make_classification(1300, 200, n_informative=5, n_redundant=0, random_state=seed)
        models = getattr(granum, name)(), DecisionTreeClassifier(max_depth=3, random_state=0)
        leads.append(np.subtract(*(learner.fit(rows[:300], y[:300]).score(rows[300:], y[300:]) for learner in models)))
    assert np.mean(leads) >= 0


@pytest.mark.parametrize("name", having("partial_fit"))
def test_a_class_that_comes_late(name):
    model, y = make(name), np.where(np.arange(130) < 100, np.arange(130) % 2, 2)
    rows = np.random.default_rng(0).normal(size=(130, 2)) + 8 * np.c_[y]
    for at in range(130):
        model.partial_fit(rows[[at]], y[[at]])
    assert model.predict([[0, 0], [8, 8], [16, 16]]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if "unlabelled" in make(name).get_params()])
def test_unlabelled_rows_are_never_scored(name):
    y = np.where(np.arange(100) % 10 == 0, np.arange(100) // 50, -1)
    rows = np.random.default_rng(0).normal(size=(100, 2)) + 10 * np.c_[np.arange(100) // 50]
    assert cross_val_score(make(name).set_params(unlabelled=-1), rows, y, cv=granum.LabelledKFold(2)).mean() >= 0.9


@pytest.mark.parametrize("name", EVERY)
def test_a_model_comes_back_from_its_file(name):
    granum.save(fitted(name), "m.granum")
    assert_array_equal(answers(granum.load("m.granum"), NEW), answers(fitted(name), NEW))


def fit_and_answer(name):
    return answers(make(name).fit(X, target_for(make(name))), NEW)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("way", ["threads", "fork", "joblib"])
def test_work_in_parallel(way):
    expected = [answers(fitted(name), NEW) for name in EVERY]
    if way == "threads":
        with ThreadPoolExecutor(4) as pool:
            found = [*pool.map(fit_and_answer, EVERY), *pool.map(partial(answers, rows=NEW), map(fitted, EVERY))]
    elif way == "joblib":
        found = joblib.Parallel(2)(joblib.delayed(answers)(fitted(name), NEW) for name in EVERY)
    elif "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(2) as pool:
            found = pool.map_async(fit_and_answer, EVERY).get(100)
    else:
        pytest.skip("this system cannot fork")
    for given, other in zip(found, 2 * expected, strict=False):
        assert_allclose(given, other, atol=1e-6)


@pytest.mark.parametrize("name", EVERY)
def test_feature_names_are_as_given(name):
    names = [" age", "body  mass\nindex ", "fume\N{COMBINING ACUTE ACCENT}", "pet"]
    model = make(name).fit(X.set_axis(names, axis=1), target_for(make(name)))
    granum.save(model, "m.granum")
    assert model.feature_names_in_.tolist() == granum.load("m.granum").feature_names_in_.tolist() == names


@pytest.mark.parametrize("name", EVERY)
def test_no_query_changes_a_model(name):
    model = make(name).fit(X, y := target_for(make(name)))
    granum.save(model, "before")
    for query in ("predict", "predict_proba", "membership", "transform", "apply", "explain", "decide"):
        if hasattr(model, query):
            getattr(model, query)(NEW)
    if hasattr(model, "extract_rules"):
        model.extract_rules(X, y)
    granum.save(model, "after")
    assert Path("before").read_bytes() == Path("after").read_bytes()


@pytest.mark.parametrize("name", having("partial_fit"))
def test_no_query_changes_what_a_stream_learns(name):
    asked, left_alone = (make(name).fit(NEW, TRUTH) for _ in range(2))
    asked.predict_proba(X)
    for model in (asked, left_alone):
        model.partial_fit(X[:30], Y[:30])
    assert_array_equal(asked.predict_proba(X), left_alone.predict_proba(X))


@pytest.mark.parametrize(
    ("name", "change"), [(n, c) for c in ("partial_fit", "prune", "add_levels") for n in having(c)]
)
def test_a_changed_model_keeps_no_old_rules(name, change):
    model = make(name).fit(X, Y)
    model.rules_ = model.extract_rules(X, Y)
    getattr(model, change)(*([[5.0]] if change == "add_levels" else [NEW, TRUTH]))
    assert model.rules_ is None
