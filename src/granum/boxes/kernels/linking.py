"""Labels and boxes that travel along links: those of a neighbour graph, or the overlaps of boxes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.boxes.kernels.agglomerative import blocker_of_pair, merge
from granum.boxes.kernels.compiling import entry, inline, reference
from granum.boxes.kernels.queries import LABELLED, select
from granum.boxes.kernels.shapes import Floats, contains, meets, side_of_hull, take_hull
from granum.boxes.kernels.store import EXTENT, N_BOXES, NOBODY, UNLABELLED, Ints, Store
from granum.boxes.kernels.veto import forget_blockers

LONGEST, SAFE = 1.5, 0.45  # Diagonals, as shares of the depth.


class Merged(NamedTuple):
    """What has become of each box that there was at first."""

    parents: Ints  # The box that it went into, or itself.
    depths: Floats  # The squared way from the deepest of its nodes to another label.
    blocked: Ints  # A partner that a rival keeps it from. That lasts, since boxes only grow.


@entry
def merge_deep(corners: Floats, slopes: Floats, merged: Merged, neighbours: NDArray[np.int32]) -> None:
    """Merge linked boxes while their diagonals stay under half their depths. Such boxes cannot meet a rival."""
    parents, depths, _ = merged
    for node in range(len(neighbours)):
        for neighbour in neighbours[node]:
            one, other = _root(parents, np.int64(neighbour)), _root(parents, node)
            depth = max(depths[one], depths[other])
            if one != other and _squared_diagonal(corners[one], corners[other], slopes) < SAFE**2 * depth:
                take_hull(corners[one], corners[other], corners[one])
                parents[other], depths[one] = one, depth
    for node in range(len(parents)):
        parents[node] = _root(parents, node)


@entry
def merge_linked(store: Store, merged: Merged, links: Ints) -> None:
    """Merge the boxes at the two ends of each link in turn, unless their hull is too long or meets a rival."""
    store, (parents, depths, blocked) = reference(store), merged
    for link in range(len(links)):
        one, other = _root(parents, links[link, 0]), _root(parents, links[link, 1])
        one, other = (one, other) if store.counts[one] >= store.counts[other] else (other, one)
        if one == other or blocked[other] == one or store.labels[one] != store.labels[other]:
            continue
        depth = max(depths[one], depths[other])
        if _squared_diagonal(store.corners[one], store.corners[other], store.slopes) > LONGEST**2 * depth:
            continue
        forget_blockers(store)
        if contains(store.corners[one], store.corners[other]) or blocker_of_pair(store, one, other) == NOBODY:
            merge(store, one, other)
            parents[other], depths[one] = one, depth
        else:
            blocked[other] = one


@inline
def _squared_diagonal(one: Floats, other: Floats, slopes: Floats) -> float:
    squares = 0.0
    for j in range(len(slopes)):
        squares += (slopes[j] * side_of_hull(one, other, j)) ** 2
    return squares


@inline
def _root(parents: Ints, box: int) -> int:
    while parents[box] != box:
        parents[box] = parents[parents[box]]
        box = parents[box]
    return box


@entry
def find_agreed_labels(store: Store, labels: Ints) -> None:
    """Write for each unlabelled box the label of the labelled boxes that it meets, if they have but one."""
    store = reference(store)
    for box in range(store.sizes[N_BOXES]):
        corners, agreed, disputed = store.corners[box], store.labels[box], False
        if agreed == UNLABELLED:
            n_near = select(store, corners[1], corners[0], EXTENT, LABELLED, UNLABELLED, store.found)
            for other in store.found[:n_near]:
                if meets(corners, store.corners[other]):
                    disputed |= agreed != UNLABELLED and agreed != store.labels[other]
                    agreed = store.labels[other]
        labels[box] = UNLABELLED if disputed else agreed
