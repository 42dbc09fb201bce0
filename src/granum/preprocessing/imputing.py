"""Filling missing values from the other columns."""

import numpy as np

from granum.preprocessing.categories import Floats

SAMPLE_ROWS, FILLING_ROUNDS, MAX_FILLED_FEATURES = 20_000, 3, 300


def fill_by_regression(points: Floats) -> None:
    """Replace each missing value, in place, by what a linear model expects from the row's other values."""
    missing = np.isnan(points)
    means = np.nansum(points, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    points[missing] = np.broadcast_to(means, points.shape)[missing]
    if points.shape[1] > MAX_FILLED_FEATURES:
        return
    lowest, highest = points.min(axis=0), points.max(axis=0)
    for _ in range(FILLING_ROUNDS):
        some = points[:SAMPLE_ROWS] - means
        covariance = some.T @ some / len(some)
        ridge = 0.1 + len(means) / len(some)
        precision = np.linalg.inv(covariance + np.diag(ridge * covariance.diagonal() + 1e-9))
        for j in np.flatnonzero(missing.any(axis=0)):
            rows = np.flatnonzero(missing[:, j])
            expected = points[rows, j] - (points[rows] - means) @ precision[j] / precision[j, j]
            points[rows, j] = expected.clip(lowest[j], highest[j])
