"""Where centres start, and how fuzzy they may be before they collapse."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import scale
from sklearn.utils.extmath import randomized_svd, svd_flip

from granum.maps.grid import Grid
from granum.maps.iteration import Run, iterate
from granum.maps.passes import Centres, LocalRows, Survey
from granum.models.conditions import Values
from granum.preprocessing.features import Features

EXACT_FEATURES = 200  # Up to so many, principal axes come from the covariance matrix.
TIED, GRAPH_ROWS, LINKS, BLUR = 0.87, 1000, 10, 0.3
TRIAL_ITERATIONS, TRIAL_TOL = 15, 1e-3
PATIENCE, MIN_GAIN = 4, 1e-3  # Failed swaps in a row, and the share of the cost that one must save.


def filled(features: Features, sample: LocalRows) -> Values:
    """Return the coordinates, with the mean for a missing value."""
    return np.nan_to_num(features.coordinates(sample.matrix))


def collapse_margin(points: Values, weights: Values) -> float:
    """Return by how much m may exceed 1 before centres can all merge at the mean (Yu, Cheng and Huang 2004)."""
    lengths = np.linalg.norm(points, axis=1)
    if not lengths.any():
        return np.inf
    top = _principal_axes(points[lengths > 0] / np.c_[lengths[lengths > 0]], weights[lengths > 0])[0][0] ** 2
    return float(2 * top / (1 - 2 * top)) if top < 0.5 else np.inf


def flat_map(points: Values, weights: Values, grid: Grid) -> Values:
    """Return a map on the leading principal axes, with the longer side on the first, over ±√3 deviations."""
    deviations, axes = _principal_axes(points, weights)
    return (_cell_midpoints(grid)[:, : len(axes)] * deviations[:2]) @ axes[:2]


def unrolled_map(points: Values, weights: Values, grid: Grid) -> Values | None:
    """Return a map along the smoothest functions on a graph of neighbours, where principal axes tie and so say nothing.

    They do whenever uncorrelated columns are scaled. There is no such map if the graph falls apart.
    """
    deviations, n_sides = _principal_axes(points, weights)[0], 1 + (min(grid.shape) > 1)
    if len(deviations) <= n_sides or deviations[n_sides] <= TIED * deviations[n_sides - 1] or len(points) < 5 * LINKS:
        return None
    points = points[:GRAPH_ROWS]
    nearest = np.argpartition(euclidean_distances(points, squared=True), LINKS, axis=1)[:, : LINKS + 1]
    starts = np.arange(0, nearest.size + 1, LINKS + 1)
    links = csr_array((np.ones(nearest.size), nearest.ravel(), starts), (len(points),) * 2)
    if connected_components(links := links + links.T)[0] > 1:
        return None
    roots = np.sqrt(links.sum(axis=1))[:, None]
    normalised = links.multiply(1 / roots).multiply(1 / roots.T).tocsr()
    waves = eigsh(normalised, n_sides + 1, which="LA", v0=np.cos(np.arange(len(points))), tol=1e-4)[1]
    places = scale(waves[:, -2::-1] / roots)
    nearness = softmax(-cdist(_cell_midpoints(grid)[:, :n_sides], places, "sqeuclidean") / BLUR, axis=1)
    return nearness @ points


def _cell_midpoints(grid: Grid) -> Values:
    """Return the units' places with a deviation of about 1, and the longer side first."""
    offsets = np.sqrt(3) * ((2 * grid.places + 1) / grid.shape - 1)
    return offsets[:, np.argsort(np.negative(grid.shape), kind="stable")]


def spread_out(points: Values, weights: Values, count: int, rng: np.random.Generator) -> Values:
    """Return the centres of k-means++. Where there are too few points, some come twice."""
    seed = int(rng.integers(2**31))
    centres = kmeans_plusplus(points, min(count, len(points)), sample_weight=weights, random_state=seed)[0]
    return np.resize(centres, (count, points.shape[1]))


def swap_centres(centres: Centres, sample: LocalRows, survey: Survey, rng: np.random.Generator) -> Centres:
    """Move a centre that is hardly needed to where rows are served worst, for as long as that lowers the cost.

    Alternation alone cannot do so, and would leave the result to the luck of the start.
    """

    def settle(start: Centres) -> Run:
        return iterate(start, sample, survey, TRIAL_ITERATIONS, TRIAL_TOL)

    best, points, count, failures = settle(centres), filled(survey.features, sample), len(centres.points), 0
    while count > 1 and failures < PATIENCE:
        found, squares = best.centres.nearest(sample.matrix, 2)
        errors = sample.weights * squares[:, 0]
        if not errors.any():
            break
        needs = np.bincount(found[:, 0], sample.weights * squares[:, 1] - errors, count)
        worst = np.argsort(-np.bincount(found[:, 0], errors, count), kind="stable")[failures // 2 % count]
        chances = errors * (found[:, 0] == worst) + 1e-9 * errors
        spare = [at for at in np.argsort(needs, kind="stable") if at != worst][failures % 2 % (count - 1)]
        moved = best.centres.points.copy()
        # Halfway, since a centre on a row keeps that row's whole weight and is slow to leave it.
        moved[spare] = (moved[worst] + points[rng.choice(len(points), p=chances / chances.sum())]) / 2
        trial = settle(replace(centres, points=moved))
        best, failures = (trial, 0) if trial.costs[-1] < (1 - MIN_GAIN) * best.costs[-1] else (best, failures + 1)
    return best.centres


def _principal_axes(points: Values, weights: Values) -> tuple[Values, Values]:
    """Return the deviations along the first three principal axes about the origin, and those axes."""
    weighted = points * np.sqrt(weights / weights.sum())[:, None]
    if points.shape[1] > EXACT_FEATURES:
        _, deviations, axes = randomized_svd(weighted, 3, random_state=0)
        return deviations, axes
    variances, axes = np.linalg.eigh(weighted.T @ weighted)
    return np.sqrt(variances[:-4:-1].clip(0)), svd_flip(None, axes.T[:-4:-1].copy(), u_based_decision=False)[1]
