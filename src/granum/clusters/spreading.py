"""Spreading labels over two graphs: one of the points as they are, and one under a metric learned from the first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.special import softmax
from scipy.stats import rankdata

from granum.clusters.coarsening import group_means
from granum.clusters.graph import Graph
from granum.clusters.kernels.tree import Ints
from granum.models.calibration import Calibration, favour
from granum.models.conditions import Values
from granum.runtime import map_threads, progress_listener
from granum.tables.duplicates import stratified_folds

SHRINKAGE = 0.1
LARGE = 5000  # Nodes, from which learning the metric a second time gains nothing.
BELL_SHARE, BELL_DISAGREEMENT = 0.5, 0.03  # The most, and what halves it.
N_FOLDS, SLACK = 5, 10  # Scores that only calibrate need not be as exact.
STEP_NEIGHBOUR, MAX_STEP = 5, 3  # A step towards a label is at most so many times the way to that neighbour.
LOCAL = 10  # Neighbours that a row worth labelling must beat.


@dataclass(frozen=True, eq=False)
class Spreading:
    """Labels are class positions, or -1. If they are a `sample` of the nodes, the classes' sizes follow theirs."""

    graph: Graph
    given: Ints
    n_classes: int
    sample: bool = True
    groups: Ints | None = None  # Of the nodes. A group's labels are hidden together.

    @cached_property
    def scores(self) -> Values:
        return self._with_bells(self._flow) if self.sample else self._flow

    @cached_property
    def roughness(self) -> float:
        """This is how much the scores differ along the first graph's links."""
        return self.graph.roughness(self._plain)

    @cached_property
    def labels(self) -> Ints:
        return self._decide(self.scores)

    @cached_property
    def reached(self) -> NDArray[np.bool_]:
        """This marks the nodes from which short steps lead to a label.

        An outlier takes long ones, so it follows its neighbours.
        """
        squares = self.graph.squares[:, min(STEP_NEIGHBOUR, len(self.graph) - 1) - 1]
        longest = MAX_STEP**2 * np.maximum(squares, np.median(squares))
        short, reached = self.graph.squares <= longest[:, None], self.given >= 0
        neighbours, rest = self.graph.neighbours, np.flatnonzero(~reached)
        for _ in range(3):  # That settles nearly all nodes, and leaves the search little to do.
            reached[rest] = (reached[neighbours[rest]] & short[rest]).any(axis=1)
            rest = rest[~reached[rest]]
        if len(rest):
            rows, places = np.nonzero(short[rest])
            ends = neighbours[rest[rows], places]
            steps = csr_array((np.ones(len(rows)), (ends, rest[rows])), (len(reached), len(reached)))
            if len(sources := np.unique(ends[reached[ends]])):
                reached |= np.isfinite(dijkstra(steps, indices=sources, unweighted=True, min_only=True))
        return reached

    def chances(self, most_hidden: int) -> tuple[Values, Values]:
        """Return each node's probabilities, calibrated on labels hidden in turn; and the same without its own label."""

        def as_memberships(scores: Values) -> Values:
            return np.c_[np.zeros(len(scores)), scores.clip(0, 1)]

        hidden, scores = self._held_out(most_hidden)
        totals = np.bincount(self.given + 1, minlength=self.n_classes + 1).astype(np.float64)
        calibration = Calibration(as_memberships(scores), self.given[hidden] + 1, totals)
        chances, known = calibration.probabilities(as_memberships(self.scores), 1), self.given >= 0
        chances[~self.reached | known] = 1 / self.n_classes
        unaided = chances.copy()
        unaided[hidden] = calibration.probabilities(calibration.memberships, 1)
        chances[known] = self.given[known, None] == np.arange(self.n_classes)
        return favour(chances, self.labels), unaided

    def _held_out(self, most: int) -> tuple[Ints, Values]:
        """Return about `most` labelled nodes, and the scores that they get while their labels are hidden."""
        known = np.flatnonzero(self.given >= 0)
        known = known[np.bincount(self.given[known])[self.given[known]] > 1]
        n_folds = max(N_FOLDS, len(known) // most)
        folds = stratified_folds(np.random.default_rng(0).permutation(known), self.given, n_folds, self.groups)
        folds = [rows for at, rows in enumerate(folds[:N_FOLDS]) if at * len(known) < most * n_folds and folds[1:]]
        _, graph, start = max(self._views, key=lambda view: view[0])
        found = [np.zeros((0, self.n_classes))]
        for hidden in folds:
            rest = self.given.copy()
            rest[hidden] = -1
            forgetting = rest[self._nearest, None] < 0
            anchors, first = (np.where(forgetting, 1 / self.n_classes, values) for values in (self._anchors, start))
            scores = graph.harmonic_scores(rest < 0, anchors, first, SLACK)
            found.append(self._with_bells(self._centre(scores, rest))[hidden])
        return np.concatenate([known[:0], *folds]), np.concatenate(found)

    def worth_labelling(self, doubts: Values, most: int) -> Ints:
        """Return the middle of each group that no label reaches, and then nodes amid many doubtful ones."""
        neighbours, lost = self.graph.neighbours[:, :LOCAL], np.flatnonzero(~self.reached)
        if len(lost):
            links = self.graph.matrix(self.graph.weights > 1e-4)[lost][:, lost]
            links.eliminate_zeros()
            groups = connected_components(links, directed=False)[1]
            order = np.lexsort((self.graph.squares[lost, -1], groups, -np.bincount(groups)[groups]))
            lost = lost[order[np.flatnonzero(np.diff(groups[order], prepend=-1))]]
        doubts = np.where(self.reached & (self.given < 0), doubts, 0)
        # A label helps the nodes that have this one as a neighbour, and theirs in turn.
        gains = doubts
        for _ in range(2):
            gains = doubts + np.bincount(neighbours.ravel(), np.repeat(gains, neighbours.shape[1]), len(gains)) / LOCAL
        gains *= doubts
        chosen, taken = lost[:most].tolist(), doubts == 0
        for node in np.argsort(-gains, kind="stable")[: 200 * most].tolist():
            if len(chosen) < most and not taken[node] and not np.isin(neighbours[node], chosen).any():
                chosen.append(node)
                taken[neighbours[node]] = True
        return np.array(chosen, np.int64)

    @cached_property
    def _nearest(self) -> Ints:
        return self.graph.nearest_among(self.given >= 0)

    @cached_property
    def _anchors(self) -> Values:
        return np.eye(self.n_classes)[self.given[self._nearest]]

    @cached_property
    def _plain(self) -> Values:
        return self.graph.harmonic_scores(self.given < 0, self._anchors, self._anchors)

    @cached_property
    def _flow(self) -> Values:
        return self._centre(np.sum([share * scores for share, _, scores in self._views], axis=0), self.given)

    @cached_property
    def _bells(self) -> tuple[float, Values]:
        """These are a share, and the classes' probabilities as Gaussians of one shape.

        The share is large if they agree with the flow where that is clear.

        Where classes are such clouds, the border between them should not depend on where the labels happen to lie.
        """
        labels = self._decide(self._flow)
        points = _whiten(self.graph.points, labels)
        means = group_means(points, labels)
        variance = (points - means[labels]).var(axis=0).max() + 1e-12
        evidence = (points @ means.T - np.square(means).sum(axis=1) / 2) / variance
        bells = np.zeros_like(self._flow)
        bells[:, : len(means)] = softmax(evidence + np.log(np.bincount(labels) + 1e-9), axis=1)
        some = slice(None, None, len(labels) // LARGE + 1)
        top = np.sort(self._flow[some], axis=1)[:, -2:]
        clearness = np.square(np.minimum(top[:, -1] - top[:, 0], 1)) + 1e-12
        disagreement = np.average(bells[some].argmax(axis=1) != labels[some], weights=clearness)
        return BELL_SHARE / (1 + (disagreement / BELL_DISAGREEMENT) ** 2), bells

    def _with_bells(self, scores: Values) -> Values:
        share, bells = self._bells
        return scores + share * (bells - scores)

    @cached_property
    def _views(self) -> list[tuple[float, Graph, Values]]:
        """These are each graph's share and scores. The smoother its scores, the more a graph counts."""
        graph, points, plain = self.graph, self.graph.points, self._plain
        views = [(1.0, graph, plain)]
        if (self.given >= 0).all() or self.n_classes == 1 or graph.is_dense:
            return views
        ranks = np.column_stack(map_threads(rankdata, points.T, graph.n_threads if len(graph) > LARGE else 1))
        spans = np.ptp(points, axis=0)  # A category's indicators must stay as small as they are.
        evened = (points + ranks / len(points) * spans) / 2
        labels, roughness, scores = self._decide(self._centre(plain, self.given)), self.roughness, plain
        for turn in (1, 2)[: 1 + (len(graph) <= LARGE)]:
            progress_listener.get()(turn / 4)
            other = Graph(_whiten(evened, labels), graph.n_threads)
            scores = other.harmonic_scores(self.given < 0, self._anchors, scores)
            share = roughness**2 / (roughness**2 + other.roughness(scores) ** 2)
            views = [(1 - share, graph, plain), (share, other, scores)]
            labels, before = self._decide(self._centre(share * scores + (1 - share) * plain, self.given)), labels
            if (labels == before).all():
                break
        return views

    def _centre(self, scores: Values, given: Ints) -> Values:
        free = (given < 0) & self.reached if self.sample else np.zeros(0, bool)
        if not free.any():
            return scores
        counts = 1 + np.bincount(given[given >= 0], minlength=self.n_classes)
        return scores + (counts / counts.sum() - free @ scores / free.sum())

    def _decide(self, scores: Values) -> Ints:
        return np.where(self.given >= 0, self.given, scores.argmax(axis=1))


def _whiten(points: Values, labels: Ints) -> Values:
    """Return the points under a metric in which a class is about as wide in every direction."""
    deviations = points - group_means(points, labels)[labels]
    variances, axes = np.linalg.eigh(deviations.T @ deviations / len(points))
    variances = (1 - SHRINKAGE) * variances.clip(0) + SHRINKAGE * variances.mean() + 1e-12
    return points @ (axes * np.sqrt(variances.min() / variances))
