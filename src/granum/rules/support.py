"""The real rows that a rule must rest on."""

from collections.abc import Sequence
from functools import reduce
from math import exp
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.models.small_cells import MIN_ROWS
from granum.rules.binning import BinMapper
from granum.rules.draft import AdditiveModel, CategoryTerm, RampTerm, Term
from granum.rules.losses import Floats
from granum.rules.optimizer import Objective, Tuned

DEFAULT_SUPPORT, MAX_SUPPORT = 10, 25


def least_support(strata: NDArray[np.intp], n_classes: int, redundancy: float) -> NDArray[np.intp]:
    """Return for each class, or for a number, the fewest rows that a rule may cover.

    That grows from 5 to 25 independent rows with the table's size. A small class needs half of its rows, or all of them
    if it has no more than 5.
    """
    n_rows, counts = len(strata) / redundancy, np.bincount(strata, minlength=n_classes)
    wanted = redundancy * np.clip(np.sqrt(n_rows) / 4, np.clip(n_rows / 20, MIN_ROWS, DEFAULT_SUPPORT), MAX_SUPPORT)
    fewest = np.minimum(np.clip(counts / 2, MIN_ROWS, wanted), np.where(counts > 0, counts, np.inf))
    return np.clip(fewest, 1, max(len(strata) // 2, 1)).astype(np.intp)


class Support:
    """It tells whether terms cover the `fewest` real rows of each output, and each leave out as many."""

    def __init__(self, mapper: BinMapper, transformed: Floats, fewest: NDArray[np.intp]) -> None:
        self.mapper, self.transformed, self.fewest = mapper, transformed, fewest
        self.n_rows = transformed.shape[1]
        self.ranges = [
            (row[0], row[min(n, len(row)) - 1]) for row, n in zip(mapper.knots.tolist(), mapper.n_levels, strict=True)
        ]

    def holds(self, terms: tuple[Term, ...], output: int) -> bool:
        """Tell whether a rule of these terms has enough support."""
        fewest, covers = self.fewest[output], [self._covers(term) for term in terms]
        leaves_enough = all(self.n_rows - np.count_nonzero(rows) >= fewest for rows in covers)
        return leaves_enough and bool(np.count_nonzero(reduce(np.logical_and, covers)) >= fewest)

    def holds_barely(self, terms: tuple[Term, ...], output: int) -> bool:
        """Tell whether a rule that had its support still covers enough rows to be shown, now that it is rounded."""
        covered = np.count_nonzero(reduce(np.logical_and, map(self._covers, terms)))
        return int(covered) >= (MIN_ROWS if self.fewest[output] >= MIN_ROWS else 1)

    def tune(
        self,
        objective: Objective,
        models: Sequence[AdditiveModel],
        steps: int,
        tolerance: float = 0.1,
        first_output: int = 0,
    ) -> Tuned:
        """As `Objective.tune`, but a rule that would lose its support keeps the ramps that it had."""
        tuned = objective.tune(models, steps, tolerance)
        kept = list(tuned.models)
        for at, (before, after) in enumerate(zip(models, tuned.models, strict=True)):
            for index, (old, new) in enumerate(zip(before.clauses, after.clauses, strict=True)):
                if old.terms != new.terms and not self.holds(new.terms, first_output + at):
                    kept[at] = kept[at].replacing(index, old)
        return tuned if kept == tuned.models else objective.tune(kept, 2, tolerance, shapes=False)

    def _covers(self, term: Term) -> NDArray[Any]:
        """Return the rows in which a term holds at least half. A missing value meets only a test for one."""
        mapper, cells = self.mapper, self.transformed[term.column]
        if isinstance(term, RampTerm):
            lowest, highest = self.ranges[term.column]
            half = exp(term.log_width) / 2
            middle = sum(min(max(term.middle + side, lowest), highest) for side in (-half, half)) / 2
            return cells >= middle if term.direction > 0 else cells <= middle
        assert isinstance(term, CategoryTerm)
        if mapper.graded[term.column]:
            return np.isnan(cells) != term.negated
        named = reduce(np.logical_or, (cells == at for at in term.bins))
        return ~named & (cells != mapper.missing_bin) if term.negated else named
