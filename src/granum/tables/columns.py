"""The type of a column, with which a model reads any later table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import floor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import TableError, notice, quote, quote_some
from granum.tables import dates, times, words
from granum.tables.cells import (
    clean_numbers,
    confirm_date_style,
    describe_odd,
    read_dates,
    read_numbers,
    read_times,
    refuse_fractions,
    tell_limits,
)
from granum.tables.table import Table, Text

UNSEEN = -1.0  # The code of a category that the training table did not have.
KINDS = ("number", "date", "time", "category", "ordered", "ignore")
STYLE = ("kind", "unit", "decimal", "day_first", "year_first", "first_year", "levels", "missing")
ColumnType = str | Sequence[Any]  # One of the KINDS, or the levels of an ordered column.


@dataclass(frozen=True)
class Column:
    """A column's name and type. Its cells are encoded as floats, with NaN for a missing value.

    A number is itself, a date is days since 1970, and a time is seconds. A category is its position in `categories`.
    An ordered category is its position in `levels`, which learners take as they take any number.
    """

    name: str
    kind: str
    categories: tuple[str, ...] = ()
    unit: str = ""
    decimal: str | None = None  # How the training table wrote it, for later cells that read both ways.
    day_first: bool | None = None
    year_first: bool = False
    first_year: int = dates.DEFAULT_FIRST_YEAR
    levels: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # The missing-value codes of this column alone.
    label: str = field(default="", compare=False)  # What a statistical file says that it is.

    @property
    def names(self) -> tuple[str, ...]:
        """The categories or the levels, if it has either."""
        return self.categories or self.levels

    @cached_property
    def codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.names)}

    @property
    def style(self) -> dict[str, Any]:
        """Return the fields that say how the column's cells are written."""
        return {name: getattr(self, name) for name in STYLE}

    def read(self, table: Table, position: int, highest: float = np.nan) -> NDArray[np.float64]:
        """Encode the table's column at `position` as this type. Past `highest`, a value is far outside training."""
        table = table.with_missing(self.missing)
        source = table.file_columns.get(table.names[position])
        if source and (source.style != self.style or self.unit == "%") and (written := table.as_written(position)):
            (cells, rows), values = written, np.empty(len(table))
            values[rows] = self.read(cells, 0, highest)
            if len(edited := np.delete(np.arange(len(table)), rows)):
                values[edited] = self._encode(table.take(edited), position)
            return values
        values = self._encode(table, position)
        if self.unit == "%":
            refuse_fractions(table, position, values, highest)
        return values

    def _encode(self, table: Table, position: int) -> NDArray[np.float64]:
        if self.kind in ("category", "ordered"):
            return self._encode_words(table, position, table.text(position))
        plain = self.decimal != "," or table.holds(position) == self.kind
        if plain and (values := stored_values(table, position, self.kind)) is not None:
            return values
        text = table.text(position).without(words.ABSENT)
        if self.kind == "date":
            learned = dates.DateStyle(self.day_first, self.year_first, self.first_year)
            reading = read_dates(text, confirm_date_style(table, position, text, learned))
        elif self.kind == "time":
            reading = read_times(table, position, text, training=False)
        else:
            reading = read_numbers(table, position, text, self.decimal, self.unit)
        if len(reading.odd):
            unit = f" in {quote(self.unit)}" if self.unit else " without a unit" * (self.kind == "number")
            problem = describe_odd(table, position, text, reading.odd, self.kind + unit)
            raise TableError(f"{problem} The model learned {self.kind}s{unit} there. Correct or empty the cell.")
        tell_limits(table, position, text, reading.limits)
        return clean_numbers(table, position, reading.values) if self.kind == "number" else reading.values

    def _encode_words(self, table: Table, position: int, text: Text) -> NDArray[np.float64]:
        codes = words.find(text.words, self.names)
        new = [word for word, code in zip(text.words, codes, strict=True) if code < 0]
        if new := [word for word in new if not (self.levels and word.lower() in words.ABSENT)]:
            problem = "not among the levels" if self.levels else "not seen in training, or too rarely to keep"
            notice(f"{table.locate(position)}: {problem}, so taken as unknown: {quote_some(new, 3)}.")
        return text.spread([np.nan if code < 0 and self.levels else code for code in codes])

    def recode(self, values: NDArray[np.float64], other: "Column") -> NDArray[np.float64]:
        """Convert the `other` column's codes to this column's. The categories or levels that it lacks are unknown."""
        names, given = self.names, other.names
        if self.kind not in ("category", "ordered") or given == names[: len(given)]:
            return values
        unknown = np.nan if self.levels else UNSEEN
        codes = np.array([*(self.codes.get(name, unknown) for name in given), unknown])
        return np.where(np.isnan(values), np.nan, codes[np.fmax(values, -1).astype(np.intp)])

    def is_unknown(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Return which encoded cells are missing values or new categories."""
        return np.isnan(values) | (values == UNSEEN) if self.kind == "category" else np.isnan(values)

    def decode(self, values: NDArray[np.float64]) -> NDArray[Any]:
        """Return encoded cells as numbers, datetimes or words. A value between two levels becomes the nearer."""
        if self.levels:
            values = np.rint(values).clip(0, len(self.levels) - 1)
        if self.kind in ("category", "ordered"):
            return np.array([*self.names, None], object)[np.fmax(values, -1).astype(np.intp)]
        if self.kind == "time":
            return np.array([None if np.isnan(value) else times.show(value) for value in values], object)
        return np.rint(values * 86400e3).astype("datetime64[ms]") if self.kind == "date" else values

    def show(self, value: float) -> str:
        """Return an encoded cell as the user would write it. A value between two levels is such as "mild +0.4"."""
        if self.levels:
            return "".join(self.split_level(value))
        if self.kind == "category":
            return self.categories[int(value)]
        return {"date": dates.show, "time": times.show}.get(self.kind, show_number)(value)

    def split_level(self, value: float) -> tuple[str, str]:
        """Return the level nearest to a value, and how far the value is from it, as " +0.4" or ""."""
        nearest = min(max(floor(value + 0.5), 0), len(self.levels) - 1)
        rest = round(value - nearest, 12)
        return self.levels[nearest], f" {'+' * int(rest > 0)}{show_number(rest)}" if rest else ""


def show_number(value: float) -> str:
    """Return the shortest text that reads back as exactly this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def stored_values(table: Table, position: int, kind: str) -> NDArray[np.float64] | None:
    """Return the encoded cells if they are of this kind without any reading of words, or else None."""
    if table.holds(position) == kind or (kind == "time" and table.is_duration(position)):
        values = table.values(position)
    elif kind != "number" or (values := table.plain_numbers(position)) is None:  # type: ignore[assignment]
        return None
    return clean_numbers(table, position, values) if kind == "number" else values
