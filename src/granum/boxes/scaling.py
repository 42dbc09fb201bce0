"""From tables to samples: choosing a `Space` for a training table, and placing any table's rows in it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.boxes.kernels.scaling import rescale, summarise
from granum.boxes.kernels.store import Samples
from granum.messages import InputError, TableError, quote
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.models.space import EMPTY_CELL, FIRST_CATEGORY, Space
from granum.tables.encoder import Encoded, Encoder

MAX_MIXED_CATEGORIES = 1000
SMOOTHING = 10  # Rows' worth of the overall class shares, added to each category's.


def choose_space(
    data: Encoded, labels: NDArray[np.int64], further: list[Values], feature_range: Any, keep_gaps: bool, mixed: bool
) -> Space:
    """`further` are rows of the table's width, such as upper ends, that the range should include."""
    encoder = data.encoder
    categorical = [column.name for column in encoder.columns if column.kind == "category"]
    at = [
        j
        for j, column in enumerate(encoder.columns)
        if column.kind != "ignore" and not (mixed and column.kind == "category")
    ]
    names = tuple(encoder.columns[j].name for j in at)
    if mixed:
        _refuse_crowds(encoder, categorical)
    width = len(encoder.columns)
    lowest, highest, sums, counts = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width), np.zeros(width)
    for matrix in (data.matrix, *further):
        summarise(_as_kernels_want(matrix), lowest, highest, sums, counts)
    lowest[counts == 0] = highest[counts == 0] = 0
    means = (sums / np.maximum(counts, 1))[at]
    origin, span = (
        (lowest[at], (highest - lowest)[at]) if feature_range is None else _read_range(feature_range, at, width)
    )
    span = np.where(span > 0, span, np.maximum(np.abs(origin), 1))

    positions = {}
    for name in [] if mixed else categorical:
        codes = data.matrix[:, encoder.positions[name]]
        positions[name], j = _order_categories(codes, labels, len(encoder[name].categories)), names.index(name)
        origin[j], span[j], means[j] = 0, 1, 0.5
    fills = np.full(len(at), np.nan) if keep_gaps else (means - origin) / span
    return Space(encoder, names, origin, span, fills, positions, tuple(categorical) if mixed else ())


def with_new_categories(boxes: BoxSet, encoder: Encoder) -> BoxSet:
    """For an encoder that has further categories, each of which is far from all others."""
    old, mixed = boxes.space, boxes.mixed
    positions = {
        name: np.append(own, own.max(initial=0) + 1 + np.arange(len(encoder[name].categories) - len(own)))
        for name, own in old.positions.items()
    }
    space = replace(old, encoder=encoder, positions=positions)
    if mixed is None:
        return replace(boxes, space=space)
    _refuse_crowds(encoder, old.mixed)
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
    """With these slopes, and without the features whose slope is 0."""
    kept = np.flatnonzero(slopes)
    space = narrow_space(start.space, kept)
    cores = start.cores[:, :, kept] if start.cores.shape[2] else start.cores
    start = replace(start, space=space, slopes=slopes[kept], corners=start.corners[:, :, kept], cores=cores)
    return start, samples._replace(corners=np.ascontiguousarray(samples.corners[:, :, kept]))


def narrow_space(space: Space, kept: NDArray[np.intp]) -> Space:
    names = tuple(space.names[j] for j in kept)
    positions = {name: own for name, own in space.positions.items() if name in names}
    return Space(space.encoder, names, space.origin[kept], space.span[kept], space.fills[kept], positions)


def as_samples(boxes: BoxSet) -> Samples:
    """Boxes as interval rows, each with the weight of those that it holds."""
    parts: Any = boxes.corners, np.zeros((len(boxes), 0), np.int64), boxes.codes, boxes.counts, boxes.cores
    return Samples._make(map(np.array, parts))


def transform(space: Space, X: Any, upper: Any = None, reader: str = "the model") -> Samples:
    """The rows of a table, or the intervals between two tables, without labels."""
    matrices = [
        space.encoder.read_matrix(table, space.columns, reader) for table in ([X] if upper is None else [X, upper])
    ]
    return transform_matrices(space, matrices)


def transform_matrices(space: Space, matrices: list[Values]) -> Samples:
    """As `transform`, for encoded cells in the order of `space.columns`."""
    (n_rows, _), n_features = matrices[0].shape, len(space.names)
    if len(matrices[-1]) != n_rows:
        raise TableError(f"X has {n_rows:,} rows, but upper has {len(matrices[-1]):,}.")
    corners = np.empty((n_rows, len(matrices), n_features))
    for side, matrix in enumerate(matrices):
        matrix = matrix[:, :n_features].copy() if space.positions else matrix[:, :n_features]
        for name, positions in space.positions.items():
            j = space.names.index(name)
            matrix[:, j] = np.append(positions, np.nan)[np.fmax(matrix[:, j], -1).astype(np.intp)]
        rescale(_as_kernels_want(matrix), space.origin, space.span, space.fills, side, corners)
    if len(matrices) == 2:
        _check_intervals(corners, space)
    categories = np.empty((n_rows, 0), np.int64)
    if space.mixed:
        codes = np.nan_to_num(matrices[0][:, n_features:] + FIRST_CATEGORY, nan=EMPTY_CELL)
        categories = np.ascontiguousarray(codes + space.starts[:-1], np.int64)
    return Samples(corners, categories, np.zeros(0, np.int64), np.zeros(0), np.zeros((0, 2, 0)))


def _refuse_crowds(encoder: Encoder, names: Sequence[str]) -> None:
    for name in names:
        if len(encoder[name].categories) > MAX_MIXED_CATEGORIES:
            raise TableError(
                f"Column {quote(name)} has more than {MAX_MIXED_CATEGORIES:,} categories, which is the limit of the "
                "mixed-data learners. Leave it out, or use HyperboxClassifier."
            )


def _as_kernels_want(matrix: Values) -> Values:
    """Read-only and in C order, since each other kind of array would be compiled for again."""
    view = np.ascontiguousarray(matrix).view()
    view.flags.writeable = False
    return view


def _read_range(feature_range: Any, at: list[int], width: int) -> tuple[Values, Values]:
    try:
        lowest, highest = (np.broadcast_to(np.asarray(end, np.float64), width)[at] for end in feature_range)
    except (TypeError, ValueError) as error:
        raise InputError("feature_range is (lowest, highest), each one number or one for every column.") from error
    if not (np.isfinite(highest - lowest) & (highest >= lowest)).all() or (len(at) and (highest == lowest).all()):
        raise InputError("feature_range must be finite, and rise from its first end to its second.")
    return lowest, highest - lowest


def _check_intervals(corners: Values, space: Space) -> None:
    wrong = (corners[:, 0] > corners[:, 1]) | (np.isnan(corners[:, 0]) != np.isnan(corners[:, 1]))
    if wrong.any():
        row, j = np.argwhere(wrong)[0]
        raise TableError(
            f"Column {quote(space.names[j])}, row {row + 1}: an interval needs both ends or neither, and its upper end "
            "must not be below its lower."
        )


def _order_categories(codes: Values, labels: NDArray[np.int64], n_categories: int) -> Values:
    """A position from 0 to 1 for each category, such that those with like shares of the classes lie together."""
    known, n_labels = codes >= 0, int(labels.max()) + 1
    tallies = np.bincount(codes[known].astype(np.intp) * n_labels + labels[known], minlength=n_categories * n_labels)
    tallies = tallies.reshape(n_categories, n_labels)[:, 1:]
    sizes, overall = tallies.sum(axis=1, keepdims=True), tallies.sum(axis=0) / max(int(tallies.sum()), 1)
    leanings = (tallies - sizes * overall) / (sizes + SMOOTHING)
    along = np.zeros(n_categories)
    if leanings.any():
        direction = np.linalg.eigh(leanings.T @ (leanings * sizes))[1][:, -1]
        along = leanings @ direction * np.sign(direction[np.flatnonzero(np.abs(direction) > 1e-6)[0]])
        along = ((along - along.min()) / (np.ptp(along) or 1)).round(9)
    ranks = np.argsort(np.argsort(along, kind="stable")) / max(n_categories - 1, 1)
    return (along + ranks) / 2 if along.any() else ranks  # The ranks keep different categories apart.
