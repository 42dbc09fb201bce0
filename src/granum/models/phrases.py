"""The text of one condition, as the parser hands it to each kind of condition in turn."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import isfinite

from granum.messages import InputError, quote, quote_some
from granum.tables import dates, times, words
from granum.tables.columns import Column

MAX_PHRASE_LENGTH = 400  # A longer one can only list categories.
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
VALUE = rf"(\d{{4}}-\d\d-\d\d(?: \d\d:[\d:.]+)?|-?\d+:\d\d(?::[\d.]+)?|{NUMBER})"
LEVEL = r"([^(),]+?)"
LONG_NUMBER = re.compile(r"(?<![\w.,])[1-9]\d{3,}")  # The digits before the point.
MARKED_NUMBER = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")


def mark_thousands(text: str) -> str:
    """Return a text with a comma between the thousands of each number."""
    return LONG_NUMBER.sub(lambda found: f"{int(found[0]):,}", text)


def unmark_thousands(text: str) -> str:
    """Return a text without the commas between the thousands of its numbers."""
    return MARKED_NUMBER.sub(lambda found: found[0].replace(",", ""), text)


def allows_marks(columns: Iterable[Column]) -> bool:
    """Tell whether a comma can mark thousands. The readers of a table with decimal commas take 1,500 for 1.5."""
    return all(column.decimal != "," for column in columns)


@dataclass
class Phrase:
    """The `text` after "NAME is". Reading it tells the type of a `column` that no line has declared."""

    text: str  # Quoted names are masked in it.
    shown: str  # The text as the user wrote it.
    column: Column
    declared: bool
    unmask: Callable[[str], str]
    fade: str | None  # From the phrase's small print.
    fades: dict[str, float]  # From the line "Fade:".
    needs_fade: bool
    allows_marks: bool  # Whether a comma in a number marks its thousands.
    has_values: bool = False

    @property
    def name(self) -> str:
        return self.column.name

    def match(self, form: str) -> re.Match[str] | None:
        """Match the whole text to a regular expression, in which V is a value of the column and N is a number.

        Case does not matter, nor do spaces around brackets and commas.
        """
        form = form.replace(r" \(", r" ?\( ?").replace(r"\)", r" ?\)").replace(", ", ", ?")
        pattern = form.replace("V", LEVEL if self.column.levels else VALUE).replace("N", f"({NUMBER})")
        if len(self.text) > MAX_PHRASE_LENGTH:
            return None
        return re.fullmatch(pattern, unmark_thousands(self.text) if self.allows_marks else self.text, re.IGNORECASE)

    def value(self, text: str) -> float:
        """Return what a V matched as an encoded cell of the column."""
        if self.column.levels:
            return self._level(text)
        if re.fullmatch(NUMBER, text, re.IGNORECASE):
            kind, value = "number", float(text)
        elif times.is_time(text.removeprefix("-")):
            kind, value = "time", float(times.parse([text.removeprefix("-")])[0]) * (-1 if text[0] == "-" else 1)
        else:
            kind, value = "date", float(dates.parse([text])[0])
        if not isfinite(value):
            raise InputError(f"{quote(text)} is not a usable value of {quote(self.name)}.")
        if kind != self.column.kind:
            if self.declared or self.has_values or self.column.categories:
                raise InputError(f"{quote(self.shown)} does not suit the type of column {quote(self.name)}.")
            self.column = Column(self.name, kind)
        self.has_values = True
        return value

    def _level(self, text: str) -> float:
        """Return the position of a level, or of a place between two, such as "mild +0.4"."""
        name, _, rest = text.rpartition(" ")
        readings = [(text, 0.0), *([(name, float(rest))] if re.fullmatch(rf"(?=[-+]){NUMBER}", rest) else [])]
        for level, offset in readings:
            if (position := words.find([self.unmask(level)], self.column.levels)[0]) >= 0:
                return round(position + offset, 12)
        raise InputError(
            f"{quote(self.unmask(text))} is no level of {quote(self.name)}: {quote_some(self.column.levels, 30)}. "
            "For several levels, write such as 'from mild to severe' or 'at least mild'."
        )

    def items(self) -> tuple[list[str], bool]:
        """Return the items of a list such as "neither a, b nor c", still masked, and whether it is negated."""
        listed, negated = re.subn(r"(?i)^(not|neither) ", "", self.text)
        return re.split(r"(?i),? n?or |, ", listed), bool(negated)
