import numpy as np
import pytest
from numpy.testing import assert_allclose

from granum.operators import IMPLICATIONS, T_NORMS, implication, s_norm, t_norm

GRID = np.arange(17) / 16
FAILED_AXIOMS = {"zadeh": {1, 4}, "willmott": {1, 2, 3, 4}, "mamdani": {1, 3, 4}, "larsen": {1, 3, 4}}


@pytest.mark.parametrize("p", [0.3, 1, 2, 40])
@pytest.mark.parametrize("kind", T_NORMS)
@pytest.mark.parametrize(("norm", "neutral"), [(t_norm, 1), (s_norm, 0)])
def test_axioms_of_a_norm(norm, neutral, kind, p):
    def join(*degrees):
        return norm(*degrees, kind=kind, p=p)

    values = np.sort(np.r_[GRID, np.random.default_rng(0).random(8)])
    a, b, c = np.ix_(values, values, values)
    assert_allclose(join(a, b), join(b, a), atol=1e-12)
    assert_allclose(join(a, join(b, c)), join(a, b, c), atol=1e-7)
    assert_allclose(join(values, neutral), values, atol=1e-12)
    assert (np.diff(join(a, b), axis=0) > -1e-12).all()
    assert_allclose(s_norm(a, b, kind=kind, p=p), 1 - t_norm(1 - a, 1 - b, kind=kind, p=p), atol=1e-12)


def test_values_and_limits_of_the_families():
    assert [t_norm(0.5, 0.75, 0.8, kind=kind, p=1) for kind in T_NORMS] == pytest.approx(
        [0.5, 0.3, 0.05, 0, 12 / 31, 0.05]
    )
    for kind in ("dombi", "yager"):
        for p, limit in ((1e5, "minimum"), (0.02, "drastic")):
            assert_allclose(
                t_norm(GRID[:, None], GRID, kind=kind, p=p), t_norm(GRID[:, None], GRID, kind=limit), atol=1e-4
            )


@pytest.mark.parametrize("kind", IMPLICATIONS)
def test_axioms_of_an_implication(kind):
    table = implication(GRID[:, None], GRID, kind)
    held = [
        (np.diff(table, axis=0) <= 0).all(),
        (np.diff(table) >= 0).all(),
        (table[0] == 1).all(),
        (table[:, -1] == 1).all(),
        table[-1, 0] == 0,
    ]
    assert {number for number, holds in enumerate(held, 1) if not holds} == FAILED_AXIOMS.get(kind, set())


def test_values_of_the_implications():
    expected = [0.25, 0.5, 0.4375, 0.25, 0, 1 / 3, 0.25, 0.25**0.75, 1, 0.25, 0.25, 0.25, 0.1875]
    assert [implication(0.75, 0.25, kind) for kind in IMPLICATIONS] == pytest.approx(expected)


@pytest.mark.parametrize(
    "call", [lambda: t_norm(0.5, 1.5), lambda: s_norm(0, 1, kind="min"), lambda: implication(np.nan, 0)]
)
def test_bad_input(call):
    with pytest.raises(ValueError, match=r"between 0 and 1|Choose from"):
        call()
