"""Why each row got its answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from granum.models.conditions import Values, show_name
from granum.models.rules import RuleSet, softmax
from granum.models.text import fill, justify, outcome_name, phrases, show_outcome, show_probability
from granum.tables.columns import UNSEEN, show_number
from granum.tables.encoder import Cells
from granum.tables.messages import counted

if TYPE_CHECKING:
    import polars as pl

ROWS_IN_REPR = 5


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """For each row: the rules that fired, the points that they added, and the cells that were unknown.

    `str()` tells it in words and `to_frame()` as a table. Rows are called by their position in `X`.
    """

    rules: RuleSet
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
        """A polars frame with, for each row, a line for each base and each rule that fired.

        Summing `added` by `row` and `then` gives the scores. `unknown` lists the row's unknown cells.
        """
        import polars as pl

        rules, n_bases = self.rules, len(self.rules.base)
        sources = pl.DataFrame(
            [(None, "base", outcome_name(rules, outcome), base) for outcome, base in enumerate(rules.base)]
            + [
                (n, " and ".join(phrases(rules, r)), outcome_name(rules, r.outcome), r.points)
                for n, r in enumerate(rules, 1)
            ],
            schema={"rule": int, "if": str, "then": str, "points": float},
            orient="row",
        )
        predictions = rules.decide(self._scores)
        unknown = [pl.when(pl.Series(self._is_unknown(name))).then(pl.lit(name)) for name in rules.columns]
        answers = pl.DataFrame({"row": self.rows, "prediction": predictions.tolist()}).with_columns(
            unknown=pl.concat_list(unknown or [pl.lit(None, pl.String)]).list.drop_nulls()
        )
        firings = np.vstack([np.ones((n_bases, len(self))), self._firings]).T
        rows, lines = np.nonzero(firings)
        frame = answers[rows].hstack(sources[lines]).with_columns(firing=firings[rows, lines])
        return frame.select(pl.exclude("unknown"), added=pl.col("points") * pl.col("firing"), unknown="unknown")

    @cached_property
    def _firings(self) -> Values:
        return np.array([self.rules.firing(rule, self.cells) for rule in self.rules]).reshape(-1, len(self))

    @cached_property
    def _scores(self) -> Values:
        return self.rules.score_cells(self.cells)

    def _is_unknown(self, name: str, rows: Any = slice(None)) -> Any:
        values = self.cells.columns[name][rows]
        return np.isnan(values) | ((values == UNSEEN) & (self.rules.encoder[name].kind == "category"))

    def _tell(self, most: int) -> str:
        return "\n\n".join("\n".join(self._tell_row(row)) for row in range(min(most, len(self))))

    def _tell_row(self, row: int) -> Iterator[str]:
        rules, scores, cells = self.rules, self._scores[:, row], self.cells.take(slice(row, row + 1))
        if rules.target.classes is None:
            answer = f"{show_name(rules.target.name)} is {self._show(scores[0])}"
        else:
            answer = f"{show_outcome(rules, int(scores.argmax()))} ({show_probability(softmax(scores[:, None]).max())})"
        yield from fill(f"Row {self.rows[row]}: {answer}.")

        added = self._firings[:, row] * [rule.points for rule in rules]
        for position in np.argsort(-np.abs(added), kind="stable")[: np.count_nonzero(added)]:
            rule, firing = rules.rules[position], self._firings[position, row]
            effect = (
                f"{show_outcome(rules, rule.outcome)} {'+' * bool(added[position] > 0)}{self._show(added[position])}"
            )
            yield from [
                "",
                *justify(f"Rule {position + 1}: {effect}", f"{firing:.2f} of its {show_number(rule.points)} points"),
            ]
            for condition, degree in zip(rule.conditions, rules.degrees(rule, cells), strict=True):
                text = (
                    f"{condition.describe(rules.encoder[condition.column])}: {self._show_cell(condition.column, row)}"
                )
                yield from fill(text, f"  {degree[0] + 0:.2f}  ")

        yield ""
        if not added.any():
            yield "No rule fires."
        totals = [
            f"{show_outcome(rules, outcome)} {self._show(scores[outcome])} (base {show_number(rules.base[outcome])})"
            for outcome in np.argsort(-scores, kind="stable")
        ]
        yield from fill(f"Total: {', '.join(totals)}.")
        if unknown := [show_name(name) for name in rules.columns if self._is_unknown(name, row)]:
            yield from fill(f"Unknown: {', '.join(unknown)}.")

    def _show(self, points: float) -> str:
        """Two decimals for classes, and for a number one digit more than the rules' points have."""
        if self.rules.target.classes is not None:
            return f"{points:.2f}"
        written = [np.format_float_positional(n, trim="-") for n in (*self.rules.base, *(r.points for r in self.rules))]
        return f"{points:.{1 + max(len(text.partition('.')[2]) for text in written)}f}"

    def _show_cell(self, name: str, row: int) -> str:
        value = self.cells.columns[name][row]
        if self._is_unknown(name, row):
            return "empty" if np.isnan(value) else "a new category"
        column = self.rules.encoder[name]
        return show_name(column.show(value if column.kind == "date" else float(f"{value:.12g}")))
