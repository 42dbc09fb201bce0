"""A small, dense stand-in for a large graph, on which eigenvectors are cheap."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from granum.clusters.graph import Graph
from granum.clusters.kernels.links import add_up, find_heaviest
from granum.clusters.kernels.tree import Ints, Singles
from granum.clusters.neighbours import Finder
from granum.models.conditions import Values


def coarsen(graph: Graph, most: int) -> Ints:
    """Return each node's group, of at most so many. The smallest groups join those they are most strongly linked to."""
    links, groups = graph.matrix(graph.weights), np.arange(len(graph))
    while (n_groups := links.shape[0]) > most:
        sizes, partners = np.bincount(groups), np.empty(n_groups, np.int64)
        find_heaviest(links.indptr.astype(np.int64), links.indices.astype(np.int32), links.data, sizes, partners)
        n_movers = min(n_groups - most, n_groups if n_groups == len(graph) else n_groups // 2)
        movers = np.argsort(sizes, kind="stable")[:n_movers]
        if len(islands := movers[partners[movers] < 0]):
            finder = Finder(group_means(graph.points, groups), graph.n_threads)
            partners[islands] = finder.nearest_others(1).positions[islands, 0]
        moves = csr_array((np.ones(len(movers)), (movers, partners[movers])), links.shape)
        joined = connected_components(moves, directed=False)[1]
        members = _members(joined)
        links, groups = (members @ links @ members.T).tocsr(), joined[groups]
    return groups.astype(np.int64)


def links_between(graph: Graph, weights: Singles, groups: Ints) -> Values:
    """Return the total weight from each group to each, itself included."""
    totals = np.zeros((groups.max() + 1, groups.max() + 1))
    add_up(graph.starts, graph.ends, weights, groups, totals)
    return totals


def group_means(points: Values, groups: Ints) -> Values:
    return _members(groups) @ points / np.maximum(np.bincount(groups), 1)[:, None]


def _members(groups: Ints) -> Any:
    return csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
