"""Fill the empty cells of a column of labels, and say how far to trust that."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from granum.evaluation.baselines import LinearModel
from granum.evaluation.dataset_summary import list_some
from granum.evaluation.held_out import predict_held_out
from granum.evaluation.result import GUESSING, THIS_MODEL, Evaluation
from granum.evaluation.task import Task
from granum.evaluation.text import show_estimate, show_score
from granum.evaluation.validation import choose_splits
from granum.messages import OutOfReach, counted, quote
from granum.models.text import show_class
from granum.runtime import progress_part
from granum.tables.targets import Labels

MAX_TRIAL_ROWS = 2500  # With a label, and as many without, since each fold spreads anew.


class Labelling(NamedTuple):
    """A fitted `BoxSpreading`, and the task that it was fitted to."""

    model: Any
    task: Task
    hidden: Evaluation  # On labels that were hidden in turn.

    @classmethod
    def fit(cls, model: Any, task: Task) -> "Labelling":
        with warnings.catch_warnings(action="ignore", category=OutOfReach):  # The summary says so.
            with progress_part(0, 2):
                model.fit(task.whole, task.labels)
            with progress_part(1, 2):
                return cls(model, task, _hide_labels(model, task))

    @property
    def filled(self) -> NDArray[np.bool_]:
        return self.model.reached_ & (self.task.codes < 0)

    def source_rows(self) -> NDArray[np.intp]:
        """Return for each row the one whose label it takes. Copying a cell keeps the column's type and spelling."""
        examples = self.task.labelled[np.unique(self.task.y, return_index=True)[1]]
        return np.where(self.filled, examples[self.model.label_distributions_.argmax(axis=1)], range(len(self.filled)))

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return the columns to add to the table."""
        ranks, confidences = np.full(len(self.filled), None), self.model.label_distributions_.max(axis=1)
        ranks[self.model.worth_labelling_] = range(1, len(self.model.worth_labelling_) + 1)
        return {
            "label_source": np.select([self.task.codes >= 0, self.filled], ["given", "spread"], "out of reach"),
            "label_confidence": np.where(self.filled, confidences.round(3).clip(max=0.999), np.nan),
            "label_next": ranks,
        }

    def to_dict(self) -> dict[str, Any]:
        chances, labels = self.model.label_distributions_[self.filled], self.task.target.labels
        counts = np.bincount(chances.argmax(axis=1), minlength=len(labels)).tolist()
        return {
            "target": self.task.target.name,
            "given": len(self.task.labelled),
            "filled": dict(zip(labels, counts, strict=True)),
            "mean_confidence": round(float(chances.max(axis=1).mean()), 3) if len(chances) else None,
            "out_of_reach": int((~self.model.reached_).sum()),
            "label_next": (self.model.worth_labelling_ + 1).tolist(),
            "held_out": self.hidden.to_dict()["held_out"],
        }

    def describe(self) -> Iterator[str]:
        found, target = self.to_dict(), self.task.target
        yield f"{counted(found['given'], 'row')} had a label in {quote(target.name)}."
        if any(counts := list(found["filled"].values())):
            listed = list_some([f"{show_class(target, at)} ({counts[at]:,})" for at in np.argsort(counts)[::-1]])
            sureness = f"{min(found['mean_confidence'], 0.99):.0%}"
            yield f"Filled {counted(sum(counts), 'cell')}, with a mean confidence of {sureness}: {listed}."
        if self.hidden.folds:
            accuracies = {model: scores["accuracy"] for model, scores in self.hidden.estimates.items()}
            linear, guessing = (show_score("accuracy", accuracies[model].value) for model in ("linear_model", GUESSING))
            yield (
                f"On hidden labels ({self.hidden.method}), the accuracy is "
                f"{show_estimate('accuracy', accuracies[THIS_MODEL])}. A linear model gets {linear}, and always "
                f"guessing {guessing}."
            )
        if lost := found["out_of_reach"]:
            rows = counted(lost, "row")
            yield f"Not filled: {rows} out of reach of any label. They lie apart, and may be a new class."
        if rows := ", ".join(map(str, found["label_next"])):
            yield f"Most worth labelling next, where row 1 is the first under the header: {rows}."


def _hide_labels(model: Any, task: Task) -> Evaluation:
    """Spread again without each fold's labels, whose rows stay in the table as those of empty cells do."""
    order = np.random.default_rng(0).permutation(len(task.codes))
    rows = np.sort(
        np.concatenate([order[(task.codes[order] < 0) == empty][:MAX_TRIAL_ROWS] for empty in (True, False)])
    )
    sampled, task = len(rows) < len(order), replace(task, whole=task.whole.take(rows), codes=task.codes[rows])
    splits, method = choose_splits(task)
    if not splits or not all(np.ptp(task.codes[np.intersect1d(train, task.labelled)]) for train, _ in splits):
        return Evaluation(model, task, task.summary)
    spread = []
    for number, (train, test) in enumerate(splits):
        shown = Labels(task.target, np.where(np.isin(np.arange(len(rows)), train), task.codes, -1))
        with progress_part(number, len(splits)):
            spread.append(clone(model).fit(task.whole, shown).label_distributions_[test])
    linear = predict_held_out(LinearModel(), *task.training, task.target, splits).answers
    method += f", in a sample of {len(rows):,} rows" * sampled
    answers = {THIS_MODEL: np.concatenate(spread), "linear_model": linear}
    return Evaluation(model, task, task.summary, method, [split.test for split in splits], answers)
