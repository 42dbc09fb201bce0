"""Fit a model to a task, and test it on rows that it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from granum.evaluation.held_out import HeldOut, answer_rows, fit_rows, predict_held_out
from granum.evaluation.result import GUESSING, THIS_MODEL, Evaluation
from granum.evaluation.splits import N_FOLDS, Split, split_by_time
from granum.evaluation.task import Task
from granum.messages import InputError, TableError, check_number, notice, quote
from granum.models.interface import FittedModel
from granum.models.rules import RuleSet
from granum.runtime import progress_part

MANY_ROWS = 10_000  # From here on, one fold may be test enough:
NARROW = 0.01  # if the deciding score's interval reaches no further than this,
STEADY = 0.05  # and, for a number, so large a fold has the whole table's variance to within this share.
WARMING_ROWS = 500
BASELINES = ("gradient_boosting", "linear_model")


def fit_model(model: Any, task: Task) -> Any:
    """Fit the model to all rows, and return it with its rules, if it is of a kind that has any."""
    fit_rows(model, *task.inputs_of(model), task.given_weights)
    if isinstance(model, FittedModel):
        model.rules_ = task.rules_of(model)  # type: ignore[misc]
    return model


def choose_splits(task: Task, cv: Any = None) -> tuple[list[Split], str]:
    """Return the splits that `cv` or else the task asks for, and their method in words."""
    within = task.grouping
    if cv is not None and not isinstance(cv, Integral):
        from sklearn.model_selection import check_cv

        if task.times is not None:
            raise InputError("time sets the splits, so cv can then only be their number.")
        given = check_cv(cv).split(task.whole.matrix, task.codes, task.whole.groups)
        splits = [Split(np.asarray(train), np.intersect1d(test, task.labelled)) for train, test in given]
        groups = task.whole.groups
        if groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in splits):
            notice(f"The given splits part the groups of {quote(task.group_name)}, so the scores may be too good.")
        return splits, f"{len(splits)} given splits"
    n_folds = N_FOLDS if cv is None else int(check_number(cv, "cv", Integral, min_val=2))
    splits = task.splits if cv is None else task.deal(n_folds)
    if task.times is None:
        return splits, f"{len(splits)}-fold cross-validation{within}"
    splits = split_by_time(task.times, task.labelled, n_folds, splits if within else None) if splits else []
    return splits, f"from the past to what follows in {quote(task.time_name)}{within}"


def cross_validate(
    model: Any, task: Task, cv: Any = None, extract_rules: bool = False, baselines: Sequence[str] = BASELINES
) -> Evaluation:
    """Test fresh copies of a fitted model on the task's splits, beside the baselines.

    The folds' rules are kept if they are the model or, with `extract_rules`, can be drawn from it.
    """
    splits, method = choose_splits(task, cv)
    if not splits:
        return Evaluation(model, task, task.summary)

    def find_rules(fitted: Any, _: Split) -> RuleSet | None:
        if not isinstance(fitted, FittedModel):
            return None
        return task.rules_of(fitted) if extract_rules else fitted.rules_

    def test(some: list[Split]) -> HeldOut:
        return predict_held_out(model, *task.inputs_of(model), task.target, some, task.given_weights, find_rules)

    with progress_part(0, 2):
        first = splits[: 1 if cv is None and task.times is None and len(task.labelled) >= MANY_ROWS else None]
        found = test(first)
        if len(first) < len(splits):
            if _is_enough(Evaluation(model, task, task.summary, "", [first[0].test], {THIS_MODEL: found.answers})):
                splits, method = first, _name_one_fold(task, first[0])
            else:
                found = found.joined(test(splits[1:]))
    with progress_part(1, 2):
        answers = {THIS_MODEL: found.answers, **_test_baselines(_with_guessing(baselines, task), task, splits)}
    folds, fold_rules = [split.test for split in splits], [rules for rules in found.findings if rules is not None]
    later = _test_over_time(model, task) if task.times is None and (cv is None or isinstance(cv, Integral)) else None
    return Evaluation(model, task, task.summary, method, folds, answers, fold_rules=fold_rules, over_time=later)


def validate(model: Any, test: Task, training: Task | None = None) -> Evaluation:
    """Test a fitted model on another table. Given the task that it learned, baselines learn that too."""
    rows = test.labelled
    answers = {THIS_MODEL: answer_rows(model, test.inputs_of(model)[0], test.target)[rows]}
    if training:
        for name in BASELINES:
            rival = fit_rows(_baseline(name), *training.training, training.given_weights)
            answers[name] = answer_rows(rival, test.whole.take(rows), test.target)
    method = f"{len(rows):,} of {test.source or 'another table'}{test.grouping}"
    summary = training.summary if training else replace(test.summary, verb="Tested on")
    return Evaluation(model, training or test, summary, method, [rows], answers, test)


def score_on_sample(model: Any, task: Task, test: NDArray[np.intp]) -> Evaluation:
    """Test a model of a large table on rows that it has not learned. The baselines learn only the task's sample."""
    if not len(test):
        return Evaluation(model, task, task.summary)
    split = Split.testing(test, len(task.codes))
    answers = {THIS_MODEL: answer_rows(model, task.whole.take(test), task.target)}
    method = f"{_name_one_fold(task, split)}; the baselines saw only {len(split.train):,}"
    return Evaluation(model, task, task.summary, method, [test], answers | _test_baselines(BASELINES, task, [split]))


def compare_models(models: Mapping[str, Any], task: Task, cv: Any = None) -> Evaluation:
    """Test these estimators, a decision tree and the baselines on the same splits, with their sizes and times."""
    splits, method = choose_splits(task, cv)
    if not splits:
        raise TableError(f"{task.source or 'The table'} has too few rows to hold some out.")
    if cv is None and task.times is None and len(task.labelled) >= MANY_ROWS:
        trial = _test_baselines(["linear_model"], task, splits[:1])
        if _is_enough(Evaluation(None, task, task.summary, "", [splits[0].test], trial)):
            splits, method = splits[:1], _name_one_fold(task, splits[0])
    contenders = {**models, **{name: _baseline(name) for name in _with_guessing(["decision_tree", *BASELINES], task)}}
    answers, costs = {}, {}
    for number, (name, model) in enumerate(contenders.items()):
        try:
            with progress_part(number, len(contenders)):
                answers[name], sizes, seconds = _time(model, task, splits)
        except InputError as error:  # One learner's limit should not cost the others' results.
            notice(f"{name} is left out: {error}")
        else:
            costs[name] = {"conditions": float(np.mean(sizes)), "seconds": float(np.median(seconds))}
    return Evaluation(None, task, task.summary, method, [split.test for split in splits], answers, costs=costs)


def _name_one_fold(task: Task, split: Split) -> str:
    return f"{len(split.test):,} drawn at random{task.grouping}"


def _with_guessing(baselines: Sequence[str], task: Task) -> list[str]:
    """Over time, even a guess may know only the past."""
    return [*baselines, *[GUESSING] * (task.times is not None)]


def _is_enough(evaluation: Evaluation) -> bool:
    """Tell whether one fold settles the score. A fold that lacks a number's few wild values would only seem to."""
    value, low, high = next(iter(evaluation.estimates.values()))[evaluation.deciding_metric]
    steady = True
    if evaluation.task.target.is_numeric:
        squares = np.square(evaluation.task.y - evaluation.task.y.mean())
        steady = 1.96 * squares.std() <= STEADY * squares.mean() * np.sqrt(len(evaluation.tested))
    return bool(steady and max(value - low, high - value) <= NARROW)


def _test_over_time(model: Any, task: Task) -> Evaluation | None:
    """Shuffled folds let rules on a date see the days around each tested one, which no forecast can."""
    rules = model.rules_ if isinstance(model, FittedModel) else None
    name = next((name for name in (rules.columns if rules else []) if task.whole.encoder[name].kind == "date"), None)
    if name is None:
        return None
    timed = replace(
        task, times=task.whole.matrix[:, task.whole.encoder.positions[name]], time_name=name, subgroups=None
    )
    return cross_validate(model, timed, baselines=()) if choose_splits(timed)[0] else None


def _baseline(name: str) -> Any:
    from granum.evaluation.baselines import BY_NAME  # They are slow to import.

    return BY_NAME[name]()


def _test_baselines(names: Sequence[str], task: Task, splits: Sequence[Split]) -> dict[str, NDArray[np.float64]]:
    answers = {}
    for number, name in enumerate(names):
        with progress_part(number, len(names)):
            answers[name] = predict_held_out(
                _baseline(name), *task.training, task.target, splits, task.given_weights
            ).answers
    return answers


def _time(model: Any, task: Task, splits: Sequence[Split]) -> HeldOut:
    from granum.evaluation.baselines import Baseline

    def count_conditions(fitted: Any, _: Split) -> float:
        if isinstance(fitted, Baseline):
            return fitted.count_conditions()
        return fitted.size_.conditions if isinstance(fitted, FittedModel) else np.nan

    X, y = task.training if isinstance(model, Baseline) else task.inputs_of(model)
    if len(splits) == 1:  # With no other fold to outvote it, compiling would pass for learning.
        fit_rows(clone(model), X, y, None, np.random.default_rng(0).permutation(task.labelled)[:WARMING_ROWS])
    return predict_held_out(model, X, y, task.target, splits, task.given_weights, count_conditions)
