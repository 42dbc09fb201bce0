"""What a model was learned from, in words and as JSON."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import counted, quote
from granum.models.conditions import show_name
from granum.tables.columns import show_number
from granum.tables.encoder import Encoder
from granum.tables.targets import Labels, Target


@dataclass(frozen=True)
class DatasetSummary:
    target: Target
    encoder: Encoder
    counts: NDArray[np.int64]  # Of each class or, for a number, of all rows.
    n_unlabelled: int = 0
    keeps_unlabelled: bool = False
    extremes: tuple[float, float] = (0, 0)  # Of a number.
    verb: str = "Learned from"

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    def adding(self, labels: Labels) -> "DatasetSummary":
        """Return the summary with these labels counted in. Their classes must include those seen so far."""
        tallies = np.bincount(labels.values + 1, minlength=len(labels.target.labels) + 1)
        tallies[labels.target.read(Labels(self.target, np.arange(len(self.counts)))) + 1] += self.counts
        return replace(self, target=labels.target, counts=tallies[1:], n_unlabelled=self.n_unlabelled + int(tallies[0]))

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target.name,
            "task": self.target.kind,
            "rows": self.n_rows,
            "rows_without_target": self.n_unlabelled,
            "unlabelled_rows_kept": self.n_unlabelled * self.keeps_unlabelled,
            "classes": dict(zip(self.target.labels, self.counts.tolist(), strict=False)) or None,
            "columns": {column.name: column.kind for column in self.encoder.columns},
        }

    def describe(self, discreet: bool = False) -> list[str]:
        """Return sentences. If `discreet`, they leave out a number's extremes, which are two rows' values."""
        fate = "Kept as unlabelled" if self.keeps_unlabelled else "Left out"
        skipped = f" {fate}: {counted(self.n_unlabelled, 'row')} with an empty target." * bool(self.n_unlabelled)
        if self.target.is_numeric:
            taken = "numbers" if discreet else f"numbers, from {' to '.join(map(show_number, self.extremes))}"
        else:
            order = np.argsort(-self.counts, kind="stable")
            listed = [f"{show_name(self.target.labels[at])} ({self.counts[at]:,})" for at in order]
            taken = f"{len(listed)} classes: {list_some(listed)}"
        return [
            f"{self.verb} {counted(self.n_rows, 'row')} and {counted(len(self.encoder.used), 'column')}.{skipped}",
            f"The target {quote(self.target.name)} is taken as {taken}.",
        ]


def list_some(items: list[str]) -> str:
    return ", ".join(items[:12]) + " and others" * (len(items) > 12)
