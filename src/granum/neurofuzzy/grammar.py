"""Rules as text: IF service is poor OR (food is not good AND wait is long) THEN tip is low WITH 0.5."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import NamedTuple, NoReturn

from granum.messages import InputError, printable, quote, quote_some

WORD = re.compile(r"[()]|[^\s()]+")
MAX_DEPTH = 50


class Is(NamedTuple):
    variable: str
    term: str
    negated: bool


class Joined(NamedTuple):
    by: str  # "and" or "or"
    parts: tuple["Is | Joined", ...]


class WrittenRule(NamedTuple):
    text: str
    premise: Is | Joined
    term: str
    weight: float


class RuleReader:
    """AND binds more tightly than OR. Names may have spaces, and letter case does not matter."""

    def __init__(self, text: str, number: int) -> None:
        self.text, self.number, self.at = printable(" ".join(text.split()).rstrip(".;")), number, 0
        self.words = list(WORD.finditer(self.text))

    def read(self, inputs: Mapping[str, Collection[str]], outputs: Mapping[str, Collection[str]]) -> WrittenRule:
        self._expect("IF")
        premise = self._joined("or", inputs, 0)
        self._expect("AND", "OR", "THEN")
        output = self._expect(*outputs, noun="the output")
        self._expect("is")
        term, weight = self._expect(*outputs[output], noun=f"a term of {quote(output)}"), 1.0
        if self.at < len(self.words):
            self._expect("WITH")
            if not re.fullmatch(r"0?\.\d+|[01](\.0*)?", self._next()):
                self._refuse("a weight from 0 to 1")
            weight, self.at = float(self._next()), self.at + 1
        if self.at < len(self.words):
            self._refuse("the end of the rule")
        return WrittenRule(self.text, premise, term, weight)

    def _joined(self, by: str, inputs: Mapping[str, Collection[str]], depth: int) -> Is | Joined:
        parts: list[Is | Joined] = []
        while not parts or self._take([by]):
            parts.append(self._joined("and", inputs, depth) if by == "or" else self._single(inputs, depth))
        return parts[0] if len(parts) == 1 else Joined(by, tuple(parts))

    def _single(self, inputs: Mapping[str, Collection[str]], depth: int) -> Is | Joined:
        variable = self._take(inputs)
        if variable is None and depth < MAX_DEPTH and self._take(["("]):
            inner = self._joined("or", inputs, depth + 1)
            self._expect("AND", "OR", ")")
            return inner
        variable = variable or self._expect(*inputs, noun="an input")
        self._expect("is")
        if term := self._take(inputs[variable]):  # A term may itself begin with "not".
            return Is(variable, term, False)
        negated = bool(self._take(["not"]))
        return Is(variable, self._expect(*inputs[variable], noun=f"a term of {quote(variable)}"), negated)

    def _take(self, names: Collection[str]) -> str | None:
        """Consume and return the longest of the names that comes next."""
        for name in sorted(names, key=len, reverse=True):
            parts = WORD.findall(name.casefold())
            if [word[0].casefold() for word in self.words[self.at : self.at + len(parts)]] == parts:
                self.at += len(parts)
                return name
        return None

    def _expect(self, *names: str, noun: str = "") -> str:
        if not (name := self._take(names)):
            near = get_close_matches(self._next(), names, 1) if noun else []
            wanted = f"{noun} ({quote_some(names, 12)})" if noun else " or ".join(names)
            self._refuse(wanted, f" Did you mean {quote(near[0])}?" if near else "")
        return name

    def _next(self) -> str:
        return self.words[self.at][0] if self.at < len(self.words) else ""

    def _refuse(self, wanted: str, hint: str = "") -> NoReturn:
        start = self.words[self.at].start() if self._next() else len(self.text) + 1
        found = f"has {quote(self._next())}" if self._next() else "ends"
        pointer = f"\n  {self.text}\n  {' ' * start}{'^' * max(len(self._next()), 1)}"
        raise InputError(f"Rule {self.number} {found} where it needs {wanted}.{hint}{pointer}")
