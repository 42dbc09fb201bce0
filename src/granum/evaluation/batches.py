"""Fit and score a model on a file that is never held whole, or let a saved model go on learning."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from granum.boxes.updating import UNNAMED, LabelCheck, check_target
from granum.evaluation.dataset_summary import DatasetSummary
from granum.evaluation.result import THIS_MODEL, Evaluation
from granum.evaluation.setting import read_classes, set_task
from granum.evaluation.splits import Split
from granum.evaluation.task import Task, TaskOptions
from granum.evaluation.validation import score_on_sample
from granum.messages import TableError
from granum.runtime import progress_listener, progress_part
from granum.tables import words
from granum.tables.encoder import find_columns
from granum.tables.groups import guess_from_head
from granum.tables.parquet import is_parquet
from granum.tables.sampling import HEAD_ROWS, draw_keys, smallest, spot_row_numbers
from granum.tables.source import STDIN, Source
from granum.tables.table import Table
from granum.tables.targets import MAX_CLASSES, Labels

SMALL_BYTES, MAX_CELLS = 10**7, 2 * 10**7  # A table is read whole if its file, or else itself, is no larger.
SAMPLE_ROWS, SAMPLE_CELLS, MIN_OF_A_CLASS = 50_000, 2 * 10**6, 3
TESTED_ROWS = 2000  # Of a batch, in an update.
UPDATE_METHOD = "each batch, before it was learned"


class Update(NamedTuple):
    """A model that has gone on learning, and its accuracy on rows of each batch just before it learned them."""

    model: Any
    summary: DatasetSummary
    accuracy: float

    def to_dict(self) -> dict[str, Any]:
        return {"held_out": {"method": UPDATE_METHOD, THIS_MODEL: {"accuracy": self.accuracy}}}

    def __str__(self) -> str:
        return f"On held-out rows ({UPDATE_METHOD}), the accuracy is {self.accuracy:.1%}."


def fit_in_batches(model_for: Callable[[Task], Any], source: Source, options: TaskOptions) -> Evaluation | None:
    """Fit the model that suits the file's task and test it, or return None if the file is better read whole.

    A sample comes first, so that the scale and θ suit the whole file however it is sorted. A fifth of the sample is
    held out, with all other rows of its groups, and learned last.
    """
    path, target = source.path.expanduser(), words.tidy(options.target)
    if path == STDIN or ((path.is_file() or not is_parquet(path)) and path.stat().st_size <= SMALL_BYTES):
        return None
    sample, head, n_rows = _draw_sample(source.batches(options.names), target)
    if n_rows * len(sample.names) <= MAX_CELLS:
        return None
    counter = {} if words.find([target], head.names) == [0] else spot_row_numbers(head, options.column_types)
    options = options._replace(column_types={**counter, **options.column_types})
    task = set_task(
        sample, options._replace(group=_find_group(head, options) if options.group is None else options.group)
    )
    model, summary, n_done = model_for(task), task.summary, 0
    train, test = Split.testing(task.splits[0].test if task.splits else task.labelled[:0], len(task.codes))
    with progress_part(0, n_rows):
        model.fit(task.whole.take(train), task.labels.take(train))
    held = _groups_of(sample, task, test)
    n_steps = n_rows * (2 if held else 1)

    def learn_file(of_held_groups: bool) -> None:
        nonlocal summary, n_done
        for batch in source.batches(options.names):
            fresh = ~np.isin(n_done % n_rows + np.arange(len(batch)), np.asarray(sample.rows))
            rest = batch.take(np.flatnonzero(fresh & (_is_among(batch, task.group_name, held) == of_held_groups)))
            summary = summary.adding(_learn(model, rest, read_classes(rest, task.position, model.schema_.target)))
            progress_listener.get()((n_done := n_done + len(batch)) / n_steps)

    learn_file(False)
    with progress_part(n_rows - 1, n_steps):
        evaluation = score_on_sample(model, task, test)
        _learn(model, task.whole.take(test), task.labels.take(test))
    if held:
        learn_file(True)
    model.rules_ = task.rules_of(model)
    return replace(evaluation, summary=summary)


def update_model(model: Any, source: Source, target: str | None = None) -> Update:
    """Let the model learn the file, or raise TableError if the file is of another task."""
    schema, check, accuracies, sizes = model.schema_, LabelCheck(model), [], []
    target = words.tidy(target or schema.target.name)
    summary = DatasetSummary(schema.target, schema.encoder, np.zeros(len(schema.target.labels), np.int64))
    for batch in source.batches([*schema.encoder.positions, target]):
        check_target(schema, target, renamed=schema.target.name == UNNAMED and UNNAMED not in batch.names)
        labels = read_classes(batch, find_columns(batch, [target])[0], model.schema_.target)
        if len(rows := np.random.default_rng(0).permutation(np.flatnonzero(labels.values >= 0))[:TESTED_ROWS]):
            tested, truth = batch.take(rows), labels.take(rows)
            with warnings.catch_warnings(action="ignore"):  # A new category is unknown only until it is learned.
                accuracies.append(truth.accuracy(model.predict(tested), None))
                check.add(tested, truth)
            sizes.append(len(rows))
        summary = summary.adding(_learn(model, batch, labels))
    if not sizes:
        raise TableError(f"{source.name} has no row with a {target!r}, so there is nothing to learn.")
    check.verify(list(compress(summary.target.labels, summary.counts)), source.name)
    model.rules_ = model.extract_rules()
    return Update(model, summary, float(np.average(accuracies, weights=sizes)))


def _find_group(head: Table, options: TaskOptions) -> str | None:
    """Return the group column that the head shows. Without one, `set_task` still looks in the sample."""
    (position,) = find_columns(head, [words.tidy(options.target)])
    named = zip(find_columns(head, list(options.column_types)), options.column_types.values(), strict=True)
    kinds = {head.names[at]: kind for at, kind in named if at != position}
    return guess_from_head(head.drop(position), head.text(position).codes, kinds)


def _groups_of(sample: Table, task: Task, rows: NDArray[np.intp]) -> frozenset[str]:
    """Return what the group column holds in these rows of the sample's task."""
    if task.group_name is None:
        return frozenset()
    positions = np.flatnonzero(np.isin(np.asarray(sample.rows), np.asarray(task.rows)[rows]))
    return frozenset(sample.take(positions).text(sample.names.index(task.group_name)).words)


def _is_among(batch: Table, name: str | None, groups: frozenset[str]) -> NDArray[np.bool_]:
    if name is None:
        return np.zeros(len(batch), bool)
    text = batch.text(batch.names.index(name))
    return text.spread(np.array([word in groups for word in text.words], bool), False)


def _learn(model: Any, batch: Any, labels: Labels) -> Labels:
    if len(rows := np.flatnonzero(labels.values >= 0)):
        model.partial_fit(batch.take(rows), labels.take(rows))
    return labels


def _draw_sample(batches: Iterator[Table], target: str) -> tuple[Table, Table, int]:
    """Return random rows in their order, with a few of each class; the table's head; and the number of all rows."""
    sample, keys, n_rows = None, np.zeros(0), 0
    for position, batch in enumerate(batches):
        batch = replace(batch, rows=np.arange(n_rows, n_rows + len(batch)))
        n_rows, keys = n_rows + len(batch), np.append(keys, draw_keys(len(batch), 0, position))
        if sample is None:
            head, sample = batch.take(np.arange(min(len(batch), HEAD_ROWS))), batch
        else:
            sample = _stack(sample, batch)
        labels, first = sample.data.to_native().to_series(find_columns(sample, [target])[0]), np.zeros(len(keys))
        if labels.n_unique() <= MAX_CLASSES:
            ranks = labels.to_frame("label").select(pl.int_range(pl.len()).over("label")).to_series()
            first = (ranks < MIN_OF_A_CLASS).to_numpy()
        rows = smallest(keys - first, min(SAMPLE_ROWS, SAMPLE_CELLS // len(batch.names) + 100))
        sample, keys = sample.take(rows), keys[rows]
        # Text that is only taken from a batch, and not copied, would keep all of that batch's text alive.
        sample = replace(sample, data=nw.from_native(sample.data.to_native().with_columns(pl.col(pl.String) + "")))
    assert sample is not None
    return sample, head, n_rows


def _stack(one: Table, other: Table) -> Table:
    data = nw.from_native(pl.concat([one.data.to_native(), other.data.to_native()]))
    lines = None if one.lines is None or other.lines is None else np.append(one.lines, other.lines)
    return replace(one, data=data, rows=np.r_[one.rows, other.rows], lines=lines)
