"""Rules that an expert wrote, from which a fit starts. Their conditions stay, and their points are fitted."""

from dataclasses import replace
from typing import Any

import numpy as np

from granum.messages import InputError, InputTypeError, notice, quote, quote_some
from granum.models.aggregation import SUM
from granum.models.conditions import Condition
from granum.models.rules import Rule, RuleSet
from granum.tables import words
from granum.tables.columns import Column
from granum.tables.encoder import Encoder


def adopt_rules(initial_rules: Any, empty: RuleSet) -> RuleSet:
    """Return the `empty` rule set of a training table with these rules, in its names for columns and classes."""
    if initial_rules is None:
        return empty
    given = RuleSet.parse(initial_rules) if isinstance(initial_rules, str) else initial_rules
    if not isinstance(given, RuleSet):
        raise InputTypeError(f"initial_rules is a RuleSet or its text, not a {type(given).__name__}.")
    if given.decision is not SUM or given.target.kind != empty.target.kind:
        raise InputError(f"The initial rules must be for {empty.target.kind}, with points that add up.")
    outcomes = words.find(given.target.labels, empty.target.labels) or [0]
    if max(outcomes) < 0 and list(empty.target.labels) == list(map(str, range(len(outcomes)))):
        # scikit-learn's cross_val_predict and ensembles number the classes in their sorted order.
        outcomes = np.argsort(np.argsort(np.asarray(given.target.classes))).tolist()
    rules = []
    for number, rule in enumerate(given, 1):
        if outcomes[rule.outcome] < 0:
            label, labels = given.target.labels[rule.outcome], empty.target.labels
            raise InputError(f"Initial rule {number} is for {quote(label)}, but the classes are {quote_some(labels)}.")
        left = [_adopt(condition, given.encoder[condition.column], empty.encoder) for condition in rule.conditions]
        if None not in left and any(left):
            rules.append(Rule(tuple(part for parts in left for part in parts or ()), outcomes[rule.outcome], 0.0))
        else:
            notice(f"Initial rule {number} is left out, since it is the same for every row.")
    return replace(empty, rules=tuple(rules))


def _adopt(condition: Condition, written: Column, encoder: Encoder) -> list[Condition] | None:
    """Return a condition for the table's own column, less the categories that the table lacks."""
    if not (name := encoder.find(condition.column)):
        raise InputError(
            f"The initial rules need a column {quote(written.name)}. There are {quote_some(encoder.used, 30)}."
        )
    column, condition = encoder[name], replace(condition, column=name)
    if column.kind == "ignore":
        raise InputError(f"The initial rules need the column {quote(name)}, which is left out. Give it a type.")
    if not condition.tests_missing and (written.kind, written.levels) != (column.kind, column.levels):
        raise InputError(
            f"{quote(name)} has the type {quote(written.kind)} in the initial rules, and another type or other "
            "levels in the table. Make their line 'Columns:' agree with the table."
        )
    if written.unit not in ("", column.unit):
        raise InputError(f"{quote(name)} is in {quote(written.unit)} in the initial rules, but not in the table.")
    found = dict(
        zip(condition.named_categories, words.find(condition.named_categories, column.categories), strict=True)
    )
    if absent := [category for category, code in found.items() if code < 0]:
        notice(f"The initial rules name {quote_some(absent)}, which no row has for {quote(name)}.")
    spelt = {category: column.categories[code] for category, code in found.items() if code >= 0}
    return condition.renaming(spelt).without(absent)
