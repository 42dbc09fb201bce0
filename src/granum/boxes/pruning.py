"""Dropping boxes by how they do on validation rows."""

from numbers import Real

import numpy as np
from numpy.typing import NDArray

from granum.boxes.engine import Engine
from granum.boxes.kernels.store import Samples
from granum.messages import check_choice, check_number
from granum.models.boxes import BoxSet
from granum.models.conditions import Values

ACCURACY_SHARE = 0.5  # η: how much of a confidence factor comes from right wins, and not from wins as such.


def count_wins(boxes: BoxSet, winners: NDArray[np.int64], samples: Samples) -> tuple[Values, Values]:
    """Return for each box the weight of the labelled rows that it wins, and of those that it wins rightly."""
    weights, right = samples.weights * (samples.labels > 0), boxes.codes[winners] == samples.labels
    wins, right_wins = (np.bincount(winners, part, len(boxes)).astype(float) for part in (weights, weights * right))
    return wins, right_wins


def confidence_factors(boxes: BoxSet, wins: Values, right: Values) -> Values:
    """Return each box's HCF, from both counts as shares of the most that a box of the same class has."""

    def relative(counts: Values) -> Values:
        most = np.zeros(boxes.codes.max() + 1)
        np.maximum.at(most, boxes.codes, counts)
        return counts / np.where(most > 0, most, 1)[boxes.codes]

    return (1 - ACCURACY_SHARE) * relative(wins) + ACCURACY_SHARE * relative(right)


def prune(
    engine: Engine,
    samples: Samples,
    threshold: float,
    by: str,
    keep_unused: bool,
    with_unlabelled: bool,
    n_jobs: int | None,
) -> BoxSet:
    """Return the boxes that do well enough on these samples, as `BoxClassifier.prune` describes."""
    check_number(threshold, "threshold", Real, min_val=0, max_val=1)
    check_choice(by, "by", ("accuracy", "confidence"))
    boxes = engine.boxes
    wins, right = count_wins(boxes, engine.winners(samples, with_unlabelled, n_jobs), samples)
    merits = confidence_factors(boxes, wins, right) if by == "confidence" else right / np.where(wins > 0, wins, 1)
    good = (merits >= threshold) & ((wins > 0) | (by == "confidence"))
    strict, lenient = (_with_every_class(boxes, kept, merits) for kept in (good, good | (wins == 0)))
    if keep_unused or by == "confidence":
        return lenient if keep_unused else strict
    answers = [Engine(kept).decide(samples, with_unlabelled, n_jobs) for kept in (strict, lenient)]
    hits = np.sum(np.equal(answers, samples.labels), axis=1)
    return lenient if hits[1] > hits[0] else strict


def _with_every_class(boxes: BoxSet, kept: NDArray[np.bool_], merits: Values) -> BoxSet:
    """Return the kept boxes. A class that would vanish keeps its best box, and of equals the one with most rows."""
    kept = kept.copy()
    for code in np.setdiff1d(boxes.codes, [0, *boxes.codes[kept]]):
        kept[max(np.flatnonzero(boxes.codes == code), key=lambda box: (merits[box], boxes.counts[box]))] = True
    return boxes[kept]
