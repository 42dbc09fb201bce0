"""Membership, similarity, size and overlap, evaluated exactly as published. A comparison with NaN skips a feature."""

import numpy as np
from numpy.typing import NDArray

from granum.boxes.kernels.compiling import inline

Floats = NDArray[np.float64]
GFMM, SIMPSON, SUMMED, DATA_CORE, EUCLIDEAN = range(5)  # Memberships.
SHORTEST, LONGEST, MIDDLE_MAX, MIDDLE_MIN = range(4)
SIMILARITIES = ("shortest", "longest", "middle-max", "middle-min")


@inline
def above(value: float, floor: float) -> float:
    """Return the larger, or `floor` if either is NaN."""
    return value if value > floor else floor


@inline
def below(value: float, ceiling: float) -> float:
    return value if value < ceiling else ceiling


@inline
def gap(box: Floats, sample: Floats, j: int) -> float:
    """Return how far the sample sticks out. A contraction may have left the box's ends crossed, and then they swap."""
    low, high = below(box[0, j], box[1, j]), above(box[0, j], box[1, j])
    return above(sample[-1, j] - high, low - sample[0, j])


@inline
def gfmm_membership(box: Floats, sample: Floats, slopes: Floats) -> float:
    worst = 0.0
    for j in range(len(slopes)):
        worst = above(slopes[j] * gap(box, sample, j), worst)
    return 1 - below(worst, 1.0)


@inline
def simpson_membership(box: Floats, point: Floats, slopes: Floats) -> float:
    added = 0.0
    for j in range(len(slopes)):
        beyond = above(1 - above(slopes[j] * below(point[0, j] - box[1, j], 1.0), 0.0), 0.0)
        before = above(1 - above(slopes[j] * below(box[0, j] - point[0, j], 1.0), 0.0), 0.0)
        added += beyond + before
    return added / (2 * len(slopes))


@inline
def summed_membership(box: Floats, sample: Floats, slopes: Floats) -> float:
    added = 0.0
    for j in range(len(slopes)):
        added += below(above(slopes[j] * gap(box, sample, j), 0.0), 1.0)
    return 1 - added / len(slopes)


@inline
def euclidean_membership(box: Floats, sample: Floats, slopes: Floats) -> float:
    """Return a membership that never reaches zero, so that the nearest box wins however far it is."""
    squares = 0.0
    for j in range(len(slopes)):
        squares += above(slopes[j] * gap(box, sample, j), 0.0) ** 2
    return 1 / (1 + np.sqrt(squares))


@inline
def closeness(box: Floats, point: Floats) -> float:
    """Return one minus the distance to the box's centre, as a share of the unit cube's diagonal."""
    squares = 0.0
    for j in range(box.shape[1]):
        squares += ((box[0, j] + box[1, j]) / 2 - point[0, j]) ** 2
    return 1 - np.sqrt(squares / box.shape[1])


@inline
def plain_membership(measure: int, box: Floats, sample: Floats, slopes: Floats) -> float:
    if measure == GFMM:
        return gfmm_membership(box, sample, slopes)
    if measure == EUCLIDEAN:
        return euclidean_membership(box, sample, slopes)
    return simpson_membership(box, sample, slopes) if measure == SIMPSON else summed_membership(box, sample, slopes)


@inline
def data_core_membership(box: Floats, core: Floats, point: Floats, slopes: Floats) -> float:
    """Return DCFMN's membership, which falls more slowly on the side towards which the box's rows lean."""
    worst = 0.0
    for j in range(len(slopes)):
        lean = core[j] - (box[0, j] + box[1, j]) / 2
        stiffness = 1 + below(abs(lean), 1.0)
        stiffness = 1 / stiffness if (point[0, j] > box[1, j]) == (lean > 0) else stiffness
        worst = above(stiffness * (slopes[j] * above(gap(box, point, j), 0.0)) ** 2, worst)
    return np.exp(-worst)


@inline
def widest_gap(measure: int, membership: float, n_features: int) -> float:
    """Return the most that sloped gaps can be at this membership: their sum if the measure adds them, else each one."""
    loss = 1 - membership + 1e-12
    if measure == GFMM:
        return loss if loss < 1 else np.inf
    if measure == EUCLIDEAN:
        return loss / (1 - loss) if loss < 1 else np.inf
    if measure == DATA_CORE:
        return np.sqrt(-2 * np.log(1 - loss)) if loss < 1 else np.inf
    return loss * n_features * (2 if measure == SIMPSON else 1)


@inline
def similarity(kind: int, one: Floats, other: Floats, slopes: Floats) -> float:
    forth, back = 0.0, 0.0
    for j in range(len(slopes)):
        if kind == SHORTEST:
            forth = above(slopes[j] * above(one[0, j] - other[1, j], other[0, j] - one[1, j]), forth)
        elif kind == LONGEST:
            forth = above(slopes[j] * above(one[1, j] - other[0, j], other[1, j] - one[0, j]), forth)
        else:
            forth = above(slopes[j] * above(one[1, j] - other[1, j], other[0, j] - one[0, j]), forth)
            back = above(slopes[j] * above(other[1, j] - one[1, j], one[0, j] - other[0, j]), back)
    return 1 - below(below(forth, back) if kind == MIDDLE_MAX else above(forth, back), 1.0)


@inline
def side_of_hull(box: Floats, sample: Floats, j: int) -> float:
    """Return the hull's side in feature `j`. It is NaN where either has no value, which passes any size test."""
    side = above(box[1, j], sample[-1, j]) - below(box[0, j], sample[0, j])
    return np.nan if np.isnan(box[0, j]) else side


@inline
def fits_each(box: Floats, sample: Floats, limits: Floats) -> bool:
    too_wide = False
    for j in range(len(limits)):
        too_wide |= side_of_hull(box, sample, j) > limits[j]
    return not too_wide


@inline
def fits_summed(box: Floats, sample: Floats, theta: float) -> bool:
    added = 0.0
    for j in range(box.shape[1]):
        added += above(side_of_hull(box, sample, j), 0.0)
    return added <= theta * box.shape[1]


@inline
def take_hull(box: Floats, sample: Floats, hull: Floats) -> bool:
    """Write the hull, and say whether it differs from the box. It may be written over the box."""
    grown = False
    for j in range(box.shape[1]):
        low, high, unset = box[0, j], box[1, j], np.isnan(box[0, j])
        grown |= unset | (sample[0, j] < low) | (sample[-1, j] > high)
        hull[0, j] = sample[0, j] if unset else below(sample[0, j], low)
        hull[1, j] = sample[-1, j] if unset else above(sample[-1, j], high)
    return grown


@inline
def meets(one: Floats, other: Floats) -> bool:
    """Return whether two boxes overlap or touch. A box with crossed ends or an unset feature meets nothing."""
    met = True
    for j in range(one.shape[1]):
        met &= (one[0, j] <= other[-1, j]) & (other[0, j] <= one[-1, j])
        met &= (one[0, j] <= one[-1, j]) & (other[0, j] <= other[-1, j])
    return met


@inline
def contains(outer: Floats, inner: Floats) -> bool:
    """Return whether one box holds another. Where the inner box has values, the outer must have them too."""
    inside = True
    for j in range(outer.shape[1]):
        inside &= np.isnan(inner[0, j]) | ((outer[0, j] <= inner[0, j]) & (inner[-1, j] <= outer[1, j]))
    return inside


@inline
def copy_corners(source: Floats, target: Floats) -> None:
    for j in range(source.shape[1]):
        target[0, j], target[1, j] = source[0, j], source[-1, j]
