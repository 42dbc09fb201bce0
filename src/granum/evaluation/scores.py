"""The scores of held-out answers, for each kind of target."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

MIN_PROBABILITY = 1e-6  # What a class that the training rows lack is given in the log loss.
HEADINGS = {"balanced_accuracy": "balanced", "auc": "AUC", "rmse": "RMSE", "r2": "R\N{SUPERSCRIPT TWO}"}
Scores = dict[str, float | None]


def score_classes(truth: NDArray[Any], probabilities: NDArray[np.float64]) -> Scores:
    answers, present = probabilities.argmax(axis=1), np.unique(truth)
    areas = [metrics.roc_auc_score(truth == code, probabilities[:, code]) for code in present if len(present) > 1]
    of_truth = probabilities[np.arange(len(truth)), truth].clip(MIN_PROBABILITY, 1)
    return {
        "accuracy": metrics.accuracy_score(truth, answers),
        "balanced_accuracy": metrics.recall_score(truth, answers, labels=present, average="macro"),
        "auc": float(np.mean(areas)) if areas else None,
        "log_loss": metrics.log_loss(np.ones(len(truth)), of_truth, labels=[0, 1]),
    }


def score_numbers(truth: NDArray[Any], answers: NDArray[np.float64]) -> Scores:
    return {"rmse": metrics.root_mean_squared_error(truth, answers), "r2": metrics.r2_score(truth, answers)}


SCORERS = {"classes": score_classes, "numbers": score_numbers}  # By `Target.kind`.


def heading(metric: str) -> str:
    return HEADINGS.get(metric, metric.replace("_", " "))


def show_score(metric: str, value: float | None) -> str:
    if value is None:
        return "-"
    if metric in ("conditions", "seconds"):
        return f"{value:,.{2 * (metric == 'seconds')}f}"
    if metric == "rmse":
        return f"{value:,.0f}" if 1e3 <= value < 1e12 else f"{value:#.4g}"
    return f"{value:.1%}" if metric.endswith("accuracy") else f"{value:z.3f}"
