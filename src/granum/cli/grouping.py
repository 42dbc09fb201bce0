"""`granum label` and `granum cluster`, which write a table back with a column filled or added."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from granum.cli.console import check_outputs, print_json, progress, reporting_to, say
from granum.cli.inspect import summarise_rules
from granum.cli.settings import ModelOptions, make_model
from granum.cli.task import EXTRACTION_ROWS, Task, set_task
from granum.messages import InputError, TableError, counted, quote
from granum.models.conditions import show_name
from granum.models.interface import as_series
from granum.models.text import fill, paragraphs, show_class, show_rules
from granum.registry import find_model
from granum.storage.model_file import save
from granum.storage.table_file import choose_format, echo, write_table
from granum.tables.encoder import encode
from granum.tables.source import Source
from granum.tables.table import Table

SHOWN_RULES = 60


def run_label(
    source: Source, target: str, learning: ModelOptions, output: Path | None, keep: Path | None, as_json: bool
) -> None:
    form = _check_outputs(source, output, keep, as_json)
    column_types = learning.column_types()
    table = source.open([target, *column_types])
    task = set_task(table, target, "classes", column_types, few_labels=True)
    if not task.n_unlabelled:
        raise TableError(
            f"{table.locate(task.position)} has no empty cell to fill. If a value marks them, give it to --missing."
        )
    model = make_model(find_model(learning.model, "classifier"), learning.parameters(), task.target)
    with progress() as update, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Out of reach")  # The summary says so.
        reporting_to(lambda share: update("Spreading labels", share), model.fit, *task.training())

    given, chances = task.codes >= 0, model.label_distributions_
    filled, codes = model.reached_ & ~given, chances.argmax(axis=1)
    ranks = np.zeros(len(given), np.int64)
    ranks[model.worth_labelling_] = 1 + np.arange(len(model.worth_labelling_))
    added = [
        pl.Series("label_source", np.select([given, filled], ["given", "spread"], "out of reach")),
        pl.Series("label_confidence", np.where(filled, chances.max(axis=1).round(3).clip(max=0.999), np.nan)).fill_nan(
            None
        ),
        pl.Series("label_next", ranks).replace(0, None),
    ]
    frame = echo(table, task.whole.encoder, added)
    # A filled cell is a copy of a given one, so it keeps the column's type and spelling.
    examples = np.flatnonzero(given)[np.unique(task.y, return_index=True)[1]]
    column = frame.to_series(task.position).gather(np.where(filled, examples[codes], np.arange(len(given))))
    frame = frame.replace_column(task.position, column)
    if keep:
        model.rules_ = task.extract_rules(model)
    summary = {
        "target": task.target.name,
        "given": int(given.sum()),
        "filled": dict(
            zip(task.target.labels, np.bincount(codes[filled], minlength=chances.shape[1]).tolist(), strict=True)
        ),
        "mean_confidence": round(float(chances[filled].max(axis=1).mean()), 3) if filled.any() else None,
        "out_of_reach": int((~model.reached_).sum()),
        "label_next": (model.worth_labelling_ + 1).tolist(),
    }
    _deliver(frame, form, output, model, keep, summary if as_json else _tell_labels(task, summary))


def run_cluster(
    source: Source,
    n_clusters: int | None,
    learning: ModelOptions,
    output: Path | None,
    keep: Path | None,
    as_json: bool,
) -> None:
    form = _check_outputs(source, output, keep, as_json)
    column_types, count = learning.column_types(), {} if n_clusters is None else {"n_clusters": n_clusters}
    name = find_model(learning.model, "clusterer")
    if name == "FuzzySOM":
        raise InputError("A map has its own command: granum map.")
    scaled = {"scale": True} if name == "FuzzyCMeans" else {}  # A file's columns rarely share a unit.
    model = make_model(name, scaled | learning.parameters() | count, None)
    if scaled and "n_clusters" not in learning.parameters() | count:
        raise InputError("Fuzzy c-means needs the number of clusters. Give it with --clusters.")
    table = source.open(column_types)
    data = encode(table, column_types)
    with progress() as update:
        labels = reporting_to(lambda share: update("Clustering", share), model.fit, data).labels_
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


def _tell_labels(task: Task, summary: dict[str, Any]) -> str:
    counts = list(summary["filled"].values())
    told = [f"{counted(summary['given'], 'row')} had a label in {quote(task.target.name)}."]
    if any(counts):
        listed = _some([f"{show_class(task.target, at)} ({counts[at]:,})" for at in np.argsort(counts)[::-1]])
        sureness = f"{min(summary['mean_confidence'], 0.99):.0%}"
        told.append(f"Filled {counted(sum(counts), 'cell')}, with a mean confidence of {sureness}: {listed}.")
    if lost := summary["out_of_reach"]:
        told.append(
            f"Not filled: {counted(lost, 'row')} out of reach of any label. They lie apart, and may be a new class."
        )
    if summary["label_next"]:
        rows = ", ".join(map(str, summary["label_next"]))
        told.append(f"Most worth labelling next, where row 1 is the first under the header: {rows}.")
    return paragraphs(told)


def _tell_clusters(table: Table, model: Any, sizes: list[int]) -> str:
    listed = _some([f"{size:,}" for size in sizes])
    told = f"{show_name(table.source)} has {counted(len(sizes), 'cluster')}. Their rows, from cluster 0 on: {listed}."
    told += " That count is only a suggestion; --clusters sets another." * (model.n_clusters is None)
    return "\n".join([*fill(told), "", show_rules(model.rules_, SHOWN_RULES, brief=True)])


def _some(items: list[str]) -> str:
    return ", ".join(items[:12]) + " and others" * (len(items) > 12)
