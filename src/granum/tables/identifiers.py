"""Columns that name a row instead of describing it. A model would only memorise them, or learn the file's order."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

ID_WORDS = frozenset({"id", "uuid", "guid", "mrn", "seqn", "identifier", "rowid", "patid"})
# These name an identifier only if hardly any value repeats.
ROW_WORDS = frozenset(
    "index row rownames no nr num number code key patient subject participant sample case record".split()
)
UNNAMED = re.compile(r"column_1|Unnamed: \d+|#|\.\.\.1|X")
SAVED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")  # What pandas and Dask add to a Parquet file.
ENOUGH_ROWS = 10  # With fewer, distinct values are no evidence.


def named_as_identifier(name: str) -> bool:
    parts = name_parts(name)
    return bool(parts) and (parts[-1] in ID_WORDS or parts[0] in ID_WORDS)


def why_words_identify(name: str, categories: Sequence[str], n_filled: int) -> str | None:
    """Return the reason to leave out a column with these categories, or None."""
    if n_filled < ENOUGH_ROWS:
        return None
    distinct = len(categories) / n_filled
    if distinct > 0.5 and np.mean([word.count(" ") for word in categories[:1000]]) >= 3:
        return "free text"
    if distinct >= 0.9 or (named_as_identifier(name) and (distinct > 0.5 or len(categories) > 20)):
        return "an identifier"
    return None


def why_numbers_identify(name: str, values: NDArray[np.float64], first: bool) -> str | None:
    """Return the reason to leave out a column of numbers, or None. Both name and values must suggest it."""
    by_name, unnamed = named_as_identifier(name), first and bool(UNNAMED.fullmatch(name))
    for_rows = bool(name_parts(name)) and set(name_parts(name)) <= ROW_WORDS
    if not (by_name or unnamed or for_rows or first):
        return None
    values = values[~np.isnan(values)]
    if len(values) < ENOUGH_ROWS or (values % 1).any():
        return None
    n_distinct = len(np.unique(values))
    if by_name:
        return "an identifier" if n_distinct > min(20, len(values) / 2) else None
    counts_rows = len(values) >= 3 * ENOUGH_ROWS and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
    if first and counts_rows and name.lower() not in ("x", "t", "age", "time", "day", "week", "month", "dose"):
        return "a row number"
    ordered = bool((np.diff(values) > 0).all())
    if n_distinct >= 0.9 * len(values) and (for_rows or (unnamed and (ordered or values.min() >= 10_000))):
        return "an identifier"
    return None


def name_parts(name: str) -> list[str]:
    """Return the lower-case words of a name such as "PatientID", "patient_id" or "Patient No."."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
