"""From boxes to answers: the winning box under a tie rule, and each class's membership."""

import numpy as np

from granum.boxes.kernels.compiling import entry, inline, reference, step
from granum.boxes.kernels.queries import COMPATIBLE, LABELLED, SAME, membership, nearest, survey
from granum.boxes.kernels.ranking import drop_best, rank
from granum.boxes.kernels.shapes import Floats, below, copy_corners, gfmm_membership
from granum.boxes.kernels.store import UNLABELLED, Ints, Samples, Store

MANHATTAN, CORNER, CARDINALITY, CENTROID, CORE, CENTRE = range(6)  # Tie rules.
CENTROID_SHARE, UNSET_DISTANCE = 0.6, 0.2
EVERY_BOX = COMPATIBLE  # With the label UNLABELLED.


@entry
def find_winners(
    store: Store, samples: Samples, ties: int, with_unlabelled: bool, any_of_class: bool, winners: Ints
) -> None:
    """Write the box that wins each row to `winners`. With `any_of_class`, a tie within one class is not settled."""
    store, side = reference(store), EVERY_BOX if with_unlabelled else LABELLED
    for row in range(len(winners)):
        sample = samples.corners[row]
        survey(store, sample, side, UNLABELLED)
        count = nearest(store, sample, samples.categories[row], side, UNLABELLED, 1)
        winners[row], open_tie = store.found[0], False
        for box in store.found[1:count]:
            open_tie |= store.labels[box] != store.labels[winners[row]] or not any_of_class
        if open_tie:
            winners[row] = _most_rows(store, count) if ties == CARDINALITY else closest(store, sample, ties, count)


@entry
def find_class_bests(store: Store, samples: Samples, left_out: bool, memberships: Floats, boxes: Ints) -> None:
    """Write for each row and label the highest membership and the first box that has it, or 0 and -1.

    With `left_out`, these are training rows, and their class is judged as if it had not learned them.
    """
    store = reference(store)
    for row in range(len(boxes)):
        sample, values = samples.corners[row], samples.categories[row]
        survey(store, sample, EVERY_BOX, UNLABELLED)
        for label in range(boxes.shape[1]):
            learned = left_out and label == samples.labels[row]
            count = nearest(store, sample, values, SAME, label, 1 + learned)
            best = _first_best(store, count)
            if learned and count:
                store.scores[best] = _without_row(store, store.found[best], sample, values, samples.weights[row])
                best = _first_best(store, count)
            boxes[row, label], memberships[row, label] = (store.found[best], store.scores[best]) if count else (-1, 0.0)


@entry
def find_memberships(store: Store, samples: Samples, boxes: Ints, memberships: Floats) -> None:
    store = reference(store)
    for row, box in enumerate(boxes):
        memberships[row] = membership(store, box, store.corners[box], samples.corners[row], samples.categories[row])


@entry
def find_voters(store: Store, corners: Floats, boxes: Ints, memberships: Floats, distances: Floats) -> None:
    """Write for each row the labelled boxes of highest membership, best first.

    Where they run out, distances are infinite.

    A distance is the loss of membership plus a part of the way to the centroid, which tells containing boxes apart.
    """
    store = reference(store)
    for row in range(len(boxes)):
        sample, slopes = corners[row], store.slopes
        survey(store, sample, LABELLED, UNLABELLED)
        count = nearest(store, sample, boxes[row, :0], LABELLED, UNLABELLED, boxes.shape[1])
        rank(store, count, False)
        for place in range(boxes.shape[1]):
            boxes[row, place], memberships[row, place], distances[row, place] = 0, 0.0, np.inf
            if count:
                box, away = store.found[0], 0.0
                for j in range(len(slopes)):
                    middle, core = (sample[0, j] + sample[-1, j]) / 2, store.cores[box, 0, j]
                    if not np.isnan(middle):  # A box must not seem near for having no value where the row has one.
                        away += UNSET_DISTANCE if np.isnan(core) else below(slopes[j] * abs(middle - core), 1.0)
                boxes[row, place], memberships[row, place] = box, store.scores[0]
                distances[row, place] = 1 - store.scores[0] + CENTROID_SHARE * away / len(slopes)
                count = drop_best(store, count, False)


@inline
def _first_best(store: Store, count: int) -> int:
    found, scores, best = store.found, store.scores, 0
    for place in range(1, count):
        if (scores[place], found[best]) > (scores[best], found[place]):
            best = place
    return best


@step
def _without_row(store: Store, box: int, sample: Floats, values: Ints, weight: float) -> float:
    """Return an estimate of a row's membership in a box that had not learned it.

    A face that the row lies on would have stood back by the usual spacing of the box's rows.
    """
    corners, shrunk, others = store.corners[box], store.hull, store.counts[box] / weight - 1
    copy_corners(corners, shrunk)
    if gfmm_membership(corners, sample, store.slopes) == 1:
        if others < 0.5:
            return 0.0
        for j in range(corners.shape[1]):
            spacing = (corners[1, j] - corners[0, j]) / max(others, 1.0)
            shrunk[0, j] += spacing if sample[0, j] == corners[0, j] else 0.0
            shrunk[1, j] -= spacing if sample[-1, j] == corners[1, j] else 0.0
    return membership(store, box, shrunk, sample, values)


@step
def closest(store: Store, sample: Floats, ties: int, count: int) -> int:
    """Return the best of the first `count` found boxes: by distance, for the centroid rule by count, then by age."""
    best = (np.inf, np.inf, np.iinfo(np.int64).max)
    for box in store.found[:count]:
        corners, distance, measured = store.corners[box], 0.0, False
        for j in range(corners.shape[1]):
            middle = (sample[0, j] + sample[-1, j]) / 2
            if ties in (MANHATTAN, CENTRE):
                part = abs((corners[0, j] + corners[1, j]) / 2 - middle)
            elif ties == CORNER:
                part = abs(middle - corners[0, j]) + abs(middle - corners[1, j])
            else:
                part = abs(store.cores[box, 0, j] - middle)
            if not np.isnan(part):
                distance, measured = distance + (part * part if ties in (CENTROID, CENTRE) else part), True
        if ties == CORNER:  # Scaling does not reorder distances, but its rounding decides which of them tie.
            distance /= 2 * corners.shape[1]
        elif ties == CENTROID:
            distance = np.sqrt(distance)
        key = (distance if measured else np.inf, -store.counts[box] if ties == CENTROID else 0.0, box)
        best = key if key < best else best
    return best[2]


@step
def _most_rows(store: Store, count: int) -> int:
    """Return the first box of the class with most rows in the tie. But a containing box of one row is that very row."""
    votes, single = store.leaders[: len(store.groups)], -1
    for label in range(len(votes)):
        votes[label] = 0
    for box in store.found[:count]:
        votes[store.labels[box]] += store.counts[box]
        single = max(single, box if store.counts[box] == 1 and store.scores[0] == 1 else -1)
    winner = 0
    for label in range(len(votes)):
        winner = label if votes[label] > votes[winner] else winner
    winner, first = winner if single < 0 else store.labels[single], len(store.labels)
    for box in store.found[:count]:
        first = min(first, box) if store.labels[box] == winner else first
    return first
