"""Counting a column's categories, and laying them out on a line. A code that is negative or NaN is no category."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
SMOOTHING = 10  # Rows' worth of the overall class shares, added to each category's.


def count_categories(codes: Floats, n_categories: int, weights: Floats | None = None) -> NDArray[Any]:
    """Return the number of rows, or their weight, in each category."""
    known = codes >= 0
    return np.bincount(codes[known].astype(np.intp), None if weights is None else weights[known], n_categories)


def find_commonest(counts: NDArray[Any], most: int) -> NDArray[np.intp]:
    """Return the codes of up to `most` categories, from the commonest on."""
    return np.argsort(-counts, kind="stable")[:most]


def look_up(positions: Floats, codes: Floats) -> Floats:
    """Return the position of each code's category, or NaN for a missing or new one."""
    return np.append(positions, np.nan)[np.fmax(codes, -1).astype(np.intp)]


def order_categories(codes: Floats, labels: NDArray[np.int64], n_categories: int) -> Floats:
    """Return a position from 0 to 1 for each category, such that those with like shares of the classes lie together.

    `labels` count the classes from 1, and 0 is no label.
    """
    n_labels = int(labels.max()) + 1
    tallies = count_categories(codes * n_labels + labels, n_categories * n_labels).reshape(-1, n_labels)[:, 1:]
    sizes, overall = tallies.sum(axis=1, keepdims=True), tallies.sum(axis=0) / max(int(tallies.sum()), 1)
    leanings = (tallies - sizes * overall) / (sizes + SMOOTHING)
    along = np.zeros(n_categories)
    if leanings.any():
        direction = np.linalg.eigh(leanings.T @ (leanings * sizes))[1][:, -1]
        along = leanings @ direction * np.sign(direction[np.flatnonzero(np.abs(direction) > 1e-6)[0]])
        along = ((along - along.min()) / (np.ptp(along) or 1)).round(9)
    ranks = np.argsort(np.argsort(along, kind="stable")) / max(n_categories - 1, 1)
    return (along + ranks) / 2 if along.any() else ranks  # The ranks keep different categories apart.
