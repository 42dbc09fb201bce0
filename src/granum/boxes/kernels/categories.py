"""The categorical part of a box, in the three mixed-data learners. Each step's default is for boxes without one.

A category is a column number in a table that has the values of feature j from `starts[j]` to `starts[j + 1]`.
"""

from typing import Any, NamedTuple

import numpy as np

from granum.boxes.kernels.compiling import hook, inline
from granum.boxes.kernels.shapes import Floats
from granum.boxes.kernels.store import Ints

EMPTY = -1  # The second value of a pair, until there is one.


class Histograms(NamedTuple):
    """EIOL-GFMM: how often a box has taken each value."""

    held: Floats
    starts: Ints
    alpha: float
    delta: float
    each: bool  # Whether delta limits each feature's gain in entropy, or their mean.


class Sets(NamedTuple):
    """One-Hot: which values a box has taken."""

    held: Floats
    starts: Ints
    fewest_matches: int


class Pairs(NamedTuple):
    """Freq-Cat: two values of each feature, as the ends of an interval under a distance between values."""

    held: Ints  # (boxes, features, 2)
    starts: Ints
    distances: Floats  # From each category to the others of its feature.
    seen: Ints  # Whether training had the category.
    eta: float


@hook
def mix_membership(part: Any, box: int, count: float, numeric: float, values: Ints, has_numbers: bool) -> float:
    """Return a box's membership for a row, given the `numeric` part of it and the row's categories."""
    return numeric


@hook
def clear_values(part: Any, box: int) -> None:
    pass


@hook
def admits_values(part: Any, box: int, count: float, values: Ints, weight: float) -> bool:
    """Return whether the box passes the categorical side of the size test with these values added."""
    return True


@hook
def add_values(part: Any, box: int, values: Ints, weight: float, expanding: bool) -> None:
    pass


@hook
def blocks_values(part: Any, box: int, rival: int, counts: Floats, values: Ints, weight: float) -> bool:
    """Return whether a rival that meets the numeric hull vetoes the expansion."""
    return True


@hook
def separate_values(part: Any, box: int, rival: int, protected: Ints) -> bool:
    """Keep a box apart from a rival and from the `protected` ones by categories alone, and say whether that worked."""
    return False


@clear_values.register(Histograms | Sets)
def _clear_tallies(part: Any, box: int) -> None:
    for value in range(part.held.shape[1]):
        part.held[box, value] = 0


@add_values.register(Histograms | Sets)
def _tally(part: Any, box: int, values: Ints, weight: float, expanding: bool) -> None:
    for value in values:
        part.held[box, value] += weight


@mix_membership.register(Histograms)
def _histogram_membership(part: Any, box: int, count: float, numeric: float, values: Ints, has_numbers: bool) -> float:
    shares = 0.0
    for value in values:
        shares += part.held[box, value] / count
    return part.alpha * numeric + (1 - part.alpha) * shares / len(values) if has_numbers else shares / len(values)


@admits_values.register(Histograms)
def _entropy_test(part: Any, box: int, count: float, values: Ints, weight: float) -> bool:
    """Test the gain H' - N/(N + 1) H, in which only the terms of the total and of the added value do not cancel."""
    whole, added = _information(count + weight) - _information(count), 0.0
    for value in values:
        held = part.held[box, value]
        gain = (whole - (_information(held + weight) - _information(held))) / (count + weight)
        if part.each and gain > part.delta:
            return False
        added += gain
    return part.each or added / len(values) <= part.delta


@inline
def _information(count: float) -> float:
    return count * np.log2(count) if count > 0 else 0.0


@blocks_values.register(Histograms)
def _shares_a_frequency(part: Any, box: int, rival: int, counts: Floats, values: Ints, weight: float) -> bool:
    for j in range(len(values)):
        shared = False
        for value in range(part.starts[j], part.starts[j + 1]):
            held = part.held[box, value] + (weight if value == values[j] else 0.0)
            shared |= held > 0 and held / (counts[box] + weight) == part.held[rival, value] / counts[rival]
        if not shared:
            return False
    return True


@inline
def _count_matches(part: Any, box: int, values: Ints) -> int:
    matches = 0
    for value in values:
        matches += part.held[box, value] > 0
    return matches


@mix_membership.register(Sets)
def _set_membership(part: Any, box: int, count: float, numeric: float, values: Ints, has_numbers: bool) -> float:
    share = _count_matches(part, box, values) / len(values)
    return (numeric + share) / 2 if has_numbers else share


@admits_values.register(Sets)
def _match_test(part: Any, box: int, count: float, values: Ints, weight: float) -> bool:
    return _count_matches(part, box, values) >= part.fewest_matches


@inline
def _distance(part: Any, j: int, value: int, other: int) -> float:
    return 0.0 if other == EMPTY else part.distances[value, other - part.starts[j]]


@clear_values.register(Pairs)
def _clear_pairs(part: Any, box: int) -> None:
    for j in range(part.held.shape[1]):
        part.held[box, j, 0] = part.held[box, j, 1] = EMPTY


@mix_membership.register(Pairs)
def _pair_membership(part: Any, box: int, count: float, numeric: float, values: Ints, has_numbers: bool) -> float:
    for j in range(len(values)):
        e, f = part.held[box, j, 0], part.held[box, j, 1]
        to_e, to_f = _distance(part, j, values[j], e), _distance(part, j, values[j], f)
        if to_e > 0 and (f == EMPTY or to_f > 0):
            numeric = min(numeric, 1 - max(to_e, to_f))
    return numeric


@admits_values.register(Pairs)
def _distance_test(part: Any, box: int, count: float, values: Ints, weight: float) -> bool:
    for j in range(len(values)):
        e, f, value = part.held[box, j, 0], part.held[box, j, 1], values[j]
        if value != e and value != f:
            to_e, to_f = _distance(part, j, value, e), _distance(part, j, value, f)
            if f == EMPTY and to_e > part.eta:
                return False
            if f != EMPTY and (max(to_e, to_f) <= _distance(part, j, e, f) or min(to_e, to_f) > part.eta):
                return False
    return True


@add_values.register(Pairs)
def _widen_pairs(part: Any, box: int, values: Ints, weight: float, expanding: bool) -> None:
    for j in range(len(values) if expanding else 0):
        e, f, value = part.held[box, j, 0], part.held[box, j, 1], values[j]
        if value != e and value != f:
            second = e != EMPTY and (f == EMPTY or _distance(part, j, e, f) < _distance(part, j, e, value) <= part.eta)
            part.held[box, j, int(second)] = value


@inline
def _shares_values(held: Ints, box: int, other: int) -> bool:
    for j in range(held.shape[1]):
        if not (_holds(held, other, j, held[box, j, 0]) or _holds(held, other, j, held[box, j, 1])):
            return False
    return True


@inline
def _holds(held: Ints, box: int, j: int, value: int) -> bool:
    return value != EMPTY and (value == held[box, j, 0] or value == held[box, j, 1])


@separate_values.register(Pairs)
def _replace_shared_values(part: Any, box: int, rival: int, protected: Ints) -> bool:
    held = part.held
    if not _shares_values(held, box, rival):
        return True
    chosen, cheapest, new_e, new_f = -1, np.inf, EMPTY, EMPTY
    for j in range(held.shape[1]):
        e, f = held[box, j, 0], held[box, j, 1]
        width, usable = _distance(part, j, e, f), True
        for end in range(2):
            if usable and _holds(held, rival, j, held[box, j, end]):
                usable = _replace_end(part, box, rival, protected, j, end, width)
        cost = width - _distance(part, j, held[box, j, 0], held[box, j, 1]) if usable else np.inf
        if cost < cheapest:
            chosen, cheapest, new_e, new_f = j, cost, held[box, j, 0], held[box, j, 1]
        held[box, j, 0], held[box, j, 1] = e, f
    if chosen >= 0:
        held[box, chosen, 0], held[box, chosen, 1] = new_e, new_f
    return chosen >= 0


@inline
def _replace_end(part: Any, box: int, rival: int, protected: Ints, j: int, end: int, width: float) -> bool:
    """Replace one end of a pair by the value outside the rival's pair that narrows it least.

    Return whether there is one.
    """
    held, best, widest = part.held, EMPTY, -1.0
    for value in range(part.starts[j], part.starts[j + 1]):
        held[box, j, end] = value
        narrowed = _distance(part, j, held[box, j, 0], held[box, j, 1])
        allowed = part.seen[value] > 0 and widest < narrowed <= width and not _holds(held, rival, j, value)
        for other in protected:
            allowed = allowed and not _shares_values(held, box, other)
        if allowed:
            best, widest = value, narrowed
    held[box, j, end] = best
    return best != EMPTY
