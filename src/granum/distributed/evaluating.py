"""Fit a model on a cluster and score it on a sample, or write its answers for a whole folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from granum.distributed.cluster import Client, Cluster
from granum.distributed.corpus import PartitionReader, draw_sample, find_target, open_frame, survey
from granum.distributed.predicting import predict_partitions
from granum.evaluation.dataset_summary import DatasetSummary
from granum.evaluation.result import Evaluation
from granum.evaluation.setting import set_task
from granum.evaluation.task import Task, TaskOptions
from granum.evaluation.validation import score_on_sample
from granum.messages import InputError
from granum.models.partitions import Part
from granum.storage.atomic import drafting
from granum.storage.endings import check_ending
from granum.tables.parquet import is_parquet
from granum.tables.source import Source
from granum.tables.table import as_table

SAMPLE_ROWS, HELD_OUT = 50_000, 0.2  # A share of that sample,
MAX_HELD_OUT = 0.02  # and of the table.


def fit_on_cluster(model_for: Callable[[Task], Any], address: str, source: Source, options: TaskOptions) -> Evaluation:
    """Fit the model that suits the table's task. Up to 10,000 rows, and 2% of all, are tested and never learned."""
    with _connected(address, source) as (cluster, frame):
        model = model_for(_guess_task(cluster, frame, source, options))
        model.set_params(column_types=options.column_types or None)
        corpus = survey(model, frame, options.target, cluster, source.conventions)
        if (classes := corpus.target.classes) is not None and classes.dtype.kind == "f":  # As a local fit has them.
            corpus = replace(corpus, target=replace(corpus.target, classes=classes.astype(np.int64)))
        rate = min(SAMPLE_ROWS / len(corpus), 1)
        sample, share = corpus.draw(np.full(len(corpus.counts), rate)), min(HELD_OUT * rate, MAX_HELD_OUT)
        task = Task(corpus.as_training(sample)[0], corpus.target, sample.y)
        if len(test := np.flatnonzero((sample.keys < share) & (len(corpus) > 2000))):
            counts = corpus.counts - np.bincount(task.strata[test], minlength=len(corpus.counts))
            corpus = replace(corpus, parts=cluster.map(partial(_above, share), corpus.parts), counts=counts)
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


def _above(share: float, part: Part) -> Part:
    return part._replace(keys=(part.keys - share) / (1 - share)).take(part.keys >= share)
