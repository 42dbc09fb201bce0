"""Every kind of model answers to the same few names."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import granum
from granum.registry import ESTIMATORS, estimator_class
from tests.helpers import patients


@pytest.mark.parametrize("name", sorted(ESTIMATORS))
def test_the_flag_for_batches_is_true_to_the_class(name):
    assert estimator_class(name).learns_in_batches == hasattr(estimator_class(name), "partial_fit")


@pytest.mark.parametrize(
    "model", [granum.FuzzyRuleClassifier(), granum.OnlineGFMM(0.4), granum.PerceptionClassifier()], ids=repr
)
def test_a_frame_of_answers_has_predictions_probabilities_and_far_rows(model):
    X, y = patients(100)
    new = X[:5].assign(age=[50, 50, 5000, 50, 50])
    frame = model.fit(X, y).predict_frame(new)
    assert frame.columns == ["prediction", "probability_ill", "probability_well", "far_outside"]
    assert frame["prediction"].to_list() == model.predict(new).tolist()
    assert_allclose(frame[:, 1:3].to_numpy(), model.predict_proba(new))
    assert frame["far_outside"].to_list() == [None, None, "age", None, None]


def test_a_box_has_two_conditions_on_each_column():
    model = granum.OnlineGFMM(0.5).fit([[20, 1], [25, 2], [60, 9], [70, 8]], list("aabb"))
    assert model.size_ == (8, 2, 0.5)
    assert model.summarise() == ["OnlineGFMM with theta 0.5: 2 boxes on 2 columns: a 1, b 1."]


def test_abstaining_gives_a_frame_around_another_librarys_classifier():
    X = np.arange(60.0)[:, None]
    model = granum.Abstaining(LogisticRegression(), max_error=0.2).fit(X, X[:, 0] > 30)
    assert model.predict_frame(X)["prediction"].to_list() == model.decide(X).tolist()
    assert model.rules_ is None
