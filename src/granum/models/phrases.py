"""The text of one condition, as the parser hands it to each kind of condition in turn."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite

from granum.messages import InputError, quote
from granum.tables import dates
from granum.tables.columns import Column

MAX_PHRASE_LENGTH = 400  # A longer one can only list categories.
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
VALUE = rf"(\d{{4}}-\d\d-\d\d(?: \d\d:[\d:.]+)?|{NUMBER})"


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
    has_values: bool = False

    @property
    def name(self) -> str:
        return self.column.name

    def match(self, form: str) -> re.Match[str] | None:
        """Match the whole text to a regular expression, in which V is a number or a date and N is a number.

        Case does not matter, nor do spaces around brackets and commas.
        """
        form = form.replace(r" \(", r" ?\( ?").replace(r"\)", r" ?\)").replace(", ", ", ?")
        pattern = form.replace("V", VALUE).replace("N", f"({NUMBER})")
        return re.fullmatch(pattern, self.text, re.IGNORECASE) if len(self.text) <= MAX_PHRASE_LENGTH else None

    def value(self, text: str) -> float:
        """Return what a V matched as an encoded cell of the column."""
        kind = "number" if re.fullmatch(NUMBER, text, re.IGNORECASE) else "date"
        if not isfinite(value := float(text if kind == "number" else dates.parse([text], False)[0])):
            raise InputError(f"{quote(text)} is not a usable value of {quote(self.name)}.")
        if kind != self.column.kind:
            if self.declared or self.has_values or self.column.categories:
                raise InputError(f"{quote(self.shown)} does not suit the type of column {quote(self.name)}.")
            self.column = Column(self.name, kind)
        self.has_values = True
        return value

    def items(self) -> tuple[list[str], bool]:
        """Return the items of a list such as "neither a, b nor c", still masked, and whether it is negated."""
        listed, negated = re.subn(r"(?i)^(not|neither) ", "", self.text)
        return re.split(r"(?i),? n?or |, ", listed), bool(negated)
