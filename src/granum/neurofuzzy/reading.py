"""A trained network as a `RuleSet` in the user's units."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from granum.models.aggregation import MEAN
from granum.models.conditions import Bell, Condition, Graded, Values
from granum.models.network import Network, Numbers
from granum.models.rules import Rule, RuleSet
from granum.preprocessing.space import Space
from granum.tables.encoder import Cells
from granum.tables.targets import Target

SLIGHT = 0.01  # A condition is left out if its degree varies less, where its rule fires.


def outcomes_of(network: Network, target: Target) -> Values:
    """Return, for each rule, the class or the standardised number that it speaks for."""
    numbers = network.numbers
    if network.answer == "classes":
        return numbers.relation.argmax(axis=1).astype(np.float64)
    centres = numbers.outputs
    if not network.gaussian:
        centres = numbers.relation @ numbers.outputs / (numbers.relation.sum(axis=1) + 1e-12)
    return centres if target.is_numeric else (centres > (centres.max() + centres.min()) / 2).astype(np.float64)


def state_premises(network: Network, space: Space, target: Target, inputs: Values) -> RuleSet:
    """Return the network's rules with one point each, and with the conditions that vary on these standardised rows."""
    rules = tuple(
        Rule(_premise(network.numbers, space, at, inputs), int(outcome) if target.labels else 0, 1.0)
        for at, outcome in enumerate(outcomes_of(network, target))
    )
    return RuleSet(rules, (0.0,) * max(len(target.labels), 1), target, space.encoder)


def fit_consequents(found: RuleSet, network: Network, scaling: list[float], cells: Cells, answers: Values) -> RuleSet:
    """Return the rules with the points that bring them closest to the network's answers on these rows.

    `scaling` is the centre and the scale that standardised a number.
    """
    outcomes, (centre, scale) = outcomes_of(network, found.target), scaling
    firing = np.array([found.firing(rule, cells) for rule in found]).T
    if found.target.labels:
        (points, base), digits = _imitate_classes(firing, outcomes.astype(np.intp), answers), 2
    else:
        found, base, digits = replace(found, decision=MEAN), np.array([centre]), 3 - int(np.floor(np.log10(scale)))
        shares, points = firing / (firing.sum(axis=1, keepdims=True) + 1e-300), centre + scale * outcomes
        gram = shares.T @ shares + 1e-3 * np.eye(len(points))
        points += np.linalg.solve(gram, shares.T @ (answers - shares @ points))
    rules = [replace(rule, points=round(value, digits)) for rule, value in zip(found, points.tolist(), strict=True)]
    return replace(found, rules=tuple(rules), base=tuple(base.round(digits).tolist()))


def _premise(numbers: Numbers, space: Space, rule: int, inputs: Values) -> tuple[Condition, ...]:
    """Return a rule's conditions, from the one that varies most on."""
    centres, widths, weights = numbers.centres[rule], np.exp(numbers.log_widths[rule]), numbers.input_weights[rule]

    def degrees(values: Values, j: Any) -> Values:
        return 1 - weights[j] * (1 - np.exp(-np.square(((values - centres[j]) / widths[j]).clip(-25, 25))))

    held = degrees(inputs, slice(None))
    focus = np.sqrt(held.prod(axis=1)) + 1e-300
    means = np.average(held, axis=0, weights=focus)
    variation = np.sqrt(np.average(np.square(held - means), axis=0, weights=focus)) / (means + 1e-300)
    conditions: list[Condition] = []
    for j in np.argsort(-variation, kind="stable")[: max(np.count_nonzero(variation > SLIGHT), 1)].tolist():
        name, unknown = space.names[j], round(float(degrees(np.zeros(1), j)[0]), 3)
        if name in space.positions:
            conditions.append(Graded(name, tuple(degrees(space.scaled_positions(j), j).round(3).tolist()), unknown))
        else:
            width = float(f"{widths[j] * space.span[j]:.3g}")
            centre = round(float(space.origin[j] + centres[j] * space.span[j]), 2 - int(np.floor(np.log10(width))))
            conditions.append(Bell(name, centre, width, round(float(1 - weights[j]), 2), unknown))
    return tuple(conditions)


def _imitate_classes(firing: Values, classes: Any, answers: Values) -> tuple[Values, Values]:
    """Return points, none negative, and base points, after a few steps towards the network's probabilities.

    Unlike `refit` it stops early, so that each rule stays near five points for the class that it has in the network.
    """
    owners, scales = np.eye(answers.shape[1])[classes], firing.max(axis=0) + 1e-6
    scaled, weights, n_rules = firing / scales, answers.sum(axis=1, keepdims=True), len(classes)

    def cost(flat: Values) -> tuple[float, Values]:
        found = softmax((scaled @ (owners * np.c_[flat[:n_rules]]) + flat[n_rules:]).T, axis=0).T
        slope, pull = weights * found - answers, 1e-3 * flat
        gradient = np.append((scaled.T @ slope * owners).sum(axis=1), slope.sum(axis=0))
        return float(-(answers * np.log(found + 1e-300)).sum() + pull @ flat / 2), gradient + pull

    first = np.append(np.full(n_rules, 5.0), np.zeros(owners.shape[1]))
    bounds = [(0, None)] * n_rules + [(None, None)] * owners.shape[1]
    flat = minimize(cost, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 30}).x
    return flat[:n_rules] / scales, flat[n_rules:] - flat[n_rules:].min()
