"""Read one column's cells as numbers, dates or times, settling what could be read in two ways.

In a training table, a column's plain cells show how its ambiguous ones are meant. At prediction the model's schema
says that. Other cells can then contradict the schema, which is an error, but they never change what a cell means.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from granum.messages import TableError, counted, notice, quote, quote_some
from granum.tables import dates, numbers, times
from granum.tables.dates import DateStyle
from granum.tables.table import Table, Text

DECIMAL_HINT = "Say which mark is the decimal one: --decimal, or decimal= in read_table."
ORDER_HINT = "Say which: --day-first or --month-first, or day_first= in read_table."
YEAR_HINT = "Say which: --year-first, --day-first or --month-first, or year_first= or day_first= in read_table."
MAX_PERCENT = 150  # Of a column whose training range is not known.
MARK_NAMES = {".": "decimal points", ",": "decimal commas"}
ORDER_NAMES = {True: "the day first", False: "the month first"}


class Reading(NamedTuple):
    values: NDArray[np.float64]
    odd: NDArray[np.intp]  # Rows that hold something else.
    decimal: str | None = None
    unit: str = ""
    dates: DateStyle = DateStyle()
    limits: Sequence[int] = ()  # The words, such as "<5", that count as their limit.


def read_numbers(
    table: Table, position: int, text: Text, learned_decimal: str | None = None, unit: str | None = None
) -> Reading:
    """Read a training column or, given the `unit` and decimal mark that a model learned, a later one."""
    unlimited = numbers.without_limits(text.words)
    digits, units = numbers.split_units(unlimited)
    decimal, training = table.conventions.decimal, unit is None
    if unit is None:
        unit = numbers.usual_unit(units, text.counts * [word != "0" for word in text.words])  # Zero needs none.
        decimal = decimal or _infer_decimal(table, position, text, digits)
    else:
        decimal = decimal or _confirm_decimal(table, position, digits, learned_decimal)
    values = numbers.parse(digits, decimal or ".")
    values[[found not in ("", unit) for found in units]] = np.nan
    if training and unit and unit not in numbers.CURRENCIES:
        values[_find_unitless(values, np.array(units) == "", unit)] = np.nan
    limits = [at for at, word in enumerate(unlimited) if word != text.words[at]]
    return _reading(text, values)._replace(decimal=decimal, unit=unit, limits=limits)


def read_dates(text: Text, style: DateStyle) -> Reading:
    return _reading(text, dates.parse(text.words, style))._replace(dates=style)


def read_times(table: Table, position: int, text: Text, training: bool) -> Reading:
    if training and (doubtful := times.find_minutes_first(text.words)):
        problem = "may be minutes and seconds, since other cells have three parts. Write all as hours:minutes:seconds."
        _refuse_doubt(table, position, text, text.words.index(doubtful), problem)
    return _reading(text, times.parse(text.words))


def tell_limits(table: Table, position: int, text: Text, limits: Sequence[int]) -> None:
    if limits:
        cells, shown = counted(int(text.counts[limits].sum()), "cell"), quote_some([text.words[at] for at in limits], 3)
        notice(f"{table.locate(position)}: a limit counts as its number, in {cells}: {shown}.")


def infer_date_style(table: Table, position: int, text: Text) -> DateStyle:
    """Return how a training column writes its dates. No other column has a say."""
    year_first, day_first = _infer_year_first(table, position, text), table.conventions.day_first
    rest = _without_year_first(text, year_first)
    if day_first is None and (day_first := dates.evident_day_first(rest.words)) is None:
        _refuse_open_order(table, position, rest)
    if not (short := dates.find_short_years(text.words, year_first)):
        return DateStyle(day_first, year_first)
    first, last = dates.place_years(short)
    notice(f"{table.locate(position)}: years of two digits are read as {first} to {last}. Write four to change that.")
    return DateStyle(day_first, year_first, dates.choose_first_year(first, last))


def confirm_date_style(table: Table, position: int, text: Text, learned: DateStyle) -> DateStyle:
    """Return how a later column writes its dates: as the model `learned`, unless the user says otherwise."""
    stated = table.conventions
    year_first = (learned.year_first and stated.day_first is None) if stated.year_first is None else stated.year_first
    day_first = _confirm_day_first(table, position, _without_year_first(text, year_first), learned.day_first)
    return DateStyle(day_first, year_first, learned.first_year)


def _reading(text: Text, values: NDArray[np.float64]) -> Reading:
    return Reading(text.spread(values), np.flatnonzero(text.spread(np.isnan(values), False)))


def _find_unitless(values: NDArray[np.float64], bare: NDArray[np.bool_], unit: str) -> NDArray[np.bool_]:
    """Mark the bare numbers that cannot be taken to have the others' unit: 0.95 beside 10%, or 7000 beside 70 kg."""
    sizes = np.abs(values)
    low, high = (extreme.reduce(sizes[~bare], initial=np.nan) for extreme in (np.fmin, np.fmax))
    return bare & (sizes > 0) & (bool(numbers.SCALING.fullmatch(unit)) | (sizes < low / 2) | (sizes > 2 * high))


def _without_year_first(text: Text, year_first: bool) -> Text:
    return text.without(frozenset(word.lower() for word in text.words if year_first and dates.SHORT.fullmatch(word)))


def _infer_year_first(table: Table, position: int, text: Text) -> bool:
    """Tell whether dates such as 24-01-15 begin with the year. With slashes or dots they do only if they must."""
    stated, short = table.conventions, [found for found in map(dates.SHORT.fullmatch, text.words) if found]
    if stated.year_first is not None or stated.day_first is not None or not short:
        return bool(stated.year_first)
    words = [found[0] for found in short]
    styles = DateStyle(year_first=True), DateStyle(True), DateStyle(False)
    with_year, *others = (int(np.isnan(dates.parse(words, style)).sum()) for style in styles)
    if abs(with_year - min(others)) > 0.1 * len(words):  # A slip or two must not decide it.
        return with_year < min(others)
    starts, ends = (len({found[part] for found in short}) for part in ("year", "day"))
    if max(starts, ends) >= 28 and min(starts, ends) <= 10:  # The days of a month, in a few years.
        return ends > starts
    if short[0]["mark"] == "-":
        _refuse_doubt(
            table, position, text, text.words.index(words[0]), f"may have the year first or last. {YEAR_HINT}"
        )
    return False


def _confirm_day_first(table: Table, position: int, text: Text, learned: bool | None) -> bool | None:
    """Return whether a later column has the day first. That is as the model `learned`, if its dates had an order."""
    if table.conventions.day_first is not None:
        return table.conventions.day_first
    examples = _gather_examples(table, position, text.words, dates.shown_order)
    orders = {order for order in (*examples, learned) if order is not None}
    if len(orders) > 1:
        expected = next(order for order in (learned, *examples) if order is not None)
        reason = "an earlier date has" if learned is None else "the model learned dates with"
        raise TableError(
            f"{table.locate(position)}: {quote(examples[not expected])} has {ORDER_NAMES[not expected]}, "
            f"but {reason} {ORDER_NAMES[expected]}. {ORDER_HINT}"
        )
    if not orders:
        _refuse_open_order(table, position, text)
    return next(iter(orders), None)


def describe_odd(table: Table, position: int, text: Text, odd: NDArray[np.intp], noun: str) -> str:
    """Name the first cell that is not a `noun`, and the rows of the next few."""
    word = text.words[text.codes[odd[0]]]
    others = f", nor {'is' if len(odd) == 2 else 'are'} {counted(len(odd) - 1, 'more cell')}" if len(odd) > 1 else ""
    return f"{table.locate(position, int(odd[0]))}: {quote(word)} is not a {noun}{others}."


def clean_numbers(table: Table, position: int, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn the table's own missing-value codes, such as -999, into NaN, and refuse infinity."""
    if codes := table.missing_codes(position):
        values = np.where(np.isin(values, numbers.parse(codes, ".")), np.nan, values)
    if np.isinf(values).any():
        row = int(np.isinf(values).argmax())
        raise TableError(f"{table.locate(position, row)}: infinity is not a usable number. Correct or empty the cell.")
    return values


def refuse_fractions(table: Table, position: int, values: NDArray[np.float64], highest: float) -> None:
    """Refuse numbers without a sign in a column of percentages, if they would suit it as fractions too.

    A workbook stores 38% as 0.38, and so is judged by its typical number. Elsewhere all must suit.
    """
    bare = np.abs(values) > 0
    if table.holds(position) != "number":
        text = table.text(position)
        bare &= text.spread(["%" not in word for word in text.words], False).astype(bool)
    summarise = np.median if table.lines is not None and not table.separator else np.max
    if bare.any() and 100 * summarise(np.abs(values[bare])) <= (MAX_PERCENT if np.isnan(highest) else highest):
        value = values[row := int(bare.argmax())]
        raise TableError(
            f"{table.locate(position, row)}: {value:g} may mean {value:g}% or {100 * value:g}%, and the model learned "
            "percentages. Write the cells with a % sign, as a workbook does when it is saved as CSV."
        )


def _infer_decimal(table: Table, position: int, text: Text, digits: list[str]) -> str | None:
    if evident := numbers.evident_decimal(digits):
        return evident
    doubtful = next((at for at, word in enumerate(digits) if numbers.EITHER_WAY.fullmatch(word)), None)
    if doubtful is None:
        return None
    if (decimal := _decimal_by_separator(table.separator, digits[doubtful][-4])) is None:
        _refuse_doubt(table, position, text, doubtful, f"may have a decimal mark or a thousands mark. {DECIMAL_HINT}")
    return decimal


def _confirm_decimal(table: Table, position: int, digits: list[str], learned: str | None) -> str | None:
    """A number such as 2,5 reads in one way only. One such as 1,250 is read as the model `learned`, or refused."""
    examples = _gather_examples(table, position, digits, numbers.shown_mark)
    shown = {mark: word for (mark, certain), word in examples.items() if certain}
    decimal = None
    for mark, word in [(mark, word) for (mark, certain), word in examples.items() if not certain]:
        usual = _decimal_by_separator(table.separator, mark)
        decimal = learned or decimal or usual or (mark if mark in shown else None)
        contrary = [f"the column also has {quote(other)}" for key, other in shown.items() if key != decimal]
        if usual == mark != decimal and decimal not in shown and table.separator in (",", ";"):
            contrary.append(f"a file with {quote(table.separator)} between its cells usually has {MARK_NAMES[mark]}")
        if decimal is None or contrary:
            why = f": the model learned {MARK_NAMES[learned]}, but {contrary[0]}" if learned else ""
            raise TableError(
                f"{table.locate(position)}: {quote(word)} may have a decimal mark or a thousands mark{why}. "
                f"{DECIMAL_HINT}"
            )
    return decimal or (next(iter(shown)) if len(shown) == 1 else learned)


def _decimal_by_separator(separator: str, mark: str) -> str | None:
    """Return the decimal mark that a file's separator suggests for a number such as 1,250 with this `mark`."""
    if separator == ";":  # Semicolons are chosen to leave the comma free for decimals.
        return "," if mark == "," else None
    return "." if separator == "," or mark == "." else None


def _gather_examples(table: Table, position: int, words: Iterable[str], style: Callable[[str], Any]) -> dict[Any, str]:
    """Return the first word of each style in this column, counting the earlier batches of its file."""
    examples = table.examples.setdefault(table.names[position], {})
    for word in words:
        if (key := style(word)) is not None:
            examples.setdefault(key, word)
    return examples


def _refuse_open_order(table: Table, position: int, text: Text) -> None:
    for at, word in enumerate(text.words):
        if dates.reads_both_ways(word):
            _refuse_doubt(table, position, text, at, f"may have the day or the month first. {ORDER_HINT}")


def _refuse_doubt(table: Table, position: int, text: Text, word: int, problem: str) -> NoReturn:
    row = int((text.codes == word).argmax())
    raise TableError(f"{table.locate(position, row)}: {quote(text.words[word])} {problem}")
