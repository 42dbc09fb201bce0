"""A model while it is being learned, in the standardised units of a `Grid`."""

from typing import NamedTuple


class Slope(NamedTuple):
    """A ramp on a graded column. Its ends are held inside the column's range."""

    column: int
    direction: int  # +1 rises, -1 falls
    middle: float
    log_width: float


class Choice(NamedTuple):
    """A crisp condition: the column's bin is among `bins` or, if `negated`, is not.

    The missing bin alone tests for a gap, in any kind of column.
    """

    column: int
    bins: tuple[int, ...]
    negated: bool


Term = Slope | Choice


class Clause(NamedTuple):
    """A rule: it adds `points` times the product of its terms to a score."""

    terms: tuple[Term, ...]
    points: float


class Score(NamedTuple):
    """One output. Many classes have one each; two classes, or a number, need a single one with signed points."""

    base: float
    clauses: tuple[Clause, ...] = ()

    @property
    def size(self) -> int:
        return sum(len(clause.terms) for clause in self.clauses)

    def replacing(self, index: int, clause: Clause) -> "Score":
        """With clause `index` replaced: appended if `index` is past the end, dropped if it has no terms."""
        kept = (clause,) if clause.terms else ()
        base = self.base if clause.terms else self.base + clause.points
        return Score(base, self.clauses[:index] + kept + self.clauses[index + 1 :])


def opposite(term: Term) -> Term:
    """The term whose degree is one minus this one's."""
    if isinstance(term, Slope):
        return term._replace(direction=-term.direction)
    return term._replace(negated=not term.negated)
