"""Finding age, AST, ALT and platelets in a laboratory's table, in the units that the scores need."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from granum.liver.scores import MOST_PLATELETS, find_faults
from granum.models.conditions import Values
from granum.tables import words
from granum.tables.cells import clean_numbers, read_numbers
from granum.tables.encoder import find_columns
from granum.tables.messages import TableError, quote, quote_some
from granum.tables.table import Table

ENZYME = "(amino ?trans(ferase|aminase)|transaminase)"
NAMES = {
    "age": "age|alter|edad|idade",
    "AST": f"s?ast|asat|s?got|tgo|aspartate? {ENZYME}",
    "ALT": f"s?alt|alat|s?gpt|tgp|al[a]?[nm]ine? {ENZYME}",
    "platelets": "plts?|plat|platelets?|plateletcount|thrombocytes?|thrombozyten|thrombo",
}
FILLERS = "serum|plasma|blood|s|p|b|count|counts|level|value|total|patient|patients|of|the|in|per"
UNIT_WORDS = r"i?u|ul|iul|l|[umn]?kat|[umn]l|mcl|x?\d+\w*|x|k|g|e\d+|mm\d?|c?u?mm|cu|cells|lakhs?|thou\w*"
UNIT_WORDS += "|years?|yrs?|y|months?|days?"
MICROLITRE = r"/?(ul|mcl|mm3|cu?mm)"
# Each with its factor, and tried in order.
UNITS = {
    "age": {"months": (r"month", 1 / 12), "days": (r"day", 1 / 365.25)},
    "AST": {"µkat/L": (r"ukat", 60), "nkat/L": (r"nkat", 0.06)},
    "platelets": {
        "10⁹/L": (rf"10?e?0?9/?l|g/l|/nl|(10?e?0?3|1000|k|thou\w*){MICROLITRE}|10?e?0?[39]$", 1),
        "10⁴/µL": (rf"10?e?0?4{MICROLITRE}", 10),
        "lakh/µL": (r"lakh", 100),
        "per µL": (rf"{MICROLITRE}$", 1e-3),
    },
}
UNITS["ALT"] = UNITS["AST"]
LOW_MEDIAN, TELLING_ROWS = 45, 10  # So many patients do not have so few platelets, in 10⁹/L.


class Measure(NamedTuple):
    """A quantity in the scores' unit, with NaN where it has no usable value."""

    column: str
    values: Values
    faults: dict[int, str]  # By row.
    converted_from: str


def read_measures(
    table: Table, named: Mapping[str, str | None], platelet_unit: str | None = None
) -> dict[str, Measure]:
    """Those of age, AST, ALT and platelets that the table has. `named` are columns that the user chose."""
    measures = {}
    for name in NAMES:
        chosen = named.get(name)
        positions = find_columns(table, [words.tidy(chosen)]) if chosen else _recognise(name, table.names)
        if len(positions) > 1:
            found = quote_some(table.names[at] for at in positions)
            raise TableError(f"Several columns could be {name}: {found}. Name one with --{name.lower()}.")
        if positions:
            measures[name] = _read(table, positions[0], name, platelet_unit if name == "platelets" else None)
    if len({own.column for own in measures.values()}) < len(measures):
        raise TableError("One column cannot be two of age, AST, ALT and platelets.")
    return measures


def _plain(text: str) -> str:
    return (
        unicodedata.normalize("NFKC", text)
        .lower()
        .replace("\N{GREEK SMALL LETTER MU}", "u")
        .replace("\N{MULTIPLICATION SIGN}", "x")
    )


def _recognise(name: str, headers: list[str]) -> list[int]:
    """A header holds the quantity's names, and otherwise only units. "AST/ALT ratio" and "AST ULN" do not."""
    own = f"({NAMES[name]})"
    whole = re.compile(rf"(({FILLERS}) )*{own}( ({own}|{FILLERS}|{UNIT_WORDS}))*")
    spaced = [re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header) for header in headers]
    return [
        at
        for at, header in enumerate(spaced)
        if len(header) < 100 and whole.fullmatch(" ".join(re.findall(r"[^\W_]+", _plain(header))))
    ]


def _find_unit(name: str, text: str) -> tuple[str, float] | None:
    squeezed = re.sub(r"[\s^*_()\[\],.]|per", "", re.sub(NAMES[name], "", _plain(text)))
    return next(((unit, factor) for unit, (form, factor) in UNITS[name].items() if re.search(form, squeezed)), None)


def _read(table: Table, position: int, name: str, stated_unit: str | None) -> Measure:
    faults, written_unit = {}, ""
    if table.holds(position) == "number":
        values = table.values(position)
    else:
        text = table.text(position).without(words.ABSENT)
        values, odd, _, written_unit, _ = read_numbers(table, position, text)
        faults = {row: f"{name} {quote(text.words[text.codes[row]])} is not a number" for row in odd.tolist()}
    values = np.where(np.isinf(values), values, clean_numbers(table, position, np.where(np.isinf(values), 0, values)))
    unit = _find_unit(name, stated_unit or written_unit or table.names[position])
    if stated_unit and not unit:
        raise TableError(f"--platelet-unit is 10^9/L, 10^3/uL, 10^4/uL, lakh/uL or /uL; not {quote(stated_unit)}.")
    if name == "platelets" and not stated_unit:
        unit = _check_platelets(table.locate(position), values, unit)
    factor = unit[1] if unit else 1
    if factor == 1e-3 and not stated_unit:
        low = np.flatnonzero((values > 0) & (values <= MOST_PLATELETS)).tolist()
        faults |= {row: f"platelets {values[row]:g} may be per µL or in 10⁹/L" for row in low}
    values = values / (1 / factor) if factor < 1 else values * factor
    faults = find_faults(name, values) | faults
    values[list(faults)] = np.nan
    return Measure(table.names[position], values, faults, unit[0] if unit and factor != 1 else "")


def _check_platelets(place: str, values: Values, unit: tuple[str, float] | None) -> tuple[str, float] | None:
    """The header's unit if the values bear it out, or else the one that they show."""
    known = values[(values > 0) & np.isfinite(values)]
    median = float(np.median(known)) if len(known) else np.nan
    if unit is None and median > 5 * MOST_PLATELETS:
        return "per µL", 1e-3
    low = (
        median <= MOST_PLATELETS
        if unit and unit[1] < 1
        else unit is None and median < LOW_MEDIAN and len(known) >= TELLING_ROWS
    )
    if low or median * (unit[1] if unit else 1) > MOST_PLATELETS:
        raise TableError(
            f"{place}: a median of {median:g} is not what platelets have {unit[0] if unit else 'in 10⁹/L'}. "
            "Give their unit with --platelet-unit: 10^9/L, 10^4/uL, lakh/uL or /uL."
        )
    return unit
