"""Columns that may only raise, or only lower, the answer.

A product of degrees moves with a column as its condition on that column does. So a model is monotonic if the points of
each rule have the right sign, and that is all that the learner and `refit` must keep.
"""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from granum.messages import InputError, quote, quote_some
from granum.models.rules import Rule, RuleSet
from granum.tables.encoder import Encoder
from granum.tables.targets import Target


def read_directions(monotonic_cst: Any, encoder: Encoder, target: Target) -> dict[str, int]:
    """Return +1 or -1 by column name, from a mapping by name or position, or from a sequence for all columns."""
    if monotonic_cst is None:
        return {}
    names = list(encoder.positions)
    if not isinstance(monotonic_cst, Mapping):
        if np.shape(monotonic_cst) != (len(names),):
            raise InputError(
                f"monotonic_cst is a dict by column, or has one value for each of the {len(names)} columns."
            )
        monotonic_cst = dict(zip(names, monotonic_cst, strict=True))
    directions = {}
    for key, way in monotonic_cst.items():
        exists = isinstance(key, str) or (isinstance(key, Integral) and int(key) in range(len(names)))
        if not (name := exists and encoder.find(key)):
            raise InputError(f"There is no column {quote(key)} to give a direction. There are {quote_some(names, 30)}.")
        if way not in (-1, 0, 1):
            raise InputError(f"The direction of {quote(name)} is 1, -1 or 0, not {quote(way)}.")
        if way and encoder[name].kind == "category":
            raise InputError(
                f"{quote(name)} has categories in no order, so it cannot have a direction. "
                "List its levels in column_types, or with --levels."
            )
        if way:
            directions[name] = int(way)
    if directions and len(target.labels) > 2:
        raise InputError(f"A direction needs a number or two classes, but there are {len(target.labels)} classes.")
    return directions


def signs_needed(rules: RuleSet, rule: Rule) -> set[int]:
    """Return the signs that the directions ask of what a rule adds to the last outcome. Both leave it no points."""
    signs = set()
    for condition in rule.conditions:
        if way := rules.monotonic_cst.get(condition.column):
            values = np.unique([*condition.extent, *condition.break_points])
            steps = np.diff(condition.degree(values, rules.encoder[condition.column]))
            signs |= {way * int(sign) for sign in np.sign(steps[steps != 0])}
    return signs


def check_directions(rules: RuleSet) -> None:
    """Refuse a rule that no points could make monotonic."""
    for number, rule in enumerate(rules, 1):
        if len(signs_needed(rules, rule)) > 1:
            names = dict.fromkeys(part.column for part in rule.conditions if part.column in rules.monotonic_cst)
            raise InputError(
                f"Rule {number} goes against the direction of {quote_some(names)}, whatever its points. "
                "Change the rule or the direction."
            )
