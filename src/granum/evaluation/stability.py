"""How far each rule can be relied on: whether it comes back in other folds, and how sure its points are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.evaluation.task import Task
from granum.intervals import Estimate, Statistic
from granum.models.rules import RuleSet

RIDGE = 1e-6  # Base points that can all move together would leave the curvature singular.
MAX_CELLS = 5_000_000  # Rows times points. Past it, a sample stands for the table.


def count_returns(rules: RuleSet, fold_rules: Sequence[RuleSet]) -> list[int]:
    """Return, for each rule, the number of folds that have a rule on the same columns."""
    in_folds = [set(_column_sets(other)) for other in fold_rules]
    return [sum(columns in fold for fold in in_folds) for columns in _column_sets(rules)]


def estimate_points(rules: RuleSet, task: Task) -> list[Estimate]:
    """Return each rule's points with a sandwich interval, which takes the conditions as given."""
    rows = task.labelled[:: len(task.labelled) * (len(rules) + len(rules.base)) // MAX_CELLS + 1]
    cells, weights, n_outcomes = (
        rules.encoder.read(task.whole.take(rows), rules.columns),
        task.weights[rows],
        len(rules.base),
    )
    design = np.array([*(rules.firing(rule, cells) for rule in rules), *np.ones((n_outcomes, len(rows)))])
    outcomes = np.array([*(rule.outcome for rule in rules), *range(n_outcomes)])
    expected = rules.link.inverse(rules.score_cells(cells))[outcomes]
    if task.target.is_numeric:
        errors, hessian = task.codes[rows] - expected, (design * weights) @ design.T
    else:
        errors, spread = (task.codes[rows] == outcomes[:, None]) - expected, design * expected * weights
        hessian = (spread @ design.T) * (outcomes == outcomes[:, None]) - spread @ (design * expected).T
    influences = np.linalg.solve(hessian + RIDGE * weights.mean() * np.eye(len(hessian)), design * errors * weights)
    groups: NDArray[np.intp] | None = None if task.whole.groups is None else task.whole.groups[rows]
    # Few errors give a sandwich that is too thin, so the model's own variance is the least that is taken.
    least = np.zeros(len(hessian)) if task.target.is_numeric else _model_variances(hessian / weights.mean())
    return [
        Statistic(rule.points, part).estimate(
            groups, len(rows) / len(task.labelled) * max(floor / (part @ part + 1e-300), 1)
        )
        for rule, part, floor in zip(rules, influences, least, strict=False)
    ]


def _model_variances(hessian: NDArray[np.float64]) -> NDArray[Any]:
    return np.linalg.inv(hessian + RIDGE * np.eye(len(hessian))).diagonal()


def _column_sets(rules: RuleSet) -> list[frozenset[str]]:
    return [frozenset(condition.column for condition in rule.conditions) for rule in rules]
