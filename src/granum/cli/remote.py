"""`granum fit` and `granum predict` with `--scheduler`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from granum.cli import scoring
from granum.cli.census import Census
from granum.cli.console import progress, reporting_to, say
from granum.cli.outcome import FitResult
from granum.cli.task import Task, set_task
from granum.distributed.cluster import Client, Cluster
from granum.distributed.corpus import Reader, draw_sample, find_target, open_frame, survey
from granum.distributed.fitting import choose_fit
from granum.distributed.predicting import predict_partitions
from granum.messages import InputError
from granum.models.partitions import Corpus, Part
from granum.storage.atomic import drafting
from granum.storage.endings import check_ending
from granum.tables.parquet import is_parquet
from granum.tables.source import Source
from granum.tables.table import as_table

SAMPLE_ROWS, HELD_OUT = 50_000, 0.2  # A share of that sample,
MAX_HELD_OUT = 0.02  # and of the table.


@contextmanager
def connected(address: str, source: Source) -> Iterator[tuple[Cluster, Any]]:
    """The cluster, and the table as a Dask frame."""
    if not is_parquet(source.path.expanduser()):
        raise InputError(f"--scheduler reads a Parquet file, folder or glob, unlike {source.path.name}.")
    frame = open_frame(source.path)
    with Client(address, timeout=10) as client:
        yield Cluster(client), frame


def guess_task(cluster: Cluster, frame: Any, source: Source, target: str, wanted: str | None) -> Task:
    """On a sample of the target, which only tells classes from numbers."""
    reader = Reader(name := find_target(frame, target), False, (), source.conventions, 0)
    sample = draw_sample(list(frame[[name]].to_delayed()), reader, cluster).set_axis([name], axis=1)
    table = as_table(sample.assign(**{f"{name} apart": 0.5}))
    return set_task(replace(table, conventions=source.conventions, source=source.path.name), target, wanted, {})


def fit_on_cluster(
    model: Any, cluster: Cluster, frame: Any, source: Source, target: str, column_types: Mapping[str, str]
) -> FitResult:
    """Up to 10,000 rows, and 2% of all, are held out and never learned."""
    run = choose_fit(model)
    with progress() as update:
        update("Reading the partitions", 0)
        corpus = survey(model.set_params(column_types=column_types or None), frame, target, cluster, source.conventions)
        if (classes := corpus.target.classes) is not None and classes.dtype.kind == "f":  # As a local fit has them.
            corpus = replace(corpus, target=replace(corpus.target, classes=classes.astype(np.int64)))
        rate = min(SAMPLE_ROWS / len(corpus), 1)
        sample = corpus.draw(np.full(len(corpus.counts), rate))
        task, share = (
            Task(0, corpus.as_training(sample)[0], corpus.target, sample.y, 0),
            min(HELD_OUT * rate, MAX_HELD_OUT),
        )
        test = np.flatnonzero((sample.keys < share) & (len(corpus) > 2000))
        if len(test):
            corpus = _without(corpus, share, task.y[test] if not task.numeric else np.zeros(len(test), np.intp))
        reporting_to(lambda done: update("Learning", done), run, model, corpus)
        if model.rules_ is None:
            model.rules_ = task.extract_rules(model)
        scores = scoring.score_beside_sample(task, test, model)
    census = Census(
        corpus.target, corpus.encoder, corpus.counts, corpus.n_unlabelled, False, tuple(corpus.extremes[:, -1])
    )
    return FitResult(model, census, scores, task)


def predict_on_cluster(model: Any, address: str, source: Source, output: Path | None) -> None:
    if output is None or output.expanduser().exists():
        raise InputError(
            "With --scheduler, --output names a new folder for Parquet files, which the workers can write."
        )
    check_ending(output, "parquet folder")
    with drafting(output.expanduser().resolve()) as draft, connected(address, source) as (_, frame):
        width = len(str(frame.npartitions))
        answers = predict_partitions(model, frame, source.conventions)
        answers.to_parquet(draft, write_index=False, name_function=lambda at: f"part.{at:0{width}}.parquet")
    say(f"Saved the table in {output}.")


def _without(corpus: Corpus, share: float, classes: Any) -> Corpus:
    """Without the rows of the smallest keys, which have these classes."""
    counts = corpus.counts - np.bincount(classes, minlength=len(corpus.counts))
    return replace(corpus, parts=corpus.cluster.map(partial(_above, share), corpus.parts), counts=counts)


def _above(share: float, part: Part) -> Part:
    return part._replace(keys=(part.keys - share) / (1 - share)).take(part.keys >= share)
