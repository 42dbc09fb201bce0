"""Which rules decided each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from granum.models.aggregation import show_signed
from granum.models.conditions import Values, show_name
from granum.models.explanation import Explanation
from granum.models.rules import Rule, RuleSet
from granum.models.text import (
    fill,
    glue_brackets,
    grouped_phrases,
    justify,
    marked,
    marked_points,
    outcome_name,
    phrases,
    point_decimals,
    scored_outcomes,
    show_outcome,
    show_probability,
    show_winner,
)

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
        rules, scores = self.rules, self._scores[:, row]
        if rules.target.is_numeric:
            number = f"{rules.decide(scores[:, None])[0]:z.{point_decimals(rules)}f}"
            answer = f"{show_name(rules.target.name)} is {marked_points(rules, number)}"
        else:
            answer = show_winner(rules, scores)
        yield from fill(f"Row {self.rows[row]}: {answer}.")
        for outcome in sorted(scored_outcomes(rules), key=lambda outcome: -scores[outcome]):
            yield from ["", *self._tell_sum(row, outcome)]

        fired = [rule for rule, share in zip(rules, self._firings[:, row], strict=True) if share]
        told = {condition.column for rule in fired for condition in rule.conditions}
        if others := [self._tell_cell(name, row) for name in rules.columns if name not in told]:
            yield from ["", *fill(f"Other values: {'; '.join(others)}.", hang=2)]

    def _tell_sum(self, row: int, outcome: int) -> Iterator[str]:
        """Yield the lines of one outcome's sum: its start, the rules from the largest on, and its total."""
        rules, shares, decimals = self.rules, self._firings[:, row], point_decimals(self.rules)
        added = shares * [rule.points * (rule.outcome == outcome) for rule in rules]
        fired = np.argsort(-np.abs(added), kind="stable")[: np.count_nonzero(added)]
        start = rules.base[outcome] * (1 - rules.decision.averages * shares.sum())
        amounts = _round_to_sum(np.append(start, added[fired]), decimals)
        first, *parts, total = (
            marked_points(rules, f"{amount:+z.{decimals}f}") for amount in (*amounts, amounts.sum())
        )

        name = show_outcome(rules, outcome)
        if amounts[0] or rules.decision.prints_base(rules):
            yield from justify(f"Start for {name}", first)
        for position, part in zip(fired, parts, strict=True):
            rule, share = rules.rules[position], shares[position]
            points = marked_points(rules, show_signed(rule.points))
            yield from justify(f"Rule {position + 1}: {'all' if share == 1 else _show_degree(share)} of {points}", part)
            yield from self._tell_conditions(rule, row)
        if not rules.target.is_numeric:
            name += f", whose probability is {show_probability(rules.link.inverse(self._scores[:, row])[outcome])}"
        yield from justify(f"Total for {name}", total)
        if rules.answer_range and (answer := rules.decide(self._scores[:, [row]])[0]) in rules.answer_range:
            held = marked_points(rules, f"{answer:z.{decimals}f}")
            yield from justify("Held to the range of the training rows", held)

    def _tell_conditions(self, rule: Rule, row: int) -> Iterator[str]:
        for phrase, conditions in grouped_phrases(self.rules, rule):
            name = conditions[0].column
            values, column = self.cells.columns[name][row : row + 1], self.rules.encoder[name]
            degree = reduce(self.rules.decision.t_norm, (part.degree(values, column) for part in conditions))[0]
            told, said = self._tell_cell(name, row), phrase.removeprefix(f"{show_name(name)} is ")
            if conditions[0].lists_all_categories:
                yield from fill(f"{told}, which has the degree {_show_degree(degree)}", "  ", 2)
                continue
            if phrase != told and not phrase.startswith((f"{told} (not ", f"{told} (or ")):
                told += f", which {'counts as' if self._is_unknown(name, row) else 'is'} {glue_brackets(said)}"
            yield from fill(told + f" to degree {_show_degree(degree)}" * bool(degree < 1), "  ", 2)

    def _tell_cell(self, name: str, row: int) -> str:
        text = self._show_cell(name, row)
        if self.rules.encoder[name].kind == "number":
            text = marked(self.rules, name, text, [self.cells.columns[name][row]])
        return f"{show_name(name)} is {text}"


def _show_degree(degree: float) -> str:
    """Return a degree with three digits, or with more if it would otherwise read as 1."""
    return f"{degree:.{3 if degree < 0.9995 else 6}g}"


def _round_to_sum(amounts: Values, decimals: int) -> Values:
    """Return the amounts rounded up or down so that they add up to their rounded sum (by largest remainder)."""
    scaled = amounts * 10.0**decimals
    rounded = np.floor(scaled)
    rounded[np.argsort(rounded - scaled, kind="stable")[: int(round(scaled.sum()) - rounded.sum())]] += 1
    return rounded / 10.0**decimals
