"""A table named on the command line, with the options for reading it."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from granum.tables.table import Table


class Source(NamedTuple):
    path: Path
    header: bool | None
    sheet: str | None
    decimal: str | None
    day_first: bool | None
    missing: list[str] | None

    def open(self, expected: Iterable[str]) -> "Table":
        """`expected` are names that the header is likely to hold."""
        from granum.tables.reading import open_table
        from granum.tables.table import Conventions

        conventions = Conventions(self.decimal, self.day_first, tuple(self.missing or ()))
        return open_table(self.path, self.header, self.sheet, conventions, expected)
