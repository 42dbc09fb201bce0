"""New points and counts for rules whose conditions stay as they are."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from granum.messages import TableError, check_lengths, quote_some
from granum.models.conditions import Graded, Values
from granum.models.rules import RuleSet
from granum.models.small_cells import MIN_ROWS, find_rare_categories
from granum.runtime import serial_blas
from granum.tables.encoder import Cells
from granum.tables.targets import read_labels, read_quantities

RIDGE = 0.1  # As the rule learner has it.
SHARPNESSES = (1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120)


def refit(rules: RuleSet, X: Any, y: Any) -> RuleSet:
    """Rows without a label are left out. The columns gain the new categories that are not rare."""
    wider = rules.encoder.admitting(X, _ungraded(rules))
    cells = wider.read(X, rules.columns)
    rare = find_rare_categories(wider, cells, rules.columns, MIN_ROWS)
    unwanted = {name: categories - set(rules.encoder[name].categories) for name, categories in rare.items()}
    rules = replace(rules, encoder=wider.without_categories(unwanted))
    cells = rules.encoder.read(cells, rules.columns)
    if rules.target.classes is None:
        targets = read_quantities(y).values
    else:
        labels = read_labels(y, np.nan)
        if strangers := [own for own in labels.target.labels if own not in rules.target.labels]:
            raise TableError(
                f"y has {quote_some(strangers)}, but the rules' classes are {quote_some(rules.target.labels)}."
            )
        targets = np.array([*map(rules.target.labels.index, labels.target.labels), -1])[labels.values]
    known = np.flatnonzero((targets >= 0) | (rules.target.classes is None))
    check_lengths(cells.n_rows, len(targets))
    if not len(targets := targets[known]):
        raise TableError("No row has a label.")
    return refit_encoded(rules, cells.take(known), targets, np.ones(len(targets)))


def refit_encoded(rules: RuleSet, cells: Cells, targets: NDArray[Any], weights: Values) -> RuleSet:
    rules = replace(rules, agreement=None)
    if rules.decision == "best":
        alike = replace(rules, rules=tuple(replace(rule, points=1.0) for rule in rules))
        return fit_temperature(alike, cells, targets).count_encoded(cells, targets)
    firing = np.array([rules.firing(rule, cells) for rule in rules]).reshape(len(rules), cells.n_rows).T
    with serial_blas():
        if rules.target.classes is None:
            points, base, digits = _fit_numbers(firing, targets, weights / weights.mean(), rules.decision == "mean")
        else:
            outcomes = np.array([rule.outcome for rule in rules], np.intp)
            wanted = np.eye(len(rules.base))[targets] * np.c_[weights / weights.mean()]
            (points, base), digits = fit_points(firing, outcomes, wanted, RIDGE, None, 0.0, 500), 2
    fitted = tuple(
        replace(rule, points=round(own, digits) + 0.0) for rule, own in zip(rules, points.tolist(), strict=True)
    )
    return replace(rules, rules=fitted, base=tuple(round(own, digits) for own in base.tolist())).count_encoded(
        cells, targets
    )


def fit_points(
    firing: Values,
    classes: NDArray[np.intp],
    wanted: Values,
    ridge: float,
    least: float | None,
    start: float,
    steps: int,
) -> tuple[Values, Values]:
    """The rules' points and the base points, by the cross-entropy with each row's `wanted` weight of each class."""
    owners, scales = np.eye(wanted.shape[1])[classes], firing.max(axis=0) + 1e-6
    scaled, weights = firing / scales, wanted.sum(axis=1, keepdims=True)

    def cost(flat: Values) -> tuple[float, Values]:
        own = softmax((scaled @ (owners * np.c_[flat[: len(classes)]]) + flat[len(classes) :]).T, axis=0).T
        slope, pull = weights * own - wanted, ridge * flat
        gradient = np.append((scaled.T @ slope * owners).sum(axis=1), slope.sum(axis=0))
        return float(-(wanted * np.log(own + 1e-300)).sum() + pull @ flat / 2), gradient + pull

    first = np.append(np.full(len(classes), start), np.zeros(owners.shape[1]))
    bounds = [(least, None)] * len(classes) + [(None, None)] * owners.shape[1]
    flat = minimize(cost, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": steps}).x
    return flat[: len(classes)] / scales, flat[len(classes) :] - flat[len(classes) :].min()


def _fit_numbers(firing: Values, targets: Values, weights: Values, mean: bool) -> tuple[Values, Values, int]:
    """The points, the base, and the decimals that the errors justify."""
    centre = np.average(targets, weights=weights)
    design = firing / (firing.sum(axis=1, keepdims=True) + 1e-9) if mean else firing
    middles = 0 * design[0] if mean else np.average(design, axis=0, weights=weights)
    design = design - middles
    weighted = design.T * weights
    points = np.linalg.solve(weighted @ design + 1e-3 * np.eye(len(middles)), weighted @ (targets - centre))
    error = max(np.std(targets - centre - design @ points), 1e-3 * np.std(targets)) or 1.0
    return points + mean * centre, np.array([centre - middles @ points]), 2 - int(np.floor(np.log10(error)))


def _ungraded(rules: RuleSet) -> list[str]:
    """A graded condition has no degree for a further category."""
    graded = {own.column for rule in rules for own in rule.conditions if isinstance(own, Graded)}
    return [name for name in rules.columns if name not in graded]


def fit_temperature(rules: RuleSet, cells: Cells, codes: NDArray[Any]) -> RuleSet:
    """Give all rules the points that make their probabilities best on these rows."""
    labelled = np.flatnonzero(codes >= 0)
    degrees = rules.score_cells(cells.take(labelled))
    losses = [
        np.logaddexp.reduce(points * degrees).sum()
        - points * degrees[codes[labelled], np.arange(len(labelled))].sum()
        + points / 4
        for points in SHARPNESSES
    ]
    return replace(rules, rules=tuple(replace(rule, points=float(SHARPNESSES[np.argmin(losses)])) for rule in rules))


def count_rules(rules: RuleSet, cells: Cells, y: Any, answers: NDArray[Any]) -> RuleSet:
    """With their counts, and their agreement with a model's answers: for a number, to a tenth of its deviation."""
    targets, own = rules.target.read(y), rules.predict(cells)
    check_lengths(cells.n_rows, len(targets))
    alike = np.abs(own - answers) <= 0.1 * targets.std() + 1e-12 if rules.target.classes is None else own == answers
    counted = rules.count_encoded(cells, targets)
    return replace(counted, agreement=float(alike.mean()), encoder=rules.encoder.keeping(rules.columns))
