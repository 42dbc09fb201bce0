"""Scaling by quantiles or by the range, with the median for a missing value. The liver pipeline uses it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from granum.preprocessing.categories import Floats
from granum.tables.encoder import Cells, Encoder

QUANTILES = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Scale:
    """Each column's `knots` are values and their places from 0 to 1. Between those, the scale is a straight line."""

    encoder: Encoder
    knots: Mapping[str, Floats]
    medians: Mapping[str, float]

    @classmethod
    def learn(cls, encoder: Encoder, cells: Cells, by_range: bool) -> "Scale":
        """Return the scale of these training cells."""
        knots, shares = {}, QUANTILES[::100] if by_range else QUANTILES
        for name, values in cells.columns.items():
            distinct, groups = np.unique(np.nanquantile(values, shares), return_inverse=True)
            knots[name] = np.array([distinct, np.bincount(groups, shares) / np.bincount(groups)])
        return cls(encoder, knots, {name: float(np.nanmedian(values)) for name, values in cells.columns.items()})

    def fill(self, cells: Cells) -> Cells:
        """Return the cells with the training median for each missing value."""
        filled = {name: np.nan_to_num(cells.columns[name], nan=median) for name, median in self.medians.items()}
        return Cells(cells.n_rows, filled)

    def transform(self, cells: Cells) -> Floats:
        """Return the filled cells' places from 0 to 1, as (rows, columns)."""
        filled = self.fill(cells).columns
        return np.column_stack([np.interp(filled[name], *knots) for name, knots in self.knots.items()])

    def to_units(self, name: str, place: float) -> float:
        """Return a column's value at a place, rounded to a hundredth or so of its middle half."""
        values, places = self.knots[name]
        lowest, value, highest = np.interp([0.25, place, 0.75], places, values)
        decimals = 2 - int(np.floor(np.log10(highest - lowest or np.ptp(values) or 1) + 0.5))
        return round(float(value), decimals if self.encoder[name].kind == "number" else 0)
