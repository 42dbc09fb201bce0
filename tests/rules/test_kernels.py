"""The compiled kernels against plain NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from granum import RuleSet
from granum.rules.binning import BinMapper
from granum.rules.draft import AdditiveModel, CategoryTerm, Clause, RampTerm
from granum.rules.evaluation import RampProgram, fire
from granum.rules.priors import LEARNER_PRIOR, LOG_WIDTH
from granum.rules.rounding import precision_of, round_ramp, round_step, to_step
from granum.rules.scanning import RIDGE, Scanner


@pytest.fixture
def table():
    """Few enough values that each has a bin of its own, so that histograms are exact."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 20, (700, 2)), rng.integers(0, 6, 700)].astype(float)
    X[rng.random(X.shape) < 0.1] = np.nan
    mapper = BinMapper(X, np.array([False, False, True]), np.ones(700))
    return X, mapper, mapper.transform(X)


def plain_degree(term, X, mapper):
    cells = X[:, term.column]
    if isinstance(term, RampTerm):
        standard = (cells - mapper.centre[term.column]) / mapper.scale[term.column]
        degree = np.clip(0.5 + term.direction * (standard - term.middle) / np.exp(term.log_width), 0, 1)
    else:
        degree = np.where(np.isnan(cells), np.nan, np.isin(cells, term.bins) != term.negated)
    return np.where(np.isnan(degree), np.nanmean(degree), degree)


MODEL = AdditiveModel(
    0.3,
    (
        Clause((RampTerm(0, 1, 0.13, 0.2), RampTerm(1, -1, -0.21, -0.3)), 2),
        Clause((CategoryTerm(2, (1, 4), True),), -1),
    ),
)


def test_scores(table):
    X, mapper, transformed = table
    program = RampProgram(MODEL, mapper)
    added = [
        points * np.prod([plain_degree(term, X, mapper) for term in terms], axis=0) for terms, points in MODEL.clauses
    ]
    assert_allclose(program.run(transformed, program.parameters, False)[0], MODEL.intercept + sum(added), atol=1e-5)


def test_derivatives_match_finite_differences(table):
    X, mapper, transformed = table
    program, transformed = RampProgram(MODEL, mapper), np.ascontiguousarray(transformed[:, ~np.isnan(X).any(axis=1)])
    steps = 1e-3 * np.eye(len(program.parameters))
    above, below = (
        [program.run(transformed, program.parameters + sign * s, False)[0] for s in steps] for sign in (1, -1)
    )
    assert_allclose(program.run(transformed, program.parameters, True)[1], (np.array(above) - below) / 2e-3, atol=2e-3)


def test_histograms_price_a_term_as_its_rows_do(table):
    X, mapper, transformed = table
    rng = np.random.default_rng(1)
    firing, curvature = rng.random((2, 700), np.float32)
    residual = (np.nan_to_num(X[:, 0] - X[:, 1]) / 20 + (X[:, 2] == 3) + rng.normal(size=700)).astype(np.float32)
    up, down = Scanner(mapper, mapper.bin(transformed), residual, curvature, np.zeros((3, 4)), 700, 1).scan(
        firing, np.zeros((2, 3, 3), np.float32), narrowing=False, count=3
    )
    assert len(up) == len(down) == 3
    for gain, _, term in up + down:
        f = firing * fire((term,), mapper, transformed)
        net = f @ residual - f @ curvature * residual.sum() / curvature.sum()
        plain = net**2 / (f * f @ curvature - (f @ curvature) ** 2 / curvature.sum() + RIDGE) / 2
        assert gain == pytest.approx(plain - LEARNER_PRIOR.cost(getattr(term, "log_width", 0), LOG_WIDTH), rel=1e-3)


def test_rounding():
    assert [round_step(largest) for largest in (0.3, 0.7, 12, 50)] == [0.1, 0.5, 10, 50]
    assert (to_step(0.2999, 0.1), to_step(1234, 50)) == (0.3, 1250)
    assert precision_of(np.float32([1.1, 20.25]).astype(float)) == 0.01
    assert round_ramp(3.6, 4.4, 1, np.arange(10.0)) == (3, 5)
    assert round_ramp(0.3, 8.8, 1, np.array([0.3, 4, 8.8])) == (1, 8)


WITHOUT_JIT = """
import numpy as np
from granum import FuzzyRuleClassifier

x = np.r_[np.arange(13.0), np.nan]
X = np.c_[x, np.arange(14) % 2]
print(FuzzyRuleClassifier(1).fit(X, x > 6).rules_)
"""


def test_the_kernels_run_as_plain_python(capsys):
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_JIT], env=environment, text=True)
    exec(WITHOUT_JIT)
    plain, compiled = RuleSet.parse(printed), RuleSet.parse(capsys.readouterr().out)
    assert plain.conditions == compiled.conditions != []
    assert_allclose(plain.base, compiled.base, atol=0.3)  # The teacher's trees break ties by the last bit.
