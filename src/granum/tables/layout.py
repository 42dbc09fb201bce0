"""Find the table in a sheet of rows: past any title, under its header, without blank rows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from granum.messages import TableError, counted, notice, quote
from granum.tables import dates, numbers, words
from granum.tables.files import Sheet

TOP = 200  # Rows looked at.
MAX_TITLE_LINES = 30
DASHES = re.compile(r"[(\[]?[-=\N{EN DASH}]*[)\]]?")  # Under a header: an underline, or "no unit".
NOTE = re.compile(
    r"(?i)(data )?(sources?|notes?|footnotes?|legend|key|abbreviations?|quelle|fuente|n\.?b\.?)( \d)? ?:"
    r"|[*†‡©#]+ ?\w+ \w"
    r"|\(\d+ rows?\b|(generated|exported|printed|downloaded|created|last updated)( on| by| at| from|:)"
)
# The second and third row of Orange's files.
ORANGE_TYPES = frozenset("d c s t discrete continuous string text time".split())
ORANGE_ROLES = frozenset("class c meta m ignore i weight w".split()) | {""}


class SheetLayout(NamedTuple):
    """What the top of a sheet shows about all its rows."""

    header: list[str] | None  # Of the columns that are kept.
    needed: int  # The cells that a row must have,
    width: int  # and may have.
    kept: list[int]
    written: Sequence[str] = ()  # The header's cells, before they were tidied.
    categorical: Sequence[str] = ()  # The columns that the header declares so.

    def cut(self, sheet: Sheet, n_before: int) -> pl.DataFrame:
        """Return the cells of a sheet without blank rows as a frame, and refuse a row of the wrong length."""
        rows, lengths = sheet.rows, sheet.rows.list.len().to_numpy()
        ragged = lengths < self.needed
        if lengths.max() > self.width:
            ragged |= rows.list.slice(self.width).list.join("").str.contains(r"\S").to_numpy()
        cells = [pl.first().list.get(at, null_on_oob=True).str.strip_chars().alias(str(at)) for at in range(self.width)]
        body = rows.to_frame().select(cells)
        for margin in set(range(self.width)) - set(self.kept):
            ragged |= (body[:, margin].fill_null("") != "").to_numpy()
        if ragged.any():
            row = int(ragged.argmax())
            raise TableError(
                f"row {n_before + row + 1} (line {sheet.lines[row]}) has {counted(int(lengths[row]), 'cell')}, "
                f"but the table has {len(self.kept)} columns. "
                "Look for a separator too many or too few, or remove the line if it is not data."
            )
        return body[:, self.kept]


def without_blanks(sheet: Sheet, skipped: range | list[int]) -> Sheet:
    """Return the sheet without its blank rows, and those that the user skips."""
    kept = sheet.rows.list.join("").str.contains(r"\S").to_numpy()
    if skipped:
        kept = kept & (sheet.lines > skipped[-1] if isinstance(skipped, range) else ~np.isin(sheet.lines, skipped))
    return sheet._replace(rows=sheet.rows.filter(kept), lines=sheet.lines[kept])


def without_footnotes(sheet: Sheet, source: str, width: int | None) -> Sheet:
    """Return the last sheet of a file without the notes under its table, which is `width` columns wide if known."""
    tail = [[words.tidy(cell) for cell in row] for row in sheet.rows.tail(TOP).to_list()]
    lines, first = sheet.lines[-TOP:], len(tail)
    width = width or int(np.median([len(row) for row in tail] or [0]))
    while first > max(len(tail) - MAX_TITLE_LINES, 0) and may_be_note(tail[first - 1], width):
        first -= 1
    spaced = np.diff(lines) > 1
    for at in range(max(first, 2), len(tail)):
        filled = [cell for cell in tail[at] if cell]
        column = [row[place] for row in tail[:at] if (place := tail[at].index(filled[0])) < len(row)]
        wordy = filled[0].count(" ") >= 3 + 2 * np.median([cell.count(" ") for cell in column] or [0])
        apart = spaced[at - 1] and spaced[: at - 1].mean() < 0.1
        if filled[0] not in column and (NOTE.match(filled[0]) or (width > 1 and (wordy or apart))):
            count = len(tail) - at
            notice(f"{source}: skipped {counted(count, 'line')} of notes from line {lines[at]}: {quote(filled[0])}.")
            return sheet._replace(rows=sheet.rows[:-count], lines=sheet.lines[:-count])
    return sheet


def may_be_note(row: list[str], width: int) -> bool:
    """Tell whether a row has only a remark, and not the cells of a table of this width."""
    filled = [cell for cell in row if cell]
    if filled and NOTE.match(filled[0]):
        return len(row) != width or len(filled) < width or not any(map(_is_value, filled))
    if not filled or _is_value(filled[0]):
        return False
    return len(filled) == 1 or (len(row) < width and not any(map(_is_value, filled)) and filled[0].count(" ") >= 2)


def lay_out(sheet: Sheet, source: str, header: bool | None, expected: list[str]) -> tuple[SheetLayout, pl.DataFrame]:
    """Return the layout and body of a sheet without blank rows. `expected` are names that its header may hold."""
    rows, lines, _ = sheet
    if not len(rows):
        raise TableError("it is empty.")
    top = [[words.tidy(cell) for cell in row] for row in rows.head(TOP).to_list()]
    start, has_header = _find_start(top, header, expected)
    if start:
        notice(f"{source}: skipped {counted(start, 'line')} of title above line {lines[start]}.")
    names = top[start] if has_header else None
    written = [cell.strip() for cell in rows[start]] if has_header else []
    start += has_header
    categorical: list[str] = []
    if names:
        n_extra, categorical = _read_under_header(names, top[start:])
        if n_extra:
            notice(f"{source}: skipped {counted(n_extra, 'line')} under the header, from line {lines[start]}.")
        elif header is None and _is_second_header(top[start:]):
            raise TableError(
                f"line {lines[start]} looks like a second row of the header. Skip one of the two (--skip-rows, or "
                "skip_rows= in read_table), or say --header if it is data."
            )
        start += n_extra
    rows, lines = rows[start:], lines[start:]
    if not len(rows):
        raise TableError("it has a header but no rows.")

    lengths = rows.list.len().to_numpy()
    usual = int(np.bincount(lengths).argmax())
    one_more = names and len(names) > 1 and (lengths == len(names) + 1).all()
    if names and one_more and rows.list.first().is_unique().all() and (rows.list.last() != "").any():
        names = ["", *names]  # R leaves the column of row names out of the header.
    width = len(names) if names else usual
    needed = max((index + 1 for index, name in enumerate(names) if name), default=width) if names else width
    body = SheetLayout(names, needed, width, list(range(width))).cut(Sheet(rows, lines), 0)
    # Margins have neither name nor cells. Without a header, only those at the edges can be told from empty columns.
    used = [bool(names and names[index]) or bool((column != "").any()) for index, column in enumerate(body)]
    kept = [index for index in range(width) if used[index] or (not names and any(used[index:]))]
    names = names and [names[index] for index in kept]
    return SheetLayout(names, needed, width, kept, written, categorical), body[:, kept]


def _read_under_header(names: list[str], below: list[list[str]]) -> tuple[int, list[str]]:
    """Return the number of rows that a tool has put under the header, and the columns that they declare categorical."""
    first, second = [*below, [], []][:2]
    if first and all(map(DASHES.fullmatch, first)):
        return 1, []
    for at, row in enumerate((first, second), 1):  # Qualtrics adds the questions, and then their identifiers.
        if row and row[0].startswith('{"ImportId"'):
            return at, []
    if first and {"Response", "Open-Ended Response"} & set(first) and not first[0]:  # SurveyMonkey.
        return 1, []
    # Orange gives each column's type or lists its categories, and then any roles, in a row that may be blank.
    typed = [cell in ORANGE_TYPES for cell in first]
    has_roles = bool(second) and set(second) <= ORANGE_ROLES
    if has_roles and "class" in second:
        is_orange = all(known or " " in cell for known, cell in zip(typed, first, strict=True))
    else:  # They might be grades, unless they never come again.
        again = any(cell in column for cell, column in zip(first, _columns(below[1:], len(first)), strict=True))
        is_orange = len(first) > 1 and all(typed) and not again
    discrete = [name for name, cell in zip(names, first, strict=False) if cell in ("d", "discrete") or " " in cell]
    return (1 + has_roles, discrete) if is_orange else (0, [])


def _is_second_header(rows: list[list[str]]) -> bool:
    """Tell whether the first of these rows has words of its own in every column of few values, of three or more."""
    if len(rows) < 20:
        return False
    columns = [[row[at] for row in rows[1:] if at < len(row)] for at in range(len(rows[0]))]
    few = [(cell, column) for cell, column in zip(rows[0], columns, strict=True) if 4 * len(set(column)) <= len(column)]
    return len(few) >= 3 and all(
        cell.lower() not in words.ABSENT and not _is_value(cell) and cell not in column for cell, column in few
    )


def _find_start(top: list[list[str]], header: bool | None, expected: list[str]) -> tuple[int, bool]:
    """Return the position of the table's first row, and whether that is a header."""
    fills = [sum(map(bool, row)) for row in top]
    usual_length = int(np.bincount([len(row) for row in top[len(top) // 2 :]]).argmax())
    lower_half = _columns(top[max(1, len(top) // 2) :], usual_length)
    typed = [index for index, column in enumerate(lower_half) if _mostly_values(column)]
    full = max(fills[len(top) // 2 :])
    comments = [row[0].startswith("# ") and len(row) != usual_length for row in top[:MAX_TITLE_LINES]]
    candidates = [index for index, comment in enumerate(comments) if not comment] or [0]
    if header is not False:
        hits = [sum(position >= 0 for position in words.find(expected, top[index])) for index in candidates]
        best = candidates[int(np.argmax(hits))]
        if max(hits) and 2 * fills[best] > full and not _is_data(top[best], typed):
            return best, True

    # Above the first row of data, or the first full row, the fullest row is the header if any is.
    first = candidates[0]
    for index in candidates:
        wide = len(top[index]) >= usual_length - 1 and 2 * fills[index] > full
        if wide and _is_data(top[index], typed):
            if 2 * fills[first] <= full or len(top[first]) < usual_length - 1:
                data = (i for i in candidates if len(top[i]) == usual_length and _is_data(top[i], typed))
                first = min(index, next(data, index))
            break
        first = index if fills[index] > fills[first] else first
        if wide and fills[index] >= full:
            break
    return first, _is_header(top[first], top[first + 1 :], typed) if header is None else header


def _is_header(row: list[str], below: list[list[str]], typed: list[int]) -> bool:
    cells = [row[index] for index in typed if index < len(row) and row[index].lower() not in words.ABSENT]
    if cells and not _is_data(row, typed):
        return True
    if any(cell[0].isalpha() and not _is_value(cell) and not cell[-1].isdigit() for cell in cells):
        return True
    if cells:  # Years or channel numbers may head columns, as they do in a frame saved without names.
        return _counts_up(cells) and not any(_counts_up([r[i] for i in typed if i < len(r)]) for r in below[:20])
    columns = [(cell, column) for cell, column in zip(row, _columns(below, len(row)), strict=True) if cell]
    return not any(map(_is_value, row)) and 2 * sum(cell in column for cell, column in columns) <= len(columns)


def _is_data(row: list[str], typed: list[int]) -> bool:
    return _mostly_values([row[index] for index in typed if index < len(row)])


def _counts_up(cells: Sequence[str]) -> bool:
    values = numbers.parse(cells, ".")
    values = values[:-1] if len(values) > 3 else values  # The last may be the target.
    return len(values) >= 3 and bool((np.diff(values) == 1).all()) and (values[0] == 0 or values[0] >= 1900)


def _columns(rows: list[list[str]], width: int) -> list[list[str]]:
    return [[row[index] for row in rows[:40] if index < len(row)] for index in range(width)]


def _mostly_values(cells: list[str]) -> bool:
    cells = [cell for cell in cells if cell.lower() not in words.ABSENT]
    return 2 * sum(map(_is_value, cells)) > len(cells)


def _is_value(cell: str) -> bool:
    """Tell whether a cell is a number or a date. Times and limits such as "<5" may well head columns."""
    return (numbers.is_number(cell) and not numbers.LIMIT.match(cell)) or dates.is_date(cell)
