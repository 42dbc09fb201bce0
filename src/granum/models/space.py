"""How a table's columns become the scaled features that boxes live in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError
from granum.models.conditions import Values
from granum.tables.encoder import Encoder

EMPTY_CELL, NEW_CATEGORY, FIRST_CATEGORY = range(3)  # The values of a feature in a mixed box, from its `starts`.


@dataclass(frozen=True, eq=False)
class Space:
    """Feature j is `(column - origin[j]) / span[j]`, for the column `names[j]`.

    A categorical column first becomes its categories' `positions`, unless it is one of the `mixed` columns, which
    boxes hold as categories.
    """

    encoder: Encoder
    names: tuple[str, ...]
    origin: Values
    span: Values
    fills: Values  # What stands for a gap, once scaled. NaN keeps it a gap.
    positions: Mapping[str, Values] = field(default_factory=dict)
    mixed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if (
            not self.origin.shape == self.span.shape == self.fills.shape == (len(self.names),)
            or not (self.span > 0).all()
        ):
            raise InputError("Each feature needs an origin, a fill and a positive span.")
        if any(np.size(self.positions.get(name, ())) != len(self.encoder[name].categories) for name in self.names):
            raise InputError("Each category needs a position.")

    @property
    def columns(self) -> list[str]:
        return [*self.names, *self.mixed]

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Where each mixed column's values begin, when those of all are numbered in one run."""
        return np.cumsum([0, *(FIRST_CATEGORY + len(self.encoder[name].categories) for name in self.mixed)])

    def to_units(self, scaled: Values) -> Values:
        """Back from features, along the last axis. The last digits that scaling disturbed are rounded away."""
        values = self.origin + scaled * self.span
        shift = 10.0 ** np.clip(13 - np.ceil(np.log10(np.abs(self.origin) + self.span)), 0, 22)
        untouched = ((self.origin == 0) & (self.span == 1)) | (shift == 1) | (shift == 1e22)
        return np.where(untouched, values, np.rint(values * shift) / shift)
