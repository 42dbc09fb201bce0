"""Score a model on rows that it has not seen, beside gradient boosting and always guessing."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from granum.cli.task import Task
from granum.runtime import limit_threads
from granum.tables.copies import find_copies
from granum.tables.targets import read_labels

N_FOLDS = 5
FEWEST_ROWS = 10
MANY_ROWS = 10_000  # From here on, one fold is test enough.
LEAST_PROBABILITY = 1e-6  # What a class that the training folds lack is given in the log loss.
BOOSTING_CATEGORIES = 255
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

    def describe(self) -> list[str]:
        keys = list(next(iter(self.by_contender.values())))
        table = [["", *(HEADINGS[key] for key in keys)]]
        table += [
            [name.replace("_", " "), *(_show(key, own[key]) for key in keys)] for name, own in self.by_contender.items()
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  " + row[0].ljust(widths[0]) + "".join(c.rjust(w + 3) for c, w in zip(row[1:], widths[1:], strict=True))
            for row in table
        ]
        return [f"On held-out rows ({self.method}):", *lines]


def draw_folds(task: Task) -> list[Rows]:
    """The test rows of each fold, stratified. Copies of a row share a fold, or memory would pass for skill."""
    if len(task.y) < FEWEST_ROWS:
        return []
    originals = _find_originals(task.data.matrix)
    groups = np.random.default_rng(0).permutation(np.unique(originals))
    if len(groups) < N_FOLDS:
        return []
    if not task.numeric:
        groups = groups[np.argsort(task.y[groups], kind="stable")]
    folds = np.empty(len(task.y), np.intp)
    folds[groups] = np.arange(len(groups)) % N_FOLDS
    return [np.flatnonzero(folds[originals] == fold) for fold in range(1 if len(task.y) >= MANY_ROWS else N_FOLDS)]


def score(task: Task, tested: Rows, predictions: dict[str, NDArray[np.float64]]) -> Scores:
    """`predictions` are each contender's probabilities or numbers for the `tested` rows."""
    guess = task.y.mean() if task.numeric else np.bincount(task.y) / len(task.y)
    predictions = {**predictions, "always_guessing": np.repeat([guess], len(tested), axis=0)}
    measure = _measure_numbers if task.numeric else _measure_classes
    method = f"{N_FOLDS}-fold cross-validation" if len(tested) == len(task.y) else f"{len(tested):,} drawn at random"
    return Scores(method, {name: measure(task.y[tested], predicted) for name, predicted in predictions.items()})


def score_beside_sample(task: Task, test: Rows, model: Any) -> Scores | None:
    """For a model of a large table, of which the task is a sample. The model has not learned the `test` rows."""
    if not len(test):
        return None
    own, train = answer_rows(model, task, test), np.delete(np.arange(len(task.y)), test)
    scores = score(task, test, {"this_model": own, "gradient_boosting": boost(task, train, test)})
    return scores._replace(method=f"{scores.method}; boosting saw only {len(train):,}")


def answer_rows(model: Any, task: Task, rows: Rows) -> NDArray[np.float64]:
    """Numbers, or the probabilities of the task's classes."""
    if task.numeric:
        return model.predict(task.data.take(rows))
    places = read_labels(model.classes_, np.nan)
    return model.predict_proba(task.data.take(rows))[
        :, np.argsort(task.target.read(places))[-len(task.target.labels) :]
    ]


def boost(task: Task, train: Rows, test: Rows) -> NDArray[np.float64]:
    """The predictions of scikit-learn's histogram gradient boosting, with its defaults."""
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
        if task.numeric:
            return model.predict(unseen)
        probabilities = np.zeros((len(test), len(task.target.labels)))
        probabilities[:, model.classes_] = model.predict_proba(unseen) if len(model.classes_) > 1 else 1
    return probabilities


def _find_originals(matrix: NDArray[np.float64]) -> Rows:
    """For each row, the first that equals it. But where few values make equal rows natural, each is its own."""
    n_rows = len(matrix)
    chance = 1.0
    for column in matrix.T:
        counts = np.unique(column[:: n_rows // 5000 + 1], return_counts=True)[1]
        chance *= float(np.square(counts / counts.sum()).sum())
    first, copies = find_copies(matrix)
    return first[copies] if chance * n_rows < 0.05 else np.arange(n_rows)


def _measure_classes(y: Rows, probabilities: NDArray[np.float64]) -> dict[str, float | None]:
    right, present = probabilities.argmax(axis=1) == y, np.unique(y)
    areas = [metrics.roc_auc_score(y == own, probabilities[:, own]) for own in present if len(present) > 1]
    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(np.mean([right[y == own].mean() for own in present])),
        "auc": float(np.mean(areas)) if areas else None,
        "log_loss": float(-np.log(probabilities[np.arange(len(y)), y].clip(LEAST_PROBABILITY)).mean()),
    }


def _measure_numbers(y: NDArray[np.float64], predicted: NDArray[np.float64]) -> dict[str, float | None]:
    return {"rmse": float(metrics.root_mean_squared_error(y, predicted)), "r2": float(metrics.r2_score(y, predicted))}


def _show(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    if key == "rmse":
        return f"{value:,.0f}" if 1e3 <= value < 1e12 else f"{value:#.4g}"
    return f"{value:.1%}" if key.endswith("accuracy") else f"{value:z.3f}"
