"""`granum compare`."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from granum.cli import scoring
from granum.cli.console import check_output, print_json, progress, say
from granum.cli.settings import ModelOptions, make_model
from granum.cli.task import Task, set_task
from granum.messages import InputError, TableError
from granum.models.text import fill, paragraphs
from granum.registry import find_model
from granum.storage.atomic import replacing
from granum.tables.source import Source

FOR_CLASSES = ["rules", "boxes", "random-hyperboxes", "neuro-fuzzy", "bipolar"]
FOR_NUMBERS = ["rules", "neuro-fuzzy"]
KEY = "Conditions are those of all rules, a box's two bounds on each column, or splits. Seconds are for one fold."
WARMING_ROWS = 500
Contender = Callable[[Task, Any, Any], tuple[Any, int]]  # From training and test rows, to answers and a size.


def run_compare(
    source: Source,
    target: str,
    wanted: str | None,
    models: list[str] | None,
    learning: ModelOptions,
    picture: Path | None,
    as_json: bool,
) -> None:
    check_output(picture, source.path, option="--picture")
    if picture and picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("--picture ends in .png, .svg or .pdf.")
    column_types = learning.column_types()
    task = set_task(source.open([target, *column_types]), target, wanted, column_types)
    if not (folds := scoring.draw_folds(task)):
        raise TableError(f"{source.path.name} has too few rows to hold some out.")
    role, usual = ("regressor", FOR_NUMBERS) if task.numeric else ("classifier", FOR_CLASSES)
    contenders: dict[str, Contender] = {name: partial(_run, find_model(name, role)) for name in models or usual}
    contenders |= {"decision_tree": scoring.grow_tree, "gradient_boosting": scoring.boost}
    answers, costs = {}, {}
    with progress() as update:
        for done, (name, contender) in enumerate(contenders.items()):
            update(f"Testing {name.replace('_', ' ')}", done / len(contenders))
            try:
                answers[name], costs[name] = _test(contender, task, folds)
            except ValueError as error:  # One learner's limit should not cost the others' results.
                say(f"Note: {name} is left out: {error}")
    scores = scoring.score(task, np.concatenate(folds), answers)
    results = {
        name: own | costs.get(name, {"conditions": 0, "seconds": 0}) for name, own in scores.by_contender.items()
    }
    if as_json:
        print_json({**task.census.summarise(), "held_out": {"method": scores.method, **results}})
    else:
        print(paragraphs(task.census.describe()), "", sep="\n")
        print(*scores._replace(by_contender=results).describe(), "", sep="\n")
        print(*fill(KEY), sep="\n")
    if picture:
        _draw(
            {name.replace("_", " "): results[name] for name in answers}, "r2" if task.numeric else "accuracy", picture
        )


def _test(contender: Contender, task: Task, folds: list[Any]) -> tuple[Any, dict[str, Any]]:
    runs, rows = [], np.arange(len(task.y))
    if len(folds) == 1:  # With no other fold to outvote it, compiling would pass for learning.
        contender(task, some := np.random.default_rng(0).permutation(rows)[:WARMING_ROWS], some)
    for test in folds:
        start = time.perf_counter()
        runs.append((*contender(task, np.delete(rows, test), test), time.perf_counter() - start))
    answers, sizes, seconds = zip(*runs, strict=True)
    return np.concatenate(answers), {"conditions": float(np.mean(sizes)), "seconds": float(np.median(seconds))}


def _run(name: str, task: Task, train: Any, test: Any) -> tuple[Any, int]:
    model = make_model(name, {}, None).fit(*task.training(np.delete(np.arange(len(task.y)), train)))
    return scoring.answer_rows(model, task, test), model.size_.conditions


def _draw(results: dict[str, Any], key: str, path: Path) -> None:
    from granum.plots import accuracy_against_size, style

    with style.off_screen(), replacing(path) as file:
        points = {name: (own["conditions"], own[key]) for name, own in results.items()}
        ax = accuracy_against_size(points, score=f"held-out {scoring.HEADINGS[key]}")
        file.write(style.render(ax.figure, path.suffix.lower()[1:]))
    say(f"Saved {path}.")
