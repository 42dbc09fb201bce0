"""`granum.evaluate` and `granum.compare`, which take any estimator and a table as it is."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone, is_classifier, is_regressor

from granum.evaluation.abstention import Abstaining, apply_thresholds, set_thresholds
from granum.evaluation.held_out import read_labels_for
from granum.evaluation.result import AT_MOST, Evaluation
from granum.evaluation.setting import build_task, build_test
from granum.evaluation.splits import N_FOLDS
from granum.evaluation.task import Task, TaskOptions
from granum.evaluation.validation import choose_splits, compare_models, cross_validate, fit_model, validate
from granum.messages import InputError, TableError, check_lengths, quote
from granum.models.interface import FittedModel, HasSchema
from granum.rules.estimators import FuzzyRuleClassifier, FuzzyRuleRegressor
from granum.tables.encoder import find_columns
from granum.tables.table import Table, as_table
from granum.tables.targets import Labels, Target, read_labels, read_quantities
from granum.tables.words import tidy

SIZES = (1, 2, 4, 6, 8, 12, 16, 24, 36)


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    test: Any = None,
    cv: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    pos_label: Any = None,
) -> Evaluation:
    """Score a classifier or regressor on rows that it has not learned, beside boosting and a linear model.

    Each of `groups`, `time`, `sample_weight` and `by` is the name of a column of `X`, or a value for each row.

    Parameters
    ----------
    estimator
        Any of granum's or scikit-learn's, of which copies are fitted. A `RuleSet`, a `FuzzySystem` or a
        `FrozenEstimator` is tested on all rows as it is.
    groups : name, array or False, optional
        Rows of one group, such as a patient, share a fold. By default such a column is looked for; False uses none.
    time : name or array, optional
        Train on the past, and test on what follows.
    test : (X, y) or table, optional
        Learn from all of `X`, and test on these rows. A single table must hold the target's column.
    cv : int, splitter or "prefit", optional
        By default five stratified folds. With "prefit", a fitted estimator is tested on all rows as it is.
    sample_weight : name or array, optional
        Weighs both the fit and the scores.
    by : name or array, optional
        Also score the tested rows within each of its values.
    pos_label : label, optional
        Of two classes, the one that sensitivity and calibration refer to.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> scores = evaluate(FuzzyRuleClassifier(4), X, y).scores
    >>> scores.filter(model="this_model", metric="auc")["low"].item() > 0.95
    True
    """
    from sklearn.frozen import FrozenEstimator

    options = TaskOptions("", None, {}, groups, time, sample_weight, by, pos_label)
    if isinstance(estimator, FrozenEstimator):
        estimator, cv = estimator.estimator, "prefit"
    if (isinstance(cv, str) and cv == "prefit") or not hasattr(estimator, "fit"):
        if test is not None or time is not None:
            raise InputError("A fitted model is tested on X as it is, so it takes neither test nor time.")
        return evaluate_fitted(estimator, _read_test(estimator, X, y, options, None))
    wrapper = clone(estimator) if isinstance(estimator, Abstaining) else None
    model = clone(wrapper.unfitted if wrapper else estimator)
    options = options._replace(positive=getattr(estimator, "pos_label", None) if pos_label is None else pos_label)
    task = _read_task(model, X, y, options if test is None else options._replace(by=None))
    if test is not None:
        X_test, y_test = test if isinstance(test, tuple | list) else (test, task.target.name)
        if not isinstance(sample_weight, str):
            options = options._replace(weight=None)
        test = _read_test(model, X_test, y_test, options, task)
    check_holding_out(task, test)
    if test is None and isinstance(cv, Integral | None) and not choose_splits(task, cv)[0]:
        raise TableError("The table has too few rows, or groups, to hold some out.")
    return assess(fit_model(model, task), task, wrapper, test, cv, extract_rules=False)


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    sizes: Iterable[int] = (),
    groups: Any = None,
    time: Any = None,
    cv: Any = None,
    sample_weight: Any = None,
) -> Evaluation:
    """Score several estimators, given by name, on the same folds, with their sizes and times.

    With `sizes`, the first estimator is tried with each of those as its `max_conditions`. The other parameters are
    those of `evaluate`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> found = compare({"rules": FuzzyRuleClassifier()}, *load_iris(return_X_y=True), sizes=[2, 6])
    >>> list(found.costs)[:2]
    ['at most 2', 'at most 6']
    """
    if not estimators:
        raise InputError("compare needs a dict of at least one estimator.")
    estimators = {
        name: model.unfitted if isinstance(model, Abstaining) else model for name, model in estimators.items()
    }
    first = next(iter(estimators.values()))
    task = _read_task(first, X, y, TaskOptions("", None, {}, groups, time, sample_weight))
    return compare_models(at_sizes(first, sizes) or estimators, task, cv)


def at_sizes(estimator: FuzzyRuleClassifier | FuzzyRuleRegressor, sizes: Iterable[int]) -> dict[str, Any]:
    """Return, by name, a copy of the estimator for each limit on its conditions."""
    return {f"{AT_MOST}{size}": clone(estimator).set_params(max_conditions=size) for size in sorted(sizes)}


def check_holding_out(task: Task, test: Task | None) -> None:
    """Refuse, before the long work, a test that cannot be made."""
    if task.times is not None and test is not None:
        raise InputError("A table to test on and a column of times are two ways to hold rows out. Give one.")
    if task.times is not None and not choose_splits(task)[0]:
        raise TableError(f"Column {quote(task.time_name)} has too few different times to tell past from future.")


def assess(
    model: Any, task: Task, wrapper: Abstaining | None, test: Task | None, cv: Any, extract_rules: bool
) -> Evaluation:
    """Test a model that is fitted to the task: by cross-validation, or on another table.

    The `wrapper`, if any, takes the model in, with thresholds from the task's held-out answers.
    """
    if wrapper is None:
        return cross_validate(model, task, cv, extract_rules) if test is None else validate(model, test, task)
    if test is None:
        return set_thresholds(wrapper, cross_validate(model, task, N_FOLDS if cv is None else cv, extract_rules))
    set_thresholds(wrapper, cross_validate(model, task, N_FOLDS if cv is None else cv, baselines=()))
    return apply_thresholds(wrapper, validate(model, test, task))


def evaluate_fitted(model: Any, test: Task) -> Evaluation:
    """Test a fitted model, which may be one that abstains, on a table that it has not learned."""
    if isinstance(model, Abstaining):
        return apply_thresholds(model, validate(model.estimator_, test))
    return validate(model, test)


def _read_task(estimator: Any, X: Any, y: Any, options: TaskOptions) -> Task:
    if not (is_classifier(estimator) or is_regressor(estimator)):
        raise InputError(f"A {type(estimator).__name__} is no classifier or regressor, so it has no held-out score.")
    table, X, y = _split_off_target(X, y)
    labels = read_quantities(y) if is_regressor(estimator) else read_labels_for(estimator, y)
    check_lengths(len(table), len(labels.values))
    stated = estimator.column_types if isinstance(estimator, FittedModel) else None  # type: ignore[attr-defined]
    task = build_task(table, labels, options._replace(column_types=stated or {}))
    return replace(task, raw=(_without_roles(table, X, options), np.asarray(y).ravel()))


def _read_test(model: Any, X: Any, y: Any, options: TaskOptions, training: Task | None) -> Task:
    """Read a table as the training task was read or, without one, as the fitted model reads."""
    table, X, y = _split_off_target(X, y)
    inner = model.estimator_ if isinstance(model, Abstaining) else model
    found = read_quantities(y) if _predicts_numbers(inner, training) else read_labels(y, np.nan)
    check_lengths(len(table), len(found.values))
    if training:
        schema: HasSchema = training.schema
    elif isinstance(inner, FittedModel):
        schema = inner.schema_
    else:
        target = found.target if found.target.is_numeric else Target(found.target.name, np.asarray(inner.classes_))
        task = build_task(table, Labels(target, target.read_among_classes(found)), options)
        return replace(task, raw=(_without_roles(table, X, options), None))
    return replace(build_test(table, found, schema, options, training), raw=(_without_roles(table, X, options), None))


def _predicts_numbers(model: Any, training: Task | None) -> bool:
    if training or isinstance(model, FittedModel):
        return (training.target if training else model.schema_.target).is_numeric
    return is_regressor(model)


def _split_off_target(X: Any, y: Any) -> tuple[Table, Any, Any]:
    """Return the inputs as a table and as given, and the target. `y` may name a column of `X`."""
    table = as_table(X.toarray() if issparse(X) else X)
    if not isinstance(y, str):
        return table, X, y
    if not table.named:
        raise InputError(f"The table has no names, so give the target {quote(y)} beside it, as (X, y).")
    (position,) = find_columns(table, [tidy(y)])
    rest = table.drop(position)
    return rest, rest.data.to_native(), table.data[:, position].to_native()


def _without_roles(table: Table, X: Any, options: TaskOptions) -> Any:
    """Return the inputs for another library's estimator, to which a column of groups or weights would be a feature."""
    for name in (options.group, options.weight):
        if isinstance(name, str):
            table = table.drop(*find_columns(table, [tidy(name)]))
            X = table.data.to_native()
    return X
