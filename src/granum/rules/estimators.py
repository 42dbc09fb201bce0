"""The rule learner as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from granum.base import TableClassifier, TableEstimator, Training
from granum.messages import TableError, check_number, notice
from granum.models.links import DEFAULT_LINKS
from granum.models.partitions import Corpus
from granum.models.rules import Rule, RuleSet
from granum.models.small_cells import forget_rare_categories, without_rarities
from granum.rules.importance import column_importances
from granum.rules.initial import adopt_rules
from granum.rules.losses import Logistic, Loss, Softmax, Squares
from granum.rules.monotonic import check_directions, read_directions
from granum.rules.outliers import find_range, find_tame
from granum.runtime import count_threads
from granum.tables.encoder import Cells
from granum.tables.positive import find_positive
from granum.tables.targets import Labels, read_labels, read_quantities

if TYPE_CHECKING:
    from granum.models.explanation import Explanation
    from granum.rules.learner import Examples

RANKING_ROWS = 50_000
NUMBER_BUDGET = 60


class _FuzzyRules(TableEstimator):
    stored: ClassVar = {"rules": ("rules_", RuleSet), "importances": ("_importances", np.ndarray | None)}
    _importances: NDArray[np.float64] | None = None

    def __init__(
        self,
        max_conditions: int | str = "auto",
        max_rule_length: int = 3,
        *,
        monotonic_cst: Mapping[str | int, int] | Sequence[int] | None = None,
        initial_rules: RuleSet | str | None = None,
        min_rule_rows: int = 0,
        column_types: Mapping[str | int, str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.max_conditions = max_conditions
        self.max_rule_length = max_rule_length
        self.monotonic_cst = monotonic_cst
        self.initial_rules = initial_rules
        self.min_rule_rows = min_rule_rows
        self.column_types = column_types
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the answers of the printed rules. `X` needs only the columns that they use."""
        cells = self._read(X)
        return self.rules_.predict(cells, n_jobs=self.n_jobs)

    def explain(self, X: Any) -> "Explanation":
        """Tell for each row which rules fired, what they added, and which cells were unknown."""
        cells = self._read(X)
        return self.rules_.explain(cells).naming(X)

    def extract_rules(self, X: Any, y: Any) -> RuleSet:
        """Return `rules_`, with its counts taken on these rows."""
        cells = self._read(X)
        return self.rules_.count(cells, y)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share in how far the learned rules move the scores of the training rows."""
        self._check_fitted()
        if self._importances is None:
            raise AttributeError(
                "This model was saved without feature_importances_. Fit it anew, or use rules_.effects."
            )
        return self._importances

    @property
    def learns_from_partitions(self) -> bool:
        return True

    def fit_partitions(self, corpus: Corpus) -> None:
        from granum.rules.partitions import fit_rules  # Applying a model does not need Numba.

        class_weight = self.get_params().get("class_weight")
        self.rules_: RuleSet = fit_rules(corpus, lambda X, y, whole: self._fit(X, y, None, whole).rules_, class_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any, whole: Any) -> Self:
        raise NotImplementedError

    def _learn(self, training: Training, loss: Loss, whole: Any, favoured: int | None = None) -> Self:
        from granum.rules.learner import Examples  # Applying a model does not need Numba.
        from granum.rules.refitting import refit_encoded

        data, target, y, weights, kept = training
        known, unlabelled = target.is_known(y), None
        if not known.any():
            raise TableError("No row has a label.")
        if target.is_numeric:
            known = find_tame(y, np.arange(len(y)) if isinstance(kept, slice) else kept)
        elif not known.all():
            unlabelled = data.matrix[~known]
        if not known.all():
            data, y, weights = data.take(known), y[known], weights[known]
        found = self._find_rules(Examples(data, target, y, weights, unlabelled), loss, whole)
        found = found if favoured is None else found.signed_at(favoured)
        cells = data.encoder.read(data, found.columns)
        found = forget_rare_categories(found, cells)
        cells = found.encoder.read(cells, found.columns)
        found = found.count_encoded(cells, y, self.n_jobs)
        fewest = check_number(self.min_rule_rows, "min_rule_rows", Integral, min_val=0)
        if fewest and (common := without_rarities(found, cells, y, fewest)) != found:
            notice(f"Rules and categories of fewer than {fewest} rows are dropped from the model (min_rule_rows).")
            common = forget_rare_categories(common, cells, fewest)
            weights, cells = whole.weigh_sample(y) if whole else weights, common.encoder.read(cells, common.columns)
            found = refit_encoded(common, cells, y, weights, loss)
        self.rules_ = found
        self._importances = column_importances(found, cells)
        return self

    def _find_rules(self, examples: "Examples", loss: Loss, whole: Any) -> RuleSet:
        """Return the initial rules in their order, and then the learned ones by importance."""
        from granum.rules.learner import learn_rules
        from granum.rules.refitting import refit_encoded
        from granum.rules.search import Settings

        data, target, y, weights, _ = examples
        directions = read_directions(self.monotonic_cst, data.encoder, target)
        empty = RuleSet((), (0.0,) * len(target.outcomes), target, data.encoder, link=loss.link)
        empty = replace(empty, monotonic_cst=directions, answer_range=find_range(y) if target.is_numeric else None)
        check_directions(start := adopt_rules(self.initial_rules, empty))
        automatic = NUMBER_BUDGET if target.is_numeric else max(24, 10 * len(target.labels))
        budget = automatic if self.max_conditions == "auto" else self.max_conditions
        budget = check_number(budget, "max_conditions", Integral, min_val=int(self.initial_rules is None))
        longest = check_number(self.max_rule_length, "max_rule_length", Integral, min_val=1)
        if len(target.labels) < 2 and y.min() == y.max():
            return replace(empty, base=(float(y[0]),), link=DEFAULT_LINKS[target.kind])
        if not budget:
            weights = whole.weigh_sample(y) if whole else weights
            return refit_encoded(start, data.encoder.read(data, start.columns), y, weights, loss)
        settings = Settings(budget, longest, self._generator(), count_threads(self.n_jobs))
        found = learn_rules(start, examples, loss, settings, whole)
        learned = replace(found, rules=tuple(map(_in_reading_order, found.rules[len(start) :])))
        return replace(
            found, rules=found.rules[: len(start)] + _by_importance(learned, data.encoder.read(data, found.columns))
        )


class FuzzyRuleClassifier(TableClassifier, _FuzzyRules):
    """A handful of fuzzy rules that add up points for classes.

    It takes raw tables: numbers at any scale, text, dates and missing values. The printed rules are the whole model.

    Parameters
    ----------
    max_conditions : int or "auto"
        The most conditions in all rules together; "auto" is 10 for each class, and at least 24. The learner stops
        earlier when more do not pay. Those of `initial_rules` are not counted.
    max_rule_length : int
        The most conditions in one rule.
    monotonic_cst : dict or array-like, optional
        As in scikit-learn: 1 for a column that may only raise the probability of `classes_[1]`, and -1 for one that may
        only lower it, by name or position. It holds exactly, for numbers, dates and ordered categories.
    initial_rules : RuleSet or str, optional
        Rules to start from. Their conditions stay, their points are fitted, and the learner adds rules to them. With
        `max_conditions=0` it adds none, so that cross-validation tests a `refit` of fixed conditions.
    min_rule_rows : int
        A learned rule always has support: 5 to 25 rows by the table's size, unless its class has fewer. To ask for
        more, drop the rules that cover fewer rows, name no category of fewer, and refit the points.
    class_weight : dict or "balanced", optional
        As in scikit-learn. Probabilities then describe the weighted classes.
    unlabelled : label, optional
        The marker of rows without a label, such as -1 or NaN. Labels then spread to those rows, as in `BoxSpreading`,
        and the rules learn from them as far as held-out labels bear that out. Counts and `score` leave them out.
    pos_label : label, optional
        Of two classes, the one that the signed points are for. By default it is the one that plainly
        means a finding, such as 1, "yes" or "malignant"; or else the rarer.
    column_types : dict, optional
        By column name or position: `"number"`, `"date"`, `"time"`, `"category"`, `"ignore"`, or ordered levels.
    random_state : int, RandomState or None
        Seeds the extra rows on a small table and the sample of a large one. The default makes fits repeatable.
    n_jobs : int, optional
        Threads; by default, as joblib's `parallel_config` says, or one for each core.
        The result does not depend on it.

    Attributes
    ----------
    rules_ : RuleSet
        The model. Assign an edited one to predict with it.
    feature_importances_ : ndarray
        For each column, its share in how far the learned rules move the scores of the training rows.
    classes_ : ndarray

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = FuzzyRuleClassifier(max_conditions=8).fit(X, y)
    >>> model.rules_.n_conditions <= 8 and model.score(X, y) > 0.95
    True
    """

    uses_unlabelled_rows: ClassVar[bool] = True

    def __init__(
        self,
        max_conditions: int | str = "auto",
        max_rule_length: int = 3,
        *,
        monotonic_cst: Mapping[str | int, int] | Sequence[int] | None = None,
        initial_rules: RuleSet | str | None = None,
        min_rule_rows: int = 0,
        class_weight: Mapping[Any, float] | str | None = None,
        unlabelled: Any = None,
        pos_label: Any = None,
        column_types: Mapping[str | int, str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        shared: dict[str, Any] = {"column_types": column_types, "random_state": random_state, "n_jobs": n_jobs}
        shared |= {"monotonic_cst": monotonic_cst, "initial_rules": initial_rules}
        super().__init__(max_conditions, max_rule_length, min_rule_rows=min_rule_rows, **shared)
        self.class_weight = class_weight
        self.unlabelled = unlabelled
        self.pos_label = pos_label

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules. Weights are relative: multiplying them all by one number changes nothing."""
        return self._fit(X, y, sample_weight, None)

    def _fit(self, X: Any, y: Any, sample_weight: Any, whole: Any) -> Self:
        training = self._prepare(X, y, self._read_labels, sample_weight, self.class_weight)
        favoured = find_positive(training.target, training.y, self.pos_label)
        if len(training.target.labels) == 2:
            return self._learn(training, Logistic(), whole, favoured)
        return self._learn(training, Softmax(), whole)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return for each row the probability of each of `classes_`."""
        cells = self._read(X)
        return self.rules_.predict_proba(cells, n_jobs=self.n_jobs)

    def extract_rules(self, X: Any, y: Any) -> RuleSet:
        """Return `rules_`, with its counts taken on these rows."""
        labels = self._read_labels(y)
        cells, known = self._read(X), np.flatnonzero(labels.values >= 0)
        if cells.n_rows == len(labels.values):
            cells, labels = cells.take(known), labels.take(known)
        return self.rules_.count(cells, labels)

    def _read_labels(self, y: Any) -> Labels:
        return read_labels(y, self.unlabelled)


class FuzzyRuleRegressor(RegressorMixin, _FuzzyRules):
    """A handful of fuzzy rules that add up to a number.

    Parameters
    ----------
    max_conditions : int or "auto"
        The most conditions in all rules together; "auto" is 60.
    monotonic_cst : dict or array-like, optional
        1 for a column that may only raise the answer, and -1 for one that may only lower it.
    max_rule_length, initial_rules, min_rule_rows, column_types, random_state, n_jobs
        As for `FuzzyRuleClassifier`.

    Attributes
    ----------
    rules_ : RuleSet
        The model, with points in the target's units. Its answers stay inside the training target's range.
    feature_importances_ : ndarray

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> "bmi" in FuzzyRuleRegressor(max_conditions=4).fit(X, y).rules_.columns
    True
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules. Weights are relative: multiplying them all by one number changes nothing."""
        return self._fit(X, y, sample_weight, None)

    def _fit(self, X: Any, y: Any, sample_weight: Any, whole: Any) -> Self:
        return self._learn(self._prepare(X, y, read_quantities, sample_weight), self._loss(), whole)

    def _loss(self) -> Loss:
        return Squares()


def _in_reading_order(rule: Rule) -> Rule:
    """Return the rule with each column's conditions together and a rising one first, so that a band reads as one."""
    columns = [condition.column for condition in rule.conditions]
    ordered = sorted(rule.conditions, key=lambda c: (columns.index(c.column), not c.rises))
    return replace(rule, conditions=tuple(ordered))


def _by_importance(rules: RuleSet, cells: Cells) -> tuple[Rule, ...]:
    """Return the rules in falling order of how much their contribution varies, but those on one column together."""
    cells = cells.take(slice(None, None, cells.n_rows // RANKING_ROWS + 1))
    ranked = sorted(rules, key=lambda rule: -abs(rule.points) * rules.firing(rule, cells).std())
    columns = list(dict.fromkeys(condition.column for rule in ranked for condition in rule.conditions))
    return tuple(sorted(ranked, key=lambda rule: min(columns.index(part.column) for part in rule.conditions)))
