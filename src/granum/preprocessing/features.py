"""Coordinates in which distances are taken, with an indicator for each common category. Maps and graphs use them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError
from granum.preprocessing.categories import Floats, count_categories, find_commonest
from granum.tables.encoder import Encoder

MAX_CATEGORIES = 30  # Of one column, that get a coordinate.
TAIL, REACH = 0.01, 2  # A robust range ends within this many times the range of all but the tails.
SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Features:
    """A number is one feature. A category column has a 0 or 1 for each of its `levels`, the codes of its commonest.

    A coordinate is `(feature - origin) / span`.
    """

    encoder: Encoder
    levels: Mapping[str, NDArray[np.int64]]
    origin: Floats
    span: Floats

    def __post_init__(self) -> None:
        if not self.origin.shape == self.span.shape == self.sources.shape or not (self.span > 0).all():
            raise InputError("Each feature needs an origin and a positive span.")

    @cached_property
    def columns(self) -> list[str]:
        return self.encoder.used

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        return _sources(self.encoder, self.levels)

    @cached_property
    def scale(self) -> Floats:
        """These are the origins and the inverse spans, as the kernels take them."""
        return np.array([self.origin, 1 / self.span])

    def expand(self, matrix: Floats) -> Floats:
        """Return the features of encoded rows that are laid out as the training table was. A new category is NaN."""
        if not self.levels and len(self.sources) == matrix.shape[1]:
            return np.require(matrix, requirements=["C", "W"])
        block = matrix.take(self.sources, axis=1)
        for name, levels in self.levels.items():
            codes = matrix[:, [self.encoder.positions[name]]]
            block[:, self.of(name)] = np.where(codes >= 0, codes == levels, np.nan)
        return block

    def coordinates(self, matrix: Floats) -> Floats:
        """Return the scaled features of encoded rows."""
        return (self.expand(matrix) - self.origin) / self.span

    def collapse(self, coordinates: Floats) -> Floats:
        """Return encoded rows for these coordinates. A category column gets the category with the highest share."""
        features = self.origin + coordinates * self.span
        matrix = np.full((len(features), len(self.encoder.columns)), np.nan)
        matrix[:, self.sources] = features
        for name, levels in self.levels.items():
            matrix[:, self.encoder.positions[name]] = levels[features[:, self.of(name)].argmax(axis=1)]
        return matrix

    def of(self, name: str) -> slice:
        """Return the positions of a column's features."""
        position = self.encoder.positions[name]
        return slice(*np.searchsorted(self.sources, [position, position + 1]))


def unscaled_features(encoder: Encoder, matrix: Floats, weights: Floats) -> Features:
    """Return the features as they are, with the categories that are commonest in these rows."""
    levels = {}
    for column, codes in zip(encoder.columns, matrix.T, strict=True):
        if column.kind == "category":
            totals = count_categories(codes, len(column.categories), weights)
            levels[column.name] = np.sort(find_commonest(totals, MAX_CATEGORIES))
    width = len(_sources(encoder, levels))
    return Features(encoder, levels, np.zeros(width), np.ones(width))


def robust_features(encoder: Encoder, matrix: Floats, max_categories: int) -> Features:
    """Return features that scale each number's range to [0, 1], but so that a wild value does not crush the others."""
    levels, ranges = {}, np.tile([[0.0], [1.0]], len(encoder.columns))
    for j, (column, values) in enumerate(zip(encoder.columns, matrix.T, strict=True)):
        if column.kind == "category":
            levels[column.name] = find_commonest(count_categories(values, 1), max_categories)
        elif len(known := values[~np.isnan(values)]):
            ranges[:, j] = _robust_range(known)
    return Features(encoder, levels, *ranges[:, _sources(encoder, levels)])


def _robust_range(known: Floats) -> tuple[float, float]:
    """Return the origin and the span of these values."""
    some = np.sort(known[:SAMPLE_ROWS])
    tail = int(np.ceil(TAIL * len(some))) if len(some) >= 20 else 0
    low, high = some[tail], some[-1 - tail]
    margin = REACH * (high - low) or np.inf
    lowest, highest = max(known.min(), low - margin), min(known.max(), high + margin)
    return lowest, highest - lowest or max(abs(lowest), 1.0)


def _sources(encoder: Encoder, levels: Mapping[str, NDArray[np.int64]]) -> NDArray[np.intp]:
    """Return the position in the table of each feature's column."""
    widths = [len(levels[name]) if name in levels else encoder[name].kind != "ignore" for name in encoder.positions]
    return np.repeat(np.arange(len(widths)), widths)
