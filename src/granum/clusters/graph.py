"""The neighbour graph, and harmonic scores on it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from granum.clusters.kernels.links import WIDTH, add_reverses, find_mutual, relax
from granum.clusters.kernels.tree import Ints, Singles
from granum.clusters.neighbours import Finder
from granum.models.conditions import Values
from granum.runtime import map_threads, row_blocks

N_NEIGHBOURS = 20
SHARPNESS, MAX_DECAY = 8, 25
LEAK = 1e-6  # The pull of the nearest label, which decides where no path leads to one.
MAX_STEPS, TOLERANCE = 1000, 1e-6
EXACT_NODES = 5000  # On more, the tolerance is this share of the labelled share: many labels make an easy system.
LOOSE_TOLERANCE = 0.007
DENSE_NODES, DENSE = 20_000, 0.05
BLOCK_ROWS = 16_384


class Graph:
    """Each node is linked to its nearest neighbours, and they to it.

    In a *dense* graph a neighbourhood is a tiny part of the cloud, as with many rows in few dimensions. Half the
    neighbours do there, and no other metric would make much difference.
    """

    def __init__(self, points: Values, n_threads: int) -> None:
        self.points, self.n_threads, finder = points, n_threads, Finder(points, n_threads)
        self.is_dense = _is_dense(points, finder)
        n_nodes, k = len(points), min(N_NEIGHBOURS // (1 + self.is_dense), max(len(points) // 4, 5), len(points) - 1)
        # A lone node is its own neighbour.
        self.neighbours, self.squares = finder.nearest_others(k) if k else finder.nearest_to(points, k := 1)
        mutual = np.empty((n_nodes, k), bool)
        self._in_blocks(lambda rows: find_mutual(self.neighbours, rows.start, rows.stop, mutual))
        self.starts = np.append(0, np.cumsum(k + np.bincount(self.neighbours[~mutual], minlength=n_nodes)))
        n_links = self.starts[-1]
        self.ends, self.lengths, self.shares = (np.empty(n_links, kind) for kind in (np.int32, np.float32, np.float32))
        links = self.ends, self.lengths, self.shares
        add_reverses(self.neighbours, self.squares, mutual, self.starts, self.starts[:-1] + k, links)
        self.finder, self.weights = finder, self.weigh()
        self.degrees = -self._apply(np.zeros(n_nodes), np.arange(n_nodes), np.ones(n_nodes), n_threads)

    def __len__(self) -> int:
        return len(self.points)

    def weigh(self, sharpness: float = SHARPNESS, join: Any = np.minimum) -> Singles:
        """Return a weight for each link, by its length next to the reach of its two ends, which `join` makes one."""
        reach = np.sqrt(self.squares[:, -1])
        reach = np.maximum(reach, max(1e-3 * reach.mean(), 1e-15)) ** (2 if join is np.minimum else 1)
        weights, sharpness = np.empty_like(self.lengths), sharpness / (1 + self.is_dense)

        def weigh(rows: slice) -> None:
            links = slice(self.starts[rows.start], self.starts[rows.stop])
            scale = join(self.at_starts(reach, rows), reach[self.ends[links]])
            weights[links] = self.shares[links] * np.exp(
                -np.minimum(sharpness * self.lengths[links] / scale, MAX_DECAY)
            )

        self._in_blocks(weigh)
        return weights

    def at_starts(self, values: NDArray[Any], rows: slice = slice(None)) -> NDArray[Any]:
        """Return for each link of these nodes the value of the node."""
        return np.repeat(values[rows], np.diff(self.starts)[rows])

    def matrix(self, weights: NDArray[Any]) -> Any:
        return csr_array((weights, self.ends, self.starts.astype(np.int32)), (len(self), len(self)))

    def nearest_among(self, chosen: NDArray[np.bool_]) -> Ints:
        """Return for each node the nearest of the chosen ones, which may be itself."""
        listed = chosen[self.neighbours]
        nearest = np.where(chosen, np.arange(len(self)), self.neighbours[np.arange(len(self)), listed.argmax(axis=1)])
        if len(far := np.flatnonzero(~chosen[nearest])):
            found = Finder(self.points[chosen], self.n_threads).nearest_to(self.points[far], 1)
            nearest[far] = np.flatnonzero(chosen)[found.positions[:, 0]]
        return nearest

    def harmonic_scores(self, free: NDArray[np.bool_], anchors: Values, start: Values, slack: float = 1) -> Values:
        """Return scores that are the weighted mean of the neighbours' at the free nodes, and elsewhere as they start.

        Each row of them adds up to 1. `anchors` decide where no path leads to a fixed node.
        """
        rows, large, scores = np.flatnonzero(free), len(self) > EXACT_NODES, start.copy()
        tolerance = slack * LOOSE_TOLERANCE * min(1 - free.mean(), 0.1) if large else TOLERANCE
        groups = row_blocks(scores.shape[1] - 1, WIDTH)  # The last class has the rest.

        def solve(group: slice) -> None:
            n_threads = self.n_threads if len(groups) == 1 else 1
            solved = self._solve(rows, _flatten(anchors[:, group]), _flatten(start[:, group]), tolerance, n_threads)
            scores[:, group] = solved.reshape(len(self), -1)[:, : group.stop - group.start]

        map_threads(solve, groups, self.n_threads if large else 1)
        scores[:, -1] = 1 - scores[:, :-1].sum(axis=1)
        return scores

    def roughness(self, scores: Values) -> float:
        """Return how much the scores differ along the links, on average."""
        columns = [_flatten(scores[:, group]) for group in row_blocks(scores.shape[1], WIDTH)]
        added = sum(part @ self._apply(self.degrees, np.arange(len(self)), part, self.n_threads) for part in columns)
        return max(float(added / self.degrees.sum()), 0.0) + 1e-12

    def _solve(self, free: Ints, anchors: Values, start: Values, tolerance: float, n_threads: int) -> Values:
        diagonal, width, leak = (1 + LEAK) * self.degrees, len(start) // len(self), np.zeros(len(self))
        leak[free] = LEAK * self.degrees[free]
        pull, inverse = np.repeat(leak, width) * anchors, np.repeat(1 / diagonal, width)

        def apply(values: Values) -> Values:
            return self._apply(diagonal, free, values, n_threads)

        shape = len(start), len(start)
        system, scaling = (LinearOperator(shape, step, dtype=float) for step in (apply, inverse.__mul__))
        enough = tolerance * np.linalg.norm(pull - apply(anchors)) + 1e-20
        values = start + cg(system, pull - apply(start), rtol=0, atol=enough, maxiter=MAX_STEPS, M=scaling)[0]
        # An outlier's links are too weak to count in that tolerance, so it follows its neighbours now.
        return values + inverse * (pull - apply(values))

    def _apply(self, diagonal: Values, rows: Ints, values: Values, n_threads: int) -> Values:
        result, weights = np.zeros(len(values)), self.weights
        map_threads(
            lambda block: relax(self.starts, self.ends, weights, diagonal, rows[block], values, result),
            row_blocks(len(rows), BLOCK_ROWS),
            n_threads,
        )
        return result

    def _in_blocks(self, work: Any) -> None:
        map_threads(work, row_blocks(len(self), BLOCK_ROWS), self.n_threads)


def _is_dense(points: Values, finder: Finder) -> bool:
    if len(points) <= DENSE_NODES:
        return False
    some = points[:: len(points) // 500]
    reach, spread = np.median(finder.nearest_to(some, N_NEIGHBOURS).squares[:, -1]), some.var(axis=0)
    return bool(reach < DENSE**2 * spread[spread > 0].min(initial=1))


def _flatten(columns: Values) -> Values:
    """Return the columns row by row, padded to a width that `relax` takes."""
    padded = np.zeros((len(columns), WIDTH if columns.shape[1] > 1 else 1))
    padded[:, : columns.shape[1]] = columns
    return padded.ravel()
