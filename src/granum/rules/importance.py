"""How much each column moves the scores."""

import numpy as np

from granum.models.conditions import Values
from granum.models.rules import RuleSet
from granum.tables.encoder import Cells

MAX_ROWS = 50_000


def column_importances(rules: RuleSet, cells: Cells) -> Values:
    """Return a share for each column of the training table. The shares sum to 1, unless there are no rules.

    A column's share is in proportion to how far the scores move, as a root mean square over the rows, when its
    conditions get their mean degree. So rules that cancel each other do not count.
    """
    cells = cells.take(slice(None, None, cells.n_rows // MAX_ROWS + 1))
    importances = np.zeros(len(rules.encoder.columns))
    for name in rules.columns:
        moved: dict[int, Values] = {}
        for rule in rules:
            if any(mine := np.array([condition.column == name for condition in rule.conditions])):
                degrees = np.array(list(rules.degrees(rule, cells)))
                part, rest = degrees[mine].prod(axis=0), degrees[~mine].prod(axis=0)
                moved[rule.outcome] = moved.get(rule.outcome, 0) + rule.points * rest * (part - part.mean())
        importances[rules.encoder.positions[name]] = np.sqrt(sum(np.mean(change**2) for change in moved.values()))
    return importances / (importances.sum() or 1)
