"""Spikes far outside a column's range, such as -999, which stand for a state and not for an amount."""

import numpy as np
from numpy.typing import NDArray

# The numbers that people choose as codes: 99, 998, 8888, 999.9 and their like, and the ends of a 16-bit integer.
_RUNS = [digit * length for digit in "789" for length in range(2, 10)]
_NINES = ["9" * length + end for length in range(1, 9) for end in ("6", "7", "8", "9.9", "9.99")]
CODES = np.sort([-9.0, -32768.0, 32767.0, *(sign * float(word) for word in _RUNS + _NINES for sign in (1, -1))])
CODE_GAP, SPIKE_GAP = 3, 10  # From the other values, in their ranges: for one of the CODES, and for any other number.
MIN_SPIKE, MIN_SPIKE_SHARE, MIN_DISTINCT = 5, 0.01, 20  # The rows of such another number, and the values beside it.
MIN_CAP = 99_990  # From here on, a code that several rows have needs a gap of only one range.
SCREENED_ROWS = 500


def screen(matrix: NDArray[np.float64], extremes: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return, cheaply, the columns that may have sentinels. `extremes` are their lowest and highest values."""
    sample = matrix[:: len(matrix) // SCREENED_ROWS + 1]
    suspect = _is_code(extremes[0]) | _is_code(extremes[1])
    for end in extremes:
        at_end = sample == end
        if len(tied := np.flatnonzero(at_end.sum(axis=0) > 1)):
            rest = np.where(at_end[:, tied], np.nan, sample[:, tied])
            low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
            with np.errstate(over="ignore"):
                far = np.fmax(low - end[tied], end[tied] - high) / SPIKE_GAP > high - low
            suspect[tied] |= far & (high > low)
    return np.flatnonzero(suspect)


def find_sentinels(values: NDArray[np.float64]) -> list[float]:
    """Return the numbers of a column that lie so far from all the others that they cannot be measurements.

    Examples
    --------
    >>> find_sentinels(np.array([*range(18, 90), -999.0, 998, 999]))
    [-999.0, 998.0, 999.0]
    >>> find_sentinels(np.arange(18.0, 100))
    []
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_code = _is_code(distinct) & (counts >= np.where(np.abs(distinct) < 900, 2, 1))
    if len(plain := np.flatnonzero(~is_code)) < 2 or counts[plain].sum() < 10:
        return []
    first, last = plain[0], plain[-1]
    spike = counts >= max(MIN_SPIKE, MIN_SPIKE_SHARE * counts.sum())
    ends = distinct.tolist()  # Python's floats overflow without a warning.
    if len(plain) > MIN_DISTINCT:
        inner = ends[last - 1] - ends[first + 1]
        first += bool(spike[first] and ends[first + 1] - ends[first] > SPIKE_GAP * inner)
        last -= bool(spike[last] and ends[last] - ends[last - 1] > SPIKE_GAP * inner)
    low, high = ends[first], ends[last]
    reach = CODE_GAP * (high - low)
    unsigned = low >= 0 and len(plain) > MIN_DISTINCT  # Then -99 is no amount, however wide the range.
    below = [end for end in ends[:first] if low - end > reach or (unsigned and end <= -99)]
    capped = (distinct >= MIN_CAP) & (counts >= MIN_SPIKE)
    return below + [
        ends[at] for at in range(last + 1, len(ends)) if ends[at] - high > (high - low if capped[at] else reach)
    ]


def _is_code(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    return CODES[np.searchsorted(CODES, values).clip(max=len(CODES) - 1)] == values
