"""The switches of the incremental loop, and what they mean for the size of a box."""

from typing import Any, NamedTuple

from granum.boxes.kernels.compiling import inline
from granum.boxes.kernels.contraction import NO_REPAIR
from granum.boxes.kernels.queries import adds_gaps, to_bytes
from granum.boxes.kernels.shapes import Floats, above, fits_each, fits_summed, widest_gap
from granum.boxes.kernels.store import EXTENT, REACH, Store

EVERY = 0
SETTLED = -2  # In place of a box: the row needs nothing more.


class Variant(NamedTuple):
    """The defaults grow boxes and leave their overlaps alone."""

    n_tried: int = EVERY  # Or only this many boxes of highest membership, whether or not they could grow.
    newest_first: bool = True  # Among candidates of equal membership.
    summed_size: bool = False  # Whether θ limits the mean side of a box, in place of each side.
    least_membership: float = 0.0  # For a box to grow.
    veto: bool = False  # Whether a box may not grow to meet a rival.
    repair: int = NO_REPAIR  # The contraction rule for a box that has grown,
    repair_new: bool = False  # or, instead, for a new box.
    split: bool = False  # Whether a new point cuts the rivals that contain it in two.
    containing_takes_label: bool = False  # Whether an unlabelled box takes a sample inside it with no further test.
    containing_grows: bool = False  # Whether a box that holds the sample already goes through every later step.
    epsilon: float = 1e-5  # The gap that a contraction leaves.
    expansion_hook: Any = None  # One of the kinds in `expansion_hooks.py`.


@inline
def fits(store: Store, variant: Variant, box: int, sample: Floats) -> bool:
    if variant.summed_size:
        return fits_summed(store.corners[box], sample, store.limits[0])
    return fits_each(store.corners[box], sample, store.limits)


@inline
def reach_of(store: Store, variant: Variant) -> tuple[int, int]:
    """Return a table of the index, and a limit in bytes, beyond which no box can take a sample."""
    if not variant.summed_size:
        return REACH, 0
    sides = store.limits[0] * len(store.slopes) * steepest(store.slopes)
    gaps = widest_gap(store.measure, variant.least_membership, len(store.slopes))
    if adds_gaps(store) and variant.least_membership > 0 and 2 * gaps < sides:
        return EXTENT, to_bytes(store, gaps)
    return REACH, to_bytes(store, sides)


@inline
def steepest(slopes: Floats) -> float:
    found = 0.0
    for slope in slopes:
        found = above(slope, found)
    return found
