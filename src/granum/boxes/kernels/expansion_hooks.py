"""What the clustering networks do once the loop has found the best box that can take a row, or has found none."""

from typing import Any, NamedTuple

import numpy as np

from granum.boxes.kernels.compiling import hook, inline
from granum.boxes.kernels.contraction import contract
from granum.boxes.kernels.deciding import CENTRE, closest
from granum.boxes.kernels.queries import COMPATIBLE, LABELLED, RIVALS, aim, collect, select, to_bytes
from granum.boxes.kernels.ranking import sort_boxes
from granum.boxes.kernels.shapes import Floats, closeness, copy_corners, take_hull
from granum.boxes.kernels.store import EXTENT, NOBODY, UNLABELLED, Samples, Store
from granum.boxes.kernels.variant import SETTLED, Variant, fits, reach_of, steepest


class KeepCentroids(NamedTuple):
    """MFMM: a box does not grow if the contractions would leave a centroid outside its box."""

    rival: Floats  # Scratch space for one box.


class PreferCentres(NamedTuple):
    """CFMNN: below this membership, the nearest centre decides among the boxes that can grow."""

    membership: float


class AdoptLabels(NamedTuple):
    """SS-FMM: an unlabelled row gets the label of its box, or of a centre this close, in place; or else it waits."""

    closeness: float


@hook
def reconsider(rule: Any, store: Store, variant: Variant, samples: Samples, row: int, box: int) -> int:
    """Return the box to grow, NOBODY for a new one, or SETTLED. `scores[0]` is the membership in `box`."""
    return box


@reconsider.register
def _keep_centroids(rule: KeepCentroids, store: Store, variant: Variant, samples: Samples, row: int, box: int) -> int:
    if box == NOBODY:
        return box
    sample, hull, core, rival = samples.corners[row], store.hull, store.cores[box], rule.rival
    take_hull(store.corners[box], sample, hull)
    n_near = select(store, hull[1], hull[0], EXTENT, RIVALS, store.labels[box], store.rivals)
    rivals = sort_boxes(store.rivals[:n_near])
    for other in rivals:  # A rehearsal on copies, so that there is nothing to undo.
        copy_corners(store.corners[other], rival)
        if other != box and contract(variant.repair, hull, rival, sample, variant.epsilon):
            for j in range(sample.shape[1]):
                if _is_outside(store.cores[other, 0, j], rival, j):
                    return NOBODY
    for j in range(sample.shape[1]):
        if _is_outside(core[0, j] + (sample[0, j] - core[0, j]) / (core[1, j] + 1), hull, j):
            return NOBODY
    return box


@inline
def _is_outside(value: float, box: Floats, j: int) -> bool:
    """Return whether the value lies outside the box by more than the rounding of a running mean."""
    return value < box[0, j] - 1e-12 or value > box[1, j] + 1e-12


@reconsider.register
def _prefer_centres(rule: PreferCentres, store: Store, variant: Variant, samples: Samples, row: int, box: int) -> int:
    if box == NOBODY or store.scores[0] >= rule.membership:
        return box
    sample, found, count = samples.corners[row], store.found, 0
    table, limit = reach_of(store, variant)
    aim(store, sample[0], sample[-1])
    n_near = collect(store, table, COMPATIBLE, samples.labels[row], variant.summed_size, limit, 0, found)
    for other in found[:n_near]:
        found[count] = other
        count += fits(store, variant, other, sample)
    return closest(store, sample, CENTRE, count)


@reconsider.register
def _adopt_label(rule: AdoptLabels, store: Store, variant: Variant, samples: Samples, row: int, box: int) -> int:
    sample, donor = samples.corners[row], box
    if samples.labels[row] != UNLABELLED:
        return box
    if box == NOBODY:
        # A box's gaps add up to no more than the distance to its centre, times the root of their number.
        widest = np.float64(sample.shape[1]) * (1 - rule.closeness) * steepest(store.slopes)
        aim(store, sample[0], sample[-1])
        count = collect(store, EXTENT, LABELLED, UNLABELLED, True, to_bytes(store, widest), 0, store.found)
        if not count:
            return SETTLED
        donor = closest(store, sample, CENTRE, count)
        if closeness(store.corners[donor], sample) < rule.closeness:
            return SETTLED
    samples.labels[row] = store.labels[donor]
    return box
