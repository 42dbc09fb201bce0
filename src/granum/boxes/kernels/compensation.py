"""FMCN's compensatory neurons. There is one for each pair of rivals that meet, so a row's are found from its boxes."""

from granum.boxes.kernels.compiling import entry, inline, reference
from granum.boxes.kernels.queries import LABELLED, select
from granum.boxes.kernels.shapes import Floats, above, contains, meets
from granum.boxes.kernels.store import EXTENT, Store

NUDGE = 1e-6  # Added to coordinates, against 0/0.


@entry
def compensate(store: Store, points: Floats, compensations: Floats) -> None:
    """Lower each row's `compensations`, by label, to the most negative that acts on it."""
    store = reference(store)
    for row in range(len(points)):
        point, found, count = points[row], store.found, 0
        for box in found[: select(store, point[0], point[0], EXTENT, LABELLED, 0, found)]:
            found[count] = box
            count += meets(store.corners[box], point)
        for box in found[:count]:
            corners, label = store.corners[box], store.labels[box]
            for rival in found[:count]:
                if store.labels[rival] == label:
                    continue
                if contains(corners, store.corners[rival]):
                    compensations[row, label] = -1.0
                elif not contains(store.corners[rival], corners):
                    compensations[row, label] = min(compensations[row, label], _in_overlap(corners, point))


@inline
def _in_overlap(box: Floats, point: Floats) -> float:
    """Return the compensation for a point in this box and a rival.

    The published ratios need coordinates that are not negative, so a box below the range is measured from itself.
    """
    added = 0.0
    for j in range(box.shape[1]):
        shift = NUDGE + above(-box[0, j], 0.0)
        added += max((point[0, j] + shift) / (box[1, j] + shift), (box[0, j] + shift) / (point[0, j] + shift))
    return -1 + added / box.shape[1]
