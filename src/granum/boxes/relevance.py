"""Slopes that follow how much each feature says about the class."""

import numpy as np

from granum.boxes.kernels.store import Ints, Samples
from granum.models.conditions import Values

WEIGHINGS = ("soft", "even", "strict")
SPREADS = 6  # The most relevant feature's membership falls to zero over this many standard deviations.
MIN_WEIGHT = 0.02  # Below it a feature is left out.
MAX_ROWS = 20_000


def choose_slopes(samples: Samples) -> dict[str, Values]:
    """Return a set of slopes for each weighing, with 0 for features to leave out.

    "even" only standardises. "soft" also weighs by the evidence that a feature matters, and "strict" by as much of
    that as is more than the luckiest of so many useless features would show.
    """
    samples = samples.take(slice(MAX_ROWS))
    columns = np.ascontiguousarray(samples.corners.mean(axis=1).T)
    spreads, evidence = np.array([_describe(column, samples.labels, samples.groups) for column in columns]).T
    weights = {
        "soft": np.sqrt(evidence + 1),
        "even": np.ones(len(columns)),
        "strict": np.sqrt(np.maximum(evidence - np.log(len(columns)), 0) + (evidence == evidence.max())),
    }
    if not spreads.any():
        return dict.fromkeys(WEIGHINGS, np.ones(len(columns)))
    slopes = {}
    for name, values in weights.items():
        values = values * (spreads > 0) / (values[spreads > 0].max() or 1)
        slopes[name] = np.divide(values, SPREADS * spreads, out=np.zeros(len(values)), where=values >= MIN_WEIGHT)
    return {name: values if values.any() else slopes["soft"] for name, values in slopes.items()}


def _describe(column: Values, labels: Ints, groups: Ints | None) -> tuple[float, float]:
    """Return a spread that outliers do not inflate; and the log likelihood ratio of the classes by quantile, less
    chance.
    """
    known = np.sort(column[~np.isnan(column)])
    if not len(known) or known[0] == known[-1]:
        return 0.0, 0.0
    tail = -(-len(known) // 200)
    clipped = known.clip(known[tail], known[-1 - tail]) if len(known) > 20 and known[tail] < known[-1 - tail] else known
    n_bins, n_labels = int(np.clip(np.sqrt(len(known)) / 3, 3, 10)), labels.max() + 1
    edges = known[np.arange(1, n_bins) * len(known) // n_bins]
    bins = np.searchsorted(edges, column) + np.searchsorted(edges, column, "right")  # A tied value gets its own bin.
    table = np.bincount(bins * n_labels + labels, minlength=2 * n_bins * n_labels).reshape(-1, n_labels)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(column)
    ratio = (table * np.log(np.where(table > 0, table / expected, 1))).sum()
    if groups is not None:
        ratio /= _design_effect(bins, labels, groups)
    return float(clipped.std()), max(ratio - (table.shape[0] - 1) * (table.shape[1] - 1) / 2, 0)


def _design_effect(bins: Ints, labels: Ints, groups: Ints) -> float:
    """Return Moulton's factor, by which a group's alike rows inflate the evidence that bins and labels are related."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    n_pairs = float(sizes @ (sizes - 1))

    def kappa(values: Ints) -> float:
        counts = np.unique(groups * (values.max() + 1) + values, return_counts=True)[1]
        shares = np.bincount(values) / len(values)
        by_chance = float(shares @ shares)
        return max(float(counts @ (counts - 1)) / n_pairs - by_chance, 0) / (1 - by_chance or 1)

    return 1 + n_pairs / len(groups) * kappa(bins) * kappa(labels) if n_pairs else 1.0
