"""Drawing a sample from a table that comes in parts: every row gets a random key, and the smallest keys stay."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import ColumnLeftOut, notice
from granum.tables.encoder import stated_kinds, why_left_out
from granum.tables.inference import type_column
from granum.tables.table import Table

HEAD_ROWS = 10_000  # The first rows show what a random sample hides: row numbers, and a patient's visits.


def draw_keys(n_rows: int, seed: int, part: int) -> NDArray[np.float64]:
    return np.random.default_rng([seed, part]).random(n_rows)


def smallest(keys: NDArray[np.float64], most: int) -> NDArray[np.intp]:
    """Return the positions of the `most` smallest keys, in order."""
    return np.arange(len(keys)) if len(keys) <= most else np.sort(np.argpartition(keys, most)[:most])


def sampling_rates(counts: NDArray[Any], n_rows: int, fewest: int) -> NDArray[np.float64]:
    """Return the share of each class to draw for a sample of about `n_rows`, in which a rare class has `fewest`."""
    wanted = np.maximum(counts * n_rows / counts.sum(), min(fewest, n_rows / len(counts)))
    return np.minimum(wanted / np.maximum(counts, 1), 1)


def spot_row_numbers(head: Table, column_types: Mapping[Any, str]) -> dict[Any, str]:
    """Return the column type that leaves out a first column of row numbers, which a random sample would hide."""
    values = head.values(0) if head.holds(0) == "number" else head.plain_numbers(0)
    counting = values is not None and len(values) > 1 and bool((np.diff(values) == 1).all())
    unstated = counting and 0 not in stated_kinds(head, column_types)
    if unstated and (reason := why_left_out(head, 0, *type_column(head, 0))):
        notice(f"{head.locate(0)} is left out: {reason}.", ColumnLeftOut)
        return {head.names[0]: "ignore"}
    return {}
