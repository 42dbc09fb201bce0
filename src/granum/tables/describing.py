"""What would be learned from a table: each column's type and contents, and every decision that was taken."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from granum.messages import InputTypeError, TableError, TableNotice, counted, keeping_notices, notice, printable, quote
from granum.tables.columns import Column, ColumnType
from granum.tables.encoder import Encoded, Encoder, encode_column, find_columns, stated_kinds
from granum.tables.groups import find_group_column
from granum.tables.inference import Typed, type_column
from granum.tables.leaks import point_out_leaks, point_out_unmeasured
from granum.tables.source import Source
from granum.tables.table import Table, as_table
from granum.tables.words import tidy

MAX_LISTED, MAX_NUMERIC_CLASSES, WIDTH = 6, 10, 100
SCHEMA = {"column": str, "label": str, "type": str, "unit": str, "values": str, "missing": float}
HINT = "To change a type: --type COL=TYPE, --levels COL=LOW,...,HIGH or --drop COL; in Python, column_types=."


@dataclass(frozen=True, eq=False)
class Description:
    """What `describe` found. It prints as a table and its notes.

    Attributes
    ----------
    n_rows : int
    columns : polars.DataFrame
        For each column its `label`, `type`, `unit`, range or categories as `values`, and share of `missing` cells.
        The type "unreadable" means that a fit would refuse the column, for the reason in the notices.
    notices : list of str
        Each decision, with the option that changes it, and each warning.
    """

    n_rows: int
    columns: pl.DataFrame
    notices: list[str]

    def __str__(self) -> str:
        rows = [("column", "type", "missing", "values")]
        for name, label, kind, unit, values, missing in self.columns.iter_rows():
            share = "" if not missing else "<1%" if missing < 0.005 else f"{missing:.0%}"
            rows.append((name, kind + f" in {unit}" * bool(unit), share, values + f"  [{label}]" * bool(label)))
        rows = [tuple(map(printable, row)) for row in rows]  # type: ignore[misc]
        first, second, third = (max(len(row[at]) for row in rows) for at in range(3))
        table = [f"{row[0]:{first}}  {row[1]:{second}}  {row[2]:>{third}}  {row[3]}".rstrip() for row in rows]
        indent = " " * min(first + second + third + 6, WIDTH // 2)
        table = [fill(line, WIDTH, subsequent_indent=indent, break_on_hyphens=False) for line in table]
        notes = [fill(f"Note: {text}", WIDTH, subsequent_indent="  ", break_on_hyphens=False) for text in self.notices]
        size = f"{counted(self.n_rows, 'row')}, {counted(len(self.columns), 'column')}."
        return "\n".join([size, "", *table, "", *notes, *[""] * bool(notes), HINT])

    __repr__ = __str__


def describe(
    data: Any, target: str | None = None, *, column_types: Mapping[Any, ColumnType] | None = None, **options: Any
) -> Description:
    """Show what a model would learn from, without fitting one.

    Parameters
    ----------
    data : path, frame or array
    target : str, optional
        The column to predict. With it, likely leaks and labelled rows without measurements are pointed out.
    column_types : dict, optional
        As for `read_table` and the estimators.
    **options
        For a path, the other options of `read_table`.

    Examples
    --------
    >>> import polars as pl
    >>> table = pl.DataFrame({"age": ["20-29", "30-39", "40+", None], "dose": ["5 mg", "<1 mg", "8 mg", "2 mg"]})
    >>> describe(table).columns.select("type", "unit", "values", "missing").rows()
    [('ordered', '', '20-29, 30-39, 40+', 0.25), ('number', 'mg', '1 to 8', 0.0)]
    """
    with warnings.catch_warnings(action="ignore", category=TableNotice), keeping_notices() as caught:
        table = _open(data, options, [target] if target else [])
        kinds = stated_kinds(table, column_types)
        (position,) = find_columns(table, [tidy(target)]) if target else (None,)
        typed = [_type_alone(table, at, kinds.get(at), at == position) for at in range(len(table.names))]
        _point_out_traps(table, typed, position)
    rows = [_summarise(column, values, table.labels.get(column.name, "")) for column, values in typed]
    notices = dict.fromkeys(str(found) for found in caught if isinstance(found, TableNotice))
    return Description(len(table), pl.DataFrame(rows, SCHEMA, orient="row"), list(notices))


def _open(data: Any, options: dict[str, Any], expected: list[str]) -> Table:
    if unknown := options.keys() - Source._fields[1:]:
        raise InputTypeError(f"describe has no option {quote(min(unknown))}.")
    if isinstance(data, str | PathLike):
        return Source(Path(data), **options).open(expected)
    if options:
        raise InputTypeError("The options of read_table are for a path, and not for a table that is read already.")
    return as_table(data)


def _type_alone(table: Table, position: int, kind: ColumnType | None, is_target: bool) -> Typed:
    """Type one column as a fit would. What a fit would refuse is a notice here, so that the rest is still shown."""
    try:
        return type_column(table, position, kind) if is_target else encode_column(table, position, kind)
    except (TableError, InputTypeError) as error:
        notice(str(error))
        return Column(table.names[position], "unreadable"), np.full(len(table), np.nan)


def _point_out_traps(table: Table, typed: list[Typed], target: int | None) -> None:
    features = [pair for at, pair in enumerate(typed) if at != target]
    if not features:
        return
    columns = tuple(replace(column, kind=column.kind.replace("unreadable", "ignore")) for column, _ in features)
    data = Encoded(Encoder(columns), np.column_stack([values for _, values in features]))
    rest = table if target is None else table.drop(target)
    if (
        table.named
        and (found := find_group_column(rest, data, None if target is None else typed[target][1])) is not None
    ):
        notice(
            f"{rest.locate(found)}: its {len(rest.text(found).words):,} values look like patients, customers or "
            "devices with several rows each. A fit holds their rows out together; --group and --no-group settle that."
        )
    if target is None or typed[target][0].kind in ("ignore", "unreadable"):
        return
    column, values = typed[target]
    labelled = np.flatnonzero(~np.isnan(values))
    if len(labelled) < len(table):
        notice(f"{table.locate(target)}: the target is missing in {counted(len(table) - len(labelled), 'row')}.")
        point_out_unmeasured(rest, labelled)
    distinct, codes = np.unique(values[labelled], return_inverse=True)
    numeric = column.kind not in ("category", "ordered") and len(distinct) > MAX_NUMERIC_CLASSES
    point_out_leaks(data.take(labelled), codes, numeric)


def _summarise(column: Column, values: NDArray[np.float64], label: str) -> tuple[Any, ...]:
    present, shown = values[~np.isnan(values)], ""
    if column.kind in ("ignore", "unreadable"):
        return column.name, label, column.kind, "", "", None
    if column.levels:
        shown = ", ".join(column.levels if len(column.levels) <= MAX_LISTED else _ends_of(column.levels))
    elif column.categories:
        commonest = np.argsort(-np.bincount(present.astype(np.intp)), kind="stable")[:MAX_LISTED]
        shown = ", ".join(quote(column.categories[code], 24)[1:-1] for code in commonest)
        shown += f" and {len(column.categories) - MAX_LISTED:,} more" * (len(column.categories) > MAX_LISTED)
    elif len(present):
        ends = (float(f"{end:.6g}") if column.kind == "number" else end for end in (present.min(), present.max()))
        shown = " to ".join(dict.fromkeys(map(column.show, ends)))
    return column.name, label, column.kind, column.unit, shown, 1 - len(present) / len(values)


def _ends_of(levels: tuple[str, ...]) -> list[str]:
    return [*levels[:3], "...", *levels[-2:]]
