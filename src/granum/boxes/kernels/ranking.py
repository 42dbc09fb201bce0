"""Taking candidates best first from a heap, since the first or second is usually accepted."""

from granum.boxes.kernels.compiling import inline, step
from granum.boxes.kernels.shapes import Floats
from granum.boxes.kernels.store import Ints, Store


@inline
def rank(store: Store, count: int, newest_first: bool) -> None:
    """Make a heap of the first `count` of `found`, by `scores` and then by age."""
    for place in range((count >> 1) - 1, -1, -1):
        _sink(store, place, count, newest_first)


@inline
def drop_best(store: Store, count: int, newest_first: bool) -> int:
    count -= 1
    store.found[0], store.scores[0] = store.found[count], store.scores[count]
    _sink(store, 0, count, newest_first)
    return count


@inline
def sort_boxes(boxes: Ints) -> Ints:
    """Put the boxes into model order in place, by Shell's sort, and return them."""
    stride = len(boxes)
    while stride > 1:
        stride = stride // 3 + 1 if stride > 2 else 1
        for start in range(stride, len(boxes)):
            box, place = boxes[start], start
            while place >= stride and boxes[place - stride] > box:
                boxes[place], place = boxes[place - stride], place - stride
            boxes[place] = box
    return boxes


@step
def _sink(store: Store, place: int, count: int, newest_first: bool) -> None:
    found, scores = store.found, store.scores
    while 2 * place + 1 < count:
        child = 2 * place + 1
        child += child + 1 < count and _precedes(found, scores, child + 1, child, newest_first)
        if not _precedes(found, scores, child, place, newest_first):
            break
        found[place], found[child] = found[child], found[place]
        scores[place], scores[child] = scores[child], scores[place]
        place = child


@inline
def _precedes(found: Ints, scores: Floats, one: int, other: int, newest_first: bool) -> bool:
    return (scores[one] > scores[other]) | (
        (scores[one] == scores[other]) & ((found[one] > found[other]) == newest_first)
    )
