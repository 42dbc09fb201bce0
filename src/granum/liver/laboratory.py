"""Finding age, AST, ALT and platelets in a laboratory's table, in the units that the scores need."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.liver.quantities import (
    PER_MICROLITRE,
    QUANTITIES,
    Unit,
    doubt_unit,
    find_faults,
    find_unit,
    recognise,
    require_unit,
    require_units,
    unit_text,
)
from granum.messages import TableError, quote, quote_some
from granum.models.conditions import Values
from granum.tables import words
from granum.tables.cells import clean_numbers, read_numbers
from granum.tables.encoder import find_columns
from granum.tables.table import Table

MIN_MEDIAN_PER_MICROLITRE = 10_000
WITH_UNIT = re.compile(r"((?>[-+]?[\d.,]+(?:[ ']\d{3}(?![\d/]))*(?:[eE][-+]?\d+)?)) ?(.+)")


class Measure(NamedTuple):
    """This is a quantity in the scores' unit, with NaN where it has no usable value."""

    column: str
    values: Values
    faults: dict[int, str]  # By row.
    converted_from: str


def read_measures(
    table: Table, named: Mapping[str, str | None], platelet_unit: str | None = None, enzyme_unit: str | None = None
) -> dict[str, Measure]:
    """Return those of age, AST, ALT and platelets that the table has. `named` are columns that the user chose."""
    units = require_units(enzyme_unit, platelet_unit)
    columns = {}
    for name in QUANTITIES:
        chosen = named.get(name)
        positions = find_columns(table, [words.tidy(chosen)]) if chosen else recognise(name, table.names)
        if len(positions) > 1:
            found = quote_some(table.names[at] for at in positions)
            raise TableError(f"Several columns could be {name}: {found}. Name one with --{name.lower()}.")
        if positions:
            columns[name] = positions[0]
    if len(set(columns.values())) < len(columns):
        raise TableError("One column cannot be two of age, AST, ALT and platelets.")
    return {name: _read(table, position, name, units.get(name)) for name, position in columns.items()}


def _read(table: Table, position: int, name: str, column_unit: Unit | None) -> Measure:
    """Return a column's measure. A unit in a cell comes before the stated one, and that before the header's."""
    place, header = table.locate(position), table.names[position]
    if column_unit is None and (text := unit_text(name, header)):
        column_unit = find_unit(name, text)
        if column_unit is None:
            raise TableError(f"{place}: the header has no known unit of {name}. {QUANTITIES[name].advice}")
    values, cell_units, faults = _read_cells(table, position, name)
    converted_from = []
    for code in np.unique(cell_units).tolist():
        rows = np.flatnonzero(cell_units == code)
        written, unit = values[rows], column_unit if code < 0 else QUANTITIES[name].units[code]
        if name == "platelets" and unit is None and _is_per_microlitre(written):
            unit, low = PER_MICROLITRE, rows[(written > 0) & (written <= QUANTITIES[name].possible[1])].tolist()
            faults |= {row: f"platelets {values[row]:g} may be per µL or in 10⁹/L" for row in low}
        if doubt := doubt_unit(name, written, unit):
            if 2 * len(rows) >= len(values):
                raise TableError(f"{place}: {doubt}")
            faults |= {row: f"{name} {values[row]:g} may be in another unit" for row in rows[written > 0].tolist()}
        faults = {int(rows[at]): fault for at, fault in find_faults(name, written, unit).items()} | faults
        if unit and unit.factor != 1 and not np.isnan(written).all():
            values[rows] = unit.convert(written)
            converted_from.append(unit.name)
    values[list(faults)] = np.nan
    return Measure(header, values, faults, " and ".join(dict.fromkeys(converted_from)))


def _read_cells(table: Table, position: int, name: str) -> tuple[Values, NDArray[np.intp], dict[int, str]]:
    """Return the numbers as written, the position of each one's unit or -1, and the cells that are no number."""
    if table.holds(position) == "number":
        values, codes, faults = table.values(position), np.full(len(table), -1), {}
    else:
        text = table.text(position).without(words.ABSENT)
        digits, units = list(text.words), np.full(len(text.words), -1)
        for at, word in enumerate(text.words):
            if not (parts := WITH_UNIT.fullmatch(word)):
                continue
            if unit := find_unit(name, parts[2]):
                digits[at], units[at] = parts[1], QUANTITIES[name].units.index(unit)
            elif unit_text(name, parts[2]) and re.search(r"[^\W\d_]|%", parts[2]):  # Not a flag, as in "80 H".
                require_unit(name, parts[2], table.locate(position, int(np.argmax(text.codes == at))))
        reading = read_numbers(table, position, text._replace(words=digits), unit="")
        limits = np.isin(text.codes, reading.limits)  # A score of "<5" would be only a bound, and pass for a value.
        values, codes = np.where(limits, np.nan, reading.values), text.spread(units, -1)
        odd = np.union1d(reading.odd, np.flatnonzero(limits)).tolist()
        faults = {row: f"{name} {quote(text.words[text.codes[row]])} is not a number" for row in odd}
    values = np.where(np.isinf(values), values, clean_numbers(table, position, np.where(np.isinf(values), 0, values)))
    return values, codes, faults


def _is_per_microlitre(counts: Values) -> bool:
    known = counts[(counts > 0) & np.isfinite(counts)]
    return bool(len(known) and np.median(known) > MIN_MEDIAN_PER_MICROLITRE)
