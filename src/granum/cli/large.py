"""`granum fit` on tables that are never held whole: in batches, or to update a model."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from granum.boxes.updating import UNNAMED, LabelCheck, check_target
from granum.cli import scoring
from granum.cli.census import Census
from granum.cli.console import progress
from granum.cli.outcome import FitResult
from granum.cli.task import Task, read_classes
from granum.messages import TableError
from granum.tables.encoder import find_columns
from granum.tables.parquet import is_parquet
from granum.tables.sampling import draw_keys, smallest
from granum.tables.source import Source
from granum.tables.table import Table
from granum.tables.targets import MAX_CLASSES, Labels

SMALL_BYTES, MAX_CELLS = 10**7, 2 * 10**7  # A table is read whole if its file, or else itself, is no larger.
SAMPLE_ROWS, SAMPLE_CELLS, MIN_OF_A_CLASS = 50_000, 2 * 10**6, 3
TESTED_ROWS = 2000  # Of a batch, in an update.


def is_small(path: Path) -> bool:
    """Also a pipe, which cannot be read twice."""
    path = path.expanduser()
    return (path.is_file() or not is_parquet(path)) and path.stat().st_size <= SMALL_BYTES


def draw_sample(batches: Iterator[Table], target: str) -> tuple[Table, Table, int]:
    """Random rows in their order, with a few of each class; the table's head; and the number of all rows."""
    sample, keys, n_rows = None, np.zeros(0), 0
    for position, batch in enumerate(batches):
        batch = replace(batch, rows=np.arange(n_rows, n_rows + len(batch)))
        n_rows, keys = n_rows + len(batch), np.append(keys, draw_keys(len(batch), 0, position))
        if sample is None:
            head, sample = batch.take(np.arange(min(len(batch), 1000))), batch
        else:
            sample = _stack(sample, batch)
        labels, first = sample.data.to_native().to_series(find_columns(sample, [target])[0]), np.zeros(len(keys))
        if labels.n_unique() <= MAX_CLASSES:
            ranks = labels.to_frame("label").select(pl.int_range(pl.len()).over("label")).to_series()
            first = (ranks < MIN_OF_A_CLASS).to_numpy()
        rows = smallest(keys - first, min(SAMPLE_ROWS, SAMPLE_CELLS // len(batch.names) + 100))
        sample, keys = sample.take(rows), keys[rows]
        sample = replace(sample, data=nw.from_native(_own_copy(sample.data.to_native())))
    assert sample is not None
    return sample, head, n_rows


def fit_in_batches(model: Any, task: Task, sample: Table, batches: Iterator[Table], n_rows: int) -> FitResult:
    """The sample comes first, so that the scale and θ suit the whole file however it is sorted.

    A fifth of it is held out, and learned last.
    """
    assert sample.rows is not None
    test, n_done = (scoring.draw_folds(task) or [task.labelled[:0]])[0], 0
    with progress() as update:
        model.fit(*task.training(test))
        census = task.census
        for batch in batches:
            rest = np.flatnonzero(~np.isin(np.arange(n_done, n_done + len(batch)), sample.rows))
            census = census.adding(
                _learn(model, rows := batch.take(rest), read_classes(rows, task.position, model.schema_.target))
            )
            n_done += len(batch)
            update("Learning", n_done / n_rows)
        scores = scoring.score_beside_sample(task, test, model)
        if len(test):
            model.partial_fit(task.data.take(test), Labels(task.target, task.y[test]))
        model.rules_ = task.extract_rules(model)
    return FitResult(model, census, scores, task)


def update_model(model: Any, source: Source, target: str | None) -> tuple[Census, float | None]:
    """Let the model learn the file, or raise TableError if the file is of another task.

    Return the census, and the accuracy on rows of each batch just before it was learned.
    """
    kind, check = model.schema_, LabelCheck(model)
    target, right = target or kind.target.name, []
    census = Census(kind.target, kind.encoder, np.zeros(len(kind.target.labels), np.int64))
    with progress() as update:
        for batch in source.batches([*kind.encoder.positions, target]):
            update(f"Learning, after {census.n_rows:,} rows", 0)
            check_target(kind, target, renamed=kind.target.name == UNNAMED and UNNAMED not in batch.names)
            (position,) = find_columns(batch, [target])
            labels = read_classes(batch, position, model.schema_.target)
            if len(rows := np.random.default_rng(0).permutation(np.flatnonzero(labels.values >= 0))[:TESTED_ROWS]):
                tested, truth = batch.take(rows), labels.take(rows)
                with warnings.catch_warnings(action="ignore"):  # A new category is unknown only until it is learned.
                    right.append((truth.accuracy(model.predict(tested), None), len(rows)))
                    check.add(tested, truth)
            census = census.adding(_learn(model, batch, labels))
        if not right:
            raise TableError(f"{source.path.name} has no row with a {target!r}, so there is nothing to learn.")
        check.verify(list(compress(census.target.labels, census.counts)), source.path.name)
        model.rules_ = model.extract_rules()
    accuracies, sizes = zip(*right, strict=True)
    return census, float(np.average(accuracies, weights=sizes))


def _learn(model: Any, batch: Table, labels: Labels) -> Labels:
    if len(rows := np.flatnonzero(labels.values >= 0)):
        model.partial_fit(batch.take(rows), labels.take(rows))
    return labels


def _stack(one: Table, other: Table) -> Table:
    data = nw.from_native(pl.concat([one.data.to_native(), other.data.to_native()]))
    lines = None if one.lines is None or other.lines is None else np.append(one.lines, other.lines)
    return replace(one, data=data, rows=np.r_[one.rows, other.rows], lines=lines)


def _own_copy(frame: pl.DataFrame) -> pl.DataFrame:
    """Text that is taken from a batch would keep all of that batch's text alive."""
    return frame.with_columns(pl.col(pl.String) + "")
