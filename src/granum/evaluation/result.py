"""`Evaluation`: what testing a model found, as data. The terminal, JSON and the report only show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from granum.evaluation.dataset_summary import DatasetSummary
from granum.evaluation.promises import PromiseCheck
from granum.evaluation.stability import count_returns, estimate_points
from granum.evaluation.task import Task
from granum.intervals import Estimate, Floats, Statistic
from granum.models.aggregation import SUM
from granum.models.interface import FittedModel, as_series, probability_columns
from granum.models.rules import RuleSet
from granum.models.small_cells import MIN_ROWS

THIS_MODEL, GUESSING, AT_MOST = "this_model", "always_guessing", "at most "
DECIDING = {"classes": "auc", "numbers": "r2"}  # By `Target.kind`: the score by which models are compared.
# Folds share most of their training rows, so their errors are correlated, and the rows alone show too little variance.
# The first factor is from simulation. The second is the limit where neither model has found anything.
FOLD_INFLATION, DIFFERENCE_INFLATION = 1.25, 2.0
INTERVAL = {"value": pl.Float64, "low": pl.Float64, "high": pl.Float64}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model's answers for rows that it had not learned, beside those of the baselines.

    `str()` gives a short table and a verdict, and `to_html` the whole report.

    Attributes
    ----------
    scores : polars frame
        `model`, `metric`, `value`, and the 95% interval from `low` to `high`, with this model first.
    predictions : polars frame
        This model's answer for each tested `row`, with its `fold` and the `truth`.
    differences : polars frame
        This model's paired lead over each other `model`, and the `verdict` that follows.
    subgroups, rules, decision_curve : polars frame or None
        The scores within each value of `by`; each rule's returns and interval; and each model's net benefit.
    over_time : Evaluation or None
        Where the rules use a date and the folds were shuffled, the same test from the past to what follows.
    model
        The model, fitted to all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from granum import FuzzyRuleRegressor, evaluate
    >>> found = evaluate(FuzzyRuleRegressor(4), *load_diabetes(return_X_y=True))
    >>> found.scores["metric"][:3].to_list(), found.predictions.height
    (['rmse', 'r2', 'mae'], 442)
    """

    model: Any
    task: Task  # What the model learned from, or a sample of that.
    summary: DatasetSummary
    method: str = ""
    folds: Sequence[NDArray[np.intp]] = ()  # The tested rows. There are none if the rows are too few.
    answers: Mapping[str, Floats] = field(default_factory=dict)  # By model, for those rows in turn.
    outside: Task | None = None  # The table of the tested rows, if it is not the task's.
    fold_rules: Sequence[RuleSet] = ()
    costs: Mapping[str, dict[str, float]] = field(default_factory=dict)  # By model: its conditions and seconds.
    promise: PromiseCheck | None = None
    over_time: "Evaluation | None" = None

    @property
    def test(self) -> Task:
        return self.outside or self.task

    @cached_property
    def tested(self) -> NDArray[np.intp]:
        return np.concatenate(self.folds)

    @property
    def truth(self) -> NDArray[Any]:
        return self.test.codes[self.tested]

    @property
    def weights(self) -> Floats:
        return self.test.weights[self.tested]

    @property
    def notices(self) -> Sequence[Warning]:
        return self.task.notices

    @property
    def positive(self) -> int | None:
        """The position of the class that sensitivity and calibration refer to, if there are two classes."""
        if len(self.task.target.labels) != 2:
            return None
        return self.promise.thresholds.positive if self.promise else self.task.positive

    @property
    def deciding_metric(self) -> str:
        return DECIDING[self.task.target.kind]

    @property
    def subject(self) -> str:
        """The model that the others are set against: the first or, of several sizes, the smallest that will do."""
        return self.smallest_adequate or next(iter(self.answers))

    @cached_property
    def estimates(self) -> dict[str, dict[str, Estimate]]:
        """Each model's scores by name. One that the rows do not define is NaN."""
        return {
            model: {metric: self._estimate(statistic) for metric, statistic in found.items()}
            for model, found in self._statistics.items()
        }

    @property
    def scores(self) -> pl.DataFrame:
        lines = [(model, metric, *found[metric]) for model, found in self.estimates.items() for metric in found]
        return _frame(lines, {"model": pl.String, "metric": pl.String, **INTERVAL})

    @property
    def predictions(self) -> pl.DataFrame:
        target, answers = self.task.target, self.answers[self.subject]
        numbers = np.repeat(np.arange(len(self.folds)), list(map(len, self.folds)))
        columns = {
            "row": self.tested if self.test.rows is None else self.test.rows[self.tested],
            "fold": numbers,
            "truth": self.truth,
            "prediction": answers,
        }
        if not target.is_numeric:
            classes = np.array([*np.asarray(target.classes).tolist(), None])
            chosen = np.where(np.isnan(answers[:, 0]), -1, answers.argmax(axis=1))
            columns |= {
                "truth": classes[self.truth],
                "prediction": classes[self.promise.decided if self.promise else chosen],
            }
            columns |= probability_columns(dict(zip(target.labels, answers.T, strict=True)))
        return pl.DataFrame(as_series(columns)).sort("row", "fold")

    @property
    def differences(self) -> pl.DataFrame:
        first = self.subject
        others = [name for name in self._statistics if name != first and name not in self.sizes]
        lines = [(other, self.deciding_metric, *self.lead(first, other)) for other in others]
        verdict = pl.when(pl.col("low") > 0).then(pl.lit("better")).when(pl.col("high") < 0).then(pl.lit("worse"))
        frame = _frame(lines, {"model": pl.String, "metric": pl.String, **INTERVAL}).drop_nulls()
        return frame.with_columns(verdict=verdict.otherwise(pl.lit("level")))

    @property
    def sizes(self) -> list[str]:
        """The names of the models that differ only in their limit on conditions, from the smallest up."""
        return [name for name in self.costs if name.startswith(AT_MOST)]

    @property
    def smallest_adequate(self) -> str | None:
        """Of those, the first that is within one standard error of the best, by their paired difference."""
        best = max(
            self.sizes, key=lambda name: np.nan_to_num(self.estimates[name][self.deciding_metric].value), default=""
        )
        leads = {name: self.lead(best, name) for name in self.sizes}
        return next((name for name, lead in leads.items() if lead.value <= (lead.high - lead.value) / 2), None)

    def lead(self, model: str, other: str) -> Estimate:
        """Return the paired difference between two models in the deciding score."""
        one, another = (self._statistics[name][self.deciding_metric] for name in (model, other))
        return one.minus(another).estimate(self.groups, DIFFERENCE_INFLATION if len(self.folds) > 1 else 1)

    @cached_property
    def subgroups(self) -> pl.DataFrame | None:
        """A cell of under five rows is suppressed, and so are the scores of one with under five of a class."""
        from granum.evaluation.scores import SCORERS, describe_rows

        if self.test.subgroups is None or not self.folds:
            return None
        lines: list[tuple[Any, ...]] = []
        for name, rows in self.test.subgroups.cells(self.tested).items():
            scored, size = self._scored(self.subject).take(rows), int(rows.sum())
            if size < MIN_ROWS or not scored.weights.any():
                lines.append((name, *[None] * 5))
                continue
            found = describe_rows(scored)
            if self.positive is not None and np.bincount(scored.truth, minlength=2).min() < MIN_ROWS:
                del found["observed"]
            else:
                found |= SCORERS[self.task.target.kind](scored)
            lines += [(name, size, key, *self._estimate(statistic, rows)) for key, statistic in found.items()]
        return _frame(lines, {"subgroup": pl.String, "rows": pl.Int64, "metric": pl.String, **INTERVAL})

    @cached_property
    def rules(self) -> pl.DataFrame | None:
        """`folds` counts those with a rule on the same columns. Only rules that are the model have an interval."""
        if not isinstance(self.model, FittedModel) or (rules := self.model.rules_) is None:
            return None
        returns = count_returns(rules, self.fold_rules) if self.fold_rules else [None] * len(rules)
        exact = rules.agreement is None and rules.decision is SUM and self.outside is not self.task
        ends = [found[1:] for found in estimate_points(rules, self.task)] if exact else [(None, None)] * len(rules)
        lines = [(count, *interval) for count, interval in zip(returns, ends, strict=True)]
        return rules.to_frame().hstack(_frame(lines, {"folds": pl.Int64, "low": pl.Float64, "high": pl.Float64}))

    @property
    def decision_curve(self) -> pl.DataFrame | None:
        """The net benefit of each model, and of treating all, at each `threshold`. Treating none has 0."""
        from granum.evaluation.scores import CURVE_THRESHOLDS, net_benefit

        if (positive := self.positive) is None or not self.folds:
            return None
        risks = {model: self._scored(model).answers[:, positive] for model in self.answers}
        events, weights = self.truth == positive, self.weights
        curves = {
            name: net_benefit(events, values, weights)
            for name, values in (risks | {"treat_all": 0 * weights + 1}).items()
        }
        return pl.DataFrame({"threshold": CURVE_THRESHOLDS, **curves})

    def to_dict(self) -> dict[str, Any]:
        """Return the keys that `--json` has for an evaluation."""
        if not self.folds:
            return {"held_out": None}
        values: dict[str, Any] = {model: dict(self.costs.get(model, {})) for model in self.estimates}
        intervals: dict[str, Any] = {model: {} for model in self.estimates}
        for model, metric, value, low, high in self.scores.rows():
            values[model][metric], intervals[model][metric] = value, None if value is None else [low, high]
        frames = {"differences": self.differences, "by": self.subgroups, "decision_curve": self.decision_curve}
        frames["stability"] = None if self.rules is None else self.rules.select("rule", "folds", "low", "high")
        found = {
            "held_out": {"method": self.method, **values, "intervals": intervals},
            "group": self.test.group_name,
            "positive_class": None if self.positive is None else self.task.target.labels[self.positive],
            **{name: frame.to_dicts() for name, frame in frames.items() if frame is not None},
        }
        found |= {"smallest_adequate": self.smallest_adequate} if self.sizes else {}
        found |= {"over_time": self.over_time.to_dict()["held_out"]} if self.over_time else {}
        return found | ({"abstaining": self.promise.shares} if self.promise else {})

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the report: one page that works offline, and holds no training rows."""
        from granum.report.fit import write_fit_report

        write_fit_report(self, path)

    def __repr__(self) -> str:
        from granum.evaluation.text import show_evaluation

        return show_evaluation(self)

    @cached_property
    def _statistics(self) -> dict[str, dict[str, Statistic]]:
        from granum.evaluation.scores import SCORERS

        models = [*self.answers, GUESSING] if self.folds else []
        return {model: SCORERS[self.task.target.kind](self._scored(model)) for model in models}

    @cached_property
    def groups(self) -> NDArray[np.intp] | None:
        """Each tested row's group. A row that several splits test is a group too."""
        if self.test.whole.groups is not None:
            return self.test.whole.groups[self.tested]
        return self.tested if len(np.unique(self.tested)) < len(self.tested) else None

    def _estimate(self, statistic: Statistic, rows: Any = slice(None)) -> Estimate:
        groups = None if self.groups is None else self.groups[rows]
        return statistic.estimate(groups, FOLD_INFLATION if len(self.folds) > 1 else 1)

    def _scored(self, model: str) -> Any:
        """A row that a model gives no answer is scored as a guess."""
        from granum.evaluation.scores import Scored

        guess, positive, truth = np.repeat([self.task.guess], len(self.tested), axis=0), self.positive, self.truth
        answers = self.answers.get(model, guess)
        answers, flagged = np.where(np.isnan(answers), guess, answers), None
        if positive is not None:
            flagged = answers.argmax(axis=1) == positive
            if self.promise and self.promise.thresholds.flagging is not None:
                flagged = self.promise.decided != 1 - positive  # A row without an answer is not cleared.
                if (
                    model != THIS_MODEL and (events := truth == positive).any()
                ):  # Rivals screen at the same sensitivity.
                    risks = answers[:, positive]
                    flagged = risks >= np.quantile(risks[events], 1 - flagged[events].mean(), method="lower")
        return Scored(truth, answers, self.weights, positive, flagged)


def _frame(lines: list[Any], schema: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(lines, schema, orient="row").fill_nan(None)
