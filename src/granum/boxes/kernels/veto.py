"""The test that a hull meets no rival."""

from granum.boxes.kernels.categories import blocks_values
from granum.boxes.kernels.compiling import inline, step
from granum.boxes.kernels.queries import RIVALS, aim, collect
from granum.boxes.kernels.shapes import Floats, meets, take_hull
from granum.boxes.kernels.store import EXTENT, NOBODY, UNLABELLED, Ints, Store


@inline
def forget_blockers(store: Store) -> None:
    store.blockers[-1] = 0


@step
def find_blocker(store: Store, box: int, joiner: Floats, label: int, partner: int, values: Ints, weight: float) -> int:
    """A rival that the box would meet after taking in `joiner`, which is a sample or the corners of `partner`.

    Rivals that stood in the way of the joiner's earlier tries are remembered, and usually save a search.
    """
    hull, blockers, label = store.hull, store.blockers, max(store.labels[box], label)
    take_hull(store.corners[box], joiner, hull)
    for rival in blockers[: min(blockers[-1], len(blockers) - 1)]:
        if (label == UNLABELLED or store.labels[rival] != label) and _blocks(
            store, box, rival, partner, values, weight
        ):
            return rival
    aim(store, hull[1], hull[0])
    for rival in store.rivals[: collect(store, EXTENT, RIVALS, label, False, 0, store.rivals)]:
        if _blocks(store, box, rival, partner, values, weight):
            blockers[blockers[-1] % (len(blockers) - 1)] = rival
            blockers[-1] += 1
            return rival
    return NOBODY


@step
def drop_shadowed(store: Store, sample: Floats, blocker: int, count: int) -> int:
    """Keep in `found` and `scores` only the boxes whose hull with the sample may pass the blocker, and count them.

    One rival near a sample hides much of what lies behind it, and this pass is far cheaper than trying those boxes.
    """
    found, scores, corners, rival, kept = store.found, store.scores, store.corners, store.corners[blocker], 0
    for place in range(count):
        box, met = found[place], True
        for j in range(sample.shape[1]):
            met &= (corners[box, 0, j] <= rival[1, j]) | (sample[0, j] <= rival[1, j])
            met &= (corners[box, 1, j] >= rival[0, j]) | (sample[-1, j] >= rival[0, j])
            met &= (corners[box, 0, j] <= corners[box, 1, j]) | (sample[0, j] <= sample[-1, j])
        found[kept], scores[kept] = box, scores[place]
        kept += not met
    return kept


@inline
def touches_other_class(store: Store, sample: Floats, label: int) -> bool:
    """If a labelled sample meets a box of another class, so does every hull that holds it."""
    aim(store, sample[-1], sample[0])
    for rival in store.rivals[: collect(store, EXTENT, RIVALS, label, False, 0, store.rivals)]:
        if label != UNLABELLED and store.labels[rival] != UNLABELLED and meets(sample, store.corners[rival]):
            return True
    return False


@inline
def _blocks(store: Store, box: int, rival: int, partner: int, values: Ints, weight: float) -> bool:
    if rival in (box, partner) or not meets(store.hull, store.corners[rival]):
        return False
    return blocks_values(store.categories, box, rival, store.counts, values, weight)
