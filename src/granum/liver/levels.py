"""Between laboratory units and the levels of the CDS pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from granum.models.boxes import BoxSet
from granum.models.conditions import Between, Values, level_names
from granum.models.rules import Rule, RuleSet
from granum.tables.encoder import Cells, Encoder

QUANTILES = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Scale:
    """Each column's `knots` are values, their places from 0 to 1, and between those a straight line."""

    encoder: Encoder
    knots: Mapping[str, Values]
    medians: Mapping[str, float]

    @classmethod
    def learn(cls, encoder: Encoder, cells: Cells, by_range: bool) -> "Scale":
        knots, shares = {}, QUANTILES[::100] if by_range else QUANTILES
        for name, values in cells.columns.items():
            distinct, groups = np.unique(np.nanquantile(values, shares), return_inverse=True)
            knots[name] = np.array([distinct, np.bincount(groups, shares) / np.bincount(groups)])
        return cls(encoder, knots, {name: float(np.nanmedian(values)) for name, values in cells.columns.items()})

    def fill(self, cells: Cells) -> Cells:
        """Return the cells with the training median for each missing value."""
        filled = {name: np.nan_to_num(cells.columns[name], nan=median) for name, median in self.medians.items()}
        return Cells(cells.n_rows, filled)

    def apply(self, cells: Cells) -> Values:
        filled = self.fill(cells).columns
        return np.column_stack([np.interp(filled[name], *own) for name, own in self.knots.items()])

    def to_units(self, name: str, place: float) -> float:
        """To a hundredth or so of the column's middle half."""
        values, places = self.knots[name]
        lowest, value, highest = np.interp([0.25, place, 0.75], places, values)
        decimals = 2 - int(np.floor(np.log10(highest - lowest or np.ptp(values) or 1) + 0.5))
        return round(float(value), 0 if self.encoder[name].kind == "date" else decimals)


def state_rules(boxes: BoxSet, confidences: Values, scale: Scale, levels: int) -> RuleSet:
    """One for each box. A level stands for the values that round to it, and a column that spans all is left out."""
    names, steps, rules = level_names(levels), levels - 1, []
    fades = {name: 2 * (scale.to_units(name, 0.75) - scale.to_units(name, 0.25)) or 1.0 for name in scale.knots}
    fades = {name: float(f"{fade:.2g}") for name, fade in fades.items()}
    for corners, code, confidence in zip(
        np.rint(boxes.corners * steps).astype(int), boxes.codes, confidences, strict=True
    ):
        conditions = []
        for name, (first, last) in zip(scale.knots, corners.T.tolist(), strict=True):
            lower = scale.to_units(name, (first - 0.5) / steps) if first else -np.inf
            upper = scale.to_units(name, (last + 0.5) / steps) if last < steps else np.inf
            if first or last < steps:
                words = names[first] if first == last else f"{names[first]} to {names[last]}"
                own = Between(name, lower, upper, fades[name], words)
                at_median = own.degree(np.array([scale.medians[name]]), scale.encoder[name])[0]
                conditions.append(replace(own, unknown=round(float(at_median), 2)))
        name = next(iter(scale.knots))
        always = Between(name, scale.to_units(name, 0) - fades[name], np.inf, fades[name], f"{names[0]} to {names[-1]}")
        rules.append(Rule(tuple(conditions) or (always,), int(code) - 1, 1.0, round(float(confidence), 2)))
    return RuleSet(tuple(rules), (0.0,) * len(boxes.target.labels), boxes.target, scale.encoder, decision="best")


def never_clearing(rules: RuleSet, ill: list[int]) -> RuleSet:
    """Return the rules with a missing value meeting each condition of the `ill` classes, and none of the others."""

    def lean(rule: Rule) -> Rule:
        conditions = (condition for condition in rule.conditions if isinstance(condition, Between))
        return replace(rule, conditions=tuple(replace(part, unknown=float(rule.outcome in ill)) for part in conditions))

    return replace(rules, rules=tuple(map(lean, rules)))
