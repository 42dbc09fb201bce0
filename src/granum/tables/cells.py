"""Read one column's cells as numbers or dates, settling what could be read in two ways."""

from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from granum.tables import dates, numbers
from granum.tables.messages import TableError, counted, quote
from granum.tables.table import Table, Text


class Reading(NamedTuple):
    values: NDArray[np.float64]
    odd: NDArray[np.intp]  # Rows that hold something else.
    decimal: str | None = None
    unit: str = ""
    day_first: bool | None = None


def read_numbers(
    table: Table, position: int, text: Text, usual_decimal: str | None = None, unit: str | None = None
) -> Reading:
    """`usual_decimal` and `unit` are those of the training table, if there was one."""
    digits, units = numbers.split_units(text.words)
    if unit is None:
        unit = numbers.usual_unit(units, text.counts)
    decimal = table.conventions.decimal or numbers.evident_decimal(digits)
    doubtful = (
        None if decimal else next((i for i, word in enumerate(digits) if numbers.EITHER_WAY.fullmatch(word)), None)
    )
    if doubtful is not None:
        decimal = _settle_decimal(table, "." in digits[doubtful], usual_decimal)
        if decimal is None:
            hint = "Say which mark is the decimal one: --decimal, or decimal= in read_table."
            _refuse_doubt(table, position, text, doubtful, f"may have a decimal mark or a thousands mark. {hint}")
    values = numbers.parse(digits, decimal or ".")
    values[[own not in ("", unit) for own in units]] = np.nan
    return Reading(text.spread(values), np.flatnonzero(text.spread(np.isnan(values), False)), decimal, unit)


def read_dates(table: Table, position: int, text: Text, usual_day_first: bool | None = None) -> Reading:
    day_first = table.conventions.day_first
    if day_first is None:
        day_first = dates.evident_day_first(text.words)
    if day_first is None:
        doubtful = next((i for i, word in enumerate(text.words) if dates.reads_both_ways(word)), None)
        if doubtful is not None:
            day_first = dates.evident_day_first(table.sample_words)
            day_first = usual_day_first if day_first is None else day_first
            if day_first is None:
                hint = "Say which: --day-first or --month-first, or day_first= in read_table."
                _refuse_doubt(table, position, text, doubtful, f"may have the day or the month first. {hint}")
    values = dates.parse(text.words, bool(day_first))
    return Reading(text.spread(values), np.flatnonzero(text.spread(np.isnan(values), False)), day_first=day_first)


def describe_odd(table: Table, position: int, text: Text, odd: NDArray[np.intp], noun: str) -> str:
    """Name the first cell that is not a `noun`, and the rows of the next few."""
    word = text.words[text.codes[odd[0]]]
    others = f", nor {'is' if len(odd) == 2 else 'are'} {counted(len(odd) - 1, 'more cell')}" if len(odd) > 1 else ""
    return f"{table.locate(position, int(odd[0]))}: {quote(word)} is not a {noun}{others}."


def clean_numbers(table: Table, position: int, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn the table's own marks of a gap, such as -999, into NaN, and refuse infinity."""
    if table.conventions.missing:
        values = np.where(np.isin(values, numbers.parse(table.conventions.missing, ".")), np.nan, values)
    if np.isinf(values).any():
        row = int(np.isinf(values).argmax())
        raise TableError(f"{table.locate(position, row)}: infinity is not a usable number. Correct or empty the cell.")
    return values


def _settle_decimal(table: Table, pointed: bool, usual: str | None) -> str | None:
    """The decimal mark for a column in which every mark is followed by three digits, as in 1,250."""
    if evident := numbers.evident_decimal(table.sample_words):
        return evident
    if table.separator == ",":
        return "."
    if table.separator == ";" and not pointed:  # Semicolons are chosen to leave the comma free for decimals.
        return None if usual == "." else ","
    return usual or ("." if pointed and table.separator != ";" else None)


def _refuse_doubt(table: Table, position: int, text: Text, word: int, problem: str) -> NoReturn:
    row = int((text.codes == word).argmax())
    raise TableError(f"{table.locate(position, row)}: {quote(text.words[word])} {problem}")
