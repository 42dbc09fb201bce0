"""The one held-out loop: fit a copy of an estimator to each split's training rows, and let it answer the others."""

import time
import warnings
from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from granum.base import TableClassifier
from granum.evaluation.splits import Split
from granum.messages import InputError, TableNotice
from granum.models.rules import RuleSet
from granum.runtime import progress_part
from granum.tables.encoder import Encoded
from granum.tables.targets import Labels, Target, read_labels


class HeldOut(NamedTuple):
    """An estimator's numbers or class probabilities for the test rows of all splits in turn."""

    answers: NDArray[np.float64]
    findings: Sequence[Any] = ()  # What was asked of each split's fitted model.
    seconds: Sequence[float] = ()

    def joined(self, later: "HeldOut") -> "HeldOut":
        answers = np.concatenate([self.answers, later.answers])
        return HeldOut(answers, [*self.findings, *later.findings], [*self.seconds, *later.seconds])


def predict_held_out(
    estimator: Any,
    X: Any,
    y: Any,
    target: Target,
    splits: Sequence[Split],
    weights: NDArray[np.float64] | None = None,
    inspect: Callable[[Any, Split], Any] = lambda model, split: None,
) -> HeldOut:
    """Return the answers of a fresh copy for each split, and what `inspect` finds in that copy once it is fitted."""
    answers, findings, seconds = [], [], []
    with warnings.catch_warnings(action="ignore", category=TableNotice):  # A fit to all rows has given them.
        for number, split in enumerate(splits):
            start = time.perf_counter()
            with progress_part(number, len(splits)):
                model = fit_rows(clone(estimator), X, y, weights, split.train)
            answers.append(answer_rows(model, take_rows(X, split.test), target))
            seconds.append(time.perf_counter() - start)
            findings.append(inspect(model, split))
    return HeldOut(np.concatenate(answers), findings, seconds)


def fit_rows(estimator: Any, X: Any, y: Any, weights: NDArray[np.float64] | None, rows: Any = slice(None)) -> Any:
    """Fit the estimator to these rows, and return it."""
    options = {} if weights is None else {_weight_parameter(estimator): weights[rows]}
    return estimator.fit(take_rows(X, rows), take_rows(y, rows), **options)


def read_labels_for(classifier: Any, y: Any) -> Labels:
    """Return `y` as this classifier would learn it."""
    return clone(classifier).read_training_labels(y) if isinstance(classifier, TableClassifier) else read_labels(y)


def take_rows(table: Any, rows: NDArray[np.intp] | slice) -> Any:
    """Return some rows of any table or target that an estimator takes."""
    if isinstance(rows, slice):
        return table
    return table.take(rows) if isinstance(table, Encoded | Labels) else _safe_indexing(table, rows)


def answer_rows(model: Any, X: Any, target: Target) -> NDArray[np.float64]:
    """Return a model's numbers, or its probabilities for the target's classes, with 0 for a class that it lacks."""
    if target.is_numeric:
        return np.asarray(model.predict(X), np.float64).ravel()
    found = class_probabilities(model, X)
    probabilities = np.zeros((len(found), len(target.labels) + 1))  # The last column takes "unlabelled".
    classes = model.target.classes if isinstance(model, RuleSet) else model.classes_
    probabilities[:, target.read(read_labels(classes, np.nan))] = found
    return np.where(np.isnan(found[:, :1]), np.nan, probabilities[:, :-1])


def class_probabilities(classifier: Any, X: Any) -> NDArray[np.float64]:
    """Return any classifier's probabilities or, if it has none, the softmax of its scores."""
    if hasattr(classifier, "predict_proba"):
        return np.asarray(classifier.predict_proba(X), np.float64)
    scores = classifier.decision_function(X)
    return softmax(np.c_[0 * scores, scores] if scores.ndim == 1 else scores, axis=1)


def _weight_parameter(estimator: Any) -> str:
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    if not any(
        p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in signature(estimator.fit).parameters.values()
    ):
        raise InputError(f"A {type(estimator).__name__} cannot learn from weighted rows.")
    return "sample_weight"
