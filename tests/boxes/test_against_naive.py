"""The kernels and their index against plain versions, on seeded tables made to be awkward."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum
from tests.boxes import naive

INCREMENTAL = {
    "OnlineGFMM": ({"rule": "gfmm"}, "manhattan"),
    "ImprovedOnlineGFMM": ({"veto": True}, "cardinality"),
    "FMNN": ({"member": naive.simpson, "tried": 1, "summed": True, "rule": "four"}, "manhattan"),
    "EFMNN": ({"member": naive.simpson, "tried": 1, "rule": "nine"}, "manhattan"),
    "KNEFMNN": ({"member": naive.simpson, "tried": 5, "rule": "nine"}, "manhattan"),
    "RFMNN": ({"member": naive.simpson, "tried": 1, "veto": True, "splits": True}, "corner"),
}


def awkward(seed, n_rows, general, n_features=None):
    """Ties from a coarse grid, values out of range and, for the GFMM family, gaps, intervals and missing labels."""
    rng = np.random.default_rng(seed)
    n_features = n_features or int(rng.choice([1, 2, 3, 5, 9]))
    y = rng.integers(0, 3, n_rows + 25)
    lower = rng.normal(0.35 + 0.15 * y[:, None], 0.2, (len(y), n_features))
    lower[rng.random(lower.shape) < 0.01] *= 9
    upper = lower + rng.exponential(0.1, lower.shape) * (general and seed % 3 == 0)
    if seed % 2:
        steps = rng.choice([8, 10])
        lower, upper = np.round(lower * steps) / steps, np.round(upper * steps) / steps
    if general:
        gaps = rng.random(lower.shape) < rng.choice([0, 0, 0.15])
        lower[gaps] = upper[gaps] = np.nan
        y[rng.random(len(y)) < rng.choice([0, 0.3, 0.8])] = -1
    settings = {"theta": rng.choice([0.1, 0.25, 0.5]), "gamma": rng.choice([0.5, 1, 1, 4], n_features)}
    return lower, upper, y, settings


def compare(model, learn, member, ties, lower, upper, y):
    general = "unlabelled" in model.get_params()
    model.set_params(feature_range=(0, 1), **({"unlabelled": -1, "predict_unlabelled": True} if general else {}))
    rows = [naive.Box(*row) for row in zip(lower, upper, y, strict=True)]
    expected = learn(rows[:-25])
    boxes = model.fit(lower[:-25], y[:-25], upper=upper[:-25] if general else None).boxes_
    assert_array_equal(boxes.lower, [box.v for box in expected])
    assert_array_equal(boxes.upper, [box.w for box in expected])
    assert boxes.labels.tolist() == [box.label for box in expected]
    if ties == "cardinality":
        assert boxes.counts.tolist() == [box.count for box in expected]

    unseen = {"X": lower[-25:], "upper": upper[-25:] if general else None}
    assert model.predict(**unseen).tolist() == [
        naive.predict(expected, row, model.gamma, member, ties) for row in rows[-25:]
    ]
    degrees = np.array([[member(box, row, model.gamma) for box in expected] for row in rows[-25:]])
    assert_array_equal(
        model.membership(**unseen).T,
        [degrees[:, boxes.labels == code].max(axis=1, initial=0) for code in model.classes_],
    )


@pytest.mark.parametrize("seed", range(13))
@pytest.mark.parametrize("name", INCREMENTAL)
def test_incremental(name, seed):
    switches, ties = INCREMENTAL[name]
    member = switches.get("member", naive.gfmm)
    # The last table makes enough boxes to split the index's blocks.
    *table, settings = awkward(seed, *((70, member is naive.gfmm) if seed < 12 else (330, member is naive.gfmm, 5)))
    settings = settings if seed < 12 else settings | {"theta": 0.12}
    model = getattr(granum, name)(**settings)
    compare(model, lambda rows: naive.incremental(rows, **settings, **switches), member, ties, *table)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_crowded_rows_are_ranked_in_stages_with_the_same_result(seed):
    lower, upper, y, _ = awkward(seed, 520, True, 3)
    y, settings = np.random.default_rng(0).permutation(y), {"theta": 0.9, "gamma": np.ones(3)}
    model = granum.ImprovedOnlineGFMM(**settings)
    compare(
        model, lambda rows: naive.incremental(rows, **settings, veto=True), naive.gfmm, "cardinality", lower, upper, y
    )


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("method", ["sweep", "matrix"])
def test_agglomerative(method, seed):
    *table, settings = awkward(seed, 45, True, 1 + seed % 3 if seed < 20 else None)
    kind, sigma = ["shortest", "longest", "middle-max", "middle-min"][seed // 2 % 4], [0, 0.5, 0.85][seed // 8]
    model = granum.AgglomerativeGFMM(method=method, similarity=kind, sigma=sigma, **settings)
    compare(
        model,
        lambda rows: naive.agglomerative(rows, **settings, method=method, kind=kind, sigma=sigma),
        naive.gfmm,
        "cardinality",
        *table,
    )


@pytest.mark.parametrize(("name", "kind"), [("ImprovedOnlineGFMM", "gfmm"), ("EFMNN", "simpson")])
def test_a_deep_index_misses_no_box(name, kind):
    """Enough boxes for several covers, and for the store to be rebuilt larger on the way."""
    X, y = np.random.default_rng(0).random((45_000, 3)), np.arange(45_000) % 3
    model = getattr(granum, name)(theta=0.01, feature_range=(0, 1)).fit(X[:44_900], y[:44_900])
    boxes = model.boxes_
    degrees = granum.geometry.membership(X[-200:], boxes.lower, boxes.upper, kind=kind)
    assert len(boxes) > 35_000
    assert_array_equal(
        model.membership(X[-200:]).T, [degrees[:, boxes.labels == code].max(axis=1) for code in range(3)]
    )
