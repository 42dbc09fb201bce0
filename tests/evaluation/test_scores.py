import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from granum.evaluation.scores import CURVE_THRESHOLDS, Scored, net_benefit, score_classes, score_numbers
from granum.intervals import mean_of

N_ROWS = 300


def draw(n_classes, weighted=True):
    """Return rows with tied answers. With no classes, the target is a number."""
    rng = np.random.default_rng(n_classes)
    weights = rng.uniform(0.2, 3, N_ROWS) if weighted else np.ones(N_ROWS)
    if not n_classes:
        answers = rng.normal(size=N_ROWS)
        return Scored(answers + rng.normal(size=N_ROWS), answers, weights)
    scores = rng.normal(size=(N_ROWS, n_classes)).round(1)
    truth, answers = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1), softmax(1.5 * scores, axis=1)
    return Scored(truth, answers, weights, *((1, answers[:, 1] > 0.3) if n_classes == 2 else ()))


def values(found):
    return {name: statistic.value for name, statistic in found.items()}


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_of_two_classes_are_scikit_learns(weighted):
    truth, answers, weights, _, flagged = rows = draw(2, weighted)
    risks, given = answers[:, 1], {"sample_weight": weights}
    line = LogisticRegression(C=np.inf, tol=1e-12).fit(logit(risks)[:, None], truth, weights)
    expected = {
        "accuracy": metrics.accuracy_score(truth, answers.argmax(axis=1), **given),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, answers.argmax(axis=1), **given),
        "auc": metrics.roc_auc_score(truth, risks, **given),
        "log_loss": metrics.log_loss(truth, risks, **given),
        "brier": metrics.brier_score_loss(truth, risks, **given),
        "average_precision": metrics.average_precision_score(truth, risks, **given),
        "calibration_slope": line.coef_.item(),
        "calibration_intercept": brentq(lambda shift: weights @ (truth - expit(logit(risks) + shift)), -5, 5),
        "sensitivity": metrics.recall_score(truth, flagged, **given),
        "specificity": metrics.recall_score(truth, flagged, pos_label=0, **given),
        "ppv": metrics.precision_score(truth, flagged, **given),
        "npv": metrics.precision_score(truth, flagged, pos_label=0, **given),
    }
    assert values(score_classes(rows)) == pytest.approx(expected, abs=1e-6)


def test_scores_of_several_classes_are_scikit_learns():
    truth, answers, weights = (rows := draw(4))[:3]
    found, given = values(score_classes(rows)), {"sample_weight": weights}
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, answers, multi_class="ovr", **given))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(truth, answers, **given))
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(truth, answers, **given))
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(truth, answers, **given))


def test_scores_of_numbers_are_scikit_learns():
    truth, answers, weights = (rows := draw(0))[:3]
    functions = {"rmse": metrics.root_mean_squared_error, "r2": metrics.r2_score, "mae": metrics.mean_absolute_error}
    expected = {name: function(truth, answers, sample_weight=weights) for name, function in functions.items()}
    assert values(score_numbers(rows)) == pytest.approx(expected)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_rows_influence_is_the_derivative_by_its_weight(n_classes):
    rows, score = draw(n_classes), score_classes if n_classes else score_numbers
    found = score(rows)
    for row in range(0, N_ROWS, 43):
        nudged = score(rows._replace(weights=rows.weights * (1 + 1e-4 * (np.arange(N_ROWS) == row))))
        for name, statistic in found.items():
            slope = (nudged[name].value - statistic.value) / 1e-4
            assert statistic.influence[row] == pytest.approx(slope, rel=0.02, abs=2e-5), name


def test_copies_within_a_group_do_not_narrow_an_interval():
    hits = np.random.default_rng(0).random(200) < 0.7
    once = mean_of(hits, np.ones(200)).estimate()
    assert_allclose(mean_of(hits.repeat(8), np.ones(1600)).estimate(np.arange(1600) // 8), once, atol=0.002)


def test_net_benefit_follows_its_definition():
    truth, answers, weights = draw(2)[:3]
    risks = answers[:, 1].round(2)
    expected = [
        np.average((risks >= threshold) * np.where(truth, 1, -threshold / (1 - threshold)), weights=weights)
        for threshold in CURVE_THRESHOLDS
    ]
    assert_allclose(net_benefit(truth == 1, risks, weights), expected, atol=1e-12)
