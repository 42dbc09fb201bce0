"""The one step from a user's table to a matrix of floats, shared by every estimator."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import ColumnLeftOut, TableError, counted, notice, quote, quote_some
from granum.runtime import row_blocks
from granum.tables import sentinels, words
from granum.tables.columns import KINDS, Column, ColumnType, show_number
from granum.tables.identifiers import SAVED_INDEX, why_numbers_identify, why_words_identify
from granum.tables.inference import Typed, type_column
from granum.tables.limits import check_width
from granum.tables.range_limits import find_extremes, find_range_limits
from granum.tables.table import Table, as_table, as_word


@dataclass(frozen=True, eq=False)
class Cells:
    """Some columns of a table, encoded, by name."""

    n_rows: int
    columns: dict[str, NDArray[np.float64]]
    encoder: "Encoder | None" = None  # That gave the categories their codes, if it is known.

    def take(self, rows: slice | NDArray[np.intp]) -> "Cells":
        taken = {name: np.ascontiguousarray(values[rows]) for name, values in self.columns.items()}
        return Cells(len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows), taken, self.encoder)


@dataclass(frozen=True)
class Encoder:
    """The columns of a training table, with their types."""

    columns: tuple[Column, ...]
    named: bool = True  # Without names of the user's, columns are matched by position.
    missing: tuple[str, ...] = ()  # The training table's own missing-value codes.
    range_limits: NDArray[np.float64] | None = field(default=None, compare=False)  # As (2, columns).
    headers: Mapping[str, str] = field(default_factory=dict, compare=False)  # As written, where tidying changed them.

    @cached_property
    def positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    @property
    def used(self) -> list[str]:
        """Return the names of the columns that are not left out."""
        return [column.name for column in self.columns if column.kind != "ignore"]

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.positions[name]]

    def find(self, key: str | int) -> str:
        """Return the name of the column that a user gives by position or by name in any case, or "" for none."""
        names = list(self.positions)
        return [*names, ""][words.find([key], names)[0]] if isinstance(key, str) else names[key]

    def limits_of(self, name: str) -> list[float] | None:
        """Return the two values past which a cell of this column is far outside, or None if it has none."""
        limits = None if self.range_limits is None else self.range_limits[:, self.positions[name]]
        return None if limits is None or not np.isfinite(limits).all() else limits.tolist()

    def keeping(self, names: Iterable[str]) -> "Encoder":
        """Return the encoder without the categories and range limits of any other column."""
        kept = set(names)
        columns = tuple(
            c if c.name in kept else Column(c.name, c.kind.replace("ordered", "category")) for c in self.columns
        )
        shown = [column.name in kept for column in columns]
        range_limits = None if self.range_limits is None else np.where(shown, self.range_limits, np.nan)
        return replace(self, columns=columns, range_limits=range_limits)

    def without_categories(self, dropped: Mapping[str, Collection[str]]) -> "Encoder":
        """Return the encoder without these categories, which are given by column."""
        columns = tuple(
            replace(column, categories=tuple(name for name in column.categories if name not in dropped[column.name]))
            if column.name in dropped
            else column
            for column in self.columns
        )
        return replace(self, columns=columns)

    def read(self, X: Any, names: Iterable[str], reader: str = "the model") -> Cells:
        """Encode the named columns of a new table, with their saved types. No other column is looked at."""
        if isinstance(X, Encoded):
            X = Cells(len(X), {name: X.matrix[:, self.positions[name]] for name in names}, X.encoder)
        if isinstance(X, Cells):
            if X.encoder is None or X.encoder is self:
                return X
            recoded = {name: self[name].recode(X.columns[name], X.encoder[name]) for name in names}
            return Cells(X.n_rows, recoded, self)
        table, names = as_table(X).with_missing(self.missing), list(names)
        positions = self._match(table, names, reader)
        highest = np.full(len(self.columns), np.nan) if self.range_limits is None else self.range_limits[1]
        columns = {
            name: self[name].read(table, position, highest[self.positions[name]])
            for name, position in zip(names, positions, strict=True)
        }
        return Cells(len(table), columns, self)

    def admitting(self, X: Any, names: list[str]) -> "Encoder":
        """Return the encoder with the new categories of these columns after the old, or itself if there are none."""
        names = [name for name in names if self[name].kind == "category"]
        if not names or isinstance(X, Encoded):
            return self
        table, columns = as_table(X).with_missing(self.missing), list(self.columns)
        for name, position in zip(names, self._match(table, names, "the model"), strict=True):
            text, known = table.with_missing(self[name].missing).text(position), self[name].categories
            if new := [word for word, code in zip(text.words, words.find(text.words, known), strict=True) if code < 0]:
                added = sorted(set(words.unify(new, [1] * len(new)).values()))
                columns[self.positions[name]] = replace(self[name], categories=(*known, *added))
        return self if columns == list(self.columns) else replace(self, columns=tuple(columns))

    def read_matrix(self, X: Any, names: list[str], reader: str = "the model") -> NDArray[np.float64]:
        """Return the columns of `read` side by side. The result may be `X` itself, so it must not be changed."""
        if isinstance(X, Encoded) and (X.encoder is self or X.encoder.columns == self.columns):
            return self.select(X.matrix, names)
        plain = type(X) is np.ndarray and X.dtype == np.float64 and X.shape[1:] == (len(self.columns),) and len(X)
        if plain and self._all_numbers and not _has_infinity(X):
            return self.select(X, names)
        cells = self.read(X, names, reader)
        return np.stack([cells.columns[name] for name in names], axis=1) if names else np.empty((cells.n_rows, 0))

    def read_all(self, X: Any, names: list[str], reader: str = "the model") -> NDArray[np.float64]:
        """Return the columns of `read` in the training table's layout, with NaN in the other columns."""
        part = self.read_matrix(X, names, reader)
        if names == list(self.positions):
            return part
        whole = np.full((len(part), len(self.columns)), np.nan)
        whole[:, [self.positions[name] for name in names]] = part
        return whole

    def select(self, matrix: NDArray[np.float64], names: list[str]) -> NDArray[np.float64]:
        return matrix if names == list(self.positions) else matrix[:, [self.positions[name] for name in names]]

    @cached_property
    def _all_numbers(self) -> bool:
        plain = (column.kind == "number" and column.unit != "%" and not column.missing for column in self.columns)
        return not self.missing and all(plain)

    def _match(self, table: Table, names: list[str], reader: str) -> list[int]:
        width = len(self.columns)
        given, known = set(table.names), set(self.positions)
        if table.source and not table.named:  # It must be laid out as the training file, with or without its target.
            by_name = len(given) == width + 1 and known <= given
            if self.named or not (by_name or len(given) == width):
                problem = f"has no header to tell which of its columns are {quote_some(names)}"
                raise TableError(f"{table.source} {problem}. Add one.")
        else:
            by_name = table.named if self.named else given == known or (table.named and set(names) <= given)
        if by_name:
            return find_columns(table, names)
        if len(table.names) != width:
            raise TableError(f"X has {len(table.names)} features, but {reader} is expecting {width} features as input.")
        return [self.positions[name] for name in names]


@dataclass(frozen=True)
class Encoded:
    """A table that is already encoded. Estimators take it as `X`, so that folds of it are typed once."""

    encoder: Encoder
    matrix: NDArray[np.float64]
    groups: NDArray[np.intp] | None = None  # Rows of one patient, customer or device have the same small number.

    def __len__(self) -> int:
        return len(self.matrix)

    def take(self, rows: NDArray[Any] | slice) -> "Encoded":
        return Encoded(self.encoder, self.matrix[rows], None if self.groups is None else self.groups[rows])

    @property
    def categorical(self) -> NDArray[np.bool_]:
        return np.array([column.kind == "category" for column in self.encoder.columns])


def encode(table: Table, column_types: Mapping[Any, ColumnType] | None = None) -> Encoded:
    """Type and encode a training table. Columns that are left out keep their place, and hold NaN."""
    check_width(len(table.names), table.source or "The table")
    kinds = stated_kinds(table, column_types)
    floats = isinstance(table.data, np.ndarray) and table.data.dtype == np.float64
    if floats and not kinds and not np.isinf(extremes := find_extremes(table.data)).any():
        columns, matrix = [Column(name, "number") for name in table.names], table.data
    else:
        columns, matrix = [], np.empty((len(table), len(table.names)), order="F")
        for position in range(len(table.names)):
            column, matrix[:, position] = _type_or_leave_out(table, position, kinds.get(position))
            columns.append(column)
        if all(column.kind == "ignore" for column in columns):
            raise TableError(f"{table.source or 'The table'} has no column left to learn from.")
        extremes = find_extremes(matrix)
    for at in sentinels.screen(matrix, extremes).tolist():
        if at not in kinds and (found := _set_sentinels_aside(table, at, columns[at], matrix[:, at]))[0] != columns[at]:
            matrix = matrix.copy() if matrix is table.data else matrix
            columns[at], matrix[:, at] = found
            extremes[:, at] = np.nanmin(found[1]), np.nanmax(found[1])
    headers = {name: table.headers[name] for name in table.names if name in table.headers}
    encoder = Encoder(tuple(columns), table.named, table.conventions.missing, find_range_limits(extremes), headers)
    return Encoded(encoder, matrix)


def encode_column(table: Table, position: int, kind: ColumnType | None) -> Typed:
    """Return one column, and its cells, as `encode` gives them."""
    column, values = _type_or_leave_out(table, position, kind)
    suspect = kind is None and len(sentinels.screen(values[:, None], find_extremes(values[:, None])))
    return _set_sentinels_aside(table, position, column, values) if suspect else (column, values)


def _type_or_leave_out(table: Table, position: int, kind: ColumnType | None) -> Typed:
    column, values = type_column(table, position, kind)
    if kind is None and (reason := why_left_out(table, position, column, values)):
        notice(f"{table.locate(position)} is left out: {reason}.", ColumnLeftOut)
        return Column(column.name, "ignore"), np.full(len(table), np.nan)
    return column, values


def _set_sentinels_aside(table: Table, position: int, column: Column, values: NDArray[np.float64]) -> Typed:
    """Return a column of numbers with any sentinels among its missing-value codes, and its cells without them."""
    if column.kind != "number" or not (found := sentinels.find_sentinels(values)):
        return column, values
    rows, codes = np.isin(values, found), tuple(map(show_number, found))
    values = np.where(rows, np.nan, values)
    notice(
        f"{table.locate(position)}: {' and '.join(codes)}, in {counted(int(rows.sum()), 'row')}, lies far outside the "
        f"other values ({np.nanmin(values):g} to {np.nanmax(values):g}), so it is taken as a code for a missing value. "
        "If it is an amount, give the column the type number (--type, or column_types=)."
    )
    return replace(column, missing=column.missing + codes), values


def _has_infinity(matrix: NDArray[np.float64]) -> bool:
    """Tell whether any cell is infinite, without making a mask as large as the table."""
    return any(np.isinf(matrix[rows]).any() for rows in row_blocks(len(matrix), 2**20 // (matrix.shape[1] + 1) + 1))


def find_columns(table: Table, names: list[str]) -> list[int]:
    """Return the position of each named column, whatever its letter case or spacing."""
    positions = words.find(names, table.names)
    # A column that is one name exactly cannot stand in for another that differs only by case.
    taken = {position for name, position in zip(names, positions, strict=True) if table.names[position] == name}
    absent = [n for n, p in zip(names, positions, strict=True) if p < 0 or (p in taken and table.names[p] != n)]
    if absent:
        raise TableError(
            f"{table.source or 'The table'} has no column {quote_some(absent)}. "
            f"Its columns are {quote_some(table.names, 30)}."
        )
    return positions


def stated_kinds(table: Table, column_types: Mapping[Any, ColumnType] | None) -> dict[int, ColumnType]:
    """Return, by position, the types or ordered levels that a user gave by column name or position."""
    kinds: dict[int, ColumnType] = {}
    for key, kind in (column_types or {}).items():
        if isinstance(kind, list | tuple | range | np.ndarray):
            kind = tuple(map(as_word, kind))
            if len(set(kind) - {""}) < max(len(kind), 2):
                raise TableError(f"The levels of {quote(key)} must be two or more different names, from the lowest on.")
        elif not isinstance(kind, str) or kind not in KINDS:
            raise TableError(f"{quote(kind)} is not a column type. Choose from {quote_some(KINDS)}, or list levels.")
        if not isinstance(key, str) and not 0 <= key < len(table.names):
            raise TableError(f"There is no column at position {key}: the table has {len(table.names)}.")
        kinds[find_columns(table, [key])[0] if isinstance(key, str) else key] = kind
    return kinds


def why_left_out(table: Table, position: int, column: Column, values: NDArray[np.float64]) -> str | None:
    n_filled = len(values) - int(np.isnan(values).sum())
    if not n_filled:
        return "it is empty"
    reason = None
    if SAVED_INDEX.fullmatch(column.name):
        reason = "a data frame's index"
    elif column.kind == "category":
        reason = why_words_identify(column.name, column.categories, n_filled)
    elif column.kind == "number" and (table.named or table.source) and len(table.names) > 1:
        reason = why_numbers_identify(column.name, values, position == 0)
    return reason and f"it looks like {reason}. Give it a type to keep it"
