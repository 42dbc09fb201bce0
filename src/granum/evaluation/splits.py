"""Which rows train and which are tested."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.tables.duplicates import find_originals, stratified_group_folds
from granum.tables.encoder import Encoded

N_FOLDS = 5


class Split(NamedTuple):
    train: NDArray[np.intp]
    test: NDArray[np.intp]

    @classmethod
    def testing(cls, test: NDArray[np.intp], n_rows: int) -> "Split":
        """Return the split that trains on all other rows."""
        return cls(np.delete(np.arange(n_rows), test), test)


def draw_splits(
    X: Any, strata: NDArray[Any], tested: NDArray[np.intp], n_folds: int, rng: np.random.Generator
) -> list[Split]:
    """Deal the `tested` rows into stratified folds, or return none if they are too few. Other rows always train."""
    groups = find_originals(X.matrix[tested]) if isinstance(X, Encoded) else np.arange(len(tested))
    folds = stratified_group_folds(groups, strata[tested], n_folds, rng)
    return [Split.testing(tested[fold], len(strata)) for fold in folds]
