"""Split a table into what to predict, as classes or as numbers, and the columns to learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.evaluation.dataset_summary import DatasetSummary
from granum.evaluation.splits import N_FOLDS, Split, draw_splits
from granum.messages import InputError, TableError, keeping_notices, notice, quote, quote_some
from granum.models.rules import RuleSet
from granum.tables import numbers, words
from granum.tables.columns import Column, show_number, type_column
from granum.tables.encoder import Encoded, encode, find_columns
from granum.tables.leaks import point_out_leaks
from granum.tables.table import Table
from granum.tables.targets import MAX_CLASSES, Labels, Target, read_labels

EXTRACTION_ROWS = 50_000
MIN_ROWS = 10  # To hold any out.
FEW_VALUES = 10  # A target of up to this many whole numbers is taken as classes.
CLASS_NAMES = frozenset({"class", "classes", "label", "category", "cluster", "type"})
KINDS_OF_TASK = {"class": "category", "num": "number", "regress": "number"}


class TaskOptions(NamedTuple):
    """What a user says of a table's columns."""

    target: str
    kind: str | None = None  # The user's word for classes or numbers.
    column_types: Mapping[Any, str] = {}

    @property
    def names(self) -> list[str]:
        """The columns that are named, and that the table's header therefore holds."""
        return [self.target, *self.column_types]


@dataclass(frozen=True)
class Task:
    """`whole` holds the rows to learn from, and `codes` their numbers, or their positions among the classes, or -1."""

    whole: Encoded
    target: Target
    codes: NDArray[Any]
    position: int = 0  # Of the target in the table.
    n_unlabelled: int = 0  # In the table, whether or not `whole` has them.
    notices: Sequence[Warning] = ()  # Those given while the table was read.

    @cached_property
    def strata(self) -> NDArray[np.intp]:
        """Each row's class or -1. The rows of a number are all of one stratum."""
        return np.zeros(len(self.codes), np.intp) if self.target.is_numeric else self.codes

    @cached_property
    def labelled(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.strata >= 0)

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
    def role(self) -> str:
        return "regressor" if self.target.is_numeric else "classifier"

    @property
    def guess(self) -> Any:
        """The answer that knows no column: the mean, or the classes' shares."""
        if self.target.is_numeric:
            return self.y.mean()
        return np.bincount(self.y, minlength=len(self.target.labels)) / len(self.y)

    @cached_property
    def splits(self) -> list[Split]:
        """The folds, of which there are none if the rows are too few."""
        if len(self.labelled) < MIN_ROWS:
            return []
        return draw_splits(self.whole, self.strata, self.labelled, N_FOLDS, np.random.default_rng(0))

    @property
    def summary(self) -> DatasetSummary:
        counts, kept = np.bincount(self.strata[self.labelled]), len(self.whole) > len(self.y)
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


def read_classes(table: Table, position: int, known: Target) -> Labels:
    """Return a later table's labels, among the known classes and any new ones. An empty cell is -1."""
    classes = np.asarray(known.classes)
    if classes.dtype.kind in "iuf":
        values = Column(known.name, "number").read(table, position)
        labels = read_labels(values, np.nan)
        found = Target(
            known.name, np.asarray(labels.target.classes).astype(np.int64 if classes.dtype.kind != "f" else float)
        )
        return Labels(joint := known.including(found), joint.read(Labels(found, labels.values)))
    text = table.text(position)
    if all(map(numbers.is_number, known.labels)):  # They were read as numbers, so "1.50" is "1.5" and "NA" is missing.
        text = text.without(words.ABSENT)
        values = numbers.parse(text.words, numbers.evident_decimal(text.words) or ".")
        shown = [
            word if word in known.labels or np.isnan(value) else show_number(value)
            for word, value in zip(text.words, values, strict=True)
        ]
        text = text._replace(words=shown)
    usual = words.unify(text.words, text.counts.tolist())
    names = [
        usual[word] if at < 0 else classes[at]
        for word, at in zip(text.words, words.find(text.words, known.labels), strict=True)
    ]
    labels = read_labels(np.array(names, object))
    joint = known.including(labels.target)
    return Labels(joint, text.spread(joint.read(labels), -1))


def set_task(table: Table, options: TaskOptions, few_labels: bool = False) -> Task:
    """Return the table's target and encoded columns. With `few_labels`, rows without a class are kept."""
    (position,) = find_columns(table, [words.tidy(options.target)])
    kinds = dict(zip(find_columns(table, list(options.column_types)), options.column_types.values(), strict=True))
    kind = _kind_of_task(options.kind) or kinds.get(position)
    if kinds.pop(position, None) == "ignore":
        raise TableError(f"{table.locate(position)} is the target, so it cannot be dropped.")
    if len(table.names) == 1:
        raise TableError(f"{table.locate(position)} is the only column, so there is nothing to learn from.")

    column, values = _read_target(table, position, kind)
    labelled = np.flatnonzero(~np.isnan(values))
    target, y = _as_target(table.locate(position), column, values[labelled], kind, len(table))
    features = table.drop(position)
    if few_labels and not target.is_numeric:
        y, known = np.full(len(table), -1), y
        y[labelled] = known
    elif len(labelled) < len(table):
        features = features.take(labelled)
    with keeping_notices() as notices:
        data = encode(features, {at - (at > position): stated for at, stated in kinds.items()})
        point_out_leaks(data, y, target.is_numeric)
    return Task(data, target, y, position, len(table) - len(labelled), notices)


def _kind_of_task(wanted: str | None) -> str | None:
    if wanted is None:
        return None
    for start, kind in KINDS_OF_TASK.items():
        if wanted.lower().startswith(start):
            return kind
    raise InputError(f"--task is 'classes' or 'numbers', not {quote(wanted)}.")


def _read_target(table: Table, position: int, kind: str | None) -> tuple[Column, NDArray[np.float64]]:
    if kind != "category":
        return type_column(table, position, kind)
    try:  # Classes that are all numbers keep their order, and "NA" among them is missing.
        return type_column(table, position, "number")
    except TableError:
        return type_column(table, position, kind)


def _as_target(
    place: str, column: Column, values: NDArray[np.float64], kind: str | None, n_rows: int
) -> tuple[Target, NDArray[Any]]:
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        found = f"is always {quote(column.show(distinct[0]))}" if len(distinct) else "is empty"
        raise TableError(f"{place}: the target {found}, so there is nothing to learn.")
    if column.kind == "date":
        raise TableError(f"{place}: the target is a date. Make it a number, such as days since a start.")

    whole = bool((distinct % 1 == 0).all() and np.abs(distinct).max() < 2**53)
    repeated = len(distinct) <= max(len(values) / 2, 2)
    few = len(distinct) <= (100 if column.name.lower() in CLASS_NAMES else FEW_VALUES)
    if kind == "number" or (
        kind is None and column.kind == "number" and len(distinct) > 2 and not (whole and few and repeated)
    ):
        return Target(column.name), values
    if len(distinct) > MAX_CLASSES or (len(distinct) > max(n_rows / 2, 20)):
        raise TableError(
            f"{place}: {len(distinct):,} different values in {len(values):,} rows are too many for classes."
        )

    if column.kind == "number" and whole:
        return Target(column.name, distinct.astype(np.int64)), codes
    classes, order = np.unique(np.array([column.show(value) for value in distinct], object), return_inverse=True)
    for label in classes:
        if label.lower() in words.ABSENT - {"-", "none"}:
            notice(f"{place}: {quote(label)} is taken as a class. If it means no value, give it to --missing.")
    return Target(column.name, classes), order[codes]
