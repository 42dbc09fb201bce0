"""Fill the empty cells of a column of labels, and say how far to trust that."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.evaluation.dataset_summary import list_some
from granum.evaluation.task import Task
from granum.messages import OutOfReach, counted, quote
from granum.models.text import show_class


class Labelling(NamedTuple):
    """A fitted `BoxSpreading`, and the task that it was fitted to."""

    model: Any
    task: Task

    @classmethod
    def fit(cls, model: Any, task: Task) -> "Labelling":
        with warnings.catch_warnings(action="ignore", category=OutOfReach):  # The summary says so.
            return cls(model.fit(task.whole, task.labels), task)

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
        }

    def describe(self) -> Iterator[str]:
        found, target = self.to_dict(), self.task.target
        yield f"{counted(found['given'], 'row')} had a label in {quote(target.name)}."
        if any(counts := list(found["filled"].values())):
            listed = list_some([f"{show_class(target, at)} ({counts[at]:,})" for at in np.argsort(counts)[::-1]])
            sureness = f"{min(found['mean_confidence'], 0.99):.0%}"
            yield f"Filled {counted(sum(counts), 'cell')}, with a mean confidence of {sureness}: {listed}."
        if lost := found["out_of_reach"]:
            rows = counted(lost, "row")
            yield f"Not filled: {rows} out of reach of any label. They lie apart, and may be a new class."
        if rows := ", ".join(map(str, found["label_next"])):
            yield f"Most worth labelling next, where row 1 is the first under the header: {rows}."
