"""Finding the rows that are equal."""

import numpy as np
from numpy.typing import NDArray


def find_copies(matrix: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each set of equal ones, and each row's set. The sets' order does not depend on the rows'.

    Rows are compared by a 64-bit hash, which is many times faster than sorting them.
    """
    prints = np.zeros(len(matrix), np.uint64)
    for column in matrix.T:
        prints ^= np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        for _ in range(2):  # Round numbers differ only in their highest bits, which one round would not spread.
            prints ^= prints >> np.uint64(32)
            prints *= np.uint64(0x9E3779B97F4A7C15)
    return np.unique(prints, return_index=True, return_inverse=True)[1:]
