"""Choosing and reading a sheet of a workbook."""

import io
import re
import zlib
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile, ZipFile

from granum.messages import TableError, notice, quote, quote_some
from granum.tables import numbers
from granum.tables.limits import MAX_CELLS, MAX_WORKBOOK_BYTES
from granum.tables.table import as_word

FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>')


def read_workbook(content: bytes, name: str | None, expected: list[str], source: str) -> tuple[list[list[str]], int]:
    """Return a sheet's cells as text, and the number of its first row."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    _check_size(content)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if name is not None and name not in workbook.sheet_names:
            raise TableError(f"it has no sheet {quote(name)}, only {quote_some(workbook.sheet_names)}.")
        visible = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        shown = [sheet.name for sheet in workbook.sheets_metadata if (sheet.typ, sheet.visible) == visible]
        merges = b"opendocument.spreadsheet" not in content[:200]  # Calamine does not give those of an ods file.
        opened = (workbook.get_sheet_by_name(title, load_merged_cells=merges) for title in ([name] if name else shown))
        sheets = [sheet for sheet in opened if sheet.height]
    except CalamineError as error:
        raise TableError(f"it is not a readable workbook ({error}).") from error
    if not sheets:
        raise TableError("it is empty.")
    # The first sheet that has the wanted columns, or else that is more than a cover page.
    largest = max(sheet.height * sheet.width for sheet in sheets)
    hits = {s.name: len(set(expected) & {cell for row in s.to_python(nrows=30) for cell in row}) for s in sheets}
    sheet = max(sheets, key=lambda s: (hits[s.name], 10 * s.height * s.width > largest))
    if len(sheets) > 1:
        notice(
            f"{source}: read sheet {quote(sheet.name)} of {len(sheets)}. Choose another with --sheet, "
            "or sheet= in read_table."
        )
    rows, corner = [[as_word(cell) for cell in row] for row in sheet.to_python()], sheet.start or (0, 0)
    _fill_merged(rows, sheet.merged_cell_ranges if merges else [], corner)
    return rows, 1 + corner[0]


def _fill_merged(rows: list[list[str]], ranges: list[Any], corner: tuple[int, int]) -> None:
    """Give each merged cell its value. A title, a note or a heading over several columns stays in the first."""
    first_data = next((at for at, row in enumerate(rows[:30]) if sum(map(numbers.is_number, row))), 1)
    for (top, left), (bottom, right) in sorted(ranges):
        top, bottom, left, right = top - corner[0], bottom - corner[0], left - corner[1], right - corner[1]
        if 0 <= top < len(rows) and 0 <= left < len(rows[top]):
            alone = sum(map(bool, rows[top])) == 1
            for row in rows[top : top + 1 if alone and right > left else bottom + 1]:
                span = slice(left, left + 1 if alone or top < first_data else right + 1)
                row[span] = [rows[top][left]] * len(row[span])


def _check_size(content: bytes) -> None:
    """Calamine lays a sheet out as one rectangle, and ends the process if there is no memory for that."""
    with suppress(BadZipFile, zlib.error, EOFError, RuntimeError), ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise TableError("it unpacks to more than 1 GiB, which is the limit for a workbook. Save it as CSV.")
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                _check_corner(archive.read(member))


def _check_corner(sheet: bytes) -> None:
    columns, height = set(), b"0"
    for cell in FILLED_CELL.finditer(sheet):
        columns.add(cell[1])
        height = cell[2]  # Rows are written in order.
    widest = max(columns, key=lambda letters: (len(letters), letters), default=b"")
    width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(widest)))
    if width * int(height) > MAX_CELLS:
        raise TableError(
            f"a sheet reaches to column {widest.decode()} and row {int(height):,}, and the limit is "
            f"{MAX_CELLS:,} cells. Delete any stray cell out there, or save it as CSV."
        )
