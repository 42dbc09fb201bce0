"""Nearest neighbours by Euclidean distance: exact up to 8,000 points or in few dimensions, and otherwise near."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.clusters.kernels import tree as kernels
from granum.clusters.kernels.tree import FAR, LEAF, Ints, Singles, Tree
from granum.models.conditions import Values
from granum.runtime import map_threads, row_blocks

ALL_LEAVES, MIN_LEAVES = 1_000_000, 32  # That all points together may open, and that each may.
BLOCK_ROWS = 1024
TURNING_ROWS, MAX_TURNED = 2000, 300
NO_LABEL = -2


class Neighbours(NamedTuple):
    """These are each query's neighbours, nearest first. Where there are too few, the squared distance is infinite."""

    positions: NDArray[np.int32]
    squares: Singles


class Finder:
    """This holds points, and finds those nearest to others or to each other."""

    def __init__(self, points: Values, n_threads: int) -> None:
        self.n_threads, self.centre, self.axes = n_threads, points[0], None
        if 3 < points.shape[1] <= MAX_TURNED and len(points) > TURNING_ROWS:  # Along its own axes a cloud splits best.
            self.axes = np.linalg.eigh(np.cov(points[:: len(points) // TURNING_ROWS].T))[1]
        self.points = self._convert(points)
        (n_points, width), n_leaves = self.points.shape, -(-len(points) // LEAF)
        n_nodes = 2 << (n_leaves - 1).bit_length()
        self.tree = Tree(
            np.arange(n_points),
            np.zeros((n_leaves, width, LEAF), np.float32),
            np.empty((n_nodes, 2, width), np.float32),
            np.zeros((n_nodes, 2), np.int64),
        )
        kernels.build(self.points, self.tree, np.empty(n_points, np.float32))

    def nearest_to(self, queries: Values, k: int) -> Neighbours:
        labels = np.zeros(len(self.points), np.int64)
        return self._search(labels, self._convert(queries), np.full(len(queries), NO_LABEL), k, np.arange(len(queries)))

    def nearest_others(self, k: int, labels: Ints | None = None) -> Neighbours:
        """Return for each point the nearest of another label. Without labels, any but itself."""
        labels = np.arange(len(self.points)) if labels is None else labels
        return self._search(labels, self.points, labels, k, self.tree.order)

    def _convert(self, points: Values) -> Singles:
        converted = np.zeros((len(points), -(-points.shape[1] // 4) * 4), np.float32)
        converted[:, : points.shape[1]] = (
            points - self.centre if self.axes is None else (points - self.centre) @ self.axes
        )
        return converted

    def _search(self, labels: Ints, queries: Singles, shunned: Ints, k: int, turns: Ints) -> Neighbours:
        """Return each query's neighbours.

        `turns` is an order in which near queries follow each other, for the cache.
        """
        tree, most_leaves = self.tree, max(ALL_LEAVES // len(queries), MIN_LEAVES)
        labels, node_labels = labels[tree.order], np.empty(len(tree.leaves), np.int64)
        kernels.label_nodes(tree.leaves, labels, node_labels)
        found = Neighbours(np.empty((len(queries), k), np.int32), np.empty((len(queries), k), np.float32))

        def search(block: slice) -> None:
            rows = turns[block]
            keys = np.empty((len(rows), k), np.int64)
            kernels.search(tree, labels, node_labels, queries[rows], shunned[rows], most_leaves, keys)
            found.positions[rows] = tree.order[keys & 0xFFFFFFFF]
            found.squares[rows] = np.where(keys == FAR, np.inf, (keys >> 32).astype(np.int32).view(np.float32))

        map_threads(search, row_blocks(len(queries), BLOCK_ROWS), self.n_threads)
        return found
