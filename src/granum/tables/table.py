"""One view of files, data frames and arrays, before any column has a type.

Only polars' own series are worked on with polars, whose threads do not survive a fork.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from granum.messages import InputTypeError, TableError, quote, quote_some
from granum.tables import dates, numbers, times
from granum.tables.levels import MIN_LEVELS
from granum.tables.words import BLANKS, find, tidy

HOLDINGS = {"b": "category", "i": "number", "u": "number", "f": "number", "M": "date"}
SAMPLE = 1000  # Rows that are enough to show how a column is written.


@dataclass(frozen=True)
class Conventions:
    """How a table writes its cells, where known."""

    decimal: str | None = None
    day_first: bool | None = None
    missing: tuple[str, ...] = ()  # Further missing-value codes. As a user gives them, "pain=99" is one column's.
    year_first: bool | None = None
    column_missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


class Text(NamedTuple):
    """A text column as its distinct tidy words and, for each row, the position of its word or -1."""

    words: list[str]
    codes: NDArray[np.intp]

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.words) + 1)[1:]

    def spread(self, values: Any, missing: Any = np.nan) -> NDArray[Any]:
        """Return a value for each row, given one for each word and one for the missing cells."""
        return np.append(values, missing)[self.codes]

    def without(self, marks: frozenset[str]) -> "Text":
        """Return the text with the words that are among the lower-case `marks` turned into missing values."""
        kept = np.array([word.lower() not in marks for word in self.words], bool)
        if kept.all():
            return self
        codes = self.spread(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        return Text([word for word, keep in zip(self.words, kept, strict=True) if keep], codes)


class FileColumn(NamedTuple):
    """A column that `read_table` gave another type than text."""

    cells: "Table"  # The one column, as it was written.
    typed: "Table"  # The same as it is in the frame, whose memory it shares.
    style: dict[str, Any]  # The fields of its `Column`, but for the name.

    def find_rows(self, values: NDArray[np.float64]) -> NDArray[np.intp] | None:
        """Return a row of the file for each value, or -1; or None if most values are no longer the file's."""
        if np.array_equal(values, read := self.typed.values(0), equal_nan=True):
            return np.arange(len(values))
        distinct, first = np.unique(read, return_index=True)
        places = np.searchsorted(distinct, values).clip(max=len(distinct) - 1)
        found = distinct[places] == values
        return np.where(found, first[places], -1) if 2 * found.sum() > np.count_nonzero(values == values) else None


@dataclass(frozen=True)
class Table:
    """Columns by name, each a narwhals series or a NumPy array."""

    names: list[str]
    data: Any  # A narwhals frame with those names in any form, or a 2-D array.
    named: bool = True  # Whether the names are the user's.
    conventions: Conventions = field(default_factory=Conventions)
    source: str = ""
    separator: str = ""
    rows: NDArray[np.intp] | None = None  # Each row's position in the whole table, if this is a part of it.
    lines: NDArray[np.intp] | None = None  # The line of the file for each row.
    # Columns that are declared categorical by other means than their type, with their levels if they have an order.
    declared: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)  # By name, what a statistical file says a column is.
    # By column, a cell of each way of writing that has been met. The batches of a file share them.
    examples: dict[str, dict[Any, str]] = field(default_factory=dict)
    file_columns: Mapping[str, FileColumn] = field(default_factory=dict)  # By name, if `read_table` made the frame.
    # By name, each header that tidying changed, as it was given.
    headers: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.data)

    def take(self, rows: NDArray[np.intp]) -> "Table":
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, data=self.data[rows], rows=rows if self.rows is None else self.rows[rows], lines=lines)

    def drop(self, position: int) -> "Table":
        kept = [index for index in range(len(self.names)) if index != position]
        return replace(self, names=[self.names[index] for index in kept], data=self.data[:, kept])

    def as_written(self, position: int) -> "tuple[Table, NDArray[np.intp]] | None":
        """Return the file's text behind a column of `read_table`, and the rows that still hold what it said."""
        source = self.file_columns.get(self.names[position])
        if source is None or self.holds(position) not in ("number", "date", "time", "ordered"):
            return None
        if (rows := source.find_rows(self.values(position))) is None:
            return None
        cells = source.cells.take(rows[rows >= 0]).with_missing(self.missing_codes(position))
        return replace(cells, examples={}), np.flatnonzero(rows >= 0)

    def with_missing(self, codes: tuple[str, ...]) -> "Table":
        """Return the table with these further missing-value codes."""
        if not codes:
            return self
        return replace(self, conventions=replace(self.conventions, missing=codes + self.conventions.missing))

    def with_conventions(self, conventions: Conventions) -> "Table":
        """Return the table with a user's conventions, in which a code such as "pain=99" goes to its column."""
        shared, by_column = [], dict(conventions.column_missing)
        for code in conventions.missing:
            cuts = [at for at, letter in enumerate(code) if letter == "="]
            found = [(at, cut) for cut in cuts for at in find([tidy(code[:cut])], self.names) if at >= 0]
            for at, cut in found[:1]:
                by_column[self.names[at]] = (*by_column.get(self.names[at], ()), tidy(code[cut + 1 :]))
            shared += [] if found else [code]
        return replace(self, conventions=replace(conventions, missing=tuple(shared), column_missing=by_column))

    def missing_codes(self, position: int) -> tuple[str, ...]:
        return self.conventions.missing + self.conventions.column_missing.get(self.names[position], ())

    def locate(self, position: int | None = None, row: int | None = None) -> str:
        """Return a place for a message, such as "a.csv, column 'age', row 3 (line 4)". Rows count from one."""
        parts = [self.source] if self.source else []
        if position is not None:
            parts.append(f"column {quote(self.names[position])}")
        if row is not None:
            line = "" if self.lines is None else f" (line {self.lines[row]})"
            parts.append(f"row {(row if self.rows is None else int(self.rows[row])) + 1}{line}")
        return ", ".join(parts)

    def holds(self, position: int) -> str:
        """Return how a column is stored: as "number", "date", "time", "category", "ordered" or "text"."""
        if self.names[position] in self.declared:
            return "ordered" if self.levels(position) else "category"
        if (array := self._array(position)) is not None:
            return HOLDINGS.get(array.dtype.kind, "text")
        dtype = self._series(position).dtype
        if dtype.is_numeric() or dtype == nw.Duration:
            return "number"
        if dtype in (nw.Date, nw.Datetime):
            return "date"
        if dtype in (nw.Categorical, nw.Enum, nw.Boolean):
            return "ordered" if len(self.levels(position)) >= MIN_LEVELS else "category"
        return "time" if dtype == nw.Time else "text"

    def levels(self, position: int) -> tuple[str, ...]:
        """Return the levels of a column that is stored as ordered categories, from the lowest on, or else ()."""
        if self.names[position] in self.declared or self._array(position) is not None:
            return self.declared.get(self.names[position], ())
        series = self._series(position)
        if series.dtype == nw.Categorical and self.data.implementation.is_pandas():  # It may be Arrow's dictionary.
            in_arrow = hasattr(series.to_native().dtype, "pyarrow_dtype")
            series = nw.new_series("", series.to_arrow(), backend="pyarrow") if in_arrow else series
        if series.dtype not in (nw.Categorical, nw.Enum) or not nw.is_ordered_categorical(series):
            return ()
        levels = series.dtype.categories if series.dtype == nw.Enum else series.cat.get_categories().to_list()
        return tuple(word for word in dict.fromkeys(map(as_word, levels)) if word.lower() not in BLANKS)

    def values(self, position: int) -> NDArray[np.float64]:
        """Return a column that is not stored as text: dates in days, times in seconds, and levels by position."""
        if (stored := self.holds(position)) in ("time", "ordered"):
            text = self.text(position)
            return text.spread(times.parse(text.words) if stored == "time" else find(text.words, self.levels(position)))
        if (column := self._array(position)) is not None:
            return dates.from_numpy(column) if column.dtype.kind == "M" else numbers.widen(column)
        series = self._series(position)
        if series.dtype in (nw.Date, nw.Datetime):
            return np.asarray(series.dt.timestamp("us").cast(nw.Float64).to_numpy() / 86_400e6)
        if series.dtype == nw.Duration:
            series = series.dt.total_microseconds() / 1e6
        plain = series.dtype.is_integer() or series.dtype.is_float()
        return numbers.widen((series if plain else series.cast(nw.Float64)).to_numpy())

    def is_duration(self, position: int) -> bool:
        return self._array(position) is None and self._series(position).dtype == nw.Duration

    def search(self, position: int, pattern: str) -> bool:
        """Tell whether any cell of a polars column of text has this regular expression."""
        series = None if self._array(position) is not None else self._series(position)
        return series is not None and series.dtype == nw.String and bool(series.str.contains(pattern).any())

    def head(self, n_rows: int) -> "Table":
        return self if len(self) <= n_rows else self.take(np.arange(n_rows))

    def plain_numbers(self, position: int) -> NDArray[np.float64] | None:
        """Return, quickly, the numbers of a text column that can be read in one way only, or else None."""
        if self.conventions.decimal == ",":
            return None
        if (column := self._array(position)) is not None:
            return column.astype(np.float64) if all(type(cell) in (int, float, np.float64) for cell in column) else None
        series = self._series(position).to_native()
        if not self.data.implementation.is_polars() or self._series(position).dtype != nw.String:
            return None
        parsed = series.cast(float, strict=False)
        if parsed.has_nulls() and not series.filter(parsed.is_null()).drop_nulls().is_in(["", "?", "NA"]).all():
            return None
        evident = any(c and "." in c and not numbers.EITHER_WAY.fullmatch(c) for c in series.head(SAMPLE).to_list())
        if not evident and series.str.contains(".", literal=True).any():
            return None
        return np.asarray(parsed.to_numpy())

    def text(self, position: int) -> Text:
        """Return a column of any type as text."""
        positions: dict[str, int] = {}
        try:
            distinct, codes = self._factorise(position)
            merged = [positions.setdefault(as_word(cell), len(positions)) for cell in distinct]
        except TypeError as error:
            problem = f"each cell of the argument must be a string, a number or a date ({error})"
            raise InputTypeError(f"{self.locate(position)}: {problem}. Leave the column out.") from error
        text = Text(list(positions), np.array([*merged, -1], np.intp)[codes])
        return text.without(BLANKS | {mark.lower() for mark in self.missing_codes(position)})

    @cached_property
    def _keys(self) -> list[Any]:
        return list(self.data.columns)

    @cached_property
    def _arrays(self) -> dict[int, NDArray[Any] | None]:
        return {}

    def _array(self, position: int) -> NDArray[Any] | None:
        """Return a column as a NumPy array, or None. For pandas' numbers and short text, that is much faster."""
        if isinstance(self.data, np.ndarray):
            return self.data[:, position]
        if position not in self._arrays and self.data.implementation.is_pandas():
            series = self.data.to_native()[self._keys[position]]
            short_text = series.dtype.name == "str" and len(self) <= SAMPLE
            plain = series.dtype.kind in "iuf" if isinstance(series.dtype, np.dtype) else short_text
            self._arrays[position] = np.asarray(series.array) if plain else None
        return self._arrays.get(position)

    def _series(self, position: int) -> Any:
        return self.data.get_column(self._keys[position])

    def _factorise(self, position: int) -> tuple[Sequence[Any], NDArray[np.intp]]:
        array = self._array(position)
        if array.dtype.kind == "f" if array is not None else self._series(position).dtype.is_float():
            distinct, codes = np.unique(self.values(position), return_inverse=True)
            return distinct.tolist(), codes
        if array is not None:
            cells = array.tolist()
        elif self.data.implementation.is_pandas():
            codes, distinct = self._series(position).to_native().factorize()
            return distinct.tolist(), codes
        elif self._series(position).dtype == nw.String and len(self) > SAMPLE:
            series = self._series(position).fill_null("")
            words = series.unique(maintain_order=True).to_list()
            return words, series.replace_strict(words, list(range(len(words))), return_dtype=nw.Int64).to_numpy()
        else:
            cells = self._series(position).to_list()
        if set(map(type, cells)) != {str}:  # Only text can be compared as it is: 1 equals True, and NaN nothing.
            cells = [cell if isinstance(cell, str) else as_word(cell) for cell in cells]
        positions = {word: code for code, word in enumerate(dict.fromkeys(cells))}
        return list(positions), np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))


def as_table(X: Any) -> Table:
    """View a pandas, polars or Arrow frame, or anything that NumPy takes for a 2-D array."""
    if isinstance(X, Table):
        return X
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        names = [tidy(name) if isinstance(name, str) else f"x{name}" for name in frame.columns]
        if 0 in frame.shape:
            raise TableError(
                f"The table has {len(frame)} rows and {len(names)} columns; it needs at least one of each."
            )
        names = distinct_names(names)
        given = zip(names, frame.columns, strict=True)
        headers = {name: header for name, header in given if isinstance(header, str) and name != header}
        named = any(isinstance(name, str) for name in frame.columns)
        sources, labels = getattr(X, "_file_columns", {}), getattr(X, "_variable_labels", {})
        return Table(names, frame, named, labels=labels, file_columns=sources, headers=headers)

    from sklearn.utils import check_array

    X = unmask(X)
    plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiu"
    array = X if plain else check_array(X, dtype=None, ensure_all_finite=False)
    if array.dtype.kind == "U" and isinstance(X, list | tuple):
        array = np.array(X, dtype=object)  # NumPy would spell a missing value "nan".
    return Table([f"x{index}" for index in range(array.shape[1])], array, named=False)


def unmask(values: Any) -> Any:
    """Turn the masked cells of a NumPy masked array into missing values. Anything else is returned as it is."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    missing = {"f": np.nan, "i": np.nan, "u": np.nan, "M": np.datetime64("NaT")}.get(values.dtype.kind)
    return np.where(values.mask, missing, values.data)  # type: ignore[call-overload]


def stack_tables(tables: list[Table]) -> Table:
    """Return a copy of the rows of small tables in the first's columns, matched by name where they have names."""
    first, parts, declared = tables[0], [], dict(tables[0].declared)
    for table in tables:
        order = find(first.names, table.names) if first.named and table.named else list(range(len(table.names)))
        if len(order) != len(first.names) or -1 in order:
            raise TableError(f"The rows so far have the columns {quote_some(first.names, 30)}, but these do not.")
        if isinstance(table.data, np.ndarray) and table.data.dtype.kind in "fiuO":
            part = table.data[:, order]
            parts.append(part if part.dtype == object else numbers.widen(part))
            continue
        part = np.empty((len(table), len(order)), object)
        for place, position in enumerate(order):
            stored = table.holds(position)
            if stored in ("category", "ordered"):
                declared.setdefault(first.names[place], table.levels(position) if stored == "ordered" else ())
            text = table.text(position)
            part[:, place] = (
                table.values(position) if stored == "number" else text.spread(np.array(text.words, object), None)
            )
        parts.append(part)
    return replace(first, data=np.concatenate(parts), rows=None, lines=None, declared=declared)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Give a column without a name its number, and refuse two of one name, which could not be told apart later."""
    positions: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if (first := positions.setdefault(name or f"column_{position}", position)) != position:
            raise TableError(f"Columns {first} and {position} are both called {quote(name)}. Rename one.")
    return list(positions)


def as_word(cell: Any) -> str:
    if isinstance(cell, str):
        return tidy(cell)
    if isinstance(cell, bytes):
        return tidy(cell.decode())
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(cell, float | np.floating):
        word = "" if np.isnan(cell) else str(cell).removesuffix(".0")
        return word + "0" * bool(numbers.EITHER_WAY.fullmatch(word))  # A stored number's point is never for thousands.
    if isinstance(cell, timedelta):
        return as_word(cell.total_seconds())
    if isinstance(cell, Collection):
        raise InputTypeError(f"found a {type(cell).__name__}")
    return tidy(str(cell))
