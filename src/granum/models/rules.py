"""`RuleSet`: a few sparse rules in the user's units. What it prints is what it computes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import reduce
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError, check_lengths, quote, quote_some
from granum.models.aggregation import AGGREGATIONS, SUM, Aggregation
from granum.models.conditions import Condition, Values
from granum.models.interface import FittedModel
from granum.models.links import DEFAULT_LINKS, Link
from granum.runtime import count_threads, map_threads, row_blocks
from granum.tables.encoder import Cells, Encoder
from granum.tables.positive import find_positive
from granum.tables.targets import Target

if TYPE_CHECKING:
    import polars as pl

    from granum.models.explanation import Explanation

Result = TypeVar("Result")
BLOCK_ROWS = 16_384  # Few enough to stay in the processor's cache, and enough to hide the interpreter.
BLOCK_SCORES = 2**22


@dataclass(frozen=True)
class Rule:
    """A rule adds `points` times the product of its conditions' degrees to the class at position `outcome`.

    A model of a number has the one outcome 0.
    """

    conditions: tuple[Condition, ...]
    outcome: int
    points: float
    confidence: float | None = None  # The confidence factor of the box that it came from. It decides nothing.


class Count(NamedTuple):
    """The real rows that meet a rule, and the `total` of those in its class or, for a number, of their targets."""

    rows: int
    total: float

    @property
    def mean(self) -> float | None:
        """The share of the rows that are in the class, or their mean target. No rows have none."""
        return self.total / self.rows if self.rows else None


@dataclass(frozen=True, repr=False)
class RuleSet(FittedModel):
    """Fuzzy rules that add up points or, if they come from boxes, of which the best decides.

    Each class scores its base points plus, for each of its rules, the points times the product of the conditions'
    degrees. The softmax of the scores is the probability. For a number, the one score is the answer.
    Of two classes, a learned model gives signed points to one, its `scored_class`, and the other stays at 0.

    With the `decision` "best", a rule holds as much as its weakest condition, a class scores the points times the
    degree of its best rule, and the earlier rule wins a tie. With "mean", a number is the mean of the rules'
    points, weighted by their products.

    A rule set never changes: its editing methods return a new one. They number rules as printed, from 1.

    Attributes
    ----------
    rules : tuple of Rule
    base : tuple of float
        The intercepts: the base points of each class, or the answer when no rule fires.
    target : Target
        Its `name`, and its `classes` in the order of `predict_proba`.
    encoder : Encoder
        The training table's columns and their types.
    decision : Aggregation
        How the rules make the scores. It equals "sum", "best" or "mean".
    link : Link
        How the scores become answers. By default it is the softmax for classes, and the identity for a number.
    monotonic_cst : dict
        1 or -1 for each column that may only raise or lower the number, or the second class. `refit` keeps to it.
    answer_range : (float, float) or None
        For a number, the least and the greatest answer.
    agreement : float or None
        For rules extracted from another model: the share of the rows given on which they answer as it does.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import FuzzyRuleClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> rules = FuzzyRuleClassifier().fit(X, y).rules_
    >>> len(rules.without(1)) == len(rules) - 1
    True
    """

    rules: tuple[Rule, ...]
    base: tuple[float, ...]
    target: Target
    encoder: Encoder
    # By conditions and outcome, so that an edited rule has no count instead of a stale one.
    # With no conditions, the count is of all rows.
    counts: Mapping[tuple[tuple[Condition, ...], int], Count] = field(default_factory=dict, compare=False)
    decision: Aggregation = SUM
    agreement: float | None = field(default=None, compare=False)
    link: Link = None  # type: ignore[assignment]
    monotonic_cst: Mapping[str, int] = field(default_factory=dict, hash=False)
    answer_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        kind = self.target.kind
        if len(self.base) != len(self.target.outcomes):
            raise InputError("There must be base points for each class.")
        if self.decision not in AGGREGATIONS or kind not in AGGREGATIONS[self.decision].target_kinds:
            raise InputError(f"decision is 'sum', 'best' or, for a number, 'mean'; not {quote(self.decision)}.")
        object.__setattr__(self, "decision", AGGREGATIONS[self.decision])
        object.__setattr__(self, "link", self.link or DEFAULT_LINKS[kind])
        if not self.has_default_link and (self.link.target_kind != kind or self.decision is not SUM):
            raise InputError(f"The link {quote(self.link.name)} is for {self.link.target_kind} and points that add up.")
        if not all(map(isfinite, [*self.base, *(rule.points for rule in self.rules)])):
            raise InputError("Points must be finite.")
        if self.answer_range and not (self.target.is_numeric and self.answer_range[0] < self.answer_range[1]):
            raise InputError("A range of answers is for a number, and its lower end comes first.")
        if self.monotonic_cst and (len(self.base) > 2 or self.decision is not SUM):
            raise InputError("A direction needs a number or two classes, and points that add up.")
        for rule in self.rules:
            if not rule.conditions or rule.outcome not in range(len(self.base)):
                raise InputError("A rule needs a condition, and the position of a class as its outcome.")
            for condition in rule.conditions:
                condition.check(self.encoder[condition.column])

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __repr__(self) -> str:
        from granum.models.text import show_rules

        return show_rules(self)

    def _repr_html_(self) -> str:
        from granum.models.text import show_rules_as_html

        return show_rules_as_html(self)

    @property
    def n_conditions(self) -> int:
        """The size of the model. A band counts as two."""
        return sum(condition.size for condition in self.conditions)

    @property
    def conditions(self) -> list[Condition]:
        """The conditions of all rules."""
        return [condition for rule in self.rules for condition in rule.conditions]

    @property
    def has_default_link(self) -> bool:
        """Whether the link follows from the target, so that neither text nor file needs to name it."""
        return self.link == DEFAULT_LINKS[self.target.kind]

    @property
    def scored_class(self) -> int | None:
        """The position of the one of two classes that gets all the points, or None if there is no such class."""
        if len(self.target.labels) != 2 or self.decision is not SUM:
            return None
        scored = {rule.outcome for rule in self.rules} | {at for at, base in enumerate(self.base) if base}
        return max(scored, default=1) if len(scored) < 2 else None

    @property
    def columns(self) -> list[str]:
        """The columns that the rules read, which are all that a table needs for a prediction."""
        return sorted({condition.column for condition in self.conditions}, key=self.encoder.positions.__getitem__)

    def predict(self, X: Any, *, n_jobs: int | None = None) -> NDArray[Any]:
        """Return for each row the class with the most points (of equals, the first), or the number."""
        return np.concatenate(self._map_blocks(X, lambda cells, _: self.decide(self.score_cells(cells)), n_jobs))

    def predict_proba(self, X: Any, *, n_jobs: int | None = None) -> Values:
        """Return for each row the probability of each of `target.classes`."""
        blocks = self._map_blocks(X, lambda cells, _: self.link.predict_proba(self.score_cells(cells)), n_jobs)
        return np.concatenate(blocks)

    def class_probabilities(self, X: Any) -> dict[str, Values]:
        return dict(zip(self.target.labels, self.predict_proba(X).T, strict=True)) if self.target.labels else {}

    @property
    def rules_(self) -> "RuleSet":
        return self

    def explain(self, X: Any) -> "Explanation":
        """Tell for each row which rules fired, what they added, and which cells were unknown."""
        from granum.models.rule_explanation import RuleExplanation

        cells = self.encoder.read(X, self.columns)
        return RuleExplanation(cells, np.arange(cells.n_rows), self).naming(X)

    def effects(self, X: Any) -> "pl.DataFrame":
        """Return a polars frame of each column's net effect on the score, over all the rules that read it.

        A line has the `column`, a `value` as text and as a `number`, the `outcome`, and the `points` that the rows of
        `X` would gain on average if they all had this value. A null is a missing value. The columns that matter most
        come first.

        Examples
        --------
        >>> rules = RuleSet.parse("IF age is high (0 at 40, full at 60) THEN y +8\\nStart: 0")
        >>> rules.effects([[30], [50]]).select("value", "points").rows()
        [('40', -2.0), ('60', 6.0), (None, 2.0)]
        """
        from granum.models.effects import tabulate_effects

        return tabulate_effects(self, X)

    def covered_rows(self, number: int, X: Any) -> NDArray[np.intp]:
        """Return the positions in `X` of the rows that meet a rule.

        Each condition holds at least half in them, or for a box's rule fully, and not through a missing value.
        """
        rule = self.rules[self._position(number)]
        return np.flatnonzero(np.concatenate(self._map_blocks(X, lambda cells, _: self._covers(rule, cells))))

    def count(self, X: Any, y: Any) -> "RuleSet":
        """Return the same rules, with their counts taken on these rows."""
        cells, targets = self.encoder.read(X, self.columns), self.target.read(y)
        check_lengths(cells.n_rows, len(targets))
        return self.count_encoded(cells, targets)

    def without(self, *numbers: int) -> "RuleSet":
        """Return the rule set without these rules, and with the others' points as they were."""
        dropped = set(map(self._position, numbers))
        return replace(
            self, rules=tuple(rule for at, rule in enumerate(self.rules) if at not in dropped), agreement=None
        )

    def edit(self, number: int, condition: int | str | None = None, **changes: Any) -> "RuleSet":
        """Return a copy with one rule's `points` changed, or the fields of a `condition` given by column or number.

        For example, `edit(2, points=1.5)` or `edit(2, "glucose", zero=100, full=140)`.
        """
        position = self._position(number)
        rule = self.rules[position]
        if condition is not None:
            found = [at for at, part in enumerate(rule.conditions) if condition in (part.column, at + 1)]
            if len(found) != 1:
                columns = quote_some(part.column for part in rule.conditions)
                raise InputError(
                    f"{quote(condition)} is not one condition of rule {number}, whose conditions are on {columns}. "
                    "Give its column or its number."
                )
            edited = [replace(part, **changes) if at in found else part for at, part in enumerate(rule.conditions)]
            changes = {"conditions": tuple(edited)}
        return replace(
            self, rules=(*self.rules[:position], replace(rule, **changes), *self.rules[position + 1 :]), agreement=None
        )

    def signed(self, pos_label: Any = None) -> "RuleSet":
        """Return the same model of two classes, with signed points for `pos_label` and none for the other class.

        Examples
        --------
        >>> rules = RuleSet.parse("IF age is low (0 at 60, full at 40) THEN well +2\\nStart: ill +1, well +0")
        >>> rules.signed("ill").to_frame().select("then", "points").rows()
        [('ill', -2.0)]
        """
        if len(self.target.labels) != 2 or self.decision is not SUM:
            raise InputError("Only points that add up for two classes can be one signed score.")
        return self.signed_at(find_positive(self.target, np.zeros(0), pos_label, required=True))

    def signed_at(self, outcome: int) -> "RuleSet":
        """As `signed`, for the class at this position."""
        rules = tuple(r if r.outcome == outcome else replace(r, outcome=outcome, points=0 - r.points) for r in self)
        # In decimals, 0.3 less 0.1 is 0.2.
        lead = float(Decimal(str(self.base[outcome])) - Decimal(str(self.base[1 - outcome])))
        counts = {
            (conditions, at): Count(rows, total if at == counted else rows - total)
            for (conditions, counted), (rows, total) in self.counts.items()
            for at in ({outcome} if conditions else {counted})
        }
        return replace(self, rules=rules, base=(0.0, lead) if outcome else (lead, 0.0), counts=counts)

    @staticmethod
    def parse(text: str) -> "RuleSet":
        """Read printed rules back, changed or not. They have no counts until `count` or `refit` takes them.

        Examples
        --------
        >>> rules = RuleSet.parse("IF age is high (0 at 40, full at 60) THEN ill +2\\nStart: ill +0, well +1")
        >>> rules.predict([[45], [55]]).tolist()
        ['well', 'ill']
        """
        from granum.models.parsing import parse_rules

        return parse_rules(text)

    def refit(self, X: Any, y: Any) -> "RuleSet":
        """Return the same conditions, with the points that suit these rows best, and their counts there."""
        from granum.rules.refitting import refit

        return refit(self, X, y)

    def to_sql(self, table: str | Sequence[str], *, columns: Sequence[str] | None = None) -> str:
        """Return one query that selects a table's own columns, `prediction`, and `probability_CLASS` for each class.

        Parameters
        ----------
        table : str or (schema, name)
        columns : list of str, optional
            Select only these of the table's columns. The query then has its steps only once, and is quicker.
        """
        from granum.export.sql import write_sql

        return write_sql(self, table, columns)

    def to_python(self) -> str:
        """Return a module's source that needs only the standard library. Its `predict(row)` takes and gives a dict."""
        from granum.export.python import write_python

        return write_python(self)

    def to_onnx(self) -> Any:
        """Return an `onnx.ModelProto` with an input for each of `columns`. It needs the extra `onnx`."""
        from granum.export.onnx import write_onnx

        return write_onnx(self)

    def to_frame(self) -> "pl.DataFrame":
        """Return a polars frame with one row for each rule."""
        from granum.models.text import tabulate_rules

        return tabulate_rules(self)

    def degrees(self, rule: Rule, cells: Cells) -> Iterator[Values]:
        """Yield the degrees of each of a rule's conditions."""
        return (part.degree(cells.columns[part.column], self.encoder[part.column]) for part in rule.conditions)

    def firing(self, rule: Rule, cells: Cells) -> Values:
        """Return the degree to which a rule holds in each row."""
        return reduce(self.decision.t_norm, self.degrees(rule, cells))

    def shares(self, cells: Cells) -> Values:
        """Return the share of its points that each rule gives to each row, as (rules, rows)."""
        firings = np.array([self.firing(rule, cells) for rule in self.rules]).reshape(len(self), cells.n_rows)
        return self.decision.shares(self, firings)

    def score_cells(self, cells: Cells) -> Values:
        """Return the scores of encoded cells, as (outcomes, rows)."""
        firings = (self.firing(rule, cells) for rule in self.rules)
        return self.link.settle(self.decision.score(self, firings, cells.n_rows))

    def decide(self, scores: Values) -> NDArray[Any]:
        """Return the answers for scores from `score_cells`."""
        answers = self.link.predict(scores, self.target)
        return answers.clip(*self.answer_range) if self.answer_range else answers

    def count_encoded(self, cells: Cells, targets: NDArray[Any], n_jobs: int | None = None) -> "RuleSet":
        """As `count`, for cells and targets that are already read."""

        def tally(block: Cells, rows: slice) -> list[tuple[int, float]]:
            covered = ((targets[rows][self._covers(rule, block)], rule.outcome) for rule in self.rules)
            return [(len(values), self.target.total(values, outcome)) for values, outcome in covered]

        sums = np.sum(self._map_blocks(cells, tally, n_jobs), axis=0).tolist()
        counts = {
            (r.conditions, r.outcome): Count(int(n), total) for r, (n, total) in zip(self.rules, sums, strict=True)
        }
        overall = {((), at): Count(len(targets), float(self.target.total(targets, at))) for at in range(len(self.base))}
        return replace(self, counts=counts | overall)

    def count_of(self, rule: Rule) -> Count | None:
        return self.counts.get((rule.conditions, rule.outcome))

    def covering_under(self, n_rows: int) -> list[int]:
        """Return the numbers of the rules that are not known to cover so many rows."""
        return [at for at, rule in enumerate(self, 1) if (self.count_of(rule) or Count(0, 0)).rows < n_rows]

    def _covers(self, rule: Rule, cells: Cells) -> NDArray[np.bool_]:
        degree = self.decision.covering_degree - 1e-12
        met = (part.is_met(cells.columns[part.column], self.encoder[part.column], degree) for part in rule.conditions)
        return reduce(np.logical_and, met)

    def _map_blocks(
        self, X: Any, function: Callable[[Cells, slice], Result], n_jobs: int | None = None
    ) -> list[Result]:
        cells = self.encoder.read(X, self.columns)
        blocks = row_blocks(cells.n_rows, min(BLOCK_ROWS, BLOCK_SCORES // len(self.base) + 1))
        n_threads = count_threads(n_jobs) if len(blocks) > 1 else 1
        return map_threads(lambda rows: function(cells.take(rows), rows), blocks, n_threads)

    def _position(self, number: int) -> int:
        if not 1 <= number <= len(self):
            raise IndexError(f"There is no rule {number}. They are numbered from 1 to {len(self)}.")
        return number - 1
