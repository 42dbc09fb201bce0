"""Score a model on rows that it has not seen, beside gradient boosting and always guessing."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from granum.cli.task import Task
from granum.preprocessing.features import unscaled_features
from granum.runtime import limit_threads
from granum.tables.duplicates import find_originals, stratified_group_folds
from granum.tables.targets import read_labels

N_FOLDS = 5
MIN_ROWS = 10
MANY_ROWS = 10_000  # From here on, one fold is test enough.
MIN_PROBABILITY = 1e-6  # What a class that the training folds lack is given in the log loss.
BOOSTING_CATEGORIES, TREE_SIZES = 255, [4, 8, 16, 32, 64]
THREADED_CELLS = 500_000  # On fewer, boosting's threads mostly wait for each other.
HEADINGS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced",
    "auc": "AUC",
    "log_loss": "log loss",
    "rmse": "RMSE",
    "r2": "R\N{SUPERSCRIPT TWO}",
}

Rows = NDArray[np.intp]


class Scores(NamedTuple):
    method: str
    by_contender: dict[str, dict[str, float | None]]
    truth: Any = None  # Of the tested rows,
    answers: Any = None  # and the first contender's probabilities or numbers for them.

    def tabulate(self) -> list[list[str]]:
        keys = list(next(iter(self.by_contender.values())))
        lines = [
            [name.replace("_", " "), *(_show(key, own[key]) for key in keys)] for name, own in self.by_contender.items()
        ]
        return [["", *(HEADINGS.get(key, key) for key in keys)], *lines]

    def describe(self) -> list[str]:
        return [f"On held-out rows ({self.method}):", *align(self.tabulate())]


def align(table: list[list[str]], gap: int = 3) -> list[str]:
    """With the first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  " + row[0].ljust(widths[0]) + "".join(c.rjust(w + gap) for c, w in zip(row[1:], widths[1:], strict=True))
        for row in table
    ]


def draw_folds(task: Task, every: bool = False) -> list[Rows]:
    """The test rows of each fold or, of a large table, of only one unless `every` is wanted."""
    if len(task.y) < MIN_ROWS:
        return []
    folds = stratified_group_folds(
        find_originals(task.data.matrix), None if task.numeric else task.y, N_FOLDS, np.random.default_rng(0)
    )
    return folds if every or len(task.y) < MANY_ROWS else folds[:1]


def score(task: Task, tested: Rows, predictions: dict[str, NDArray[np.float64]]) -> Scores:
    """`predictions` are each contender's probabilities or numbers for the `tested` rows."""
    guess = task.y.mean() if task.numeric else np.bincount(task.y) / len(task.y)
    predictions = {**predictions, "always_guessing": np.repeat([guess], len(tested), axis=0)}
    measure = _measure_numbers if task.numeric else _measure_classes
    method = f"{N_FOLDS}-fold cross-validation" if len(tested) == len(task.y) else f"{len(tested):,} drawn at random"
    measured = {name: measure(task.y[tested], predicted) for name, predicted in predictions.items()}
    return Scores(method, measured, task.y[tested], next(iter(predictions.values())))


def score_beside_sample(task: Task, test: Rows, model: Any) -> Scores | None:
    """For a model of a large table, of which the task is a sample. The model has not learned the `test` rows."""
    if not len(test):
        return None
    own, train = answer_rows(model, task, test), np.delete(np.arange(len(task.y)), test)
    scores = score(task, test, {"this_model": own, "gradient_boosting": boost(task, train, test)[0]})
    return scores._replace(method=f"{scores.method}; boosting saw only {len(train):,}")


def answer_rows(model: Any, task: Task, rows: Rows) -> NDArray[np.float64]:
    """Numbers, or the probabilities of the task's classes."""
    if task.numeric:
        return model.predict(task.data.take(rows))
    places = read_labels(model.classes_, np.nan)
    probabilities = model.predict_proba(task.data.take(rows))[
        :, np.argsort(task.target.read(places))[-len(task.target.labels) :]
    ]
    # A row that the model gives no answer is scored as a guess.
    shares = np.bincount(task.y, minlength=probabilities.shape[1]) / len(task.y)
    return np.where(np.isnan(probabilities), shares, probabilities)


def boost(task: Task, train: Rows, test: Rows) -> tuple[NDArray[np.float64], int]:
    """The predictions of scikit-learn's histogram gradient boosting, with its defaults; and its splits."""
    known, unseen = task.data.matrix[train], task.data.matrix[test]
    categorical = task.data.categorical
    for column in np.flatnonzero(categorical):
        values, counts = np.unique(known[:, column], return_counts=True)
        known[np.isin(known[:, column], values[np.argsort(-counts)[BOOSTING_CATEGORIES:]]), column] = np.nan
    empty = np.isnan(known).all(axis=0)
    known[:, empty] = unseen[:, empty] = 0
    kind = HistGradientBoostingRegressor if task.numeric else HistGradientBoostingClassifier
    # Its early stopping splits by class, which a class of one row does not allow.
    splittable = task.numeric or 1 not in np.bincount(task.y[train])
    model = kind(categorical_features=categorical, early_stopping=splittable and "auto", random_state=0)
    with limit_threads("openmp", 1 if known.size < THREADED_CELLS else None):
        model.fit(known, task.y[train])
        splits = sum(tree.get_n_leaf_nodes() - 1 for trees in getattr(model, "_predictors", []) for tree in trees)
        return _answer_by_peer(model, task, unseen), splits


def grow_tree(task: Task, train: Rows, test: Rows) -> tuple[NDArray[np.float64], int]:
    """As `boost`, for a decision tree whose size is chosen by inner cross-validation."""
    features = unscaled_features(task.data.encoder, task.data.matrix[train], np.ones(len(train)))
    known, unseen = (features.expand(task.data.matrix[rows]).clip(-1e38, 1e38) for rows in (train, test))
    tree = (DecisionTreeRegressor if task.numeric else DecisionTreeClassifier)(min_samples_leaf=5, random_state=0)
    search = GridSearchCV(tree, {"max_leaf_nodes": TREE_SIZES}, cv=KFold(3, shuffle=True, random_state=0))
    tree = search.fit(known, task.y[train]).best_estimator_
    return _answer_by_peer(tree, task, unseen), int(tree.get_n_leaves()) - 1


def _answer_by_peer(model: Any, task: Task, unseen: NDArray[np.float64]) -> NDArray[np.float64]:
    if task.numeric:
        return model.predict(unseen)
    probabilities = np.zeros((len(unseen), len(task.target.labels)))
    probabilities[:, model.classes_] = model.predict_proba(unseen) if len(model.classes_) > 1 else 1
    return probabilities


def _measure_classes(y: Rows, probabilities: NDArray[np.float64]) -> dict[str, float | None]:
    right, present = probabilities.argmax(axis=1) == y, np.unique(y)
    areas = [metrics.roc_auc_score(y == own, probabilities[:, own]) for own in present if len(present) > 1]
    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(np.mean([right[y == own].mean() for own in present])),
        "auc": float(np.mean(areas)) if areas else None,
        "log_loss": float(-np.log(probabilities[np.arange(len(y)), y].clip(MIN_PROBABILITY)).mean()),
    }


def _measure_numbers(y: NDArray[np.float64], predicted: NDArray[np.float64]) -> dict[str, float | None]:
    return {"rmse": float(metrics.root_mean_squared_error(y, predicted)), "r2": float(metrics.r2_score(y, predicted))}


def _show(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    if key in ("conditions", "seconds"):
        return f"{value:,.{2 * (key == 'seconds')}f}"
    if key == "rmse":
        return f"{value:,.0f}" if 1e3 <= value < 1e12 else f"{value:#.4g}"
    return f"{value:.1%}" if key.endswith("accuracy") else f"{value:z.3f}"
