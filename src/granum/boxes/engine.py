"""`Engine`: a `BoxSet` at work. It owns the kernels' store, makes room in it, and shares rows out among threads."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.boxes.kernels import deciding, incremental
from granum.boxes.kernels.categories import Histograms, Pairs, Sets
from granum.boxes.kernels.index import enter_all
from granum.boxes.kernels.lanes import LANES
from granum.boxes.kernels.store import GONE, N_BOXES, STRIDE, Samples, Store, scratch_space
from granum.boxes.kernels.variant import Variant
from granum.models.boxes import MEASURES, TIE_RULES, BoxSet
from granum.models.conditions import Values
from granum.runtime import Pace, count_threads, map_threads, progress_listener, row_blocks

CHUNK_ROWS = 4096  # Judged between two returns to Python, for Ctrl-C,
CHUNK_WORK = 2**33  # unless rows times boxes times features would be more than this.
MAX_SPARE = 2**15  # Boxes that room is made for in advance, unless the model has more already.
THREADED_WORK = 2**21  # Rows times boxes times features, from which a second thread pays.
GRID_SAMPLE = 128


class Engine:
    """This answers queries on a `BoxSet`. Learning changes it in place, and `boxes` is a copy that does not change."""

    def __init__(self, boxes: BoxSet) -> None:
        self.kind = boxes  # For everything but the boxes themselves.
        self.boxes = boxes

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.boxes,)

    @cached_property
    def boxes(self) -> BoxSet:
        store, n_boxes = self.store, self.store.sizes[N_BOXES]
        mixed = self.kind.mixed and replace(self.kind.mixed, held=store.categories.held)
        arrays: Any = {"corners": store.corners, "counts": store.counts, "cores": store.cores}
        every = replace(self.kind, codes=store.labels[:n_boxes], mixed=mixed, **arrays)
        return every[every.codes != GONE]

    @cached_property
    def store(self) -> Store:
        return build_store(self.boxes)

    def prepare(self, limits: Values | float, n_more: int, samples: Samples | None, limits_mean: bool = False) -> Store:
        """Rebuild the store for learning under these limits, and forget the copy of the boxes."""
        self.store = build_store(self.boxes, limits, n_more, samples, limits_mean)
        del self.boxes
        return self.store

    def close_ranks(self) -> None:
        """After boxes have gone from the store, build it anew without them."""
        vars(self).pop("boxes", None)
        self.store = build_store(self.boxes)

    def learn(self, variant: Variant, samples: Samples, limits: Values | float, reporting: bool = True) -> None:
        """Present the samples in order, under the variant and one size limit, or one for each feature."""
        row, n_rows, pace = 0, len(samples.corners), Pace(CHUNK_ROWS // (8 + len(self.kind.slopes) // 16))
        full = "store" not in vars(self) or len(self.store.tiles) == 1 or (self.store.limits != limits).any()
        full = full or self.store.limits_mean != variant.summed_size
        while row < n_rows:
            if full:
                n_more = max(len(self.boxes), min(n_rows - row, MAX_SPARE)) + LANES
                self.prepare(limits, n_more, samples, variant.summed_size)
            vars(self).pop("boxes", None)
            if variant.n_tried > len(self.store.leaders):
                self.store = self.store._replace(leaders=np.empty(variant.n_tried))
            stop = min(row + pace.next(), n_rows)
            row = incremental.learn(self.store, variant, samples, row, stop)
            full = row < stop
            if reporting and (n_rows > CHUNK_ROWS or row < n_rows):
                progress_listener.get()(row / n_rows)

    def winners(
        self, samples: Samples, with_unlabelled: bool, n_jobs: int | None, any_of_class: bool = False
    ) -> NDArray[np.int64]:
        """Return the position of the box that wins each row."""
        winners, ties = np.empty(len(samples.corners), np.int64), TIE_RULES.index(self.kind.ties)
        with_unlabelled = with_unlabelled or not self.store.groups[1:-1].any()  # Some box must win.

        def find(store: Store, rows: slice) -> None:
            deciding.find_winners(store, samples.take(rows), ties, with_unlabelled, any_of_class, winners[rows])

        self.share_out(find, len(winners), n_jobs)
        return winners

    def decide(self, samples: Samples, with_unlabelled: bool, n_jobs: int | None) -> NDArray[np.int64]:
        """Return the label of the box that wins each row."""
        return self.store.labels[self.winners(samples, with_unlabelled, n_jobs, any_of_class=True)]

    def memberships_in(self, boxes: NDArray[np.int64], samples: Samples) -> Values:
        """Return the membership of each row in the box that `boxes` lists for it."""
        memberships = np.empty(len(boxes))
        deciding.find_memberships(self.store, samples, boxes, memberships)
        return memberships

    def class_bests(
        self, samples: Samples, n_jobs: int | None, left_out: bool = False
    ) -> tuple[Values, NDArray[np.int64]]:
        """Return for each row and label the highest membership and the box that has it, or 0 and -1."""
        shape = len(samples.corners), len(self.kind.target.labels) + 1
        memberships, boxes = np.empty(shape), np.empty(shape, np.int64)

        def find(store: Store, rows: slice) -> None:
            deciding.find_class_bests(store, samples.take(rows), left_out, memberships[rows], boxes[rows])

        self.share_out(find, len(boxes), n_jobs)
        return memberships, boxes

    def share_out(
        self, find: Callable[[Store, slice], None], n_rows: int, n_jobs: int | None, n_wanted: int = 2
    ) -> None:
        """Call `find` on runs of rows, each time with scratch space of its own."""
        store = self.store
        n_boxes, n_features = int(store.sizes[N_BOXES]), len(store.slopes)
        worth_it = n_rows * (n_boxes + 8 * LANES) * (n_features + 4) > THREADED_WORK and n_rows > 200
        n_threads = count_threads(n_jobs) if worth_it else 1

        def run(rows: slice) -> None:
            sizes = n_boxes, len(store.probe) // 2, n_features, store.groups.shape[1], max(n_wanted, len(store.groups))
            find(store._replace(**scratch_space(*sizes)), rows)

        size = min(n_rows // n_threads, CHUNK_ROWS, CHUNK_WORK // (n_boxes * n_features + 1)) + 1
        map_threads(run, row_blocks(n_rows, size), n_threads)


def build_store(
    boxes: BoxSet, limits: Any = None, n_more: int = 0, samples: Samples | None = None, limits_mean: bool = False
) -> Store:
    """Return the boxes as a store with room for `n_more`.

    Without `limits` it cannot learn. `samples` show where new boxes will lie.
    """
    n_boxes, n_features, n_labels = len(boxes), len(boxes.slopes), len(boxes.target.labels) + 1
    room, width = n_boxes + n_more, -(-n_features // 4) * 4
    # A block splits after 32 entries, and a box enters at most twice: again when it gets a label.
    n_blocks = room // 16 + n_labels + 1
    n_covers, n_tables = -(-n_blocks // LANES), 1 if limits is None else 2
    origin, resolution = _choose_grid([boxes.corners] + ([samples.corners] if samples else []), boxes.slopes)
    categories, numeric_share = _categories_of(boxes, room)
    store = Store(
        corners=_with_room(boxes.corners, room),
        labels=_with_room(boxes.codes, room),
        counts=_with_room(boxes.counts, room),
        cores=_with_room(boxes.cores, room),
        categories=categories,
        measure=MEASURES.index(boxes.measure),
        slopes=np.array(boxes.slopes),
        limits=np.full(n_features, 0 if limits is None else limits, np.float64),
        limits_mean=limits_mean,
        numeric_share=numeric_share,
        origin=origin,
        stretch=resolution * boxes.slopes,
        resolution=resolution,
        ceiling=int(min(resolution * boxes.slopes.min(initial=1) if boxes.measure == "simpson" else resolution, 255)),
        tiles=_aligned_bytes(n_tables, n_blocks, width * STRIDE),
        covers=_aligned_bytes(n_tables, n_covers, width * STRIDE),
        slots=np.empty(room, np.int64),
        members=np.empty(n_blocks * LANES, np.int64),
        filled=np.empty(n_blocks, np.int64),
        groups=np.zeros((n_labels + 1, n_covers), np.int64),
        nodes=np.full((n_labels + 2 * n_blocks, 2), -1),
        cuts=np.empty(n_labels + 2 * n_blocks),
        sizes=np.array([0, 0, n_labels]),
        **scratch_space(room, width, n_features, n_covers, max(n_labels + 1, incremental.SOME)),
    )
    if n_boxes:  # Shuffled, since sorted boxes would make the trees as deep as they are long.
        enter_all(store, np.random.default_rng(0).permutation(n_boxes))
    return store


def _choose_grid(corners: list[Values], slopes: Values) -> tuple[Values, float]:
    """Return where byte 0 lies, and the bytes to a unit of sloped gap. Any choice gives the same answers.

    It comes from a few rows, so that outliers lie off the grid instead of crushing it.
    """
    some = [part[:: len(part) // GRID_SAMPLE + 1] for part in corners]
    values = np.concatenate([part.reshape(len(part) * part.shape[1], len(slopes)) for part in some])
    lowest, highest = np.fmin.reduce(values, initial=1e300), np.fmax.reduce(values, initial=-1e300)
    lowest[lowest > highest] = 0
    spans = np.maximum(highest - lowest, 1e-6 * np.abs(lowest)) * slopes
    return lowest, 255 / float(spans.max(initial=1e-6))


def _categories_of(boxes: BoxSet, room: int) -> tuple[Any, float]:
    if boxes.mixed is None:
        return None, 1.0
    held, starts, settings = _with_room(boxes.mixed.held, room), np.array(boxes.space.starts), boxes.mixed.settings
    if boxes.mixed.kind == "histogram":
        alpha = float(settings["alpha"])
        return Histograms(held, starts, alpha, float(settings["delta"]), bool(settings["each"])), alpha
    if boxes.mixed.kind == "set":
        return Sets(held, starts, max(1, int(settings["rho"] * len(boxes.space.mixed)))), 0.5
    return Pairs(held, starts, np.array(boxes.mixed.distances), np.array(boxes.mixed.seen), float(settings["eta"])), 1.0


def _with_room(array: NDArray[Any], room: int) -> NDArray[Any]:
    roomy = np.empty((room, *array.shape[1:]), array.dtype)
    roomy[: len(array)] = array
    return roomy


def _aligned_bytes(*shape: int) -> NDArray[np.uint8]:
    """Return an empty array that starts on a cache line, so that no vector straddles two."""
    size = shape[0] * shape[1] * shape[2]
    raw = np.empty(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].reshape(shape)
