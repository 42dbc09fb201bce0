"""Fit a model on a cluster and score it on a sample, or write its answers for a whole folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.distributed.cluster import Client, Cluster
from granum.distributed.corpus import PartitionReader, draw_sample, find_target, open_frame, survey
from granum.distributed.predicting import predict_partitions
from granum.evaluation.dataset_summary import DatasetSummary
from granum.evaluation.result import Evaluation
from granum.evaluation.setting import set_task
from granum.evaluation.task import Task, TaskOptions
from granum.evaluation.validation import score_on_sample
from granum.messages import InputError
from granum.models.partitions import Corpus, Part
from granum.storage.atomic import drafting
from granum.storage.endings import check_ending
from granum.tables.parquet import is_parquet
from granum.tables.source import Source
from granum.tables.table import as_table
from granum.tables.targets import Target

SAMPLE_ROWS, HELD_OUT = 50_000, 0.2  # A share of that sample,
MAX_HELD_OUT = 0.02  # and of the table.
MIN_ROWS, MIN_GROUPS = 2000, 20  # To hold any out; and that are held out, unless they are more than `HELD_OUT`.


def fit_on_cluster(model_for: Callable[[Task], Any], address: str, source: Source, options: TaskOptions) -> Evaluation:
    """Fit the model that suits the table's task. Up to 10,000 rows are tested, and neither they nor their groups
    are learned.
    """
    with _connected(address, source) as (cluster, frame):
        model = model_for(_guess_task(cluster, frame, source, options))
        model.set_params(column_types=options.column_types or None)
        corpus = survey(model, frame, options.target, cluster, source.conventions, options.group)
        if (classes := corpus.target.classes) is not None and classes.dtype.kind == "f":  # As a local fit has them.
            corpus = replace(corpus, target=replace(corpus.target, classes=classes.astype(np.int64)))
        rate = min(SAMPLE_ROWS / len(corpus), 1)
        sample, share = corpus.draw(np.full(len(corpus.counts), rate)), min(HELD_OUT * rate, MAX_HELD_OUT)
        test = np.zeros(0, np.intp)
        if len(corpus) > MIN_ROWS:
            corpus, sample, test = (_hold_out_groups if corpus.group_name else _hold_out_rows)(corpus, sample, share)
        task = Task(corpus.as_training(sample)[0], corpus.target, sample.y, group_name=corpus.group_name)
        model.fit_partitions(corpus)
    model.rules_, extremes = task.rules_of(model), tuple(corpus.extremes[:, -1])
    summary = DatasetSummary(corpus.target, corpus.encoder, corpus.counts, corpus.n_unlabelled, False, extremes)
    return replace(score_on_sample(model, task, test), summary=summary)


def predict_on_cluster(model: Any, address: str, source: Source, output: Path) -> None:
    """Write the table with the model's answers as a new folder of Parquet files."""
    check_ending(output, "parquet folder")
    with drafting(output.expanduser().resolve()) as draft, _connected(address, source) as (_, frame):
        width = len(str(frame.npartitions))
        answers = predict_partitions(model, frame, source.conventions)
        answers.to_parquet(draft, write_index=False, name_function=lambda at: f"part.{at:0{width}}.parquet")


@contextmanager
def _connected(address: str, source: Source) -> Iterator[tuple[Cluster, Any]]:
    if not is_parquet(source.path.expanduser()):
        raise InputError(f"--scheduler reads a Parquet file, folder or glob, unlike {source.name}.")
    frame = open_frame(source.path)
    with Client(address, timeout=10) as client:
        yield Cluster(client), frame


def _guess_task(cluster: Cluster, frame: Any, source: Source, options: TaskOptions) -> Task:
    """Return a task on a sample of the target alone, which only tells classes from numbers."""
    reader = PartitionReader(name := find_target(frame, options.target), False, (), source.conventions, 0)
    sample = draw_sample(list(frame[[name]].to_delayed()), reader, cluster).set_axis([name], axis=1)
    table = as_table(sample.assign(**{f"{name} apart": 0.5}))
    table = replace(table.with_conventions(source.conventions), source=source.name)
    return set_task(table, TaskOptions(options.target, options.kind))


def _hold_out_rows(corpus: Corpus, sample: Part, share: float) -> tuple[Corpus, Part, NDArray[np.intp]]:
    """Return the corpus without a share of its rows, a sample, and the positions in it of rows that are held out."""
    test = np.flatnonzero(sample.keys < share)
    parts = corpus.cluster.map(partial(_above, share), corpus.parts)
    return replace(corpus, parts=parts, counts=corpus.counts - _count(corpus.target, sample.take(test))), sample, test


def _hold_out_groups(corpus: Corpus, sample: Part, share: float) -> tuple[Corpus, Part, NDArray[np.intp]]:
    """As `_hold_out_rows`, with every row of the groups whose hashes are lowest."""
    cluster, hashes = corpus.cluster, np.unique(sample.groups)
    if len(hashes) < 2:
        return corpus, sample, np.zeros(0, np.intp)
    n_held = min(max(int(share * len(hashes)), MIN_GROUPS), int(np.ceil(HELD_OUT * len(hashes))))
    held, kept = (cluster.map(partial(_side_of, hashes[n_held], side), corpus.parts) for side in (True, False))
    counts = np.sum(cluster.compute(cluster.map(partial(_count, corpus.target), kept)), axis=0)
    rate = HELD_OUT * SAMPLE_ROWS / (len(corpus) - counts.sum())
    test = replace(corpus, parts=held).draw(np.full(len(counts), rate))
    sample = Part.join([test, _side_of(hashes[n_held], False, sample)])
    return replace(corpus, parts=kept, counts=counts), sample, np.arange(len(test.y))


def _count(target: Target, part: Part) -> NDArray[np.int64]:
    return np.array([len(part.y)]) if target.is_numeric else np.bincount(part.y, minlength=len(target.labels))


def _side_of(limit: float, below: bool, part: Part) -> Part:
    return part.take((part.groups < limit) == below)


def _above(share: float, part: Part) -> Part:
    return part._replace(keys=(part.keys - share) / (1 - share)).take(part.keys >= share)
