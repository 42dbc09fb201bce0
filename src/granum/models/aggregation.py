"""The ways in which the rules of a `RuleSet` make its scores: they add up, the best decides, or they are averaged."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from granum.models.conditions import Values
from granum.models.expressions import Expression, join
from granum.tables.columns import show_number

if TYPE_CHECKING:
    from granum.models.rules import Rule, RuleSet

BASE_FIRING = 1e-9  # The weight of the base points in a weighted mean.
TIE_BREAK = 1e-11


class Aggregation(str):
    """The type of `RuleSet.decision`. It equals its name, which model files and JSON hold.

    This class adds up the rules' points, and the other two say where they differ from it.
    """

    description = "points that add up"
    t_norm: Any = np.multiply  # Joins the degrees of a rule's conditions,
    operation = "multiply"  # as this does in an expression.
    covering_degree = 0.5  # Each condition holds so much in the rows that a rule covers.
    target_kinds: tuple[str, ...] = ("classes", "numbers")
    picks_a_rule = False  # If so, rules are boxes: they share their points, have a confidence and pass unknown cells.
    averages = False  # If so, points are answers, and not amounts on top of the base.

    def __reduce__(self) -> str:
        """Return the name of this module's constant, so that a copied or unpickled aggregation is the same object."""
        return self.upper()

    def score(self, rules: "RuleSet", firings: Iterable[Values], n_rows: int) -> Values:
        """Return the scores as (outcomes, rows), from each rule's firing."""
        scores = _base_scores(rules, n_rows)
        for rule, firing in zip(rules, firings, strict=True):
            scores[rule.outcome] += rule.points * firing
        return scores

    def expression(self, rules: "RuleSet", base: float, firings: dict[int, Expression]) -> Expression:
        """Return one outcome's score for the exports, from its base points and its rules' firings by position."""
        return join("add", [base, *_products(rules, firings)])

    def shares(self, rules: "RuleSet", firings: Values) -> Values:
        """Return the share of its points that each rule gives to each row. Both arrays are (rules, rows)."""
        return firings

    def show_points(self, rules: "RuleSet", rule: "Rule") -> str:
        """Return the text that follows a rule's outcome."""
        return f" {show_signed(rule.points)}"

    def prints_base(self, rules: "RuleSet") -> bool:
        """Return whether the printed rules need the line "Start:"."""
        return True

    def notes(self, rules: "RuleSet") -> list[str]:
        """Return the printed line that states this aggregation, if it needs one, and the prose that explains it."""
        ending = rules.link.prose if rules.scored_class is None else ". The probability is 1 / (1 + exp(-total))."
        return [
            "A rule adds all its points if its conditions hold fully, none if one does not hold, and otherwise a "
            f"share: the product of their degrees{ending}"
        ]


class BestRule(Aggregation):
    """A rule holds as much as its weakest condition, an outcome scores as its best rule, and the earlier wins a tie."""

    description = "the best rule to decide"
    t_norm, operation = np.minimum, "min"
    covering_degree = 1.0
    picks_a_rule = True

    def score(self, rules: "RuleSet", firings: Iterable[Values], n_rows: int) -> Values:
        scores = _base_scores(rules, n_rows)
        for position, (rule, firing) in enumerate(zip(rules, firings, strict=True)):
            start, best = rules.base[rule.outcome] + TIE_BREAK * (len(rules) - position), scores[rule.outcome]
            np.maximum(best, rule.points * firing + start, out=best)
        return scores

    def expression(self, rules: "RuleSet", base: float, firings: dict[int, Expression]) -> Expression:
        added = zip(firings, _products(rules, firings), strict=True)
        return join("max", [base, *(("add", part, base + TIE_BREAK * (len(rules) - at)) for at, part in added)])

    def shares(self, rules: "RuleSet", firings: Values) -> Values:
        shares, added = np.zeros_like(firings), firings * np.c_[[rule.points for rule in rules]]
        for outcome in {rule.outcome for rule in rules}:
            rivals = np.flatnonzero([rule.outcome == outcome for rule in rules])
            best = rivals[added[rivals].argmax(axis=0)], np.arange(firings.shape[1])
            shares[best] = firings[best]
        return shares

    def show_points(self, rules: "RuleSet", rule: "Rule") -> str:
        points = "" if rule.points == rules.rules[0].points else super().show_points(rules, rule)
        return points + ("" if rule.confidence is None else f" (CF {rule.confidence:.2f})")

    def prints_base(self, rules: "RuleSet") -> bool:
        return any(rules.base)

    def notes(self, rules: "RuleSet") -> list[str]:
        return [
            f"Decision: the best rule, with {show_number(rules.rules[0].points if rules.rules else 1)} points.",
            "A rule fits as well as its weakest condition, and the earlier rule wins a tie."
            + " CF, the confidence factor, is how often its box wins and is right, next to its class's best."
            * any(rule.confidence is not None for rule in rules),
            "Probabilities are in proportion to exp(points x the best fit in each class).",
        ]


class WeightedMean(Aggregation):
    """A number is the mean of the rules' points, weighted by their firings."""

    description = "a weighted mean ('THEN y is 5')"
    target_kinds = ("numbers",)
    averages = True

    def score(self, rules: "RuleSet", firings: Iterable[Values], n_rows: int) -> Values:
        weights = np.array(list(firings)).reshape(-1, n_rows)
        added = (weights * np.c_[[rule.points for rule in rules]]).sum(axis=0)
        return ((added + BASE_FIRING * rules.base[0]) / (weights.sum(axis=0) + BASE_FIRING))[None]

    def expression(self, rules: "RuleSet", base: float, firings: dict[int, Expression]) -> Expression:
        added = join("add", [*_products(rules, firings), BASE_FIRING * base])
        return "divide", added, join("add", [*firings.values(), BASE_FIRING])

    def shares(self, rules: "RuleSet", firings: Values) -> Values:
        return firings / (firings.sum(axis=0) + BASE_FIRING)

    def show_points(self, rules: "RuleSet", rule: "Rule") -> str:
        return f" is {show_number(rule.points)}"

    def prints_base(self, rules: "RuleSet") -> bool:
        return False

    def notes(self, rules: "RuleSet") -> list[str]:
        return [
            "Decision: the weighted mean.",
            "The answer is the mean of the rules' numbers, each weighted by the product of its conditions' degrees.",
        ]


SUM, BEST, MEAN = Aggregation("sum"), BestRule("best"), WeightedMean("mean")
AGGREGATIONS = {str(aggregation): aggregation for aggregation in (SUM, BEST, MEAN)}


def show_signed(points: float) -> str:
    """Return points as text, such as "+4.5"."""
    return "+" * (points >= 0) + show_number(points)


def _base_scores(rules: "RuleSet", n_rows: int) -> Values:
    return np.repeat(np.array(rules.base, np.float64)[:, None], n_rows, axis=1)


def _products(rules: "RuleSet", firings: dict[int, Expression]) -> list[Expression]:
    return [("multiply", float(rules.rules[at].points), firing) for at, firing in firings.items()]
