"""The passes over a table that NumPy would make slower than the learning itself."""

import numpy as np

from granum.boxes.kernels.compiling import entry
from granum.boxes.kernels.shapes import Floats, above, below


@entry
def summarise(matrix: Floats, lowest: Floats, highest: Floats, sums: Floats, counts: Floats) -> None:
    """Take each column's known values into these."""
    for row in range(len(matrix)):
        for j in range(matrix.shape[1]):
            value = matrix[row, j]
            lowest[j], highest[j] = below(value, lowest[j]), above(value, highest[j])
            sums[j] += 0.0 if np.isnan(value) else value
            counts[j] += 0.0 if np.isnan(value) else 1.0


@entry
def rescale(matrix: Floats, origin: Floats, span: Floats, fills: Floats, side: int, corners: Floats) -> None:
    for row in range(len(matrix)):
        for j in range(matrix.shape[1]):
            value = (matrix[row, j] - origin[j]) / span[j]
            corners[row, side, j] = fills[j] if np.isnan(value) else value
