"""The order of categories whose names leave no doubt of it: ranges such as 20-29, and the usual scales of words."""

import re
from collections.abc import Sequence
from itertools import pairwise
from math import inf

MIN_LEVELS, MAX_LEVELS = 3, 40  # Two categories gain nothing by an order.
# From the lowest to the highest. Words that share a rank are joined by a slash.
SCALES = [
    {word: rank for rank, words in enumerate(scale.split(", ")) for word in words.split("/")}
    for scale in (
        "none/no, very low, low, medium/mid/med/moderate/middle/normal/average, high, very high",
        "none/no/absent, minimal, slight, mild, moderate, severe, very severe, extreme/critical/worst",
        "never, rarely/seldom, occasionally, sometimes, often/frequently, very often/usually, always",
        "never, yearly, monthly, weekly, daily",
        "very poor/very bad, poor/bad, fair/average, good, very good, excellent",
        "very small, small, medium, large/big, very large",
        "strongly disagree, disagree, somewhat disagree, neutral/neither agree nor disagree, somewhat agree, agree, "
        "strongly agree",
        "very dissatisfied, dissatisfied, neutral, satisfied, very satisfied",
    )
]
SCALE_WORDS = frozenset(word for scale in SCALES for name in scale for word in name.split()) - {"no", "normal", "nor"}
DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 365 / 12, "year": 365}
AMOUNT = re.compile(r"(?<![\d.])((?:(?<![\w%] )(?<![\w%])-)?(?:\d+(?:\.\d+)?|inf\b))(k\b)?")
# With # for each amount, and without spaces or units.
FORMS = {
    "point": re.compile(r"#"),
    "below": re.compile(r"(<=?|≤|under|below|lessthan|upto)#|#(or|and)(less|fewer|under|below|younger)"),
    "above": re.compile(r"(>=?|≥|over|above|morethan|atleast)#|#(\+|plus|(or|and)(more|over|above|older|up))"),
    "range": re.compile(r"[(\[]?#(-|\N{EN DASH}|to|to<|-<)#[)\]]?|[(\[]#,#[)\]]"),
}
GRAMMAR = "under below less fewer than up to or and younger over above more at least plus older".split()


def find_order(categories: Sequence[str]) -> tuple[str, ...]:
    """Return the categories from the lowest to the highest, or () unless their names all show that.

    Examples
    --------
    >>> find_order(["1 year", "10+ years", "2 years", "< 1 year"])
    ('< 1 year', '1 year', '2 years', '10+ years')
    >>> find_order(["20-29", "25-34", "other"])
    ()
    """
    if not MIN_LEVELS <= len(categories) <= MAX_LEVELS:
        return ()
    keys = [category.casefold().replace("_", " ") for category in categories]
    for scale in SCALES:
        if len({scale.get(key) for key in keys} - {None}) == len(keys):
            return tuple(category for _, category in sorted(zip(map(scale.get, keys), categories, strict=True)))
    return _order_ranges(categories, keys)


def sounds_like_a_scale(labels: Sequence[str]) -> bool:
    """Tell whether at least two of these labels have a word of degree, such as "mild" or "very"."""
    return sum(not SCALE_WORDS.isdisjoint(label.casefold().split()) for label in labels) >= 2


def _order_ranges(categories: Sequence[str], keys: list[str]) -> tuple[str, ...]:
    ranges = [found for found in map(_read_range, keys) if found]
    units = {unit for *_, unit in ranges} - {""}
    bare_points = all(low == high for low, high, _ in ranges) and not (units and units <= DAYS.keys())
    timed = all(unit in DAYS for *_, unit in ranges)
    if len(ranges) < len(keys) or bare_points or (len(units) > 1 and not timed):
        return ()
    spans = [(low * DAYS[unit], high * DAYS[unit]) if timed else (low, high) for low, high, unit in ranges]
    ordered = sorted(zip(spans, categories, strict=True))
    apart = all(one != other and one[1] <= other[0] + 1e-9 for (one, _), (other, _) in pairwise(ordered))
    return tuple(category for _, category in ordered) if apart else ()


def _read_range(key: str) -> tuple[float, float, str] | None:
    """Return the ends and the unit of a name such as "20-29", "3+" or "under 2 years"."""
    key = re.sub(r"(?<=\d),(?=\d{3}\b)|[$€£¥₹]", "", key)
    amounts = [float(digits) * (1000 if thousands else 1) for digits, thousands in AMOUNT.findall(key)]
    parts = re.findall(r"[^\W\d]+|\S", AMOUNT.sub("#", key))
    units = [part for part in parts[1:] if (part.isalpha() or part == "%") and part not in GRAMMAR]
    shape = "".join(part for part in parts if part not in units)
    form = next((name for name, pattern in FORMS.items() if pattern.fullmatch(shape)), None)
    names = {unit.removesuffix("s") for unit in units if unit != "old"}
    if form is None or len(names) > 1 or amounts != sorted(amounts):
        return None
    return -inf if form == "below" else amounts[0], inf if form == "above" else amounts[-1], next(iter(names), "")
