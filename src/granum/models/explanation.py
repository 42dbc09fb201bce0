"""Why each row got its answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import counted
from granum.models.conditions import show_name
from granum.models.text import fill
from granum.tables.columns import UNSEEN
from granum.tables.encoder import Cells

if TYPE_CHECKING:
    import polars as pl

ROWS_IN_REPR = 5


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """This tells for each row which rules or boxes decided it, by how much, and which cells were unknown.

    `str()` tells it in words and `to_frame()` as a table. Rows are called by their position in `X`.

    Examples
    --------
    >>> from granum import OnlineGFMM
    >>> model = OnlineGFMM(0.3).fit([[20], [25], [60], [70]], ["young", "young", "old", "old"])
    >>> model.explain([[30]]).to_frame()["membership"].round(2).to_list()
    [0.4, 0.9]
    """

    cells: Cells
    rows: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.rows)

    def __str__(self) -> str:
        return self._tell(len(self))

    def __repr__(self) -> str:
        more = len(self) - ROWS_IN_REPR
        return self._tell(ROWS_IN_REPR) + (f"\n\n... and {counted(more, 'more row')}" if more > 0 else "")

    def to_frame(self) -> "pl.DataFrame":
        """Return a polars frame with a line for each row and each rule or box that bears on it."""
        raise NotImplementedError

    @property
    def _model(self) -> Any:
        """This has the model's columns and encoder."""
        raise NotImplementedError

    def _tell_row(self, row: int) -> Iterator[str]:
        raise NotImplementedError

    def _answers(self, predictions: NDArray[Any]) -> "pl.DataFrame":
        import polars as pl

        unknown = [pl.when(pl.Series(rows)).then(pl.lit(name)) for name, rows in self._unknown.items()]
        answers = pl.DataFrame({"row": self.rows, "prediction": predictions.tolist()}, strict=False)
        return answers.with_columns(unknown=pl.concat_list(unknown or [pl.lit(None, pl.String)]).list.drop_nulls())

    def _is_unknown(self, name: str, rows: Any = slice(None)) -> Any:
        values = self.cells.columns[name][rows]
        return np.isnan(values) | ((values == UNSEEN) & (self._model.encoder[name].kind == "category"))

    @cached_property
    def _unknown(self) -> dict[str, NDArray[np.bool_]]:
        """This marks the unknown cells of each column that has any."""
        return {name: rows for name in self._model.columns if (rows := self._is_unknown(name)).any()}

    def _tell(self, most: int) -> str:
        told = []
        for row in range(min(most, len(self))):
            unknown = [show_name(name) for name, rows in self._unknown.items() if rows[row]]
            told.append(
                "\n".join([*self._tell_row(row), *(fill(f"Unknown: {', '.join(unknown)}.") if unknown else [])])
            )
        return "\n\n".join(told)

    def _show_cell(self, name: str, row: int) -> str:
        value = self.cells.columns[name][row]
        if self._is_unknown(name, row):
            return "empty" if np.isnan(value) else "a new category"
        column = self._model.encoder[name]
        return show_name(column.show(value if column.kind == "date" else float(f"{value:.12g}")))
