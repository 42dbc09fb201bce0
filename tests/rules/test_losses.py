"""Every loss against finite differences, and `refit` against scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge

from granum import RuleSet
from granum.models.conditions import Ramp
from granum.models.rules import Rule
from granum.rules.losses import Logistic, Loss, Softmax, Squares
from granum.tables.columns import Column
from granum.tables.encoder import Encoder
from granum.tables.targets import Target

N_ROWS, STEP = 7, 1e-4
RNG = np.random.default_rng(0)
WEIGHTS = RNG.uniform(0.2, 3, N_ROWS)
EXAMPLES = {
    Squares: (Squares(hidden=0.7), Target("y"), RNG.normal(50, 9, N_ROWS)),
    Logistic: (Logistic(), Target("y", np.arange(2)), np.arange(N_ROWS) % 2),
    Softmax: (Softmax(), Target("y", np.arange(3)), np.arange(N_ROWS) % 3),
}


def bound(kind):
    loss, target, y = EXAMPLES[kind]
    loss = loss.prepare(target, y, WEIGHTS).with_rows(y, WEIGHTS, np.float64)
    return loss, np.random.default_rng(1).normal(size=loss.targets.shape)


def differences(function, scores):
    steps = STEP * np.eye(scores.size).reshape(-1, *scores.shape)
    return np.array([(function(scores + step) - function(scores - step)) / (2 * STEP) for step in steps])


every_loss = pytest.mark.parametrize("kind", [kind for kind in Loss.__subclasses__() if "granum" in kind.__module__])


@every_loss
def test_gradient(kind):
    loss, scores = bound(kind)
    expected = differences(lambda at: loss.gradient_hessian(at).total, scores)
    assert_allclose(-loss.gradient_hessian(scores).residual.ravel(), expected, atol=1e-6)


@every_loss
def test_hessian_and_coupling(kind):
    loss, scores = bound(kind)
    _, _, curvature, coupling = loss.gradient_hessian(scores)
    coupling, rows = (0 * scores if coupling is None else coupling).ravel(), np.arange(scores.size) % N_ROWS
    hessian = -np.outer(coupling, coupling) * (rows[:, None] == rows)
    np.fill_diagonal(hessian, curvature.ravel())
    assert_allclose(hessian, differences(lambda at: -loss.gradient_hessian(at).residual.ravel(), scores), atol=1e-6)


@every_loss
def test_likelihood(kind):
    for loss in (bound(kind)[0], bound(kind)[0].for_refit()):
        above, below = (loss.likelihood(3 + step, 10)[0] for step in (STEP, -STEP))
        assert loss.likelihood(3, 10)[1] == pytest.approx((above - below) / (2 * STEP))


@every_loss
def test_scores_that_predict_the_targets_are_the_minimum(kind):
    loss, scores = bound(kind)
    assert_allclose(replace(loss, targets=loss.inverse_link(scores)).gradient_hessian(scores).residual, 0, atol=1e-12)


@every_loss
def test_the_teachers_link_nearly_undoes_the_inverse_link(kind):
    loss, scores = bound(kind)
    answers = loss.inverse_link(scores)
    assert_allclose(loss.inverse_link(loss.teacher_link(answers)), answers, atol=0.04)


@every_loss
def test_one_output_alone_has_the_same_derivatives(kind):
    loss, scores = bound(kind)
    whole, alone = loss.gradient_hessian(scores), loss.each_alone(scores)[0].gradient_hessian(scores[:1])
    assert_allclose([alone.residual[0], alone.curvature[0]], [whole.residual[0], whole.curvature[0]], rtol=1e-5)


def test_taking_rows_keeps_the_parameters():
    squares, (softmax, scores) = bound(Squares)[0], bound(Softmax)
    part = squares.take(slice(2, 5))
    assert (part.hidden, part.centre, part.scale) == (0.7, squares.centre, squares.scale)
    alone = softmax.each_alone(scores)[1]
    assert_array_equal(alone.take(np.array([4, 1])).rival, alone.rival[[4, 1]])


def ramps(target, outcomes, **options):
    rules = tuple(Rule((Ramp(f"x{at % 2}", 0, 1),), outcome, 1.0) for at, outcome in enumerate(outcomes))
    encoder = Encoder((Column("x0", "number"), Column("x1", "number")), named=False)
    return RuleSet(rules, (0.0,) * len(target.outcomes), target, encoder, **options)


def test_refit_of_three_classes_is_a_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 2))
    y = (X @ [[0, 3, -1], [0, 1, 2]] + rng.gumbel(size=(3000, 3))).argmax(axis=1)
    rules = ramps(Target("y", np.arange(3)), [0, 0, 1, 1, 2, 2]).refit(X, y)
    assert_allclose(rules.predict_proba(X), LogisticRegression(C=10, tol=1e-8).fit(X, y).predict_proba(X), atol=0.005)


def test_refit_of_a_weighted_mean_is_a_regression_on_the_shares():
    rng = np.random.default_rng(0)
    X = rng.uniform(0.1, 1, (500, 2))
    shares = X / X.sum(axis=1, keepdims=True)
    y = shares @ [1000, 1400] + rng.normal(0, 20, 500)
    expected = Ridge(1e-3, fit_intercept=False).fit(shares, y - y.mean()).coef_ + y.mean()
    rules = ramps(Target("y"), [0, 0], decision="mean").refit(X, y)
    assert_allclose([rule.points for rule in rules], expected, atol=0.051)
