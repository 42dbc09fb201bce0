import numpy as np
import pytest
from numpy.testing import assert_array_equal

from granum import geometry
from tests.boxes import naive
from tests.boxes.test_reference import read_case


@pytest.mark.parametrize("rule", ["gfmm", "four-case", "nine-case"])
def test_contraction_of_every_ordering_of_the_ends(rule):
    case = read_case("contraction_pairs.json.gz")
    for pair in case["pairs"]:
        (v, other_v), (w, other_w), expected = pair["v"], pair["w"], pair[rule.replace("-", "_")]
        corners = geometry.contract(v, w, other_v, other_w, rule, pair["x"], case["epsilon"])
        assert [corner[0].tolist() for corner in corners] == [expected[end][box] for box in (0, 1) for end in "vw"]


def test_against_the_definitions():
    rng = np.random.default_rng(0)
    corners, gamma = np.sort(rng.integers(0, 9, (2, 2, 40, 3)) / 8, axis=1), np.array([1, 2, 0.5])
    ones, others = ([naive.Box(v, w, 0) for v, w in zip(*ends, strict=True)] for ends in corners)
    pairs, ends = list(zip(ones, others, strict=True)), [*corners[0], *corners[1]]
    assert_array_equal(geometry.overlap(*ends), [naive.meet(*pair) for pair in pairs])
    for kind in ("shortest", "longest", "middle-max", "middle-min"):
        assert_array_equal(
            geometry.similarity(*ends, gamma, kind), [naive.similarity(*pair, gamma, kind) for pair in pairs]
        )
    degrees = geometry.membership(ends[2], *ends[:2], gamma, X_upper=ends[3])
    assert_array_equal(degrees, [[naive.gfmm(box, row, gamma) for box in ones] for row in others])
    degrees = geometry.membership(ends[2], *ends[:2], gamma, "simpson")
    assert_array_equal(degrees, [[naive.simpson(box, row, gamma) for box in ones] for row in others])
