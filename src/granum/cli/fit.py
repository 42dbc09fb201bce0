"""`granum fit`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from granum.cli import scoring
from granum.cli.console import check_output, print_json, progress, reporting_to, say
from granum.cli.inspect import summarise_rules
from granum.cli.settings import Learning, make_model
from granum.cli.source import Source
from granum.cli.task import Task, set_task
from granum.models.text import fill, show_rules
from granum.registry import SEMI_SUPERVISED, find_model
from granum.storage.model_file import save

SHOWN_RULES = 8  # Of a box model's, which may have hundreds.


def run_fit(
    source: Source, target: str, wanted_task: str | None, learning: Learning, output: Path | None, as_json: bool
) -> None:
    check_output(output, source.path)
    classifier = find_model(learning.model, "classifier")
    parameters, column_types = learning.parameters(), learning.column_types()
    table = source.open([target, *column_types])
    task = set_task(table, target, wanted_task, column_types, few_labels=classifier in SEMI_SUPERVISED)
    name = find_model(learning.model, "regressor") if task.numeric else classifier
    if len(task.whole) > len(task.y):
        parameters = {"unlabelled": np.nan} | parameters
    fit_and_report(task, make_model(name, parameters, task.target), output, as_json)


def fit_and_report(task: Task, model: Any, output: Path | None, as_json: bool) -> None:
    with progress() as update:
        scores = _fit_and_score(task, model, update)
    if output:
        save(model, output)
    boxed, theta = hasattr(model, "boxes_"), getattr(model, "theta_", None)
    if as_json:
        held_out = scores and {"method": scores.method, **scores.by_contender}
        size = {"n_boxes": len(model.boxes_), "theta": theta} if boxed else {}
        print_json({**task.summarise(), "model": size | summarise_rules(model.rules_), "held_out": held_out})
    else:
        named = type(model).__name__ + ("" if theta is None else f" with theta {theta:g}")
        told = [*task.describe(), *([f"{named}: {model.boxes_}"] if boxed else [])]
        print(*(line for text in told for line in fill(text)), sep="\n", end="\n\n")
        print(show_rules(model.rules_, SHOWN_RULES if boxed else None), end="\n\n")
        print(
            *(scores.describe() if scores else ["There are too few rows for a held-out score."]), sep="\n", flush=True
        )
    say(f"Saved the model as {output}." if output else "To keep this model, add --output model.granum.")


def _fit_and_score(task: Task, model: Any, update: Callable[[str, float], None]) -> scoring.Scores | None:
    folds = scoring.draw_folds(task)

    def fit(estimator: Any, hidden: Any, doing: str, step: int) -> Any:
        def report(share: float) -> None:
            update(doing, (step + share) / (len(folds) + 1))

        report(0)
        return reporting_to(report, estimator.fit, *task.training(hidden))

    fit(model, None, "Learning", 0)
    if model.rules_ is None:
        update("Extracting rules", 1 / (len(folds) + 1))
        model.rules_ = task.extract_rules(model)
    own, boosted = [], []
    for step, test in enumerate(folds, 1):
        train = np.delete(np.arange(len(task.y)), test)
        fitted = fit(clone(model), test, f"Testing, fold {step} of {len(folds)}", step)
        own.append((fitted.predict if task.numeric else fitted.predict_proba)(task.data.take(test)))
        boosted.append(scoring.boost(task, train, test))
    if not folds:
        return None
    predictions = {"this_model": np.concatenate(own), "gradient_boosting": np.concatenate(boosted)}
    return scoring.score(task, np.concatenate(folds), predictions)
