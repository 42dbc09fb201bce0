"""Numbers as people write them: either decimal mark, thousands marks, a currency or a unit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.runtime import row_blocks

POWERS = np.array([float(10**exponent) for exponent in range(64)])


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return re.compile(
        rf"[-+]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?|[-+]?(?i:inf(?:inity)?)"
    )


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
CURRENCIES = frozenset("$€£¥₹")
SCALING = re.compile(r"(?i)[$€£¥₹]?(%|k|m|mm|mn|mio|b|bn)")  # With one of these, a number is another number.
NO_UNIT = re.compile(r"^(st|nd|rd|th)$|^[A-Z]+\d")
LIMIT = re.compile(r"^(?:[<>]=?|[≤≥]) ?(?=[-+$€£¥₹]?[.,]?\d)")
BARE = re.compile(r"[-+]?[\d.,]+")
DRESSED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?)(?P<currency>[$€£¥₹]?) ?"
    r"(?P<digits>[-+]?[\d.,][\d., ']*?(?:[eE][-+]?\d+)?)(?P<minus>-?)"
    r" ?(?P<unit>[$€£¥₹%]|(?:[^\W\d_]|°)[\w/°%]{0,11})?(?(open)\))"
)


def split_units(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return each word's signed digits and unit: "($1,200)" is "-1,200" and "$". Other words are left whole."""
    digits, units = list(words), [""] * len(words)
    for index, word in enumerate(words):
        if word.isascii() and BARE.fullmatch(word):
            continue
        if parts := DRESSED.fullmatch(unicodedata.normalize("NFKC", word).translate(SIGNS)):
            digits[index] = ("-" if parts["open"] or parts["minus"] else "") + parts["sign"] + parts["digits"]
            units[index] = parts["currency"] + (parts["unit"] or "")
    return digits, units


def without_limits(words: Sequence[str]) -> list[str]:
    """Return the words with a laboratory's "<5" or ">90" as the limit itself."""
    return [LIMIT.sub("", word) if word[0] in "<>≤≥" else word for word in words]


def are_units(found: set[str]) -> bool:
    """Tell whether what stands beside a column's numbers is a few units, and not the letters of 2a, 2b or 3rd."""
    bare = {unit.strip("".join(CURRENCIES)) for unit in found} - {""}
    letters = {*"%kKMmglLsh", *"B" * ("M" in bare)}
    real = (unit in letters or (len(unit) > 1 and not NO_UNIT.search(unit)) for unit in bare)
    return 1 < len(found) <= 4 and all(real)


def usual_unit(units: Sequence[str], counts: NDArray[np.intp]) -> str:
    """Return the unit that nearly every cell has, or the one currency that any has, or ""."""
    tally: Counter[str] = Counter()
    for unit, count in zip(units, counts.tolist(), strict=True):
        tally[unit] += count
    if len(written := tally.keys() - {""}) == 1 and written <= CURRENCIES:
        return written.pop()
    unit, count = max(tally.items(), key=lambda pair: pair[1], default=("", 0))
    return unit if count >= 0.8 * counts.sum() else ""


def parse(digits: Sequence[str], decimal: str) -> NDArray[np.float64]:
    """Return the numbers under one decimal mark, with NaN for what is not one."""
    matches, plain = PATTERNS[decimal].fullmatch, TO_PLAIN[decimal]
    return np.array([float(word.translate(plain)) if matches(word) else np.nan for word in digits])


def evident_decimal(digits: Iterable[str]) -> str | None:
    """Return the decimal mark under which more of these are numbers, or None in a tie."""
    point, comma = PATTERNS["."].fullmatch, PATTERNS[","].fullmatch
    lead = sum(bool(point(word)) - bool(comma(word)) for word in digits)
    return None if lead == 0 else "." if lead > 0 else ","


def shown_mark(digits: str) -> tuple[str, bool] | None:
    """Return the decimal mark that a number shows and True or, for one such as 1,250, its mark and False."""
    if EITHER_WAY.fullmatch(digits):
        return digits[-4], False
    decimal = evident_decimal([digits])
    return None if decimal is None else (decimal, True)


def widen(values: NDArray[Any]) -> NDArray[np.float64]:
    """Convert numbers to double precision. A narrower float becomes its shortest decimal, so float32 0.7 is 0.7."""
    wide = np.asarray(values, np.float64)
    if values.dtype.kind != "f" or values.dtype.itemsize >= 8:
        return wide
    sure = np.finfo(values.dtype).precision  # So many digits always survive; three more always suffice.
    with np.errstate(all="ignore"):
        for rows in row_blocks(len(values), 2**14):
            narrow, exact = values[rows], wide[rows].copy()
            whole_digits = np.log10(np.abs(exact)).clip(-50, 50)
            places = sure - 1 - np.floor(np.where(np.isnan(exact), 0, whole_digits)).astype(np.intp)
            for further in (3, 2, 1, 0):
                up, down = POWERS[(places + further).clip(0)], POWERS[(-places - further).clip(0)]
                rounded = np.rint(exact * up / down) * down / up
                np.copyto(wide[rows], rounded, where=rounded.astype(values.dtype) == narrow)
    return wide


def is_number(word: str) -> bool:
    digits = split_units([LIMIT.sub("", word)])[0][0]
    return any(pattern.fullmatch(digits) for pattern in PATTERNS.values())
