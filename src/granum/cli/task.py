"""Split a table into what to predict, as classes or as numbers, and the columns to learn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.cli.census import Census
from granum.messages import InputError, TableError, notice, quote
from granum.models.rules import RuleSet
from granum.tables import numbers, words
from granum.tables.columns import Column, show_number, type_column
from granum.tables.encoder import Encoded, encode, find_columns
from granum.tables.leaks import point_out_leaks
from granum.tables.table import Table
from granum.tables.targets import MAX_CLASSES, Labels, Target, read_labels

EXTRACTION_ROWS = 50_000
FEW_VALUES = 10  # A target of up to this many whole numbers is taken as classes.
CLASS_NAMES = frozenset({"class", "classes", "label", "category", "cluster", "type"})
KINDS_OF_TASK = {"class": "category", "num": "number", "regress": "number"}


@dataclass(frozen=True)
class Task:
    """`whole` holds the rows to learn from, and `codes` their numbers, or their positions among the classes, or -1."""

    position: int  # Of the target in the table.
    whole: Encoded
    target: Target
    codes: NDArray[Any]
    n_unlabelled: int  # In the table, whether or not `whole` has them.

    @cached_property
    def labelled(self) -> NDArray[np.intp]:
        return np.arange(len(self.codes)) if self.numeric else np.flatnonzero(self.codes >= 0)

    @cached_property
    def data(self) -> Encoded:
        """The rows that have a target."""
        return self.whole if len(self.labelled) == len(self.whole) else self.whole.take(self.labelled)

    @cached_property
    def y(self) -> NDArray[Any]:
        return self.codes[self.labelled]

    def training(self, hidden: NDArray[np.intp] | None = None) -> tuple[Encoded, Labels]:
        """Without these rows of `data`."""
        rows: Any = slice(None) if hidden is None else np.delete(np.arange(len(self.codes)), self.labelled[hidden])
        return self.whole.take(rows), Labels(self.target, self.codes[rows])

    def extract_rules(self, model: Any) -> RuleSet:
        rows = np.argsort(np.random.default_rng(0).random(len(self.codes)) + (self.codes < 0))[:EXTRACTION_ROWS]
        return model.extract_rules(self.whole.take(rows), Labels(self.target, self.codes[rows]))

    @property
    def numeric(self) -> bool:
        return self.target.classes is None

    @property
    def census(self) -> Census:
        counts = np.array([len(self.y)]) if self.numeric else np.bincount(self.y)
        extremes, kept = (self.y.min(), self.y.max()), len(self.whole) > len(self.y)
        return Census(self.target, self.whole.encoder, counts, self.n_unlabelled, kept, extremes)


def read_classes(table: Table, position: int, known: Target) -> Labels:
    """A later batch's labels, among classes that are the known ones and any new. An empty cell is -1."""
    classes = np.asarray(known.classes)
    if classes.dtype.kind in "iuf":
        values = Column(known.name, "number").read(table, position)
        labels = read_labels(values, np.nan)
        found = Target(
            known.name, np.asarray(labels.target.classes).astype(np.int64 if classes.dtype.kind != "f" else float)
        )
        return Labels(joint := known.including(found), joint.read(Labels(found, labels.values)))
    text = table.text(position)
    if all(map(numbers.is_number, known.labels)):  # They were read as numbers, so "1.50" is "1.5" and "NA" is a gap.
        text = text.without(words.ABSENT)
        values = numbers.parse(text.words, numbers.evident_decimal(text.words) or ".")
        shown = [
            word if word in known.labels or np.isnan(own) else show_number(own)
            for word, own in zip(text.words, values, strict=True)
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


def set_task(
    table: Table, target_name: str, wanted: str | None, column_types: Mapping[str, str], few_labels: bool = False
) -> Task:
    """`wanted` is the user's word for classes or numbers, if any. With `few_labels`, rows without a class are kept."""
    (position,) = find_columns(table, [words.tidy(target_name)])
    kinds = dict(zip(find_columns(table, list(column_types)), column_types.values(), strict=True))
    kind = _kind_of_task(wanted) or kinds.get(position)
    if kinds.pop(position, None) == "ignore":
        raise TableError(f"{table.locate(position)} is the target, so it cannot be dropped.")
    if len(table.names) == 1:
        raise TableError(f"{table.locate(position)} is the only column, so there is nothing to learn from.")

    column, values = _read_target(table, position, kind)
    labelled = np.flatnonzero(~np.isnan(values))
    target, y = _as_target(table.locate(position), column, values[labelled], kind, len(table))
    features = table.drop(position)
    if few_labels and target.classes is not None:
        y, known = np.full(len(table), -1), y
        y[labelled] = known
    elif len(labelled) < len(table):
        features = features.take(labelled)
    data = encode(features, {at - (at > position): own for at, own in kinds.items()})
    point_out_leaks(data, y, target.classes is None)
    return Task(position, data, target, y, len(table) - len(labelled))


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
    try:  # Classes that are all numbers keep their order, and "NA" among them is a gap.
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
