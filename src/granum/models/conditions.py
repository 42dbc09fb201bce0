"""The conditions of a rule. Each gives the encoded cells of one column a degree from 0 to 1.

A kind of condition is one class. The printer, the parser, model files, exports and plots all ask it.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from math import inf, isfinite
from typing import Any, ClassVar, Self, get_args

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError, quote, quote_some
from granum.models.expressions import Expression
from granum.models.phrases import NUMBER, Phrase
from granum.tables import words
from granum.tables.columns import UNSEEN, Column, show_number

Values = NDArray[np.float64]
# Text that would read as part of the sentence around it.
CONFUSING = re.compile(r"""(?i)(^|\s)((or|nor|neither|and|is|not|if|then)(\s|$)|['"#])|[,;:](\s|$)|^missing$|^$""")
CONFUSING_LEVEL = re.compile(r"(?i)[(),]|(^| )(to|at|from|about)( |$)|.{40}")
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
MAX_MEAN_DEGREE = 2 / 3  # Of a ramp that is called high or low. One that holds more widely is "not low" or "not high".
CONDITIONS: dict[str, type["Condition"]] = {}  # By `kind`. Each subclass enters itself.


@dataclass(frozen=True)
class Condition:
    """A subclass has a `kind` and gives its `degree`, `expression`, `describe`, `parse` and `break_points`.

    Its fields are its record in a model file, so their names belong to the format. The field `unknown` is the degree of
    a missing value or a new category.
    """

    column: str

    kind: ClassVar[str]  # In model files.
    column_kinds: ClassVar[tuple[str, ...]] = ("number", "date", "time", "ordered")
    legend: ClassVar[str] = ""  # A sentence that is printed below the rules, and known again by its first two words.
    tests_missing: ClassVar[bool] = False  # Whether it asks only if the value is missing.
    lists_all_categories: ClassVar[bool] = False  # If so, its column can neither gain nor lose a category.

    def __init_subclass__(cls) -> None:
        CONDITIONS[cls.kind] = cls

    def degree(self, values: Values, column: Column) -> Values:
        """Return the degree of each encoded cell."""
        raise NotImplementedError

    def is_met(self, values: Values, column: Column, min_degree: float) -> NDArray[np.bool_]:
        """Return which cells really meet it to this degree. An unknown cell does not, whatever degree it gets."""
        return (self.degree(values, column) >= min_degree) & (self.tests_missing | ~column.is_unknown(values))

    def expression(self, at: int, column: Column) -> Expression:
        """Return the degree of input number `at`, for the exports."""
        raise NotImplementedError

    def describe(self, column: Column) -> str:
        """Return the printed text that follows "NAME is"."""
        raise NotImplementedError

    @classmethod
    def parse(cls, phrase: Phrase) -> Sequence["Condition"]:
        """Return the conditions that a phrase states, or none if it is not of this kind."""
        raise NotImplementedError

    @property
    def break_points(self) -> list[float]:
        """The values at which the degree bends or peaks. A plot shows them all."""
        return []

    @property
    def extent(self) -> list[float]:
        """The values that a plot of the whole curve must reach."""
        return self.break_points

    @property
    def size(self) -> int:
        """The number of conditions that it counts as."""
        return 1

    @property
    def rises(self) -> bool:
        """Whether it can open a band, and so is printed before the other conditions on its column."""
        return False

    @property
    def named_categories(self) -> tuple[str, ...]:
        """The categories that it singles out."""
        return ()

    @property
    def fades(self) -> dict[str, float]:
        """Its entry in the printed line "Fade:", if it has one."""
        return {}

    def describe_band(self, following: "Condition", column: Column) -> str:
        """Return one text for this condition and the next, or nothing if they do not read as one."""
        return ""

    def small_print(self: Any, fades: Mapping[str, float]) -> dict[str, float]:
        """Return, by name, the numbers that neither its text nor the line "Fade:" gives."""
        return {"unknown": self.unknown}

    def check(self, column: Column) -> None:
        """Refuse a column of which this condition cannot be asked."""
        if column.kind not in self.column_kinds:
            raise InputError(f"{type(self).__name__} does not suit column {column.name!r}, of type {column.kind!r}.")

    def with_unknown(self: Any, degree: float) -> "Condition":
        """Return it with this degree for unknown cells."""
        return replace(self, unknown=degree)

    def renaming(self, names: Mapping[str, str]) -> "Condition":
        """Return it for a column some of whose categories have these new names."""
        return self

    def without(self, categories: Collection[str]) -> list["Condition"] | None:
        """Return what is left once it cannot name these categories: nothing if it always holds, and None if never."""
        return [self]

    def absorbing(self, categories: Collection[str], values: Values, column: Column) -> "Condition":
        """Return it for a column that forgets these categories, so that their rows among `values` keep their degree."""
        return self

    def to_record(self) -> dict[str, Any]:
        """Return its record in a model file."""
        values = {field.name: _as_type(getattr(self, field.name), field.type) for field in fields(self)}
        return {"column": self.column, "is": self.kind} | values

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Return the condition of a record. A damaged one raises KeyError, TypeError or ValueError."""
        return cls(**{field.name: _as_type(record[field.name], field.type) for field in fields(cls)})


@dataclass(frozen=True)
class Missing(Condition):
    """The degree is 1 for a missing value or, if `negated`, for any other."""

    negated: bool = False

    kind = "missing"
    column_kinds = (*Condition.column_kinds, "category")
    tests_missing = True

    def degree(self, values: Values, column: Column) -> Values:
        return (np.isnan(values) != self.negated).astype(np.float64)

    def expression(self, at: int, column: Column) -> Expression:
        return "known", at, float(not self.negated), float(self.negated)

    def describe(self, column: Column) -> str:
        codes = [code for code in column.missing if re.fullmatch(NUMBER, code)]  # They may well mean something.
        return "not " * self.negated + "missing" + f" (or {', '.join(codes)})" * bool(codes)

    @classmethod
    def parse(cls, phrase: Phrase) -> Sequence[Condition]:
        return (
            [cls(phrase.name, bool(found[1]))]
            if (found := phrase.match(r"(not )?missing(?: \(or [-+\d.e, ]+\))?"))
            else []
        )

    def small_print(self, fades: Mapping[str, float]) -> dict[str, float]:
        return {}

    def with_unknown(self, degree: float) -> Condition:
        return self


@dataclass(frozen=True)
class Ramp(Condition):
    """The degree rises or falls in a straight line, from 0 at `zero` to 1 at `full`.

    A column that is `two_valued` had only those two values, and reads better as "smoker is 1 (not 0)".
    """

    zero: float
    full: float
    unknown: float = 0.5
    two_valued: bool = False

    kind = "ramp"
    legend = (
        'A degree says how far a condition holds: 0 at the value marked "0", 1 at "full", and in proportion between.'
    )

    def __post_init__(self) -> None:
        if not (isfinite(self.zero) and isfinite(self.full)) or self.zero == self.full:
            raise InputError(f"A ramp needs two different, finite ends, not {self.zero} and {self.full}.")
        _check_degrees(self.unknown)

    @property
    def rises(self) -> bool:
        return self.full > self.zero

    @property
    def break_points(self) -> list[float]:
        return [self.zero, self.full]

    def degree(self, values: Values, column: Column) -> Values:
        degrees = ramp_degree(values, self.zero, self.full)
        degrees[np.isnan(degrees)] = self.unknown
        return degrees

    def expression(self, at: int, column: Column) -> Expression:
        inside = "clip", ("cell", at), *sorted(self.break_points)
        return "known", at, self.unknown, ("divide", ("subtract", inside, self.zero), self.full - self.zero)

    def describe(self, column: Column) -> str:
        zero, full = show_value(column, self.zero), show_value(column, self.full)
        sides = ("early", "late") if column.kind in ("date", "time") else ("low", "high")
        # The learner sets `unknown` to the mean degree of the training rows.
        word = f"not {sides[not self.rises]}" if self.unknown > MAX_MEAN_DEGREE else sides[self.rises]
        return f"{full} (not {zero})" if self.two_valued else f"{word} (0 at {zero}, full at {full})"

    def describe_band(self, following: Condition, column: Column) -> str:
        ends = [self.zero, self.full, *reversed(following.break_points)]
        if not isinstance(following, Ramp) or following.column != self.column or ends != sorted(ends):
            return ""
        return "between (0 at {}, full from {} to {}, 0 at {})".format(*(show_value(column, end) for end in ends))

    @classmethod
    def parse(cls, phrase: Phrase) -> Sequence[Condition]:
        name, value = phrase.name, phrase.value
        if found := phrase.match(r"((not )?(\w+)) \(0 at V, full at V\)"):
            ramp = cls(name, value(found[4]), value(found[5]))
            if found[3].lower() in (("high", "late") if ramp.rises == bool(found[2]) else ("low", "early")):
                raise InputError(f"{quote(name)} is said to be {found[1]}, but its numbers say the opposite.")
            return [ramp]
        if found := phrase.match(r"\w+ \(0 at V, full from V to V, 0 at V\)"):
            start, rise, fall, stop = ends = list(map(value, found.groups()))
            if ends != sorted(ends):
                raise InputError(f"the four values of {quote(name)} must be in order.")
            return [cls(name, start, rise), cls(name, stop, fall)]
        found = phrase.match(r"V \(not V\)")
        return [cls(name, value(found[2]), value(found[1]), two_valued=True)] if found else []


@dataclass(frozen=True)
class Bell(Condition):
    """The degree is exp(-((value - centre) / width)²), raised so that it falls to `floor` and not to 0."""

    centre: float
    width: float
    floor: float = 0.0
    unknown: float = 0.5

    kind = "bell"
    legend = "About c (width w) has the degree exp(-((x - c) / w)²). With a weight, it falls by only that much."

    def __post_init__(self) -> None:
        if not (isfinite(self.centre) and 0 < self.width < inf):
            raise InputError("A bell needs a finite centre and a positive width.")
        _check_degrees(self.floor, self.unknown)

    @property
    def break_points(self) -> list[float]:
        return [self.centre]

    @property
    def extent(self) -> list[float]:
        return [self.centre - 1.5 * self.width, self.centre + 1.5 * self.width]

    def degree(self, values: Values, column: Column) -> Values:
        bell = np.exp(-np.square(((values - self.centre) / self.width).clip(-25, 25)))
        return np.where(np.isnan(values), self.unknown, self.floor + (1 - self.floor) * bell)

    def expression(self, at: int, column: Column) -> Expression:
        reach = 25 * self.width  # Clipping comes first, so that no division overflows.
        away = "divide", ("clip", ("subtract", ("cell", at), self.centre), -reach, reach), self.width
        bell = "exp", ("multiply", -1.0, away, away)
        return "known", at, self.unknown, ("add", self.floor, ("multiply", 1 - self.floor, bell))

    def describe(self, column: Column) -> str:
        width = show_number(self.width) + {"date": " days", "time": " seconds"}.get(column.kind, "")
        weight = f", weight {show_number(round(1 - self.floor, 12))}" * (self.floor > 0)
        return f"about {show_value(column, self.centre)} (width {width}{weight})"

    @classmethod
    def parse(cls, phrase: Phrase) -> Sequence[Condition]:
        if not (found := phrase.match(r"about V \(width N(?: days| seconds)?(?:, weight N)?\)")):
            return []
        return [cls(phrase.name, phrase.value(found[1]), float(found[2]), round(1 - float(found[3] or 1), 12))]


@dataclass(frozen=True)
class Between(Condition):
    """The degree is 1 from `lower` to `upper`, one of which may be infinite, and falls to 0 over `fade` outside.

    `words` name the linguistic levels that the bounds stand for, if they do.
    """

    lower: float
    upper: float
    fade: float
    words: str = ""
    unknown: float = 1.0

    kind = "between"

    def __post_init__(self) -> None:
        _check_degrees(self.unknown)
        if not (self.lower <= self.upper and self.size and 0 < self.fade < inf):
            raise InputError("An interval needs a finite end, its ends in order, and a positive fade.")

    @property
    def size(self) -> int:
        return isfinite(self.lower) + isfinite(self.upper)

    @property
    def break_points(self) -> list[float]:
        return list(filter(isfinite, (self.lower, self.upper)))

    @property
    def extent(self) -> list[float]:
        return list(filter(isfinite, (self.lower - self.fade, self.lower, self.upper, self.upper + self.fade)))

    @property
    def fades(self) -> dict[str, float]:
        return {self.column: self.fade}

    def degree(self, values: Values, column: Column) -> Values:
        degrees = 1 - np.minimum(np.abs(values - values.clip(self.lower, self.upper)) / self.fade, 1)
        degrees[np.isnan(degrees)] = self.unknown
        return degrees

    def expression(self, at: int, column: Column) -> Expression:
        inside = "clip", ("cell", at), *(end if isfinite(end) else None for end in (self.lower, self.upper))
        gap = "clip", ("abs", ("subtract", ("cell", at), inside)), None, self.fade  # The division cannot overflow.
        return "known", at, self.unknown, ("subtract", 1.0, ("divide", gap, self.fade))

    def describe(self, column: Column) -> str:
        ends = [show_value(column, end) for end in self.break_points]
        if not (self.words and ends[0][0] in "'\""):  # The parser knows a quote only after a space.
            ends = list(dict.fromkeys(ends))
        opening = "at most " if self.lower == -inf else "at least " if self.upper == inf else "from " * (len(ends) - 1)
        bounds = opening + " to ".join(ends)
        return f"{self.words} ({bounds})" if self.words else bounds

    def small_print(self, fades: Mapping[str, float]) -> dict[str, float]:
        usual = {"fade": fades[self.column], "unknown": 1}
        return {key: getattr(self, key) for key in usual if getattr(self, key) != usual[key]}

    @classmethod
    def parse(cls, phrase: Phrase) -> Sequence[Condition]:
        if not (found := phrase.match(r"(?:([\w ]+) \()?(?:at most V|at least V|from V to V|V)(?(1)\))")):
            return []
        name, (said, most, least, first, last, only) = phrase.name, found.groups()
        low, high = least or first or only, most or last or only
        lower, upper = phrase.value(low) if low else -inf, phrase.value(high) if high else inf
        crisp = 1e-9 * max(abs(end) for end in (lower, upper, 1e-3) if isfinite(end))
        if phrase.needs_fade and not (phrase.fade or phrase.fades):
            raise InputError(f"the best rule decides, so a bound needs a line such as: Fade: {show_name(name)} 5.")
        fade = float(phrase.fade or phrase.fades.get(name, f"{crisp:.0e}"))
        # A points rule that a missing value would set off is not what its writer means.
        return [cls(name, lower, upper, fade, (said or "").strip(), 1.0 if name in phrase.fades else 0.5)]

    def to_record(self) -> dict[str, Any]:
        return {key: None if value in (-inf, inf) else value for key, value in super().to_record().items()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        open_ends = {key: end for key, end in (("lower", -inf), ("upper", inf)) if record[key] is None}
        return super().from_record({"unknown": 1.0, **record, **open_ends})


@dataclass(frozen=True)
class Graded(Condition):
    """Each of the column's categories has its degree."""

    degrees: tuple[float, ...]
    unknown: float = 0.5

    kind = "graded"
    column_kinds = ("category",)
    lists_all_categories = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "degrees", tuple(self.degrees))
        _check_degrees(*self.degrees, self.unknown)

    def degree(self, values: Values, column: Column) -> Values:
        return np.array([*self.degrees, self.unknown])[np.fmax(values, -1).astype(np.intp)]

    def expression(self, at: int, column: Column) -> Expression:
        return "lookup", at, list(self.degrees), self.unknown

    def describe(self, column: Column) -> str:
        pairs = sorted(zip(self.degrees, column.categories, strict=True), key=lambda pair: -pair[0])
        return ", ".join(f"{show_name(category)} ({show_number(degree)})" for degree, category in pairs)

    @classmethod
    def parse(cls, phrase: Phrase) -> Sequence[Condition]:
        items, categories = phrase.items()[0], phrase.column.categories
        found = [re.fullmatch(rf"(.*) \(({NUMBER})\)", item) for item in items]
        degrees = {phrase.unmask(pair[1]): float(pair[2]) for pair in found if pair}
        if not (phrase.declared and all(found) and degrees.keys() == set(categories)):
            return []
        return [cls(phrase.name, tuple(map(degrees.__getitem__, categories)))]

    def check(self, column: Column) -> None:
        super().check(column)
        if len(self.degrees) != len(column.categories):
            raise InputError(f"Column {column.name!r} needs a degree for each of its categories.")


@dataclass(frozen=True)
class OneOf(Condition):
    """The degree is 1 for the `categories` or, if `negated`, for the others."""

    categories: tuple[str, ...]
    negated: bool = False
    unknown: float = 0.5

    kind = "one of"
    column_kinds = ("category",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "categories", tuple(self.categories))
        _check_degrees(self.unknown)

    @property
    def named_categories(self) -> tuple[str, ...]:
        return self.categories

    def degree(self, values: Values, column: Column) -> Values:
        degrees = np.full(len(column.categories) + 1, float(self.negated))
        degrees[[column.codes[category] for category in self.categories]] = not self.negated
        degrees[-1] = self.unknown
        return degrees[np.fmax(values, -1).astype(np.intp)]

    def is_met(self, values: Values, column: Column, min_degree: float) -> NDArray[np.bool_]:
        """A new category is none of those named, so it meets a negated list."""
        return super().is_met(values, column, min_degree) | (self.negated & (values == UNSEEN))

    def expression(self, at: int, column: Column) -> Expression:
        return "lookup", at, self.degree(np.arange(len(column.categories), dtype=float), column).tolist(), self.unknown

    def describe(self, column: Column) -> str:
        *others, last = map(show_name, self.categories)
        if not others:
            return "not " * self.negated + last
        opening, joint = ("neither ", "nor") if self.negated else ("", "or")
        return f"{opening}{', '.join(others)} {joint} {last}"

    @classmethod
    def parse(cls, phrase: Phrase) -> Sequence[Condition]:
        """Return a phrase as a list of categories, or refuse it. The parser tries this kind last."""
        (items, negated), name, known = phrase.items(), phrase.name, phrase.column.categories
        names = list(map(phrase.unmask, items))
        if not phrase.declared and not re.search(r"(?i)[(<>=]|^(above|below|over|under|at|high|low)\b", phrase.text):
            phrase.column = Column(name, "category", tuple(dict.fromkeys([*known, *names])))
            # The other categories are not known, so they must get the degree of an unknown one.
            return [cls(name, tuple(names), negated, float(negated))]
        if phrase.column.kind != "category" or not phrase.declared:
            raise InputError(
                f"{quote(phrase.shown)} is no condition on the number {quote(name)}. Write such as "
                f"'high (0 at 24, full at 30)' or 'at least 30', or list its categories in the line 'Columns:'."
            )
        if min(found := words.find(names, known)) < 0:
            stranger = names[found.index(-1)]
            raise InputError(f"{quote(stranger)} is no category of {quote(name)}: {quote_some(known, 30)}.")
        return [cls(name, tuple(known[at] for at in found), negated)]

    def check(self, column: Column) -> None:
        super().check(column)
        if not set() < set(self.categories) <= column.codes.keys():
            raise InputError(f"{self.categories} are not among the categories of column {column.name!r}.")

    def renaming(self, names: Mapping[str, str]) -> Condition:
        return replace(self, categories=tuple(names.get(name, name) for name in self.categories))

    def without(self, categories: Collection[str]) -> list[Condition] | None:
        kept = tuple(name for name in self.categories if name not in categories)
        return [replace(self, categories=kept)] if kept else [] if self.negated else None

    def absorbing(self, categories: Collection[str], values: Values, column: Column) -> Condition:
        """Move the degree for unknown cells towards theirs, as far as they make up the rows that it does not name."""
        forgotten, named = (
            np.isin(values, [column.codes[name] for name in names]).sum() for names in (categories, self.categories)
        )
        share = forgotten / max(len(values) - named, 1)
        return self.with_unknown(round(float(share * self.negated + (1 - share) * self.unknown), 2))


def show_condition(condition: Condition, column: Column) -> str:
    """Return a condition in words, such as "smoker is current"."""
    return f"{show_name(column.name)} is {condition.describe(column)}"


def show_value(column: Column, value: float) -> str:
    """Return an encoded cell as a condition prints it. A level is quoted if it could confuse the parser."""
    if not column.levels:
        return column.show(value)
    level, rest = column.split_level(value)
    return (repr(level) if CONFUSING_LEVEL.search(level) else show_name(level)) + rest


def level_names(count: int) -> list[str]:
    """Return the names of so many levels, from the lowest on."""
    return LEVEL_NAMES.get(count) or [f"level {level + 1}" for level in range(count)]


def shorter_set(column: Column, chosen: set[int], negated: bool) -> OneOf:
    """Return the condition on these codes that names fewer categories: "is male" and not "is not female"."""
    n_others = len(column.categories) - len(chosen)
    if n_others < len(chosen) or (n_others == len(chosen) and negated):
        chosen, negated = set(range(len(column.categories))) - chosen, not negated
    return OneOf(column.name, tuple(column.categories[code] for code in sorted(chosen)), negated)


def ramp_degree(values: Values, zero: float, full: float) -> Values:
    degrees = values.clip(min(zero, full), max(zero, full))
    degrees -= zero
    degrees /= full - zero
    return degrees


def show_name(text: str) -> str:
    """Return a name as it is printed, in quotes if it could be taken for a part of the grammar."""
    return text if text.isprintable() and not CONFUSING.search(text) and not ESCAPE.search(text) else repr(text)


def _check_degrees(*degrees: float) -> None:
    for degree in degrees:
        if not 0 <= degree <= 1:
            raise InputError(f"A degree lies between 0 and 1, unlike {degree}.")


def _as_type(value: Any, kind: Any) -> Any:
    """Return a value as a field of this type holds it: as a float, a bool, a str, or a tuple of one of them."""
    if get_args(kind) and isinstance(value, list | tuple):
        return tuple(_as_type(item, get_args(kind)[0]) for item in value)
    if kind is not float and not isinstance(value.item() if isinstance(value, np.generic) else value, kind):
        raise TypeError(f"found {type(value).__name__} in place of {kind}")
    return kind(value)
