"""The frame that `read_table` gives, which remembers how its file wrote numbers and dates.

Once "120 lb" is the number 120, a model that learned kilograms could not tell. With the cells as they were written,
it reads the frame just as a command reads the file.
"""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import polars as pl

from granum.tables.table import FileColumn

# The methods whose result has some of a frame's rows and columns.
SELECTING = (
    "__getitem__ cast clone drop drop_nulls fill_null filter gather gather_every head hstack join limit rechunk "
    "remove reverse sample select slice sort tail unique vstack with_columns with_row_index"
).split()


class FileFrame(pl.DataFrame):
    """A polars frame that keeps, by name, the source of each column that it typed, and any variable labels."""

    _file_columns: Mapping[str, FileColumn] = {}
    _variable_labels: Mapping[str, str] = {}

    @classmethod
    def of(cls, frame: pl.DataFrame, file_columns: Mapping[str, FileColumn], labels: Mapping[str, str]) -> "FileFrame":
        """Return the frame with these sources and labels, less the sources of columns that it lacks."""
        found = cls(frame)
        found._file_columns = {name: file_columns[name] for name in frame.columns if name in file_columns}
        found._variable_labels = labels
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return FileFrame.of, (pl.DataFrame(self), self._file_columns, self._variable_labels)


def _remembering(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(frame: FileFrame, *arguments: Any, **options: Any) -> Any:
        result = method(frame, *arguments, **options)
        if not isinstance(result, pl.DataFrame):
            return result
        return FileFrame.of(result, frame._file_columns, frame._variable_labels)

    return call


for _name in SELECTING:
    setattr(FileFrame, _name, _remembering(getattr(pl.DataFrame, _name)))
