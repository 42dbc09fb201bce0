"""How the scores of a `RuleSet` become its answers. Scores are (outcomes, rows)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from granum.messages import InputTypeError
from granum.models.conditions import Values
from granum.models.expressions import Expression, join
from granum.tables.targets import Target

AddStep = Callable[[str, Expression], Expression]  # Gives an expression a name, and returns the reference to it.
LINKS: dict[str, "Link"] = {}  # By name. Each subclass enters itself.


@dataclass(frozen=True)
class Link:
    """The link of a numeric target needs only a `name`, its `prose`, its `inverse` and its `expression`."""

    name: ClassVar[str]  # In model files, and in the printed line "Link:".
    prose: ClassVar[str]  # Ends the printed sentence on what a rule adds.
    target_kind: ClassVar[str] = "numbers"

    def __init_subclass__(cls) -> None:
        LINKS[cls.name] = cls()

    def inverse(self, scores: Values) -> Values:
        """Return the expected value of each outcome, in the shape of the scores."""
        raise NotImplementedError

    def expression(self, score: Expression) -> Expression:
        """Return `inverse` of one score, for the exports."""
        raise NotImplementedError

    def settle(self, scores: Values) -> Values:
        """Return the scores as they are compared."""
        return scores

    def predict(self, scores: Values, target: Target) -> NDArray[Any]:
        """Return each row's answer."""
        return self.inverse(scores)[0]

    def predict_proba(self, scores: Values) -> Values:
        """Return the probabilities as (rows, classes)."""
        raise InputTypeError("These rules predict a number, so they have no class probabilities.")

    def export(self, scores: list[Expression], add: AddStep) -> tuple[list[Expression], list[Expression]]:
        """Add the steps that follow the scores. Return the number or the classes' scores, and the probabilities."""
        return [add("answer", self.expression(scores[0]))], []


class IdentityLink(Link):
    """The one score is the answer."""

    name = "identity"
    prose = ". The total is the answer."

    def inverse(self, scores: Values) -> Values:
        return scores

    def export(self, scores: list[Expression], add: AddStep) -> tuple[list[Expression], list[Expression]]:
        return scores, []


class SoftmaxLink(Link):
    """Each class has a score. The highest wins, and of equals the first."""

    name = "softmax"
    prose = ". Probabilities are in proportion to exp(points)."
    target_kind = "classes"

    def inverse(self, scores: Values) -> Values:
        return softmax(scores, axis=0)

    def settle(self, scores: Values) -> Values:
        return scores.round(12)  # Classes that tie on paper must not be told apart by the last bit of a float.

    def predict(self, scores: Values, target: Target) -> NDArray[Any]:
        return np.asarray(target.classes)[scores.argmax(axis=0)]

    def predict_proba(self, scores: Values) -> Values:
        return self.inverse(scores).T

    def export(self, scores: list[Expression], add: AddStep) -> tuple[list[Expression], list[Expression]]:
        def add_each(name: str, expressions: list[Expression]) -> list[Expression]:
            return [add(f"{name}_{number}", expression) for number, expression in enumerate(expressions, 1)]

        scores = add_each("points", [("divide", ("round", ("multiply", score, 1e12)), 1e12) for score in scores])
        top = add("top", join("max", scores))
        odds = add_each("odds", [("exp", ("clip", ("subtract", score, top), -700.0, None)) for score in scores])
        total = add("total", join("add", odds))
        return scores, add_each("share", [("divide", part, total) for part in odds])


DEFAULT_LINKS = {"classes": SoftmaxLink(), "numbers": IdentityLink()}  # By `Target.kind`.
