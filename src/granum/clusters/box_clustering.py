"""The clusterer to use when you have no reason to use a published one."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from granum.clusters.base import BoxClusterer
from granum.clusters.boxing import draw_boxes
from granum.clusters.cores import MAX_CLUSTERS, find_cores
from granum.clusters.graph import Graph
from granum.clusters.nodes import make_nodes
from granum.clusters.spreading import Spreading
from granum.runtime import count_threads, serial_blas
from granum.tables.targets import CLUSTER, Target


@dataclass(repr=False, eq=False)
class BoxClustering(BoxClusterer):
    """Finds clusters of any shape, and draws boxes around them. There is nothing to tune.

    A graph of near neighbours is cut where it is thin. The core of each part is labelled, and those labels spread as
    in `BoxSpreading`. The boxes then place new rows. Text columns and missing values are fine, and the order of the
    rows does not matter. Equal rows count once.

    Parameters
    ----------
    n_clusters : int, optional
        By default it is chosen from 2 to 40. Take that choice as a suggestion.
    column_types, n_jobs
        As in `granum.boxes`.

    Attributes
    ----------
    labels_ : ndarray
        Each training row's cluster. Cluster 0 has most rows.
    n_clusters_, boxes_

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, moons = make_moons(300, noise=0.05, random_state=0)
    >>> len(set(zip(BoxClustering().fit_predict(X), moons)))
    2
    """

    theta: float | str = field(default="auto", init=False)
    gamma: Any = field(default=1.0, init=False)
    feature_range: Any = field(default=None, init=False)
    random_state: Any = field(default=0, init=False)
    n_clusters: int | None = None  # type: ignore[misc]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clusters of `X`."""
        data = self._encode(X)
        with serial_blas():
            nodes = make_nodes(data)
            self._check_count(len(nodes), MAX_CLUSTERS)
            weights = nodes.soften_steps()
            graph = Graph(nodes.weighed(weights), count_threads(self.n_jobs))
            cores = find_cores(graph, self.n_clusters)
            labels = Spreading(graph, cores, int(cores.max()) + 1, sample=False).labels
            labels = np.argsort(np.argsort(-np.bincount(labels, nodes.sizes), kind="stable"))[labels]
            target = Target(CLUSTER, np.arange(labels.max() + 1))
            boxes = draw_boxes(nodes, graph, labels + 1, weights, target)[0]
        self._settle(boxes, labels[nodes.of_rows])
        return self
