"""Each column's net effect on the scores of a `RuleSet`: its partial dependence, which for such rules is exact."""

from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from granum.messages import InputError, TableError
from granum.models.aggregation import SUM
from granum.models.conditions import Condition, Values, show_name
from granum.models.rules import RuleSet
from granum.models.text import WIDTH, fill, marked, marked_points, point_decimals, show_outcome
from granum.tables.columns import Column

if TYPE_CHECKING:
    import polars as pl

MAX_LABEL = 44  # Letters on a line of values in the printed table.


class Contribution(NamedTuple):
    """One rule's conditions on a column. On average over the rows, they add `weight` times their degree."""

    outcome: int
    conditions: list[Condition]
    weight: float
    mean: float  # What the rule adds to the rows as they are.


@dataclass(frozen=True)
class Effect:
    """What a column adds to the scores through all the rules that read it. `cells` are its encoded values."""

    column: Column
    cells: Values
    parts: list[Contribution]

    @property
    def conditions(self) -> list[Condition]:
        return [condition for part in self.parts for condition in part.conditions]

    @property
    def outcomes(self) -> list[int]:
        return sorted({part.outcome for part in self.parts})

    @property
    def landmarks(self) -> Values:
        """The values that a table of the effect needs: every category, level or bend, and a missing value."""
        bends = {value for condition in self.conditions for value in (*condition.break_points, *condition.extent)}
        return np.array([*(range(len(self.column.categories or self.column.levels)) or sorted(bends) or [0]), np.nan])

    def at(self, values: Values) -> dict[int, Values]:
        """Return, by outcome, the points that the rows would gain on average if they all had each of these values."""
        points = {outcome: np.zeros(len(values)) for outcome in self.outcomes}
        for outcome, conditions, weight, mean in self.parts:
            points[outcome] += weight * prod(part.degree(values, self.column) for part in conditions) - mean
        return points


def find_effects(rules: RuleSet, X: Any) -> list[Effect]:
    """Return the effect of each column that the rules read, starting with the one that varies most among the rows."""
    if rules.decision is not SUM:
        raise InputError(
            "A column has a net effect only where points add up, and not in rules that compete or are averaged."
        )
    if len(rules.target.labels) == 2 and rules.scored_class is None:
        rules = rules.signed_at(1)
    cells = rules.encoder.read(X, rules.columns)
    if not cells.n_rows:
        raise TableError("The table has no rows.")
    effects = {name: Effect(rules.encoder[name], cells.columns[name], []) for name in rules.columns}
    for rule in rules:
        degrees = list(zip(rule.conditions, rules.degrees(rule, cells), strict=True))
        mean = rule.points * float(rules.firing(rule, cells).mean())
        for name in dict.fromkeys(condition.column for condition in rule.conditions):
            rest = np.mean(prod(degree for condition, degree in degrees if condition.column != name))
            conditions = [condition for condition in rule.conditions if condition.column == name]
            effects[name].parts.append(Contribution(rule.outcome, conditions, rule.points * float(rest), mean))
    return sorted(effects.values(), key=lambda effect: -sum(map(np.var, effect.at(effect.cells).values())))


def tabulate_effects(rules: RuleSet, X: Any) -> "pl.DataFrame":
    """Return the frame of `RuleSet.effects`."""
    import polars as pl

    records = []
    for effect in find_effects(rules, X):
        column, values = effect.column, effect.landmarks
        is_scale = column.kind == "number" and not all(condition.tests_missing for condition in effect.conditions)
        for outcome, points in effect.at(values).items():
            for value, gain in zip(values.tolist(), points.tolist(), strict=True):
                number = value if is_scale and not np.isnan(value) else None
                records.append((column.name, _show_value(effect, value), number, rules.target.outcomes[outcome], gain))
    schema = {"column": str, "value": str, "number": float, "outcome": str, "points": float}
    return pl.DataFrame(records, schema=schema, orient="row")


def show_effects(rules: RuleSet, X: Any) -> str:
    """Return the effects as text: a small table for each column and outcome, with a bar for each value."""
    tables = [
        (effect, outcome, points)
        for effect in find_effects(rules, X)
        for outcome, points in effect.at(effect.landmarks).items()
    ]
    largest = max((np.abs(points).max() for *_, points in tables), default=0) or 1
    reach, decimals = (WIDTH - MAX_LABEL - 14) // 2, point_decimals(rules)
    noun = "change in" if rules.target.is_numeric and rules.has_default_link else "points for"
    lines = fill(
        "The net effect of each column: the points that the rows would gain on average, if they all had this value "
        "and kept their other cells. Between two numbers it changes gradually, and past the ends hardly or not at all."
    )
    for effect, outcome, points in tables:
        lines += ["", *fill(f"{show_name(effect.column.name)}: {noun} {show_outcome(rules, outcome)}")]
        for label, gain in _label_values(rules, effect, points):
            *first, last = fill(label, "  ", 2, MAX_LABEL)
            bar = "#" * round(reach * abs(gain) / largest)
            amount = marked_points(rules, f"{gain:+z.{decimals}f}")
            lines += [*first, f"{last:{MAX_LABEL}} {amount:>10}  {bar * (gain < 0):>{reach}}|{bar * (gain > 0)}"]
    return "\n".join(lines)


def _label_values(rules: RuleSet, effect: Effect, points: Values) -> list[tuple[str, float]]:
    """Return the lines of a printed table. Categories with one effect share a line."""
    values, gains = effect.landmarks, points.tolist()
    labels = [_show_value(effect, value) or "missing" for value in values]
    if effect.column.kind == "number":
        labels = [marked(rules, effect.column.name, label, values[:-1]) for label in labels]
    if not effect.column.categories:
        return list(zip(labels, gains, strict=True))
    alike: dict[float, list[str]] = {}
    for label, gain in zip(labels[:-1], gains, strict=False):
        alike.setdefault(gain, []).append(show_name(label))
    return [*((", ".join(alike[gain]), gain) for gain in sorted(alike)), (labels[-1], gains[-1])]


def _show_value(effect: Effect, value: float) -> str | None:
    if np.isnan(value):
        return None
    if (
        effect.column.categories
        or effect.column.levels
        or not all(condition.tests_missing for condition in effect.conditions)
    ):
        return effect.column.show(value if effect.column.kind == "date" else float(f"{value:.12g}"))
    return "not missing"
