"""Which rules decided each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from granum.models.conditions import Values, show_condition, show_name
from granum.models.explanation import Explanation
from granum.models.rules import RuleSet
from granum.models.text import fill, justify, outcome_name, phrases, show_outcome, show_winner
from granum.tables.columns import show_number

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class RuleExplanation(Explanation):
    """For each row, the rules that fired and the points that they added."""

    rules: RuleSet

    def to_frame(self) -> "pl.DataFrame":
        """Return a polars frame with, for each row, a line for each base and each rule that fired.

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
        answers = self._answers(rules.decide(self._scores))
        bases = np.ones((n_bases, len(self))) - rules.decision.averages * self._firings.sum(axis=0)
        firings = np.vstack([bases, self._firings]).T
        rows, lines = np.nonzero(firings)
        frame = answers[rows].hstack(sources[lines]).with_columns(firing=firings[rows, lines])
        return frame.select(pl.exclude("unknown"), added=pl.col("points") * pl.col("firing"), unknown="unknown")

    @cached_property
    def _firings(self) -> Values:
        return self.rules.shares(self.cells)

    @property
    def _model(self) -> RuleSet:
        return self.rules

    @cached_property
    def _scores(self) -> Values:
        return self.rules.score_cells(self.cells)

    def _tell_row(self, row: int) -> Iterator[str]:
        rules, scores, cells = self.rules, self._scores[:, row], self.cells.take(slice(row, row + 1))
        if rules.target.is_numeric:
            answer = f"{show_name(rules.target.name)} is {self._show(rules.decide(scores[:, None])[0])}"
        else:
            answer = show_winner(rules, scores)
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
                phrase = show_condition(condition, rules.encoder[condition.column])
                yield from fill(f"{phrase}: {self._show_cell(condition.column, row)}", f"  {degree[0] + 0:.2f}  ")

        yield ""
        if not added.any():
            yield "No rule fires."
        totals = [
            f"{show_outcome(rules, outcome)} {self._show(scores[outcome])} (base {show_number(rules.base[outcome])})"
            for outcome in np.argsort(-scores, kind="stable")
        ]
        yield from fill(f"Total: {', '.join(totals)}.")

    def _show(self, points: float) -> str:
        """Return points with two decimals for classes, and for a number one digit more than the rules' points have."""
        if not self.rules.target.is_numeric:
            return f"{points:.2f}"
        written = [np.format_float_positional(n, trim="-") for n in (*self.rules.base, *(r.points for r in self.rules))]
        return f"{points:.{1 + max(len(text.partition('.')[2]) for text in written)}f}"
