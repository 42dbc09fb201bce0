"""The test that a hull meets no rival."""

from granum.boxes.kernels.categories import blocks_values
from granum.boxes.kernels.compiling import inline, step
from granum.boxes.kernels.index import byte_above, byte_below
from granum.boxes.kernels.queries import RIVALS, select
from granum.boxes.kernels.shapes import Floats, meets, take_hull
from granum.boxes.kernels.store import EXTENT, NOBODY, UNLABELLED, Ints, Store


@inline
def forget_blockers(store: Store) -> None:
    store.blockers[-1] = 0


@step
def find_blocker(store: Store, box: int, joiner: Floats, label: int, partner: int, values: Ints, weight: float) -> int:
    """Return a rival that the box would meet after taking in `joiner`, a sample or the corners of `partner`.

    Rivals that stood in the way of the joiner's earlier tries are remembered, and usually save a search.
    """
    hull, blockers, label = store.hull, store.blockers, max(store.labels[box], label)
    take_hull(store.corners[box], joiner, hull)
    for rival in blockers[: min(blockers[-1], len(blockers) - 1)]:
        is_rival = label == UNLABELLED or store.labels[rival] != label
        if is_rival and _blocks(store, box, rival, partner, values, weight):
            return rival
    for rival in store.rivals[: select(store, hull[1], hull[0], EXTENT, RIVALS, label, store.rivals)]:
        if _blocks(store, box, rival, partner, values, weight):
            blockers[blockers[-1] % (len(blockers) - 1)] = rival
            blockers[-1] += 1
            return rival
    return NOBODY


@step
def cast_shadows(store: Store, sample: Floats) -> int:
    """Note the region behind each remembered blocker, as seen from a labelled sample, and count those regions.

    The hull of the sample and any box in such a region meets the blocker, so those boxes need not be tried.
    """
    n_shadows = 0
    for rival in store.blockers[: min(store.blockers[-1], len(store.shadows))]:
        corners, ends, usable = store.corners[rival], store.shadows[n_shadows], store.labels[rival] != UNLABELLED
        for j in range(sample.shape[1]):
            highest, lowest = 255, 0
            if sample[0, j] > corners[1, j]:
                highest = min(byte_below((corners[1, j] - store.origin[j]) * store.stretch[j]), 254)
            elif sample[-1, j] < corners[0, j]:
                lowest = max(byte_above((corners[0, j] - store.origin[j]) * store.stretch[j]), 1)
            ends[2 * j], ends[2 * j + 1] = highest, lowest
            usable &= highest > 0 and lowest < 255 and sample[0, j] <= sample[-1, j]  # On the grid, and not missing.
        n_shadows += usable
    return n_shadows


@inline
def touches_other_class(store: Store, sample: Floats, label: int) -> bool:
    """Return whether a labelled sample meets a box of another class. If so, every hull that holds it does too."""
    for rival in store.rivals[: select(store, sample[-1], sample[0], EXTENT, RIVALS, label, store.rivals)]:
        if label != UNLABELLED and store.labels[rival] != UNLABELLED and meets(sample, store.corners[rival]):
            return True
    return False


@inline
def _blocks(store: Store, box: int, rival: int, partner: int, values: Ints, weight: float) -> bool:
    if rival in (box, partner) or not meets(store.hull, store.corners[rival]):
        return False
    return blocks_values(store.categories, box, rival, store.counts, values, weight)
