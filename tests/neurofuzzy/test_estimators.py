import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris, make_friedman1
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import granum
from granum import BipolarNeuroFuzzy, NeuroFuzzyClassifier, NeuroFuzzyRegressor, PerceptionClassifier
from tests.cli.test_commands import run
from tests.helpers import patients, true_risk

LEARNERS = [NeuroFuzzyClassifier(), NeuroFuzzyRegressor(), BipolarNeuroFuzzy(), PerceptionClassifier()]
RANDOM = "Rows are clustered and presented in a random order, which repeating them changes."


@parametrize_with_checks(
    LEARNERS, expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": RANDOM}
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "learner",
    [
        *LEARNERS,
        NeuroFuzzyClassifier(2, "and-type", coding="0/1"),
        NeuroFuzzyClassifier(4, "or-type", t_norm="dombi", soft=True, weighted=True, max_steps=60),
        NeuroFuzzyClassifier(system="normalised-rbf"),
        NeuroFuzzyRegressor(relational=5),
        BipolarNeuroFuzzy("kmeans", 4, update="straight-through"),
        BipolarNeuroFuzzy("mean-sd", 2),
    ],
    ids=repr,
)
def test_a_raw_table_from_fit_to_file(learner):
    (X, y), (unseen, truth) = patients(gaps=0.03), patients(600, seed=1, gaps=0.03)
    if not is_classifier(learner):
        y, truth = true_risk(patients()[0]), true_risk(patients(600, seed=1)[0])
    unseen.iloc[0], unseen.loc[1, "smoker"] = None, "pipe"
    model = clone(learner).fit(X, y)
    predicted, explanation = model.predict(unseen.iloc[:, ::-1]), model.explain(unseen[:5])
    assert model.score(unseen, truth) > (0.62 if hasattr(model, "stages_") else 0.76)
    assert "Unknown: age" in str(explanation)
    assert_array_equal(explanation.to_frame().unique("row").sort("row")["prediction"], predicted[:5])
    assert model.rules_.agreement > 0.6 and "age is" in str(model.rules_) and model.rules_ == model.extract_rules(X, y)
    if is_classifier(learner):
        chances = model.predict_proba(unseen)
        assert_array_equal(model.classes_[chances.argmax(axis=1)], predicted)
        assert log_loss(truth, chances) < log_loss(truth, np.full(600, np.mean(y == "well")))
        assert model.rules_.agreement == np.mean(model.rules_.predict(X) == model.predict(X))
    else:
        added = model.rules_.explain(X[:9]).to_frame().select("row", "added").group_by("row").sum().sort("row")
        assert_allclose(added["added"], model.rules_.predict(X[:9]))
    granum.save(model, "m")
    for copy in (granum.load("m"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(unseen), predicted)
        assert (str(copy.rules_), str(copy.explain(unseen[:5]))) == (str(model.rules_), str(explanation))


@pytest.mark.parametrize("system", ["mamdani", "logical", "and-type", "or-type", "normalised-rbf", "rbf"])
def test_every_system_learns_a_number(system):
    X, y = make_friedman1(1200, 5, noise=0.5, random_state=0)
    model = NeuroFuzzyRegressor(system=system).fit(X[:800], y[:800])
    assert model.score(X[800:], y[800:]) > (0.75 if "rbf" in system else 0.9)
    assert system in ("and-type", "or-type") or model.system_ == ("logical" if system == "logical" else "mamdani")
    assert np.ptp(model.network_.numbers.log_widths, axis=1).any() == ("rbf" not in system)


def test_weights_find_the_useless_inputs():
    X = np.random.default_rng(0).normal(size=(1000, 4))
    model = NeuroFuzzyClassifier(4, weighted=True).fit(X, np.hypot(X[:, 0], X[:, 2]) > 1.2)
    means = model.input_weights_.mean(axis=0)
    assert means[[0, 2]].min() > means[[1, 3]].max() and "Mean input weights" in model.summarise()[1]


def test_noise_stops_the_training_early():
    rng = np.random.default_rng(0)
    assert NeuroFuzzyClassifier().fit(rng.normal(size=(200, 10)), rng.integers(0, 2, 200)).n_steps_ < 50


@pytest.mark.parametrize("update", ["normalised", "straight-through"])
def test_bipolar_learning_against_the_formulas(update):
    X, y = load_iris(return_X_y=True)
    model = BipolarNeuroFuzzy("mean-sd", update=update, n_epochs=5).fit(X, y)
    rng, X = model._generator(), (X - X.mean(axis=0)) / X.std(axis=0)
    centres, deviations, weights, biases = (
        np.tile([-1.0, 0, 1], (4, 1)),
        np.ones((4, 3)),
        np.zeros((3, 4, 3)),
        np.zeros(3),
    )
    rng.permutation(150)

    def forward(x):
        u = (x[:, None] - centres) / deviations
        signs = 2 * np.eye(3)[np.abs(u).argmin(axis=1)] - 1
        return u, signs, 1 / (1 + np.exp(-biases - (weights * signs).sum(axis=(1, 2))))

    for f in 1 - np.arange(5) / 5:
        for row in rng.permutation(150):
            u, signs, outputs = forward(X[row])
            delta, mu = (outputs - (np.arange(3) == y[row])) * outputs * (1 - outputs), np.exp(-(u**2) / 2)
            e, rho = np.tensordot(delta, weights, 1), mu / mu.sum(axis=1, keepdims=True)
            G = 2 * rho * (e - (rho * e).sum(axis=1, keepdims=True)) if update == "normalised" else 2 * mu * e
            weights, biases = weights - f / 12 * delta[:, None, None] * signs, biases - f / 12 * delta
            if f > 0.21:
                centres = centres - np.clip(0.1 * f * G * u / deviations, -0.1, 0.1)
                deviations = np.maximum(deviations * (1 - np.clip(0.1 * f * G * u**2, -0.1, 0.1)), 0.05)
    assert_allclose(model.membership(load_iris().data), [forward(x)[2] for x in X], atol=1e-8)


def test_perception_on_iris_is_as_published():
    X, y = load_iris(return_X_y=True)
    model = PerceptionClassifier().fit(X, y)
    counts = [(*stage.decided.values(), stage.undecided) for stage in model.stages_]
    assert counts == [(50, 32, 42, 26), (0, 12, 1, 13), (0, 4, 5, 4), (0, 2, 2, 0)]
    assert [
        [(granule.lower, granule.upper) for granule in granules] for granules in model.stages_[0].granules.values()
    ] == [
        [(4.3, 4.9), (4.9, 5.8), (5.8, 7.0), (7.0, 7.9)],
        [(2.0, 2.2), (2.2, 2.3), (2.3, 3.4), (3.4, 3.8), (3.8, 4.4)],
        [(1.0, 1.9), (3.0, 4.5), (4.5, 5.1), (5.1, 6.9)],
        [(0.1, 0.6), (1.0, 1.4), (1.4, 1.8), (1.8, 2.5)],
    ]
    decisions = model.decide(X)
    assert decisions["answer"].to_list() == y.tolist() and model.rules_.agreement == 1
    assert np.flatnonzero(decisions["stage"] == 4).tolist() == [72, 83, 119, 133]


def test_perception_says_why_it_does_not_know():
    model = PerceptionClassifier().fit([[0], [5], [5], [5], [9], [20], [22]], list("aabbbcc"))
    assert [stage.undecided for stage in model.stages_] == [3, 3]
    assert model.decide([[2], [5], [16]]).rows() == [
        ("a", "decided", 1, ["a"]),
        (None, "overlap", 2, ["a", "b"]),
        (None, "outside", 1, ["a", "b", "c"]),
    ]
    assert model.predict([[2], [5], [16]]).tolist() == ["a", "b", "c"] and "may be a or b" in str(model.explain([[5]]))


def test_a_column_that_only_a_later_stage_needs():
    X = pd.DataFrame({"x": [0, 6, 1, 4, 6, 9], "kind": list("qppqqp")})
    assert PerceptionClassifier().fit(X, list("aaabbb")).decide(X)["answer"].to_list() == list("aaabbb")


def test_perception_from_ranges():
    ranges = {
        "negative": {"BMI": (20, 46), "LH": (1.2, 53.9), "receptor": (0.72, 1.05)},
        "positive": {"BMI": (20, 45), "LH": (0.5, 120.3), "receptor": (0.91, 3.85)},
    }
    granum.save(PerceptionClassifier.from_ranges(ranges, {"negative": 13, "positive": 52}), "m")
    model, cases = granum.load("m"), pd.DataFrame({"receptor": [0.8, 2, 1], "LH": [9, 9, 9], "BMI": [30, np.nan, 30]})
    assert model.decide(cases)["answer"].to_list() == ["negative", "positive", None]
    assert model.predict(cases)[2] == "positive" and "receptor is medium to high (from 0.91 to 3.85)" in str(
        model.rules_
    )


@pytest.mark.parametrize(
    ("model", "target", "told"),
    [
        ("neuro-fuzzy", "status", "Inference: mamdani"),
        ("neuro-fuzzy", "bmi", "mean of the rules"),
        ("bipolar", "status", "IF"),
        ("perception", "status", "Stage 1 decides"),
    ],
)
def test_the_commands(model, target, told):
    X, y = patients(200)
    X.assign(status=y).to_csv("t.csv", index=False)
    assert told in run("fit", "t.csv", "-t", target, "--model", model, "-o", "m").stdout
    assert len(pd.read_csv(io.StringIO(run("predict", "m", "t.csv").stdout)).prediction.dropna()) == 200
    assert (
        "Row 3" in run("explain", "m", "t.csv", "--row", "3").stdout
        and '"conditions"' in run("rules", "m", "--json").stdout
    )
