"""From held-out probabilities to the thresholds of prediction sets, of abstaining and of screening."""

from dataclasses import dataclass, replace
from math import floor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from granum.models.conditions import Values

Codes = NDArray[Any]
ABSTAINS = -1
CURVE_ERRORS = 10  # With so many wrong rows, their count weighs as much as the curve.


class Promise(NamedTuple):
    """What the thresholds must achieve. `positive` is the position of the class to screen for."""

    coverage: float
    per_class: bool
    max_error: float | None
    sensitivity: float | None
    positive: int


@dataclass(frozen=True, eq=False)
class Thresholds:
    """Each threshold is the least probability that passes."""

    members: Values  # For each class, to be in a row's set.
    confident: float | None  # Of a decision, to be given.
    flagging: float | None  # Of the `positive` class, to be the decision.
    positive: int

    def sets(self, probabilities: Values) -> NDArray[np.bool_]:
        """Return which classes are in each row's prediction set."""
        return (probabilities >= self.members) | np.isnan(probabilities)  # Without an answer, no class is ruled out.

    def decide(self, probabilities: Values) -> Codes:
        """Return each row's class position, or -1. With no other threshold, a set of one class is an answer."""
        if self.confident is None and self.flagging is None:
            sets = self.sets(probabilities)
            return np.where(sets.sum(axis=1) == 1, sets.argmax(axis=1), ABSTAINS)
        choices, confidences = self.choose(probabilities)
        return np.where(confidences >= (self.confident or 0), choices, ABSTAINS)

    def choose(self, probabilities: Values) -> tuple[Codes, Values]:
        """Return each row's class if it has to be answered, and the probability of that."""
        ranked = probabilities
        if self.flagging is not None:
            ranked = probabilities.copy()
            ranked[:, self.positive] = np.where(ranked[:, self.positive] >= self.flagging, 2, -1)
        choices = ranked.argmax(axis=1)
        return choices, probabilities[np.arange(len(choices)), choices]


def find_thresholds(probabilities: Values, truth: Codes, promise: Promise) -> Thresholds:
    """Return the thresholds that keep a promise on held-out rows. Rows with NaN for probabilities are left out."""
    answered = ~np.isnan(probabilities).any(axis=1)
    probabilities, truth = probabilities[answered], truth[answered]
    of_truth, n_classes = probabilities[np.arange(len(truth)), truth], probabilities.shape[1]
    groups = [of_truth[truth == code] for code in range(n_classes)]
    members = [_reached_by(group, promise.coverage) for group in (groups if promise.per_class else [of_truth])]
    flagging = promise.sensitivity and _reached_by(groups[promise.positive], promise.sensitivity)
    found = Thresholds(np.resize(members, n_classes), None, flagging, promise.positive)
    if promise.max_error is None:
        return found
    choices, confidences = found.choose(probabilities)
    return replace(found, confident=_least_confidence(confidences, choices != truth, promise.max_error))


def _reached_by(values: Values, share: float) -> float:
    """Return the conformal quantile: the order statistic that a further value reaches with at least this chance.

    It is 0 if the values are too few to tell.
    """
    rank = min(floor((1 - share) * (len(values) + 1) + 1e-9), len(values))  # 1 - 0.9 is just under 0.1.
    return float(np.sort(values)[rank - 1]) if rank else 0.0


def _least_confidence(confidences: Values, wrong: NDArray[np.bool_], max_error: float) -> float:
    """Return the lowest confidence at which the rows above meet the error.

    Where few of them are wrong, their count is mostly luck. So it is blended with a smooth curve through all rows.
    """
    order = np.argsort(-confidences, kind="stable")
    ordered, wrong, counts = confidences[order], wrong[order], np.arange(1, len(order) + 1)
    expected = wrong.astype(float)
    if 0 < wrong.sum() < len(wrong):
        from sklearn.linear_model import LogisticRegression

        odds = 10 * logit(ordered.clip(1e-6, 1 - 1e-6))[:, None]  # At this scale the default penalty is slight.
        expected = LogisticRegression().fit(odds, wrong).predict_proba(odds)[:, 1]
    trust = CURVE_ERRORS / (CURVE_ERRORS + max_error * counts)
    errors = (trust * np.cumsum(expected) + (1 - trust) * np.cumsum(wrong)) / counts
    telling = max_error * (counts + 1) >= 1  # Fewer rows could not show the error, even if all were right.
    telling &= np.cumsum(wrong) <= max_error * counts  # Nor may the curve overrule the count.
    # The lowest of many thresholds to pass has often passed by luck, so half a standard error is kept in hand.
    errors += 0.5 * np.sqrt(max_error * (1 - max_error) / counts)
    passing = np.flatnonzero((errors <= max_error) & telling & (np.diff(ordered, append=-1) < 0))
    if not len(passing):
        return np.inf
    return 0.0 if passing[-1] == len(order) - 1 else float(ordered[passing[-1]])
