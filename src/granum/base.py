"""What every estimator does with its input before it learns."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array, check_random_state

from granum.messages import InputError, check_lengths, quote, quote_some
from granum.models.conditions import Values
from granum.models.interface import Answers, FittedModel, probability_columns
from granum.models.rules import RuleSet
from granum.tables.encoder import Cells, Encoded, Encoder, encode
from granum.tables.groups import guess_groups
from granum.tables.leaks import point_out_leaks
from granum.tables.table import as_table
from granum.tables.targets import Labels, Target, read_labels


class Training(NamedTuple):
    """These are the rows of positive weight, with class codes or numbers as `y`."""

    data: Encoded
    target: Target
    y: NDArray[Any]
    weights: NDArray[np.float64]
    kept: Any  # Their positions in the table, or a slice.


class TableEstimator(FittedModel, BaseEstimator):
    """This is the base of the estimators of raw tables. A fit ends by setting `rules_`, if only to None."""

    column_types: Mapping[str | int, str] | None
    random_state: Any

    def require_rules(self) -> RuleSet:
        self._check_fitted()
        if self.rules_ is None:
            name = type(self).__name__
            raise InputError(f"This {name} holds no rule set. Set model.rules_ = model.extract_rules(X, y) first.")
        return self.rules_

    @property
    def _encoder(self) -> Encoder:
        return self.schema_.encoder

    def _check_fitted(self) -> None:
        if not hasattr(self, "rules_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    @property
    def n_features_in_(self) -> int:
        return len(self._encoder.columns)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self._encoder.named:
            raise AttributeError("The training table had no column names.")
        return np.array([self._encoder.headers.get(name, name) for name in self._encoder.positions], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _generator(self) -> np.random.Generator:
        return make_generator(self.random_state)

    def _encode(self, X: Any) -> Encoded:
        return X if isinstance(X, Encoded) else encode(as_table(X), self.column_types)

    def _prepare(
        self,
        X: Any,
        y: Any,
        read_target: Callable[[Any], Labels],
        sample_weight: Any,
        class_weight: Any = None,
    ) -> Training:
        table = X if isinstance(X, Encoded) else as_table(X)
        target, values = read_target(y)
        check_lengths(len(table), len(values))
        weights = check_weights(sample_weight, len(table))
        if class_weight is not None:
            totals = np.bincount(values + 1, weights, len(target.labels) + 1)[1:]
            weights = weights * np.append(weigh_classes(class_weight, target, totals), 1)[values]
        if not weights.any():
            raise InputError("The weights are zero for every row.")
        kept: Any = slice(None)
        if not weights.all():
            kept = np.flatnonzero(weights)
            table, values, weights = table.take(kept), values[kept], weights[kept]
        return Training(self.encode_training(table, Labels(target, values)), target, values, weights, kept)

    def encode_training(self, X: Any, labels: Labels, guess: bool = True) -> Encoded:
        """Return a training table encoded and, if `guess`, with any groups that it seems to have."""
        if isinstance(X, Encoded):
            return X
        table = as_table(X)
        check_lengths(len(table), len(labels.values))
        data = encode(table, self.column_types)
        if guess:
            data = guess_groups(table, data, labels.values, self.column_types)[0]
        if table.named:
            point_out_leaks(data, labels.values, labels.target.is_numeric)
        return data


class TableClassifier(ClassifierMixin, TableEstimator):
    """This is the base of the classifiers, whose prediction is the class of highest probability."""

    def predict_proba(self, X: Any) -> Values:
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a label. A row that gets no answer counts as wrong."""
        predicted = self.predict(X)
        return self._read_labels(y).accuracy(predicted, sample_weight)

    def class_probabilities(self, X: Any) -> dict[str, Values]:
        columns = self.predict_proba(X).T
        return dict(zip(["unlabelled", *self.schema_.target.labels][-len(columns) :], columns, strict=True))

    @property
    def classes_(self) -> NDArray[Any]:
        return np.asarray(self.schema_.target.classes)

    def read_training_labels(self, y: Any) -> Labels:
        """Return `y` as `fit` reads it, with -1 for a row without a label."""
        return self._read_labels(y)

    def _read_labels(self, y: Any) -> Labels:
        return read_labels(y)

    def _answer(self, cells: Cells) -> Answers:
        probabilities = self.class_probabilities(cells)
        predictions = self.classes_[np.argmax(list(probabilities.values()), axis=0)]
        return {"prediction": predictions} | probability_columns(probabilities)


def make_generator(random_state: Any) -> np.random.Generator:
    """Return a NumPy generator that is seeded from scikit-learn's kind of `random_state`."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def check_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(
        weights, dtype=np.float64, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {n_rows:,} rows.")
    return weights


def centre_and_scale(y: NDArray[Any], weights: NDArray[np.float64]) -> tuple[float, float]:
    """Return the weighted mean, and the deviation or else 1."""
    centre = float(np.average(y, weights=weights))
    return centre, float(np.sqrt(np.average((y - centre) ** 2, weights=weights))) or 1.0


def weigh_classes(class_weight: Any, target: Target, totals: NDArray[Any]) -> NDArray[np.float64]:
    """Return each class's weight.

    It is as in scikit-learn's `compute_class_weight`, which cannot take a class without rows.
    """
    classes = np.asarray(target.classes).tolist()
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        return 1 / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight is 'balanced' or a weight for each class, not {quote(class_weight)}.")
    strangers = [label for label in class_weight if label not in classes]
    if strangers and not all(label in class_weight for label in classes):
        raise InputError(f"class_weight names {quote_some(strangers)}, but the classes are {quote_some(classes)}.")
    found = np.array([class_weight.get(label, 1) for label in classes], np.float64)
    if not (np.isfinite(found) & (found >= 0)).all():
        raise InputError("Class weights must be finite and not negative.")
    return found
