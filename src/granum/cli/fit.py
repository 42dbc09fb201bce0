"""`granum fit`."""

import json
from collections.abc import Callable
from contextvars import copy_context
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from granum.cli import scoring
from granum.cli.console import check_output, print_json, progress, say
from granum.cli.inspect import summarise_rules
from granum.cli.source import Source
from granum.cli.task import Task, set_task
from granum.models.text import fill, show_rules
from granum.registry import Family, estimator_class, find_family
from granum.runtime import progress_listener
from granum.storage.model_file import save
from granum.tables import words
from granum.tables.messages import quote, quote_some
from granum.tables.targets import Labels

EXTRACTION_ROWS = 50_000
SHOWN_RULES = 8  # Of a box model's, which may have hundreds.


def run_fit(
    source: Source,
    target: str,
    wanted_task: str | None,
    drop: list[str],
    types: list[str],
    model_name: str,
    settings: list[str],
    output: Path | None,
    as_json: bool,
) -> None:
    check_output(output, source.path)
    family = find_family(model_name)
    parameters = {
        key: _parse_value(value) for key, value in (_split("--set", text, str.partition) for text in settings)
    }
    column_types = dict(_split("--type", text, str.rpartition) for text in types)
    column_types |= dict.fromkeys(map(words.tidy, drop), "ignore")
    task = set_task(source.open([target, *column_types]), target, wanted_task, column_types)
    fit_and_report(task, make_model(family, task, parameters), output, as_json)


def make_model(family: Family, task: Task, parameters: dict[str, Any]) -> Any:
    name = family.regressor if task.numeric else family.classifier
    if name is None:
        raise ValueError(f"{family.classifier} predicts classes, but the target is taken as numbers. See --task.")
    model = estimator_class(name)()
    known = [key for key in model.get_params(deep=False) if key != "column_types"]
    if unknown := [key for key in parameters if key not in known]:
        raise ValueError(f"{name} has no setting {quote_some(unknown)}. It has {quote_some(known, 30)}.")
    if parameters.get("pos_label") is not None:
        parameters["pos_label"] = _find_class(parameters["pos_label"], task)
    if isinstance(weights := parameters.get("class_weight"), dict):
        parameters["class_weight"] = {_find_class(label, task): weight for label, weight in weights.items()}
    return model.set_params(**parameters)


def fit_and_report(task: Task, model: Any, output: Path | None, as_json: bool) -> None:
    with progress() as update:
        scores = _fit_and_score(task, model, update)
    if output:
        save(model, output)
    boxed = hasattr(model, "boxes_")
    if as_json:
        held_out = scores and {"method": scores.method, **scores.by_contender}
        size = {"n_boxes": len(model.boxes_), "theta": model.theta_} if boxed else {}
        print_json({**task.summarise(), "model": size | summarise_rules(model.rules_), "held_out": held_out})
    else:
        told = [
            *task.describe(),
            *([f"{type(model).__name__} with theta {model.theta_:g}: {model.boxes_}"] if boxed else []),
        ]
        print(*(line for text in told for line in fill(text)), sep="\n", end="\n\n")
        print(show_rules(model.rules_, SHOWN_RULES if boxed else None), end="\n\n")
        print(
            *(scores.describe() if scores else ["There are too few rows for a held-out score."]), sep="\n", flush=True
        )
    say(f"Saved the model as {output}." if output else "To keep this model, add --output model.granum.")


def _fit_and_score(task: Task, model: Any, update: Callable[[str, float], None]) -> scoring.Scores | None:
    folds = scoring.draw_folds(task)

    def fit(estimator: Any, rows: Any, doing: str, step: int) -> Any:
        def report(share: float) -> None:
            update(doing, (step + share) / (len(folds) + 1))

        report(0)
        context = copy_context()
        context.run(progress_listener.set, report)
        return context.run(estimator.fit, task.data.take(rows), Labels(task.target, task.y[rows]))

    fit(model, slice(None), "Learning", 0)
    if model.rules_ is None:
        update("Extracting rules", 1 / (len(folds) + 1))
        rows = np.random.default_rng(0).permutation(len(task.y))[:EXTRACTION_ROWS]
        model.rules_ = model.extract_rules(task.data.take(rows), Labels(task.target, task.y[rows]))
    own, boosted = [], []
    for step, test in enumerate(folds, 1):
        train = np.delete(np.arange(len(task.y)), test)
        fitted = fit(clone(model), train, f"Testing, fold {step} of {len(folds)}", step)
        own.append((fitted.predict if task.numeric else fitted.predict_proba)(task.data.take(test)))
        boosted.append(scoring.boost(task, train, test))
    if not folds:
        return None
    predictions = {"this_model": np.concatenate(own), "gradient_boosting": np.concatenate(boosted)}
    return scoring.score(task, np.concatenate(folds), predictions)


def _split(option: str, text: str, partition: Callable[[str, str], tuple[str, str, str]]) -> tuple[str, str]:
    key, sign, value = partition(text, "=")
    if not sign:
        raise ValueError(f"{option} takes a name, '=' and a value, unlike {quote(text)}.")
    return words.tidy(key), value.strip()


def _parse_value(text: str) -> Any:
    try:
        return json.loads({"None": "null", "True": "true", "False": "false"}.get(text, text))
    except ValueError:
        return text


def _find_class(label: Any, task: Task) -> Any:
    """On the command line a class is always text, whatever type it has in the table."""
    (position,) = words.find([str(label)], task.target.labels)
    if position < 0:
        raise ValueError(f"There is no class {quote(label)}. The classes are {quote_some(task.target.labels, 30)}.")
    return np.asarray(task.target.classes).tolist()[position]
