"""`granum fit`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from granum.cli import large, scoring
from granum.cli.census import Census
from granum.cli.console import check_output, print_json, progress, reporting_to, say
from granum.cli.inspect import summarise_rules
from granum.cli.settings import Learning, make_model
from granum.cli.source import Source
from granum.cli.task import Task, set_task
from granum.models.text import fill, show_rules
from granum.registry import SEMI_SUPERVISED, estimator_class, find_model
from granum.storage.model_file import load, save
from granum.tables import words
from granum.tables.sampling import spot_row_numbers

LONG = 100  # Conditions.
SHOWN_RULES = 8  # Of a box model's, which may have hundreds.


def run_fit(
    source: Source,
    target: str | None,
    wanted_task: str | None,
    learning: Learning,
    output: Path | None,
    as_json: bool,
    scheduler: str | None,
) -> None:
    check_output(output, source.path)
    if target is None:
        raise ValueError("Name the column to predict with --target.")
    classifier = find_model(learning.model, "classifier")
    parameters, column_types = learning.parameters(), learning.column_types()
    expected = [target, *column_types]

    def model_for(task: Task) -> Any:
        marker = {"unlabelled": np.nan} if len(task.whole) > len(task.y) else {}
        name = find_model(learning.model, "regressor") if task.numeric else classifier
        return make_model(name, marker | parameters, task.target)

    if scheduler:
        from granum.cli import remote

        with remote.connected(scheduler, source) as (cluster, frame):
            model = model_for(remote.guess_task(cluster, frame, source, target, wanted_task))
            return report(
                model, *remote.fit_on_cluster(model, cluster, frame, source, target, column_types), output, as_json
            )
    if hasattr(estimator_class(classifier), "partial_fit") and not large.is_small(source.path):
        sample, head, n_rows = large.draw_sample(source.batches(expected), words.tidy(target))
        if n_rows * len(sample.names) > large.MOST_CELLS:
            counter = (
                {} if words.find([words.tidy(target)], head.names) == [0] else spot_row_numbers(head, column_types)
            )
            model = model_for(task := set_task(sample, target, wanted_task, counter | column_types))
            return report(
                model, *large.fit_in_batches(model, task, sample, source.batches(expected), n_rows), output, as_json
            )
    task = set_task(source.open(expected), target, wanted_task, column_types, classifier in SEMI_SUPERVISED)
    return fit_and_report(task, model_for(task), output, as_json)


def run_update(path: Path, source: Source, target: str | None, output: Path | None, as_json: bool) -> None:
    check_output(output := output or path, source.path)
    model = load(path)
    if not hasattr(model, "partial_fit"):
        raise ValueError(f"{path.name} holds a {type(model).__name__}, which cannot go on learning. Fit it anew.")
    census, accuracy = large.update_model(model, source, target and words.tidy(target))
    report(
        model,
        census,
        scoring.Scores("each batch, before it was learned", {"this_model": {"accuracy": accuracy}}),
        output,
        as_json,
    )


def fit_and_report(task: Task, model: Any, output: Path | None, as_json: bool) -> None:
    with progress() as update:
        scores = _fit_and_score(task, model, update)
    report(model, task.census, scores, output, as_json)


def report(model: Any, census: Census, scores: scoring.Scores | None, output: Path | None, as_json: bool) -> None:
    if output:
        save(model, output)
    boxes, theta = getattr(model, "boxes_", None), getattr(model, "theta_", None)
    if as_json:
        held_out = scores and {"method": scores.method, **scores.by_contender}
        size = {"n_boxes": len(boxes), "theta": theta} if boxes else {}
        print_json({**census.summarise(), "model": size | summarise_rules(model.rules_), "held_out": held_out})
    else:
        named = type(model).__name__ + ("" if theta is None else f" with theta {theta:g}")
        told = [*census.describe(), *([f"{named}: {boxes}"] if boxes else [])]
        told += model.summarise() if hasattr(model, "summarise") else []
        print(*(line for text in told for line in fill(text)), sep="\n", end="\n\n")
        print(
            show_rules(
                model.rules_,
                SHOWN_RULES
                if model.rules_.decision == "best" or (model.rules_.agreement and model.rules_.n_conditions > LONG)
                else None,
            ),
            end="\n\n",
        )
        print(
            *(scores.describe() if scores else ["There are too few rows for a held-out score."]), sep="\n", flush=True
        )
    say(f"Saved the model as {output}." if output else "To keep this model, add --output model.granum.")


def _fit_and_score(task: Task, model: Any, update: Callable[[str, float], None]) -> scoring.Scores | None:
    folds = scoring.draw_folds(task)

    def fit(estimator: Any, hidden: Any, doing: str, step: int) -> Any:
        def tell(share: float) -> None:
            update(doing, (step + share) / (len(folds) + 1))

        tell(0)
        return reporting_to(tell, estimator.fit, *task.training(hidden))

    fit(model, None, "Learning", 0)
    if model.rules_ is None:
        update("Extracting rules", 1 / (len(folds) + 1))
        model.rules_ = task.extract_rules(model)
    own, boosted = [], []
    for step, test in enumerate(folds, 1):
        train = np.delete(np.arange(len(task.y)), test)
        fitted = fit(clone(model), test, f"Testing, fold {step} of {len(folds)}", step)
        own.append(scoring.answer_rows(fitted, task, test))
        boosted.append(scoring.boost(task, train, test))
    if not folds:
        return None
    predictions = {"this_model": np.concatenate(own), "gradient_boosting": np.concatenate(boosted)}
    return scoring.score(task, np.concatenate(folds), predictions)
