"""`granum fit` with `--max-error`, `--sensitivity` or `--coverage`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from granum.abstaining import Abstaining
from granum.cli.outcome import FitResult
from granum.cli.settings import find_class
from granum.cli.task import Task
from granum.messages import InputError
from granum.models.text import show_class
from granum.models.thresholds import Promise, find_thresholds
from granum.runtime import row_blocks
from granum.tables.targets import Target

N_PARTS = 5


class Caution(NamedTuple):
    max_error: float | None = None
    sensitivity: float | None = None
    positive: str | None = None
    coverage: float | None = None
    per_class: bool = False

    @property
    def wanted(self) -> bool:
        return any(self)

    def check(self, task: Task | None = None) -> None:
        """Before any long work."""
        for name in ("max_error", "sensitivity", "coverage"):
            if (share := getattr(self, name)) is not None and not 0 < share < 1:
                raise InputError(
                    f"--{name.replace('_', '-')} is a share between 0 and 1, such as 0.05 or 0.9; not {share:g}."
                )
        if self.positive is not None and self.sensitivity is None:
            raise InputError("--positive names the class for --sensitivity, which is not given.")
        if task and self.wanted:
            if task.numeric:
                raise InputError("Abstaining is for classes, but the target is taken as numbers. See --task.")
            self._wrap(None, task.target)._promise(task.target, task.y)

    def apply(self, outcome: FitResult) -> FitResult:
        """The thresholds come from the held-out answers that gave the scores."""
        if not self.wanted:
            return outcome
        model, scores, target = outcome.model, outcome.scores, outcome.census.target
        if scores is None:
            raise InputError("There are too few rows to hold some out, so no threshold can be set.")
        if len(model.classes_) != scores.answers.shape[1]:
            raise InputError("Abstaining needs a model that answers with the table's classes, and with no others.")
        wrapper = self._wrap(clone(model), target)._adopt(model, scores.answers, scores.truth, target.name)
        promised = self._try_out(wrapper._promise(target, scores.truth), scores.answers, scores.truth)
        return outcome._replace(wrapper=wrapper, promised=promised, promises=list(_tell(wrapper, target, promised)))

    def _wrap(self, model: Any, target: Target) -> Abstaining:
        positive = None if self.positive is None else find_class(self.positive, target)
        return Abstaining(
            model,
            max_error=self.max_error,
            sensitivity=self.sensitivity,
            coverage=self.coverage,
            per_class=self.per_class,
            pos_label=positive,
        )

    def _try_out(self, promise: Promise, probabilities: Any, truth: Any) -> dict[str, Any]:
        """Each part of the rows is judged by thresholds from the others."""
        order = np.random.default_rng(0).permutation(len(truth))
        decided, sets = np.empty_like(truth), np.empty(probabilities.shape, bool)
        for part in row_blocks(len(truth), -(-len(truth) // N_PARTS)):
            rows, others = order[part], np.delete(order, part)
            own = find_thresholds(probabilities[others], truth[others], promise)
            decided[rows], sets[rows] = own.decide(probabilities[rows]), own.sets(probabilities[rows])
        answered, cleared, ill = decided >= 0, (decided >= 0) & (decided != promise.positive), truth == promise.positive
        shares = {"answered": answered, "error": (decided != truth)[answered]}
        if self.sensitivity:
            shares |= {"sensitivity": ~cleared[ill], "cleared": cleared}
        if self.coverage or not (self.max_error or self.sensitivity):
            shares |= {"coverage": sets[np.arange(len(truth)), truth]}
        return {name: float(own.mean()) if len(own) else None for name, own in shares.items()}


def _tell(wrapper: Abstaining, target: Target, shares: dict[str, Any]) -> Iterator[str]:
    own, shown = wrapper.thresholds_, {name: f"{share or 0:.1%}" for name, share in shares.items()}
    if own.flagging is not None:
        yield (
            f"Screening: the answer is {show_class(target, own.positive)} from a probability of {own.flagging:.3g} on. "
            f"On held-out rows that finds {shown['sensitivity']} of them, and clears {shown['cleared']} of all rows."
        )
    if "coverage" in shares:
        yield f"Prediction sets hold the true class for {shown['coverage']} of held-out rows."
    if own.confident == np.inf:
        yield "The model abstains on every row, since no threshold meets that error."
    elif own.confident is not None or own.flagging is None:
        when = (
            "unless a row's set has one class"
            if own.confident is None
            else f"below a probability of {own.confident:.3g}"
        )
        yield (
            f"The model abstains {when if own.confident != 0 else 'on no row'}. It answers {shown['answered']} of "
            f"held-out rows, and {shown['error']} of those answers are wrong."
        )
