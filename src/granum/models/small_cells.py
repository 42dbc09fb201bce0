"""Keeping models from pointing to a few rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from granum.models.conditions import Condition
from granum.models.rules import Count, RuleSet
from granum.preprocessing.categories import count_categories
from granum.tables.columns import UNSEEN, Column
from granum.tables.encoder import Cells, Encoded, Encoder

MIN_ROWS = 5  # Behind a category that a model keeps without naming it, and behind all that a report shows.
FEW_CATEGORIES, LARGE_SHARE = 10, 0.2


def find_rare_categories(encoder: Encoder, cells: Cells, names: Iterable[str], fewest: int) -> dict[str, set[str]]:
    """Return, for each of these columns that has any, the categories of fewer rows."""
    rare = {}
    for name in names:
        if categories := encoder[name].categories:
            counts = count_categories(cells.columns[name], len(categories))
            if (counts < fewest).any():
                rare[name] = {categories[code] for code in np.flatnonzero(counts < fewest)}
    return rare


def hide_rare_categories(data: Encoded) -> Encoded:
    """Return the table with its rare categories as missing values, for a learner that would keep every name.

    In a tiny table a few rare categories are all that a column has to say, and there they stay.
    """
    names = [column.name for column in data.encoder.columns if column.categories]
    cells = data.encoder.read(data, names)
    rare = find_rare_categories(data.encoder, cells, names, MIN_ROWS)
    if not rare:
        return data
    encoder, matrix = data.encoder.without_categories(rare), data.matrix.copy()
    columns = list(data.encoder.columns)
    for name in rare:
        at, codes = encoder.positions[name], encoder.read(cells, [name]).columns[name]
        if len(columns[at].categories) > FEW_CATEGORIES or np.mean(codes == UNSEEN) <= LARGE_SHARE:
            columns[at] = encoder[name] if encoder[name].categories else replace(encoder[name], kind="ignore")
            matrix[:, at] = np.where(codes == UNSEEN, np.nan, codes)
    encoder = replace(encoder, columns=tuple(columns))
    return Encoded(encoder, matrix, data.groups) if encoder.used else data


def forget_rare_categories(rules: RuleSet, cells: Cells, fewest: int = MIN_ROWS) -> RuleSet:
    """Return the rules without other columns' categories, or the rare ones that no condition names.

    Those become unknown, and the conditions absorb them, so that their rows keep their answers.
    """
    encoder = rules.encoder.keeping(rules.columns)
    rare = find_rare_categories(encoder, cells, rules.columns, fewest)
    for condition in rules.conditions:
        if categories := rare.get(condition.column):
            categories -= set(categories if condition.lists_all_categories else condition.named_categories)

    def adjust(condition: Condition) -> Condition:
        name = condition.column
        return condition.absorbing(rare[name], cells.columns[name], encoder[name]) if rare.get(name) else condition

    adjusted = tuple(replace(rule, conditions=tuple(map(adjust, rule.conditions))) for rule in rules)
    return replace(rules, rules=adjusted, encoder=encoder.without_categories(rare))


def count_all_rows(rules: RuleSet, outcome: int) -> Count | None:
    """Return the count of all rows, whose mean is the outcome's base rate, if it is known and may be shown.

    Next to the mean of a rule that leaves out only a few rows, the mean of all rows would give away their numbers.
    """
    overall = rules.counts.get(((), outcome))
    if overall and rules.target.is_numeric:
        return None if any(0 < overall.rows - count.rows < MIN_ROWS for count in rules.counts.values()) else overall
    return overall


def without_rarities(rules: RuleSet, cells: Cells, targets: Any, fewest: int) -> RuleSet:
    """Return the rules without the categories and the rules of fewer rows. The points stay as they are."""
    rare, kept = find_rare_categories(rules.encoder, cells, rules.columns, fewest), []
    for rule in rules:
        left = [condition.without(rare.get(condition.column, ())) for condition in rule.conditions]
        if None not in left and any(left):
            kept.append(replace(rule, conditions=tuple(part for parts in left for part in parts or ())))
    rules = replace(rules, rules=tuple(kept)).count_encoded(cells, targets)
    return rules.without(*rules.covering_under(fewest))


def disguise_rare_categories(rules: RuleSet, cells: Cells, fewest: int) -> RuleSet:
    """Return the same rules for encoded cells, with a number for the name of each rare category."""
    names = {
        column: {name: f"(rare {number})" for number, name in enumerate(sorted(rare), 1)}
        for column, rare in find_rare_categories(rules.encoder, cells, rules.columns, fewest).items()
    }

    def rename(column: Column) -> Column:
        return replace(column, categories=tuple(names.get(column.name, {}).get(c, c) for c in column.categories))

    def disguise(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
        return tuple(condition.renaming(names.get(condition.column, {})) for condition in conditions)

    return replace(
        rules,
        rules=tuple(replace(rule, conditions=disguise(rule.conditions)) for rule in rules),
        counts={(disguise(conditions), outcome): count for (conditions, outcome), count in rules.counts.items()},
        encoder=replace(rules.encoder, columns=tuple(map(rename, rules.encoder.columns))),
    )
