"""Point out a column that gives the target away."""

import numpy as np
from numpy.typing import NDArray

from granum.tables.encoder import Encoded
from granum.tables.messages import notice, quote

FEWEST_ROWS, MOST_ROWS = 30, 5000


def point_out_leaks(encoded: Encoded, target: NDArray[np.generic], numeric: bool) -> None:
    """Sort the rows by each column. If neighbours then nearly always share their target, the column gives it away."""
    if len(target) < FEWEST_ROWS:
        return
    rows = np.random.default_rng(0).permutation(len(target))[:MOST_ROWS]  # Shuffled, since files are often sorted.
    _, codes, counts = np.unique(target[rows], return_inverse=True, return_counts=True)
    if numeric:
        ranks = (np.cumsum(counts) - counts / 2)[codes]
        by_chance, tolerated = 2 * ranks.var(), 0.004
    else:
        by_chance, tolerated = 1 - ((counts / len(rows)) ** 2).sum(), 0.03
    for column, values in zip(encoded.encoder.columns, encoded.matrix[rows].T, strict=True):
        order = np.argsort(values, kind="stable")
        changes = np.diff(ranks[order]) ** 2 if numeric else np.diff(codes[order]) != 0
        steps = np.diff(np.nan_to_num(values[order], nan=np.finfo(float).max / 2)) != 0
        if column.kind == "category":
            changes = changes[~steps]
        elif not numeric:
            changes[np.flatnonzero(changes & steps)[: len(counts) - 1]] = False  # Classes must meet somewhere.
        if 2 * len(changes) > len(rows) and changes.mean() < tolerated * by_chance:
            notice(
                f"Column {quote(column.name)} gives the target away almost by itself. "
                "Leave it out if it will not be known when a prediction is needed."
            )
