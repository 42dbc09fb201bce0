"""What the thresholds of abstaining and screening do on rows that did not set them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.intervals import mean_of
from granum.models.text import show_class
from granum.models.thresholds import Promise, Thresholds, find_thresholds
from granum.tables.targets import Target

N_PARTS = 5


class PromiseCheck(NamedTuple):
    """A model's thresholds, and the shares of held-out rows that show what they do."""

    thresholds: Thresholds
    shares: dict[str, float | None]
    decided: NDArray[Any]  # Each row's class, or -1.

    @classmethod
    def tally(
        cls, thresholds: Thresholds, decided: NDArray[Any], sets: Any, truth: NDArray[Any], weights: NDArray[np.float64]
    ) -> "PromiseCheck":
        """Return the shares of these decisions and, unless they are None, of these prediction sets."""
        answered, positive = decided >= 0, thresholds.positive
        cleared = answered & (decided != positive)
        found = {"answered": mean_of(answered, weights), "error": mean_of(decided != truth, weights * answered)}
        if thresholds.flagging is not None:
            found["sensitivity"] = mean_of(~cleared, weights * (truth == positive))
            found["cleared"] = mean_of(cleared, weights)
        if sets is not None:
            found["coverage"] = mean_of(sets[np.arange(len(truth)), truth], weights)
        shares = {name: None if np.isnan(share.value) else float(share.value) for name, share in found.items()}
        return cls(thresholds, shares, decided)

    def describe(self, target: Target) -> Iterator[str]:
        """Say it in sentences."""
        flagging, confident = self.thresholds.flagging, self.thresholds.confident
        shown = {name: "none" if share is None else f"{share:.1%}" for name, share in self.shares.items()}
        if flagging is not None:
            yield (
                f"Screening: the answer is {show_class(target, self.thresholds.positive)} from a probability of "
                f"{flagging:.3g} on. On held-out rows that finds {shown['sensitivity']} of them, and clears "
                f"{shown['cleared']} of all rows."
            )
        if "coverage" in shown:
            yield f"Prediction sets hold the true class for {shown['coverage']} of held-out rows."
        if confident == np.inf:
            yield "The model abstains on every row, since no threshold meets that error."
        elif confident is not None or flagging is None:
            when = (
                "unless a row's set has one class" if confident is None else f"below a probability of {confident:.3g}"
            )
            yield (
                f"The model abstains {when if confident != 0 else 'on no row'}. It answers {shown['answered']} of "
                f"held-out rows, and {shown['error']} of those answers are wrong."
            )


def decide_in_parts(
    promise: Promise, probabilities: NDArray[np.float64], truth: NDArray[Any], groups: NDArray[np.intp] | None
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return the decisions and sets that each part of the held-out rows has under thresholds from the other parts."""
    from sklearn.model_selection import GroupKFold, KFold

    decided, sets = np.empty_like(truth), np.empty(probabilities.shape, bool)
    kind, n_parts = (KFold, N_PARTS) if groups is None else (GroupKFold, min(N_PARTS, len(np.unique(groups))))
    for others, rows in kind(n_parts, shuffle=True, random_state=0).split(truth, groups=groups):
        thresholds = find_thresholds(probabilities[others], truth[others], promise)
        decided[rows], sets[rows] = thresholds.decide(probabilities[rows]), thresholds.sets(probabilities[rows])
    return decided, sets
