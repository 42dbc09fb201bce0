"""How strongly each of a model's rules, terms or stages bears on each row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from granum.models.conditions import Values, show_name
from granum.models.explanation import Explanation
from granum.models.interface import FittedModel, HasSchema
from granum.models.text import fill, show_class, show_probability
from granum.tables.encoder import Cells

if TYPE_CHECKING:
    import polars as pl

MAX_REASONS = 6  # In the text for one row.


@dataclass(frozen=True, eq=False, repr=False)
class StrengthExplanation(Explanation):
    """Each reason is a rule, a term or a stage, and has a strength in each row."""

    schema: HasSchema
    outputs: Values  # For each row, a number or the classes' probabilities, which are NaN for no answer.
    reasons: list[str]
    strengths: Values  # (rows, reasons)
    remark: Callable[[int], str | None] | None  # What there is to add about a row.

    @classmethod
    def of(
        cls,
        model: FittedModel,
        cells: Cells,
        outputs: Values,
        reasons: list[str],
        strengths: Values,
        remark: Any = None,
    ) -> Self:
        """Return the explanation of all these rows."""
        return cls(cells, np.arange(cells.n_rows), model.schema_, outputs, reasons, strengths, remark)

    def to_frame(self) -> "pl.DataFrame":
        """Return a polars frame with a line for each row and `reason` of some `strength`, or else a line of nulls."""
        import polars as pl

        silent = ~self.strengths.any(axis=1, keepdims=True)
        rows, places = np.nonzero(np.c_[self.strengths, silent])
        strengths = pl.Series(np.c_[self.strengths, np.full(len(self), np.nan)][rows, places], nan_to_null=True)
        lines = pl.DataFrame({"reason": pl.Series([*self.reasons, None]).gather(places), "strength": strengths})
        return self._answers(self._predictions)[rows].hstack(lines).select(pl.exclude("unknown"), "unknown")

    @property
    def _predictions(self) -> NDArray[Any]:
        classes = self.schema.target.classes
        if classes is None:
            return self.outputs
        codes = np.where(np.isnan(self.outputs[:, 0]), -1, self.outputs.argmax(axis=1))
        return np.array([*classes.tolist(), None], object)[codes]

    @property
    def _model(self) -> Any:
        return self.schema

    def _tell_row(self, row: int) -> Iterator[str]:
        target, output, strengths = self.schema.target, self.outputs[row], self.strengths[row]
        if target.is_numeric:
            answer = f"{show_name(target.name)} is {output:.5g}"
        elif np.isnan(output).any():
            answer = "no answer"
        else:
            answer = f"{show_class(target, int(output.argmax()))} ({show_probability(output.max())})"
        yield from [*fill(f"Row {self.rows[row]}: {answer}."), ""]
        places = np.argsort(-np.abs(strengths), kind="stable")[: np.count_nonzero(strengths)]
        for place in places[:MAX_REASONS]:
            yield from fill(self.reasons[place], f"{strengths[place]:8.3g}  ")
        if len(places) > MAX_REASONS:
            yield f"{'':10}and {len(places) - MAX_REASONS} weaker"
        if remark := self.remark and self.remark(row):
            yield from fill(remark)
