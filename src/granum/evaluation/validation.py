"""Fit a model to a task, and test it on rows that it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.evaluation.held_out import HeldOut, answer_rows, predict_held_out
from granum.evaluation.result import THIS_MODEL, Evaluation
from granum.evaluation.splits import N_FOLDS, Split
from granum.evaluation.task import Task
from granum.messages import InputError, TableError, notice
from granum.models.interface import FittedModel
from granum.models.rules import RuleSet
from granum.runtime import progress_part

MANY_ROWS = 10_000  # From here on, one fold is test enough.
WARMING_ROWS = 500


def fit_model(model: Any, task: Task) -> Any:
    """Fit the model to all rows, and return it with its rules."""
    model.fit(task.whole, task.labels)
    model.rules_ = task.rules_of(model)
    return model


def cross_validate(model: Any, task: Task, every_fold: bool = False, keep_rules: bool = False) -> Evaluation:
    """Test fresh copies of a fitted model on the task's folds, beside the baselines."""
    splits = _draw_splits(task, every_fold)
    if not splits:
        return Evaluation(model, task, task.summary)

    def find_rules(fitted: Any, _: Split) -> RuleSet | None:
        return task.rules_of(fitted) if keep_rules else None

    with progress_part(0, 2):
        found = predict_held_out(model, task.whole, task.labels, task.target, splits, inspect=find_rules)
    with progress_part(1, 2):
        return replace(_beside_baselines(model, task, splits, found.answers), fold_rules=found.findings)


def score_on_sample(model: Any, task: Task, test: NDArray[np.intp]) -> Evaluation:
    """Test a model of a large table on rows that it has not learned. The baselines learn only the task's sample."""
    if not len(test):
        return Evaluation(model, task, task.summary)
    split = Split.testing(test, len(task.codes))
    found = _beside_baselines(model, task, [split], answer_rows(model, task.whole.take(test), task.target))
    return replace(found, method=f"{found.method}; boosting saw only {len(split.train):,}")


def compare(models: Mapping[str, Any], task: Task) -> Evaluation:
    """Test these estimators, a decision tree and the baselines on the same folds, with their sizes and times."""
    from granum.evaluation.baselines import DecisionTree, GradientBoosting

    if not (splits := _draw_splits(task, False)):
        raise TableError("The table has too few rows to hold some out.")
    contenders = {**models, "decision_tree": DecisionTree(), "gradient_boosting": GradientBoosting()}
    answers, costs = {}, {}
    for number, (name, model) in enumerate(contenders.items()):
        try:
            with progress_part(number, len(contenders)):
                answers[name], sizes, seconds = _time(model, task, splits)
        except InputError as error:  # One learner's limit should not cost the others' results.
            notice(f"{name} is left out: {error}")
        else:
            costs[name] = {"conditions": float(np.mean(sizes)), "seconds": float(np.median(seconds))}
    return Evaluation(None, task, task.summary, _name_method(task, splits), splits, answers, costs=costs)


def _time(model: Any, task: Task, splits: Sequence[Split]) -> HeldOut:
    def count_conditions(fitted: Any, _: Split) -> int:
        return fitted.size_.conditions if isinstance(fitted, FittedModel) else fitted.count_conditions()

    if len(splits) == 1:  # With no other fold to outvote it, compiling would pass for learning.
        some = np.random.default_rng(0).permutation(task.labelled)[:WARMING_ROWS]
        predict_held_out(model, task.whole, task.labels, task.target, [Split(some, some)])
    return predict_held_out(model, task.whole, task.labels, task.target, splits, inspect=count_conditions)


def _draw_splits(task: Task, every_fold: bool) -> list[Split]:
    return task.splits if every_fold or len(task.labelled) < MANY_ROWS else task.splits[:1]


def _beside_baselines(model: Any, task: Task, splits: Sequence[Split], answers: NDArray[np.float64]) -> Evaluation:
    from granum.evaluation.baselines import GradientBoosting

    boosted = predict_held_out(GradientBoosting(), task.whole, task.labels, task.target, splits).answers
    by_model = {THIS_MODEL: answers, "gradient_boosting": boosted}
    return Evaluation(model, task, task.summary, _name_method(task, splits), splits, by_model)


def _name_method(task: Task, splits: Sequence[Split]) -> str:
    return f"{N_FOLDS}-fold cross-validation" if len(splits) > 1 else f"{len(splits[0].test):,} drawn at random"
