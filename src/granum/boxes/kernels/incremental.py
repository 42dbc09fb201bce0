"""The one loop of every incremental learner. A published variant is a set of its switches."""

import numpy as np

from granum.boxes.kernels.categories import add_values, admits_values, clear_values, separate_values
from granum.boxes.kernels.compiling import entry, inline, reference, step
from granum.boxes.kernels.contraction import NINE_CASE, NO_REPAIR, SPLIT_MARGIN, contract, feature_to_split
from granum.boxes.kernels.deciding import CENTROID, closest
from granum.boxes.kernels.expansion_hooks import reconsider
from granum.boxes.kernels.index import enter, leave, refresh, relabel
from granum.boxes.kernels.queries import COMPATIBLE, RIVALS, SAME, aim, collect, membership, nearest, select, survey
from granum.boxes.kernels.ranking import drop_best, rank, sort_boxes
from granum.boxes.kernels.shapes import Floats, above, below, contains, copy_corners, meets, take_hull
from granum.boxes.kernels.store import EXTENT, GONE, N_BOXES, NOBODY, UNLABELLED, Samples, Store
from granum.boxes.kernels.variant import EVERY, SETTLED, Variant, fits, reach_of
from granum.boxes.kernels.veto import cast_shadows, find_blocker, forget_blockers, touches_other_class

CROWDED, FEW, SOME = 80, 6, 32


@entry
def learn(store: Store, variant: Variant, samples: Samples, start: int, stop: int) -> int:
    """Present rows in order. Return the first that is not learned, which is before `stop` if room ran out."""
    store, variant, samples = reference(store), reference(variant), reference(samples)
    crowding = 0.0  # A running mean of how many boxes are within a row's reach.
    for row in range(start, stop):
        # Where many are, the few of highest membership are ranked first, and the rest only if none of those accepts.
        # Categories would blunt that search. Every so often all are ranked at once, to keep the mean up to date.
        staged = variant.n_tried == EVERY and crowding > CROWDED and not samples.categories.shape[1] and row % 64 > 0
        n_ranked = 1 if staged else variant.n_tried
        box, tried_down_to = NOBODY, np.inf
        forget_blockers(store)
        while True:
            count, lowest = _rank_candidates(store, variant, samples, row, n_ranked, tried_down_to)
            crowding += (count - crowding) / 16 if n_ranked == EVERY and tried_down_to == np.inf else 0.0
            if count and store.scores[0] == 1 and _is_contained(store, variant, samples, row, count):
                box = SETTLED
            else:
                box = _first_to_accept(store, variant, samples, row, count)
            if box != NOBODY or n_ranked == variant.n_tried:
                break
            if n_ranked == 1 and variant.veto and touches_other_class(store, samples.corners[row], samples.labels[row]):
                break
            n_ranked, tried_down_to = FEW if n_ranked == 1 else SOME if n_ranked == FEW else EVERY, lowest
        box = reconsider(variant.expansion_hook, store, variant, samples, row, box)
        if box == SETTLED:
            continue
        if box >= 0:
            grown = take_hull(store.corners[box], samples.corners[row], store.corners[box])
            _absorb(store, box, samples, row, True)
            if grown:
                refresh(store, box)
        elif not _append(store, variant, samples, row):
            return row
        if variant.repair != NO_REPAIR and variant.repair_new == (box < 0):
            _repair(store, variant, box if box >= 0 else store.sizes[N_BOXES] - 1, samples.corners[row])
    return stop


@inline
def _rank_candidates(
    store: Store, variant: Variant, samples: Samples, row: int, n_ranked: int, ceiling: float
) -> tuple[int, float]:
    """Heap the compatible boxes with memberships under `ceiling`, and return their number and the lowest."""
    sample, values, label = samples.corners[row], samples.categories[row], samples.labels[row]
    if n_ranked != EVERY:
        survey(store, sample, COMPATIBLE, label)
        count = nearest(store, sample, values, COMPATIBLE, label, n_ranked)
    else:
        aim(store, sample[0], sample[-1])
        table, limit = reach_of(store, variant)
        n_shadows = cast_shadows(store, sample) if label != UNLABELLED and not len(values) else 0
        count = collect(store, table, COMPATIBLE, label, variant.summed_size, limit, n_shadows, store.found)
        n_listed, count = count, 0
        for box in store.found[:n_listed]:
            corners = store.corners[box]
            # Under the mean limit most are too large, and leaving them out here keeps the crowd small.
            if not variant.summed_size or fits(store, variant, box, sample) or contains(corners, sample):
                store.found[count], store.scores[count] = box, membership(store, box, corners, sample, values)
                count += store.scores[count] >= variant.least_membership
    kept, lowest = 0, ceiling
    for place in range(count):
        store.found[kept], store.scores[kept] = store.found[place], store.scores[place]
        kept, lowest = kept + (store.scores[place] < ceiling), min(lowest, store.scores[place])
    rank(store, kept, variant.newest_first)
    return kept, lowest


@inline
def _is_contained(store: Store, variant: Variant, samples: Samples, row: int, count: int) -> bool:
    """Return whether the sample, which has full membership in the best candidate, needs no box to grow."""
    label, box = samples.labels[row], store.found[0]
    if variant.containing_grows:
        return False
    if not variant.containing_takes_label:
        if label != UNLABELLED and store.labels[box] != label:
            return False
    elif label == UNLABELLED:  # It counts only towards an unlabelled box.
        box = -1
        for place in range(count):
            if store.scores[place] == 1 and store.labels[store.found[place]] == UNLABELLED:
                box = max(box, store.found[place])
    if box >= 0:
        _absorb(store, box, samples, row, False)
    return True


@inline
def _first_to_accept(store: Store, variant: Variant, samples: Samples, row: int, count: int) -> int:
    sample, values, weight = samples.corners[row], samples.categories[row], samples.weights[row]
    for _ in range(count if variant.n_tried == EVERY else min(count, variant.n_tried)):
        if store.scores[0] < variant.least_membership:
            break
        box = store.found[0]
        small = (variant.containing_grows and store.scores[0] == 1) or fits(store, variant, box, sample)
        if small and admits_values(store.categories, box, store.counts[box], values, weight):
            label = samples.labels[row]
            if not variant.veto or find_blocker(store, box, sample, label, NOBODY, values, weight) == NOBODY:
                return box
        count = drop_best(store, count, variant.newest_first)
    return NOBODY


@step
def _absorb(store: Store, box: int, samples: Samples, row: int, expanding: bool) -> None:
    """Give a box the sample's label, weight, categories and share in the centroid."""
    sample, weight, core = samples.corners[row], samples.weights[row], store.cores[box]
    relabel(store, box, samples.labels[row])
    add_values(store.categories, box, samples.categories[row], weight, expanding)
    store.counts[box] += weight
    for j in range(core.shape[1]):
        value, known = (sample[0, j] + sample[-1, j]) / 2, weight
        if len(samples.cores):
            value, known = samples.cores[row, 0, j], samples.cores[row, 1, j]
        if not np.isnan(value):
            core[0, j] = (core[1, j] * core[0, j] + known * value) / (core[1, j] + known) if core[1, j] else value
            core[1, j] += known


@step
def _new_box(store: Store, corners: Floats, label: int) -> int:
    box = store.sizes[N_BOXES]
    store.sizes[N_BOXES] += 1
    copy_corners(corners, store.corners[box])
    store.labels[box], store.counts[box] = label, 0
    for j in range(store.cores.shape[2]):
        store.cores[box, 0, j], store.cores[box, 1, j] = np.nan, 0
    clear_values(store.categories, box)
    enter(store, box)
    return box


@inline
def _append(store: Store, variant: Variant, samples: Samples, row: int) -> bool:
    """Make the sample a box, if there is room for it and for the boxes that it splits off."""
    sample, label, rivals = samples.corners[row], samples.labels[row], store.found[:0]
    if variant.split:
        rivals = sort_boxes(store.found[: select(store, sample[0], sample[0], EXTENT, RIVALS, label, store.found)])
    if store.sizes[N_BOXES] + len(rivals) >= len(store.labels):
        return False
    _absorb(store, _new_box(store, sample, label), samples, row, True)
    for rival in rivals:
        corners = store.corners[rival]
        j = feature_to_split(corners, sample) if meets(corners, sample) else -1
        if j >= 0:
            half = _new_box(store, corners, store.labels[rival])
            store.corners[half, 0, j], corners[1, j] = sample[0, j] + SPLIT_MARGIN, sample[0, j] - SPLIT_MARGIN
            store.counts[half] = store.counts[rival] = store.counts[rival] / 2
            refresh(store, half)
            refresh(store, rival)
    return True


@step
def _repair(store: Store, variant: Variant, box: int, sample: Floats) -> None:
    """Contract the box against each of its rivals in turn."""
    corners, window, protected = store.corners[box], store.hull, store.found
    last, n_protected, escaped = -1, 0, True
    while escaped:  # A margin can push an end out of the window that was searched, and then the search is repeated.
        for j in range(corners.shape[1]):
            window[0, j], window[1, j] = below(corners[0, j], corners[1, j]), above(corners[0, j], corners[1, j])
        escaped, label = False, store.labels[box]
        n_near = select(store, window[1], window[0], EXTENT, RIVALS, label, store.rivals)
        for rival in sort_boxes(store.rivals[:n_near]):
            other = store.corners[rival]
            if rival <= last or rival == box or not (variant.repair == NINE_CASE or meets(corners, other)):
                continue
            last = rival
            if separate_values(store.categories, box, rival, protected[:n_protected]):
                protected[n_protected] = rival
                n_protected += 1
            elif contract(variant.repair, corners, other, sample, variant.epsilon):
                refresh(store, box)
                refresh(store, rival)
                escaped = _leaves(corners, window)
                if escaped:
                    break


@inline
def _leaves(corners: Floats, window: Floats) -> bool:
    outside = False
    for j in range(corners.shape[1]):
        outside |= below(corners[0, j], corners[1, j]) < window[0, j]
        outside |= above(corners[0, j], corners[1, j]) > window[1, j]
    return outside


@entry
def absorb_nested(store: Store, boxes: Samples) -> None:
    """Give each box that lies inside others of its label to the one with the nearest centroid.

    `boxes` are those of the store, as samples. They are kept up to date, since a box may absorb and then be absorbed.
    """
    store, boxes = reference(store), reference(boxes)
    for box in range(len(boxes.labels)):
        corners, count = store.corners[box], 0
        for other in store.found[: select(store, corners[0], corners[1], EXTENT, SAME, store.labels[box], store.found)]:
            store.found[count] = other
            count += other != box and contains(store.corners[other], corners)
        if count:
            copy_corners(store.cores[box], boxes.cores[box])
            boxes.weights[box] = store.counts[box]
            _absorb(store, closest(store, store.cores[box, :1], CENTROID, count), boxes, box, False)
            leave(store, box)
            store.labels[box] = GONE
