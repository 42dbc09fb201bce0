"""A model while it is being learned, in the standardised units of a `BinMapper`."""

from typing import NamedTuple


class RampTerm(NamedTuple):
    """A ramp on a graded column. Its ends are held inside the column's range."""

    column: int
    direction: int  # +1 rises, -1 falls
    middle: float
    log_width: float


class CategoryTerm(NamedTuple):
    """A crisp condition: the column's bin is among `bins` or, if `negated`, is not.

    The missing bin alone tests for a missing value, in any kind of column.
    """

    column: int
    bins: tuple[int, ...]
    negated: bool


class GivenTerm(NamedTuple):
    """All the conditions of an initial rule. Their firing is a further `column`, after the table's own."""

    column: int


Term = RampTerm | CategoryTerm | GivenTerm


class Clause(NamedTuple):
    """A rule: it adds `points` times the product of its terms to a score."""

    terms: tuple[Term, ...]
    points: float

    @property
    def is_given(self) -> bool:
        """Whether it is an initial rule, of which only the points may change."""
        return isinstance(self.terms[0], GivenTerm)


class AdditiveModel(NamedTuple):
    """The score of one output. Many classes have one each; two classes, or a number, need only one."""

    intercept: float
    clauses: tuple[Clause, ...] = ()

    @property
    def size(self) -> int:
        return sum(len(clause.terms) for clause in self.clauses if not clause.is_given)

    def replacing(self, index: int, clause: Clause) -> "AdditiveModel":
        """Return the model with clause `index` replaced, or dropped if the new one has no terms."""
        kept = (clause,) if clause.terms else ()
        intercept = self.intercept if clause.terms else self.intercept + clause.points
        return AdditiveModel(intercept, self.clauses[:index] + kept + self.clauses[index + 1 :])


def opposite(term: RampTerm | CategoryTerm) -> Term:
    """Return the term whose degree is one minus this one's."""
    if isinstance(term, RampTerm):
        return term._replace(direction=-term.direction)
    return term._replace(negated=not term.negated)
