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
class Census:
    target: Target
    encoder: Encoder
    counts: NDArray[np.int64]  # Of each class or, for a number, of all rows.
    n_unlabelled: int = 0
    keeps_unlabelled: bool = False
    extremes: tuple[float, float] = (0, 0)  # Of a number.

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    def adding(self, labels: Labels) -> "Census":
        """Their classes include these."""
        tallies = np.bincount(labels.values + 1, minlength=len(labels.target.labels) + 1)
        tallies[labels.target.read(Labels(self.target, np.arange(len(self.counts)))) + 1] += self.counts
        return replace(self, target=labels.target, counts=tallies[1:], n_unlabelled=self.n_unlabelled + int(tallies[0]))

    def summarise(self) -> dict[str, Any]:
        numeric = self.target.classes is None
        return {
            "target": self.target.name,
            "task": "numbers" if numeric else "classes",
            "rows": self.n_rows,
            "rows_without_target": self.n_unlabelled,
            "unlabelled_rows_kept": self.n_unlabelled * self.keeps_unlabelled,
            "classes": None if numeric else dict(zip(self.target.labels, self.counts.tolist(), strict=True)),
            "columns": {column.name: column.kind for column in self.encoder.columns},
        }

    def describe(self, discreet: bool = False) -> list[str]:
        """If `discreet`, without a number's extremes, which are two rows' values."""
        fate = "Kept as unlabelled" if self.keeps_unlabelled else "Left out"
        skipped = f" {fate}: {counted(self.n_unlabelled, 'row')} with an empty target." * bool(self.n_unlabelled)
        if self.target.classes is None:
            taken = "numbers" if discreet else f"numbers, from {' to '.join(map(show_number, self.extremes))}"
        else:
            order = np.argsort(-self.counts, kind="stable")
            listed = [f"{show_name(self.target.labels[at])} ({self.counts[at]:,})" for at in order]
            taken = f"{len(listed)} classes: {', '.join(listed[:12])}{' and others' * (len(listed) > 12)}"
        return [
            f"Learned from {counted(self.n_rows, 'row')} and {counted(len(self.encoder.used), 'column')}.{skipped}",
            f"The target {quote(self.target.name)} is taken as {taken}.",
        ]
