"""The quantities behind the scores: their names, their units, and which values are plausible."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from granum.messages import TableError, quote
from granum.models.conditions import Values
from granum.tables.columns import show_number

MIN_COHORT_ROWS = 10  # From so many patients on, their median says something about the unit.
MAX_MICROKATAL = 20  # Values from here on are usual in U/L, and rare in µkat/L.


class Unit(NamedTuple):
    name: str
    pattern: str  # Of its words and numbers, run together in lower case.
    factor: float  # To the scores' unit.

    def convert(self, values: Values) -> Values:
        return values / (1 / self.factor) if self.factor < 1 else values * self.factor  # 1 / 1000 is not exact.


class Quantity(NamedTuple):
    """The first of the `units` is that of the scores, and of the three ranges."""

    names: str
    units: tuple[Unit, ...]
    possible: tuple[float, float]  # No other value is ever scored.
    unmistakable: tuple[float, float]  # Other values are usual in another unit, so they need theirs stated.
    cohort_median: tuple[float, float]
    advice: str


MICROLITRE = r"(ul|mcl|microl(it(er|re))?|mm3|cu?mm)"
PER_MICROLITRE = Unit("per µL", MICROLITRE, 1e-3)
MICROKATAL = Unit("µkat/L", r"(u|micro)kat(al)?l?", 60)
PLATELET_UNITS = (
    Unit("10⁹/L", rf"((10e?|1e)0?9|g|giga|gpt)l?|nl|((10e?|1e)0?3|1000s?|k|th|thou\w*?){MICROLITRE}?|10e?6ml", 1),
    Unit("10⁴/µL", rf"((10e?|1e)0?4|10000){MICROLITRE}", 10),
    Unit("lakh/µL", rf"(lakhs?|lacs?|(10e?|1e)0?5){MICROLITRE}?", 100),
    PER_MICROLITRE,
)
ENZYME_UNITS = (
    Unit("U/L", r"(i?u|ui|i?e|units?)(l|lit(er|re))?|mi?uml", 1),
    MICROKATAL,
    Unit("nkat/L", "nkatl?", 0.06),
)
AGE_UNITS = (
    Unit("years", r"y|yrs?|years?", 1),
    Unit("months", r"mos?|months?", 1 / 12),
    Unit("weeks", r"wks?|weeks?", 7 / 365.25),
    Unit("days", r"days?", 1 / 365.25),
)
ENZYME = "(amino ?trans(ferase|aminase)|transaminase)"
ENZYME_ADVICE = "Give the unit with --enzyme-unit or enzyme_unit=: U/L, ukat/L or nkat/L."
QUANTITIES = {
    "age": Quantity(
        "age|alter|edad|idade",
        AGE_UNITS,
        (1e-3, 125),
        (1, 125),
        (1, 125),
        "Give ages in years, or put months, weeks or days in the header.",
    ),
    "AST": Quantity(
        f"s?ast|asat|s?got|tgo|aspartate? {ENZYME}", ENZYME_UNITS, (4, 30_000), (10, 30_000), (10, 300), ENZYME_ADVICE
    ),
    "ALT": Quantity(
        f"s?alt|alat|s?gpt|tgp|al[a]?[nm]ine? {ENZYME}", ENZYME_UNITS, (2, 30_000), (5, 30_000), (5, 300), ENZYME_ADVICE
    ),
    "platelets": Quantity(
        "plts?|plat|platelets?|plateletcount|thrombocytes?|thrombozyten|thrombo",
        PLATELET_UNITS,
        (1, 2000),
        (10, 1000),
        (45, 1000),
        "Give the unit with --platelet-unit or platelet_unit=: 10^9/L, 10^3/uL, 10^4/uL, lakh/uL or /uL.",
    ),
}
POSSIBLE_ULN = (10, 150)  # In U/L.

FILLERS = "serum|plasma|blood|s|p|b|count|counts|level|value|total|patient|patients|of|the|in|per|cells?|x"
TIME_WORDS = r"y|yrs?|years?|mos?|months?|wks?|weeks?|days?|hours?|decades?"
# Known or not: a header that holds one of these states a unit.
UNIT_WORDS = (
    r"m?i?u|ui|ie|iul|units?|(micro|[umnp])?(kat|katal|mol|g)l?|[umndf]?l|mcl?|micro\w*|lit(er|re)|x?(10|1e)\w*|k|e\d+"
    r"|mm\d?|c?u?mm|cu|giga|lakhs?|lacs?|thou\w*|millions?|karmen|%"
)


def recognise(name: str, headers: list[str]) -> list[int]:
    """Return the positions of the headers that hold the quantity's names and otherwise only units.

    "AST/ALT ratio" and "AST ULN" do not.
    """
    names = f"({QUANTITIES[name].names})"
    whole = re.compile(rf"(({FILLERS}) )*{names}( ({names}|{FILLERS}|{UNIT_WORDS}|{TIME_WORDS}|\d\w*))*")
    return [
        at
        for at, header in enumerate(headers)
        if len(header) < 100 and whole.fullmatch(" ".join(_split(re.sub(r"[(\[][^/]*/.*[)\]]$", "", header))))
    ]


def find_unit(name: str, text: str) -> Unit | None:
    """Return the unit of this quantity that the whole text spells, if there is one."""
    words = _split(text)
    spelt = "".join(word for word in words if not re.fullmatch(f"per|cells?|x|{QUANTITIES[name].names}", word))
    return next((unit for unit in QUANTITIES[name].units if re.fullmatch(f"x?({unit.pattern})", spelt)), None)


def require_unit(name: str, text: str, place: str = "") -> Unit:
    """Return the unit that the text spells, and refuse an unknown one."""
    if unit := find_unit(name, text):
        return unit
    raise TableError(f"{place}{': ' * bool(place)}{quote(text)} is no known unit of {name}. {QUANTITIES[name].advice}")


def require_units(enzyme_unit: str | None, platelet_unit: str | None) -> dict[str, Unit]:
    """Return the units that a user stated, by quantity."""
    stated = {"AST": enzyme_unit, "ALT": enzyme_unit, "platelets": platelet_unit}
    return {name: require_unit(name, text) for name, text in stated.items() if text is not None}


def unit_text(name: str, header: str) -> str:
    """Return the part of a header that states a unit, known or not, or an empty text."""
    if name == "age":
        return " ".join(word for word in _split(header) if re.fullmatch(TIME_WORDS, word))
    text, kept = re.sub(rf"(?<![a-z])({QUANTITIES[name].names})(?![a-z])", " ", _plain(header)), [""]
    for match in re.finditer(r"[^\W_]+|%", text):
        word, before, after = match[0], text[: match.start()].rstrip(), text[match.end() :].lstrip()
        in_fraction = before.endswith("/") or after.startswith("/")
        exponent = word.isdigit() and re.fullmatch(r"x?10e?|1|mm", kept[-1])
        if in_fraction or exponent or re.fullmatch(UNIT_WORDS, word):
            kept.append(word)
    return " ".join(kept[1:])


def doubt_unit(name: str, values: Values, unit: Unit | None) -> str | None:
    """Say why these values as a whole are not in this unit or, with None, in that of the scores; or return None."""
    quantity = QUANTITIES[name]
    written = values[(values > 0) & np.isfinite(values)]
    known = unit.convert(written) if unit else written
    lowest, highest = quantity.possible if unit else quantity.unmistakable
    if len(known) >= MIN_COHORT_ROWS and not (unit and unit.factor == 1):
        lowest, highest = lowest if unit else quantity.cohort_median[0], quantity.cohort_median[1]
    if 2 * max(np.sum(known < lowest), np.sum(known > highest)) <= len(known):
        return None
    shown = f"{'a median of ' * (len(known) > 1)}{np.median(written):g}"
    return f"{shown} is not plausible for {name} ({(unit or quantity.units[0]).name}). {quantity.advice}"


def find_faults(name: str, values: Values, unit: Unit | None) -> dict[int, str]:
    """Say, by position, why a value cannot be scored. It is in this unit or, with None, in that of the scores."""
    quantity, values = QUANTITIES[name], values.ravel()
    converted = unit.convert(values) if unit else values
    outside = (converted < quantity.possible[0]) | (converted > quantity.possible[1])
    if unit is None:
        outside |= values > quantity.unmistakable[1]
        # Laboratories give low results in the scores' units as whole numbers. Once one row seems to be in another
        # unit, the other low values may be too.
        low = (values > 0) & (values < quantity.unmistakable[0])
        if (outside[low] | (values[low] % 1 > 0)).any():
            outside |= low
    elif unit == MICROKATAL:
        outside |= values >= MAX_MICROKATAL

    def explain(value: float) -> str:
        if value <= 0 or value == np.inf or (name == "age" and value > 1):
            return "is impossible"
        if name == "platelets" and unit is None and value > quantity.unmistakable[1]:
            return "may be per µL, not in 10⁹/L"
        return f"is not plausible ({(unit or quantity.units[0]).name})"

    return {
        row: f"{name} {show_number(values[row])} {explain(values[row])}" for row in np.flatnonzero(outside).tolist()
    }


def convert_uln(uln: Values, unit: Unit | None) -> Values:
    """Return upper limits of normal in U/L, or NaN for an implausible one.

    Each may be in U/L or in the enzymes' unit, since no number is plausible in both.
    """
    converted = np.full(np.shape(uln), np.nan)
    for values in (uln, unit.convert(uln) if unit else uln):
        converted = np.where((values >= POSSIBLE_ULN[0]) & (values <= POSSIBLE_ULN[1]), values, converted)
    return converted


def _plain(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", re.sub(r"(?<=\d)[,. ](?=000)", "", text))
    signs = {ord("\N{GREEK SMALL LETTER MU}"): "u", ord("\N{MULTIPLICATION SIGN}"): "x"}
    return unicodedata.normalize("NFKC", spaced).lower().translate(signs)


def _split(text: str) -> list[str]:
    return re.findall(r"[^\W_]+|%", _plain(text))
