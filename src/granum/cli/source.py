"""A table named on the command line, with the options for reading it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from granum.tables.table import Conventions, Table


class Source(NamedTuple):
    path: Path
    header: bool | None
    sheet: str | None
    decimal: str | None
    day_first: bool | None
    missing: list[str] | None

    def open(self, expected: Iterable[str]) -> "Table":
        """`expected` are names that the header is likely to hold."""
        (table,) = self.batches(expected, bounded=False)
        return table

    def batches(self, expected: Iterable[str], bounded: bool = True) -> Iterator["Table"]:
        from granum.tables.reading import open_table

        return open_table(self.path, self.header, self.sheet, self.conventions, expected, bounded)

    @property
    def conventions(self) -> "Conventions":
        from granum.tables.table import Conventions

        return Conventions(self.decimal, self.day_first, tuple(self.missing or ()))
