"""Finding the rows that are equal, and dealing folds that keep such rows, or those of a group, together."""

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
    folds = stratified_folds(rng.permutation(np.unique(originals)), classes, n_folds)
    return [np.flatnonzero(np.isin(originals, fold)) for fold in folds] if len(folds) == n_folds else []


def stratified_folds(
    rows: NDArray[np.intp], classes: NDArray[Any] | None, n_folds: int, groups: NDArray[np.intp] | None = None
) -> list[NDArray[np.intp]]:
    """Deal the rows out to at most `n_folds` folds, class by class and in their order. A group follows its first row.

    `classes` and `groups` are the whole table's. Unlike scikit-learn's splitters, this takes classes of very few rows.
    """
    dealt = first_of_groups(rows, groups)
    if classes is not None:
        dealt = dealt[np.argsort(classes[dealt], kind="stable")]
    return [rows_with(dealt[fold::n_folds], rows, groups) for fold in range(min(n_folds, len(dealt)))]


def first_of_groups(rows: NDArray[np.intp], groups: NDArray[np.intp] | None) -> NDArray[np.intp]:
    """Return those of the rows that are the first of their group, in their order."""
    return rows if groups is None else rows[np.sort(np.unique(groups[rows], return_index=True)[1])]


def rows_with(chosen: NDArray[np.intp], rows: NDArray[np.intp], groups: NDArray[np.intp] | None) -> NDArray[np.intp]:
    """Return the `chosen` ones of the rows, and all others of their groups."""
    return chosen if groups is None else rows[np.isin(groups[rows], groups[chosen])]


def rows_without(chosen: NDArray[np.intp], rows: NDArray[np.intp], groups: NDArray[np.intp] | None) -> NDArray[np.intp]:
    """Return the rows that are not `chosen`, nor of a chosen row's group, in their order."""
    return rows[~(np.isin(rows, chosen) if groups is None else np.isin(groups[rows], groups[chosen]))]
