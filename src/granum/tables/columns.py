"""The type of a column: finding it in a training table, and reading any later table with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import TableError, notice, quote, quote_some
from granum.tables import dates, numbers, words
from granum.tables.cells import (
    Reading,
    clean_numbers,
    confirm_day_first,
    describe_odd,
    infer_day_first,
    read_dates,
    read_numbers,
    refuse_fractions,
)
from granum.tables.identifiers import named_as_identifier
from granum.tables.table import SAMPLE, Table, Text

UNSEEN = -1.0  # The code of a category that the training table did not have.
KINDS = ("number", "date", "category", "ignore")
FEW_LEVELS = 12  # Up to this many, a mix such as 0, 1, 2 and "3+" may be a set of categories.


@dataclass(frozen=True)
class Column:
    """A column's name and type. Its cells are encoded as floats, with NaN for a missing value.

    A number is itself, a date is days since 1970, and a category is its position in `categories`.
    """

    name: str
    kind: str
    categories: tuple[str, ...] = ()
    unit: str = ""
    decimal: str | None = None  # How the training table wrote it, for later cells that read both ways.
    day_first: bool | None = None

    @cached_property
    def codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories)}

    @property
    def style(self) -> dict[str, Any]:
        """Return how the column's numbers or dates are written."""
        return {"kind": self.kind, "unit": self.unit, "decimal": self.decimal, "day_first": self.day_first}

    def read(self, table: Table, position: int, highest: float = np.nan) -> NDArray[np.float64]:
        """Encode the table's column at `position` as this type. Past `highest`, a value is far outside training."""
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
        if self.kind == "category":
            text = table.text(position)
            codes = words.find(text.words, self.categories)
            if new := [word for word, code in zip(text.words, codes, strict=True) if code < 0]:
                problem = "not seen in training, or too rarely to keep, so taken as unknown"
                notice(f"{table.locate(position)}: {problem}: {quote_some(new, 3)}.")
            return text.spread(codes)
        plain = self.decimal != "," or table.holds(position) == self.kind
        if plain and (values := _stored_values(table, position, self.kind)) is not None:
            return values
        text = table.text(position).without(words.ABSENT)
        if self.kind == "date":
            reading = read_dates(text, confirm_day_first(table, position, text, self.day_first))
        else:
            reading = read_numbers(table, position, text, self.decimal, self.unit)
        if len(reading.odd):
            unit = f" in {quote(self.unit)}" if self.unit else " without a unit" * (self.kind == "number")
            problem = describe_odd(table, position, text, reading.odd, self.kind + unit)
            raise TableError(f"{problem} The model learned {self.kind}s{unit} there. Correct or empty the cell.")
        return clean_numbers(table, position, reading.values)

    def recode(self, values: NDArray[np.float64], categories: tuple[str, ...]) -> NDArray[np.float64]:
        """Convert codes among other `categories` to this column's. Those that it lacks become unknown."""
        if self.kind != "category" or categories == self.categories[: len(categories)]:
            return values
        codes = np.array([*(self.codes.get(category, UNSEEN) for category in categories), UNSEEN])
        return np.where(np.isnan(values), np.nan, codes[np.fmax(values, -1).astype(np.intp)])

    def is_unknown(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Return which encoded cells are missing values or new categories."""
        return np.isnan(values) | (values == UNSEEN) if self.kind == "category" else np.isnan(values)

    def decode(self, values: NDArray[np.float64]) -> NDArray[Any]:
        """Return encoded cells as numbers, datetimes or words."""
        if self.kind == "category":
            return np.array([*self.categories, None], object)[np.fmax(values, -1).astype(np.intp)]
        return np.rint(values * 86400e3).astype("datetime64[ms]") if self.kind == "date" else values

    def show(self, value: float) -> str:
        """Return an encoded cell as the user would write it."""
        if self.kind == "category":
            return self.categories[int(value)]
        return dates.show(value) if self.kind == "date" else show_number(value)


def show_number(value: float) -> str:
    """Return the shortest text that reads back as exactly this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def type_column(table: Table, position: int, kind: str | None = None) -> tuple[Column, NDArray[np.float64]]:
    """Find a column's type, unless `kind` says it, and encode its cells."""
    if kind == "category" and (written := table.as_written(position)) and len(written[1]) == len(table):
        return _type_cells(written[0], 0, kind)
    column, values = _type_cells(table, position, kind)
    source = table.file_columns.get(column.name)
    if source and column.kind == source.style["kind"] and source.find_rows(values) is not None:
        column = replace(column, **source.style)
    return column, values


def _type_cells(table: Table, position: int, kind: str | None) -> tuple[Column, NDArray[np.float64]]:
    name, stored = table.names[position], table.holds(position)
    if kind == "ignore":
        return Column(name, kind), np.full(len(table), np.nan)
    if (kind or stored) == "category":
        return _type_categories(table, position, table.text(position), merge=stored == "text")
    plain = kind or ("date" if stored == "date" else "number")
    if (values := _stored_values(table, position, plain)) is not None:
        pointed = bool(table.separator) and bool((values[:SAMPLE] % 1 > 0).any())
        return Column(name, plain, decimal="." if pointed else None), values

    text = table.text(position)
    filled = text.without(words.ABSENT)
    guessed = kind or _guess_kind(filled)
    if guessed == "category":
        return _type_categories(table, position, text)
    if guessed == "date":
        reading = read_dates(filled, infer_day_first(table, position, filled))
    else:
        reading = read_numbers(table, position, filled)
    if not len(reading.odd):
        column = Column(name, guessed, (), reading.unit, reading.decimal, reading.day_first)
        return column, clean_numbers(table, position, reading.values)
    if kind or not _may_be_categories(name, filled, reading):
        raise TableError(
            f"{describe_odd(table, position, filled, reading.odd, guessed)} The rest of the column is {guessed}s. "
            "Correct the cell, remove its row if that is not data, name it as missing (--missing, or missing= in "
            "read_table), or give the column another type (--type, or column_types=)."
        )
    if len(reading.odd) < filled.counts.sum() and not named_as_identifier(name):
        notice(f"{describe_odd(table, position, filled, reading.odd, guessed)} The column is read as categories.")
    return _type_categories(table, position, text)


def _stored_values(table: Table, position: int, kind: str) -> NDArray[np.float64] | None:
    """Return the encoded cells if they are of this kind without any reading of words, or else None."""
    if table.holds(position) == kind:
        return clean_numbers(table, position, table.values(position))
    values = table.plain_numbers(position) if kind == "number" else None
    return None if values is None else clean_numbers(table, position, values)


def _guess_kind(filled: Text) -> str:
    """Return whichever of "number" and "date" fits more of a sample, or "category" if hardly any cell does."""
    step = len(filled.words) // SAMPLE + 1
    sample, counts = filled.words[::step], filled.counts[::step]
    n_dates, n_numbers = (
        int(counts[[test(word) for word in sample]].sum()) for test in (dates.is_date, numbers.is_number)
    )
    if sample and max(n_dates, n_numbers) < 0.05 * counts.sum():
        return "category"
    return "date" if n_dates > n_numbers else "number"


def _may_be_categories(name: str, filled: Text, reading: Reading) -> bool:
    """Tell whether the cells that are not numbers are too regular, or too many, to be slips."""
    n_filled = filled.counts.sum()
    rarest = filled.counts[filled.codes[reading.odd]].min()
    regular = len(filled.words) <= FEW_LEVELS and rarest >= max(2, 0.02 * n_filled)
    return bool(regular or 2 * len(reading.odd) >= n_filled or named_as_identifier(name))


def _type_categories(table: Table, position: int, text: Text, merge: bool = True) -> tuple[Column, NDArray[np.float64]]:
    usual = words.unify(text.words, text.counts.tolist()) if merge else {word: word for word in text.words}
    if respelt := [word for word in text.words if usual[word] != word]:
        pairs = ", ".join(f"{quote(word)} as {quote(usual[word])}" for word in respelt[:3])
        notice(f"{table.locate(position)}: read {pairs}{' and so on' if len(respelt) > 3 else ''}.")
    categories = sorted(set(usual.values()))
    codes = words.find([usual[word] for word in text.words], categories)
    return Column(table.names[position], "category", tuple(categories)), text.spread(codes)
