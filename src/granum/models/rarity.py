"""Keeping rules from pointing to a few rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from granum.models.conditions import Condition, OneOf
from granum.models.rules import RuleSet
from granum.tables.encoder import Cells


def find_rare_categories(rules: RuleSet, cells: Cells, fewest: int) -> dict[str, list[str]]:
    """For each category column that the rules read."""
    rare = {}
    for name in rules.columns:
        if categories := rules.encoder[name].categories:
            codes = cells.columns[name]
            counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(categories))
            rare[name] = [categories[code] for code in np.flatnonzero(counts < fewest)]
    return rare


def without_rarities(rules: RuleSet, cells: Cells, targets: Any, fewest: int) -> RuleSet:
    """Without the names of categories, and the rules, of fewer rows. The points stay as they are."""
    rare, kept = find_rare_categories(rules, cells, fewest), []
    for rule in rules:
        conditions: list[Any] = [
            replace(own, categories=tuple(name for name in own.categories if name not in rare[own.column]))
            if isinstance(own, OneOf)
            else own
            for own in rule.conditions
        ]
        emptied = [own for own in conditions if isinstance(own, OneOf) and not own.categories]
        if all(own.negated for own in emptied) and len(emptied) < len(conditions):
            kept.append(replace(rule, conditions=tuple(own for own in conditions if own not in emptied)))
    rules = replace(rules, rules=tuple(kept)).count_encoded(cells, targets)
    return rules.without(*rules.covering_under(fewest))


def disguise_rare_categories(rules: RuleSet, cells: Cells, fewest: int) -> RuleSet:
    """The same rules for encoded cells, with a number for the name of each rare category."""
    names = {
        column: {name: f"(rare {number})" for number, name in enumerate(rare, 1)}
        for column, rare in find_rare_categories(rules, cells, fewest).items()
    }

    def rename(own: Any, column: str) -> Any:
        return replace(own, categories=tuple(names.get(column, {}).get(name, name) for name in own.categories))

    def disguise(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
        return tuple(rename(own, own.column) if isinstance(own, OneOf) else own for own in conditions)

    return replace(
        rules,
        rules=tuple(replace(rule, conditions=disguise(rule.conditions)) for rule in rules),
        counts={(disguise(conditions), outcome): count for (conditions, outcome), count in rules.counts.items()},
        encoder=replace(rules.encoder, columns=tuple(rename(own, own.name) for own in rules.encoder.columns)),
    )
