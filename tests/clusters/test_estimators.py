import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster.hierarchy import fcluster
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris, make_blobs, make_circles, make_classification, make_moons
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import granum
from granum import BoxClustering, BoxSpreading, FuzzyRuleClassifier, LabelledKFold, TableNotice
from granum.metrics import matched_accuracy
from tests.helpers import patients, shared_file

SPREADERS = [BoxSpreading(), granum.SSFMM(), granum.ReflexFMN()]
CLUSTERERS = [BoxClustering(), granum.MinMaxClustering(), granum.MFMM(), granum.MFMN(), granum.CFMNN(), granum.SCFMN()]
every_spreader = pytest.mark.parametrize("learner", SPREADERS, ids=repr)
every_clusterer = pytest.mark.parametrize("learner", CLUSTERERS, ids=repr)


def hide(y, every=10):
    return np.where(np.arange(len(y)) % every, -1, y)


def groups(n_rows=300, gaps=0.0):
    """A mixed table of three plain groups."""
    rng = np.random.default_rng(0)
    X, y = make_blobs(n_rows, centers=[[30, 20, 5], [50, 32, 15], [70, 20, 25]], cluster_std=2, random_state=0)
    X = pd.DataFrame(X.round(1), columns=["age", "bmi", "dose"])
    X = X.assign(ward=np.array(["a", "b", "c"])[y], pet=rng.choice(["cat", "dog"], n_rows))
    return X.mask(rng.random(X.shape) < gaps), y


def copies(model):
    granum.save(model, "m.granum")
    return granum.load("m.granum"), pickle.loads(pickle.dumps(model))


@parametrize_with_checks(SPREADERS + CLUSTERERS)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@every_spreader
def test_few_labels_on_a_raw_table_from_fit_to_file(learner):
    X, y = groups(gaps=0.05)
    names = np.array(["low", "mid", "high"], object)[y]
    shown = pd.Series(np.where(hide(y) < 0, None, names), name="risk")
    model = clone(learner).fit(X, shown)
    assert np.mean(model.transduction_ == names) > 0.9 and model.score(X, names) > 0.9 and model.score(X, shown) > 0.9
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))
    assert f"Row 0: {names[0]}" in str(model.explain(X[:1]))
    assert model.extract_rules(X, shown).agreement > 0.9
    for copy in copies(model):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert_array_equal(copy.transduction_, model.transduction_)
        assert copy.score(X, shown) == model.score(X, shown)


@every_spreader
@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([0, -1, -1, 1], [0, 1]),
        ([-1, -1, 1, 1], [-1, 1]),
        ([-1, np.nan, 0, 1], [-1, 0, 1]),
        (["a", -1, -1, "b"], ["a", "b"]),
        (["a", None, "", "b"], ["a", "b"]),
        ([True, None, None, False], [False, True]),
    ],
)
def test_what_marks_an_unlabelled_row(learner, y, classes):
    X = [[0], [1], [9], [10]]
    model = clone(learner).fit(X, y)
    assert model.classes_.tolist() == classes and model.score(X, y) == 1


@every_spreader
def test_no_label_at_all(learner):
    with pytest.raises(ValueError, match="No row has a label"):
        clone(learner).fit([[0], [1]], [None, None])


@every_clusterer
def test_clusters_of_a_raw_table_from_fit_to_file(learner):
    X, y = groups(gaps=0.02)
    model = clone(learner).set_params(n_clusters=3).fit(X.drop(columns="pet"))
    assert model.n_clusters_ == 3 and matched_accuracy(y, model.labels_) > 0.9
    assert np.mean(model.predict(X) == model.labels_) > 0.98 and model.membership(X).shape == (300, 3)
    assert f"Row 0: cluster {model.predict(X)[0]}." in str(model.explain(X[:1]))
    rules = model.extract_rules(X)
    assert rules.agreement > 0.9 and {rule.outcome for rule in rules} == {0, 1, 2} and len(rules) <= 6
    for copy in copies(model):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert_array_equal(copy.labels_, model.labels_)


@every_clusterer
@pytest.mark.parametrize("count", [1, 2, 7, 30])
def test_the_count_that_is_asked_for(learner, count):
    X = np.random.default_rng(count).integers(0, 6, (30 if count < 30 else 300, 2))
    assert np.unique(clone(learner).set_params(n_clusters=count).fit_predict(X)).tolist() == list(range(count))


@every_clusterer
def test_tiny_tables(learner):
    assert clone(learner).fit_predict([[1, 2]] * 3).tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match="only 2 different rows"):
        clone(learner).set_params(n_clusters=3).fit([[1], [1], [2]])


def test_boxes_are_joined_along_the_tree():
    X = make_blobs(200, random_state=0)[0]
    model = granum.MFMM(0.15, n_clusters=4).fit(X)
    assert matched_accuracy(fcluster(model.linkage_, 4, "maxclust"), model.boxes_.labels) == 1


def test_a_floating_box_takes_an_agreed_label_in_rounds():
    # Bars that each cross the next, and a last one that touches nothing. Each is too long to join another.
    bars = [[[0, 2], [8, 2]], [[7, -3], [7, 5]], [[4, 4], [12, 4]], [[30, 0], [30, 8]]]
    model, X = granum.ReflexFMN(0.04, feature_range=(0, 100)), [[90, 90], *np.reshape(bars, (-1, 2))]
    assert model.fit(X, ["b", "a", *[None] * 7]).boxes_.codes.tolist() == [2, 1, 1, 1, 0]


@pytest.mark.parametrize("learner", [BoxSpreading(), BoxClustering()], ids=repr)
@pytest.mark.parametrize("n_rows", [300, 6000])
def test_neither_row_order_nor_threads_matter(learner, n_rows):
    X, y = patients(n_rows, gaps=0.05)
    y, order = y.mask(X.index % 8 > 0), np.random.default_rng(0).permutation(n_rows)
    one, other = clone(learner).fit(X, y), clone(learner).set_params(n_jobs=1).fit(X.iloc[order], y.iloc[order])
    assert_array_equal(one.boxes_.corners, other.boxes_.corners)
    name = "labels_" if hasattr(one, "labels_") else "label_distributions_"
    assert_array_equal(getattr(one, name)[order], getattr(other, name))


@pytest.mark.parametrize("n_rows", [500, 120_000])
def test_boxes_hold_their_rows_and_never_meet_another_class(n_rows):
    X, y = make_moons(n_rows, noise=0.1, random_state=0)
    model = BoxSpreading().fit(X, hide(y))
    boxes, (one, other) = model.boxes_, np.triu_indices(len(model.boxes_))
    met = granum.geometry.overlap(boxes.lower[one], boxes.upper[one], boxes.lower[other], boxes.upper[other])
    assert not (met & (boxes.codes[one] != boxes.codes[other])).any() and boxes.counts.sum() == n_rows
    reached = model.reached_
    assert (model.membership(X[reached])[np.arange(reached.sum()), model.transduction_[reached]] == 1).all()
    assert np.mean(model.transduction_ == y) > 0.99 and len(boxes) < 20 + n_rows / 100


@pytest.mark.parametrize("size", [10, 200])
def test_a_blob_without_labels_is_out_of_reach(size):
    X, y = make_blobs([size] * 3, centers=[[0, 0], [20, 0], [0, 30]], random_state=0)
    with pytest.warns(TableNotice, match=f"Out of reach of any label: {size} rows"):
        model = BoxSpreading().fit(X, np.where(y < 2, hide(y, 3), -1))
    assert_array_equal(model.reached_, y < 2)
    assert y[model.worth_labelling_[0]] == 2 and model.label_distributions_[y == 2].max() < 0.51
    assert set(model.predict(X)) == {0, 1}
    assert_array_equal(model.set_params(predict_unlabelled=True).predict(X), np.where(y < 2, y, -1))


def test_confidence_means_what_it_says():
    X, y = make_classification(3000, 6, n_informative=4, flip_y=0.2, random_state=0)
    model, hidden = BoxSpreading().fit(X[:2000], hide(y[:2000])), hide(y[:2000]) < 0
    right = (model.transduction_ == y[:2000])[hidden]
    assert model.label_distributions_[hidden].max(axis=1).mean() == pytest.approx(right.mean(), abs=0.07)
    assert model.predict_proba(X[2000:]).max(axis=1).mean() == pytest.approx(model.score(X[2000:], y[2000:]), abs=0.1)
    assert hidden[model.worth_labelling_].all() and len(set(model.worth_labelling_)) == 10


def test_a_wild_value_or_useless_columns_do_not_spoil_spreading():
    X, y = make_moons(400, noise=0.06, random_state=0)
    X[1, 1] = 9999
    assert BoxSpreading().fit(X, hide(y)).score(X, y) > 0.98
    X, y = make_classification(2300, 200, n_informative=5, n_redundant=0, random_state=0)
    boxes, tree = BoxSpreading(), DecisionTreeClassifier(max_depth=3, random_state=0)
    assert boxes.fit(X[:300], y[:300]).score(X[300:], y[300:]) >= tree.fit(X[:300], y[:300]).score(X[300:], y[300:])


@pytest.mark.parametrize(
    ("X", "y"),
    [
        make_circles(1000, noise=0.05, factor=0.4, random_state=0),
        make_blobs(1000, 10, centers=25, random_state=1),
        groups(),
    ],
)
def test_the_number_of_clusters_is_found(X, y):
    assert matched_accuracy(y, BoxClustering().fit_predict(X)) > 0.99


def test_distant_blobs_are_joined_by_nearness():
    X, y = make_blobs(600, centers=[[0, 0], [0, 15], [15, 0], [100, 100], [100, 85], [85, 100]], random_state=0)
    assert matched_accuracy(y // 3, BoxClustering(n_clusters=2).fit_predict(X)) == 1


@pytest.mark.parametrize(
    ("name", "least"), [("flame", 0.99), ("jain", 1), ("spiral", 1), ("r15", 0.99), ("aggregation", 0.99)]
)
def test_published_shapes(name, least):
    table = pd.read_csv(shared_file(f"data/shapes/{name}.csv"))
    X, y = table.drop(columns="class"), table["class"]
    assert matched_accuracy(y, BoxClustering(n_clusters=y.nunique()).fit_predict(X)) >= least
    assert np.mean(BoxSpreading().fit(X, hide(y, 6)).transduction_ == y) > 0.97


@pytest.mark.parametrize("learner", [BoxSpreading(), FuzzyRuleClassifier(unlabelled=-1)], ids=repr)
def test_unlabelled_rows_help(learner):
    X, y = load_breast_cancer(return_X_y=True)
    gains = []
    for seed in range(40):
        order = np.random.default_rng(seed).permutation(len(y))
        few, train, test = order[:55], order[:425], order[425:]
        shown = np.where(np.arange(425) < 55, y[train], -1)
        scores = [
            clone(learner).fit(*training).score(X[test], y[test]) for training in ((X[train], shown), (X[few], y[few]))
        ]
        gains.append(scores[0] - scores[1])
    assert np.mean(gains) >= 0


def test_rules_count_and_score_only_labelled_rows():
    X, y = patients(600, gaps=0.05)
    shown = y.mask(X.index % 6 > 0)
    model = FuzzyRuleClassifier(unlabelled=np.nan, class_weight="balanced").fit(X, shown)
    assert model.classes_.tolist() == ["ill", "well"] and model.score(X, y) > 0.75
    assert model.score(X, shown) == model.score(X[::6], y[::6])
    assert model.extract_rules(X, shown).counts == model.rules_.counts == model.rules_.count(X[::6], y[::6]).counts
    assert copies(model)[0].score(X, shown) == model.score(X, shown)


@pytest.mark.parametrize("marker", [-1, None])
def test_cross_validation_never_tests_an_unlabelled_row(marker):
    X, y = load_iris(return_X_y=True)
    shown = np.where(hide(y, 15) < 0, marker, np.array(["a", "b", "c"], object)[y])
    folds = list(LabelledKFold().split(X, shown))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(0, 150, 15))
    assert all(len(train) == 148 for train, _ in folds)
    assert cross_val_score(BoxSpreading(), X, shown, cv=LabelledKFold()).mean() >= 0.8
