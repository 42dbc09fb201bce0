"""Spreading over the nodes of a table, with columns weighed by what they say about the labels where that pays."""

import numpy as np

from granum.boxes.folds import draw_trial_rows
from granum.boxes.relevance import choose_slopes
from granum.clusters.boxing import place_nodes
from granum.clusters.graph import Graph
from granum.clusters.kernels.tree import Ints
from granum.clusters.neighbours import Finder
from granum.clusters.nodes import Nodes
from granum.clusters.spreading import Spreading
from granum.models.conditions import Values

N_VOTERS = 5
MAX_LABELS = 1000
CLEAR = 2  # Standard errors by which a weighing must win, since the few labels say less than the rows' own shape.


def spread_over(nodes: Nodes, codes: Ints, n_classes: int, n_threads: int) -> tuple[Spreading, Values]:
    """Return the spreading of the rows' `codes`, which are classes or -1, and each column's weight in its graph."""
    given, even = nodes.labels_from(codes), np.ones(nodes.n_columns)
    choices = [even] if (weights := _find_weights(nodes, given, n_threads)) is None else [weights, even]
    graphs = [(Graph(nodes.weighed(choice), n_threads), choice) for choice in choices]
    tried = [(Spreading(graph, given, n_classes, groups=nodes.data.groups), choice) for graph, choice in graphs]
    # The labelled rows alone cannot tell when a column is needed to keep two thin classes apart.
    return tried[len(tried) > 1 and tried[1][0].roughness < tried[0][0].roughness]


def _find_weights(nodes: Nodes, labels: Ints, n_threads: int) -> Values | None:
    """Return column weights that clearly bring a held-out label nearer to others of its class, if any do."""
    rng = np.random.default_rng(0)
    known = rng.permutation(np.flatnonzero(labels >= 0))[:MAX_LABELS]
    some, labels = nodes.take(known), labels[known]
    samples = place_nodes(some, labels + 1)[1]
    if not (trials := draw_trial_rows(samples, rng)):
        return None

    def agreement(weights: Values, learned: Ints, tested: Ints) -> Values:
        points = some.weighed(weights)
        voters = Finder(points[learned], n_threads).nearest_to(points[tested], N_VOTERS).positions
        return (labels[learned][voters] == labels[tested, None]).mean(axis=1)

    gains: dict[str, list[Values]] = {"soft": [], "strict": []}
    for rows in trials:
        slopes, plain = choose_slopes(samples.take(rows[0])), agreement(np.ones(nodes.n_columns), *rows)
        for name, won in gains.items():
            won.append(agreement(_relative(slopes, name), *rows) - plain)
    merits = {name: np.concatenate(won) for name, won in gains.items()}
    groups = None if samples.groups is None else samples.groups[np.concatenate([test for _, test in trials])]
    clear = {name: won.mean() for name, won in merits.items() if won.mean() > CLEAR * _standard_error(won, groups)}
    return _relative(choose_slopes(samples), max(clear, key=clear.__getitem__)) if clear else None


def _standard_error(values: Values, groups: Ints | None) -> float:
    """Return the standard error of the mean, where only the groups are independent."""
    deviations = values - values.mean()
    return float(np.linalg.norm(deviations if groups is None else np.bincount(groups, deviations))) / len(values)


def _relative(slopes: dict[str, Values], name: str) -> Values:
    return np.divide(slopes[name], slopes["even"], out=np.zeros(len(slopes[name])), where=slopes["even"] > 0)
