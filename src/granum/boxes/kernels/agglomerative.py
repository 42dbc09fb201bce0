"""Merging boxes: AGGLO-2, which sweeps over them, and AGGLO-SM, which always takes the most similar pair.

Neither holds a table of pairs. A box asks the index for its best partner, again whenever that may have changed.
"""

from typing import NamedTuple

import numpy as np

from granum.boxes.kernels.compiling import entry, inline, reference, step
from granum.boxes.kernels.index import leave, refresh, relabel
from granum.boxes.kernels.queries import COMPATIBLE, select
from granum.boxes.kernels.ranking import drop_best, rank
from granum.boxes.kernels.shapes import Floats, fits_each, similarity, take_hull
from granum.boxes.kernels.store import GONE, NOBODY, REACH, UNLABELLED, Ints, Store
from granum.boxes.kernels.veto import find_blocker, forget_blockers, touches_other_class

# What is known of a box: it is in this round's merges; it must look again after this round; it can never merge; an
# unlabelled box is in its way.
MERGED, PENDING, STUCK, HELD_UP = 1, 2, 4, 8
FEW = 8


class Merging(NamedTuple):
    kind: int  # Of similarity.
    sigma: float
    marks: Ints


class Tournament(NamedTuple):
    """For AGGLO-SM: each box's best partner when it last looked, and a binary tree of whose pair is best."""

    partners: Ints
    similarities: Floats
    looked: Ints  # When, counted in merges.
    changed: Ints
    winners: Ints  # Node n has the children 2n and 2n + 1, and box b is node len(partners) + b.
    pending: Ints
    clock: Ints


class Pair(NamedTuple):
    """Pairs are tried in falling order of these."""

    similarity: float
    low: int
    high: int


@entry
def sweep(store: Store, merging: Merging, start: int, stop: int) -> int:
    """Let each of these boxes make its best merge, and count the merges."""
    store, merging = reference(store), reference(merging)
    n_merges = 0
    for box in range(start, stop):
        if store.labels[box] != GONE and not merging.marks[box] & STUCK:
            partner, _ = _best_partner(store, merging, box, Pair(np.inf, 0, 0))
            if partner != NOBODY:
                merge(store, min(box, partner), max(box, partner))
                n_merges += 1
    return n_merges


@entry
def enrol(store: Store, merging: Merging, tournament: Tournament, start: int, stop: int) -> None:
    store, merging, tournament = reference(store), reference(merging), reference(tournament)
    for box in range(start, stop):
        _look(store, merging, tournament, box, Pair(np.inf, 0, 0))


@entry
def merge_best(store: Store, merging: Merging, tournament: Tournament, n_rounds: int) -> bool:
    """Run rounds of AGGLO-SM, and say whether more may follow.

    A round makes the best merge, and then others of exactly that similarity among the boxes that it has not touched.
    """
    store, merging, tournament = reference(store), reference(merging), reference(tournament)
    for _ in range(n_rounds):
        made, n_pending = Pair(np.inf, 0, 0), 0
        while True:
            forget_blockers(store)
            box = tournament.winners[1]
            pair, partner = _pair_of(tournament, box), tournament.partners[box]
            if partner == NOBODY or (n_pending and pair.similarity != made.similarity):
                break
            if tournament.changed[partner] > tournament.looked[box] or blocker_of_pair(store, box, partner) != NOBODY:
                _look(store, merging, tournament, box, made)
                continue
            made, labelling = pair, store.labels[box] != store.labels[partner]
            merge(store, pair.low, pair.high)
            tournament.clock[0] += 1
            for parent in (box, partner):
                tournament.changed[parent] = tournament.clock[0]
                _enter_pair(tournament, parent, NOBODY, -1.0)
            merging.marks[pair.low] |= MERGED
            n_pending = _postpone(merging, tournament, pair.low, n_pending)
            if labelling:
                n_pending = _release(store, merging, tournament, made, n_pending)
        if not n_pending:
            return False
        for box in tournament.pending[:n_pending]:
            merging.marks[box] &= ~(MERGED | PENDING)
        for box in tournament.pending[:n_pending]:
            if store.labels[box] != GONE:
                _look(store, merging, tournament, box, Pair(np.inf, 0, 0))
    return True


@step
def _best_partner(store: Store, merging: Merging, box: int, after: Pair) -> tuple[int, float]:
    """Return the most similar box that this one can merge with, and the similarity, among the pairs `after` one."""
    corners, found, scores, marks = store.corners[box], store.found, store.scores, merging.marks
    count, hopeless = 0, True
    for other in found[: select(store, corners[0], corners[1], REACH, COMPATIBLE, store.labels[box], found)]:
        if other != box and not marks[other] & MERGED and fits_each(corners, store.corners[other], store.limits):
            score = similarity(merging.kind, corners, store.corners[other], store.slopes)
            if score >= merging.sigma and Pair(score, min(box, other), max(box, other)) < after:
                found[count], scores[count] = other, score
                count += 1
            else:
                hopeless = False  # A partner that grows can become more similar.
    if count > FEW and touches_other_class(store, corners, store.labels[box]):
        count = 0
    forget_blockers(store)
    rank(store, count, True)
    while count:
        blocker = blocker_of_pair(store, box, found[0])
        if blocker == NOBODY:
            return found[0], scores[0]
        if store.labels[blocker] == UNLABELLED or store.labels[box] == UNLABELLED:
            marks[box] |= HELD_UP
        count = drop_best(store, count, True)
    if hopeless and not marks[box] & HELD_UP:  # Boxes only grow, so what is too large or meets a rival always will.
        marks[box] |= STUCK
    return NOBODY, -1.0


@inline
def blocker_of_pair(store: Store, box: int, partner: int) -> int:
    return find_blocker(store, box, store.corners[partner], store.labels[partner], partner, store.labels[:0], 0.0)


@step
def merge(store: Store, low: int, high: int) -> None:
    take_hull(store.corners[low], store.corners[high], store.corners[low])
    store.counts[low] += store.counts[high]
    leave(store, high)
    relabel(store, low, store.labels[high])
    store.labels[high] = GONE
    refresh(store, low)


@inline
def _look(store: Store, merging: Merging, tournament: Tournament, box: int, after: Pair) -> None:
    partner, score = _best_partner(store, merging, box, after)
    tournament.looked[box] = tournament.clock[0]
    _enter_pair(tournament, box, partner, score)


@inline
def _pair_of(tournament: Tournament, box: int) -> Pair:
    return Pair(tournament.similarities[box], min(box, tournament.partners[box]), max(box, tournament.partners[box]))


@step
def _enter_pair(tournament: Tournament, box: int, partner: int, score: float) -> None:
    tournament.partners[box], tournament.similarities[box] = partner, score
    winners, node = tournament.winners, (len(tournament.partners) + box) >> 1
    while node:
        left, right = winners[2 * node], winners[2 * node + 1]
        winners[node] = left if _pair_of(tournament, left) > _pair_of(tournament, right) else right
        node >>= 1


@inline
def _postpone(merging: Merging, tournament: Tournament, box: int, n_pending: int) -> int:
    if merging.marks[box] & PENDING:
        return n_pending
    merging.marks[box] |= PENDING
    tournament.pending[n_pending] = box
    return n_pending + 1


@inline
def _release(store: Store, merging: Merging, tournament: Tournament, made: Pair, n_pending: int) -> int:
    """Let the boxes around an unlabelled box that has joined their class look again. Return how many are pending."""
    corners = store.corners[made.low]
    n_near = select(store, corners[1], corners[0], REACH, COMPATIBLE, store.labels[made.low], store.rivals)
    for box in store.rivals[:n_near]:
        if merging.marks[box] & HELD_UP:
            n_pending = _postpone(merging, tournament, box, n_pending)
    for box in tournament.pending[:n_pending]:
        if store.labels[box] != GONE and not merging.marks[box] & MERGED:
            _look(store, merging, tournament, box, made)
    return n_pending
