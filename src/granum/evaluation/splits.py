"""Which rows train and which are tested."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.tables.duplicates import find_originals, rows_without, stratified_group_folds
from granum.tables.encoder import Encoded

N_FOLDS = 5
PAST = 2 / 3  # Of the rows, where groups are held out too.
MAX_LEVELLED = 0.15  # Of a class's training rows, that may go to make all splits alike.
Rows = NDArray[np.intp]


class Split(NamedTuple):
    train: Rows
    test: Rows

    @classmethod
    def testing(cls, test: Rows, n_rows: int) -> "Split":
        """Return the split that trains on all other rows."""
        return cls(np.delete(np.arange(n_rows), test), test)


def draw_splits(
    X: Any, strata: NDArray[Any], tested: Rows, n_folds: int, rng: np.random.Generator, groups: Rows | None = None
) -> list[Split]:
    """Deal the `tested` rows into stratified folds, or return none if they are too few. Other rows train.

    Rows of one group, or else duplicates, share a fold. scikit-learn's `StratifiedGroupKFold` loops over the groups
    in Python, and is too slow where most are single rows.
    """
    if groups is None:
        originals = find_originals(X.matrix[tested]) if isinstance(X, Encoded) else np.arange(len(tested))
        folds = stratified_group_folds(originals, strata[tested], n_folds, rng)
        return [Split.testing(tested[fold], len(strata)) for fold in folds]
    _, first, codes = np.unique(groups[tested], return_index=True, return_inverse=True)
    sizes = np.bincount(codes)  # Groups are dealt by their mean class, and then by size, so that folds come out alike.
    order = np.unique(np.c_[np.bincount(codes, strata[tested]) / sizes, sizes], axis=0, return_inverse=True)[1]
    folds = stratified_group_folds(first[codes], order[codes], max(min(n_folds, len(first)), 2), rng)
    trains = [rows_without(tested[fold], np.arange(len(groups)), groups) for fold in folds]
    return [Split(train, tested[fold]) for train, fold in zip(_level(trains, strata, groups, rng), folds, strict=True)]


def split_by_time(times: NDArray[np.float64], tested: Rows, n_folds: int, folds: list[Split] | None) -> list[Split]:
    """Return splits that test each of several periods on a model of all that came before it.

    Given `folds` of groups, each instead tests its groups' later rows on a model of the other groups' earlier ones.
    """
    tested = tested[~np.isnan(times[tested])]
    ordered = np.sort(times[tested])
    shares = np.array([PAST]) if folds else np.arange(1, n_folds + 1) / (n_folds + 1)
    starts = np.unique(
        ordered[(shares * len(ordered)).astype(np.intp)].clip(ordered[ordered > ordered[0]].min(initial=np.inf))
    )
    if folds:
        splits = [Split(train[times[train] < starts[0]], test[times[test] >= starts[0]]) for train, test in folds]
    else:
        splits = [
            Split(np.flatnonzero(times < start), tested[(times[tested] >= start) & (times[tested] < stop)])
            for start, stop in zip(starts, [*starts[1:], np.inf], strict=True)
        ]
    return [split for split in splits if len(split.train) and len(split.test)]


def _level(trains: list[Rows], strata: NDArray[Any], groups: Rows, rng: np.random.Generator) -> list[Rows]:
    """Leave a few rows out, group by group, so that every training set has as many of a class.

    Groups seldom divide evenly. A fold with more of a class would be answered by a model that has seen less of it,
    which pulls the pooled AUC of a useless model below a half (Austin, Pe'er and Korem, 2024).
    """
    classes = np.unique(strata[strata >= 0])
    for code in classes if trains and len(classes) > 1 else []:
        counts = np.array([np.count_nonzero(strata[train] == code) for train in trains])
        if counts.min() >= (1 - MAX_LEVELLED) * counts.max():
            for at, train in enumerate(trains):
                rows = train[strata[train] == code]
                rows = rows[np.argsort(rng.random(groups.max() + 1)[groups[rows]], kind="stable")]
                trains[at] = np.setdiff1d(train, rows[counts.min() :])
    return trains
