"""From an encoded table to the nodes of a graph: its distinct rows, as points without missing values or categories."""

from dataclasses import dataclass

import numpy as np

from granum.clusters.kernels.tree import Ints
from granum.clusters.neighbours import Finder
from granum.models.conditions import Values
from granum.preprocessing.features import Features, robust_features
from granum.preprocessing.imputing import fill_by_regression
from granum.tables.duplicates import find_duplicates
from granum.tables.encoder import Encoded

MISMATCH = 0.35  # The distance between two categories, where a number's whole range is 1.
MAX_INDICATORS = 24  # Per column; rarer categories look alike.
FEW_VALUES = 10
SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes' order does not depend on that of the rows, and keeps near nodes together."""

    data: Encoded  # With the missing values filled.
    points: Values
    features: Features
    first_rows: Ints
    of_rows: Ints

    def __len__(self) -> int:
        return len(self.points)

    @property
    def n_columns(self) -> int:
        return len(self.features.columns)

    @property
    def sizes(self) -> Values:
        return np.bincount(self.of_rows).astype(np.float64)

    def take(self, some: Ints) -> "Nodes":
        """Return some of the nodes, as if each were one row."""
        return Nodes(
            self.data.take(some), self.points[some], self.features, self.first_rows[some], np.arange(len(some))
        )

    def stretch(self, name: str, span: float) -> float:
        """Return the distance among the points that a column's `span`, or the line of all its categories, covers."""
        if name in self.features.levels:
            return MISMATCH * np.sqrt(max(len(self.features.levels[name]) - 1, 1))
        return span / self.features.span[self.features.of(name).start]

    def labels_from(self, codes: Ints) -> Ints:
        """Return the label that most of each node's rows have, and of equals the first; or -1."""
        known, n_classes = codes >= 0, codes.max() + 1
        pairs, counts = np.unique(self.of_rows[known] * n_classes + codes[known], return_counts=True)
        pairs = pairs[np.argsort(-counts, kind="stable")]
        nodes, first = np.unique(pairs // n_classes, return_index=True)
        labels = np.full(len(self), -1)
        labels[nodes] = pairs[first] % n_classes
        return labels

    def soften_steps(self) -> Values:
        """Return weights that make a step between categories, or a column's few values, fit in a neighbourhood.

        Otherwise each mix of such values would be an island, and so a cluster, whatever the other columns say.
        """
        some, steps = self.points[:: len(self) // SAMPLE_ROWS + 1], np.zeros(self.n_columns)
        for at, name in enumerate(self.features.columns):
            values, counts = np.unique(some[:, self.features.of(name).start], return_counts=True)
            common = values[counts > 1]  # Filled values are all different.
            if name in self.features.levels:
                steps[at] = MISMATCH
            elif 1 < len(common) <= FEW_VALUES and counts[counts > 1].mean() >= FEW_VALUES:
                steps[at] = np.median(np.diff(common))
        if not steps.any() or not np.ptp(smooth := self.weighed((steps == 0) * 1.0), axis=0).any():
            return np.ones(len(steps))
        smooth = smooth[find_duplicates(smooth)[0]]
        squares = Finder(smooth, 1).nearest_to(smooth[:500], min(FEW_VALUES + 1, len(smooth))).squares[:, -1]
        reach = np.sqrt(np.median(squares))
        return reach / np.maximum(steps, reach) if reach else np.ones(len(steps))

    def weighed(self, weights: Values) -> Values:
        """Return the points with a weight for each column. Those of weight 0 are left out."""
        spread = np.repeat(weights, np.unique(self.features.sources, return_counts=True)[1])
        return (self.points * spread)[:, spread > 0]


def make_nodes(data: Encoded) -> Nodes:
    """Return the nodes of an encoded table."""
    first, of_rows = find_duplicates(data.matrix)
    cells = data.matrix[first]
    features = robust_features(data.encoder, cells, MAX_INDICATORS)
    points = features.coordinates(cells).clip(0, 1)
    points[:, data.categorical[features.sources]] *= MISMATCH / np.sqrt(2)
    if np.isnan(points).any():
        fill_by_regression(points)
        cells = np.where(np.isnan(cells), features.collapse(points), cells)
    order = Finder(points, 1).tree.order
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    filled = Encoded(data.encoder, cells[order], None if data.groups is None else data.groups[first[order]])
    return Nodes(filled, points[order], features, first[order], places[of_rows])
