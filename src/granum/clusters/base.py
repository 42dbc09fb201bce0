"""What all box clusterers share."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.base import ClusterMixin

from granum.boxes.engine import Engine
from granum.boxes.kernels.store import Samples
from granum.boxes.model import BoxModel, Codes
from granum.messages import TableError, check_number, counted
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.models.rules import RuleSet
from granum.tables.targets import CLUSTER, Target

if TYPE_CHECKING:
    from granum.models.explanation import Explanation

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

    def predict(self, X: Any) -> Codes:
        """The cluster of each row."""
        winners = self.apply(X)
        return self.boxes_.codes[winners] - 1

    def apply(self, X: Any) -> Codes:  # type: ignore[override]
        """The position in `boxes_` of the box that wins each row."""
        samples = self._transform(X)
        return self._winners(self._engines[1], samples)

    def membership(self, X: Any) -> Values:
        """The degree of membership in each cluster, which is the highest in any of its boxes."""
        samples = self._transform(X)
        return self._engines[0].class_bests(samples, self.n_jobs)[0][:, 1:]

    def explain(self, X: Any) -> "Explanation":
        """For each row: the box that wins it, its membership there, and the columns in which it lies outside."""
        from granum.models.box_explanation import BoxExplanation

        samples, boxes = self._transform(X), self.boxes_
        winners = self._winners(self._engines[1], samples)
        cells, rows = self._encoder.read(X, boxes.columns), np.arange(len(winners))
        memberships = self._engines[0].memberships_in(winners, samples)
        return BoxExplanation(
            cells,
            rows,
            boxes,
            samples.corners,
            boxes.codes[winners],
            np.full(len(rows), np.nan),
            winners[:, None],
            memberships[:, None],
            np.ones((len(rows), 1)),
        )

    def extract_rules(self, X: Any, y: Any = None, *, max_rules: int = 3, max_rule_length: int = 3) -> RuleSet:
        """A few short rules that describe each cluster, with their counts on these rows and their agreement there.

        Parameters
        ----------
        max_rules : int
            The most rules for one cluster.
        max_rule_length : int
            The most columns in one rule.
        """
        from granum.clusters.describing import describe_groups

        clusters, boxes = self.predict(X), self.boxes_
        cells = self._encoder.read(X, boxes.columns)
        return describe_groups(cells, clusters, boxes.encoder, boxes.target, max_rules, max_rule_length)

    @property
    def boxes_(self) -> BoxSet:
        return self._engines[0].boxes

    @boxes_.setter
    def boxes_(self, boxes: BoxSet) -> None:
        # The index keeps labels apart, which would slow the search for a winner among thousands of clusters.
        self._engines = [Engine(boxes.check()), Engine(without_labels(boxes))]

    @property
    def n_clusters_(self) -> int:
        return int(self.labels_.max()) + 1

    def _tie_rule(self) -> str:
        return "centre"

    def _winners(self, engine: Engine, samples: Samples) -> Codes:
        return engine.winners(samples, True, self.n_jobs)

    def _check_count(self, n_distinct: int, most: int | None = None) -> None:
        if (
            self.n_clusters is not None
            and check_number(self.n_clusters, "n_clusters", Integral, min_val=1, max_val=most) > n_distinct
        ):
            raise TableError(
                f"n_clusters={self.n_clusters}, but there are only {counted(n_distinct, 'different row')} "
                f"(n_samples={n_distinct})."
            )

    def _settle(self, boxes: BoxSet, labels: Codes) -> None:
        self.boxes_ = replace(boxes, target=Target(CLUSTER, np.arange(boxes.codes.max())))
        self.labels_ = labels
        self.rules_: RuleSet | None = None  # The command line keeps extracted rules here.


def without_labels(boxes: BoxSet) -> BoxSet:
    return replace(boxes, target=NO_CLUSTERS, codes=np.zeros(len(boxes), np.int64))
