"""The published test shapes, and plain versions of the mathematics."""

import numpy as np
from scipy.spatial.distance import cdist


def helix(t):
    return np.c_[np.cos(2 * np.pi * t), np.sin(2 * np.pi * t), 1.5 * t]


def spiral(seed):
    rng = np.random.default_rng(seed)
    return helix(rng.random(300)) + rng.normal(0, 0.2, (300, 3))


def follows_spiral(model, X):
    along = np.linspace(0, 1, 2001)
    distances = cdist(model.cluster_centers_, helix(along))
    t = along[distances.argmin(axis=1)]
    tears = errors(X, model.cluster_centers_, (7, 1))[1]
    ordered = (np.diff(t) > 0).all() or (np.diff(t) < 0).all()
    return ordered and np.ptp(t) >= 0.75 and distances.min(axis=1).mean() <= 0.12 and tears <= 0.05


def half_sphere(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(900, 3))
    points[:, 2] = np.abs(points[:, 2])
    return points / np.linalg.norm(points, axis=1, keepdims=True) + rng.normal(0, 0.1, (900, 3))


def covers_half_sphere(model, X):
    centres = model.cluster_centers_
    radii = np.linalg.norm(centres, axis=1)
    flat = ((centres[:, 0] + 1j * centres[:, 1]) / (radii + centres[:, 2])).reshape(6, 6)
    corner, right, below, across = flat[:-1, :-1], flat[:-1, 1:], flat[1:, :-1], flat[1:, 1:]
    turns = np.sign(
        [((right - vertex).conj() * (below - vertex)).imag * side for vertex, side in ((corner, 1), (across, -1))]
    )
    distance, tears = errors(X, centres, (6, 6))
    return abs(turns.sum()) == 50 and np.abs(radii - 1).mean() <= 0.1 and distance <= 0.25 and tears <= 0.02


def errors(X, centres, shape):
    """Quantisation and topographic."""
    distances = cdist(X, centres)
    places = np.array(np.divmod(np.argpartition(distances, 1, axis=1)[:, :2], shape[1]))
    return distances.min(axis=1).mean(), (np.ptp(places, axis=2).max(axis=0) > 1).mean()


def memberships(X, centres, m):
    squares = np.nansum(np.square(X[:, None] - centres), axis=2)
    least = squares.min(axis=1, keepdims=True)
    shares = np.divide(least, squares, out=np.ones_like(squares), where=squares > 0) ** (1 / (m - 1))
    return shares / shares.sum(axis=1, keepdims=True)


def bending(shape):
    units, stencils = np.eye(np.prod(shape)).reshape(*shape, -1), []
    for down, across, weight in ((2, 0, 1), (0, 2, 1), (1, 1, 2**0.5)):
        stencils.append(weight * np.diff(np.diff(units, down, axis=0), across, axis=1).reshape(-1, np.prod(shape)))
    return np.vstack(stencils).T @ np.vstack(stencils)


def step(X, centres, m, weights=1.0, penalty=0.0):
    """`penalty` is a number times `bending`."""
    masses = memberships(X, centres, m).T ** m * weights
    columns = [
        np.linalg.solve(np.diag(masses @ ~np.isnan(column)) + penalty, masses @ np.nan_to_num(column)) for column in X.T
    ]
    return np.column_stack(columns)
