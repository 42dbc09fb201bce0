"""Any classifier, with "I do not know"."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from granum.base import TableEstimator, check_weights, make_generator
from granum.evaluation.held_out import class_probabilities, fit_rows, predict_held_out, read_labels_for
from granum.evaluation.promises import PromiseCheck, decide_in_parts
from granum.evaluation.result import THIS_MODEL, Evaluation
from granum.evaluation.splits import Split, draw_splits
from granum.messages import (
    InputError,
    InputTypeError,
    TableError,
    check_lengths,
    check_number,
    counted,
    quote,
    quote_some,
)
from granum.models.conditions import Values
from granum.models.interface import Answers, FittedModel, Size, probability_columns
from granum.models.rules import RuleSet
from granum.models.thresholds import Promise, Thresholds, find_thresholds
from granum.rules.estimators import FuzzyRuleClassifier
from granum.tables.encoder import Cells, Encoded, Encoder
from granum.tables.groups import find_group_column, read_groups
from granum.tables.positive import find_positive
from granum.tables.table import as_table
from granum.tables.targets import Labels, Target

DEFAULT_COVERAGE = 0.9


@dataclass(repr=False, eq=False)
class Abstaining(ClassifierMixin, MetaEstimatorMixin, FittedModel, BaseEstimator):
    """Wraps a classifier, and sets thresholds on its probabilities for rows that it has not learned.

    `predict` and `predict_proba` are the classifier's own. `decide` and `predict_set` apply the thresholds. What they
    promise holds on average over new rows that are like the training rows.

    Parameters
    ----------
    estimator : classifier, optional
        With `predict_proba` or `decision_function`. By default a `FuzzyRuleClassifier`.
    max_error : float, optional
        `decide` abstains on the least certain rows, so that at most this share of the others is wrong.
    sensitivity : float, optional
        `decide` gives `pos_label` to enough rows to find this share of that class.
    coverage : float, optional
        The share of rows whose set holds their class; by default 0.9. Without `max_error` or `sensitivity`, `decide`
        answers the rows whose set has exactly one class.
    per_class : bool
        Whether the coverage must hold within each class.
    pos_label : label, optional
        The class to screen for. `sensitivity` requires it unless the names leave no doubt, as do 1 and 0, "yes" and
        "no", or "malignant" and "benign".
    cv : int, splitter or "prefit"
        The folds that give the held-out probabilities. With "prefit", the estimator is fitted already, and `fit` must
        be given rows that it has not seen.
    random_state : int, RandomState or None

    Attributes
    ----------
    estimator_
        Fitted to all rows.
    classes_, pos_label_, thresholds_

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = Abstaining(max_error=0.01).fit(X[::2], y[::2])
    >>> None in model.decide(X[1::2]), model.predict_set(X[1::2]).shape
    (True, (284, 2))
    """

    estimator: Any = None
    _: KW_ONLY
    max_error: float | None = None
    sensitivity: float | None = None
    coverage: float | None = None
    per_class: bool = False
    pos_label: Any = None
    cv: Any = 5
    random_state: Any = 0

    stored: ClassVar = {"estimator": ("estimator_", BaseEstimator), "thresholds": ("thresholds_", Thresholds)}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Weights go to the classifier. The thresholds count each row of positive weight once.

        Rows of one group share a fold. `groups` has a value for each row; by default a column is looked for.
        """
        self._check_parameters()
        unfitted = self.unfitted
        labels = read_labels_for(unfitted, y)
        weights = check_weights(sample_weight, len(labels.values))
        usable = np.flatnonzero((labels.values >= 0) & (weights > 0))

        given = None if sample_weight is None else weights
        if self.cv == "prefit":
            check_is_fitted(unfitted)
            probabilities, target = class_probabilities(unfitted, X), Target(labels.target.name, unfitted.classes_)
            check_lengths(len(probabilities), len(weights))
            if ((truth := target.read(labels)[usable]) < 0).any():
                raise TableError(f"y has a class other than the estimator's {quote_some(unfitted.classes_)}.")
            return self.adopt(unfitted, probabilities[usable], Labels(target, truth))

        if self.sensitivity:  # Refuse before the long work.
            self.promise_for(labels)
        if groups is not None:
            check_lengths(len(groups), len(weights))
            groups = read_groups(as_table(np.asarray(groups)[:, None]), 0)
        if isinstance(unfitted, TableEstimator):
            data = unfitted.encode_training(X, labels, guess=groups is None)
            X = data if groups is None else replace(data, groups=groups)
            whole, y, groups = fit_rows(clone(unfitted), X, y, given), labels, X.groups
        else:
            whole, groups = (
                fit_rows(clone(unfitted), X, y, given),
                _find_groups_by_name(X) if groups is None else groups,
            )
            X, y = indexable(X, np.asarray(y).ravel())
        target, splits = Target(labels.target.name, whole.classes_), self._split(X, labels.values, usable, groups)
        truth = target.read(labels)[np.concatenate([split.test for split in splits])]
        return self.adopt(whole, predict_held_out(unfitted, X, y, target, splits, given).answers, Labels(target, truth))

    def promise_for(self, labels: Labels) -> Promise:
        """Return what the parameters promise for these labels, or raise an error if they do not suit them."""
        if labels.target.is_numeric:
            raise InputError("Abstaining is for classes, but the target is taken as numbers. See --task.")
        positive = find_positive(*labels, self.pos_label, required=self.sensitivity is not None)
        return Promise(self.coverage or DEFAULT_COVERAGE, self.per_class, self.max_error, self.sensitivity, positive)

    def adopt(self, fitted: Any, probabilities: Values, truth: Labels) -> Self:
        """Take a fitted classifier, and set the thresholds from its probabilities for held-out rows."""
        thresholds = find_thresholds(probabilities, truth.values, self.promise_for(truth))
        self.estimator_, self.thresholds_ = fitted, thresholds
        if thresholds.confident == np.inf:
            rows = counted(len(probabilities), "held-out row")
            message = f"No threshold meets an error of {self.max_error:g} on {rows}, so no row will be answered."
            warnings.warn(message, stacklevel=3)
        if thresholds.flagging == 0:
            name = quote(self.pos_label_)
            message = f"No threshold is sure to find {self.sensitivity:g} of {name}, so no row will be cleared."
            warnings.warn(message, stacklevel=3)
        return self

    def decide(self, X: Any) -> NDArray[np.object_]:
        """Return each row's class, or None where the model abstains."""
        probabilities = self.predict_proba(X)
        return self._name(self.thresholds_.decide(probabilities))

    def predict_set(self, X: Any) -> NDArray[np.bool_]:
        """Return which of `classes_` are in each row's set. An empty set marks a row that fits no class."""
        probabilities = self.predict_proba(X)
        return self.thresholds_.sets(probabilities)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class, whatever the thresholds."""
        probabilities = self.predict_proba(X)
        if np.isnan(probabilities).any():  # The classifier itself withholds some answers.
            return self._fitted.predict(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Values:
        return class_probabilities(self._fitted, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the classifier's score."""
        return float(self._fitted.score(X, y, sample_weight=sample_weight))

    @available_if(lambda self: hasattr(self.unfitted, "explain"))
    def explain(self, X: Any) -> Any:
        """Return the classifier's explanation."""
        return self._fitted.explain(X)

    @available_if(lambda self: hasattr(self.unfitted, "extract_rules"))
    def extract_rules(self, X: Any, y: Any) -> RuleSet:
        """Return the classifier's rules, which do not abstain."""
        return self._fitted.extract_rules(X, y)

    @property
    def classes_(self) -> NDArray[Any]:
        return self._fitted.classes_

    @property
    def pos_label_(self) -> Any:
        return self.classes_[self.thresholds_.positive]

    @property
    def rules_(self) -> RuleSet | None:
        return self._fitted.rules_ if isinstance(self._fitted, FittedModel) else None

    @rules_.setter
    def rules_(self, rules: RuleSet) -> None:
        self._fitted.rules_ = rules

    @property
    def n_features_in_(self) -> int:
        return int(self._fitted.n_features_in_)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return self._fitted.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.unfitted).input_tags
        return tags

    @property
    def unfitted(self) -> Any:
        """The classifier as it was given, or the default."""
        return FuzzyRuleClassifier() if self.estimator is None else self.estimator

    @property
    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    @property
    def schema_(self) -> Any:
        return self._fitted.schema_

    @property
    def size_(self) -> Size:
        return self._fitted.size_

    def summarise(self) -> list[str]:
        return self._fitted.summarise() if isinstance(self._fitted, FittedModel) else []

    def require_rules(self) -> RuleSet:
        return self._fitted.require_rules() if isinstance(self._fitted, FittedModel) else super().require_rules()

    def class_probabilities(self, X: Any) -> dict[str, Values]:
        return dict(zip(Target("y", self.classes_).labels, self.predict_proba(X).T, strict=True))

    def answer(self, X: Any, *, far_outside: bool = True) -> Answers:
        """Another library's classifier has no training ranges, so its answers lack `far_outside`."""
        return super().answer(X, far_outside=far_outside) if isinstance(self._fitted, FittedModel) else self._answer(X)

    def _range_limits(self) -> Values:
        return self._fitted._range_limits()

    def _name(self, codes: NDArray[Any]) -> NDArray[np.object_]:
        return np.array([*self.classes_.tolist(), None], object)[codes]

    def _answer(self, cells: Cells) -> dict[str, NDArray[Any]]:
        probabilities, labels = self.predict_proba(cells), Target("y", self.classes_).labels
        codes = self.thresholds_.decide(probabilities)
        answers = {"prediction": self._name(codes), "abstained": codes < 0}
        if self.gives_sets:
            sets, of_rows = np.unique(self.thresholds_.sets(probabilities), axis=0, return_inverse=True)
            answers["prediction_set"] = np.array([" | ".join(np.array(labels)[held]) for held in sets], object)[of_rows]
        return answers | probability_columns(dict(zip(labels, probabilities.T, strict=True)))

    def _split(
        self, X: Any, codes: NDArray[Any], usable: NDArray[np.intp], groups: NDArray[np.intp] | None
    ) -> list[Split]:
        """Return splits whose test rows are among the `usable`."""
        if not isinstance(self.cv, Integral):
            from sklearn.model_selection import check_cv

            splits = check_cv(self.cv).split(X.matrix if isinstance(X, Encoded) else X, codes, groups)
            return [Split(train, np.intersect1d(test, usable)) for train, test in splits]
        if not (drawn := draw_splits(X, codes, usable, int(self.cv), make_generator(self.random_state), groups)):
            raise TableError(f"{self.cv} folds need as many different labelled rows (n_samples={len(usable)}).")
        return drawn

    def _check_parameters(self) -> None:
        for name in ("max_error", "sensitivity", "coverage"):
            if (share := getattr(self, name)) is not None:
                check_number(share, name, Real, min_val=0, max_val=1, include_boundaries="neither")
        if isinstance(self.cv, Integral | str) and self.cv != "prefit":
            check_number(self.cv, "cv", Integral, min_val=2)
        if not (hasattr(self.unfitted, "predict_proba") or hasattr(self.unfitted, "decision_function")):
            raise InputTypeError(
                f"Abstaining needs a classifier with probabilities, unlike {type(self.estimator).__name__}."
            )

    @property
    def gives_sets(self) -> bool:
        """Whether the answers include each row's prediction set."""
        return self.coverage is not None or (self.max_error is None and self.sensitivity is None)


def set_thresholds(wrapper: Abstaining, evaluation: Evaluation) -> Evaluation:
    """Return the evaluation with its model in the wrapper, whose thresholds come from its held-out answers."""
    if not evaluation.folds:
        raise InputError("There are too few rows to hold some out, so no threshold can be set.")
    probabilities, truth = evaluation.answers[THIS_MODEL], Labels(evaluation.task.target, evaluation.truth)
    if len(evaluation.model.classes_) != probabilities.shape[1]:
        raise InputError("Abstaining needs a model that answers with the table's classes, and with no others.")
    wrapper.adopt(evaluation.model, probabilities, truth)
    decided, sets = decide_in_parts(wrapper.promise_for(truth), probabilities, truth.values, evaluation.groups)
    check = PromiseCheck.tally(
        wrapper.thresholds_, decided, sets if wrapper.gives_sets else None, truth.values, evaluation.weights
    )
    return replace(evaluation, model=wrapper, promise=check)


def apply_thresholds(wrapper: Abstaining, evaluation: Evaluation) -> Evaluation:
    """Return the evaluation of a fitted wrapper's classifier on another table, with what the thresholds do there."""
    thresholds, probabilities = wrapper.thresholds_, evaluation.answers[THIS_MODEL]
    sets = thresholds.sets(probabilities) if wrapper.gives_sets else None
    check = PromiseCheck.tally(thresholds, thresholds.decide(probabilities), sets, evaluation.truth, evaluation.weights)
    return replace(evaluation, model=wrapper, promise=check)


def _find_groups_by_name(X: Any) -> NDArray[np.intp] | None:
    """Another library's classifier may take cells that granum would refuse, so the other columns are not read."""
    if not is_into_dataframe(X):
        return None
    table = as_table(X)
    position = find_group_column(table, Encoded(Encoder(()), np.empty((len(table), 0))))
    return None if position is None else read_groups(table, position)
