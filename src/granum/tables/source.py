"""A table's file, with the options for reading it. This loads no heavy library, so `--help` stays instant."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from granum.messages import TableError, quote

if TYPE_CHECKING:
    from granum.tables.table import Conventions, Table

STDIN = Path("-")
Missing = Iterable[Any] | Mapping[str, Any]


class Source(NamedTuple):
    """`read_table` describes the fields."""

    path: Path
    header: bool | None = None
    sheet: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    missing: Missing | None = None
    year_first: bool | None = None
    encoding: str | None = None
    skip_rows: int | Iterable[int] | None = None

    def open(self, expected: Iterable[str]) -> "Table":
        """Return the whole table. `expected` are names that its header is likely to hold."""
        (table,) = self.batches(expected, bounded=False)
        return table

    def batches(self, expected: Iterable[str], bounded: bool = True) -> Iterator["Table"]:
        from granum.tables.reading import open_table

        return open_table(self._replace(path=self.path.expanduser()), list(expected), bounded)

    @property
    def name(self) -> str:
        return "standard input" if self.path == STDIN else self.path.name

    @property
    def conventions(self) -> "Conventions":
        """Return the options that say how cells are written."""
        from granum.tables.table import Conventions, as_word

        def as_codes(given: Any) -> tuple[str, ...]:
            return tuple(map(as_word, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))

        if self.decimal not in (None, ".", ","):
            raise TableError(f"The decimal mark is '.' or ',', not {quote(self.decimal)}.")
        by_column = self.missing if isinstance(self.missing, Mapping) else {}
        shared = () if by_column or self.missing is None else as_codes(self.missing)
        codes = {name: as_codes(by_column[name]) for name in by_column}
        return Conventions(self.decimal, self.day_first, shared, self.year_first, codes)

    @property
    def skipped(self) -> range | list[int]:
        """Return the numbers of the lines to skip, which count from 1."""
        listed = isinstance(self.skip_rows, Iterable)
        lines: list[Any] = list(self.skip_rows) if listed else [self.skip_rows or 0]  # type: ignore[arg-type]
        if not all(hasattr(line, "__index__") and line >= listed for line in lines):
            raise TableError(
                f"skip_rows is a number of lines, or a list of lines from 1 on, not {quote(self.skip_rows)}."
            )
        return lines if listed else range(1, lines[0] + 1)
