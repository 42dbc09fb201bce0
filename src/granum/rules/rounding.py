"""Numbers short enough to read, and no more exact than the data or the model can justify."""

from itertools import product
from math import ceil, floor, log10

import numpy as np
from numpy.typing import NDArray

from granum.models.conditions import ramp_degree


def round_step(largest: float) -> float:
    """Return the largest of ..., 0.1, 0.5, 1, 5, 10, ... that is at most `largest`."""
    power = 10.0 ** floor(log10(largest))
    return 5 * power if 5 * power <= largest else power


def to_step(value: float, step: float) -> float:
    """Return the nearest multiple of a round step, as the float that its short decimal form reads as."""
    return round(round(value / step) * step, -floor(log10(step) + 1e-9)) + 0.0


def precision_of(values: NDArray[np.float64]) -> float:
    """Return the coarsest power of ten, up to one, of which all values are multiples; or zero."""
    for decimals in range(10):
        scaled = values * 10.0**decimals
        if (np.abs(scaled - np.rint(scaled)) <= 2e-7 * np.abs(scaled).clip(max=5e3)).all():  # Allows single precision.
            return 10.0**-decimals
    return 0.0


def round_ramp(zero: float, full: float, step: float, values: NDArray[np.float64]) -> tuple[float, float]:
    """Move each end to a multiple of `step` within the range of `values`, changing their degrees least."""
    lowest, highest = float(values.min()), float(values.max())

    def choices(end: float) -> list[float]:
        near = {to_step(move(end / step) * step, step) for move in (floor, ceil)}
        return sorted(value for value in near if lowest <= value <= highest) or [min(max(end, lowest), highest)]

    exact = ramp_degree(values, zero, full)
    pairs = [pair for pair in product(choices(zero), choices(full)) if (pair[1] - pair[0]) * (full - zero) > 0]
    return min(
        pairs or [(lowest, highest) if full > zero else (highest, lowest)],
        key=lambda pair: (float(np.square(ramp_degree(values, *pair) - exact).sum()), abs(pair[1] - pair[0])),
    )
