"""Keeping the index of a `Store` true as boxes come, change and go.

Its k-d tree only leads a new box to a block. No library's can stand in, since theirs hold fixed points, and these are
boxes that come, grow and go while a kernel runs. `lanes.py` says what the index buys.
"""

import numpy as np

from granum.boxes.kernels.compiling import entry, inline, reference, step
from granum.boxes.kernels.lanes import LANES, first_lane
from granum.boxes.kernels.shapes import above, below, fits_summed
from granum.boxes.kernels.store import EXTENT, N_BLOCKS, N_BOXES, N_NODES, REACH, STRIDE, Store

SLACK = 1e-3  # Of a byte, for the rounding of floats.


@inline
def byte_below(position: float) -> int:
    """Return the byte at or below a position.

    NaN gives 0 here and 255 in `byte_above`, so a missing value is never at a distance.
    """
    return int(below(above(position - SLACK, 0.0), 255.0))


@inline
def byte_above(position: float) -> int:
    return int(above(below(position + (1 + SLACK), 255.0), 0.0))


@step
def refresh(store: Store, box: int) -> None:
    """Write a box's bytes, and widen its block's bounding box to hold them."""
    corners, origin, stretch, limits = store.corners[box], store.origin, store.stretch, store.limits
    block, lane = store.slots[box] >> 6, store.slots[box] & 63
    # Turned inside out, a box has gaps to a sample that are at most the sides of their hull. One that is too large
    # already stays as it is, since it must still be found for the samples inside it.
    inside_out = store.limits_mean and fits_summed(corners, corners, limits[0])
    for table in range(len(store.tiles)):
        tile, cover = store.tiles[table, block, lane:], store.covers[table, block >> 6, block & 63 :]
        for j in range(len(origin)):
            low, high = below(corners[0, j], corners[1, j]), above(corners[0, j], corners[1, j])
            if table == REACH and inside_out:
                low, high = high, low
            elif table == REACH and not store.limits_mean:
                low, high = below(corners[1, j] - limits[j], low), above(corners[0, j] + limits[j], high)
            start, stop = byte_below((low - origin[j]) * stretch[j]), byte_above((high - origin[j]) * stretch[j])
            at = np.uint64(j * STRIDE)
            tile[at], cover[at] = start, min(np.int64(cover[at]), start)
            at += np.uint64(LANES)
            tile[at], cover[at] = stop, max(np.int64(cover[at]), stop)


@inline
def leave(store: Store, box: int) -> None:
    store.filled[store.slots[box] >> 6] &= ~(1 << (store.slots[box] & 63))


@step
def enter(store: Store, box: int) -> None:
    """Lead a box down its label's tree to a block, and split that block if it is full."""
    nodes, node = store.nodes, store.labels[box]
    while True:
        while nodes[node, 0] >= 0:
            node = nodes[node, 1] + (_position(store, box, nodes[node, 0]) >= store.cuts[node])
        if nodes[node, 1] < 0:
            nodes[node, 1] = _open_block(store, store.labels[box])
        if store.filled[nodes[node, 1]] != -1:
            break
        _split(store, node, store.labels[box])
    _seat(store, box, nodes[node, 1])


@inline
def relabel(store: Store, box: int, label: int) -> None:
    if label and label != store.labels[box]:
        leave(store, box)
        store.labels[box] = label
        enter(store, box)


@entry
def enter_all(store: Store, order: np.ndarray) -> None:
    store = reference(store)
    for box in order:
        enter(store, box)
    store.sizes[N_BOXES] = len(order)


@inline
def _position(store: Store, box: int, j: int) -> float:
    """Return twice the middle of the box in feature `j`, with NaN as the lowest."""
    return above(store.corners[box, 0, j] + store.corners[box, 1, j], -np.inf) if len(store.origin) else 0.0


@inline
def _seat(store: Store, box: int, block: int) -> None:
    lane = first_lane(~store.filled[block])
    store.filled[block] |= 1 << lane
    store.slots[box], store.members[block * LANES + lane] = block * LANES + lane, box
    refresh(store, box)


@inline
def _open_block(store: Store, label: int) -> int:
    block = store.sizes[N_BLOCKS]
    store.sizes[N_BLOCKS] += 1
    store.groups[label, block >> 6] |= 1 << (block & 63)
    store.groups[-1, block >> 6] |= 1 << (block & 63)
    _empty_block(store, block)
    return block


@step
def _empty_block(store: Store, block: int) -> None:
    store.filled[block] = 0
    for table in range(len(store.covers)):
        cover = store.covers[table, block >> 6, block & 63 :]
        for j in range(len(store.origin)):
            cover[j * STRIDE], cover[j * STRIDE + LANES] = 255, 0


@step
def _split(store: Store, node: int, label: int) -> None:
    """Halve a full block at the median of the feature in which its boxes lie furthest apart."""
    block, feature, widest = store.nodes[node, 1], 0, -1
    tile, boxes = store.tiles[EXTENT, block], store.rivals[-LANES:]
    for j in range(len(store.origin)):
        added, squares = 0, 0
        for lane in range(LANES):
            middle = np.int64(tile[j * STRIDE + lane]) + np.int64(tile[j * STRIDE + LANES + lane])
            added, squares = added + middle, squares + middle * middle
        if LANES * squares - added * added > widest:
            feature, widest = j, LANES * squares - added * added
    for lane in range(LANES):
        box, place = store.members[block * LANES + lane], lane
        while place and _position(store, boxes[place - 1], feature) > _position(store, box, feature):
            boxes[place], place = boxes[place - 1], place - 1
        boxes[place] = box

    child, other = store.sizes[N_NODES], _open_block(store, label)
    store.sizes[N_NODES] += 2
    store.nodes[node, 0], store.nodes[node, 1] = feature, child
    store.cuts[node] = _position(store, boxes[LANES // 2], feature)
    store.nodes[child, 0], store.nodes[child, 1] = -1, block
    store.nodes[child + 1, 0], store.nodes[child + 1, 1] = -1, other
    _empty_block(store, block)
    for place in range(LANES):
        _seat(store, boxes[place], block if place < LANES // 2 else other)
