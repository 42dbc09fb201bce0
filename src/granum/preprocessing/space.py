"""One scaled feature for each column, with categories on a line. Boxes and neuro-fuzzy networks live in this space."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError, TableError, quote
from granum.preprocessing.categories import Floats, look_up, order_categories
from granum.tables.encoder import Encoded, Encoder

EMPTY_CELL, NEW_CATEGORY, FIRST_CATEGORY = range(3)  # The values of a feature in a mixed box, from its `starts`.
MAX_MIXED_CATEGORIES = 1000


@dataclass(frozen=True, eq=False)
class Space:
    """Feature j is `(column - origin[j]) / span[j]`, for the column `names[j]`.

    A categorical column first becomes its categories' `positions`, unless it is one of the `mixed` columns, which
    boxes hold as categories.
    """

    encoder: Encoder
    names: tuple[str, ...]
    origin: Floats
    span: Floats
    fills: Floats  # What stands for a missing value, once scaled. NaN keeps it missing.
    positions: Mapping[str, Floats] = field(default_factory=dict)
    mixed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        matching = self.origin.shape == self.span.shape == self.fills.shape == (len(self.names),)
        if not matching or not (self.span > 0).all():
            raise InputError("Each feature needs an origin, a fill and a positive span.")
        if any(np.size(self.positions.get(name, ())) != len(self.encoder[name].categories) for name in self.names):
            raise InputError("Each category needs a position.")
        for name in self.mixed:
            if len(self.encoder[name].categories) > MAX_MIXED_CATEGORIES:
                raise TableError(
                    f"Column {quote(name)} has more than {MAX_MIXED_CATEGORIES:,} categories, which is the limit of "
                    "the mixed-data learners. Leave it out, or use HyperboxClassifier."
                )

    @property
    def columns(self) -> list[str]:
        return [*self.names, *self.mixed]

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """This is where each mixed column's values begin, when those of all are numbered in one run."""
        return np.cumsum([0, *(FIRST_CATEGORY + len(self.encoder[name].categories) for name in self.mixed)])

    def transform(self, matrices: Sequence[Floats]) -> Floats:
        """Return the features of encoded rows in the order of `columns`, as (rows, matrices, features)."""
        from granum.preprocessing.kernels import rescale  # Opening a model file must not wait for Numba.

        n_features = len(self.names)
        scaled = np.empty((len(matrices[0]), len(matrices), n_features))
        for side, matrix in enumerate(matrices):
            matrix = matrix[:, :n_features].copy() if self.positions else matrix[:, :n_features]
            for name, positions in self.positions.items():
                j = self.names.index(name)
                matrix[:, j] = look_up(positions, matrix[:, j])
            rescale(_as_kernels_want(matrix), self.origin, self.span, self.fills, side, scaled)
        return scaled

    def to_units(self, scaled: Floats) -> Floats:
        """Return features, along the last axis, in the table's units. Digits that scaling disturbed are rounded."""
        values = self.origin + scaled * self.span
        shift = 10.0 ** np.clip(13 - np.ceil(np.log10(np.abs(self.origin) + self.span)), 0, 22)
        untouched = ((self.origin == 0) & (self.span == 1)) | (shift == 1) | (shift == 1e22)
        return np.where(untouched, values, np.rint(values * shift) / shift)

    def scaled_positions(self, j: int) -> Floats:
        """Return the value of feature j for each of its column's categories."""
        return (self.positions[self.names[j]] - self.origin[j]) / self.span[j]


def choose_space(
    data: Encoded, labels: NDArray[np.int64], further: list[Floats], feature_range: Any, keep_missing: bool, mixed: bool
) -> Space:
    """Return the space that scales each column by its range, or by `feature_range`.

    `further` are rows of the table's width, such as upper ends, that the range should include.
    """
    from granum.preprocessing.kernels import summarise

    encoder, width = data.encoder, len(data.encoder.columns)
    categorical = [column.name for column in encoder.columns if column.kind == "category"]
    names = tuple(name for name in encoder.used if not (mixed and encoder[name].kind == "category"))
    at = [encoder.positions[name] for name in names]
    lowest, highest, sums, counts = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width), np.zeros(width)
    for matrix in (data.matrix, *further):
        summarise(_as_kernels_want(matrix), lowest, highest, sums, counts)
    lowest[counts == 0] = highest[counts == 0] = 0
    means = (sums / np.maximum(counts, 1))[at]
    origin, top = (lowest[at], highest[at]) if feature_range is None else _read_range(feature_range, at, width)
    span = np.where(top > origin, top - origin, np.maximum(np.abs(origin), 1))

    positions = {}
    for name in [] if mixed else categorical:
        codes = data.matrix[:, encoder.positions[name]]
        positions[name], j = order_categories(codes, labels, len(encoder[name].categories)), names.index(name)
        origin[j], span[j], means[j] = 0, 1, 0.5
    fills = np.full(len(at), np.nan) if keep_missing else (means - origin) / span
    return Space(encoder, names, origin, span, fills, positions, tuple(categorical) if mixed else ())


def standard_space(data: Encoded, labels: NDArray[np.int64], weights: Floats) -> Space:
    """Return the space in which each feature has a weighted mean of 0 and a deviation of 1. A missing value is 0."""
    space = choose_space(data, labels, [], None, False, False)
    scaled = space.transform([data.encoder.select(data.matrix, space.columns)])[:, 0]
    means = np.average(scaled, axis=0, weights=weights)
    deviations = np.sqrt(np.average(np.square(scaled - means), axis=0, weights=weights))
    deviations[deviations < 1e-12] = 1
    origin = space.origin + means * space.span
    return replace(space, origin=origin, span=space.span * deviations, fills=np.zeros(len(origin)))


def _as_kernels_want(matrix: Floats) -> Floats:
    """Return the matrix read-only and in C order, since each other kind of array would be compiled for again."""
    view = np.ascontiguousarray(matrix).view()
    view.flags.writeable = False
    return view


def _read_range(feature_range: Any, at: list[int], width: int) -> tuple[Floats, Floats]:
    try:
        lowest, highest = (np.broadcast_to(np.asarray(end, np.float64), width)[at] for end in feature_range)
    except (TypeError, ValueError) as error:
        raise InputError("feature_range is (lowest, highest), each one number or one for every column.") from error
    if not (np.isfinite(highest - lowest) & (highest >= lowest)).all() or (len(at) and (highest == lowest).all()):
        raise InputError("feature_range must be finite, and rise from its first end to its second.")
    return lowest, highest
