"""`Task`: what to predict, the columns to learn it from, and what else an evaluation must know of the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.evaluation.dataset_summary import DatasetSummary
from granum.evaluation.splits import N_FOLDS, Split, draw_splits
from granum.evaluation.subgroups import Subgroups
from granum.messages import InputError, quote, quote_some
from granum.models.interface import FittedModel, Schema
from granum.models.rules import RuleSet
from granum.tables import words
from granum.tables.encoder import Encoded
from granum.tables.positive import find_positive
from granum.tables.targets import Labels, Target

EXTRACTION_ROWS = 50_000
MIN_ROWS = 10  # To hold any out.


class TaskOptions(NamedTuple):
    """What a user says of a table's columns. `group`, `time`, `weight` and `by` are names, or values for each row."""

    target: str
    kind: str | None = None  # The user's word for classes or numbers.
    column_types: Mapping[Any, str] = {}
    group: Any = None  # By default it is looked for, and False is none.
    time: Any = None
    weight: Any = None
    by: Any = None
    positive: Any = None  # A class.

    @property
    def roles(self) -> list[str]:
        """The columns that are named for a role in the evaluation."""
        return [name for name in (self.group, self.time, self.weight, self.by) if isinstance(name, str)]

    @property
    def names(self) -> list[str]:
        """The columns that are named, and that the table's header therefore holds."""
        return [self.target, *self.column_types, *self.roles]


@dataclass(frozen=True)
class Task:
    """`whole` holds the rows to learn from, and `codes` their numbers, or their positions among the classes, or -1."""

    whole: Encoded
    target: Target
    codes: NDArray[Any]
    position: int = 0  # Of the target in the table.
    n_unlabelled: int = 0  # In the table, whether or not `whole` has them.
    notices: Sequence[Warning] = ()  # Those given while the table was read.
    source: str = ""
    rows: NDArray[np.intp] | None = None  # Each row's position in the table, if some were left out.
    group_name: str | None = None
    group_values: Sequence[str] = ()
    times: NDArray[np.float64] | None = None
    time_name: str | None = None
    given_weights: NDArray[np.float64] | None = None
    subgroups: Subgroups | None = None
    pos_label: Any = None
    raw: tuple[Any, Any] = None, None  # X and y as they were given, for another library's estimator.

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return np.ones(len(self.codes)) if self.given_weights is None else self.given_weights

    @cached_property
    def strata(self) -> NDArray[np.intp]:
        """Each row's class or -1. The rows of a number are all of one stratum."""
        return np.zeros(len(self.codes), np.intp) if self.target.is_numeric else self.codes

    @cached_property
    def labelled(self) -> NDArray[np.intp]:
        return np.flatnonzero((self.strata >= 0) & (self.weights > 0))

    @cached_property
    def y(self) -> NDArray[Any]:
        """The codes of the labelled rows."""
        return self.codes[self.labelled]

    @property
    def labels(self) -> Labels:
        return Labels(self.target, self.codes)

    @property
    def training(self) -> tuple[Encoded, Labels]:
        """The arguments of an estimator's `fit`."""
        return self.whole, self.labels

    @property
    def schema(self) -> Schema:
        return Schema(self.whole.encoder, self.whole.encoder.used, self.target)

    def inputs_of(self, model: Any) -> tuple[Any, Any]:
        """Return X and y as this model takes them."""
        return self.training if isinstance(model, FittedModel) else self.raw

    @cached_property
    def positive(self) -> int:
        """The position of the class that the user named or, failing that, of the one that seems to be the finding."""
        return find_positive(*self.labels, None if self.pos_label is None else find_class(self.pos_label, self.target))

    @property
    def grouping(self) -> str:
        """The words that add the groups, if there are any, to a method's name."""
        return "" if self.whole.groups is None else f", by {quote(self.group_name)}"

    @property
    def role(self) -> str:
        return "regressor" if self.target.is_numeric else "classifier"

    @property
    def guess(self) -> Any:
        """The answer that knows no column: the mean, or the classes' shares."""
        weights = self.weights[self.labelled]
        if self.target.is_numeric:
            return np.average(self.y, weights=weights)
        return np.bincount(self.y, weights, len(self.target.labels)) / weights.sum()

    @cached_property
    def splits(self) -> list[Split]:
        """The folds, of which there are none if the rows are too few."""
        return self.deal(N_FOLDS) if len(self.labelled) >= MIN_ROWS else []

    def deal(self, n_folds: int) -> list[Split]:
        """Return so many stratified folds of the labelled rows, which keep groups together."""
        return draw_splits(self.whole, self.strata, self.labelled, n_folds, np.random.default_rng(0), self.whole.groups)

    @property
    def summary(self) -> DatasetSummary:
        counts = np.bincount(self.strata[self.labelled], minlength=len(self.target.labels))
        kept = bool((self.strata < 0).any())
        extremes = self.y.min(), self.y.max()
        return DatasetSummary(self.target, self.whole.encoder, counts, self.n_unlabelled, kept, extremes)

    def rules_of(self, model: Any) -> RuleSet:
        """Return a fitted model's rules. If it holds none, they are extracted from rows of this task."""
        if model.rules_ is not None:
            return model.rules_
        rows = np.argsort(np.random.default_rng(0).random(len(self.codes)) + (self.codes < 0))[:EXTRACTION_ROWS]
        return model.extract_rules(self.whole.take(rows), self.labels.take(rows))


def find_class(label: Any, target: Target) -> Any:
    """Return the class that a user's text names, whatever type it has in the table."""
    (position,) = words.find([str(label)], target.labels)
    if position < 0:
        raise InputError(f"There is no class {quote(label)}. The classes are {quote_some(target.labels, 30)}.")
    return np.asarray(target.classes).tolist()[position]
