"""The complexity penalty. A condition pays for itself, and for the number of candidates that it was chosen from."""

import numpy as np
from scipy.special import comb

from granum.rules.binning import BinMapper
from granum.rules.draft import AdditiveModel, CategoryTerm, Term
from granum.rules.losses import Floats, Prices

MAX_SET = 4  # A longer list of categories would no longer read as one condition.
BOTH_WAYS = 1.0  # For a column that pushes one score both up and down.
ENTRY, ENTRY_PER_OUTPUT, MAX_ENTRY_PER_ROW = 4.5, 2.0, 0.1
UNTAUGHT = 0.3  # The least price of a condition where no teacher has smoothed the luck out of the targets.
WIDE, WIDE_PENALTY = 60, 2  # Among more columns, the best of the useless ones looks ever better by luck.


class Penalty:
    """It prices whole models for the search, and the next term of a rule for the scan."""

    def __init__(self, mapper: BinMapper, prices: Prices, n_rows: int, n_columns: int, taught: bool) -> None:
        self.mapper, self.further_column = mapper, prices.further_column
        self.n_rows = n_rows
        price = prices.condition if taught else max(prices.condition, UNTAUGHT)
        self.per_condition = price * np.log(n_rows + 1) + WIDE_PENALTY * np.log(max(n_columns / WIDE, 1))
        self.known: dict[tuple[Term, ...], tuple[float, set[int], set[int]]] = {}
        sizes, n_bins = np.arange(1, MAX_SET + 1), mapper.n_bins[:, None]
        # For each column, by the size of a set less one. A set of all bins says nothing.
        self.of_sets = np.where(sizes < n_bins, np.log(np.maximum(comb(n_bins, sizes) / 2, 1)), np.inf)

    def of_any(self, n_outputs: int) -> float:
        """Return what rules must gain together to beat none. Pure noise offers that in under one fit of ten."""
        return min(ENTRY + ENTRY_PER_OUTPUT * n_outputs, MAX_ENTRY_PER_ROW * self.n_rows)

    def of(self, model: AdditiveModel) -> float:
        """Return the whole penalty of one output's model."""
        return self.per_condition * model.size + self.for_choice(model)

    def for_choice(self, model: AdditiveModel) -> float:
        """Return the part of the penalty that is beyond the same price for every condition."""
        up, down = self._pushes(model)
        return sum(self._of_rule(clause.terms)[0] for clause in model.clauses) + BOTH_WAYS * len(up & down)

    def of_first_terms(self, model: AdditiveModel) -> Floats:
        """Return what the first term of a new rule pays for its direction, which is infinite if that is forbidden.

        The axes are the points (positive, negative), the column, and the term (rising, falling, neither).
        """
        ways = np.zeros((len(self.mapper.graded), 3), np.float32)
        up, down = self._pushes(model)
        ways[list(down - up), 0] = ways[list(up - down), 1] = BOTH_WAYS
        ways[self.mapper.directions < 0, 0] = ways[self.mapper.directions > 0, 1] = np.inf
        return np.array([ways, ways[:, [1, 0, 2]]])

    def of_next_terms(self, first: Floats, terms: tuple[Term, ...]) -> Floats:
        """Return the costs from `of_first_terms` for a rule that already has these terms."""
        further = np.full((len(self.mapper.graded), 1), self.further_column * bool(terms), np.float32)
        further[[term.column for term in terms]] = 0
        return first + further

    def _pushes(self, model: AdditiveModel) -> tuple[set[int], set[int]]:
        """Return the columns that raise the score as they rise, and those that lower it."""
        up: set[int] = set()
        down: set[int] = set()
        for terms, points in model.clauses:
            _, rising, falling = self._of_rule(terms)
            up |= rising if points >= 0 else falling
            down |= falling if points >= 0 else rising
        return up, down

    def _of_rule(self, terms: tuple[Term, ...]) -> tuple[float, set[int], set[int]]:
        """Return what a rule pays for its columns and categories, and the columns with which it rises and falls."""
        if (found := self.known.get(terms)) is None:
            sets = [
                term for term in terms if isinstance(term, CategoryTerm) and self.mapper.missing_bin not in term.bins
            ]
            paid = self.further_column * (len({term.column for term in terms}) - 1)
            paid += sum(self.of_sets[term.column, len(term.bins) - 1] for term in sets)
            rising, falling = ({t.column for t in terms if self.mapper.direction_of(t) == way} for way in (1, -1))
            found = self.known[terms] = paid, rising, falling
        return found
