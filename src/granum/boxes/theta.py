"""Choosing the size limit θ."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from granum.boxes.folds import MAX_ROWS, draw_trials
from granum.boxes.kernels.store import Samples
from granum.messages import check_choice

GRID = (0.7, 0.45, 0.3, 0.2, 0.1, 0.05)
TOLERANCE = 0.003  # Of accuracy, which is given up for fewer boxes.


def limits_mean(size_limit: str) -> bool:
    check_choice(size_limit, "size_limit", ("mean", "each"))
    return size_limit == "mean"


def choose_theta(
    samples: Samples, attempt: Callable[[float, Samples, Samples], NDArray[np.int64]], rng: np.random.Generator
) -> float:
    """Return the largest θ that does about as well as any.

    `attempt` learns some rows and gives the labels of others.
    """
    trials = draw_trials(samples, rng)
    if not trials:
        return neighbour_distance(samples, rng)

    def accuracy(theta: float, known: Samples, test: Samples) -> float:
        return float(np.average(attempt(theta, known, test) == test.labels, weights=test.weights))

    means = np.mean([[accuracy(theta, *trial) for trial in trials] for theta in GRID], axis=1)
    return GRID[np.argmax(means >= means.max() - TOLERANCE)]


def for_all_rows(theta: float, n_rows: int) -> float:
    """Return a θ that suits the sample, for a table that fills its space more densely."""
    return theta if n_rows <= MAX_ROWS else float(f"{theta * (MAX_ROWS / n_rows) ** (1 / 3):.2g}")


def neighbour_distance(samples: Samples, rng: np.random.Generator) -> float:
    """Return the side of a box that usually holds a row and its third nearest neighbour, within the grid's range."""
    points = samples.corners[rng.choice(len(samples.corners), min(len(samples.corners), 500), replace=False), 0]
    distances = np.zeros((len(points), len(points)))
    for column in points.T:
        np.fmax(distances, np.abs(column - column[:, None]), out=distances)
    return float(np.clip(np.median(np.sort(distances)[:, min(3, len(points) - 1)]), GRID[-1], GRID[2]))
