"""The scores of held-out answers for each kind of target, with each row's influence on them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn import metrics

from granum.intervals import Floats, Statistic, area_under_curve, average, mean_of, rates_at_threshold

MIN_PROBABILITY = 1e-6  # What a class that the training rows lack is given, where a logarithm is taken.
NEWTON_STEPS = 30
CURVE_THRESHOLDS = np.arange(1, 100) / 100


class Scored(NamedTuple):
    """Held-out rows: their classes or numbers, one model's answers, and their weights."""

    truth: NDArray[Any]
    answers: Floats
    weights: Floats
    positive: int | None = None  # Of two classes.
    flagged: NDArray[np.bool_] | None = None  # As that class, at the threshold in use.

    def take(self, rows: NDArray[Any]) -> "Scored":
        flagged = None if self.flagged is None else self.flagged[rows]
        return Scored(self.truth[rows], self.answers[rows], self.weights[rows], self.positive, flagged)


def score_classes(rows: Scored) -> dict[str, Statistic]:
    """With more than two classes, the AUC and the average precision are means over those that the rows have."""
    truth, probabilities, weights, positive, flagged = rows
    answers, present = probabilities.argmax(axis=1), np.unique(truth[weights > 0])
    of_truth = probabilities[np.arange(len(truth)), truth].clip(MIN_PROBABILITY, 1)
    against_rest = [(truth == code, probabilities[:, code]) for code in (present if positive is None else [positive])]
    squares = np.square(probabilities - (truth[:, None] == np.arange(probabilities.shape[1]))).sum(axis=1)
    balanced = metrics.recall_score(truth, answers, labels=present, average="macro", sample_weight=weights)
    log_loss = metrics.log_loss(np.ones(len(truth)), of_truth, labels=[0, 1], sample_weight=weights)
    recalls = [mean_of(answers == truth, weights * (truth == code)) for code in present]
    found = {
        "accuracy": mean_of(answers == truth, weights),
        "balanced_accuracy": average(recalls)._replace(value=balanced),
        "auc": average([area_under_curve(*pair, weights) for pair in against_rest]),
        "log_loss": mean_of(-np.log(of_truth), weights, "positive")._replace(value=log_loss),
        "brier": mean_of(squares if positive is None else squares / 2, weights, "positive"),
        "average_precision": average([_average_precision(*pair, weights) for pair in against_rest]),
    }
    if positive is None or flagged is None:
        return found
    events, odds = truth == positive, logit(probabilities[:, positive].clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
    return found | {
        "calibration_slope": _last_coefficient(events, np.c_[np.ones(len(odds)), odds], 0 * odds, weights),
        "calibration_intercept": _last_coefficient(events, np.ones((len(odds), 1)), odds, weights),
        **rates_at_threshold(events, flagged, weights),
    }


def score_numbers(rows: Scored) -> dict[str, Statistic]:
    truth, answers, weights = rows[:3]
    squares = mean_of(np.square(answers - truth), weights, "positive")
    variance = mean_of(np.square(truth - np.average(truth, weights=weights)), weights, "positive")
    root, unexplained = np.sqrt(squares.value), squares.value / (variance.value or np.nan)
    influence = (unexplained * variance.influence - squares.influence) / (variance.value or np.nan)
    return {
        "rmse": Statistic(root, squares.influence / (2 * root or 1), "positive"),
        "r2": Statistic(1 - unexplained, influence, "r2"),
        "mae": mean_of(np.abs(answers - truth), weights, "positive"),
    }


SCORERS = {"classes": score_classes, "numbers": score_numbers}  # By `Target.kind`.


def describe_rows(rows: Scored) -> dict[str, Statistic]:
    """Return the observed and the predicted mean of a number or of the positive class, and the share flagged."""
    truth, answers, weights, positive, flagged = rows
    if answers.ndim == 1:
        return {"observed": mean_of(truth, weights, "linear"), "predicted": mean_of(answers, weights, "linear")}
    if flagged is None:
        return {}
    shares = {"observed": truth == positive, "predicted": answers[:, positive], "flagged": flagged}
    return {name: mean_of(terms, weights) for name, terms in shares.items()}


def net_benefit(events: NDArray[np.bool_], risks: Floats, weights: Floats) -> Floats:
    """Return Vickers and Elkin's net benefit of treating from each of the `CURVE_THRESHOLDS` on."""
    passed = np.searchsorted(CURVE_THRESHOLDS, risks, "right")
    true, false = (np.bincount(passed, weights * rows, 100)[:0:-1].cumsum()[::-1] for rows in (events, ~events))
    return (true - false * CURVE_THRESHOLDS / (1 - CURVE_THRESHOLDS)) / weights.sum()


def _average_precision(events: NDArray[np.bool_], scores: Floats, weights: Floats) -> Statistic:
    """A row counts as an event itself, and in the precision at every event that scores no higher."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    hits, flagged = np.bincount(ranks, weights * events), np.bincount(ranks, weights).cumsum().clip(1e-300)
    precisions = hits.cumsum() / flagged
    direct = mean_of(precisions[ranks], weights * events)
    gains, losses = ((hits / flagged * part)[::-1].cumsum()[::-1][ranks] for part in (1, precisions))
    return direct._replace(influence=direct.influence + weights * (events * gains - losses) / (hits.sum() or 1))


def _last_coefficient(events: NDArray[np.bool_], design: Floats, offset: Floats, weights: Floats) -> Statistic:
    """Fit a logistic regression. Its last coefficient is undefined where the rows are separated or all alike."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(NEWTON_STEPS):
        fitted = expit(design @ coefficients + offset)
        hessian = (design.T * weights * fitted * (1 - fitted)) @ design
        if not np.linalg.cond(hessian) < 1e12:
            break
        influences = np.linalg.solve(hessian, design.T * weights * (events - fitted))
        step = influences.sum(axis=1)
        if np.abs(step).max() < 1e-9:
            return Statistic(coefficients[-1], influences[-1])
        coefficients += step / max(np.abs(step).max() / 2, 1)
    return Statistic(np.nan, np.zeros(len(events)))
