"""Pictures of fuzzy systems and neuro-fuzzy networks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError
from granum.models.conditions import Values
from granum.plots import style
from granum.tables.columns import Column

MAX_PANELS, MAX_INPUTS = 12, 40
Curves = dict[str, tuple[Callable[[Values], Values], list[float]]]  # By name: the degrees, and values to include.


def fuzzy_terms(model: Any, columns: Any = None, *, axes: Any = None) -> NDArray[Any]:
    """A panel for each variable, up to 12: the terms of a `FuzzySystem` or a bipolar network, or those in any rules.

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
        if strangers := set(wanted) - {own.name for own in variables}:
            raise InputError(f"There are no terms of {sorted(strangers)}.")
        variables = {column: curves for column, curves in variables.items() if column.name in wanted}
    axes = style.panels_for(axes, min(len(variables), MAX_PANELS), 2, (4.8, 2.1))
    for ax, (column, curves) in zip(axes, variables.items(), strict=False):
        marks = [mark for _, own in curves.values() for mark in own] or [0.0]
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
    """The weights of a neuro-fuzzy system with `weighted=True`: of each input in each rule, and of the rules.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import NeuroFuzzyClassifier
    >>> weight_map(NeuroFuzzyClassifier(weighted=True).fit(*load_iris(return_X_y=True))).get_xlabel()
    'rule'
    """
    if not getattr(model, "weighted", False):
        raise InputError("This picture needs a neuro-fuzzy classifier or regressor with weighted=True.")
    inputs = np.sort(np.argsort(-model.input_weights_.mean(axis=0), kind="stable")[:MAX_INPUTS])
    weights = np.vstack(
        [model.input_weights_.T[inputs], np.full(len(model.rule_weights_), np.nan), model.rule_weights_]
    )
    ax = style.axes_for(ax, (4 + min(0.3 * weights.shape[1], 9), 1.2 + 0.27 * len(weights)))
    ax.figure.colorbar(ax.imshow(weights, cmap="Blues", vmin=0, vmax=1, aspect="auto"), ax=ax, label="weight")
    names = [style.label(model._space.names[j], 32, 1) for j in inputs]
    ax.set_yticks([*range(len(names)), len(names) + 1], [*names, "the whole rule"], fontsize="small")
    rules = np.arange(weights.shape[1])[:: weights.shape[1] // 30 + 1]
    ax.set_xticks(rules, rules + 1, fontsize="small")
    ax.set_xlabel("rule")
    return ax


def _variables(model: Any) -> dict[Column, Curves]:
    terms = {**model.inputs, **model.output} if hasattr(model, "inputs") else getattr(model, "terms_", None)
    if terms is not None:
        return {
            model._encoder[name] if hasattr(model, "terms_") else Column(name, "number"): {
                word: (term, term.ends) for word, term in own.items()
            }
            for name, own in terms.items()
        }
    rules = model.require_rules()
    variables: dict[Column, Curves] = {}
    for number, rule in enumerate(rules, 1):
        for own in rule.conditions:
            if own.extent:
                curves = variables.setdefault(column := rules.encoder[own.column], {})
                name = f"rule {number}" + "b" * (f"rule {number}" in curves)
                curves[name] = partial(own.degree, column=column), own.extent
    return variables
