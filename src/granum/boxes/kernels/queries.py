"""Finding the few boxes that can matter. Bytes only rule boxes out; whatever remains is judged exactly."""

from typing import Any

import numpy as np

from granum.boxes.kernels import lanes as simd
from granum.boxes.kernels import shapes
from granum.boxes.kernels.categories import mix_membership
from granum.boxes.kernels.compiling import inline, step
from granum.boxes.kernels.index import SLACK, byte_above, byte_below
from granum.boxes.kernels.lanes import LANES, at_most, excess, first_lane, larger, least, load, spread, total, widen
from granum.boxes.kernels.shapes import DATA_CORE, SIMPSON, SUMMED, Floats, below, widest_gap
from granum.boxes.kernels.store import EXTENT, N_BLOCKS, STRIDE, UNLABELLED, Bytes, Ints, Store

COMPATIBLE, RIVALS, SAME, LABELLED = range(4)  # Which boxes a query is about, given a label.
CACHED_BYTES, AHEAD = 2**21, 2  # Tiles of a larger index are fetched some blocks before they are needed.
FARTHEST = 65_535  # Bytes, at which sums of gaps stop.


@inline
def membership(store: Store, box: int, corners: Floats, sample: Floats, categories: Ints) -> float:
    """Return the membership of a sample in a box, which has or might have these corners."""
    if store.measure == DATA_CORE:
        return shapes.data_core_membership(corners, store.cores[box, 0], sample, store.slopes)
    numeric = shapes.plain_membership(store.measure, corners, sample, store.slopes)
    return mix_membership(store.categories, box, store.counts[box], numeric, categories, len(store.slopes) > 0)


@inline
def adds_gaps(store: Store) -> bool:
    return store.measure == SIMPSON or store.measure == SUMMED


@step
def aim(store: Store, first: Floats, last: Floats) -> None:
    """Measure from now on how far a box is from starting by `first` and ending by `last`."""
    probe, origin, stretch = store.probe, store.origin, store.stretch
    for j in range(len(origin)):
        probe[2 * j] = byte_above((first[j] - origin[j]) * stretch[j])
        probe[2 * j + 1] = byte_below((last[j] - origin[j]) * stretch[j])


@inline
def to_bytes(store: Store, sloped_gap: float) -> int:
    return int(below(sloped_gap * store.resolution + SLACK, float(FARTHEST)))


@inline
def select(store: Store, first: Floats, last: Floats, table: int, side: int, label: int, found: Ints) -> int:
    """List in `found` the boxes that may start by `first` and end by `last`, and return their number."""
    aim(store, first, last)
    return collect(store, table, side, label, False, 0, 0, found)


@step
def collect(
    store: Store, table: int, side: int, label: int, summed: bool, limit: int, n_shadows: int, found: Ints
) -> int:
    """List in `found` the boxes that may be within `limit` bytes of the probe, and count them.

    Boxes that lie wholly in one of the first `n_shadows` of the store's shadows are left out.
    """
    near, n_near = store.near_blocks, 0
    for cover in range((store.sizes[N_BLOCKS] + 63) >> 6):
        blocks = _blocks_of(store, side, label, cover)
        if blocks ^ (1 << (first_lane(blocks) & 63)) and blocks:  # Looking at a lone block's cover saves nothing.
            blocks &= at_most(_gaps(store, store.covers[table, cover], summed, limit), limit)
        blocks = _lit(store, store.covers[EXTENT, cover], n_shadows, blocks)
        while blocks:
            near[n_near] = cover * LANES + first_lane(blocks)
            blocks ^= 1 << first_lane(blocks)
            n_near += 1
    count, uncached = 0, store.sizes[N_BLOCKS] * store.tiles.shape[2] > CACHED_BYTES
    for place in range(n_near):
        block = near[place]
        if uncached and place + AHEAD < n_near:
            for start in range(0, min(store.tiles.shape[2], 8 * STRIDE), LANES):
                simd.prefetch(store.tiles[table, near[place + AHEAD]], start)
        lanes = at_most(_gaps(store, store.tiles[table, block], summed, limit), limit) & store.filled[block]
        lanes = _lit(store, store.tiles[EXTENT, block], n_shadows, lanes)
        while lanes:
            found[count] = store.members[block * LANES + first_lane(lanes)]
            lanes ^= 1 << first_lane(lanes)
            count += 1
    return count


@step
def survey(store: Store, sample: Floats, side: int, label: int) -> None:
    """Bound the gap from a sample to every block. `nearest` can then be asked about any part of this side."""
    aim(store, sample[0], sample[-1])
    for cover in range((store.sizes[N_BLOCKS] + 63) >> 6):
        if _blocks_of(store, side, label, cover):
            bounds = _gaps(store, store.covers[EXTENT, cover], adds_gaps(store), FARTHEST)
            simd.keep(store.gaps, (cover + 1) * LANES, bounds)


@step
def nearest(store: Store, sample: Floats, categories: Ints, side: int, label: int, n_wanted: int) -> int:
    """List in `found` and `scores` the `n_wanted` boxes of highest membership and all that tie with them, unsorted."""
    gaps, found, scores, leaders = store.gaps, store.found, store.scores, store.leaders
    n_covers, summed = (store.sizes[N_BLOCKS] + 63) >> 6, adds_gaps(store)
    start, closest = -1, FARTHEST + 1
    for cover in range(n_covers):
        blocks, bounds = _blocks_of(store, side, label, cover), load(gaps, (cover + 1) * LANES)
        if blocks and least(bounds, blocks) < closest:
            closest = least(bounds, blocks)
            start = cover * LANES + first_lane(at_most(bounds, closest) & blocks)
    if start < 0:
        return 0
    for place in range(n_wanted):
        leaders[place] = -1.0

    # Starting with the most promising block, and in each with the most promising lane, soon makes the limit tight.
    count, limit = 0, FARTHEST
    for turn in range(-1, n_covers):
        cover, blocks = start >> 6, 1 << (start & 63)
        if turn >= 0:
            blocks = _blocks_of(store, side, label, turn) & ~(blocks if turn == cover else 0)
            cover, blocks = turn, blocks & at_most(load(gaps, (turn + 1) * LANES), limit)
        while blocks:
            block = cover * LANES + first_lane(blocks)
            blocks ^= 1 << (block & 63)
            if gaps[LANES + block] > limit:
                continue
            bounds = _gaps(store, store.tiles[EXTENT, block], summed, limit)
            lanes, tightened = at_most(bounds, limit) & store.filled[block], True
            while lanes:
                lane = first_lane(at_most(bounds, least(bounds, lanes)) & lanes if tightened else lanes)
                lanes ^= 1 << lane
                box = store.members[block * LANES + lane]
                score = membership(store, box, store.corners[box], sample, categories)
                if score >= leaders[n_wanted - 1]:
                    found[count], scores[count] = box, score
                    count += 1
                tightened = score > leaders[n_wanted - 1]
                if tightened:
                    last = _admit(leaders, n_wanted, score)
                    if last >= 0:
                        numeric = 1 - (1 - last + 1e-15) / store.numeric_share
                        limit = to_bytes(store, widest_gap(store.measure, numeric, len(store.slopes)))
                        lanes &= at_most(bounds, limit)
    kept = 0
    for place in range(count):
        found[kept], scores[kept] = found[place], scores[place]
        kept += scores[place] >= leaders[n_wanted - 1]
    return kept


@inline
def _admit(leaders: Floats, n_wanted: int, score: float) -> float:
    """Insert a score among the best so far, and return the worst of them."""
    place = n_wanted - 1
    while place and leaders[place - 1] < score:
        leaders[place], place = leaders[place - 1], place - 1
    leaders[place] = score
    return leaders[n_wanted - 1]


@inline
def _blocks_of(store: Store, side: int, label: int, cover: int) -> int:
    same, unlabelled, every = store.groups[label, cover], store.groups[UNLABELLED, cover], store.groups[-1, cover]
    if side == SAME:
        return same
    if side == LABELLED:
        return every & ~unlabelled
    if label == UNLABELLED:
        return every
    return same | unlabelled if side == COMPATIBLE else every & ~same


@inline
def _gaps(store: Store, tile: Bytes, summed: bool, limit: int) -> Any:
    """Return for each lane the sum or the largest of its gaps to the probe. Past the limit it may be less than that."""
    probe, ceiling = store.probe, spread(store.ceiling)
    added, largest = widen(spread(0)), spread(0)
    for first in range(0, len(probe) >> 1, 4):
        a, b = _gap(tile, probe, first), _gap(tile, probe, first + 1)
        c, d = _gap(tile, probe, first + 2), _gap(tile, probe, first + 3)
        if summed:
            a, b = simd.smaller(a, ceiling), simd.smaller(b, ceiling)
            c, d = simd.smaller(c, ceiling), simd.smaller(d, ceiling)
            if limit < 400:  # Adding bytes is quicker, and that they stop at 255 hardly matters under a low limit.
                added = total(added, widen(total(total(a, b), total(c, d))))
            else:
                added = total(added, total(total(widen(a), widen(b)), total(widen(c), widen(d))))
        else:
            largest = larger(largest, larger(larger(a, b), larger(c, d)))
            if first & 4 and not at_most(largest, min(limit, 255)):
                break
    return added if summed else widen(largest)


@inline
def _lit(store: Store, tile: Bytes, n_shadows: int, lanes: int) -> int:
    for shadow in range(n_shadows if lanes else 0):
        ends, sticking_out = store.shadows[shadow], spread(0)
        for j in range(len(store.slopes)):
            beyond = excess(load(tile, j * STRIDE + LANES), spread(ends[2 * j]))
            sticking_out = larger(sticking_out, larger(beyond, excess(spread(ends[2 * j + 1]), load(tile, j * STRIDE))))
        lanes &= ~at_most(sticking_out, 0)
        if not lanes:
            break
    return lanes


@inline
def _gap(tile: Bytes, probe: Bytes, j: int) -> Any:
    starts, stops, at = load(tile, j * STRIDE), load(tile, j * STRIDE + LANES), np.uint64(2 * j)
    return larger(excess(starts, spread(probe[at])), excess(spread(probe[at + np.uint64(1)]), stops))
