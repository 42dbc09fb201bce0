"""Choosing the size limit θ."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from granum.boxes.kernels.store import Samples
from granum.messages import InputError

GRID = (0.7, 0.45, 0.3, 0.2, 0.1, 0.05)
MIN_LABELS, MAX_ROWS, ENOUGH_TESTS = 20, 4500, 600
TOLERANCE = 0.003  # Of accuracy, which is given up for fewer boxes.


def limits_mean(size_limit: str) -> bool:
    if size_limit not in ("mean", "each"):
        raise InputError(f"size_limit is 'mean' or 'each', not {size_limit!r}.")
    return size_limit == "mean"


def draw_trials(samples: Samples, rng: np.random.Generator) -> list[tuple[Samples, Samples]]:
    """Up to three splits of a sample into rows to learn, in their order, and labelled rows to test."""
    rows = np.sort(rng.choice(len(samples.labels), min(len(samples.labels), MAX_ROWS), replace=False))
    labelled = rng.permutation(rows[samples.labels[rows] > 0])
    if len(labelled) < MIN_LABELS or np.ptp(samples.labels[labelled]) == 0:
        return []
    labelled = labelled[np.argsort(samples.labels[labelled], kind="stable")]
    tests = [labelled[fold::3] for fold in range(3) if fold * len(labelled) < 3 * ENOUGH_TESTS]
    return [(samples.take(np.setdiff1d(rows, test)), samples.take(test)) for test in tests]


def choose_theta(
    samples: Samples, attempt: Callable[[float, Samples, Samples], NDArray[np.int64]], rng: np.random.Generator
) -> float:
    """The largest θ that does about as well as any. `attempt` learns some rows and gives the labels of others."""
    trials = draw_trials(samples, rng)
    if not trials:
        return neighbour_distance(samples, rng)
    accuracies = [
        np.mean(
            [np.average(attempt(theta, known, test) == test.labels, weights=test.weights) for known, test in trials]
        )
        for theta in GRID
    ]
    return next(theta for theta, own in zip(GRID, accuracies, strict=True) if own >= max(accuracies) - TOLERANCE)


def for_all_rows(theta: float, n_rows: int) -> float:
    """A θ that suits the sample, for a table that fills its space more densely."""
    return theta if n_rows <= MAX_ROWS else float(f"{theta * (MAX_ROWS / n_rows) ** (1 / 3):.2g}")


def neighbour_distance(samples: Samples, rng: np.random.Generator) -> float:
    """The side of a box that usually holds a row and its third nearest neighbour, kept within the grid's range."""
    points = samples.corners[rng.choice(len(samples.corners), min(len(samples.corners), 500), replace=False), 0]
    distances = np.zeros((len(points), len(points)))
    for column in points.T:
        np.fmax(distances, np.abs(column - column[:, None]), out=distances)
    return float(np.clip(np.median(np.sort(distances)[:, min(3, len(points) - 1)]), GRID[-1], GRID[2]))
