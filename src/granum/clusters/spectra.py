"""Partitions of a coarsened graph by its eigenvectors."""

from typing import Any

import numpy as np
from scipy.linalg import eigh
from sklearn.cluster import KMeans
from sklearn.metrics import euclidean_distances

from granum.clusters.coarsening import group_means, links_between
from granum.clusters.graph import Graph
from granum.clusters.kernels.tree import Ints
from granum.models.conditions import Values


class Spectrum:
    """One weighing of a graph whose nodes are in `groups`, and the lowest eigenvalues of its normalised Laplacian.

    `glue` is a share of weight that joins all groups, by their nearness.
    """

    def __init__(self, graph: Graph, groups: Ints, n_values: int, weighing: tuple[float, Any], glue: float) -> None:
        self.graph, self.groups, self.weighing, self.sizes = graph, groups, weighing, np.bincount(groups)
        links, means = links_between(graph, graph.weigh(*weighing), groups), group_means(graph.points, groups)
        squares = euclidean_distances(means, squared=True)
        near = (np.exp(-8 * squares / (squares.mean() or 1)) + 1e-9) * np.outer(self.sizes, self.sizes)
        self.links = links + glue * links.sum() / near.sum() * near
        scale = self.links.sum(axis=1) ** -0.5
        laplacian = np.eye(len(scale)) - scale[:, None] * self.links * scale
        values, self.vectors = eigh(laplacian, subset_by_index=(0, min(n_values, len(scale)) - 1), check_finite=False)
        self.values = values.clip(0)

    def partition(self, count: int) -> Ints:
        """Return a part for each group."""
        vectors = self.vectors[:, :count]
        directions = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300)
        found = KMeans(count, n_init=4, random_state=0).fit(directions, sample_weight=self.sizes)
        return np.unique(found.labels_, return_inverse=True)[1]

    def between(self, parts: Ints) -> Values:
        """Return the weight from each part to each."""
        members = np.eye(parts.max() + 1)[parts]
        return members.T @ self.links @ members


def leaks(between: Values) -> Values:
    """Return for each part the share of its weight that leaves it."""
    return 1 - between.diagonal() / between.sum(axis=1)
