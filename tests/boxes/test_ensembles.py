import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import uniform
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine, make_classification, make_moons
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import granum
from granum import HyperboxBagging, OnlineGFMM, RandomHyperboxes, TreeHyperboxes, edit_samples
from tests.helpers import patients

ENSEMBLES = [
    HyperboxBagging(n_estimators=5),
    HyperboxBagging(n_estimators=5, combine="merge"),
    RandomHyperboxes(n_estimators=15),
    TreeHyperboxes(ensemble.ExtraTreesClassifier(8, min_samples_leaf=2, random_state=0)),
]
SEARCHING = [
    clone(ensemble).set_params(search={"theta": uniform(0, 0.5)}, search_settings=3) for ensemble in ENSEMBLES[:3]
]
OTHER_MEMBERS = [HyperboxBagging(granum.FMNN()), RandomHyperboxes(granum.MultiResolutionGFMM(0.1), 9)]


@parametrize_with_checks(ENSEMBLES)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("learner", ENSEMBLES + SEARCHING + OTHER_MEMBERS)
def test_a_raw_table_from_fit_to_file(learner):
    (X, y), (unseen, truth) = patients(600, gaps=0.05), patients(600, seed=1, gaps=0.05)
    model = clone(learner).fit(X, y)
    probabilities, predicted = model.predict_proba(unseen), model.predict(unseen.iloc[:, ::-1])
    assert np.mean(predicted == truth) > 0.7
    assert log_loss(truth, probabilities) < 0.92 * log_loss(truth, np.full(600, np.mean(y == "well")))
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], predicted)
    assert_array_equal(clone(learner).set_params(n_jobs=1).fit(X, y).membership(unseen), model.membership(unseen))
    explanation = model.explain(unseen[:5])
    assert f"Row 2: {predicted[2]}" in str(explanation)
    assert explanation.to_frame().select("row", "share").group_by("row").sum()["share"].to_list() == pytest.approx(
        [1] * 5
    )
    model.rules_ = model.extract_rules(X, y)
    assert model.rules_.agreement == np.mean(model.rules_.predict(X) == model.predict(X)) > 0.8
    granum.save(model, "m.granum")
    for copy in (granum.load("m.granum"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(unseen), probabilities)
        assert str(copy.explain(unseen[:5])) == str(explanation)


@pytest.mark.parametrize("kind", [HyperboxBagging, RandomHyperboxes])
def test_members_are_plain_fits_and_their_vote_out_of_bag_is_the_score(kind):
    X, y = load_wine(return_X_y=True, as_frame=True)
    model, votes = kind(OnlineGFMM(0.3), 12).fit(X, y), np.zeros((len(y), 3))
    for member, rows, columns in zip(
        model.estimators_, model.estimators_samples_, model.estimators_features_, strict=True
    ):
        plain = OnlineGFMM(0.3, feature_range=(X[columns].min(), X[columns].max())).fit(X[columns].iloc[rows], y[rows])
        assert_array_equal(member.boxes_.corners, plain.boxes_.corners)
        others = np.setdiff1d(X.index, rows)
        votes[others, member.predict(X.iloc[others])] += 1
    assert model.oob_score_ == np.mean((votes.argmax(axis=1) == y)[votes.any(axis=1)])
    assert_array_equal(
        model.boxes_.labels[model.apply(X)], np.transpose([member.predict(X) for member in model.estimators_])
    )


def test_equal_rows_are_judged_once_and_alike():
    X = np.random.default_rng(0).integers(0, 5, (900, 4))
    model = RandomHyperboxes(n_estimators=9).fit(X, X[:, 0] + X[:, 1] > 4)
    assert_array_equal(model.predict_proba(X), np.vstack([model.predict_proba(part) for part in np.split(X, 9)]))


def test_the_ways_to_draw():
    X, y = np.random.default_rng(0).random((100, 17)), np.repeat([0, 1, 2], [75, 19, 6])

    def classes_drawn(model):
        return {tuple(np.bincount(y[rows])) for rows in model.fit(X, y).estimators_samples_}

    model = RandomHyperboxes(OnlineGFMM(0.1), max_samples=0.5, max_features="sqrt")
    assert classes_drawn(model) == {(38, 10, 3)} and set(map(len, model.estimators_features_)) == {1, 2, 3, 4}
    assert classes_drawn(model.set_params(class_balanced=True, exact_features=True)) == {(6, 6, 6)}
    assert set(map(len, model.estimators_features_)) == {4}
    assert len(set(HyperboxBagging(bootstrap=True, max_samples=100).fit(X, y).estimators_samples_[0])) < 80


def test_each_member_finds_its_own_setting():
    X, y = make_moons(600, noise=0.1, random_state=0)
    model = HyperboxBagging(OnlineGFMM(), search={"theta": [1.0, 0.05, 0.9]}).fit(X, y)
    assert {member.theta for member in model.estimators_} == {0.05}
    assert len({member.theta for member in model.set_params(search=True).fit(X, y).estimators_}) > 1


@pytest.mark.parametrize("kind", [HyperboxBagging, RandomHyperboxes])
def test_importance_goes_to_the_columns_that_matter(kind):
    X = np.random.default_rng(0).random((1000, 6))
    importances = kind().fit(X, X[:, 1] + X[:, 4] > 1).feature_importances_
    assert importances[[1, 4]].min() > 1.5 * importances[[0, 2, 3, 5]].max() and importances.sum() == pytest.approx(1)


def test_pruning_members_and_the_merged_model():
    X, y = make_classification(1500, 4, flip_y=0.2, random_state=0)
    model = HyperboxBagging(OnlineGFMM(0.1), combine="merge").fit(X[:1000], y[:1000])
    voters, sizes = model.voters(), [len(model.boxes_)]
    assert_array_equal(voters.predict(X), HyperboxBagging(OnlineGFMM(0.1)).fit(X[:1000], y[:1000]).predict(X))
    n_boxes = len(voters.boxes_)
    sizes += [len(model.prune(X[1000:], y[1000:], members=members).boxes_) for members in (True, False)]
    assert sizes[0] > sizes[1] > sizes[2] and len(model.voters().boxes_) < n_boxes == len(voters.boxes_)


def test_a_merged_ensemble_explains_with_the_merged_boxes():
    X, y = load_iris(return_X_y=True)
    model = HyperboxBagging(combine="merge").fit(X, y)
    assert model.explain(X).to_frame().equals(model.merged_.explain(X).to_frame())


def test_intervals_unlabelled_rows_and_a_class_that_a_member_lacks():
    X, y = load_iris(return_X_y=True)
    y = np.r_[np.where(np.arange(149) % 3, y[:-1], -1), 7]
    model = HyperboxBagging(OnlineGFMM(0.2), unlabelled=-1).fit(X - 0.05, y, upper=X + 0.05)
    assert model.classes_.tolist() == [0, 1, 2, 7] and model.score(X, y) > 0.9
    assert 0 < model.membership(X)[-1, 3] < 0.9


def test_the_default_on_a_wide_table():
    X, y = make_classification(2300, 200, n_informative=5, n_redundant=0, random_state=0)
    boxes, tree = RandomHyperboxes(), DecisionTreeClassifier(max_depth=3, random_state=0)
    assert boxes.fit(X[:300], y[:300]).score(X[300:], y[300:]) >= tree.fit(X[:300], y[:300]).score(X[300:], y[300:])


@pytest.mark.parametrize(
    "trees",
    [
        DecisionTreeClassifier(max_depth=4),
        ensemble.RandomForestClassifier(10, max_depth=3),
        ensemble.BaggingClassifier(max_features=5),
        ensemble.AdaBoostClassifier(n_estimators=10),
        ensemble.GradientBoostingClassifier(n_estimators=5),
    ],
    ids=repr,
)
def test_boxes_answer_as_frozen_trees_do(trees):
    X, y = load_wine(return_X_y=True, as_frame=True)
    y = y.map(dict(enumerate("cab")))
    model = TreeHyperboxes(FrozenEstimator(trees.set_params(random_state=0).fit(X, y))).fit(X, y)
    assert_array_equal(model.predict(X), trees.predict(X))
    assert len(model.boxes_) < 25 and model.boxes_.counts.sum() == len(y)
    assert_allclose(model.boxes_.lower.min(axis=0), X.min())
    assert model.set_params(min_probability=1).fit(X, y).classes_.tolist() == sorted(set(model.boxes_.labels))


@pytest.mark.parametrize("method", ["frequency", "two-fold", "leave-one-out"])
def test_editing_drops_the_wrong_labels(method):
    X, y = make_moons(200, noise=0.05, random_state=0)
    flipped = np.arange(200) % 25 == 0
    kept = edit_samples(X, y ^ flipped, OnlineGFMM(0.05), method=method, max_rounds=30)
    assert flipped[kept].sum() <= 1 and len(kept) > (80 if method == "two-fold" else 175)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: HyperboxBagging(DecisionTreeClassifier()).fit(X, y), "numeric boxes"),
        (lambda X, y: HyperboxBagging(combine="merge", merger=granum.FMNN()).fit(X, y), "GFMM family"),
        (lambda X, y: HyperboxBagging(members=[([0, 150], None)]).fit(X, y), "rows from 0 to 149"),
        (lambda X, y: RandomHyperboxes(max_samples=1.5).fit(X, y), "max_samples"),
        (lambda X, y: TreeHyperboxes(ensemble.HistGradientBoostingClassifier(max_iter=2)).fit(X, y), "not made of"),
        (lambda X, y: edit_samples(np.tile(X, (20, 1)), np.tile(y, 20), method="leave-one-out"), "up to 2,000"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(*load_iris(return_X_y=True))


def test_river_drives_an_incremental_model():
    from river import compat, evaluate, metrics

    X, y = patients(700)
    model = compat.convert_sklearn_to_river(granum.HyperboxClassifier(), classes=["ill", "well"])
    accuracy = evaluate.progressive_val_score(
        zip(X[["age", "bmi"]].to_dict("records"), y, strict=True), model, metrics.Accuracy()
    )
    assert accuracy.get() > 0.72 and model.estimator.boxes_.counts.sum() == 700
