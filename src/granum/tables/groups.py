"""Find the column that says which rows are of one patient, customer or device, and keep those rows together."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import TableError, notice
from granum.tables.columns import Column
from granum.tables.encoder import Encoded, encode, stated_kinds
from granum.tables.identifiers import ID_WORDS, name_parts, named_as_identifier
from granum.tables.table import Table

SUBJECTS = frozenset("patient pat pt subject subj participant".split())
ENTITIES = SUBJECTS | set(
    "person individual customer cust client user member account borrower applicant policyholder household family "
    "employee student child animal donor speaker device sensor machine engine record case study".split()
)
NUMBERINGS = ID_WORDS | {"no", "nr", "num", "number", "code", "key", "name"}
# However many values such a column has, and whatever follows from them, they are no patients.
PLAIN_CATEGORIES = frozenset(
    "region state country county province district city town zip zipcode postcode area neighborhood neighbourhood "
    "category class type grade level segment sector industry occupation brand make model year month week day hour "
    "age".split()
)
MIN_NAMED_GROUPS, MIN_GROUPS = 5, 20  # In a column whose name says what it is, and in any other.
SAMPLE_ROWS, MAX_PAIRS, MAX_CANDIDATES = 10_000, 1000, 60
MIN_SURPRISES = 10  # So many pairs of rows in one group would differ by chance in a column that counts as constant,
MAX_CHANGES = 0.05  # and at most this share of that number do.
MAX_SHARE = 0.2  # Of the rows, in one group. A commoner value is a default, such as 0.


def find_group_column(table: Table, data: Encoded, y: NDArray[Any] | None = None) -> int | None:
    """Return the position of the column whose values are entities with several rows each, if there is one.

    Either its name says so, or other columns are constant within its values. `data` and `y` are the table's rows.
    """
    rows = np.arange(len(table))
    if len(rows) > SAMPLE_ROWS:  # In a sorted table a group's rows are neighbours, and in a shuffled one any rows do.
        rows = (
            np.linspace(0, len(rows) - SAMPLE_ROWS // 5, 5).astype(np.intp)[:, None] + rows[: SAMPLE_ROWS // 5]
        ).ravel()
        table = table.take(rows)
    others = data.matrix[rows] if y is None else np.c_[data.matrix[rows], y[rows]]
    found = []
    for position, name in enumerate(table.names):
        fewest = _groups_needed_by_name(name)
        if (fewest or position < MAX_CANDIDATES) and (
            cells := _read_candidate(table, position, data, rows)
        ) is not None:
            sizes = np.unique(cells[~np.isnan(cells)], return_counts=True)[1]
            if fewest and len(sizes) >= fewest and sizes.max() > 1:
                found.append((0, len(sizes), position))
            elif len(sizes) >= MIN_GROUPS and _holds_others_constant(name, cells, sizes, others, len(data) > len(rows)):
                found.append((1, len(sizes), position))
    return min(found)[-1] if found else None


def read_groups(table: Table, position: int) -> NDArray[np.intp]:
    """Return for each row the first row of its group. A row whose cell is empty is a group of its own."""
    codes = table.text(position).codes
    first, groups = np.unique(codes, return_index=True, return_inverse=True)[1:]
    return np.where(codes < 0, np.arange(len(codes)), first[groups])


def group_by(table: Table, position: int, data: Encoded, column_types: Mapping[Any, str] | None = None) -> Encoded:
    """Return the encoded table with the groups of this column, which is then no input unless its type is stated."""
    name, encoder, matrix = table.names[position], data.encoder, data.matrix
    if name in encoder.used and len(encoder.used) > 1 and position not in stated_kinds(table, column_types):
        columns = [Column(name, "ignore") if column.name == name else column for column in encoder.columns]
        encoder = replace(encoder, columns=tuple(columns)).keeping(set(encoder.positions) - {name})
        matrix = np.where(np.arange(len(columns)) == encoder.positions[name], np.nan, matrix)
    return Encoded(encoder, matrix, read_groups(table, position))


def guess_groups(
    table: Table, data: Encoded, y: NDArray[Any] | None, column_types: Mapping[Any, str] | None
) -> tuple[Encoded, str | None]:
    """Return the encoded table with any groups that it seems to have, and the name of their column. Say so, too."""
    if not table.named or (position := find_group_column(table, data, y)) is None:
        return data, None
    data = group_by(table, position, data, column_types)
    notice(
        f"{table.locate(position)}: rows with the same value are taken to be of one patient, customer or device. They "
        "are held out together, and the column is no input unless you state its type. To settle that, use --group or "
        "--no-group, or groups= in granum.evaluate."
    )
    return data, table.names[position]


def guess_from_head(head: Table, y: NDArray[Any], column_types: Mapping[Any, str]) -> str | None:
    """Return the group column of a large table's first rows, which show repeats that a random sample may not."""
    try:
        with warnings.catch_warnings(action="ignore"):  # The sample types the columns, and speaks of them.
            data = encode(head, column_types)
    except TableError:
        return None
    return guess_groups(head, data, y, column_types)[1]


def hash_groups(table: Table, position: int, keys: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a number from 0 to 1 for each row's group, alike in every part of a table. An empty cell has its key."""
    text = table.text(position)
    digests = b"".join(blake2b(word.encode(errors="replace"), digest_size=8).digest() for word in text.words)
    return np.where(text.codes < 0, keys, text.spread((np.frombuffer(digests, "<u8") >> 11) / 2**53))


def _groups_needed_by_name(name: str) -> int:
    """Return how many values make a column of this name one of entities, or 0 if its name says nothing."""
    parts = set(name_parts(name))
    joined = {entity + ending for entity in ENTITIES for ending in ("id", "no", "num", "number")}
    if not parts or not parts <= ENTITIES | NUMBERINGS | joined:
        return 0
    if parts <= SUBJECTS or parts & (ID_WORDS | joined) or (parts & ENTITIES and parts & NUMBERINGS):
        return MIN_NAMED_GROUPS
    return MIN_GROUPS if parts & ENTITIES else 0


def _read_candidate(table: Table, position: int, data: Encoded, rows: NDArray[np.intp]) -> NDArray[np.float64] | None:
    """Return a column as numbers, if it holds whole numbers or text."""
    name, encoder = table.names[position], data.encoder
    if name in encoder.positions and encoder[name].kind != "ignore" and not encoder[name].categories:
        values = data.matrix[rows, encoder.positions[name]]
        if encoder[name].kind == "date" or (values % 1 > 0).any():
            return None
        if not np.isnan(values).all():
            return values
    try:
        text = table.text(position)
    except TypeError:  # Lists and the like, in a column that is left out.
        return None
    return text.spread(np.arange(len(text.words), dtype=np.float64))


def _holds_others_constant(
    name: str, cells: NDArray[np.float64], sizes: NDArray[np.intp], others: NDArray[np.float64], sampled: bool
) -> bool:
    many_small_groups = len(sizes) ** 2 >= sizes.sum() or named_as_identifier(name)
    if (
        not many_small_groups
        or sizes.max() > MAX_SHARE * sizes.sum()
        or not PLAIN_CATEGORIES.isdisjoint(name_parts(name))
    ):
        return False
    order = np.argsort(cells, kind="stable")
    steps = np.flatnonzero(cells[order[1:]] == cells[order[:-1]])
    if not sampled and len(steps) < 0.1 * len(cells):
        return False
    steps = steps[:: len(steps) // MAX_PAIRS + 1]
    one, other = others[order[steps]], others[order[steps + 1]]
    differ = (one != other) & ~(np.isnan(one) & np.isnan(other))
    known, telling = ~np.isnan(one + other), differ.any(axis=1)  # Duplicates agree in everything, and show nothing.
    n_pairs, n_changes = known[telling].sum(axis=0), (differ & known).sum(axis=0)
    n_constant = 0
    for column in np.flatnonzero((n_pairs > 0) & (n_changes <= MAX_CHANGES * n_pairs)):
        values = others[order, column][~np.isnan(others[order, column] + cells[order])]
        shares, changes = np.unique(values, return_counts=True)[1] / len(values), np.diff(values)
        by_chance = n_pairs[column] * (1 - shares @ shares)
        steady = by_chance >= MIN_SURPRISES and n_changes[column] <= MAX_CHANGES * by_chance
        # A column that only rises or falls with this one is this one in other units, or in bands.
        n_constant += steady and changes.min() < 0 < changes.max()
    return n_constant >= (1 if named_as_identifier(name) else 2)
