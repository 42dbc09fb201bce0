"""Between laboratory units and the levels of the CDS pipeline."""

from dataclasses import replace

import numpy as np

from granum.models.aggregation import BEST
from granum.models.boxes import BoxSet
from granum.models.conditions import Between, Values, level_names
from granum.models.rules import Rule, RuleSet
from granum.preprocessing.quantiles import Scale


def state_rules(boxes: BoxSet, confidences: Values, scale: Scale, levels: int) -> RuleSet:
    """Return a rule for each box.

    A level stands for the values that round to it, and a column that spans all is left out.
    """
    names, steps, rules = level_names(levels), levels - 1, []
    fades = {name: 2 * (scale.to_units(name, 0.75) - scale.to_units(name, 0.25)) or 1.0 for name in scale.knots}
    fades = {name: float(f"{fade:.2g}") for name, fade in fades.items()}
    rounded = np.rint(boxes.corners * steps).astype(int)
    for corners, code, confidence in zip(rounded, boxes.codes, confidences, strict=True):
        conditions = []
        for name, (first, last) in zip(scale.knots, corners.T.tolist(), strict=True):
            lower = scale.to_units(name, (first - 0.5) / steps) if first else -np.inf
            upper = scale.to_units(name, (last + 0.5) / steps) if last < steps else np.inf
            if first or last < steps:
                words = names[first] if first == last else f"{names[first]} to {names[last]}"
                band = Between(name, lower, upper, fades[name], words)
                at_median = band.degree(np.array([scale.medians[name]]), scale.encoder[name])[0]
                conditions.append(replace(band, unknown=round(float(at_median), 2)))
        name = next(iter(scale.knots))
        always = Between(name, scale.to_units(name, 0) - fades[name], np.inf, fades[name], f"{names[0]} to {names[-1]}")
        rules.append(Rule(tuple(conditions) or (always,), int(code) - 1, 1.0, round(float(confidence), 2)))
    return RuleSet(tuple(rules), (0.0,) * len(boxes.target.labels), boxes.target, scale.encoder, decision=BEST)


def never_clearing(rules: RuleSet, ill: list[int]) -> RuleSet:
    """Return the rules with a missing value meeting each condition of the `ill` classes, and none of the others."""

    def lean(rule: Rule) -> Rule:
        conditions = (condition for condition in rule.conditions if isinstance(condition, Between))
        return replace(rule, conditions=tuple(replace(part, unknown=float(rule.outcome in ill)) for part in conditions))

    return replace(rules, rules=tuple(map(lean, rules)))
