"""`granum fit`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from granum.cli import large, scoring
from granum.cli.caution import Caution
from granum.cli.console import progress, reporting_to
from granum.cli.outcome import FitResult, OutputOptions
from granum.cli.settings import ModelOptions, make_model
from granum.cli.task import Task, set_task
from granum.messages import InputError
from granum.registry import estimator_class, find_model
from granum.storage.model_file import load
from granum.tables import words
from granum.tables.sampling import spot_row_numbers
from granum.tables.source import Source


def run_fit(
    source: Source,
    target: str | None,
    wanted_task: str | None,
    learning: ModelOptions,
    caution: Caution,
    delivery: OutputOptions,
    scheduler: str | None,
) -> None:
    delivery.check(source.path)
    caution.check()
    if target is None:
        raise InputError("Name the column to predict with --target.")
    classifier, parameters = find_model(learning.model, "classifier"), learning.parameters()

    def model_for(task: Task) -> Any:
        caution.check(task)
        marker = {"unlabelled": np.nan} if len(task.whole) > len(task.y) else {}
        name = find_model(learning.model, "regressor") if task.numeric else classifier
        return make_model(name, marker | delivery.parameters(name) | parameters, task.target)

    column_types, every_fold = learning.column_types(), bool(delivery.report) or caution.wanted
    if scheduler:
        from granum.cli import remote

        with remote.connected(scheduler, source) as (cluster, frame):
            model = model_for(remote.guess_task(cluster, frame, source, target, wanted_task))
            outcome = remote.fit_on_cluster(model, cluster, frame, source, target, column_types)
    elif not (outcome := _fit_in_batches(source, target, wanted_task, column_types, classifier, model_for)):
        table = source.open([target, *column_types])
        task = set_task(table, target, wanted_task, column_types, estimator_class(classifier).uses_unlabelled_rows)
        outcome = fit_and_score(task, model_for(task), every_fold, bool(delivery.report))
    delivery.deliver(caution.apply(outcome))


def run_update(path: Path, source: Source, target: str | None, delivery: OutputOptions) -> None:
    delivery = delivery._replace(output=delivery.output or path)
    delivery.check(source.path)
    model = load(path)
    if not model.learns_in_batches:
        raise InputError(f"{path.name} holds a {type(model).__name__}, which cannot go on learning. Fit it anew.")
    census, accuracy = large.update_model(model, source, target and words.tidy(target))
    scores = scoring.Scores("each batch, before it was learned", {"this_model": {"accuracy": accuracy}})
    delivery.deliver(FitResult(model, census, scores, None))


def fit_and_score(task: Task, model: Any, every_fold: bool, with_fold_rules: bool) -> FitResult:
    folds, own, boosted, fold_rules = scoring.draw_folds(task, every_fold), [], [], []
    with progress() as update:

        def fit(estimator: Any, hidden: Any, doing: str, step: int) -> Any:
            def tell(share: float) -> None:
                update(doing, (step + share) / (len(folds) + 1))

            tell(0)
            return reporting_to(tell, estimator.fit, *task.training(hidden))

        fit(model, None, "Learning", 0)
        if model.rules_ is None:
            update("Extracting rules", 1 / (len(folds) + 1))
            model.rules_ = task.extract_rules(model)
        for step, test in enumerate(folds, 1):
            fitted = fit(clone(model), test, f"Testing, fold {step} of {len(folds)}", step)
            own.append(scoring.answer_rows(fitted, task, test))
            boosted.append(scoring.boost(task, np.delete(np.arange(len(task.y)), test), test)[0])
            if with_fold_rules:
                fold_rules.append(task.extract_rules(fitted) if fitted.rules_ is None else fitted.rules_)
    if not folds:
        return FitResult(model, task.census, None, task)
    predictions = {"this_model": np.concatenate(own), "gradient_boosting": np.concatenate(boosted)}
    return FitResult(model, task.census, scoring.score(task, np.concatenate(folds), predictions), task, fold_rules)


def _fit_in_batches(
    source: Source,
    target: str,
    wanted_task: str | None,
    column_types: dict[str, str],
    classifier: str,
    model_for: Callable[[Task], Any],
) -> Any:
    """The outcome or, if the table is small enough or the model cannot, None."""
    if not estimator_class(classifier).learns_in_batches or large.is_small(source.path):
        return None
    expected = [target, *column_types]
    sample, head, n_rows = large.draw_sample(source.batches(expected), words.tidy(target))
    if n_rows * len(sample.names) <= large.MAX_CELLS:
        return None
    counter = {} if words.find([words.tidy(target)], head.names) == [0] else spot_row_numbers(head, column_types)
    task = set_task(sample, target, wanted_task, counter | column_types)
    return large.fit_in_batches(model_for(task), task, sample, source.batches(expected), n_rows)
