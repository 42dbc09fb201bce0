"""`granum label` and `granum cluster`, which write a table back with a column filled or added."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from granum.cli.console import check_outputs, print_json, progress, say
from granum.cli.inspect import summarise_rules
from granum.cli.settings import ModelOptions, make_model
from granum.evaluation.dataset_summary import list_some
from granum.evaluation.labelling import Labelling
from granum.evaluation.setting import set_task
from granum.evaluation.task import EXTRACTION_ROWS, TaskOptions
from granum.messages import InputError, TableError, counted
from granum.models.conditions import show_name
from granum.models.interface import as_series
from granum.models.text import fill, paragraphs, show_rules
from granum.registry import find_model
from granum.storage.model_file import save
from granum.storage.table_file import choose_format, echo, write_table
from granum.tables.encoder import encode
from granum.tables.source import Source
from granum.tables.table import Table

SHOWN_RULES = 60


def run_label(
    source: Source, target: str, options: ModelOptions, output: Path | None, keep: Path | None, as_json: bool
) -> None:
    form = _check_outputs(source, output, keep, as_json)
    wanted = TaskOptions(target, "classes", options.column_types(), options.group)
    table = source.open(wanted.names)
    task = set_task(table, wanted, few_labels=True)
    if not task.n_unlabelled:
        raise TableError(
            f"{table.locate(task.position)} has no empty cell to fill. If a value marks them, give it to --missing."
        )
    model = make_model("BoxSpreading", {}, None)
    with progress("Spreading labels"):
        labelling = Labelling.fit(model, task)
    frame = echo(table, task.whole.encoder, as_series(labelling.columns()))
    frame.replace_column(task.position, frame.to_series(task.position).gather(labelling.source_rows()))
    if keep:
        model.rules_ = task.rules_of(model)
    _deliver(frame, form, output, model, keep, labelling.to_dict() if as_json else paragraphs(labelling.describe()))


def run_cluster(
    source: Source,
    n_clusters: int | None,
    options: ModelOptions,
    output: Path | None,
    keep: Path | None,
    as_json: bool,
) -> None:
    form = _check_outputs(source, output, keep, as_json)
    column_types, count = options.column_types(), {} if n_clusters is None else {"n_clusters": n_clusters}
    name = find_model(options.model, "clusterer")
    if name == "FuzzySOM":
        raise InputError("A map has its own command: granum map.")
    scaled = {"scale": True} if name == "FuzzyCMeans" else {}  # A file's columns rarely share a unit.
    model = make_model(name, scaled | options.parameters() | count, None)
    if scaled and "n_clusters" not in options.parameters() | count:
        raise InputError("Fuzzy c-means needs the number of clusters. Give it with --clusters.")
    table = source.open(column_types)
    data = encode(table, column_types)
    with progress("Clustering"):
        labels = model.fit(data).labels_
        model.rules_ = model.extract_rules(data.take(np.random.default_rng(0).permutation(len(data))[:EXTRACTION_ROWS]))
    sizes = np.bincount(labels).tolist()
    summary = {"rows": len(labels), "sizes": sizes, "description": summarise_rules(model.rules_)}
    added = model.answer(data, far_outside=False) if scaled else {"cluster": labels}
    frame = echo(table, data.encoder, as_series(added))
    _deliver(frame, form, output, model, keep, summary if as_json else _tell_clusters(table, model, sizes))


def _check_outputs(source: Source, output: Path | None, keep: Path | None, as_json: bool) -> str:
    check_outputs(source.path, output=output, save=keep)
    return choose_format(output, as_json and not output)


def _deliver(frame: pl.DataFrame, form: str, output: Path | None, model: Any, keep: Path | None, summary: Any) -> None:
    """The summary goes to standard output only if the table does not."""
    if keep:
        save(model, keep)
    if output or isinstance(summary, str):
        write_table([frame], output, form)
    if isinstance(summary, str):
        print(summary) if output else say(summary, wrap=False)
    else:
        print_json(summary if output else summary | {"table": frame.to_dicts()})
    for what, path in (("table", output), ("model", keep)):
        if path:
            say(f"Saved the {what} as {path}.")


def _tell_clusters(table: Table, model: Any, sizes: list[int]) -> str:
    listed = list_some([f"{size:,}" for size in sizes])
    told = f"{show_name(table.source)} has {counted(len(sizes), 'cluster')}. Their rows, from cluster 0 on: {listed}."
    told += " That count is only a suggestion; --clusters sets another." * (model.n_clusters is None)
    return "\n".join([*fill(told), "", show_rules(model.rules_, SHOWN_RULES, brief=True)])
