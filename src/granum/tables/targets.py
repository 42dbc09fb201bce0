"""The column to predict: class labels of any type, or numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.messages import TableError, counted, quote, quote_some
from granum.tables.table import as_word, unmask

MAX_CLASSES = 1000
CLUSTER = "cluster"  # The name of a clusterer's target.


@dataclass(frozen=True, eq=False)
class Target:
    """The column to predict. `Target(name, classes)` gives a `ClassTarget`, and `Target(name)` a `NumericTarget`."""

    name: str
    classes: NDArray[Any] | None = None  # Sorted.

    kind: ClassVar[str]  # As the JSON of the commands names it.
    is_numeric: ClassVar[bool]  # Whether the answers are numbers, and not classes.

    def __new__(cls, name: str, classes: NDArray[Any] | None = None) -> "Target":
        return super().__new__(cls if cls is not Target else NumericTarget if classes is None else ClassTarget)

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.name, self.classes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Target) and (self.name, self.labels) == (other.name, other.labels)

    @cached_property
    def labels(self) -> list[str]:
        """The classes as text. A number has none."""
        return [] if self.classes is None else [as_word(label) or repr(label) for label in self.classes]

    @property
    def literals(self) -> list[str | int | float]:
        """The classes as values that text and code can spell."""
        classes = [] if self.classes is None else self.classes.tolist()
        return [label if isinstance(label, str | int | float) else str(label) for label in classes]

    @property
    def outcomes(self) -> list[str]:
        """The names of what rules give points to: the classes, or the number itself."""
        return self.labels or [self.name]

    def read(self, y: Any) -> NDArray[Any]:
        """Return numbers as floats, and labels as their positions in `classes`, or -1."""
        raise NotImplementedError

    def read_among_classes(self, y: Any) -> NDArray[Any]:
        """As `read`, but a missing label is -1, and a label that is not among the classes is refused."""
        return self.read(y)

    def is_known(self, y: NDArray[Any]) -> NDArray[np.bool_]:
        """Return which of the values that `read` gave are real."""
        raise NotImplementedError

    def total(self, y: NDArray[Any], outcome: int) -> float:
        """Return how much of an outcome these values hold: the rows of a class, or the sum of the numbers."""
        raise NotImplementedError

    def agree(self, answers: NDArray[Any], others: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_]:
        """Return the rows on which two models answer alike: for a number, to a tenth of the deviation of `y`."""
        raise NotImplementedError

    def including(self, other: "Target") -> "Target":
        """Return the target with the other's classes too. It is this very target if it has them all."""
        if other._codes.keys() <= self._codes.keys():
            return self
        parts = [np.asarray(target.classes) for target in (self, other) if target.labels]
        if len({part.dtype.kind in "OUS" for part in parts}) > 1:
            raise TableError(f"The labels {quote_some(other.labels)} are not of the type of {quote_some(self.labels)}.")
        return Target(self.name, np.unique(np.concatenate(parts)))

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(np.asarray(self.classes).tolist())}


class NumericTarget(Target):
    """A number."""

    kind = "numbers"
    is_numeric = True

    def read(self, y: Any) -> NDArray[Any]:
        return read_quantities(y).values

    def is_known(self, y: NDArray[Any]) -> NDArray[np.bool_]:
        return np.ones(len(y), np.bool_)

    def total(self, y: NDArray[Any], outcome: int) -> float:
        return y.sum()

    def agree(self, answers: NDArray[Any], others: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_]:
        return np.abs(answers - others) <= 0.1 * y.std() + 1e-12


class ClassTarget(Target):
    """One of several classes, which have no order."""

    kind = "classes"
    is_numeric = False

    def read(self, y: Any) -> NDArray[Any]:
        found, codes = read_labels(y)
        return np.array([*(self._codes.get(label, -1) for label in found._codes), -1])[codes]

    def read_among_classes(self, y: Any) -> NDArray[Any]:
        found, codes = read_labels(y, np.nan)
        if strangers := [label for label in found.labels if label not in self.labels]:
            raise TableError(
                f"The target has {quote_some(strangers)}, but the model's classes are {quote_some(self.labels)}."
            )
        return np.array([*map(self.labels.index, found.labels), -1])[codes]

    def is_known(self, y: NDArray[Any]) -> NDArray[np.bool_]:
        return y >= 0

    def total(self, y: NDArray[Any], outcome: int) -> float:
        return (y == outcome).sum()

    def agree(self, answers: NDArray[Any], others: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_]:
        return answers == others


class Labels(NamedTuple):
    """A target that is already read. Estimators take it as `y`, so that every fold knows every class."""

    target: Target
    values: NDArray[Any]  # Positions among the classes, or numbers.

    def take(self, rows: Any) -> "Labels":
        return Labels(self.target, self.values[rows])

    def accuracy(self, predicted: Any, sample_weight: Any) -> float:
        """Return the accuracy of these answers on the rows that have a label, or NaN if there are none."""
        if len(predicted) != len(self.values):
            raise TableError(f"There are predictions for {len(predicted):,} rows, but y has {len(self.values):,}.")
        known = self.values >= 0
        right = np.asarray(predicted)[known] == np.asarray(self.target.classes)[self.values[known]]
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(right, weights=weights)) if known.any() else np.nan


def read_labels(y: Any, *markers: Any) -> Labels:
    """Return `y` as classes. Rows that hold one of the markers get the position -1.

    As a marker, NaN stands for any missing value, and None for no marker.
    """
    if isinstance(y, Labels):
        return y
    labels = _as_vector(y)
    markers = tuple(marker for marker in markers if marker is not None)
    if not markers:
        classes, codes = _find_classes(labels)
    else:
        words = set(map(as_word, markers))
        if labels.dtype.kind in "iuf" and not any(isinstance(marker, str) for marker in markers):
            known = ~np.isin(labels, markers) & ((labels == labels) | ("" not in words))
        else:
            cells = labels.tolist()
            kept = {label: as_word(label) not in words for label in set(cells)}
            known = np.array([kept[label] for label in cells], bool)
        codes = np.full(len(labels), -1)
        classes, codes[known] = _find_classes(labels[known])
    return Labels(Target(_name_of(y), classes), codes)


def read_few_labels(y: Any, unlabelled: Any = "auto") -> tuple[Labels, Any]:
    """Return the labels, and the marker of rows without one. "auto" is a missing value or, if there is none, -1.

    But -1 is a class if it would leave only one other.
    """
    if not (isinstance(unlabelled, str) and unlabelled == "auto"):
        return read_labels(y, unlabelled), unlabelled
    if isinstance(y, Labels):
        return y, np.nan
    vector = _as_vector(y)
    words = set(map(as_word, set(vector.tolist()) if vector.dtype == object else np.unique(vector)))
    marker = -1 if "-1" in words and "" not in words and len(words) != 2 else np.nan
    return read_labels(y, marker), marker


def _find_classes(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    if labels.dtype == object:
        positions: dict[Any, int] = {}
        codes = np.array([positions.setdefault(label, len(positions)) for label in labels.tolist()], np.intp)
        _refuse_missing(np.array([not as_word(label) for label in positions], bool)[codes])
        distinct, words = list(positions), sum(isinstance(label, str) for label in positions)
        if 0 < words < len(distinct):
            raise TableError("y mixes text with other labels. Make them all text, or all numbers.")
        classes, order = np.unique(np.array(distinct, object if words else None), return_inverse=True)
        codes = order[codes]
    elif labels.dtype.kind in "iu" and len(labels) > 100 and 0 <= labels.min() <= labels.max() < MAX_CLASSES:
        present = np.bincount(labels.astype(np.intp)) > 0  # Counting is several times faster than sorting.
        classes, codes = np.flatnonzero(present).astype(labels.dtype), (np.cumsum(present) - 1)[labels]
    else:
        _refuse_missing(labels != labels)
        classes, codes = np.unique(labels, return_inverse=True)
    if classes.dtype.kind == "f" and len(odd := classes[~np.isfinite(classes) | (classes != np.rint(classes))]):
        raise TableError(
            f"Unknown label type: y is continuous, with values such as {odd[0]}. To predict a number, use a "
            "regressor such as FuzzyRuleRegressor. If these are classes, give them as text."
        )
    if len(classes) > MAX_CLASSES:
        raise TableError(
            f"The target has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Is it a number or an identifier?"
        )
    return classes, codes


def read_quantities(y: Any) -> Labels:
    """Return `y` as finite numbers, or refuse it."""
    if isinstance(y, Labels):
        return y
    vector = _as_vector(y)
    try:
        values = vector.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TableError(f"y must be numbers ({error}). To predict classes, use a classifier.") from error
    _refuse_missing(np.isnan(values) | (vector != vector))
    if (np.abs(values) > 1e150).any():
        row = int(np.abs(values).argmax())
        raise TableError(f"y is {quote(values[row])} in row {row + 1}: infinity or a value too large.")
    return Labels(Target(_name_of(y)), values)


def _as_vector(y: Any) -> NDArray[Any]:
    from sklearn.utils import column_or_1d

    if y is None:
        raise TableError("This estimator requires y to be passed, but the target y is None.")
    vector = np.asarray(unmask(y))
    if vector.dtype.kind == "U" and isinstance(y, list | tuple):
        vector = np.array(y, object)  # NumPy would spell a missing value "nan".
    return vector if vector.ndim == 1 and vector.dtype.kind != "c" else np.asarray(column_or_1d(vector, warn=True))


def _refuse_missing(missing: NDArray[np.bool_]) -> None:
    if missing.any():
        raise TableError(
            f"y is empty or NaN in {counted(int(missing.sum()), 'row')}, first in row {missing.argmax() + 1}. "
            "Leave those out."
        )


def _name_of(y: Any) -> str:
    name = next(iter(y.columns)) if hasattr(y, "columns") else getattr(y, "name", None)
    return name if isinstance(name, str) and name else "y"
