"""What all box clusterers share."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClusterMixin

from granum.boxes.engine import Engine
from granum.boxes.kernels.store import Samples
from granum.boxes.model import BoxModel, Codes
from granum.clusters.describing import describe_groups
from granum.messages import TableError, check_number, counted
from granum.models.box_explanation import BoxExplanation
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.models.rules import RuleSet
from granum.tables.targets import CLUSTER, Target

NO_CLUSTERS = Target(CLUSTER, np.arange(0))


@dataclass(repr=False, eq=False)
class BoxClusterer(ClusterMixin, BoxModel):
    """A row belongs to the cluster of the box that wins it. Clusters are numbered from 0."""

    n_clusters: ClassVar[Any]
    _answer_name: ClassVar[str] = "cluster"
    stored: ClassVar[dict[str, tuple[str, Any]]] = {
        "boxes": ("boxes_", BoxSet),
        "labels": ("labels_", np.ndarray),
        "rules": ("rules_", RuleSet | None),
    }
    tie_rule = "centre"

    def predict(self, X: Any) -> Codes:
        """Return the cluster of each row."""
        winners = self.apply(X)
        return self.boxes_.codes[winners] - 1

    def apply(self, X: Any) -> Codes:  # type: ignore[override]
        """Return the position in `boxes_` of the box that wins each row."""
        samples = self._transform(X)
        return self._winners(self.engines_[1], samples)

    def membership(self, X: Any) -> Values:
        """Return the degree of membership in each cluster, which is the highest in any of its boxes."""
        samples = self._transform(X)
        return self.engines_[0].class_bests(samples, self.n_jobs)[0][:, 1:]

    def explain(self, X: Any) -> BoxExplanation:
        """Return for each row the box that wins it, its membership there, and the columns in which it lies outside."""
        samples, boxes = self._transform(X), self.boxes_
        winners, rows = self._winners(self.engines_[1], samples), np.arange(len(samples.corners))
        answers, no_probabilities = boxes.codes[winners], np.full(len(rows), np.nan)
        reasons = winners[:, None], self.engines_[0].memberships_in(winners, samples)[:, None], np.ones((len(rows), 1))
        return BoxExplanation(self._read(X), rows, boxes, samples.corners, answers, no_probabilities, *reasons)

    def extract_rules(self, X: Any, y: Any = None, *, max_rules: int = 3, max_rule_length: int = 3) -> RuleSet:
        """Return a few short rules that describe each cluster, with their counts on these rows and their agreement
        there.

        Parameters
        ----------
        max_rules : int
            The most rules for one cluster.
        max_rule_length : int
            The most columns in one rule.
        """
        clusters, boxes = self.predict(X), self.boxes_
        return describe_groups(self._read(X), clusters, boxes.encoder, boxes.target, max_rules, max_rule_length)

    @property
    def boxes_(self) -> BoxSet:
        return self.engines_[0].boxes

    @boxes_.setter
    def boxes_(self, boxes: BoxSet) -> None:
        # The index keeps labels apart, which would slow the search for a winner among thousands of clusters.
        self.engines_ = [Engine(boxes.check()), Engine(without_labels(boxes))]

    @property
    def n_clusters_(self) -> int:
        return int(self.labels_.max()) + 1

    def _winners(self, engine: Engine, samples: Samples) -> Codes:
        return engine.winners(samples, True, self.n_jobs)

    def _check_count(self, n_distinct: int, most: int | None = None) -> None:
        wanted = self.n_clusters
        if wanted is not None and check_number(wanted, "n_clusters", Integral, min_val=1, max_val=most) > n_distinct:
            rows = counted(n_distinct, "different row")
            raise TableError(f"n_clusters={wanted}, but there are only {rows} (n_samples={n_distinct}).")

    def _settle(self, boxes: BoxSet, labels: Codes) -> None:
        self.boxes_ = replace(boxes, target=Target(CLUSTER, np.arange(boxes.codes.max())))
        self.labels_ = labels
        self.rules_: RuleSet | None = None  # The command line keeps extracted rules here.


def without_labels(boxes: BoxSet) -> BoxSet:
    return replace(boxes, target=NO_CLUSTERS, codes=np.zeros(len(boxes), np.int64))
