"""The range of a numeric target, and the wild values that would decide a fit though they are too few for a rule."""

from math import ceil, floor, log10
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import notice
from granum.rules.rounding import to_step
from granum.tables.columns import show_number

MIN_TARGETS, MAX_WILD = 20, 9
WILD = 5  # Times as far from the median as the farthest of the others.


def find_fences(y: NDArray[Any]) -> tuple[float, float]:
    """Return the two values beyond which a target is wild."""
    median = float(np.median(y))
    n_wild = min(len(y) // MIN_TARGETS, MAX_WILD)
    distances = np.sort(np.partition(np.abs(y - median), -n_wild - 1)[-n_wild - 1 :])
    if not n_wild or not distances[0]:
        return -np.inf, np.inf
    reach = WILD * float(distances[np.argmax(np.append(distances[1:], np.inf) > WILD * distances)])
    return median - reach, median + reach


def find_tame(y: NDArray[Any], rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return which targets are not wild, and name the others. `rows` are their positions in the table."""
    tame = np.ones(len(y), np.bool_)
    while (wild := tame & (y.clip(*find_fences(y[tame])) != y)).any():
        tame &= ~wild
    if not tame.all():
        named = ", ".join(
            f"{show_number(value)} in row {row + 1:,}" for value, row in zip(y[~tame], rows[~tame], strict=True)
        )
        others = " to ".join(map(show_number, (y[tame].min(), y[tame].max())))
        notice(f"The target is {named}, far from all others ({others}). The rules are fitted without such rows.")
    return tame


def find_range(y: NDArray[Any]) -> tuple[float, float] | None:
    """Return round numbers just inside the targets' range, within which answers are held; or None for a constant."""
    lowest, highest = float(y.min()), float(y.max())
    if lowest == highest:
        return None
    return _round_up(lowest, highest - lowest), 0 - _round_up(-highest, highest - lowest)


def _round_up(value: float, span: float) -> float:
    """Round up by a thousandth of the span at most, but keep two digits of a value that is small beside it."""
    step = 10.0 ** floor(log10(min(span / 1000, max(abs(value) / 10, span / 1e9))))
    return to_step(ceil(round(value / step, 6)) * step, step)
