"""The folds on which the box and cluster learners choose their settings."""

import numpy as np

from granum.boxes.kernels.store import Ints, Samples

MIN_LABELS, MAX_ROWS, ENOUGH_TESTS = 20, 4500, 600


def stratified_folds(rows: Ints, labels: Ints, n_folds: int) -> list[Ints]:
    """Deal the rows out to at most `n_folds` folds, class by class and in their order, and return the folds.

    `labels` are those of the whole table. Unlike scikit-learn's splitter, this takes classes of fewer rows than folds.
    """
    rows = rows[np.argsort(labels[rows].astype(np.int16), kind="stable")]
    return [rows[fold::n_folds] for fold in range(min(n_folds, len(rows)))]


def draw_trials(samples: Samples, rng: np.random.Generator) -> list[tuple[Samples, Samples]]:
    """Return up to three splits of a sample into rows to learn, in their order, and labelled rows to test."""
    rows = np.sort(rng.choice(len(samples.labels), min(len(samples.labels), MAX_ROWS), replace=False))
    labelled = rng.permutation(rows[samples.labels[rows] > 0])
    if len(labelled) < MIN_LABELS or np.ptp(samples.labels[labelled]) == 0:
        return []
    tests = stratified_folds(labelled, samples.labels, 3)[: -(-3 * ENOUGH_TESTS // len(labelled))]
    return [(samples.take(np.setdiff1d(rows, test)), samples.take(test)) for test in tests]
