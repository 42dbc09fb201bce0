"""Finding the rows that are equal, and keeping them in one fold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def find_duplicates(matrix: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the first row of each set of duplicates, and each row's set, whatever the order of the rows.

    Rows are compared by a 64-bit hash, which is many times faster than sorting them.
    """
    hashes = np.zeros(len(matrix), np.uint64)
    for column in matrix.T:
        hashes ^= np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        for _ in range(2):  # Round numbers differ only in their highest bits, which one round would not spread.
            hashes ^= hashes >> np.uint64(32)
            hashes *= np.uint64(0x9E3779B97F4A7C15)
    return np.unique(hashes, return_index=True, return_inverse=True)[1:]


def find_originals(matrix: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return for each row the first that equals it, or itself where few values make duplicates natural."""
    n_rows = len(matrix)
    chance = 1.0
    for column in matrix.T:
        counts = np.unique(column[:: n_rows // 5000 + 1], return_counts=True)[1]
        chance *= float(np.square(counts / counts.sum()).sum())
    first, sets = find_duplicates(matrix)
    return first[sets] if chance * n_rows < 0.05 else np.arange(n_rows)


def stratified_group_folds(
    originals: NDArray[np.intp], classes: NDArray[Any] | None, n_folds: int, rng: np.random.Generator
) -> list[NDArray[np.intp]]:
    """Return the rows of each stratified fold, or no folds if rows are too few. Duplicates share a fold."""
    groups = rng.permutation(np.unique(originals))
    if len(groups) < n_folds:
        return []
    if classes is not None:
        groups = groups[np.argsort(classes[groups], kind="stable")]
    folds = np.empty(len(originals), np.intp)
    folds[groups] = np.arange(len(groups)) % n_folds
    return [np.flatnonzero(folds[originals] == fold) for fold in range(n_folds)]
