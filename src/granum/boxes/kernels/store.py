"""The boxes of one model while kernels work on them, with their index and scratch space."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.boxes.kernels.lanes import LANES
from granum.boxes.kernels.shapes import Floats

Ints = NDArray[np.int64]
Bytes = NDArray[np.uint8]
UNLABELLED, GONE = 0, -1  # GONE is the label of a box that was merged into another.
NOBODY = -1
N_BLOCKERS = 48
EXTENT, REACH = 0, 1
N_BOXES, N_BLOCKS, N_NODES = range(3)
STRIDE = 2 * LANES  # Bytes for one feature of a tile: the lanes' lower ends, then their upper ends.


class Samples(NamedTuple):
    """Rows to learn or to judge. Boxes can be presented as rows too."""

    corners: Floats  # (rows, 1 or 2, features)
    categories: Ints  # (rows, categorical features), for the mixed learners.
    labels: Ints
    weights: Floats
    cores: Floats  # (rows, 2, features) as in `Store`, or no rows if each is the middle of its corners.
    group_ids: Ints = np.zeros(0, np.int64)  # Empty without groups, since None would compile every kernel twice.

    @property
    def groups(self) -> Ints | None:
        """These are the rows' groups as in `Encoded`, which held-out steps keep together. No kernel reads them."""
        return self.group_ids if len(self.group_ids) else None

    def grouped(self, groups: Ints | None) -> "Samples":
        """Return the samples with these groups, or with none."""
        return self._replace(group_ids=np.array([] if groups is None else groups, np.int64))

    def take(self, rows: Any) -> "Samples":
        return Samples(*(np.ascontiguousarray(part[rows]) if len(part) else part for part in self))


class Store(NamedTuple):
    """The boxes of a model, in arrays that have room for more than the `sizes[N_BOXES]` in use.

    The index keeps boxes of one label, and near each other, in *blocks* of up to 64. A block's *tile* holds their ends
    as bytes, rounded outwards, so that one instruction bounds 32 or 64 gaps from below. There is a tile for the boxes'
    EXTENT and one for their REACH, the region from which they can still take a sample. A *cover* is such a tile whose
    lanes are the bounding boxes of 64 blocks.
    """

    corners: Floats  # (boxes, 2, features)
    labels: Ints
    counts: Floats
    cores: Floats  # (boxes, 2, features): the centroid and the weight behind each of its values. Or no features.
    categories: Any  # None, or one of the kinds in `categories.py`.

    measure: int
    slopes: Floats
    limits: Floats  # The longest side that a box may grow to in each feature.
    limits_mean: bool  # Whether only the mean side must keep to that.
    numeric_share: float  # The least that membership loses when its numeric part loses one.

    origin: Floats
    stretch: Floats  # Bytes for a unit of each feature: its slope times `resolution`.
    resolution: float
    ceiling: int  # The most bytes that one feature can add to a sum of gaps.
    tiles: Bytes  # (EXTENT and REACH, blocks, features * STRIDE)
    covers: Bytes
    slots: Ints  # Of each box: its block times 64, plus its lane.
    members: Ints  # The reverse.
    filled: Ints  # Of each block: a mask of its lanes in use.
    groups: Ints  # (labels and then all together, covers): masks of blocks.
    nodes: Ints  # A tree for each label that leads a new box to a block: (feature or -1, first child or block).
    cuts: Floats
    sizes: Ints

    probe: Bytes  # Scratch space from here on, of which each thread needs its own.
    gaps: NDArray[np.uint16]
    near_blocks: Ints
    found: Ints
    scores: Floats
    rivals: Ints
    blockers: Ints  # Rivals that lately vetoed a hull, and last how many there were.
    shadows: Bytes  # For some of those, the highest and lowest byte in each feature of the region hidden behind it.
    hull: Floats
    leaders: Floats


def scratch_space(room: int, width: int, n_features: int, n_covers: int, n_leaders: int) -> dict[str, Any]:
    return {
        "probe": np.frombuffer(bytearray(b"\xff\0" * width), np.uint8),  # The padding acts as missing values do.
        "gaps": np.empty((n_covers + 1) * LANES, np.uint16),
        "near_blocks": np.empty(n_covers * LANES, np.int64),
        "found": np.empty(room, np.int64),
        "scores": np.empty(room),
        "rivals": np.empty(room + LANES, np.int64),
        "blockers": np.zeros(N_BLOCKERS + 1, np.int64),
        "shadows": np.empty((N_BLOCKERS, 2 * width), np.uint8),
        "hull": np.empty((2, n_features)),
        "leaders": np.empty(n_leaders),
    }
