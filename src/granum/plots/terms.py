"""Pictures of fuzzy systems and neuro-fuzzy networks."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError
from granum.models.conditions import Values
from granum.neurofuzzy.bipolar import BipolarNeuroFuzzy
from granum.neurofuzzy.estimators import NeuroFuzzyClassifier, NeuroFuzzyRegressor
from granum.neurofuzzy.system import FuzzySystem
from granum.neurofuzzy.terms import Term
from granum.plots import style
from granum.tables.columns import Column

MAX_PANELS, MAX_INPUTS = 12, 40
Curves = dict[str, tuple[Callable[[Values], Values], list[float]]]  # By name: the degrees, and values to include.


def fuzzy_terms(model: Any, columns: Any = None, *, axes: Any = None) -> NDArray[Any]:
    """Draw the terms of a `FuzzySystem`, a bipolar network or any rules, in a panel for each of up to 12 variables.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import BipolarNeuroFuzzy
    >>> len(fuzzy_terms(BipolarNeuroFuzzy().fit(*load_iris(return_X_y=True))))
    4
    """
    variables = _variables(model)
    if columns is not None:
        wanted = [columns] if isinstance(columns, str) else list(columns)
        if strangers := set(wanted) - {column.name for column in variables}:
            raise InputError(f"There are no terms of {sorted(strangers)}.")
        variables = {column: curves for column, curves in variables.items() if column.name in wanted}
    axes = style.panels_for(axes, min(len(variables), MAX_PANELS), 2, (4.8, 2.1))
    for ax, (column, curves) in zip(axes, variables.items(), strict=False):
        marks = [mark for _, ends in curves.values() for mark in ends] or [0.0]
        margin = 0.08 * (np.ptp(marks) or 1)
        points = np.union1d(np.linspace(min(marks) - margin, max(marks) + margin, 300), marks)
        for at, (name, (degrees, _)) in enumerate(curves.items()):
            ax.plot(
                points, degrees(points), color=style.colour(at), linestyle=style.line(at), label=style.label(name, 14)
            )
        style.axes_for(ax).set(xlabel=style.column_label(column), ylabel="degree", yticks=[0, 1], ylim=(-0.03, 1.05))
        style.show_ticks(ax.xaxis, column)
        style.add_legend(ax, 8)
    return axes


def weight_map(model: Any, *, ax: Any = None) -> Any:
    """Draw the weights of a neuro-fuzzy system with `weighted=True`: of each input in each rule, and of the rules.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import NeuroFuzzyClassifier
    >>> weight_map(NeuroFuzzyClassifier(weighted=True).fit(*load_iris(return_X_y=True))).get_xlabel()
    'rule'
    """
    if not (isinstance(model, NeuroFuzzyClassifier | NeuroFuzzyRegressor) and model.weighted):
        raise InputError("This picture needs a neuro-fuzzy classifier or regressor with weighted=True.")
    inputs = np.sort(np.argsort(-model.input_weights_.mean(axis=0), kind="stable")[:MAX_INPUTS])
    weights = np.vstack(
        [model.input_weights_.T[inputs], np.full(len(model.rule_weights_), np.nan), model.rule_weights_]
    )
    ax = style.axes_for(ax, (4 + min(0.3 * weights.shape[1], 9), 1.2 + 0.27 * len(weights)))
    ax.figure.colorbar(ax.imshow(weights, cmap="Blues", vmin=0, vmax=1, aspect="auto"), ax=ax, label="weight")
    names = [style.label(model.schema_.columns[j], 32, 1) for j in inputs]
    ax.set_yticks([*range(len(names)), len(names) + 1], [*names, "the whole rule"], fontsize="small")
    rules = np.arange(weights.shape[1])[:: weights.shape[1] // 30 + 1]
    ax.set_xticks(rules, rules + 1, fontsize="small")
    ax.set_xlabel("rule")
    return ax


def _curves(terms: Mapping[str, Term]) -> Curves:
    return {word: (term, term.ends) for word, term in terms.items()}


def _variables(model: Any) -> dict[Column, Curves]:
    """Return the curves to draw for each column."""
    if isinstance(model, FuzzySystem):
        return {Column(name, "number"): _curves(terms) for name, terms in {**model.inputs, **model.output}.items()}
    if isinstance(model, BipolarNeuroFuzzy):
        return {model.schema_.encoder[name]: _curves(terms) for name, terms in model.terms_.items()}
    rules = model.require_rules()
    variables: dict[Column, Curves] = {}
    for number, rule in enumerate(rules, 1):
        for condition in rule.conditions:
            if condition.extent:
                curves = variables.setdefault(column := rules.encoder[condition.column], {})
                name = f"rule {number}" + "b" * (f"rule {number}" in curves)
                curves[name] = partial(condition.degree, column=column), condition.extent
    return variables
