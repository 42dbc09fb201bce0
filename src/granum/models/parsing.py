"""Printed rules back to a `RuleSet`. Whatever is not understood is refused with its line, never skipped."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import inf, isfinite
from typing import Any

import numpy as np

from granum.messages import InputError, quote, quote_some
from granum.models.conditions import ESCAPE, Bell, Between, Condition, Graded, Missing, OneOf, Ramp, show_name
from granum.models.rules import Rule, RuleSet
from granum.models.text import read_class, show_class
from granum.tables import dates, words
from granum.tables.columns import Column
from granum.tables.encoder import Encoder
from granum.tables.targets import Target

MAX_CHARACTERS, MAX_PHRASE_LENGTH, MAX_COLUMNS = 20_000_000, 400, 1_000_000
# A comment, or a name in quotes. The printer quotes every name that holds a word or a mark of the grammar.
ASIDE = re.compile(r"""(?<!\S)(?:#.*|'(?:[^'\\]|\\.){0,2000}'|"(?:[^"\\]|\\.){0,2000}")""")
RULE_START = re.compile(r"(?i)(?:\d+[.:)]? ?)?IF ")
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
VALUE = rf"(\d{{4}}-\d\d-\d\d(?: \d\d:[\d:.]+)?|{NUMBER})"
SUPPORT = re.compile(r"(?i) (?:not counted|\d[\d,]* rows?(?:, (?:\d+% right|mean \S+))?)$")
DECISIONS = {"sum": "points that add up", "mean": "a weighted mean ('THEN y is 5')", "best": "the best rule to decide"}
PROSE = ("A rule adds", "About c", "An empty cell", "A rule fits", "The answer is", "Past a bound", "Probabilities are")


def _form(pattern: str) -> re.Pattern[str]:
    """With V for a number or a date, and N for a number. Spaces around brackets and commas are optional."""
    pattern = pattern.replace(r" \(", r" ?\( ?").replace(r"\)", r" ?\)").replace(", ", ", ?")
    return re.compile(pattern.replace("V", VALUE).replace("N", f"({NUMBER})"), re.IGNORECASE)


RAMP = _form(r"(\w+) \(0 at V, full at V\)")
BAND = _form(r"\w+ \(0 at V, full from V to V, 0 at V\)")
TWO_VALUED = _form(r"V \(not V\)")
BELL = _form(r"about V \(width N(?: days)?(?:, weight N)?\)")
BOUNDS = _form(r"(?:([\w ]+) \()?(?:at most V|at least V|from V to V|V)(?(1)\))")


def parse_rules(text: str) -> RuleSet:
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise InputError(f"Rules are read from text of up to {MAX_CHARACTERS:,} characters.")
    reader, written = _Reader(), []
    for line, statement in reader.statements(text):
        if start := RULE_START.match(statement):
            written.append((line, statement[start.end() :]))
        else:
            with _at_line(line):
                reader.read_note(statement)
    target, rules = reader.find_target(), []
    for line, statement in written:
        with _at_line(line):
            rules.append(reader.read_rule(statement, target))
    encoder = Encoder(tuple(reader.columns.values()), reader.named, reader.gaps)
    return RuleSet(tuple(rules), reader.find_base(target), target, encoder, decision=reader.decision)


@contextmanager
def _at_line(line: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, SyntaxError) as error:
        raise InputError(f"Line {line}: {error}") from None


@dataclass
class _Reader:
    quoted: list[str] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)
    fades: dict[str, float] = field(default_factory=dict)
    bases: dict[str, float] = field(default_factory=dict)  # By the class as shown.
    classes: list[Any] = field(default_factory=list)
    name: str = "y"
    named: bool = True
    gaps: tuple[str, ...] = ()
    decisions: set[str] = field(default_factory=set)  # All that the text states or implies. Only one may remain.
    default: float | None = None  # Of a number.
    points: float | None = None  # Of each rule, where the best decides.

    @property
    def decision(self) -> str:
        return next(iter(self.decisions), "sum")

    def decide_by(self, decision: str) -> None:
        if self.decisions - {decision}:
            raise InputError(f"this needs {DECISIONS[decision]}, but other lines need {DECISIONS[self.decision]}.")
        self.decisions.add(decision)

    def statements(self, text: str) -> Iterator[tuple[int, str]]:
        """Each with its first line. A quoted name is replaced by its number between two NULs."""

        def set_aside(found: re.Match[str]) -> str:
            if found[0].startswith("#"):
                return ""
            self.quoted.append(re.sub(r"\s*\n\s*", " ", found[0]))
            return f"\0{len(self.quoted) - 1}\0" + "\1" * found[0].count("\n")

        masked = ASIDE.sub(
            set_aside, re.sub("[\0\1\ufeff]", "", re.sub("\r\n?", "\n", text)).replace("\N{MINUS SIGN}", "-")
        )
        parts: list[str] = []
        number = first = margin = 0
        for line in [*masked.split("\n"), ""]:
            content, indent = " ".join(line.replace("\1", "").split()), len(line) - len(line.lstrip())
            goes_on = indent > margin or re.match(r"(?i)(and|then)( |$)", content)
            if parts and (not content or not goes_on or RULE_START.match(content)):
                yield first, " ".join(parts)
                parts = []
            if content:
                first, margin = (first, margin) if parts else (number + 1, indent)
                parts.append(content)
            number += 1 + line.count("\1")

    def unmask(self, text: str) -> str:
        if whole := re.fullmatch("\0(\\d+)\0", text := text.strip()):
            return str(ast.literal_eval(self.quoted[int(whole[1])]))
        return ESCAPE.sub(lambda found: chr(int(found[0][2:], 16)), self.restore(text))

    def restore(self, text: str) -> str:
        return re.sub("\0(\\d+)\0", lambda found: self.quoted[int(found[1])], text)

    def read_note(self, statement: str) -> None:
        opening, _, rest = statement.removesuffix(".").partition(": ")
        match "headline" if re.match(r"[\d,]+ rules?[,.] ", rest + ". ") else opening.lower():
            case "headline":
                self._read_headline(opening, rest)
            case "base points":
                self.bases = dict(map(self._read_amount, rest.split(", ")))
            case "decision":
                self._read_decision(rest)
            case "fade" | "past a bound, the fit falls from 1 to 0 over":
                self.fades = {self.unmask(name): fade for name, fade in map(self._read_amount, rest.split(", "))}
            case "classes":
                self.classes = [self._read_literal(own) for own in rest.split(", ")]
            case "also gaps":
                self.gaps = tuple(map(self.unmask, rest.split(", ")))
            case "columns" | "columns by position":
                self._declare(rest, opening.lower() == "columns")
            case _:
                self._read_prose(statement)

    def find_target(self) -> Target:
        labels = self.classes or [read_class(self.unmask(shown)) for shown in self.bases]
        if self.default is not None and not self.classes:
            return Target(self.name)
        if not labels:
            raise InputError("The rules need a line that names their classes, such as: Base points: ill +0, well +0.")
        if len(set(labels)) < len(labels):
            raise InputError(f"The classes {quote_some(labels)} are not all different.")
        texts = any(isinstance(label, str) for label in labels)
        return Target(self.name, np.array(list(map(str, labels)), object) if texts else np.array(labels))

    def find_base(self, target: Target) -> tuple[float, ...]:
        if target.labels and self.decision == "sum" and not self.bases:
            raise InputError("The rules need their base points, such as: Base points: ill +0, well +0.")
        base = [self.default or 0.0] * max(len(target.labels), 1)
        for shown, points in self.bases.items():
            base[self._find_outcome(shown, target)] = points
        return tuple(base)

    def read_rule(self, statement: str, target: Target) -> Rule:
        parts = re.split(r"(?i) THEN ", statement)
        if len(parts) != 2:
            raise InputError("a rule has one THEN, with something after it.")
        conditions = [own for phrase in re.split(r"(?i) AND ", parts[0]) for own in self._read_phrase(phrase)]
        effect, confidence = SUPPORT.sub("", parts[1]), None
        if found := re.search(rf" \(CF ({NUMBER})\)$", effect):
            effect, confidence = effect[: found.start()], float(found[1])
        if self.decision == "best" and (shown := self._outcome_of(effect, target)) is not None:
            if self.points is None:
                raise InputError(
                    "this rule has no points. Add a line such as: Decision: the best rule, with 20 points."
                )
            return Rule(tuple(conditions), shown, self.points, confidence)
        if target.classes is None and self.decision != "best":
            self.decide_by("mean" if " is " in effect else "sum")
        name, points = self._read_amount(effect.replace(" is ", " "))
        return Rule(tuple(conditions), self._find_outcome(name, target), points, confidence)

    def _read_headline(self, name: str, rest: str) -> None:
        self.name = self.unmask(name)
        if ". The rule that fits best decides" in rest:
            self.decide_by("best")
        if found := re.search(rf"no rule firing: ({NUMBER})(\. |$)", rest):
            self.default = float(found[1])

    def _read_decision(self, text: str) -> None:
        if found := re.fullmatch(rf"(?i)the best rule, with ({NUMBER}) points?", text):
            self.points = float(found[1])
        elif text.lower() != "the weighted mean":
            raise InputError("the decision is 'the weighted mean', or such as 'the best rule, with 20 points'.")
        self.decide_by("best" if found else "mean")

    def _read_prose(self, statement: str) -> None:
        """Rules that 0.1.0 printed have no line "Decision:", and state it in these sentences."""
        if found := re.match(rf"Probabilities are in proportion to exp\(({NUMBER}) x", statement):
            self.points = float(found[1]) if self.points is None else self.points
        elif statement.startswith("... and"):
            raise InputError("this is only a part of the rules. Take them all from 'granum rules'.")
        elif not statement.startswith(PROSE) or re.search(" THEN ", statement):
            raise InputError(f"{quote(self.restore(statement))} is neither a rule nor a note. Start a remark with #.")
        elif statement.startswith(("A rule fits", "The answer is the mean")):
            self.decide_by("best" if statement.startswith("A") else "mean")

    def _declare(self, listed: str, named: bool) -> None:
        self.named = named
        if not named and (run := re.fullmatch(r"x0 to x(\d+)", listed)) and int(run[1]) < MAX_COLUMNS:
            listed = "; ".join(f"x{at}" for at in range(int(run[1]) + 1))
        for item in listed.split("; "):
            name, _, kind = item.partition(" is ")
            name, categories = self.unmask(name), kind.removeprefix("one of ").split(", ")
            if kind.startswith("one of "):
                self.columns[name] = Column(name, "category", tuple(dict.fromkeys(map(self.unmask, categories))))
            elif kind == "a category":
                self.columns[name] = Column(name, "category")
            elif found := re.fullmatch(r"a date(?: with the (day|month) first)?", kind):
                self.columns[name] = Column(name, "date", day_first=found[1] == "day" if found[1] else None)
            elif found := re.fullmatch(r"(?:a number(?: in (\S+))?( with decimal commas)?)?", kind):
                self.columns[name] = Column(name, "number", (), self.unmask(found[1] or ""), found[2] and ",")
            else:
                raise InputError(f"column {quote(name)} is a number, a date, or one of some categories.")
        self.declared = set(self.columns)

    def _read_literal(self, text: str) -> Any:
        if re.fullmatch(f"True|False|{NUMBER}", text):
            return ast.literal_eval(text)
        return self.unmask(text)

    def _read_amount(self, text: str) -> tuple[str, float]:
        name, _, amount = text.rpartition(" ")
        if not name or not re.fullmatch(NUMBER, amount) or not isfinite(float(amount)):
            raise InputError(f"{quote(self.restore(text))} should be a name and a number, such as: ill +1.5")
        return name, float(amount)

    def _outcome_of(self, shown: str, target: Target) -> int | None:
        if target.classes is None:
            return 0 if words.find([self.unmask(shown)], [target.name]) == [0] else None
        spelt = [show_class(target, at) for at in range(len(target.labels))]
        position = words.find([self.restore(shown)], spelt)[0]
        position = position if position >= 0 else words.find([self.unmask(shown)], target.labels)[0]
        return position if position >= 0 else None

    def _find_outcome(self, shown: str, target: Target) -> int:
        if (position := self._outcome_of(shown, target)) is None:
            raise InputError(
                f"{quote(self.unmask(shown))} is not among {quote_some(target.labels or [target.name], 30)}."
            )
        return position

    def _read_phrase(self, phrase: str) -> list[Condition]:
        phrase, *asides = re.split(r" (unknown|fade): ", phrase)
        small, parts = dict(zip(asides[::2], asides[1::2], strict=True)), re.split(r"(?i) is ", phrase)
        if len(parts) != 2:
            raise InputError(f"{quote(self.restore(phrase))} should be such as: bmi is high (0 at 24, full at 30)")
        name, says = self._find_column(self.unmask(parts[0])), parts[1]
        column = self.columns.get(name)
        conditions: list[Any]
        if found := re.fullmatch(r"(?i)(not )?missing", says):
            conditions = [Missing(name, bool(found[1]))]
            self.columns.setdefault(name, Column(name, "number"))
        elif column and column.kind == "category" and name in self.declared:
            conditions = [self._read_categories(name, says)]
        else:
            conditions = self._read_numeric(name, says, small.get("fade")) or [self._read_categories(name, says)]
        if "unknown" in small and hasattr(conditions[0], "unknown"):
            if isinstance(conditions[0], OneOf) and name not in self.declared:
                raise InputError(
                    f"a degree for unknown cells needs the categories of {quote(name)} in a line 'Columns:'."
                )
            degrees = (small["unknown"].split(",") * 2)[: len(conditions)]
            return [replace(own, unknown=float(degree)) for own, degree in zip(conditions, degrees, strict=True)]
        if (
            self.decision == "best"
            and hasattr(conditions[0], "unknown")
            and (name in self.declared or not isinstance(conditions[0], OneOf))
        ):
            return [replace(own, unknown=1.0) for own in conditions]
        return conditions

    def _find_column(self, name: str) -> str:
        known = list(self.columns)
        if name in self.columns or (position := words.find([name], known)[0]) < 0:
            if not self.named and name not in self.columns:
                raise InputError(f"{quote(name)} is not among the columns {quote_some(known)}.")
            return words.tidy(name)
        return known[position]

    def _read_numeric(self, name: str, says: str, fade: str | None) -> list[Condition]:
        kinds = set()

        def value(text: str) -> float:
            kinds.add("number" if re.fullmatch(NUMBER, text, re.IGNORECASE) else "date")
            if not isfinite(read := float(text) if kinds == {"number"} else float(dates.parse([text], False)[0])):
                raise InputError(f"{quote(text)} is not a usable value of {quote(name)}.")
            return read

        conditions: list[Condition]
        if len(says) > MAX_PHRASE_LENGTH:
            return []
        if found := RAMP.fullmatch(says):
            conditions = [ramp := Ramp(name, value(found[2]), value(found[3]))]
            if found[1].lower() in (("low", "early") if ramp.rises else ("high", "late")):
                raise InputError(f"{quote(name)} is said to be {found[1]}, but its numbers say the opposite.")
        elif found := BAND.fullmatch(says):
            start, rise, fall, stop = ends = list(map(value, found.groups()))
            if ends != sorted(ends):
                raise InputError(f"the four values of {quote(name)} must be in order.")
            conditions = [Ramp(name, start, rise), Ramp(name, stop, fall)]
        elif found := TWO_VALUED.fullmatch(says):
            conditions = [Ramp(name, value(found[2]), value(found[1]), two_valued=True)]
        elif found := BELL.fullmatch(says):
            conditions = [Bell(name, value(found[1]), float(found[2]), round(1 - float(found[3] or 1), 12))]
        elif found := BOUNDS.fullmatch(says):
            said, most, least, first, last, only = found.groups()
            low, high = least or first or only, most or last or only
            lower, upper = value(low) if low else -inf, value(high) if high else inf
            crisp = 1e-9 * max(abs(end) for end in (lower, upper, 1e-3) if isfinite(end))
            if self.decision == "best" and not (fade or self.fades):
                raise InputError(f"the best rule decides, so a bound needs a line such as: Fade: {show_name(name)} 5.")
            over = float(fade or self.fades.get(name, f"{crisp:.0e}"))
            # A points rule that a gap would set off is not what its writer means.
            conditions = [Between(name, lower, upper, over, (said or "").strip(), 1.0 if name in self.fades else 0.5)]
        else:
            return []
        kind = kinds.pop()
        if (
            kinds
            or (name in self.declared and self.columns[name].kind != kind)
            or self.columns.get(name, Column(name, kind)).categories
        ):
            raise InputError(f"{quote(self.restore(says))} does not suit the type of column {quote(name)}.")
        if name not in self.declared:
            self.columns[name] = Column(name, kind)
        return conditions

    def _read_categories(self, name: str, says: str) -> Condition:
        column = self.columns.get(name, Column(name, "category"))
        opening = re.match(r"(?i)(not |neither )?", says)
        assert opening
        listed, negated = re.split(r"(?i),? n?or |, ", says[opening.end() :]), bool(opening[1])
        names = list(map(self.unmask, listed))
        if name not in self.declared and not re.search(r"(?i)[(<>=]|^(above|below|over|under|at|high|low)\b", says):
            known = tuple(dict.fromkeys([*column.categories, *names]))
            self.columns[name] = Column(name, "category", known)
            # The other categories are not known, so they must get the degree of an unknown one.
            return OneOf(name, tuple(names), negated, float(negated))
        if column.kind != "category" or name not in self.declared:
            raise InputError(
                f"{quote(self.restore(says))} is no condition on the number {quote(name)}. Write such as "
                f"'high (0 at 24, full at 30)' or 'at least 30', or list its categories in the line 'Columns:'."
            )
        graded = [re.fullmatch(rf"(.*) \(({NUMBER})\)", own) for own in listed]
        degrees = {self.unmask(own[1]): float(own[2]) for own in graded if own}
        if min(found := words.find(names, column.categories)) >= 0:
            return OneOf(name, tuple(column.categories[at] for at in found), negated)
        if all(graded) and degrees.keys() == set(column.categories):
            return Graded(name, tuple(map(degrees.__getitem__, column.categories)))
        raise InputError(
            f"{quote(names[found.index(-1)])} is no category of {quote(name)}: {quote_some(column.categories, 30)}."
        )
