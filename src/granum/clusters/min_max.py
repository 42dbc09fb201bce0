"""The published clustering networks. Each is a few switches of the loop in `boxes/kernels/incremental.py`."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from sklearn.metrics import pairwise_distances, silhouette_score

from granum.boxes.engine import Engine
from granum.boxes.kernels.contraction import SIX_RULE, TEN_RULE
from granum.boxes.kernels.expansion_hooks import KeepCentroids, PreferCentres
from granum.boxes.kernels.store import Samples
from granum.boxes.kernels.variant import Variant
from granum.boxes.model import Codes
from granum.boxes.scaling import transform_matrices
from granum.boxes.theta import for_all_rows, limits_mean
from granum.clusters.base import NO_CLUSTERS, BoxClusterer, without_labels
from granum.clusters.semi_supervised import BETA, PHI, adopt_labels, third_neighbour_distance
from granum.messages import TableError, notice
from granum.models.boxes import BoxSet
from granum.models.calibration import rank_within
from granum.models.conditions import Values
from granum.preprocessing.space import Space, choose_space
from granum.tables.duplicates import find_duplicates
from granum.tables.targets import CLUSTER, Target

GRID = (0.8, 0.7, 0.6, 0.55, 0.5, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05)
TRIAL_ROWS = 1000
MAX_LEAVES = 10_000  # Of the tree, which needs a table of all their pairs.
ROWS_A_CLUSTER = 4  # On average, at the least, under "auto".
LOWERING = 0.9
CENTRE_SWITCH = 0.6


@dataclass(repr=False, eq=False, kw_only=True)
class MinMaxClustering(BoxClusterer):
    """Simpson's fuzzy min-max clustering network (1993). Each box is a cluster.

    A row joins the box of highest membership that stays within θ, which is then contracted against all others. The
    choice of box and of the feature to contract follow recollection of the paper. See also `granum.clusters`.

    Parameters
    ----------
    theta : float or "auto"
        "auto" takes the θ from 0.05 to 0.8 whose clusters have the best silhouette on a sample.
    n_clusters : int, optional
        Join the boxes into this many clusters, along `linkage_`. θ is lowered if it gives too few boxes.
    size_limit : {"mean", "each"}

    Attributes
    ----------
    labels_, n_clusters_, boxes_, theta_
        A box that wins no training row is a cluster with a number from `n_clusters_` on.
    linkage_ : ndarray
        The average-linkage tree over the boxes' centroids or centres, in SciPy's format.

    Examples
    --------
    >>> MinMaxClustering(theta=0.3).fit_predict([[0], [1], [9], [10], [2]]).tolist()
    [0, 0, 1, 1, 0]
    """

    n_clusters: int | None = None  # type: ignore[misc]
    size_limit: str = "mean"

    measure: ClassVar[str] = "summed"
    stored: ClassVar = BoxClusterer.stored | {"theta": ("theta_", float)}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the rows of `X`, in order."""
        self.check_parameters()
        data = self._encode(X)
        nothing = np.zeros(len(data), np.int64)
        space = choose_space(data, nothing, [], self.feature_range, False, False)
        samples = transform_matrices(space, [data.encoder.select(data.matrix, space.columns)])
        samples = samples._replace(labels=nothing, weights=np.ones(len(data)))
        if self.n_clusters is not None:
            self._check_count(len(find_duplicates(samples.corners[:, 0])[0]))
        start = self.empty_boxes(space, NO_CLUSTERS, samples)
        theta = self._choose_theta(start, samples) if self.theta == "auto" else float(self.theta)
        boxes, winners, self.theta_ = self._grow_enough(start, samples, theta)
        if self.theta not in ("auto", self.theta_):
            notice(f"theta={self.theta} gives fewer than {self.n_clusters} clusters, so {self.theta_:.3g} is used.")
        boxes, winners = self._refine(boxes, winners, samples)
        boxes = _number_clusters(boxes, winners, self.n_clusters)
        self._settle(boxes, boxes.codes[winners] - 1)
        return self

    @property
    def linkage_(self) -> Values:
        return _tree_over(self.boxes_.middles)

    def _variant(self, n_features: int) -> Variant:
        mean = limits_mean(self.size_limit)
        return Variant(newest_first=False, summed_size=mean, repair=SIX_RULE, containing_grows=True, epsilon=0.0)

    def _refine(self, boxes: BoxSet, winners: Codes, samples: Samples) -> tuple[BoxSet, Codes]:
        return boxes, winners

    def _grow(self, start: BoxSet, samples: Samples, theta: float) -> tuple[BoxSet, Codes]:
        """Return the boxes, each with a code of its own, and the one that wins each row."""
        engine, n_features = Engine(start), len(start.slopes)
        engine.learn(self._variant(n_features), samples, theta)
        return replace(engine.boxes, codes=1 + np.arange(len(engine.boxes))), self._winners(engine, samples)

    def _grow_enough(self, start: BoxSet, samples: Samples, theta: float) -> tuple[BoxSet, Codes, float]:
        for turn in count():
            boxes, winners = self._grow(start, samples, theta)
            n_used = len(np.unique(winners))
            if self.n_clusters and n_used > MAX_LEAVES and self.theta == "auto" and turn < 30:
                theta /= LOWERING**2
            elif n_used >= (self.n_clusters or 1) or not theta:
                break
            else:
                theta *= LOWERING if turn < 60 else 0
        return boxes, winners, theta

    def _choose_theta(self, start: BoxSet, samples: Samples) -> float:
        n_rows = len(samples.labels)
        some = samples.take(np.sort(self._generator().choice(n_rows, min(n_rows, TRIAL_ROWS), replace=False)))
        distances = pairwise_distances(some.corners[:, 0])

        merits = dict.fromkeys(GRID, -np.inf)
        for theta in sorted(GRID, reverse=True):
            boxes, winners = self._grow(start, some, theta)
            labels = _number_clusters(boxes, winners, self.n_clusters).codes[winners]
            # Clusters of one row have a silhouette of 0, which would beat any poor grouping.
            most = min(max(self.n_clusters or 0, len(labels) // ROWS_A_CLUSTER, 3), len(labels) - 1)
            if labels.max() > most:
                break
            if labels.max() >= max(self.n_clusters or 0, 2):
                merits[theta] = silhouette_score(distances, labels, metric="precomputed")
        best = max(GRID, key=merits.__getitem__)
        return best if merits[best] > -np.inf else theta


@dataclass(repr=False, eq=False)
class MFMM(MinMaxClustering):
    """The modified min-max network (Seera, Lim and others, 2015), from recollection of the paper.

    As `MinMaxClustering`, but a box keeps the centroid of its rows, and does not grow if the contractions would leave
    any centroid outside its box. The row then starts a box.

    Examples
    --------
    >>> MFMM(theta=0.3).fit([[0], [1], [9], [10], [2]]).boxes_.centroids.ravel().tolist()
    [1.0, 9.5]
    """

    def empty_boxes(self, space: Space, target: Target, samples: Samples) -> BoxSet:
        return replace(super().empty_boxes(space, target, samples), cores=np.zeros((0, 2, len(space.names))))

    def _variant(self, n_features: int) -> Variant:
        return super()._variant(n_features)._replace(expansion_hook=KeepCentroids(np.empty((2, n_features))))

    def _choose_theta(self, start: BoxSet, samples: Samples) -> float:
        """Return a θ that is capped on large tables, where a large box can seldom grow and every try is slow."""
        theta, n_rows = super()._choose_theta(start, samples), len(samples.labels)
        return min(theta, for_all_rows(max(GRID), n_rows))


@dataclass(repr=False, eq=False, kw_only=True)
class MFMN(MFMM):
    """`MFMM` with θ as the limit of each side. It is a reconstruction: the further rules of the paper are unknown.

    Examples
    --------
    >>> X = [[0, 0], [4, 0], [10, 10]]
    >>> MFMM(theta=0.3).fit(X).n_clusters_, MFMN(theta=0.3).fit(X).n_clusters_
    (2, 3)
    """

    size_limit: str = "each"


@dataclass(repr=False, eq=False)
class CFMNN(MinMaxClustering):
    """The centre-based network of Vu Dinh Minh (2019). Only its test at 0.6 is published; the rest is reconstructed.

    As `MinMaxClustering`, but with ten contraction rules, which also see sides that share an end. Where the highest
    membership is below 0.6, the nearest centre decides, in learning and in prediction. That needs a steep `gamma`.

    Examples
    --------
    >>> CFMNN(theta=0.6).fit([[0], [6], [10]]).predict([[6.2], [7]]).tolist()
    [0, 1]
    """

    gamma: Any = 10.0

    def _variant(self, n_features: int) -> Variant:
        return super()._variant(n_features)._replace(repair=TEN_RULE, expansion_hook=PreferCentres(CENTRE_SWITCH))

    def _winners(self, engine: Engine, samples: Samples) -> Codes:
        winners, boxes = super()._winners(engine, samples), engine.boxes
        far = np.flatnonzero(engine.memberships_in(winners, samples) < CENTRE_SWITCH)
        if len(far):
            centres, even = boxes.middles[:, None].repeat(2, axis=1), np.ones(len(boxes.slopes))
            points = Engine(replace(boxes, corners=centres, slopes=even, measure="euclidean"))
            winners[far] = points.winners(samples.take(far), True, self.n_jobs)
        return winners


@dataclass(repr=False, eq=False)
class SCFMN(MinMaxClustering):
    """The semi-supervised clustering network of Vu Dinh Minh (2019), reconstructed. It makes its own labels.

    `MinMaxClustering` at θ finds the clusters, and the half of each that is nearest its centre is labelled. `SSFMM`
    then grows large boxes on those rows and small ones on the rest.

    Parameters
    ----------
    n_clusters : int, optional
        Then "auto" is the θ that gives the nearest count. θ is lowered if that is too few, and a surplus is joined.

    Examples
    --------
    >>> SCFMN(n_clusters=2).fit_predict([[0], [1], [9], [10], [2]]).tolist()
    [0, 0, 1, 1, 0]
    """

    def _choose_theta(self, start: BoxSet, samples: Samples) -> float:
        if not self.n_clusters:
            return super()._choose_theta(start, samples)
        misses = {}
        for theta in GRID:
            surplus = len(np.unique(self._grow(start, samples, theta)[1])) - self.n_clusters
            misses[theta] = abs(surplus), theta
            if surplus > self.n_clusters + 2:
                break
        return min(misses, key=misses.__getitem__)

    def _refine(self, boxes: BoxSet, winners: Codes, samples: Samples) -> tuple[BoxSet, Codes]:
        distances = np.square(samples.corners[:, 0] - boxes.middles[winners]).sum(axis=1)
        _, groups, sizes = np.unique(winners, return_inverse=True, return_counts=True)
        if len(sizes) > MAX_LEAVES:
            raise TableError(f"theta gives {len(sizes):,} clusters, and SCFMN's limit is {MAX_LEAVES:,}. Raise it.")
        order, labels = np.lexsort((distances, groups)), np.zeros(len(groups), np.int64)
        central = order[2 * rank_within(groups[order]) < sizes[groups[order]]]
        labels[central] = groups[central] + 1
        start = replace(boxes[:0], target=Target(CLUSTER, np.arange(len(sizes))))
        thetas = self.theta_, min(self.theta_, third_neighbour_distance(samples, self._generator()))
        grown = adopt_labels(start, samples._replace(labels=labels), thetas, self.size_limit, BETA, PHI)[0].boxes
        refined = self._winners(Engine(without_labels(grown)), samples)
        # Contraction can, rarely, leave a cluster without a row.
        return (grown, refined) if len(np.unique(grown.codes[refined])) >= (self.n_clusters or 1) else (boxes, winners)


def _number_clusters(boxes: BoxSet, winners: Codes, n_clusters: int | None) -> BoxSet:
    """Return the boxes with their clusters' numbers.

    Clusters without a row come last. With a count, the clusters are joined, and those go with their nearest.
    """
    groups = boxes.codes - 1
    used = np.bincount(groups[winners], minlength=groups.max() + 1) > 0
    numbers = np.argsort(np.argsort(~used, kind="stable"))
    if n_clusters:
        middles, totals = np.zeros((len(used), len(boxes.slopes))), np.bincount(groups, boxes.counts)
        np.add.at(middles, groups, boxes.middles * boxes.counts[:, None])
        middles /= totals[:, None]
        if used.sum() > n_clusters:
            numbers[used] = cut_tree(_tree_over(middles[used]), n_clusters).ravel()
        if not used.all():
            numbers[~used] = numbers[used][pairwise_distances(middles[~used], middles[used]).argmin(axis=1)]
    return replace(boxes, codes=numbers[groups] + 1)


def _tree_over(points: Values) -> Values:
    if len(points) > MAX_LEAVES:
        raise TableError(f"A tree over {len(points):,} boxes is past the limit of {MAX_LEAVES:,}. Raise theta.")
    return linkage(points, "average") if len(points) > 1 else np.empty((0, 4))
