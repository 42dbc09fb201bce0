"""What the learner does about rows that come in groups, such as the visits of one patient."""

import numpy as np
from numpy.typing import NDArray

from granum.rules.losses import Loss


def number_groups(groups: NDArray[np.intp] | None, n_rows: int) -> NDArray[np.intp]:
    """Return each row's group, counted from 0. Without enough groups to hold one out, each row is its own."""
    if groups is not None and (numbers := np.unique(groups, return_inverse=True)[1]).any():
        return numbers
    return np.arange(n_rows)


def draw_folds(groups: NDArray[np.intp], n_folds: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Return a random fold for each row, the same for all rows of a group."""
    return rng.permutation(groups.max() + 1)[groups] % n_folds


def design_effect(loss: Loss, groups: NDArray[np.intp]) -> float:
    """Return how many rows hold as much evidence as one independent row.

    It is the variance of the target's mean by groups, over that by rows: the size of a group if its rows all have one
    outcome, and 1 if they vary as strangers' do.
    """
    if groups.max() + 1 == len(groups):
        return 1.0
    deviations = (loss.targets - np.average(loss.targets, axis=1, weights=loss.weights)[:, None]) * loss.weights
    by_groups = sum(float(np.square(np.bincount(groups, output)).sum()) for output in deviations)
    return max(by_groups / (float(np.square(deviations).sum()) + 1e-30), 1.0)
