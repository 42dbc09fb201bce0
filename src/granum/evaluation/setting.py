"""Set the task of a table: find its target, as classes or as numbers, and read the columns that have a role."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.evaluation.subgroups import Subgroups
from granum.evaluation.task import Task, TaskOptions, find_class
from granum.messages import InputError, TableError, check_lengths, counted, keeping_notices, notice, quote
from granum.models.interface import HasSchema
from granum.tables import numbers, words
from granum.tables.codes import why_codes
from granum.tables.columns import Column, show_number
from granum.tables.encoder import Encoded, encode, find_columns, stated_kinds
from granum.tables.groups import find_group_column, group_by, guess_groups, read_groups
from granum.tables.inference import type_column
from granum.tables.leaks import point_out_leaks, point_out_unmeasured
from granum.tables.table import Table, as_table
from granum.tables.targets import MAX_CLASSES, Labels, Target, read_labels

FEW_VALUES = 10  # A target of up to this many whole numbers is taken as classes.
CLASS_NAMES = frozenset({"class", "classes", "label", "category", "cluster", "type"})
KINDS_OF_TASK = {"class": "category", "num": "number", "regress": "number"}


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
    if list(map(show_number, numbers.parse(known.labels, "."))) == known.labels:
        # They were read as numbers, so "1.50" is "1.5" and "NA" is missing.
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
    position = _find_target(table, options)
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
    point_out_unmeasured(features, labelled)
    if few_labels and not target.is_numeric:
        y, known = np.full(len(table), -1), y
        y[labelled] = known
    elif len(labelled) < len(table):
        features = features.take(labelled)
    stated = {at - (at > position): stated for at, stated in kinds.items()}
    task = build_task(features, Labels(target, y), options._replace(column_types=stated))
    return replace(task, position=position, n_unlabelled=len(table) - len(labelled))


def build_task(table: Table, labels: Labels, options: TaskOptions) -> Task:
    """Return the task of learning the labels from this table, which does not hold them."""
    kinds: dict[Any, Any] = stated_kinds(table, options.column_types)
    if isinstance(options.weight, str):
        kinds = {_find_role(table, options.weight, "weight")[1]: "ignore"} | kinds
    with keeping_notices() as notices:
        data, name, values = encode(table, kinds), None, list[str]()
        if options.group is None:
            data, name = guess_groups(table, data, labels.values, kinds)
        elif options.group is not False:
            holder, position = _find_role(table, options.group, "groups")
            name = holder.names[position]
            data = (
                group_by(table, position, data, kinds)
                if holder is table
                else replace(data, groups=read_groups(holder, 0))
            )
        if name in table.names:
            values = table.text(table.names.index(name)).words
        point_out_leaks(data, labels.values, labels.target.is_numeric)
    return _add_roles(Task(data, *labels, notices=notices, group_name=name, group_values=values), table, options)


def set_test(table: Table, schema: HasSchema, options: TaskOptions, training: Task | None = None) -> Task:
    """Return a table to test on, with its target and columns read as the schema's were."""
    position = _find_target(table, options)
    if schema.target.is_numeric:
        values = type_column(table, position, "number")[1]
        labels, known = Labels(schema.target, values), ~np.isnan(values)
    else:
        labels = read_classes(table, position, schema.target)
        known = labels.values >= 0
    if not len(rows := np.flatnonzero(known)):
        raise TableError(f"{table.locate(position)} is empty, so there is nothing to test against.")
    task = build_test(table.drop(position).take(rows), labels.take(rows), schema, options, training)
    return replace(task, n_unlabelled=len(table) - len(rows))


def build_test(table: Table, labels: Labels, schema: HasSchema, options: TaskOptions, training: Task | None) -> Task:
    """As `set_test`, for a table that does not hold its labels."""
    data = Encoded(schema.encoder, schema.encoder.read_all(table, schema.columns))
    task, group = Task(data, schema.target, schema.target.read_among_classes(labels)), options.group
    if training and group is not False:  # The options are those of the training table, whose groups this one may lack.
        group = training.group_name if training.group_name in table.names else None
    if group is None and table.named and (position := find_group_column(table, data, task.codes)) is not None:
        group = table.names[position]
    if group is not None and group is not False:
        holder, position = _find_role(table, group, "groups")
        data = replace(data, groups=read_groups(holder, position))
        task = replace(task, whole=data, group_name=holder.names[position])
        if training and (shared := set(training.group_values) & set(holder.text(position).words)):
            notice(
                f"{holder.locate(position)} shares {counted(len(shared), 'value')} with the training table. If those "
                "are the same people, this is no test on new ones."
            )
    return _add_roles(task, table, options._replace(time=None))


def _find_target(table: Table, options: TaskOptions) -> int:
    (position,) = find_columns(table, [words.tidy(options.target)])
    if any(find_columns(table, [words.tidy(name)]) == [position] for name in options.roles):
        raise TableError(f"{table.locate(position)} is the target, so it can have no other role.")
    return position


def _find_role(table: Table, given: Any, role: str) -> tuple[Table, int]:
    """Return a table and the position in it of a column that is given by its name, or by its values."""
    if isinstance(given, str):
        return table, find_columns(table, [words.tidy(given)])[0]
    if np.ndim(given) != 1:
        raise InputError(f"The {role} must be the name of a column, or one value for each row.")
    check_lengths(len(table), len(given))
    holder = as_table(given.to_frame() if hasattr(given, "to_frame") else np.asarray(given)[:, None])
    return replace(holder, names=holder.names if holder.named and getattr(given, "name", None) else [role]), 0


def _add_roles(task: Task, table: Table, options: TaskOptions) -> Task:
    task = replace(task, source=table.source, rows=table.rows, pos_label=options.positive)
    if options.positive is not None:
        if task.target.is_numeric:
            raise InputError("A positive class is for classes, but the target is taken as numbers. See --task.")
        find_class(options.positive, task.target)
    if options.time is not None:
        holder, position = _find_role(table, options.time, "time")
        column, times = type_column(holder, position)
        if column.kind == "category":
            raise TableError(
                f"{holder.locate(position)} holds neither dates nor numbers, so it gives no order in time."
            )
        _refuse_rows(holder, position, np.isnan(times), "a time is missing")
        task = replace(task, times=times, time_name=column.name)
    if options.weight is not None:
        holder, position = _find_role(table, options.weight, "weights")
        weights = type_column(holder, position, "number")[1]
        _refuse_rows(holder, position, ~(weights >= 0), "a weight is missing or negative")
        task = replace(task, given_weights=weights)
        if not len(task.labelled):
            raise TableError(f"{holder.locate(position)}: the weights are zero for every row.")
    return (
        task
        if options.by is None
        else replace(task, subgroups=Subgroups.read(*_find_role(table, options.by, "subgroup")))
    )


def _refuse_rows(table: Table, position: int, wrong: NDArray[np.bool_], problem: str) -> None:
    if wrong.any():
        where = f"{table.locate(position, int(wrong.argmax()))}: {problem}"
        raise TableError(f"{where}. Mend or leave out the {counted(int(wrong.sum()), 'row')} like this.")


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
    with suppress(TableError):  # Classes that are all numbers keep their order, and "NA" among them is missing.
        if not why_codes(table.names[position], table.text(position).without(words.ABSENT), as_classes=True):
            return type_column(table, position, "number")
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
        kind is None and column.kind in ("number", "time") and len(distinct) > 2 and not (whole and few and repeated)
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
