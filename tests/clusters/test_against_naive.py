import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import granum
from granum.clusters.graph import Graph
from granum.clusters.neighbours import Finder
from tests.clusters import naive

seeds = pytest.mark.parametrize("seed", range(8))


def draw(seed):
    """Rows, on a grid for odd seeds so that ends coincide; a θ; and a size limit."""
    rng = np.random.default_rng(seed)
    X = rng.random((90, 1 + seed % 4))
    return (np.rint(16 * X) / 16 if seed % 2 else X), rng.choice([0.125, 0.25, 0.4]), ("mean", "each")[seed % 3 == 0]


@pytest.mark.parametrize(("rule", "ten"), [("six-rule", False), ("ten-rule", True)])
def test_contraction_in_every_order_of_ends(rule, ten):
    sides = list(itertools.combinations_with_replacement(range(4), 2))
    pairs = np.array(list(itertools.product(sides, repeat=4)), float).reshape(-1, 2, 2, 2).transpose(0, 1, 3, 2)
    found = np.stack(granum.geometry.contract(*pairs.reshape(-1, 4, 2).transpose(1, 0, 2), rule, epsilon=0), axis=1)
    for one, other in pairs:
        naive.contract(one, other, ten)
    assert_array_equal(found, pairs.reshape(-1, 4, 2))


@seeds
@pytest.mark.parametrize(
    ("kind", "options"),
    [(granum.MinMaxClustering, {}), (granum.MFMM, {"centroids": True}), (granum.CFMNN, {"gamma": 8, "centres": True})],
)
def test_clustering_networks(kind, options, seed):
    X, theta, limit = draw(seed)
    gamma, unseen = options.get("gamma", 1), draw(seed + 8)[0] * 1.5 - 0.25
    model = kind(theta, gamma, size_limit=limit, feature_range=(0, 1)).fit(X)
    boxes = naive.cluster(X, theta, limit, **options)
    assert_array_equal(model.boxes_.corners, boxes)
    assert model.apply(unseen).tolist() == [naive.winner(boxes, x, gamma, "centres" in options) for x in unseen]


@seeds
def test_ssfmm(seed):
    X, theta, limit = draw(seed)
    y = np.where(np.arange(90) % 7 == 3, np.arange(90) % 3, -1)
    model = granum.SSFMM(theta, size_limit=limit, feature_range=(0, 1)).fit(X, y)
    boxes, labels = naive.ssfmm(X, y, theta, limit)
    assert_array_equal(model.boxes_.corners, boxes)
    assert_array_equal(model.transduction_, labels)


@pytest.mark.parametrize(("n_rows", "n_features"), [(2, 1), (64, 3), (65, 2), (700, 9), (2500, 5)])
def test_neighbours(n_rows, n_features):
    rng = np.random.default_rng(n_rows)
    X, k = rng.integers(0, 40, (n_rows, n_features)) / 40, min(7, n_rows - 1)
    labels, squares = (X[:, 0] > X[:, 0].mean()).astype(np.int64), cdist(X, X, "sqeuclidean")
    found = Finder(X, 2).nearest_others(k)
    assert_allclose(found.squares, np.sort(squares)[:, 1 : k + 1], atol=1e-6)
    assert_allclose(found.squares, np.take_along_axis(squares, found.positions, axis=1), atol=1e-6)
    rivals = np.where(labels[:, None] == labels, np.inf, squares).min(axis=1)
    assert_allclose(Finder(X, 2).nearest_others(1, labels).squares[:, 0], rivals, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_harmonic_scores(n_classes):
    X = np.random.default_rng(0).random((300, 3))
    y = np.where(np.arange(300) < 24, np.arange(300) % n_classes, -1)
    graph, expected, A = Graph(X, 1), naive.harmonic_scores(X, y), naive.affinities(X)
    anchors = np.eye(n_classes)[y[graph.nearest_among(y >= 0)]]
    assert_allclose(graph.matrix(graph.weights).toarray(), A, atol=1e-5)
    assert_allclose(graph.harmonic_scores(y < 0, anchors, anchors), expected, atol=1e-4)
    roughness = np.trace(expected.T @ (np.diag(A.sum(axis=1)) - A) @ expected) / A.sum()
    assert graph.roughness(expected) == pytest.approx(roughness, 1e-4)
