"""From an encoded table to the nodes of a graph: its distinct rows, as points without gaps or categories."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from granum.clusters.kernels.tree import Ints
from granum.clusters.neighbours import Finder
from granum.models.conditions import Values
from granum.tables.duplicates import find_duplicates
from granum.tables.encoder import Encoded

MISMATCH = 0.35  # The distance between two categories, where a number's whole range is 1.
MAX_INDICATORS = 24  # Per column; rarer categories look alike.
TAIL, FENCE = 0.01, 2  # A value is held within this many times the range of all but the tails.
FEW_VALUES = 10
SAMPLE_ROWS = 20_000
FILLING_ROUNDS, MAX_FILLED_FEATURES = 3, 300


class Part(NamedTuple):
    """A column's features. A number has one, its distance from `lowest` in units of `span`."""

    column: int
    features: slice
    lowest: float = 0.0
    span: float = 1.0
    categories: Ints | None = None


@dataclass(frozen=True, eq=False)
class Nodes:
    """Their order does not depend on that of the rows, and keeps near nodes together."""

    data: Encoded  # With the gaps filled.
    points: Values
    parts: list[Part]
    first_rows: Ints
    of_rows: Ints

    def __len__(self) -> int:
        return len(self.points)

    @property
    def sizes(self) -> Values:
        return np.bincount(self.of_rows).astype(np.float64)

    def take(self, some: Ints) -> "Nodes":
        """As if each were one row."""
        return Nodes(self.data.take(some), self.points[some], self.parts, self.first_rows[some], np.arange(len(some)))

    def labels_from(self, codes: Ints) -> Ints:
        """The label that most of a node's rows have, and of equals the first; or -1."""
        known, n_classes = codes >= 0, codes.max() + 1
        pairs, counts = np.unique(self.of_rows[known] * n_classes + codes[known], return_counts=True)
        pairs = pairs[np.argsort(-counts, kind="stable")]
        nodes, first = np.unique(pairs // n_classes, return_index=True)
        labels = np.full(len(self), -1)
        labels[nodes] = pairs[first] % n_classes
        return labels

    def soften_steps(self) -> Values:
        """Weights under which a step between categories, or a column's few values, is no wider than a neighbourhood.

        Otherwise each mix of such values would be an island, and so a cluster, whatever the other columns say.
        """
        some, steps = self.points[:: len(self) // SAMPLE_ROWS + 1], np.zeros(len(self.parts))
        for at, part in enumerate(self.parts):
            values, counts = np.unique(some[:, part.features.start], return_counts=True)
            common = values[counts > 1]  # Filled gaps are all different.
            if part.categories is not None:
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
        """The points, with a weight for each part. Those of weight 0 are left out."""
        spread = np.repeat(weights, [part.features.stop - part.features.start for part in self.parts])
        return (self.points * spread)[:, spread > 0]


def make_nodes(data: Encoded) -> Nodes:
    first, of_rows = find_duplicates(data.matrix)
    cells, blocks = data.matrix[first], []
    parts: list[Part] = []
    for position, column in enumerate(data.encoder.columns):
        if column.kind != "ignore":
            start = parts[-1].features.stop if parts else 0
            block, details = (_indicators if column.kind == "category" else _scaled)(cells[:, position])
            parts.append(Part(position, slice(start, start + block.shape[1]), *details))
            blocks.append(block)
    points = np.hstack(blocks)
    if np.isnan(points).any():
        _fill(points)
        for part in parts:
            gaps, own = np.isnan(cells[:, part.column]), points[:, part.features]
            if part.categories is None:
                cells[gaps, part.column] = part.lowest + part.span * own[gaps, 0]
            elif len(part.categories):
                cells[gaps, part.column] = part.categories[own[gaps].argmax(axis=1)]
    order = Finder(points, 1).tree.order
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return Nodes(Encoded(data.encoder, cells[order]), points[order], parts, first[order], places[of_rows])


def _scaled(values: Values) -> tuple[Values, tuple[float, float]]:
    """To [0, 1], but so that a wild value does not crush the others."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.zeros((len(values), 1)), (0.0, 1.0)
    some = np.sort(known[:SAMPLE_ROWS])
    tail = int(np.ceil(TAIL * len(some))) if len(some) >= 20 else 0
    low, high = some[tail], some[-1 - tail]
    margin = FENCE * (high - low) or np.inf
    lowest, highest = max(known.min(), low - margin), min(known.max(), high + margin)
    span = highest - lowest or max(abs(lowest), 1.0)
    return (values.clip(lowest, highest)[:, None] - lowest) / span, (lowest, span)


def _indicators(codes: Values) -> tuple[Values, tuple[float, float, Ints]]:
    gaps = np.isnan(codes)
    common = np.argsort(-np.bincount(codes[~gaps].astype(np.intp), minlength=1), kind="stable")[:MAX_INDICATORS]
    return np.where(gaps[:, None], np.nan, (codes[:, None] == common) * (MISMATCH / np.sqrt(2))), (0.0, 1.0, common)


def _fill(points: Values) -> None:
    """Replace each gap by what a linear model expects from the row's other values."""
    gaps = np.isnan(points)
    means = np.nansum(points, axis=0) / np.maximum((~gaps).sum(axis=0), 1)
    points[gaps] = np.broadcast_to(means, points.shape)[gaps]
    if points.shape[1] > MAX_FILLED_FEATURES:
        return
    lowest, highest = points.min(axis=0), points.max(axis=0)
    for _ in range(FILLING_ROUNDS):
        some = points[:SAMPLE_ROWS] - means
        covariance = some.T @ some / len(some)
        ridge = 0.1 + len(means) / len(some)
        precision = np.linalg.inv(covariance + np.diag(ridge * covariance.diagonal() + 1e-9))
        for j in np.flatnonzero(gaps.any(axis=0)):
            rows = np.flatnonzero(gaps[:, j])
            expected = points[rows, j] - (points[rows] - means) @ precision[j] / precision[j, j]
            points[rows, j] = expected.clip(lowest[j], highest[j])
