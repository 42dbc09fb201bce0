"""New points and counts for rules whose conditions stay as they are, by the learner's losses and optimiser."""

from dataclasses import replace
from functools import partial
from math import floor, log10, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import TableError, check_lengths
from granum.models.conditions import Values
from granum.models.points import fit_temperature
from granum.models.rules import RuleSet
from granum.models.small_cells import MIN_ROWS, find_rare_categories
from granum.rules.losses import LOSSES, Loss
from granum.rules.monotonic import check_directions, signs_needed
from granum.rules.optimizer import Block, Objective
from granum.rules.outliers import find_range, find_tame
from granum.rules.priors import INTERCEPT, POINTS, Prior
from granum.runtime import serial_blas
from granum.tables.encoder import Cells

MAX_STEPS, TOLERANCE = 100, 1e-9


def refit(rules: RuleSet, X: Any, y: Any) -> RuleSet:
    """Return the rules fitted to the rows that have a label. The columns gain the new categories that are not rare."""
    closed = {condition.column for condition in rules.conditions if condition.lists_all_categories}
    wider = rules.encoder.admitting(X, [name for name in rules.columns if name not in closed])
    cells = wider.read(X, rules.columns)
    rare = find_rare_categories(wider, cells, rules.columns, MIN_ROWS)
    unwanted = {name: categories - set(rules.encoder[name].categories) for name, categories in rare.items()}
    rules = replace(rules, encoder=wider.without_categories(unwanted))
    cells, targets = rules.encoder.read(cells, rules.columns), rules.target.read_among_classes(y)
    check_lengths(cells.n_rows, len(targets))
    if not len(known := np.flatnonzero(rules.target.is_known(targets))):
        raise TableError("No row has a label.")
    if rules.target.is_numeric:
        known = known[find_tame(targets[known], known)]
    return refit_encoded(rules, cells.take(known), targets[known], np.ones(len(known)), LOSSES[rules.link]())


def refit_encoded(rules: RuleSet, cells: Cells, y: NDArray[Any], weights: Values, loss: Loss) -> RuleSet:
    """As `refit`, for cells and targets that are already read."""
    scored = rules.scored_class
    if rules.decision.picks_a_rule:
        rules = fit_temperature(_with_points(rules, [1.0] * len(rules)), cells, y)
    else:
        check_directions(rules)
        weights = weights / weights.mean()
        with serial_blas():
            loss = loss.for_refit().prepare(rules.target, y, weights).with_rows(y, weights, np.float64)
            rules = _fit_points(rules, rules.shares(cells), loss)
    rules = rules if scored is None else rules.signed_at(scored)
    if rules.answer_range:
        rules = replace(rules, answer_range=find_range(y))
    return replace(rules, agreement=None).count_encoded(cells, y)


class _LinearProgram:
    """One output as a sum over some rows of a design matrix, of which the first is the intercept's."""

    def __init__(self, rules: RuleSet, output: int) -> None:
        rows = np.flatnonzero([True, *(rule.outcome == output for rule in rules)])
        way = 1 if output == len(rules.base) - 1 else -1
        self.rows, self.parameters, self.roles = rows, np.zeros(len(rows)), np.where(rows, POINTS, INTERCEPT)
        self.signs = [{way * sign for sign in signs_needed(rules, rule)} for rule in rules if rule.outcome == output]

    def run(self, design: Any, parameters: Values, differentiate: bool) -> tuple[Any, Any]:
        jacobian = design[self.rows]
        return parameters @ jacobian, jacobian

    def with_parameters(self, parameters: Values) -> tuple[NDArray[np.intp], Values]:
        return self.rows, parameters


def _fit_points(rules: RuleSet, shares: Values, loss: Loss) -> RuleSet:
    """Return the rules with the points and base that minimise the loss, rounded as far as the errors justify."""
    # On log odds, the ridge bears on the most that a rule adds to a row, however faintly the rule fires.
    units = np.ones(len(rules)) if loss.in_target_units else shares.max(axis=1) + 1e-6
    design = np.vstack([np.full(shares.shape[1], float(not rules.decision.averages)), shares / units[:, None]])
    ridge = Prior(np.array(loss.ridge) / 2, np.full(2, 1e9))
    stride = 1e6 if loss.in_target_units else 1.0  # Least squares are solved by one full step.
    blocks = Block(design, loss).split()
    objective = Objective(
        blocks, partial(_LinearProgram, rules), prior=ridge, damping=1e-10, max_coupled=10**6, stride=stride
    )
    coefficients = np.zeros((len(rules.base), len(design)))
    for output, (rows, parameters) in enumerate(objective.tune(range(len(rules.base)), MAX_STEPS, TOLERANCE).models):
        coefficients[output, rows] = parameters

    digits = 2
    if loss.in_target_units:
        error = sqrt(2 * loss.gradient_hessian(coefficients @ design).total / design.shape[1])
        digits -= floor(log10(max(error, 1e-3) * loss.scale))
    points = loss.scale * coefficients[:, 1:].sum(axis=0) / units + loss.centre * rules.decision.averages
    base = loss.stored_base((loss.scale * coefficients[:, 0] + loss.centre).tolist())
    rules = _with_points(rules, [round(value, digits) + 0.0 for value in points.tolist()])
    return replace(rules, base=tuple(round(value, digits) + 0.0 for value in base))


def _with_points(rules: RuleSet, points: list[float]) -> RuleSet:
    return replace(rules, rules=tuple(replace(rule, points=value) for rule, value in zip(rules, points, strict=True)))
