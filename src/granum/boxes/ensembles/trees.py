"""One box model in place of many trees."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from granum.boxes.agglomerative import AgglomerativeGFMM
from granum.boxes.base import BoxClassifier
from granum.boxes.kernels.store import Samples
from granum.messages import InputError, InputTypeError, check_number
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.runtime import count_threads
from granum.tables.duplicates import find_duplicates

EPSILON = 1e-5


@dataclass(repr=False, eq=False)
class TreeHyperboxes(BoxClassifier):
    """A tree ensemble as one model of boxes, after Eastwood and Gabrys. The details are granum's.

    Around each training row lies a cell in which every tree keeps its answer. Those cells, labelled by the ensemble,
    are merged by AGGLO-2. The trees are not kept. Missing values are filled with the training mean.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        A tree, or a forest, bagging, AdaBoost or `GradientBoostingClassifier` of trees; by default a random forest. A
        copy is fitted. Wrap one that is fitted already, on these same numeric columns, in `FrozenEstimator`.
    min_probability : float
        Drop the cells to whose class the ensemble gives less. A class keeps its surest cell.
    max_samples : int
        The most rows to take cells from, since merging takes time in proportion to their square.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> model = TreeHyperboxes(DecisionTreeClassifier()).fit([[0], [2], [8], [10]], list("aabb"))
    >>> model.boxes_.upper.ravel().round(3).tolist()
    [5.0, 10.0]
    """

    theta: float | str = field(default=1.0, init=False)
    gamma: Any = field(default=1.0, init=False)
    estimator: Any = None
    _: KW_ONLY
    min_probability: float = 0.0
    max_samples: int = 10_000

    is_plain: ClassVar[bool] = False
    stored: ClassVar = {key: entry for key, entry in BoxClassifier.stored.items() if key not in ("theta", "passes")}

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Fit the trees, unless they are frozen, and turn them into boxes."""
        check_number(self.min_probability, "min_probability", Real, min_val=0, max_val=1)
        check_number(self.max_samples, "max_samples", Integral, min_val=1)
        return self._fit(X, y, None, None, None)

    def train(self, start: BoxSet, samples: Samples) -> None:
        space, points = start.space, samples.corners[:, 0]
        frozen = isinstance(self.estimator, FrozenEstimator)
        if frozen and (space.positions or self.estimator.n_features_in_ != len(space.names)):
            raise InputError("Frozen trees need the very columns that they were fitted on, and all as numbers.")
        # Trees work in single precision, in which large values with small differences would all be one.
        origin, span = (space.origin, space.span) if frozen else (0, 1)
        seen = (space.to_units(points) if frozen else points).astype(np.float32)
        ensemble = self.estimator.estimator if frozen else self._new_ensemble().fit(seen, samples.labels)
        rows = np.sort(self._generator().permutation(len(points))[: self.max_samples])
        seen, points = seen[rows], points[rows]

        cells = np.full((len(rows), 2, points.shape[1]), [[-np.inf], [np.inf]])
        for tree, columns in _trees_of(ensemble, points.shape[1]):
            _narrow_to_leaves(tree, columns, seen, cells)
        cells = (cells - origin) / span
        cells[:, 1] = np.minimum(cells[:, 1], np.maximum(points, 1))
        cells[:, 0] = np.maximum(cells[:, 0] + EPSILON, np.minimum(points, 0)).clip(max=cells[:, 1])
        first, copies = find_duplicates(cells.reshape(len(cells), -1))
        order = np.argsort(first)
        chances = _ask(ensemble, seen[first[order]])
        labels = ensemble.classes_[chances.argmax(axis=1)]
        labels = start.target.read(labels) + 1 if frozen else labels
        if not labels.all():
            raise InputError("The frozen trees have classes that y has not.")
        sureness, kept = chances.max(axis=1), np.zeros(len(labels), bool)
        for label in np.unique(labels):
            kept |= (labels == label) & (sureness >= min(self.min_probability, sureness[labels == label].max()))
        found = samples.take(rows[first[order]])._replace(
            corners=cells[first[order]], labels=labels, weights=np.bincount(copies)[order].astype(np.float64)
        )
        merger = AgglomerativeGFMM(similarity="shortest", sigma=0)
        self.engines_ = merger.grow(start, found.take(kept), float(np.ptp(cells, axis=(0, 1)).max()))[0]

    def _new_ensemble(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        if self.estimator is None:
            seed = self._generator().integers(2**31)
            return RandomForestClassifier(random_state=seed, n_jobs=count_threads(self.n_jobs))
        return clone(self.estimator)


def _ask(ensemble: Any, rows: NDArray[np.float32]) -> Values:
    if hasattr(ensemble, "feature_names_in_"):  # It was fitted on a frame, and warns of an array.
        import polars as pl

        return ensemble.predict_proba(pl.DataFrame(rows, schema=ensemble.feature_names_in_.tolist(), orient="row"))
    return ensemble.predict_proba(rows)


def _trees_of(ensemble: Any, n_features: int) -> Iterator[tuple[Any, NDArray[np.intp]]]:
    """Yield each tree of the ensemble, with the columns that its features stand for."""
    members = getattr(ensemble, "estimators_", [ensemble])
    members = members.ravel() if isinstance(members, np.ndarray) else members
    columns = getattr(ensemble, "estimators_features_", [np.arange(n_features)] * len(members))
    for member, features in zip(members, columns, strict=True):
        if not hasattr(member, "tree_"):
            raise InputTypeError(f"{type(ensemble).__name__} is not made of scikit-learn's decision trees.")
        yield member.tree_, features


def _narrow_to_leaves(tree: Any, columns: NDArray[np.intp], points: NDArray[np.float32], cells: Values) -> None:
    rows, nodes = np.arange(len(points)), np.zeros(len(points), np.intp)
    while (inner := tree.children_left[nodes] >= 0).any():
        rows, nodes = rows[inner], nodes[inner]
        features, cuts = columns[tree.feature[nodes]], tree.threshold[nodes]
        left = points[rows, features] <= cuts
        faces = rows, left.astype(np.intp), features
        cells[faces] = np.where(left, np.minimum(cells[faces], cuts), np.maximum(cells[faces], cuts))
        nodes = np.where(left, tree.children_left[nodes], tree.children_right[nodes])
