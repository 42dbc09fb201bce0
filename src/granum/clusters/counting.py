"""How many clusters a graph has."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from granum.clusters.coarsening import links_between
from granum.clusters.graph import Graph
from granum.clusters.kernels.tree import Ints
from granum.clusters.spectra import Spectrum, leaks
from granum.runtime import map_threads

MAX_CLUSTERS, MIN_NODES = 40, 10
MIN_LEAK, MIN_VALUE = 0.003, 0.01  # Differences below these are noise.
CHANCE_GAP = 1.2  # In radii of the part that a handful of nodes is next to.
MIN_CONTRAST = 0.3  # Of the links across a border, next to those across any line through the two parts.
VALLEY = 0.7  # A border is a valley if its nodes are sparser than this share of their parts'.


def most_clusters(graph: Graph) -> int:
    return int(np.clip(max(len(graph) // MIN_NODES - 1, min(len(graph) // 5, 6)), 2, MAX_CLUSTERS))


def join_pieces(sharp: Spectrum, broad: Spectrum) -> list[Ints]:
    """Return ever finer partitions of the groups, from two parts on.

    Each joins the most closely tied parts of the next.

    A sharp graph has chance gaps all over, so the pieces that it finds are judged on a broad one.
    """
    partitions = [sharp.partition(most_clusters(sharp.graph))]
    between = broad.between(partitions[0])
    while len(between) > 2:
        totals, moved = between.sum(axis=1), np.arange(len(between))
        one, other = divmod(int(np.triu(between / np.minimum.outer(totals, totals), 1).argmax()), len(between))
        moved[other:] -= 1
        moved[other] = one
        members = np.eye(len(between) - 1)[moved]
        between = members.T @ between @ members
        partitions.insert(0, moved[partitions[0]])
    return partitions


def count_clusters(partitions: list[Ints], broad: Spectrum, smooth: Spectrum) -> int:
    """Return the count after which both the cuts and the eigenvalues jump, less the cuts that follow no valley."""
    if len(partitions) == 1:
        return 2
    cuts = np.array([leaks(broad.between(parts)).mean() for parts in partitions]) + MIN_LEAK
    finer = np.append(np.minimum.accumulate(cuts[::-1])[::-1][1:], cuts[-1])
    values = smooth.values[1 : len(cuts) + 2] + MIN_VALUE
    count = 2 + int(np.argmax(finer / cuts * values[1:] / values[:-1]))
    joined = _count_apart(smooth.graph, smooth.partition(count)[smooth.groups])
    return joined if joined > 1 else count


def _count_apart(graph: Graph, parts: Ints) -> int:
    """Return the number of parts, after joining those that only a long cluster's length has split."""
    count, sparseness = parts.max() + 1, graph.squares.mean(axis=1)
    for part in range(count):
        sparseness[parts == part] = rankdata(sparseness[parts == part]) / max(np.sum(parts == part), 1)
    lengths = np.sqrt(graph.lengths)
    depths = graph.weights * graph.at_starts(sparseness.astype(np.float32))
    links, weights, depths, long_links, long_weights = map_threads(
        lambda values: links_between(graph, values, parts) + 1e-300,
        [graph.shares, graph.weights, depths, graph.shares * lengths, graph.weights * lengths],
        graph.n_threads,
    )
    usual = long_weights.diagonal() / long_links.diagonal()  # A line crosses long links more often than short ones.
    touching = (links > 2) & (weights / links > MIN_CONTRAST * np.sqrt(np.outer(usual, usual)))
    count, merged = connected_components(touching & ((depths + depths.T) / (2 * weights) < VALLEY))
    parts, joined = merged[parts], np.eye(count, dtype=bool)
    # A handful of nodes can stand a little apart by chance.
    for part in np.flatnonzero(np.bincount(parts) < MIN_NODES).tolist():
        ends = graph.neighbours[parts == part]
        gaps = np.where(parts[ends] == part, np.inf, graph.squares[parts == part])
        other = parts[ends.flat[gaps.argmin()]]
        joined[part, other] |= gaps.min() < CHANCE_GAP**2 * graph.points[parts == other].var(axis=0).sum()
    return connected_components(joined)[0]
