"""What any fitted model says of a table's rows, as named columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.models.conditions import Values
from granum.tables.encoder import Cells


def fitted_part(model: Any) -> Any:
    """Something that knows the model's columns and target."""
    return model if hasattr(model, "encoder") else model._kind if hasattr(model, "_kind") else model.rules_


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
