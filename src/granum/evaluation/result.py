"""`Evaluation`: what testing a model found, as data. The terminal, JSON and the report only show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.evaluation.dataset_summary import DatasetSummary
from granum.evaluation.promises import PromiseCheck
from granum.evaluation.splits import Split
from granum.evaluation.task import Task
from granum.models.rules import RuleSet
from granum.models.text import align, paragraphs

THIS_MODEL, GUESSING = "this_model", "always_guessing"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A fitted model, with its answers for held-out rows beside those of the baselines."""

    model: Any
    task: Task  # Its rows, or a sample of them.
    summary: DatasetSummary
    method: str = ""
    splits: Sequence[Split] = ()  # There are none if the rows are too few.
    answers: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)  # By model, for the rows `tested`.
    fold_rules: Sequence[RuleSet] = ()
    costs: Mapping[str, dict[str, float]] = field(default_factory=dict)  # By model: its conditions and seconds.
    promise: PromiseCheck | None = None

    @cached_property
    def tested(self) -> NDArray[np.intp]:
        return np.concatenate([split.test for split in self.splits])

    @property
    def truth(self) -> NDArray[Any]:
        return self.task.codes[self.tested]

    @cached_property
    def by_model(self) -> dict[str, dict[str, float | None]]:
        """Each model's scores, and costs. A row that a model gives no answer is scored as a guess."""
        from granum.evaluation.scores import SCORERS

        guess = np.repeat([self.task.guess], len(self.truth), axis=0)
        free = {"conditions": 0.0, "seconds": 0.0} if self.costs else {}
        return {
            name: SCORERS[self.task.target.kind](self.truth, np.where(np.isnan(answers), guess, answers))
            | self.costs.get(name, free)
            for name, answers in {**self.answers, GUESSING: guess}.items()
        }

    def to_dict(self) -> dict[str, Any] | None:
        """Return what `--json` gives as `held_out`."""
        return {"method": self.method, **self.by_model} if self.splits else None

    def tabulate(self) -> list[list[str]]:
        """Return the table of scores, as lines of cells."""
        from granum.evaluation.scores import heading, show_score

        lines = [
            [name.replace("_", " "), *(show_score(*pair) for pair in scores.items())]
            for name, scores in self.by_model.items()
        ]
        return [["", *map(heading, self.by_model[GUESSING])], *lines]

    def describe_promise(self) -> list[str]:
        return list(self.promise.describe(self.task.target)) if self.promise else []

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the report: one page that works offline, and holds no training rows."""
        from granum.report.fit import write_fit_report

        write_fit_report(self, path)

    def __repr__(self) -> str:
        if not self.splits:
            return "There are too few rows for a held-out score."
        table = "\n".join([f"On held-out rows ({self.method}):", *align(self.tabulate())])
        return "\n\n".join([table, *(paragraphs([text]) for text in self.describe_promise())])
