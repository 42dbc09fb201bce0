"""How a table's columns become the coordinates in which distances are taken."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError
from granum.models.conditions import Values
from granum.tables.encoder import Encoder

MAX_CATEGORIES = 30  # Of one column, that get a coordinate.


@dataclass(frozen=True, eq=False)
class Features:
    """A number is one feature. A category column has a 0 or 1 for each of its `levels`, the codes of its commonest.

    A coordinate is `(feature - origin) / span`.
    """

    encoder: Encoder
    levels: Mapping[str, NDArray[np.int64]]
    origin: Values
    span: Values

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
    def scale(self) -> Values:
        """As the kernels take it."""
        return np.array([self.origin, 1 / self.span])

    def expand(self, matrix: Values) -> Values:
        """From encoded rows, laid out as the training table was, to features. A new category is a gap."""
        if not self.levels and len(self.sources) == matrix.shape[1]:
            return np.require(matrix, requirements=["C", "W"])
        block = matrix.take(self.sources, axis=1)
        for name, levels in self.levels.items():
            codes = matrix[:, [self.encoder.positions[name]]]
            block[:, self.of(name)] = np.where(codes >= 0, codes == levels, np.nan)
        return block

    def coordinates(self, matrix: Values) -> Values:
        return (self.expand(matrix) - self.origin) / self.span

    def collapse(self, coordinates: Values) -> Values:
        """The reverse of `coordinates`. A category column gets the category with the highest share."""
        features = self.origin + coordinates * self.span
        matrix = np.full((len(features), len(self.encoder.columns)), np.nan)
        matrix[:, self.sources] = features
        for name, levels in self.levels.items():
            matrix[:, self.encoder.positions[name]] = levels[features[:, self.of(name)].argmax(axis=1)]
        return matrix

    def of(self, name: str) -> slice:
        """A column's features."""
        position = self.encoder.positions[name]
        return slice(*np.searchsorted(self.sources, [position, position + 1]))


def unscaled_features(encoder: Encoder, matrix: Values, weights: Values) -> Features:
    """With the categories that are commonest in these rows."""
    levels = {}
    for column, codes in zip(encoder.columns, matrix.T, strict=True):
        if column.kind == "category":
            totals = np.bincount(codes[codes >= 0].astype(np.intp), weights[codes >= 0], len(column.categories))
            levels[column.name] = np.sort(np.argsort(-totals, kind="stable")[:MAX_CATEGORIES])
    width = len(_sources(encoder, levels))
    return Features(encoder, levels, np.zeros(width), np.ones(width))


def _sources(encoder: Encoder, levels: Mapping[str, NDArray[np.int64]]) -> NDArray[np.intp]:
    """The position in the table of each feature's column."""
    widths = [len(levels[own.name]) if own.name in levels else own.kind != "ignore" for own in encoder.columns]
    return np.repeat(np.arange(len(widths)), widths)
