"""Where a column's values are far outside those of the training table."""

import numpy as np
from numpy.typing import NDArray

MARGIN = 0.5  # Of a column's range, on either side.
RUN = 64  # Rows that are reduced side by side. NumPy is slow down the columns of a narrow table.


def find_extremes(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each column's lowest and highest value, or NaN, as (2, columns)."""
    n_runs, width = len(matrix) // RUN * matrix.flags.c_contiguous, matrix.shape[1]
    runs, rest = matrix[: n_runs * RUN].reshape(n_runs, RUN * width), matrix[n_runs * RUN :]
    extremes = []
    for extreme in (np.fmin, np.fmax):
        of_runs = extreme.reduce(runs).reshape(RUN, width) if n_runs else rest[:0]
        extremes.append(extreme(extreme.reduce(rest, initial=np.nan), extreme.reduce(of_runs, initial=np.nan)))
    return np.array(extremes)


def find_range_limits(extremes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return limits half the range beyond each extreme, rounded outwards so that they give no row's value away."""
    with np.errstate(all="ignore"):
        spans = np.where(extremes[1] > extremes[0], extremes[1] - extremes[0], np.abs(extremes[0]))
        steps = 10.0 ** np.floor(np.log10(np.where(spans > 0, spans, 1) / 2))
        lower, upper = (extremes + np.c_[[-MARGIN, MARGIN]] * spans) / steps
        return np.array([np.floor(lower), np.ceil(upper)]) * steps
