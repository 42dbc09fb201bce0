"""Clock times and durations, which models hold as seconds."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

CLOCK = re.compile(
    r"(?i)(?:(?P<days>\d{1,5}) days?,? )?(?P<hours>\d{1,5})(?=:| ?[AP])"
    r"(?::(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)?(?: ?(?P<half>[AP])\.?M\.?)?"
)
# ISO 8601's PT1H30M, and 1h 30m. A lone "90 min" is a number with a unit.
SPELT = re.compile(
    r"(?i)(?:P(?=.*\d[DHMS]$)|(?=\d+ ?[a-z]+ ?\d))(?:(?P<days>\d{1,5}) ?d(?:ays?)? ?)?T?"
    r"(?:(?P<hours>\d{1,5}) ?h(?:rs?|ours?)? ?)?(?:(?P<minutes>\d{1,5}) ?m(?:ins?)? ?)?"
    r"(?:(?P<seconds>\d{1,9}(?:\.\d+)?) ?s(?:ecs?)?)?"
)
SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def parse(words: Sequence[str]) -> NDArray[np.float64]:
    """Return each word in seconds, with NaN for what is no time. 6:09 is hours and minutes."""
    return np.array([_seconds(word) for word in words])


def is_time(word: str) -> bool:
    return not np.isnan(_seconds(word))


def find_minutes_first(words: Iterable[str]) -> str | None:
    """Return a cell such as 59:30 that stands beside one such as 1:02:10, and so may be minutes and seconds."""
    clocks = [found for found in map(CLOCK.fullmatch, words) if found]
    short = (found[0] for found in clocks if not found["seconds"] and int(found["hours"]) > 24)
    return next(short, None) if any(found["seconds"] for found in clocks) else None


def show(seconds: float) -> str:
    """Return seconds as hours and minutes, and with seconds unless those are zero."""
    minutes, rest = divmod(round(abs(seconds) * 1000), 60_000)
    tail = f":{rest / 1000:06.3f}".removesuffix(".000").removesuffix(":00")
    return f"{'-' * int(seconds < 0)}{minutes // 60:02}:{minutes % 60:02}{tail}"


def _seconds(word: str) -> float:
    if not (found := CLOCK.fullmatch(word) or SPELT.fullmatch(word)):
        return np.nan
    parts = {name: float(found[name] or 0) for name in SECONDS}
    if half := found.groupdict().get("half"):
        parts["hours"] = parts["hours"] % 12 + 12 * (half in "pP") if parts["hours"] <= 12 else np.nan
    return sum(parts[name] * size for name, size in SECONDS.items())
