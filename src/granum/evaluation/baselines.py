"""The models that a user would otherwise choose. Each learns from an encoded table, as granum's estimators do."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from granum.evaluation.splits import Split, draw_splits
from granum.preprocessing.features import robust_features, unscaled_features
from granum.runtime import limit_threads, serial_blas
from granum.tables.encoder import Encoded
from granum.tables.targets import Labels

MIN_BINS, MAX_BINS, ROWS_A_BIN, BINNED_ROWS = 32, 255, 30, 200_000
MAX_INDICATORS = 50  # Of a column, for the linear model.
TREE_SIZES, PENALTIES = [4, 8, 16, 32, 64], [1000, 100, 10, 1, 0.1]
N_INNER_FOLDS, ENOUGH_TESTS = 4, 300  # Further inner folds are used until they hold so many rows.
MANY_ROWS = 20_000  # From here on, a model can spare the rows that tune it.
THREADED_CELLS = 500_000  # On fewer, boosting's threads mostly wait for each other.
Matrix = NDArray[np.float64]


class Baseline(BaseEstimator):
    """A scikit-learn model of the labelled rows, tuned on inner folds that respect the table's groups."""

    def fit(self, data: Encoded, labels: Labels, sample_weight: Matrix | None = None) -> Self:
        self.numeric_, weights = (
            labels.target.is_numeric,
            np.ones(len(data)) if sample_weight is None else sample_weight,
        )
        rows = np.flatnonzero((weights > 0) & ((labels.values >= 0) | self.numeric_))
        data, y, weights = data.take(rows), labels.values[rows], weights[rows] / weights[rows].mean()
        if not self.numeric_:
            self.classes_ = np.asarray(labels.target.classes)[np.unique(y)]
        splits = self._inner_splits(data, y)
        with _limit_threads(data), serial_blas():
            self._learn_columns(data)
            X = self._prepare(data)
            model = self._learn(X, y, weights, splits) if splits and X.shape[1] else None
        self.model_ = self._guesser().fit(X, y, weights) if model is None else model
        return self

    def predict(self, data: Encoded) -> Matrix:
        with _limit_threads(data):
            return self.model_.predict(self._prepare(data))

    def predict_proba(self, data: Encoded) -> Matrix:
        with _limit_threads(data):
            return self.model_.predict_proba(self._prepare(data))

    def count_conditions(self) -> int:
        """Return the size of the fitted model, in splits or coefficients."""
        return 0 if isinstance(self.model_, DummyClassifier | DummyRegressor) else self._count()

    def _guesser(self) -> Any:
        return DummyRegressor() if self.numeric_ else DummyClassifier()

    def _inner_splits(self, data: Encoded, y: NDArray[Any]) -> list[Split]:
        """Return splits whose training rows vary in their target, and have every class of their test rows."""
        strata, splits = np.zeros(len(y), np.intp) if self.numeric_ else y, list[Split]()
        for train, test in draw_splits(
            data, strata, np.arange(len(y)), N_INNER_FOLDS, np.random.default_rng(0), data.groups
        ):
            test = test[np.isin(strata[test], strata[train])]
            if np.ptp(y[train]) and len(test) and sum(len(split.test) for split in splits) < ENOUGH_TESTS:
                splits.append(Split(train, test))
        return splits

    def _learn_columns(self, data: Encoded) -> None:
        raise NotImplementedError

    def _prepare(self, data: Encoded) -> Matrix:
        raise NotImplementedError

    def _learn(self, X: Matrix, y: NDArray[Any], weights: Matrix, splits: list[Split]) -> Any:
        """Return the fitted model, or None if nothing beats guessing."""
        raise NotImplementedError

    def _count(self) -> int:
        raise NotImplementedError


class GradientBoosting(Baseline):
    """Histogram gradient boosting with penalised leaves, and as many trees as do best on an inner fold."""

    def _learn_columns(self, data: Encoded) -> None:
        self.columns_ = np.flatnonzero(~np.isnan(data.matrix).all(axis=0))
        self.categorical_, self.cuts_ = data.categorical[self.columns_], []
        n_bins = int(np.clip(len(data) / ROWS_A_BIN, MIN_BINS, MAX_BINS))
        for values, categorical in zip(
            data.matrix[:: len(data) // BINNED_ROWS + 1, self.columns_].T, self.categorical_, strict=True
        ):
            distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
            if categorical:
                self.cuts_.append(np.sort(distinct[np.argsort(-counts)[:MAX_BINS]]))
                continue
            ends = np.unique(np.searchsorted(counts.cumsum(), np.arange(1, n_bins) * counts.sum() / n_bins))
            middles = distinct[:-1] / 2 + distinct[1:] / 2
            self.cuts_.append(middles if len(distinct) <= n_bins else middles[ends.clip(max=len(middles) - 1)])

    def _prepare(self, data: Encoded) -> Matrix:
        """Bin the columns. Given weights, scikit-learn's binning takes three times as long as its trees."""
        X = data.matrix[:, self.columns_]
        for values, cuts, categorical in zip(X.T, self.cuts_, self.categorical_, strict=True):
            known = np.isin(values, cuts) if categorical else ~np.isnan(values)
            values[:] = np.where(known, np.searchsorted(cuts, values), np.nan)
        return X

    def _learn(self, X: Matrix, y: NDArray[Any], weights: Matrix, splits: list[Split]) -> Any:
        (train, test), kind = (
            splits[0],
            HistGradientBoostingRegressor if self.numeric_ else HistGradientBoostingClassifier,
        )
        model = kind(
            max_iter=300,
            max_leaf_nodes=int(np.clip(len(y) / 400, 6, 31)),
            min_samples_leaf=int(np.clip(len(y) / 20, 2, 20)),
            l2_regularization=3,
            max_features=0.5,
            categorical_features=self.categorical_ & (np.array(list(map(len, self.cuts_))) > 2),
            early_stopping=True,
            random_state=0,
        )
        inner = np.where(np.isnan(X[train]).all(axis=0), 0, X[train])  # It cannot bin a column without a value.
        model.fit(inner, y[train], weights[train], X_val=X[test], y_val=y[test], sample_weight_val=weights[test])
        if not (n_trees := int(model.validation_score_.argmax())):
            return None
        if len(y) >= MANY_ROWS and (self.numeric_ or len(model.classes_) == len(self.classes_)):
            return model
        return clone(model).set_params(max_iter=n_trees, early_stopping=False).fit(X, y, weights)

    def _count(self) -> int:
        return sum(tree.get_n_leaf_nodes() - 1 for trees in self.model_._predictors for tree in trees)


class LinearModel(Baseline):
    """Logistic or linear regression on standardised columns and indicators, with a ridge that inner folds choose."""

    def _learn_columns(self, data: Encoded) -> None:
        self.features_ = robust_features(data.encoder, data.matrix, MAX_INDICATORS)
        block = np.ma.masked_invalid(self.features_.coordinates(data.matrix[:: len(data) // MANY_ROWS + 1]).clip(0, 1))
        self.incomplete_ = np.flatnonzero(np.isnan(data.matrix).any(axis=0) & ~np.isnan(data.matrix).all(axis=0))
        numeric = ~data.categorical[self.features_.sources]
        self.means_, deviations = block.mean(axis=0).filled(0), block.std(axis=0).filled(0)
        self.scales_ = np.where(numeric & (deviations > 0), deviations, 1)

    def _prepare(self, data: Encoded) -> Matrix:
        block = (self.features_.coordinates(data.matrix).clip(-1, 2) - self.means_) / self.scales_
        return np.c_[np.nan_to_num(block), np.isnan(data.matrix[:, self.incomplete_])]

    def _learn(self, X: Matrix, y: NDArray[Any], weights: Matrix, splits: list[Split]) -> Any:
        def fit(model: Any, penalty: float, rows: Any) -> Any:
            model.set_params(**{"alpha": penalty} if self.numeric_ else {"C": 1 / penalty})
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                return model.fit(X[rows], y[rows], weights[rows])

        def loss(model: Any, rows: Any) -> float:
            if self.numeric_:
                return np.square(model.predict(X[rows]) - y[rows]) @ weights[rows]
            return -model.predict_log_proba(X[rows])[y[rows, None] == model.classes_].clip(-14) @ weights[rows]

        template = Ridge() if self.numeric_ else LogisticRegression(warm_start=True, tol=1e-3)
        trials = [(clone(template), train[:: len(train) // MANY_ROWS + 1], test) for train, test in splits]
        best = np.inf, PENALTIES[0]
        for penalty in PENALTIES:
            with np.errstate(divide="ignore"):
                found = sum(loss(fit(model, penalty, train), test) for model, train, test in trials)
            if found >= best[0]:
                break
            best = found, penalty
        with np.errstate(divide="ignore"):
            guessing = sum(
                loss(self._guesser().fit(X[train], y[train], weights[train]), test) for _, train, test in trials
            )
        return fit(clone(template), best[1], slice(None)) if best[0] < guessing else None

    def _count(self) -> int:
        return int(self.model_.coef_.size)


class DecisionTree(Baseline):
    """A decision tree whose size inner folds choose."""

    def _learn_columns(self, data: Encoded) -> None:
        self.features_ = unscaled_features(data.encoder, data.matrix, np.ones(len(data)))

    def _prepare(self, data: Encoded) -> Matrix:
        return self.features_.expand(data.matrix).clip(-1e38, 1e38)

    def _learn(self, X: Matrix, y: NDArray[Any], weights: Matrix, splits: list[Split]) -> Any:
        kind = DecisionTreeRegressor if self.numeric_ else DecisionTreeClassifier
        search = GridSearchCV(kind(min_samples_leaf=5, random_state=0), {"max_leaf_nodes": TREE_SIZES}, cv=splits)
        return search.fit(X, y, sample_weight=weights).best_estimator_

    def _count(self) -> int:
        return int(self.model_.get_n_leaves()) - 1


class Guessing(Baseline):
    """The training rows' mean, or their classes' shares."""

    def _learn_columns(self, data: Encoded) -> None:
        pass

    def _prepare(self, data: Encoded) -> Matrix:
        return data.matrix[:, :0]


BY_NAME = {
    "gradient_boosting": GradientBoosting,
    "linear_model": LinearModel,
    "decision_tree": DecisionTree,
    "always_guessing": Guessing,
}


def _limit_threads(data: Encoded) -> Any:
    return limit_threads("openmp", 1 if data.matrix.size < THREADED_CELLS else None)
