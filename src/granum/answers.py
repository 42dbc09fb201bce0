"""What any fitted model says of a table's rows, as named columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError
from granum.models.conditions import Values
from granum.models.rules import RuleSet
from granum.tables.encoder import Cells, Encoder
from granum.tables.range_limits import find_extremes, find_range_limits


def fitted_part(model: Any) -> Any:
    """Something that knows the model's columns and target."""
    return model if hasattr(model, "encoder") else model.schema_ if hasattr(model, "schema_") else model.rules_


def rules_of(model: Any) -> RuleSet:
    if (rules := model if isinstance(model, RuleSet) else getattr(model, "rules_", None)) is None:
        advice = " Set model.rules_ = model.extract_rules(X, y) first." * hasattr(model, "extract_rules")
        raise InputError(f"This {type(model).__name__} holds no rule set.{advice}")
    return rules


def class_probabilities(model: Any, cells: Cells) -> dict[str, Values]:
    target = fitted_part(model).target
    if target.classes is None or not hasattr(model, "predict_proba"):
        return {}
    columns = model.predict_proba(cells).T
    return dict(zip(["unlabelled", *target.labels][-len(columns) :], columns, strict=True))


def answer(model: Any, cells: Cells) -> dict[str, NDArray[Any]]:
    """`prediction` or `cluster`, and a probability for each class, unless the model has answers of its own."""
    if hasattr(model, "_answer"):
        return model._answer(cells)
    probabilities = class_probabilities(model, cells)
    if probabilities and hasattr(model, "classes_"):  # The highest is the prediction, so that need not be made again.
        answers = model.classes_[np.argmax(list(probabilities.values()), axis=0)]
    else:
        answers = model.predict(cells)
    name = "cluster" if hasattr(model, "labels_") else "prediction"
    return {name: answers} | {f"probability_{label}": values for label, values in probabilities.items()}


def answer_and_mark(model: Any, cells: Cells) -> dict[str, NDArray[Any]]:
    """Also `far_outside`: the columns in which a row is far from all training rows, or has a new category."""
    encoder, answers = fitted_part(model).encoder, answer(model, cells)
    if encoder.range_limits is None or np.isnan(encoder.range_limits).all():
        return answers
    fences, marks = _widen(encoder, getattr(model, "estimator_", model)), np.full(cells.n_rows, None, object)
    for name, values in cells.columns.items():
        lowest, highest = (0, np.inf) if encoder[name].kind == "category" else fences[:, encoder.positions[name]]
        for row in np.flatnonzero((values < lowest) | (values > highest)).tolist():
            marks[row] = name if marks[row] is None else f"{marks[row]} | {name}"
    return answers | {"far_outside": marks}


def _widen(encoder: Encoder, model: Any) -> Values:
    """A model that went on learning has seen more than its first table, and its boxes show how much."""
    fences = np.array(encoder.range_limits)
    if hasattr(model, "partial_fit"):
        boxes = model.boxes_
        at, own = (
            [encoder.positions[name] for name in boxes.features],
            find_range_limits(find_extremes(np.vstack([boxes.lower, boxes.upper]))),
        )
        fences[:, at] = np.fmin(fences[0, at], own[0]), np.fmax(fences[1, at], own[1])
    return fences
