"""The perception-based classifier of Rutkowska (2004). Its answers for unseen rows are reconstructed."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from granum.base import TableClassifier
from granum.messages import InputError, check_number, counted
from granum.models.calibration import favour
from granum.models.conditions import Condition, Values
from granum.models.interface import Schema
from granum.models.points import count_rules
from granum.models.rules import Rule, RuleSet
from granum.models.small_cells import hide_rare_categories
from granum.models.strength_explanation import StrengthExplanation
from granum.models.text import phrases, show_class
from granum.neurofuzzy.stages import DECIDED, OUTSIDE, OVERLAP, Stage, Verdicts, judge, learn_stages, state_rules
from granum.tables.columns import Column
from granum.tables.duplicates import rows_without, stratified_folds
from granum.tables.encoder import Cells, Encoder
from granum.tables.targets import Labels, read_labels
from granum.tables.words import tidy

if TYPE_CHECKING:
    import polars as pl

REASONS = ("decided", "outside", "overlap")
DEFAULT_ACCURACIES = np.array([0.9, 0.75, 0.6])  # Decided at the first stage, at a later one, and outside.
N_FOLDS, TESTED_ROWS = 3, 5000


@dataclass(repr=False, eq=False)
class PerceptionClassifier(TableClassifier):
    """In each stage a class's rule is its range in every column. Rows that fire several rules go on to the next stage.

    It can answer "I do not know". No training row is misclassified, but some may stay undecided, and new rows can be
    wrong. A missing value passes every condition, and a class's rule holds the categories of its rows.

    Parameters
    ----------
    max_stages : int
    column_types
        As for `FuzzyRuleClassifier`.

    Attributes
    ----------
    stages_ : list of Stage
        Each has `decided`, a count for each class; `undecided`; `rules`; and `granules`.
    rules_ : RuleSet
        All stages' rules, the last stage's first, so that the earliest to fire decides. For rows outside a stage's
        rules it only approximates `predict`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> [stage.undecided for stage in PerceptionClassifier().fit(*load_iris(return_X_y=True)).stages_]
    [26, 13, 4, 0]
    """

    max_stages: int = 100
    _: KW_ONLY
    column_types: Mapping[str | int, str] | None = None

    stored: ClassVar = {
        "stages": ("stages_", list),
        "accuracies": ("_accuracies", np.ndarray),
        "rules": ("rules_", RuleSet),
    }

    def fit(self, X: Any, y: Any) -> Self:
        """Learn stages until every row is decided, or a stage decides none."""
        check_number(self.max_stages, "max_stages", Integral, min_val=1)
        data, target, codes, *_ = self._prepare(X, y, read_labels, None)
        data, groups = hide_rare_categories(data), data.groups
        cells = data.encoder.read(data, data.encoder.used)
        self.stages_ = learn_stages(cells, codes, data.encoder, target, self.max_stages)
        # How often each kind of answer is right shows only on rows that the stages have not seen.
        some = np.random.default_rng(0).permutation(len(codes))[:TESTED_ROWS]
        right, seen = 2 * DEFAULT_ACCURACIES, np.full(3, 2.0)
        folds = stratified_folds(some, None, N_FOLDS, groups)
        for tested in folds if len(folds) == N_FOLDS else ():
            known = rows_without(tested, some, groups)
            stages = learn_stages(cells.take(known), codes[known], data.encoder, target, self.max_stages)
            verdicts = judge(stages, cells.take(tested))
            kinds, counts = _kinds_of(verdicts), verdicts.reasons != OVERLAP
            right += np.bincount(kinds, counts * (verdicts.answers == codes[tested]), 3)
            seen += np.bincount(kinds, counts, 3)
        self._accuracies = right / seen
        self.rules_: RuleSet = self._all_rules()
        self.rules_ = self.extract_rules(cells, Labels(target, codes))
        return self

    @classmethod
    def from_ranges(
        cls, ranges: Mapping[Any, Mapping[str, tuple[float, float]]], counts: Mapping[Any, int] | None = None
    ) -> Self:
        """Return one stage, from each class's lowest and highest value in each column.

        `counts` of rows settle an overlap.

        Examples
        --------
        >>> model = PerceptionClassifier.from_ranges({"well": {"AST": (10, 40)}, "ill": {"AST": (30, 300)}})
        >>> model.decide([[20], [35], [900]])["reason"].to_list()
        ['decided', 'overlap', 'outside']
        """
        target, codes = read_labels(list(ranges))
        names = list(dict.fromkeys(name for spans in ranges.values() for name in spans))
        ends = np.array(
            [[spans.get(name, (np.nan, np.nan)) for name in names] for spans in ranges.values()], np.float64
        )
        paired = ends.shape[2:] == (2,) and all(ranges.values())
        if not paired or (ends[..., 0] > ends[..., 1]).any() or np.isinf(ends).any():
            raise InputError("Each class needs ranges, and each range a finite lowest and then a highest value.")
        encoder = Encoder(tuple(Column(tidy(name), "number") for name in names))
        cells = Cells(2 * len(codes), {name: ends[:, j].ravel() for j, name in enumerate(encoder.used)})
        sizes = np.ones(len(codes), np.int64)
        sizes[codes] = [(counts or {}).get(label, 1) for label in ranges]
        model, rules = cls(), state_rules(cells, codes.repeat(2), encoder, target, None)
        model.stages_, model._accuracies = [Stage(rules, sizes, np.zeros_like(sizes))], DEFAULT_ACCURACIES
        model.rules_ = model._all_rules()
        return model

    def decide(self, X: Any) -> "pl.DataFrame":
        """Return a polars frame of `answer`, which is null for "I do not know", `reason`, `stage` and `candidates`.

        The reason is "decided"; "outside" every candidate's rule; or in an "overlap" of several after the last stage.
        """
        import polars as pl

        verdicts, labels = self._judge(X), pl.Series(self.classes_.tolist())
        distinct, of_rows = np.unique(verdicts.candidates, axis=0, return_inverse=True)
        return pl.DataFrame(
            {
                "answer": labels.gather(verdicts.answers).scatter(np.flatnonzero(verdicts.reasons != DECIDED), None),
                "reason": pl.Series(REASONS).gather(verdicts.reasons),
                "stage": verdicts.stages + 1,
                "candidates": pl.Series([labels.filter(mask).to_list() for mask in distinct]).gather(of_rows.ravel()),
            }
        )

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a class even if undecided: outside, that of the nearest rule; in an overlap, that of most rows."""
        answers = self._judge(X).answers
        return self.classes_[answers]

    def predict_proba(self, X: Any) -> Values:
        """Return how often such answers were right on held-out rows, or in an overlap the candidates' shares."""
        verdicts = self._judge(X)
        rows = np.arange(len(verdicts.answers))
        sizes = np.array([stage.sizes for stage in self.stages_])[verdicts.stages]
        shares = sizes * np.where(verdicts.candidates | (verdicts.reasons == DECIDED)[:, None], 1, 0.05) + 0.5
        others = shares.copy()
        others[rows, verdicts.answers] = 1e-12
        sureness = self._accuracies[_kinds_of(verdicts)]
        chances = others * ((1 - sureness) / others.sum(axis=1))[:, None]
        chances[rows, verdicts.answers] = sureness
        return favour(np.where((verdicts.reasons == OVERLAP)[:, None], shares, chances), verdicts.answers)

    def membership(self, X: Any) -> Values:
        """Return 1 for each class whose rule of the first stage fires, and otherwise 0."""
        cells = self._read(X)
        return self.stages_[0].fires(cells).astype(np.float64)

    def explain(self, X: Any) -> StrengthExplanation:
        """Return, for each row, the rules that fire in each stage that it reaches, and how it ends."""
        cells, verdicts, target = self._read(X), self._judge(X), self.schema_.target
        reasons, strengths = [], []
        for at, stage in enumerate(self.stages_):
            fired = stage.fires(cells) & (verdicts.stages >= at)[:, None]
            for rule in stage.rules:
                premise = " and ".join(phrases(stage.rules, rule))
                reasons.append(f"Stage {at + 1}, {show_class(target, rule.outcome)}: {premise}")
                strengths.append(fired[:, rule.outcome])

        def remark(row: int) -> str:
            names = " or ".join(show_class(target, at) for at in np.flatnonzero(verdicts.candidates[row]).tolist())
            stage = verdicts.stages[row] + 1
            endings = {
                DECIDED: f"Decided in stage {stage}.",
                OUTSIDE: f"I do not know: in stage {stage} it is outside {names}. The answer is the nearest.",
                OVERLAP: f"I do not know: it may be {names}. The answer is the one with most rows.",
            }
            return endings[verdicts.reasons[row]]

        firing = np.array(strengths, float).reshape(-1, cells.n_rows).T
        return StrengthExplanation.of(self, cells, self.predict_proba(cells), reasons, firing, remark)

    def extract_rules(self, X: Any, y: Any) -> RuleSet:
        """Return `rules_`, with its counts and agreement on these rows."""
        cells = self._read(X)
        return count_rules(self._all_rules(), cells, y, self.predict(cells))

    def summarise(self) -> list[str]:
        """Return what each stage decided, in words."""
        told = [
            f"Stage {at} decides {counted(int(stage.n_decided.sum()), 'row')} and leaves {stage.undecided:,}."
            for at, stage in enumerate(self.stages_, 1)
        ]
        return [" ".join(told if len(told) <= 8 else [*told[:4], "...", *told[-2:]])]

    @property
    def schema_(self) -> Schema:
        self._check_fitted()
        first, read = self.stages_[0].rules, {name for stage in self.stages_ for name in stage.rules.columns}
        return Schema(first.encoder, [name for name in first.encoder.used if name in read], first.target)

    def _judge(self, X: Any) -> Verdicts:
        cells = self._read(X)
        return judge(self.stages_, cells)

    def _all_rules(self) -> RuleSet:
        """Return all stages' rules.

        A column in which a stage's rows have no value keeps its condition from the stage before.
        """
        rules: list[Rule] = []
        known: dict[int, dict[str, Condition]] = {}
        for stage in self.stages_:
            for rule in sorted(stage.rules, key=lambda rule: (stage.sizes[rule.outcome], -rule.outcome)):
                known.setdefault(rule.outcome, {}).update({part.column: part for part in rule.conditions})
                rules.append(replace(rule, conditions=tuple(known[rule.outcome].values())))
        return replace(self.stages_[0].rules, rules=tuple(rules[::-1]), counts={})


def _kinds_of(verdicts: Verdicts) -> NDArray[np.int64]:
    return np.where(verdicts.reasons == DECIDED, verdicts.stages > 0, 2)
