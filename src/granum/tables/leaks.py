"""Point out a column that gives the target away, and a target that stands on other rows than the measurements."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputTypeError, notice, quote, quote_some
from granum.tables.encoder import Encoded
from granum.tables.table import Table
from granum.tables.words import ABSENT

MIN_ROWS, FIRST_LOOK, MAX_ROWS = 30, 400, 5000
TOLERATED = {False: 0.03, True: 0.004}  # For classes and for numbers, as a share of the changes due by chance.


def point_out_leaks(encoded: Encoded, target: NDArray[Any], numeric: bool) -> None:
    rows = np.arange(len(target)) if numeric else np.flatnonzero(target >= 0)
    if len(rows) < MIN_ROWS:
        return
    # Shuffled, since files are often sorted.
    rows = np.random.default_rng(0).choice(rows, min(len(rows), MAX_ROWS), replace=False)
    codes = np.unique(target[rows], return_inverse=True)[1]
    for column, values in zip(encoded.encoder.columns, encoded.matrix.T, strict=True):
        categorical = column.kind == "category"
        first = slice(FIRST_LOOK)
        if len(rows) > FIRST_LOOK and _disorder(values[rows[first]], codes[first], categorical, numeric) > 0.3:
            continue
        if _disorder(values[rows], codes, categorical, numeric) < TOLERATED[numeric]:
            notice(
                f"Column {quote(column.name)} gives the target away almost by itself. "
                "Leave it out if it will not be known when a prediction is needed."
            )


def point_out_unmeasured(table: Table, labelled: NDArray[np.intp]) -> None:
    """Say so if columns are filled only in the rows without a target, as in an export with a row for each visit."""
    if len(labelled) in (0, len(table)):
        return
    step = len(table) // MAX_ROWS + 1
    groups = [table.take(rows[::step]) for rows in (labelled, np.delete(np.arange(len(table)), labelled))]
    shares = np.array([[_share_filled(rows, at) for at in range(len(table.names))] for rows in groups])
    elsewhere = (shares[0] <= 0.02) & (shares[1] >= 0.2)
    if elsewhere.any() and 2 * elsewhere.sum() >= (shares.min(axis=0) < 1).sum():
        names = quote_some(table.names[at] for at in np.flatnonzero(elsewhere))
        notice(
            f"The labelled rows have no measurements in {names}, which are filled only in rows without a target. "
            "Put each case's measurements and its outcome on one row."
        )


def _share_filled(table: Table, position: int) -> float:
    try:
        return float(np.mean(table.text(position).without(ABSENT).codes >= 0))
    except InputTypeError:  # A column of lists, which the user leaves out.
        return 1.0


def _disorder(values: NDArray[np.float64], codes: NDArray[np.intp], categorical: bool, numeric: bool) -> float:
    """Return how much the target changes between neighbours in the order of `values`, as a share of chance.

    It is NaN where the rows are no evidence.
    """
    order, counts = np.argsort(values, kind="stable"), np.bincount(codes)
    if numeric:
        ranks = (np.cumsum(counts) - counts / 2)[codes[order]]
        changes, by_chance = np.diff(ranks) ** 2, 2 * ranks.var()
    else:
        changes, by_chance = np.diff(codes[order]) != 0, 1 - ((counts / len(codes)) ** 2).sum()
    values = np.fmin(values[order], np.inf)
    steps = values[1:] != values[:-1]
    if categorical:
        changes = changes[~steps]
    elif not numeric:
        changes[np.flatnonzero(changes & steps)[: len(counts) - 1]] = False  # Classes must meet somewhere.
    return float(changes.mean() / by_chance) if by_chance and 2 * len(changes) > len(codes) else np.nan
