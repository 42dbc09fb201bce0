"""From tables and boxes to the samples that the kernels take, and from one `Space` to a narrower or wider one."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.boxes.kernels.store import Samples
from granum.messages import TableError, quote
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.preprocessing.space import EMPTY_CELL, FIRST_CATEGORY, Space
from granum.tables.encoder import Encoder


def with_new_categories(boxes: BoxSet, encoder: Encoder) -> BoxSet:
    """Return the boxes for an encoder that has further categories, each of which is far from all others."""
    old, mixed = boxes.space, boxes.mixed
    positions = {
        name: np.append(known, known.max(initial=0) + 1 + np.arange(len(encoder[name].categories) - len(known)))
        for name, known in old.positions.items()
    }
    space = replace(old, encoder=encoder, positions=positions)
    if mixed is None:
        return replace(boxes, space=space)
    widths = np.diff(space.starts)
    moved = np.arange(old.starts[-1]) + np.repeat((space.starts - old.starts)[:-1], np.diff(old.starts))
    if mixed.kind != "pair":
        held = np.zeros((len(boxes), space.starts[-1]))
        held[:, moved] = mixed.held
        return replace(boxes, space=space, mixed=replace(mixed, held=held))
    values = np.arange(space.starts[-1])
    distances, seen = np.ones((len(values), widths.max())), np.ones(len(values), np.int64)
    distances[values, values - np.repeat(space.starts[:-1], widths)] = 0
    distances[moved, : mixed.distances.shape[1]], seen[moved] = mixed.distances, mixed.seen
    return replace(
        boxes, space=space, mixed=replace(mixed, held=np.append(moved, -1)[mixed.held], distances=distances, seen=seen)
    )


def narrow(start: BoxSet, slopes: Values, samples: Samples) -> tuple[BoxSet, Samples]:
    """Return the boxes and samples with these slopes, and without the features whose slope is 0."""
    kept = np.flatnonzero(slopes)
    space = narrow_space(start.space, kept)
    cores = start.cores[:, :, kept] if start.cores.shape[2] else start.cores
    start = replace(start, space=space, slopes=slopes[kept], corners=start.corners[:, :, kept], cores=cores)
    return start, samples._replace(corners=np.ascontiguousarray(samples.corners[:, :, kept]))


def narrow_space(space: Space, kept: NDArray[np.intp]) -> Space:
    names = tuple(space.names[j] for j in kept)
    positions = {name: places for name, places in space.positions.items() if name in names}
    return Space(space.encoder, names, space.origin[kept], space.span[kept], space.fills[kept], positions)


def as_samples(boxes: BoxSet) -> Samples:
    """Return boxes as interval rows, each with the weight of those that it holds."""
    parts: Any = boxes.corners, np.zeros((len(boxes), 0), np.int64), boxes.codes, boxes.counts, boxes.cores
    return Samples(*map(np.array, parts))


def transform(space: Space, X: Any, upper: Any = None, reader: str = "the model") -> Samples:
    """Return the rows of a table, or the intervals between two tables, as samples without labels."""
    matrices = [
        space.encoder.read_matrix(table, space.columns, reader) for table in ([X] if upper is None else [X, upper])
    ]
    return transform_matrices(space, matrices)


def transform_matrices(space: Space, matrices: list[Values]) -> Samples:
    """Return what `transform` does, for encoded cells in the order of `space.columns`."""
    (n_rows, _), n_features = matrices[0].shape, len(space.names)
    if len(matrices[-1]) != n_rows:
        raise TableError(f"X has {n_rows:,} rows, but upper has {len(matrices[-1]):,}.")
    corners = space.transform(matrices)
    if len(matrices) == 2:
        _check_intervals(corners, space)
    categories = np.empty((n_rows, 0), np.int64)
    if space.mixed:
        codes = np.nan_to_num(matrices[0][:, n_features:] + FIRST_CATEGORY, nan=EMPTY_CELL)
        categories = np.ascontiguousarray(codes + space.starts[:-1], np.int64)
    return Samples(corners, categories, np.zeros(0, np.int64), np.zeros(0), np.zeros((0, 2, 0)))


def _check_intervals(corners: Values, space: Space) -> None:
    wrong = (corners[:, 0] > corners[:, 1]) | (np.isnan(corners[:, 0]) != np.isnan(corners[:, 1]))
    if wrong.any():
        row, j = np.argwhere(wrong)[0]
        raise TableError(
            f"Column {quote(space.names[j])}, row {row + 1}: an interval needs both ends or neither, and its upper end "
            "must not be below its lower."
        )
