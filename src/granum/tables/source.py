"""A table's file, with the options for reading it. This loads no heavy library, so `--help` stays instant."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from granum.tables.table import Conventions, Table


class Source(NamedTuple):
    path: Path
    header: bool | None = None
    sheet: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    missing: list[str] | None = None

    def open(self, expected: Iterable[str]) -> "Table":
        """Return the whole table. `expected` are names that its header is likely to hold."""
        (table,) = self.batches(expected, bounded=False)
        return table

    def batches(self, expected: Iterable[str], bounded: bool = True) -> Iterator["Table"]:
        from granum.tables.reading import open_table

        return open_table(self.path, self.header, self.sheet, self.conventions, expected, bounded)

    @property
    def conventions(self) -> "Conventions":
        from granum.tables.table import Conventions

        return Conventions(self.decimal, self.day_first, tuple(self.missing or ()))
