import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine, make_classification
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import granum
from granum import HyperboxClassifier, ImprovedOnlineGFMM, MultiResolutionGFMM, OnlineGFMM, TableError
from granum.boxes.incremental import Incremental
from granum.boxes.kernels.variant import Variant
from granum.registry import FAMILIES
from tests.helpers import patients

NAMES = [family.classifier for family in FAMILIES.values() if family.classifier]
LEARNERS = [getattr(granum, name)() for name in NAMES if not getattr(granum, name).uses_unlabelled_rows]
LEARNERS = [learner for learner in LEARNERS if "theta" in learner.get_params()]
LEARNERS.append(granum.AgglomerativeGFMM(method="matrix"))
every_learner = pytest.mark.parametrize("learner", LEARNERS, ids=repr)
ROW_ORDER = "Boxes depend on the order of the rows, and the check shuffles them."


@parametrize_with_checks(
    LEARNERS, expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": ROW_ORDER}
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@every_learner
def test_a_raw_table_from_fit_to_file(learner):
    (X, y), (unseen, truth) = patients(gaps=0.05), patients(600, seed=1, gaps=0.05)
    unseen.iloc[0], unseen.loc[1, "smoker"] = None, "pipe"
    model = clone(learner).fit(X, y)
    probabilities, predicted = model.predict_proba(unseen), model.predict(unseen.iloc[:, ::-1])
    assert np.mean(predicted == truth) > 0.68
    assert log_loss(truth, probabilities) < 0.92 * log_loss(truth, np.full(600, np.mean(y == "well")))
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], predicted)

    explanation = model.explain(unseen[:5])
    assert f"Row 2: {predicted[2]}" in str(explanation) and "Unknown: " in str(explanation)
    assert explanation.to_frame().select("row", "share").group_by("row").sum()["share"].to_list() == pytest.approx(
        [1] * 5
    )
    model.rules_ = model.extract_rules(X, y)
    assert model.rules_.agreement == np.mean(model.rules_.predict(X) == model.predict(X)) > 0.8

    granum.save(model, "m.granum")
    for copy in (granum.load("m.granum"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(unseen), probabilities)
        assert copy.boxes_.to_frame().equals(model.boxes_.to_frame())
        assert (copy.get_params(), str(copy.rules_)) == (model.get_params(), str(model.rules_))


@every_learner
def test_nothing_learned_survives_a_new_fit(learner):
    X, y = load_iris(return_X_y=True)
    model = clone(learner).fit(X, y)
    assert cross_val_score(model, X, np.random.default_rng(0).permutation(y)).mean() < 0.48
    assert_array_equal(model.fit(X, 2 - y).boxes_.lower, clone(learner).fit(X, 2 - y).boxes_.lower)


@every_learner
def test_a_purely_categorical_table(learner):
    X = pd.DataFrame(np.random.default_rng(0).choice(list("abc"), (300, 3)), columns=["p", "q", "r"])
    model = clone(learner).fit(X[:200], X.p[:200] == "a")
    assert model.score(X[200:], X.p[200:] == "a") > 0.7
    assert model.extract_rules(X, X.p == "a").agreement > 0.7


@every_learner
def test_the_number_of_threads_does_not_matter(learner):
    X, y = make_classification(6000, 6, n_informative=4, n_classes=3, random_state=0)
    one, two = (clone(learner).set_params(theta=0.2, n_jobs=n_jobs).fit(X[:3000], y[:3000]) for n_jobs in (1, 2))
    assert_array_equal(one.boxes_.upper, two.boxes_.upper)
    assert_array_equal(one.predict_proba(X), two.predict_proba(X))


def test_a_value_beyond_the_training_range_has_slightly_less_membership():
    model = OnlineGFMM(0.3).fit(pd.DataFrame({"age": [20, 25, 55, 60]}), [-1, -1, 1, 1])
    assert model.membership(pd.DataFrame({"age": [61]}))[0, 1] == pytest.approx(1 - 1 / 40)
    assert model.classes_.tolist() == [-1, 1]


@pytest.mark.parametrize("kind", [OnlineGFMM, ImprovedOnlineGFMM, granum.KNEFMNN, granum.RFMNN, granum.DCFMN])
def test_batches_starting_boxes_and_a_saved_model_all_continue_a_fit(kind):
    X, y = make_classification(900, 4, n_informative=3, n_redundant=0, n_classes=3, random_state=0)
    y[:500] = np.maximum(y[:500], 1)  # Class 0 comes late.
    model = kind(0.2, feature_range=(-2, 2))
    whole, first = clone(model).fit(X, y), clone(model).fit(X[:400], y[:400])
    granum.save(first, "m.granum")
    streamed = clone(model)
    for rows in np.array_split(np.arange(900), 60):
        streamed.partial_fit(X[rows], y[rows])
    resumed = granum.load("m.granum").partial_fit(X[400:], y[400:])
    for other in (streamed, resumed, clone(model).fit(X[400:], y[400:], boxes=first.boxes_)):
        assert_array_equal(other.boxes_.corners, whole.boxes_.corners)
        assert_array_equal(other.predict(X), whole.predict(X))


def test_starting_from_corners_in_the_users_units():
    model = OnlineGFMM(0.5).fit([[12], [90]], ["low", "high"], boxes=([[0], [40]], [[10], [50]], ["low", "middle"]))
    assert model.boxes_.to_frame().select("label", "x0 from", "x0 to").rows() == [
        ("low", 0, 12),
        ("middle", 40, 50),
        ("high", 90, 90),
    ]


@pytest.mark.parametrize("kind", [HyperboxClassifier, ImprovedOnlineGFMM, granum.EntropyGFMM, granum.AgglomerativeGFMM])
def test_single_rows_with_a_class_that_comes_late(kind):
    X, y = patients(900, gaps=0.02)
    y = y.mask((X.age > 70) & (X.index >= 100), "frail")
    model = kind()
    for row in range(400):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert model.classes_.tolist() == ["frail", "ill", "well"]
    assert model.score(X[400:], y[400:]) > kind().fit(X[:400], y[:400]).score(X[400:], y[400:]) - 0.07


def test_a_stream_that_starts_with_one_class():
    X, y = make_classification(2400, 6, n_informative=4, random_state=0)
    model = HyperboxClassifier()
    for rows in np.array_split(np.argsort(y[:1400]), 14):
        model.partial_fit(X[rows], y[rows])
    assert (
        model.score(X[1400:], y[1400:]) > HyperboxClassifier().fit(X[:1400], y[:1400]).score(X[1400:], y[1400:]) - 0.04
    )


def test_a_category_that_comes_late_is_learned():
    X, y = patients()
    for model in (HyperboxClassifier(), ImprovedOnlineGFMM(0.3), granum.EntropyGFMM(0.3), granum.FrequencyGFMM(0.3)):
        model.fit(X, y).partial_fit(X.assign(smoker="pipe"), ["odd"] * len(X))
        assert np.mean(model.predict(X.assign(smoker="pipe")) == "odd") > 0.9
        assert np.mean(model.predict(X) == "odd") < 0.1


def test_a_bad_batch_changes_nothing():
    X, y = patients()
    model = OnlineGFMM(0.2).partial_fit(X, y)
    before = model.predict_proba(X)
    for batch in [(X.assign(age="old"), ["new"] * 400), (X, ["new"]), (X, [1] * 400)]:
        with pytest.raises(TableError):
            model.partial_fit(*batch)
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("marker", [-1, np.nan])
def test_unlabelled_rows_train_but_are_neither_predicted_nor_scored(marker):
    X, y = load_iris(return_X_y=True)
    hidden = np.where(np.arange(150) % 5 == 0, y, marker)
    model = OnlineGFMM(0.2, unlabelled=marker).fit(X, hidden)
    assert set(model.predict(X)) == {0, 1, 2} and model.score(X, hidden) > 0.9
    assert len(model.set_params(predict_unlabelled=True).classes_) == model.predict_proba(X).shape[1] == 4


def test_a_new_variant_is_a_few_switches():
    class CautiousFMNN(Incremental):
        measure = "simpson"

        def _variant(self):
            return Variant(n_tried=3, summed_size=True, veto=True)

    assert cross_val_score(CautiousFMNN(), *load_iris(return_X_y=True)).mean() > 0.9


def test_without_labels_boxes_are_clusters():
    model = granum.AgglomerativeGFMM(0.3, unlabelled=-1).fit([[0], [1], [9], [10]], [-1] * 4)
    assert model.apply([[2], [8]]).tolist() == [0, 1]
    assert model.predict_proba([[2]]).tolist() == [[1]]


def test_weights_are_counts():
    boxes = ImprovedOnlineGFMM(0.5).fit([[0], [1], [500], [9], [10]], list("aaabb"), [2, 0.5, 0, 1, 1]).boxes_
    assert (boxes.counts.tolist(), boxes.upper.ravel().tolist()) == ([2.5, 2], [1, 10])


@pytest.mark.parametrize("kind", [HyperboxClassifier, OnlineGFMM])
def test_class_weights_shift_the_decision_and_not_the_boxes(kind):
    X, y = make_classification(3000, 5, weights=[0.93], flip_y=0.05, class_sep=0.7, random_state=0)
    plain, balanced = (kind(class_weight=weight).fit(X[:1000], y[:1000]) for weight in (None, "balanced"))
    assert_array_equal(plain.boxes_.lower, balanced.boxes_.lower)
    assert recall_score(y[1000:], balanced.predict(X[1000:])) > recall_score(y[1000:], plain.predict(X[1000:])) + 0.05


def test_pruning_by_confidence_factor():
    # Class a's boxes win 4, 2 and 0 rows, of which 2, 2 and 0 rightly: HCF 1, 0.75 and 0. Class b's wins none.
    X, y = [[0]] * 4 + [[10]] * 2, list("aabbaa")
    for threshold, kept in [(0.75, [0, 10, 30]), (0.76, [0, 30])]:
        model = OnlineGFMM(0).fit([[0], [10], [20], [30]], list("aaab"))
        assert model.prune(X, y, threshold, by="confidence").boxes_.lower.ravel().tolist() == kept


def test_fmcn_compensates_in_an_overlap():
    model = granum.FMCN(1, feature_range=(0, 1)).fit([[0.1], [0.6], [0.4], [0.9]], list("aabb"))
    assert_allclose(model.membership([[0.5], [0.2]]), [[0.5 / 0.6, 0.4 / 0.5], [1, 0.8]], atol=1e-5)


def test_dcfmn_reaches_further_on_the_side_of_its_core():
    model = granum.DCFMN(1, feature_range=(0, 1)).fit([[0.2], [0.6], [0.6], [0.6]], list("aaaa"))
    assert_allclose(model.membership([[0.8], [0]]).ravel(), np.exp([-0.04 / 1.1, -0.04 * 1.1]))


def test_levels_added_later_are_those_of_one_fit():
    X, y = load_wine(return_X_y=True)
    whole, grown = MultiResolutionGFMM(thetas=[0.3, 0.5, 0.7]).fit(X, y), MultiResolutionGFMM(thetas=[0.3]).fit(X, y)
    assert_array_equal(grown.add_levels([0.5, 0.7]).membership(X), whole.membership(X))
    assert [boxes.counts.sum() for boxes in whole.levels_] == [len(y)] * 3
    assert sum(boxes.counts.sum() for boxes in whole.partitions_) == len(y) and whole.partition(0).score(X, y) > 0.8


def test_the_recommended_model_on_a_wide_table():
    X, y = make_classification(2300, 200, n_informative=5, n_redundant=0, random_state=0)
    boxes, tree = HyperboxClassifier(), DecisionTreeClassifier(max_depth=3, random_state=0)
    assert boxes.fit(X[:300], y[:300]).score(X[300:], y[300:]) >= tree.fit(X[:300], y[:300]).score(X[300:], y[300:])
    assert len(boxes.boxes_.columns) < 50


def test_the_recommended_model_with_sorted_rows_a_constant_column_and_a_class_of_one():
    X, y = load_iris(return_X_y=True)
    X, y = np.c_[np.r_[X, [[9, 9, 9, 9]]], np.ones(151)], np.r_[y, 3]
    assert HyperboxClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.92


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: granum.FMNN().fit([[1], [2]], [0, 1], upper=[[2], [3]]), "points only"),
        (lambda: OnlineGFMM().fit([[1], [2]], [0, 1], upper=[[2], [1]]), "'x0', row 2"),
        (lambda: OnlineGFMM(gamma=[1, 2]).fit([[1], [2]], [0, 1]), "gamma"),
        (lambda: OnlineGFMM(theta=-1).fit([[1], [2]], [0, 1]), "theta"),
        (lambda: OnlineGFMM(feature_range=(1, 0)).fit([[1], [2]], [0, 1]), "feature_range"),
        (lambda: OnlineGFMM().fit([[1], [2]], [0, np.nan]), "empty or NaN"),
        (lambda: MultiResolutionGFMM(partitions=[[0, 5]]).fit([[1], [2]], [0, 1]), "partitions"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def fit_and_predict(_):
    X, y = make_classification(4000, random_state=0)
    return ImprovedOnlineGFMM(0.4).fit(X[:2000], y[:2000]).predict(X).tolist()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks():
    X, y = make_classification(4000, random_state=0)
    model = ImprovedOnlineGFMM(0.4).fit(X[:2000], y[:2000])
    expected = model.predict(X).tolist()
    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(fit_and_predict, range(4)), *pool.map(lambda _: model.predict(X).tolist(), range(4))] == [
            expected
        ] * 8
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(fit_and_predict, [0]).get(60) == expected
