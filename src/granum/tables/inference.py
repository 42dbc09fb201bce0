"""Finding the type of a column in a training table."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from granum.messages import TableError, counted, notice, quote, quote_some
from granum.tables import codes, dates, numbers, times, words
from granum.tables.cells import (
    Reading,
    clean_numbers,
    describe_odd,
    infer_date_style,
    read_dates,
    read_numbers,
    read_times,
    tell_limits,
)
from granum.tables.columns import Column, ColumnType, stored_values
from granum.tables.identifiers import name_parts, named_as_identifier
from granum.tables.levels import find_order
from granum.tables.table import SAMPLE, Conventions, Table, Text, as_word

FEW_LEVELS = 12  # Up to this many, a mix such as 0, 1, 2 and "other" may be a set of categories.
TYPE_HINT = "(--type, or column_types=)"
DATE_WORDS = frozenset({"date", "datum", "dob", "born", "birthdate"})
DAY_NUMBERS = 7_306, 54_789  # As spreadsheets count the days of 1920 to 2049.
Typed = tuple[Column, NDArray[np.float64]]


def type_column(table: Table, position: int, kind: ColumnType | None = None) -> Typed:
    """Find a column's type, unless `kind` says it, and encode its cells."""
    name = table.names[position]
    as_words = kind in ("category", "ordered") or not isinstance(kind, str | None)
    if as_words and (written := table.as_written(position)) and len(written[1]) == len(table):
        table, position = replace(written[0], labels=table.labels), 0
    column, values = _type_cells(table, position, kind)
    if kind is None and column.kind == "number" and not DATE_WORDS.isdisjoint(name_parts(name)):
        _point_out_day_numbers(table, position, values[~np.isnan(values)])
    if table.missing_codes(position) and column.kind != "ignore":
        _count_blanked(table, position, column, values)
    if (missing := table.conventions.column_missing.get(name, ())) or table.labels:
        column = replace(column, missing=column.missing + missing, label=table.labels.get(name, ""))
    if source := table.file_columns.get(name):
        kept = source.style["kind"] == ("time" if kind is None and table.is_duration(position) else column.kind)
        if kept and column.levels == source.style["levels"] and source.find_rows(values) is not None:
            column = replace(column, **source.style)
    return column, values


def _type_cells(table: Table, position: int, kind: ColumnType | None) -> Typed:
    name, stored = table.names[position], table.holds(position)
    if kind == "ignore":
        return Column(name, "ignore"), np.full(len(table), np.nan)
    if not isinstance(kind, str | None):
        return _type_levels(table, position, tuple(kind))
    if (kind or stored) == "ordered":
        return _type_levels(table, position, table.levels(position))
    if (kind or stored) == "category":
        return _type_categories(table, position, merge=stored == "text", as_codes=True)
    plain = kind or (stored if stored in ("date", "time") else "number")
    values = stored_values(table, position, plain)
    if values is None or (not kind and stored == "text" and _may_be_codes(table, position)):
        return _type_text(table, position, kind)
    pointed = plain == "number" and bool(table.separator) and bool((values[:SAMPLE] % 1 > 0).any())
    return Column(name, plain, decimal="." if pointed else None), values


def _point_out_day_numbers(table: Table, position: int, values: NDArray[np.float64]) -> None:
    if len(values) and DAY_NUMBERS[0] <= values.min() and values.max() <= DAY_NUMBERS[1]:
        notice(
            f"{table.locate(position)} is read as numbers, such as {values[0]:g}, which may be how a spreadsheet "
            "counts days. To read dates, format the cells as dates and save the file again."
        )


def _may_be_codes(table: Table, position: int) -> bool:
    """Tell, quickly, whether a column of plain numbers needs a closer look."""
    if isinstance(table.data, np.ndarray):  # Its cells are numbers themselves.
        return False
    top = table.data.to_native().to_series(position).head(5 * SAMPLE).drop_nulls().unique().to_list()
    return table.search(position, f"{codes.PADDED}|{codes.LONG}") or bool(codes.find_twins(top))


def _type_text(table: Table, position: int, kind: str | None) -> Typed:
    name, filled = table.names[position], table.text(position).without(words.ABSENT)
    guessed = kind or _guess_kind(filled)
    if guessed == "category":
        return _type_words(table, position)
    if not kind and guessed == "number" and (reason := codes.why_codes(name, filled)):
        if not named_as_identifier(name):
            notice(f"{table.locate(position)}: read as codes, since {reason}. Or give it the type number {TYPE_HINT}.")
        absent = tuple(sorted({word.lower() for word in table.text(position).words} & words.ABSENT))
        column, values = _type_categories(table.with_missing(absent), position, as_codes=True)
        return replace(column, missing=absent), values
    if not kind and (twins := codes.find_twins(filled.words[: 5 * SAMPLE])):
        problem = f"{' and '.join(map(quote, twins[0]))} are read as one number"
        notice(f"{table.locate(position)}: {problem}. If they are codes, give it the type category {TYPE_HINT}.")
    if guessed == "date":
        reading = read_dates(filled, infer_date_style(table, position, filled))
    elif guessed == "time":
        reading = read_times(table, position, filled, training=True)
    else:
        reading = read_numbers(table, position, filled)
    if not kind and reading.limits and _are_classes(filled, reading):
        return _type_words(table, position)
    if len(reading.odd):
        return _type_mixture(table, position, filled, reading, guessed, stated=bool(kind))
    tell_limits(table, position, filled, reading.limits)
    column = Column(name, guessed, (), reading.unit, reading.decimal, *reading.dates)
    return column, clean_numbers(table, position, reading.values) if guessed == "number" else reading.values


def _guess_kind(filled: Text) -> str:
    """Return whichever of numbers, dates and times fits most of a sample, or "category" if hardly any cell does."""
    step = len(filled.words) // SAMPLE + 1
    sample, counts = filled.words[::step], filled.counts[::step]
    tests = {"time": times.is_time, "number": numbers.is_number, "date": dates.is_date}
    fits = {kind: int(counts[[test(word) for word in sample]].sum()) for kind, test in tests.items()}
    best = max(fits, key=fits.__getitem__)
    return "number" if not sample else "category" if fits[best] < 0.05 * counts.sum() else best


def _are_classes(filled: Text, reading: Reading) -> bool:
    """Tell whether cells such as "<=50K" and ">50K" name classes, and are not a laboratory's limits."""
    below, above = (
        set(numbers.without_limits([filled.words[at] for at in reading.limits if filled.words[at][0] in signs]))
        for signs in ("<≤", ">≥")
    )
    n_plain = filled.counts.sum() - len(np.union1d(reading.odd, np.flatnonzero(np.isin(filled.codes, reading.limits))))
    return not n_plain or (bool(below & above) and len(filled.words) <= FEW_LEVELS)


def _type_mixture(table: Table, position: int, filled: Text, reading: Reading, guessed: str, stated: bool) -> Typed:
    """Take a column in which only some cells are of the guessed kind as categories, or refuse it."""
    name, n_filled = table.names[position], filled.counts.sum()
    rarest = filled.counts[filled.codes[reading.odd]].min()
    regular = len(filled.words) <= FEW_LEVELS and rarest >= max(2, 0.02 * n_filled)
    units = set(numbers.split_units(numbers.without_limits(filled.words))[1])
    amounts = guessed == "number" and numbers.are_units(units) and all(map(numbers.is_number, filled.words))
    by_choice = named_as_identifier(name) or (not amounts and (regular or 2 * len(reading.odd) >= n_filled))
    if not stated and (regular or rarest > 1 or not amounts) and find_order(filled.words):
        return _type_words(table, position)
    problem = describe_odd(table, position, filled, reading.odd, guessed + " like the others" * amounts)
    if by_choice and not stated:
        if len(reading.odd) < n_filled and not named_as_identifier(name):
            notice(f"{problem} The column is read as categories.")
        return _type_categories(table, position)
    if amounts:
        shown = " and ".join(f"with {quote(unit)}" if unit else "without a unit" for unit in sorted(units))
        raise TableError(f"{problem} The column has numbers {shown}. Write them all in one way.")
    at_top = table.lines is not None and table.rows is None and reading.odd.max() < 2
    in_header = at_top and not any(numbers.is_number(as_word(cell)) for cell in table.data.row(int(reading.odd[0])))
    raise TableError(
        f"{problem} The rest of the column is {guessed}s. "
        + "If the header has several rows, skip all but one (--skip-rows, or skip_rows= in read_table). "
        * int(in_header)
        + "Correct the cell, remove its row if that is not data, name it as missing (--missing, or missing= in "
        f"read_table), or give the column another type {TYPE_HINT}."
    )


def _type_words(table: Table, position: int) -> Typed:
    """Take a column of words as categories, which are ordered if their names show an order."""
    column, values = _type_categories(table, position)
    if not (levels := _order_of(column.categories)):
        return column, values
    notice(f"{table.locate(position)}: ordered from {_span(levels)}. Or give it the type category {TYPE_HINT}.")
    ordered = Column(column.name, "ordered", levels=levels)
    return ordered, ordered.recode(values, column)


def _order_of(categories: tuple[str, ...]) -> tuple[str, ...]:
    """Return the order of the categories, in which "n/a" and its like are missing values, or ()."""
    present = [category for category in categories if category.lower() not in words.ABSENT - {"none"}]
    return find_order(present)


def _span(levels: tuple[str, ...]) -> str:
    return f"{quote(levels[0])} to {quote(levels[-1])}"


def _type_levels(table: Table, position: int, levels: tuple[str, ...]) -> Typed:
    """Take a column as ordered by these levels or, if there are none, by its own names."""
    hint = "List them all, from the lowest on (--levels, or a list in column_types=)"
    if not (levels := levels or _order_of(_type_categories(table, position)[0].categories)):
        raise TableError(f"{table.locate(position)}: the names of its levels do not show their order. {hint}.")
    text = table.text(position)
    for word, code in zip(text.words, words.find(text.words, levels), strict=True):
        if code < 0 and word.lower() not in words.ABSENT:
            place = table.locate(position, int((text.codes == text.words.index(word)).argmax()))
            raise TableError(
                f"{place}: {quote(word)} is not among the levels {quote_some(levels, 12)}. "
                f"{hint}, or name it as missing."
            )
    column = Column(table.names[position], "ordered", levels=levels)
    return column, column.read(replace(table, file_columns={}), position)


def _type_categories(table: Table, position: int, merge: bool = True, as_codes: bool = False) -> Typed:
    text = table.text(position)
    usual = words.unify(text.words, text.counts.tolist(), as_codes) if merge else {word: word for word in text.words}
    if respelt := [word for word in text.words if usual[word] != word]:
        pairs = ", ".join(f"{quote(word)} as {quote(usual[word])}" for word in respelt[:3])
        notice(f"{table.locate(position)}: read {pairs}{' and so on' if len(respelt) > 3 else ''}.")
    categories = sorted(set(usual.values()))
    found = words.find([usual[word] for word in text.words], categories)
    return Column(table.names[position], "category", tuple(categories)), text.spread(found)


def _count_blanked(table: Table, position: int, column: Column, values: NDArray[np.float64]) -> None:
    """Say how many cells the user's missing-value codes took, since a code may be a true value in another column."""
    bare = replace(table, conventions=Conventions())
    if bare.holds(position) == "number":
        before = np.isnan(bare.values(position))
    else:
        before = bare.text(position).without(words.BLANKS if column.categories else words.ABSENT).codes < 0
    if n_blanked := int((np.isnan(values) & ~before).sum()):
        shared = " For one column alone, write --missing COL=CODE, or give missing= a dict." * bool(
            table.conventions.missing and column.kind == "number"
        )
        given = quote_some(table.missing_codes(position))
        notice(f"{table.locate(position)}: {counted(n_blanked, 'cell')} taken as missing, by {given}.{shared}")
