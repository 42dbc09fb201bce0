"""What every estimator does with its input before it learns."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_random_state

from granum.messages import InputError, check_lengths, quote, quote_some
from granum.tables.encoder import Encoded, Encoder, encode
from granum.tables.leaks import point_out_leaks
from granum.tables.table import as_table
from granum.tables.targets import Labels, Target


class Training(NamedTuple):
    """Rows of positive weight, with class codes or numbers as `y`."""

    data: Encoded
    target: Target
    y: NDArray[Any]
    weights: NDArray[np.float64]
    kept: Any  # Their positions in the table, or a slice.


class Inputs(NamedTuple):
    """A model's table, the columns that it reads, and its target."""

    encoder: Encoder
    columns: list[str]
    target: Target


class TableEstimator(BaseEstimator):
    """An estimator of raw tables. A subclass keeps the `Encoder` of its fit, and gives it as `_encoder`."""

    column_types: Mapping[str | int, str] | None
    random_state: Any

    @property
    def _encoder(self) -> Encoder:
        raise NotImplementedError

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
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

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
        if isinstance(table, Encoded):
            return Training(table, target, values, weights, kept)
        data = encode(table, self.column_types)
        if table.named:
            point_out_leaks(data, values, target.classes is None)
        return Training(data, target, values, weights, kept)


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
    """The weighted mean, and the deviation or else 1."""
    centre = float(np.average(y, weights=weights))
    return centre, float(np.sqrt(np.average((y - centre) ** 2, weights=weights))) or 1.0


def weigh_classes(class_weight: Any, target: Target, totals: NDArray[Any]) -> NDArray[np.float64]:
    """As scikit-learn's `compute_class_weight`, which cannot take a class without rows."""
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
