"""Dates as people write them, and as days since 1970, which is how models hold them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)
DEFAULT_FIRST_YEAR = 1930  # As spreadsheets read a year of two digits.
MONTHS = "january february march april may june july august september october november december".split()
MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(MONTHS, 1) for length in (3, 4, 9)}
TIME = (
    r"(?:,?[T ](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[AP]M)?"
    r" ?(?:Z|UTC|(?P<offset>[-+]\d\d):?(?P<offset_minutes>\d\d)?)?)?"
)
FORMS = [
    re.compile(form + TIME, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        r"(?P<first>\d\d?)[-/](?P<next>\d\d?)[-/](?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3,9})[- ](?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]


SHORT = re.compile(r"(?P<year>\d\d)(?P<mark>[-/.])(?P<month>\d\d)(?P=mark)(?P<day>\d\d)" + TIME, re.IGNORECASE)


class DateStyle(NamedTuple):
    """How to read 01/02/2024 and 24-01-15, and the first of the hundred years that two digits stand for."""

    day_first: bool | None = None
    year_first: bool = False
    first_year: int = DEFAULT_FIRST_YEAR


def _fields(word: str, year_first: bool = False) -> dict[str, str]:
    if year_first and (match := SHORT.fullmatch(word)):
        return match.groupdict("")
    for form in FORMS:
        if match := form.fullmatch(word):
            return match.groupdict("")
    return {}


def is_date(word: str) -> bool:
    return bool(_fields(word))


def reads_both_ways(word: str) -> bool:
    """Tell whether swapping day and month would give another date."""
    fields = _fields(word)
    return "first" in fields and int(fields["first"]) != int(fields["next"])


def shown_order(word: str) -> bool | None:
    """Return whether the day comes before the month, if a number above twelve gives it away."""
    fields = _fields(word)
    if "first" not in fields or (int(fields["first"]) > 12) == (int(fields["next"]) > 12):
        return None
    return int(fields["first"]) > 12


def evident_day_first(words: Iterable[str]) -> bool | None:
    """Return the order that more of these dates show."""
    orders = Counter(map(shown_order, words))
    return None if orders[True] == orders[False] else orders[True] > orders[False]


def find_short_years(words: Iterable[str], year_first: bool) -> set[int]:
    """Return the years that are written with two digits."""
    years = (_fields(word, year_first).get("year", "") for word in words)
    return {int(year) for year in years if len(year) == 2}


def place_years(short: set[int]) -> tuple[int, int]:
    """Return the first and last year of the shortest run that has these two-digit years and is not in the future."""
    years, now = sorted(short), datetime.now(UTC).year
    pause, last = max(
        ((after - year - 1) % 100, year) for year, after in zip(years, years[1:] + years[:1], strict=True)
    )
    last = now - (now - last) % 100
    return last - 99 + pause, last


def choose_first_year(first: int, last: int) -> int:
    """Return the start of a century around these years, with some room for earlier and later ones."""
    room = min(10, (99 - last + first) // 2)
    return min(first - room, max(datetime.now(UTC).year, last + room) - 99)


def parse(words: Sequence[str], style: DateStyle = DateStyle()) -> NDArray[np.float64]:  # noqa: B008
    """Return each word as days since 1970 in UTC, with NaN for what is not a date."""
    found = (_fields(word, style.year_first) for word in words)
    return np.array([_days(fields, style) if fields else np.nan for fields in found])


def _days(fields: dict[str, str], style: DateStyle) -> float:
    day, month = fields.get("day", "1"), fields.get("month", "")
    if "first" in fields:
        day, month = (fields["first"], fields["next"]) if style.day_first else (fields["next"], fields["first"])
    year, hour = int(fields["year"]), int(fields["hour"] or 0)
    if len(fields["year"]) == 2:
        year = style.first_year + (year - style.first_year) % 100
    if fields["half"]:
        hour = hour % 12 + 12 * (fields["half"].upper() == "PM")
    sign = fields["offset"][:1]
    offset = 60 * int(fields["offset"] or 0) + int(sign + (fields["offset_minutes"] or "0"))
    try:
        moment = datetime(
            year, MONTH_NUMBERS.get(month.lower()) or int(month), int(day), hour, int(fields["minute"] or 0), tzinfo=UTC
        )
    except ValueError:
        return np.nan
    return (moment - EPOCH + timedelta(minutes=-offset, seconds=float(fields["second"] or 0))) / DAY


def from_numpy(moments: NDArray[np.datetime64]) -> NDArray[np.float64]:
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def show(days: float) -> str:
    """Return days since 1970 as an ISO date, with the time unless that is midnight."""
    moment = EPOCH + timedelta(milliseconds=round(days * 86400e3))
    text = moment.replace(tzinfo=None).isoformat(" ", "milliseconds")
    return text.removesuffix(".000").removesuffix(":00").removesuffix(" 00:00")
