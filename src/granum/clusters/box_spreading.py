"""The classifier to use when few rows have a label."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from granum.base import weigh_classes
from granum.boxes.base import some_labelled
from granum.boxes.engine import Engine
from granum.boxes.folds import draw_trial_rows
from granum.boxes.kernels.store import Samples
from granum.boxes.model import Codes
from granum.boxes.scaling import transform
from granum.clusters.boxing import draw_boxes
from granum.clusters.few_labels import FewLabelsClassifier
from granum.clusters.graph import Graph
from granum.clusters.nodes import Nodes, make_nodes
from granum.clusters.relevance import spread_over
from granum.messages import OutOfReach, counted, notice
from granum.models.calibration import Calibration
from granum.models.conditions import Values
from granum.runtime import count_threads, serial_blas

HELD_OUT = 200
MAX_SUGGESTED = 10


@dataclass(repr=False, eq=False)
class BoxSpreading(FewLabelsClassifier):
    """Spreads a few labels to the other rows, and draws boxes around the classes. There is nothing to tune.

    Labels flow along a graph of near neighbours, under a metric that is learned on the way. The boxes then predict new
    rows and give rules. Text columns and missing values are fine, and the order of the rows does not matter.

    Parameters
    ----------
    unlabelled : label or "auto"
        The marker of rows without a label. "auto" is a missing value in `y` or, if there is none, -1, unless that would
        leave a single class.
    predict_unlabelled : bool
        Let the boxes around rows out of reach win. The marker then heads `classes_`.
    class_weight, column_types, n_jobs
        As in `granum.boxes`.

    Attributes
    ----------
    transduction_ : ndarray
        A class for each training row. A given label is never changed.
    label_distributions_ : ndarray of shape (rows, classes)
        The rows' probabilities, calibrated on labels that were hidden in turn.
    reached_ : ndarray of bool
        False for rows in a group that lies apart from every label. Their class is only that of the nearest label,
        their probabilities are nearly even, and their boxes have no label.
    worth_labelling_ : ndarray
        The positions of up to ten rows whose labels would help most, best first.

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [4], [10], [11], [12], [13], [14]]
    >>> model = BoxSpreading().fit(X, ["low", *[None] * 8, "high"])
    >>> model.transduction_[[4, 5]].tolist(), model.boxes_.upper.ravel().tolist()
    (['low', 'high'], [4.0, 14.0])
    """

    theta: float | str = field(default="auto", init=False)
    gamma: Any = field(default=1.0, init=False)
    feature_range: Any = field(default=None, init=False)
    random_state: Any = field(default=0, init=False)

    stored: ClassVar = {
        key: entry for key, entry in FewLabelsClassifier.stored.items() if key not in ("theta", "passes")
    } | {
        "distributions": ("label_distributions_", np.ndarray),
        "reached": ("reached_", np.ndarray),
        "worth labelling": ("worth_labelling_", np.ndarray),
    }

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Spread the labels in `y` over the rows of `X`."""
        data, target, codes, *_ = self._prepare(X, y, self.read_training_labels, None)
        n_classes, n_threads = len(target.labels), count_threads(self.n_jobs)
        weigh_classes(self.class_weight, target, np.ones(n_classes))
        with serial_blas():
            nodes = make_nodes(data)
            spreading, weights = spread_over(nodes, codes, n_classes, n_threads)
            chances, reached = spreading.chances(HELD_OUT)[0], spreading.reached
            labels = (spreading.labels + 1) * reached
            self.boxes_, samples = draw_boxes(nodes, spreading.graph, labels, weights, target, self._marker)
            self.calibration_ = self._calibrate_boxes(nodes, weights, samples, chances)
        rows, known = nodes.of_rows, codes >= 0
        self.transduction_ = np.asarray(target.classes)[np.where(known, codes, spreading.labels[rows])]
        self.label_distributions_ = chances[rows]
        self.label_distributions_[known] = codes[known, None] == np.arange(n_classes)
        self.reached_ = reached[rows]
        self.worth_labelling_ = nodes.first_rows[spreading.worth_labelling(1 - chances.max(axis=1), MAX_SUGGESTED)]
        self.rules_ = None
        if n_lost := int((~self.reached_).sum()):
            message = f"Out of reach of any label: {counted(n_lost, 'row')}. They lie apart, and may be a new class."
            notice(message, OutOfReach)
        return self

    def _calibrate_boxes(self, nodes: Nodes, weights: Values, samples: Samples, chances: Values) -> Calibration:
        """Return a calibration on labels drawn by their chances, so that the boxes are no surer than the spreading."""
        rng, judged = np.random.default_rng(0), []

        def draw_labels(rows: Codes) -> Codes:
            return (chances[rows].cumsum(axis=1)[:, :-1] < rng.random((len(rows), 1))).sum(axis=1) + 1

        totals: Any = np.bincount(samples.labels, samples.weights, chances.shape[1] + 1)
        if samples.groups is None:
            rows = some_labelled(samples.labels)
            return Calibration(self.class_memberships(samples.take(rows), left_out=True), draw_labels(rows), totals)
        for known, test in draw_trial_rows(samples, rng):
            some = nodes.take(known)
            graph = Graph(some.weighed(weights), count_threads(self.n_jobs))
            boxes = draw_boxes(some, graph, samples.labels[known], weights, self.schema_.target)[0]
            memberships = Engine(boxes).class_bests(transform(boxes.space, nodes.data.take(test)), self.n_jobs)[0]
            judged.append((memberships, draw_labels(test)))
        return Calibration.of_groups(judged, totals)
