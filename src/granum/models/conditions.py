"""The conditions of a rule. Each gives the encoded cells of one column a degree from 0 to 1."""

import re
from dataclasses import dataclass
from math import inf, isfinite

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError
from granum.tables.columns import Column, show_number

Values = NDArray[np.float64]
# Text that would read as part of the sentence around it.
CONFUSING = re.compile(r"""(?i)(^|\s)((or|nor|neither|and|is|not|if|then)(\s|$)|['"#])|[,;:](\s|$)|^missing$|^$""")
# What a console writes for a letter that its encoding lacks.
ESCAPE = re.compile(r"\\(?:x[89a-f][0-9a-f]|u[0-9a-f]{4}|U000[0-9a-f]{5})")
LEVEL_NAMES = {
    1: ["usual"],
    2: ["low", "high"],
    3: ["low", "medium", "high"],
    4: ["very low", "low", "high", "very high"],
    5: ["very low", "low", "medium", "high", "very high"],
    6: ["lowest", "very low", "low", "high", "very high", "highest"],
    7: ["lowest", "very low", "low", "medium", "high", "very high", "highest"],
}


@dataclass(frozen=True)
class Ramp:
    """Rises or falls in a straight line, from 0 at `zero` to 1 at `full`. An empty cell gets `unknown`.

    A column that is `two_valued` had only those two values, and reads better as "smoker is 1 (not 0)".
    """

    column: str
    zero: float
    full: float
    unknown: float = 0.5
    two_valued: bool = False

    def __post_init__(self) -> None:
        if not (isfinite(self.zero) and isfinite(self.full)) or self.zero == self.full:
            raise InputError(f"A ramp needs two different, finite ends, not {self.zero} and {self.full}.")
        _check_degree(self.unknown)

    @property
    def rises(self) -> bool:
        return self.full > self.zero

    def degree(self, values: Values, column: Column) -> Values:
        degrees = ramp_degree(values, self.zero, self.full)
        degrees[np.isnan(degrees)] = self.unknown
        return degrees

    def describe(self, column: Column) -> str:
        zero, full = column.show(self.zero), column.show(self.full)
        if self.two_valued:
            return f"{show_name(self.column)} is {full} (not {zero})"
        word = (("early", "late") if column.kind == "date" else ("low", "high"))[self.rises]
        return f"{show_name(self.column)} is {word} (0 at {zero}, full at {full})"


@dataclass(frozen=True)
class OneOf:
    """1 for the `categories` or, if `negated`, for the others. An empty cell or a new category gets `unknown`."""

    column: str
    categories: tuple[str, ...]
    negated: bool = False
    unknown: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "categories", tuple(self.categories))
        _check_degree(self.unknown)

    def degree(self, values: Values, column: Column) -> Values:
        degrees = np.full(len(column.categories) + 1, float(self.negated))
        degrees[[column.codes[category] for category in self.categories]] = not self.negated
        degrees[-1] = self.unknown
        return degrees[np.fmax(values, -1).astype(np.intp)]

    def describe(self, column: Column) -> str:
        *others, last = map(show_name, self.categories)
        if not others:
            return f"{show_name(self.column)} is {'not ' * self.negated}{last}"
        opening, joint = ("neither ", "nor") if self.negated else ("", "or")
        return f"{show_name(self.column)} is {opening}{', '.join(others)} {joint} {last}"


@dataclass(frozen=True)
class Missing:
    """1 for an empty cell or, if `negated`, for a filled one."""

    column: str
    negated: bool = False

    def degree(self, values: Values, column: Column) -> Values:
        return (np.isnan(values) != self.negated).astype(np.float64)

    def describe(self, column: Column) -> str:
        return f"{show_name(self.column)} is {'not ' * self.negated}missing"


@dataclass(frozen=True)
class Between:
    """1 from `lower` to `upper`, one of which may be infinite, and falling to 0 over `fade` outside.

    `words` name the linguistic levels that the bounds stand for, if they do. An empty cell gets `unknown`.
    """

    column: str
    lower: float
    upper: float
    fade: float
    words: str = ""
    unknown: float = 1.0

    def __post_init__(self) -> None:
        _check_degree(self.unknown)
        if not (self.lower <= self.upper and self.n_bounds and 0 < self.fade < inf):
            raise InputError("An interval needs a finite end, its ends in order, and a positive fade.")

    @property
    def n_bounds(self) -> int:
        return isfinite(self.lower) + isfinite(self.upper)

    def degree(self, values: Values, column: Column) -> Values:
        degrees = 1 - np.minimum(np.abs(values - values.clip(self.lower, self.upper)) / self.fade, 1)
        degrees[np.isnan(degrees)] = self.unknown
        return degrees

    def describe(self, column: Column) -> str:
        ends = dict.fromkeys(column.show(end) for end in (self.lower, self.upper) if isfinite(end))
        opening = "at most " if self.lower == -inf else "at least " if self.upper == inf else "from " * (len(ends) - 1)
        bounds = opening + " to ".join(ends)
        return f"{show_name(self.column)} is {f'{self.words} ({bounds})' if self.words else bounds}"


@dataclass(frozen=True)
class Bell:
    """exp(-((value - centre) / width)²), raised so that it falls to `floor` and not to 0. A gap gets `unknown`."""

    column: str
    centre: float
    width: float
    floor: float = 0.0
    unknown: float = 0.5

    def __post_init__(self) -> None:
        if not (isfinite(self.centre) and 0 < self.width < inf):
            raise InputError("A bell needs a finite centre and a positive width.")
        _check_degree(self.floor)
        _check_degree(self.unknown)

    def degree(self, values: Values, column: Column) -> Values:
        bell = np.exp(-np.square(((values - self.centre) / self.width).clip(-25, 25)))
        return np.where(np.isnan(values), self.unknown, self.floor + (1 - self.floor) * bell)

    def describe(self, column: Column) -> str:
        width = show_number(self.width) + " days" * (column.kind == "date")
        weight = f", weight {show_number(round(1 - self.floor, 12))}" * (self.floor > 0)
        return f"{show_name(self.column)} is about {column.show(self.centre)} (width {width}{weight})"


@dataclass(frozen=True)
class Graded:
    """A degree for each of the column's categories. An empty cell or a new category gets `unknown`."""

    column: str
    degrees: tuple[float, ...]
    unknown: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "degrees", tuple(self.degrees))
        for degree in (*self.degrees, self.unknown):
            _check_degree(degree)

    def degree(self, values: Values, column: Column) -> Values:
        return np.array([*self.degrees, self.unknown])[np.fmax(values, -1).astype(np.intp)]

    def describe(self, column: Column) -> str:
        pairs = sorted(zip(self.degrees, column.categories, strict=True), key=lambda pair: -pair[0])
        listed = ", ".join(f"{show_name(category)} ({show_number(degree)})" for degree, category in pairs)
        return f"{show_name(self.column)} is {listed}"


Condition = Ramp | OneOf | Missing | Between | Bell | Graded


def level_names(count: int) -> list[str]:
    """For so many levels, from the lowest on."""
    return LEVEL_NAMES.get(count) or [f"level {level + 1}" for level in range(count)]


def shorter_set(column: Column, chosen: set[int], negated: bool) -> OneOf:
    """Say "is male" for "is not female", and otherwise name whichever side has fewer categories."""
    n_others = len(column.categories) - len(chosen)
    if n_others < len(chosen) or (n_others == len(chosen) and negated):
        chosen, negated = set(range(len(column.categories))) - chosen, not negated
    return OneOf(column.name, tuple(column.categories[code] for code in sorted(chosen)), negated)


def ramp_degree(values: Values, zero: float, full: float) -> Values:
    degrees = values.clip(min(zero, full), max(zero, full))
    degrees -= zero
    degrees /= full - zero
    return degrees


def check_fits(condition: Condition, column: Column) -> None:
    """Refuse a condition that cannot be asked of this column."""
    kinds = {
        Ramp: ("number", "date"),
        Between: ("number", "date"),
        Bell: ("number", "date"),
        OneOf: ("category",),
        Graded: ("category",),
        Missing: ("number", "date", "category"),
    }
    if column.kind not in kinds[type(condition)]:
        raise InputError(f"{type(condition).__name__} does not suit column {column.name!r}, of type {column.kind!r}.")
    if isinstance(condition, Graded) and len(condition.degrees) != len(column.categories):
        raise InputError(f"Column {column.name!r} needs a degree for each of its categories.")
    if isinstance(condition, OneOf) and not set() < set(condition.categories) <= column.codes.keys():
        raise InputError(f"{condition.categories} are not among the categories of column {column.name!r}.")


def show_name(text: str) -> str:
    return text if text.isprintable() and not CONFUSING.search(text) and not ESCAPE.search(text) else repr(text)


def _check_degree(degree: float) -> None:
    if not 0 <= degree <= 1:
        raise InputError(f"A degree lies between 0 and 1, unlike {degree}.")
