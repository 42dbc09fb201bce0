"""How a model does within each value of a column, such as a sex or a site."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.messages import TableError
from granum.models.small_cells import MIN_ROWS
from granum.tables.inference import type_column
from granum.tables.table import Table

MAX_VALUES, N_BANDS = 30, 4
OTHERS, MISSING = "(other values)", "(missing)"


class Subgroups(NamedTuple):
    """A column's name, the names of its values or bands, and each row's position among those."""

    column: str
    names: list[str]
    codes: NDArray[np.intp]

    @classmethod
    def read(cls, table: Table, position: int) -> "Subgroups":
        """A number or date of more than a few values is cut at its quartiles, each in the band below it."""
        try:
            column, values = type_column(table, position)
        except TableError:
            column, values = type_column(table, position, "category")
        distinct = np.unique(values[~np.isnan(values)])
        if column.names or len(distinct) <= 3 * N_BANDS:
            names, codes = list(map(column.show, distinct)), np.searchsorted(distinct, values)
        else:
            cuts = np.unique(np.nanquantile(values, np.arange(1, N_BANDS) / N_BANDS, method="lower"))
            cuts = cuts if column.kind != "number" else np.unique([float(f"{cut:.4g}") for cut in cuts])
            ends = list(map(column.show, cuts))
            names = [f"up to {ends[0]}", *(f"{a} to {b}" for a, b in pairwise(ends))]
            names, codes = [*names, f"over {ends[-1]}"], np.searchsorted(cuts, values)
        return cls(column.name, [*names, MISSING], np.where(np.isnan(values), len(names), codes))

    def cells(self, rows: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
        """Return, by name, which of these rows each value has. Rare values are pooled, and their names not given."""
        codes = self.codes[rows]
        counts = np.bincount(codes, minlength=len(self.names))
        shown = np.sort([code for code in np.argsort(-counts, kind="stable")[:MAX_VALUES] if counts[code] >= MIN_ROWS])
        rest = ~np.isin(codes, shown)
        return {self.names[code]: codes == code for code in shown} | ({OTHERS: rest} if rest.any() else {})
