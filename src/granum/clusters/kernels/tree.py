"""A k-d tree whose leaves hold 64 points feature by feature, so that a leaf's distances are a few vector operations.

`python benchmarks/kernels.py neighbours` shows what it buys, in CPU seconds for 20 neighbours of every point. On
50,000 points in 3 dimensions it takes 0.13, SciPy 0.26 and scikit-learn 0.39; on 8,000 in 16 it takes 0.19, SciPy 1.31
and scikit-learn 0.26. Neither library can search for the nearest point of another label, which `boxing.py` needs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.runtime import kernel

Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
LEAF = 64
MIXED = -1  # The label of a node whose points differ in theirs.
FAR = 0x7F000000 << 32  # A key is a squared distance's bits and then a position, so keys sort as distances do.


class Tree(NamedTuple):
    """Node n has the children 2n and 2n + 1, and the root is 1."""

    order: Ints  # The points, leaf by leaf.
    tiles: Singles  # (leaves, features, LEAF)
    bounds: Singles  # (nodes, 2, features)
    leaves: Ints  # (nodes, 2): a node's first leaf, and the one after its last.


@kernel
def build(points: Singles, tree: Tree, values: Singles) -> None:
    order, tiles, bounds, leaves = tree
    leaves[1, 0], leaves[1, 1] = 0, len(tiles)
    for node in range(1, len(leaves)):
        first, last = leaves[node, 0], leaves[node, 1]
        if first == last:
            continue
        start, stop, low, high = first * LEAF, min(last * LEAF, len(order)), bounds[node, 0], bounds[node, 1]
        for j in range(len(low)):
            low[j] = high[j] = points[order[start], j]
        for at in range(start, stop):
            point = points[order[at]]
            for j in range(len(low)):
                low[j], high[j] = min(low[j], point[j]), max(high[j], point[j])
        if last - first == 1:
            for at in range(start, stop):
                for j in range(len(low)):
                    tiles[first, j, at - start] = points[order[at], j]
            continue
        feature, widest, middle = 0, -1.0, (first + last) // 2
        for j in range(len(low)):  # By the variance of a few points, since one outlier can make a range wide.
            added, squares, count = 0.0, 0.0, 0
            for at in range(start, stop, (stop - start) // LEAF):
                value = points[order[at], j] - low[j]
                added, squares, count = added + value, squares + value * value, count + 1
            if squares - added * added / count > widest:
                feature, widest = j, squares - added * added / count
        for at in range(start, stop):
            values[at] = points[order[at], feature]
        _select(values, order, start, stop - 1, middle * LEAF)
        leaves[2 * node, 0], leaves[2 * node, 1] = first, middle
        leaves[2 * node + 1, 0], leaves[2 * node + 1, 1] = middle, last


@kernel
def _select(values: Singles, order: Ints, left: int, right: int, rank: int) -> None:
    """Reorder the values by Hoare's selection, so that none before `rank` is larger than any from there on."""
    while left < right:
        pivot, i, j = values[rank], left, right
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j], order[i], order[j] = values[j], values[i], order[j], order[i]
                i, j = i + 1, j - 1
        left, right = i if j < rank else left, j if rank < i else right


@kernel
def search(
    tree: Tree, labels: Ints, node_labels: Ints, queries: Singles, shunned: Ints, most_leaves: int, keys: Ints
) -> None:
    """Write for each query the sorted keys of the nearest points whose label is not its `shunned` one.

    Nodes are opened nearest first, so stopping after `most_leaves` still gives near points.
    """
    order, tiles, bounds, leaves = tree
    squares, waiting, lanes = np.empty(LEAF, np.float32), np.empty(len(leaves), np.int64), np.empty(LEAF, np.int64)
    bits = squares.view(np.int32)
    for row in range(len(queries)):
        query, best, n_waiting, n_opened = queries[row], keys[row], 1, 0
        for place in range(len(best)):
            best[place] = FAR
        waiting[0] = 1
        while n_waiting and waiting[0] < best[-1] and (n_opened < most_leaves or best[-1] == FAR):
            node = waiting[0] & 0xFFFFFFFF
            n_waiting = _pop(waiting, n_waiting)
            while node and leaves[node, 1] - leaves[node, 0] > 1:
                for side in range(2):
                    child, added = 2 * node + side, np.float32(0)
                    for j in range(0, len(query), 4):
                        added += _outside(bounds[child], query, np.uint64(j))
                    squares[side] = added
                    lanes[side] = FAR if node_labels[child] == shunned[row] else np.int64(bits[side]) << 32 | child
                near, far = min(lanes[0], lanes[1]), max(lanes[0], lanes[1])
                if far < best[-1]:
                    n_waiting = _push(waiting, n_waiting, far)
                node = near & 0xFFFFFFFF if near < best[-1] else 0
            if not node:
                continue

            leaf, limit, n_opened = leaves[node, 0], np.int32(best[-1] >> 32), n_opened + 1
            _measure(tiles[leaf], query, squares)
            nearest, count = limit, 0
            for lane in range(LEAF):
                nearest = min(nearest, bits[lane])
            for lane in range(min(LEAF, len(order) - leaf * LEAF) if nearest < limit else 0):
                lanes[count] = lane
                count += bits[lane] < limit
            for at in range(count):
                key = np.int64(bits[lanes[at]]) << 32 | leaf * LEAF + lanes[at]
                if key < best[-1] and labels[leaf * LEAF + lanes[at]] != shunned[row]:
                    for place in range(len(best)):  # An insertion without a branch to mispredict.
                        best[place], key = min(best[place], key), max(best[place], key)


@kernel
def _outside(box: Singles, query: Singles, first: np.uint64) -> np.float32:
    """Return the sum of the squared gaps between a query and a box in four features."""
    added = np.float32(0)
    for offset in range(4):
        j = first + np.uint64(offset)
        below, above = box[0, j] - query[j], query[j] - box[1, j]
        gap = below if below > above else above
        added += gap * gap if gap > 0 else np.float32(0)
    return added


@kernel
def _measure(tile: Singles, query: Singles, squares: Singles) -> None:
    """Write the squared distances to a leaf's points. Features come in fours, which keeps the sums in registers."""
    for lane in range(LEAF):
        squares[lane] = 0
    for j in range(0, len(query), 4):
        a, b, c, d = query[j], query[j + 1], query[j + 2], query[j + 3]
        at = np.uint64(j)
        for lane in range(len(squares)):
            e, f = tile[at, lane] - a, tile[at + np.uint64(1), lane] - b
            g, h = tile[at + np.uint64(2), lane] - c, tile[at + np.uint64(3), lane] - d
            squares[lane] += e * e + f * f + g * g + h * h


@kernel
def _push(heap: Ints, size: int, key: int) -> int:
    place = size
    while place and heap[(place - 1) >> 1] > key:
        heap[place], place = heap[(place - 1) >> 1], (place - 1) >> 1
    heap[place] = key
    return size + 1


@kernel
def _pop(heap: Ints, size: int) -> int:
    size, place = size - 1, 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += heap[min(child + 1, size - 1)] < heap[child]
        if heap[child] >= heap[size]:
            break
        heap[place], place = heap[child], child
    heap[place] = heap[size]
    return size


@kernel
def label_nodes(leaves: Ints, labels: Ints, node_labels: Ints) -> None:
    for node in range(len(leaves) - 1, 0, -1):
        below = labels[leaves[node, 0] * LEAF : leaves[node, 1] * LEAF]
        if len(below) > LEAF:
            below = node_labels[2 * node : 2 * node + 2]
        for label in below:
            node_labels[node] = below[0]
            if label != below[0]:
                node_labels[node] = MIXED
                break
