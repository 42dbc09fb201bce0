"""Work on a graph's links, which are kept row by row as in SciPy's CSR format."""

import numpy as np
from numpy.typing import NDArray

from granum.clusters.kernels.tree import Ints, Singles
from granum.runtime import kernel

Indices = NDArray[np.int32]
Doubles = NDArray[np.float64]
WIDTH = 4  # Columns that `relax` takes at a time.


@kernel
def find_mutual(neighbours: Indices, start: int, stop: int, mutual: NDArray[np.bool_]) -> None:
    for node in range(start, stop):
        for place in range(neighbours.shape[1]):
            other, found = np.uint64(neighbours[node, place]), 0
            for back in range(neighbours.shape[1]):
                found += neighbours[other, back] == node
            mutual[node, place] = found > 0


@kernel
def add_reverses(
    neighbours: Indices,
    squares: Singles,
    mutual: NDArray[np.bool_],
    starts: Ints,
    free: Ints,
    links: tuple[Indices, Singles, Singles],
) -> None:
    """Give each node its links and then those that others have to it. A one-sided link counts half."""
    ends, lengths, shares = links
    for node in range(len(neighbours)):
        for place in range(neighbours.shape[1]):
            other, at = neighbours[node, place], starts[node] + place
            ends[at], lengths[at], shares[at] = other, squares[node, place], 1.0 if mutual[node, place] else 0.5
            if not mutual[node, place]:
                at = free[other]
                ends[at], lengths[at], shares[at] = node, squares[node, place], 0.5
                free[other] += 1


@kernel
def relax(
    starts: Ints, ends: Indices, weights: Singles, diagonal: Doubles, rows: Ints, values: Doubles, result: Doubles
) -> None:
    """Write for these rows `diagonal` times their values, less the weighted sum of their neighbours' values.

    A row has 1 or WIDTH values.
    """
    for row in rows:
        a = b = c = d = 0.0
        if len(values) == len(diagonal):
            for link in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                a += weights[link] * values[np.uint32(ends[link])]
            result[row] = diagonal[row] * values[row] - a
            continue
        for link in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            weight, at = np.float64(weights[link]), np.uint64(ends[link]) * np.uint64(WIDTH)
            a, b = a + weight * values[at], b + weight * values[at + np.uint64(1)]
            c, d = c + weight * values[at + np.uint64(2)], d + weight * values[at + np.uint64(3)]
        for column, added in enumerate((a, b, c, d)):
            result[WIDTH * row + column] = diagonal[row] * values[WIDTH * row + column] - added


@kernel
def find_heaviest(starts: Ints, ends: Indices, weights: Singles, sizes: Ints, partners: Ints) -> None:
    """Write for each node the other to which it has most weight for that one's size, or -1."""
    for node in range(len(partners)):
        partners[node], heaviest = -1, 0.0
        for link in range(starts[node], starts[node + 1]):
            weight = weights[link] / np.sqrt(sizes[ends[link]])
            if weight > heaviest and ends[link] != node:
                partners[node], heaviest = ends[link], weight


@kernel
def add_up(starts: Ints, ends: Indices, weights: Singles, groups: Ints, totals: Doubles) -> None:
    for node in range(len(groups)):
        for link in range(starts[node], starts[node + 1]):
            totals[groups[node], groups[ends[link]]] += weights[link]
