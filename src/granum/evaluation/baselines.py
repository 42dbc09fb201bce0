"""The models that a user would otherwise choose. Each learns from an encoded table, as granum's estimators do."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from granum.preprocessing.features import unscaled_features
from granum.runtime import limit_threads
from granum.tables.encoder import Encoded
from granum.tables.targets import Labels

BOOSTING_CATEGORIES, TREE_SIZES = 255, [4, 8, 16, 32, 64]
THREADED_CELLS = 500_000  # On fewer, boosting's threads mostly wait for each other.
Matrix = NDArray[np.float64]


class Baseline(BaseEstimator):
    """A scikit-learn model of the labelled rows, behind the preparation of columns that it needs."""

    def fit(self, data: Encoded, labels: Labels) -> Self:
        if not labels.target.is_numeric:
            data, labels = data.take(known := labels.values >= 0), labels.take(known)
            self.classes_ = np.asarray(labels.target.classes)[np.unique(labels.values)]
        with limit_threads("openmp", 1 if data.matrix.size < THREADED_CELLS else None):
            self.model_ = self._learn(data, labels)
        return self

    def predict(self, data: Encoded) -> Matrix:
        return self.model_.predict(self._prepare(data))

    def predict_proba(self, data: Encoded) -> Matrix:
        return self.model_.predict_proba(self._prepare(data)) if len(self.classes_) > 1 else np.ones((len(data), 1))

    def count_conditions(self) -> int:
        """Return the size of the fitted model, in splits or coefficients."""
        raise NotImplementedError

    def _learn(self, data: Encoded, labels: Labels) -> Any:
        raise NotImplementedError

    def _prepare(self, data: Encoded) -> Matrix:
        raise NotImplementedError


class GradientBoosting(Baseline):
    """Histogram gradient boosting, with its defaults."""

    def count_conditions(self) -> int:
        return sum(tree.get_n_leaf_nodes() - 1 for trees in self.model_._predictors for tree in trees)

    def _learn(self, data: Encoded, labels: Labels) -> Any:
        self.empty_, known, numeric = np.isnan(data.matrix).all(axis=0), data.matrix.copy(), labels.target.is_numeric
        for column in np.flatnonzero(data.categorical):
            values, counts = np.unique(known[:, column], return_counts=True)
            known[np.isin(known[:, column], values[np.argsort(-counts)[BOOSTING_CATEGORIES:]]), column] = np.nan
        # Its early stopping splits by class, which a class of one row does not allow.
        splittable = numeric or 1 not in np.bincount(labels.values)
        kind = HistGradientBoostingRegressor if numeric else HistGradientBoostingClassifier
        model = kind(categorical_features=data.categorical, early_stopping=splittable and "auto", random_state=0)
        return model.fit(np.where(self.empty_, 0, known), labels.values)

    def _prepare(self, data: Encoded) -> Matrix:
        return np.where(self.empty_, 0, data.matrix)


class DecisionTree(Baseline):
    """A decision tree whose size is chosen by inner cross-validation."""

    def count_conditions(self) -> int:
        return int(self.model_.get_n_leaves()) - 1

    def _learn(self, data: Encoded, labels: Labels) -> Any:
        self.features_ = unscaled_features(data.encoder, data.matrix, np.ones(len(data)))
        kind = DecisionTreeRegressor if labels.target.is_numeric else DecisionTreeClassifier
        folds = KFold(3, shuffle=True, random_state=0)
        search = GridSearchCV(kind(min_samples_leaf=5, random_state=0), {"max_leaf_nodes": TREE_SIZES}, cv=folds)
        return search.fit(self._prepare(data), labels.values).best_estimator_

    def _prepare(self, data: Encoded) -> Matrix:
        return self.features_.expand(data.matrix).clip(-1e38, 1e38)
