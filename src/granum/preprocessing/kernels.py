"""The passes over a table that NumPy would make slower than the learning of boxes itself."""

from functools import partial

import numpy as np

from granum.preprocessing.categories import Floats
from granum.runtime import kernel

exact_kernel = partial(kernel, fastmath=False)  # A row on a box's side must be scaled to that very number.


@exact_kernel
def summarise(matrix: Floats, lowest: Floats, highest: Floats, sums: Floats, counts: Floats) -> None:
    """Update each column's extremes, sum and count with its known values."""
    for row in range(len(matrix)):
        for j in range(matrix.shape[1]):
            value = matrix[row, j]
            lowest[j] = value if value < lowest[j] else lowest[j]
            highest[j] = value if value > highest[j] else highest[j]
            sums[j] += 0.0 if np.isnan(value) else value
            counts[j] += 0.0 if np.isnan(value) else 1.0


@exact_kernel
def rescale(matrix: Floats, origin: Floats, span: Floats, fills: Floats, side: int, corners: Floats) -> None:
    """Write the scaled rows to `corners[:, side]`, with `fills` for missing values."""
    for row in range(len(matrix)):
        for j in range(matrix.shape[1]):
            value = (matrix[row, j] - origin[j]) / span[j]
            corners[row, side, j] = fills[j] if np.isnan(value) else value
