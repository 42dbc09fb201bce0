"""The folds on which the box and cluster learners choose their settings."""

import numpy as np

from granum.boxes.kernels.store import Ints, Samples
from granum.tables.duplicates import rows_without, stratified_folds

MIN_LABELS, MAX_ROWS, ENOUGH_TESTS, N_FOLDS = 20, 4500, 600, 3


def draw_trials(samples: Samples, rng: np.random.Generator) -> list[tuple[Samples, Samples]]:
    """Return the splits of `draw_trial_rows` as samples."""
    return [(samples.take(known), samples.take(test)) for known, test in draw_trial_rows(samples, rng)]


def draw_trial_rows(samples: Samples, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """Return up to three splits of a sample into rows to learn, in their order, and labelled rows to test.

    No group has rows on both sides.
    """
    rows = np.sort(rng.choice(len(samples.labels), min(len(samples.labels), MAX_ROWS), replace=False))
    labelled = rng.permutation(rows[samples.labels[rows] > 0])
    tests = stratified_folds(labelled, samples.labels, N_FOLDS, samples.groups)
    if len(labelled) < MIN_LABELS or len(tests) < N_FOLDS or np.ptp(samples.labels[labelled]) == 0:
        return []
    tests = tests[: -(-N_FOLDS * ENOUGH_TESTS // len(labelled))]
    return [(rows_without(test, rows, samples.groups), test) for test in tests]
