"""Why each row got its answer."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from granum.messages import counted
from granum.models.conditions import show_name
from granum.models.text import fill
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
    written: Mapping[str, NDArray[Any]] = field(default_factory=dict, kw_only=True)  # Columns with new categories.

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

    def values(self, row: int) -> dict[str, Any]:
        """Return the cells of the row at this position, as the model read them. A missing value is None."""
        found = {}
        for name in self._model.columns:
            column = self._model.encoder[name]
            value = (self.written[name] if name in self.written else column.decode(self.cells.columns[name]))[row]
            found[name] = None if np.isnan(self.cells.columns[name][row]) else np.array(value).tolist()
        return found

    def naming(self, X: Any) -> Self:
        """Return the explanation with the names that its new categories have in `X`, which encoded cells have lost."""
        names = [name for name, rows in self._unknown.items() if not np.isnan(self.cells.columns[name][rows]).all()]
        if not names or isinstance(X, Cells):
            return self
        wider = self._model.encoder.admitting(X, names)
        return replace(self, written={n: wider[n].decode(codes) for n, codes in wider.read(X, names).columns.items()})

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
        return self._model.encoder[name].is_unknown(self.cells.columns[name][rows])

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
        if np.isnan(value):
            return "missing"
        if self._is_unknown(name, row):
            written = self.written[name][row] if name in self.written else None
            return "a new category" if written is None else f"{show_name(written)} (a new category)"
        column = self._model.encoder[name]
        return show_name(column.show(value if column.kind == "date" else float(f"{value:.12g}")))
