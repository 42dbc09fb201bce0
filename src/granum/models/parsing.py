"""Printed rules back to a `RuleSet`. Whatever is not understood is refused with its line, never skipped."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Any

import numpy as np

from granum.messages import InputError, quote, quote_some
from granum.models.aggregation import BEST, MEAN, SUM, Aggregation
from granum.models.conditions import CONDITIONS, ESCAPE, Condition, OneOf
from granum.models.links import DEFAULT_LINKS, LINKS, Link
from granum.models.phrases import NUMBER, Phrase, allows_marks, unmark_thousands
from granum.models.rules import Rule, RuleSet
from granum.models.text import DEGREES, DIRECTIONS, read_class, show_class
from granum.tables import words
from granum.tables.columns import Column
from granum.tables.dates import DEFAULT_FIRST_YEAR
from granum.tables.encoder import Encoder
from granum.tables.targets import Target

MAX_CHARACTERS, MAX_COLUMNS = 20_000_000, 1_000_000
# A comment, or a name in quotes. The printer quotes every name that holds a word or a mark of the grammar.
ASIDE = re.compile(r"""(?<!\S)(?:#.*|'(?:[^'\\]|\\.){0,2000}'|"(?:[^"\\]|\\.){0,2000}")""")
RULE_START = re.compile(r"(?i)(?:(\d+)[.:)]? ?)?IF ")
# The counts that end a rule's line, and their headings. Two spaces tell them from the points.
ROWS, SHARE = r"(?:\d[\d,]*|-)", r"(?:[\d.]+%|-)"
COUNTS = re.compile(rf"(?:\s{ROWS}\s\s+{SHARE}(?:\s+{SHARE})?|\s\s{ROWS}\s\s+-?\d[-+.,e\d]*)$")
HEADING = re.compile(r"\s*(?:all )?rows\s\s+(?!\s|unknown:|fade:)")
SUPPORT = re.compile(r"(?i) (?:not counted|\d[\d,]* rows?(?:, (?:\d+% right|mean \S+))?)$")  # As 0.1.0 printed counts.
DATE = re.compile(r"a date(?: with the (day|month) first)?(, short years first)?(?:, short years from (\d{1,4}))?")
PROSE = (
    *("A rule adds", "An empty cell", "A rule fits", "The answer is", "Past a bound", "Probabilities are"),
    *("Beside a rule", "Total points", "Probability "),
)


def parse_rules(text: str) -> RuleSet:
    """Return the rule set that a text states."""
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise InputError(f"Rules are read from text of up to {MAX_CHARACTERS:,} characters.")
    parser, written = _Parser(), []
    # The columns come first, since they tell what a comma in a number means.
    for line, statement in sorted(parser.statements(text), key=lambda pair: not pair[1].lower().startswith("columns")):
        if start := RULE_START.match(statement):
            written.append((line, start[1], statement[start.end() :]))
        else:
            with _at_line(line):
                parser.read_note(statement)
    target, rules = parser.find_target(), []
    for line, number, statement in written:
        with _at_line(line):
            rules.append(parser.read_rule(statement, number, target))
    parser.check_degrees()
    encoder = Encoder(parser.finish_columns(), parser.named, parser.missing)
    link = parser.link or DEFAULT_LINKS[target.kind]
    found = RuleSet(tuple(rules), parser.find_base(target), target, encoder, decision=parser.decision, link=link)
    scored = parser.find_scored_class(target)
    directions = {name: -way if scored == 0 else way for name, way in parser.directions.items()}
    found = replace(found, monotonic_cst=directions, answer_range=parser.answer_range)
    return found if scored is None else found.signed_at(scored)


@contextmanager
def _at_line(line: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, SyntaxError) as error:
        raise InputError(f"Line {line}: {error}") from None


@dataclass
class _Parser:
    quoted: list[str] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)
    fades: dict[str, float] = field(default_factory=dict)
    bases: dict[str, float] = field(default_factory=dict)  # By the class as shown.
    classes: list[Any] = field(default_factory=list)
    degrees: dict[str | None, dict[str, list[float]]] = field(
        default_factory=dict
    )  # Of missing values, by rule and column.
    asked: dict[tuple[str | None, str], bool] = field(default_factory=dict)  # Whether each of those had its degree.
    has_start: bool = False  # Whether the base points are in a line "Start:", where one class may stand for two.
    name: str = "y"
    named: bool = True
    missing: tuple[str, ...] = ()
    column_missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    stated: Aggregation | None = None  # The decision, once a line states or implies it.
    link: Link | None = None
    directions: dict[str, int] = field(default_factory=dict)
    answer_range: tuple[float, float] | None = None
    default: float | None = None  # Of a number.
    points: float | None = None  # Of each rule, where the best decides.

    @property
    def decision(self) -> Aggregation:
        return self.stated or SUM

    def decide_by(self, decision: Aggregation) -> None:
        if self.stated not in (None, decision):
            raise InputError(f"this needs {decision.description}, but other lines need {self.decision.description}.")
        self.stated = decision

    def statements(self, text: str) -> Iterator[tuple[int, str]]:
        """Yield each statement with its first line. A quoted name is replaced by its number between two NULs."""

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
            line = _without_counts(line.rstrip())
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
            case "start" if re.fullmatch(NUMBER, self._unmarked(rest)):
                self.default = float(self._unmarked(rest))
            case "start" | "base points":
                self.bases, self.has_start = dict(map(self._read_amount, rest.split(", "))), opening.lower() == "start"
            case said if said == DEGREES.lower():
                self._read_degrees(rest)
            case "decision":
                self._read_decision(rest)
            case "fade" | "past a bound, the fit falls from 1 to 0 over":
                self.fades = {self.unmask(name): fade for name, fade in map(self._read_amount, rest.split(", "))}
            case "classes":
                self.classes = list(map(self._read_literal, rest.split(", ")))
            case said if said in DIRECTIONS:
                self.directions |= {self._spelt(self.unmask(name)): DIRECTIONS[said] for name in rest.split(", ")}
            case "answers":
                if not (found := re.fullmatch(f"(?i)held from ({NUMBER}) to ({NUMBER})", self._unmarked(rest))):
                    raise InputError("this should be such as: Answers: held from 0 to 500.")
                self.answer_range = float(found[1]), float(found[2])
            case "link":
                if rest.lower() not in LINKS:
                    raise InputError(f"the link is one of {quote_some(LINKS)}.")
                self.link = LINKS[rest.lower()]
            case "also missing" | "also gaps":  # The second is how 0.1.0 printed it.
                self.missing = tuple(map(self.unmask, rest.split(", ")))
            case start if start.startswith("also missing in "):
                name = self.unmask(opening.split(" ", 3)[3])
                self.column_missing[name] = tuple(map(self.unmask, rest.split(", ")))
            case "columns" | "columns by position":
                self._declare(rest, opening.lower() == "columns")
            case _:
                self._read_prose(statement)

    def finish_columns(self) -> tuple[Column, ...]:
        for written, codes in self.column_missing.items():
            if (name := self._find_column(written)) in self.columns:  # Its rules may have been deleted.
                self.columns[name] = replace(self.columns[name], missing=codes)
        return tuple(self.columns.values())

    def find_target(self) -> Target:
        labels = self.classes or [read_class(self.unmask(shown)) for shown in self.bases]
        if not self.classes and (self.link.target_kind == "numbers" if self.link else self.default is not None):
            return Target(self.name)
        if not labels:
            raise InputError("The rules need a line that names their classes, such as: Start: ill +0, well +0.")
        if self.has_start and len(labels) == 1 and not self.classes:
            raise InputError(
                f"The rules need both classes, in a line such as: Classes: {quote(labels[0])}, 'other'. "
                "For a number, 'Start:' has no name."
            )
        if len(set(labels)) < len(labels):
            raise InputError(f"The classes {quote_some(labels)} are not all different.")
        texts = any(isinstance(label, str) for label in labels)
        return Target(self.name, np.array(list(map(str, labels)), object) if texts else np.array(labels))

    def find_base(self, target: Target) -> tuple[float, ...]:
        if self.decision is SUM and not self.bases and (self.default is None or not target.is_numeric):
            example = "0" if target.is_numeric else "ill +0, well +0"
            raise InputError(f"The rules need their base points, such as: Start: {example}.")
        base = [self.default or 0.0] * len(target.outcomes)
        for shown, points in self.bases.items():
            base[self._find_outcome(shown, target)] = points
        return tuple(base)

    def find_scored_class(self, target: Target) -> int | None:
        """Return the one of two classes that "Start:" names alone. Points for the other count against it."""
        is_signed = self.has_start and len(self.bases) == 1 and len(target.labels) == 2 and self.decision is SUM
        return self._find_outcome(next(iter(self.bases)), target) if is_signed else None

    def check_degrees(self) -> None:
        """Refuse rules that have lost their degrees for missing values, because their numbers were changed."""
        has_numbers = any(number for number, _ in self.asked)
        lacking = {name for (number, name), found in self.asked.items() if not found and (number or not has_numbers)}
        for number, name in ((number, name) for number, names in self.degrees.items() for name in names):
            if name in lacking and (number, name) not in self.asked:
                raise InputError(
                    f"The line '{DEGREES}:' has {quote(name)} under rule {number}, but it is another rule that needs "
                    "a degree for that column. Give the rules their old numbers, or change or delete that entry."
                )

    def read_rule(self, statement: str, number: str | None, target: Target) -> Rule:
        parts = re.split(r"(?i) THEN ", statement)
        if len(parts) != 2:
            raise InputError("a rule has one THEN, with something after it.")
        left = {name: list(degrees) for name, degrees in self.degrees.get(number, {}).items()}
        phrases = re.split(r"(?i) AND ", parts[0])
        conditions = [part for phrase in phrases for part in self._read_phrase(phrase, number, left)]
        if spare := [part.column for part in conditions if left.get(part.column) and not part.tests_missing]:
            raise InputError(f"'{DEGREES}:' lists {quote(spare[0])} more often under rule {number} than the rule does.")
        effect, confidence = SUPPORT.sub("", parts[1]), None
        if found := re.search(rf" \(CF ({NUMBER})\)$", effect):
            effect, confidence = effect[: found.start()], float(found[1])
        if self.decision is BEST and (shown := self._outcome_of(effect, target)) is not None:
            if self.points is None:
                raise InputError(
                    "this rule has no points. Add a line such as: Decision: the best rule, with 20 points."
                )
            return Rule(tuple(conditions), shown, self.points, confidence)
        if target.is_numeric and self.decision is not BEST:
            self.decide_by(MEAN if " is " in effect else SUM)
        name, points = self._read_amount(effect.replace(" is ", " "))
        return Rule(tuple(conditions), self._find_outcome(name, target), points, confidence)

    def _read_headline(self, name: str, rest: str) -> None:
        self.name = self.unmask(name)
        if ". The rule that fits best decides" in rest:
            self.decide_by(BEST)
        if found := re.search(rf"no rule firing: ({NUMBER})(\. |$)", self._unmarked(rest)):
            self.default = float(found[1])

    def _read_degrees(self, listed: str) -> None:
        for entry in listed.split("; "):
            if not (found := re.fullmatch(r"(?i)rule (\d+): (.+)", entry)):
                raise InputError(f"{quote(self.restore(entry))} should be such as: rule 2: age 0.4, bmi 0.6")
            for name, degree in map(self._read_amount, found[2].split(", ")):
                self.degrees.setdefault(found[1], {}).setdefault(self._spelt(self.unmask(name)), []).append(degree)

    def _read_decision(self, text: str) -> None:
        if found := re.fullmatch(rf"(?i)the best rule, with ({NUMBER}) points?", text):
            self.points = float(found[1])
        elif text.lower() != "the weighted mean":
            raise InputError("the decision is 'the weighted mean', or such as 'the best rule, with 20 points'.")
        self.decide_by(BEST if found else MEAN)

    def _read_prose(self, statement: str) -> None:
        """Rules that 0.1.0 printed have no line "Decision:", and state it in these sentences."""
        legends = [" ".join(kind.legend.split()[:2]) for kind in CONDITIONS.values() if kind.legend]
        if found := re.match(rf"Probabilities are in proportion to exp\(({NUMBER}) x", statement):
            self.points = float(found[1]) if self.points is None else self.points
        elif statement.startswith("... and"):
            raise InputError("this is only a part of the rules. Take them all from 'granum rules'.")
        elif not statement.startswith((*PROSE, *legends)) or re.search(" THEN ", statement):
            raise InputError(f"{quote(self.restore(statement))} is neither a rule nor a note. Start a remark with #.")
        elif statement.startswith(("A rule fits", "The answer is the mean")):
            self.decide_by(BEST if statement.startswith("A") else MEAN)

    def _declare(self, listed: str, named: bool) -> None:
        self.named = named
        if not named and (run := re.fullmatch(r"x0 to x(\d+)", listed)) and int(run[1]) < MAX_COLUMNS:
            listed = "; ".join(f"x{at}" for at in range(int(run[1]) + 1))
        for item in listed.split("; "):
            name, _, kind = item.partition(" is ")
            name, categories = self.unmask(name), kind.removeprefix("one of ").split(", ")
            if kind.startswith("one of "):
                self.columns[name] = Column(name, "category", tuple(dict.fromkeys(map(self.unmask, categories))))
            elif kind.startswith("ordered as "):
                levels = dict.fromkeys(map(self.unmask, kind.removeprefix("ordered as ").split(", ")))
                self.columns[name] = Column(name, "ordered", levels=tuple(levels))
            elif kind in ("a category", "a time"):
                self.columns[name] = Column(name, kind[2:])
            elif found := DATE.fullmatch(kind):
                style = found[1] == "day" if found[1] else None, bool(found[2]), int(found[3] or DEFAULT_FIRST_YEAR)
                self.columns[name] = Column(name, "date", (), "", None, *style)
            elif found := re.fullmatch(r"(?:a number(?: in (\S+))?( with decimal commas)?)?", kind):
                self.columns[name] = Column(name, "number", (), self.unmask(found[1] or ""), found[2] and ",")
            else:
                raise InputError(
                    f"column {quote(name)} is a number, a date, a time, ordered as levels, or one of categories."
                )
        self.declared = set(self.columns)

    def _read_literal(self, text: str) -> Any:
        if re.fullmatch(f"True|False|{NUMBER}", text):
            return ast.literal_eval(text)
        return self.unmask(text)

    def _read_amount(self, text: str) -> tuple[str, float]:
        name, _, amount = text.rpartition(" ")
        amount = self._unmarked(amount)
        if not name or not re.fullmatch(NUMBER, amount) or not isfinite(float(amount)):
            raise InputError(f"{quote(self.restore(text))} should be a name and a number, such as: ill +1.5")
        return name, float(amount)

    def _unmarked(self, text: str) -> str:
        return unmark_thousands(text) if allows_marks(self.columns.values()) else text

    def _outcome_of(self, shown: str, target: Target) -> int | None:
        spelt = [show_class(target, at) for at in range(len(target.labels))]
        position = words.find([self.restore(shown)], spelt)[0]
        position = position if position >= 0 else words.find([self.unmask(shown)], target.outcomes)[0]
        return position if position >= 0 else None

    def _find_outcome(self, shown: str, target: Target) -> int:
        if (position := self._outcome_of(shown, target)) is None:
            raise InputError(f"{quote(self.unmask(shown))} is not among {quote_some(target.outcomes, 30)}.")
        return position

    def _read_phrase(self, written: str, number: str | None, left: dict[str, list[float]]) -> list[Condition]:
        """Return the conditions of a phrase. They use up the degrees that are `left` of their rule's entry."""
        written, *asides = re.split(r" (unknown|fade): ", written)
        small, parts = dict(zip(asides[::2], asides[1::2], strict=True)), re.split(r"(?i) is ", written)
        if len(parts) != 2:
            raise InputError(f"{quote(self.restore(written))} should be such as: bmi is high (0 at 24, full at 30)")
        name, text, best = self._find_column(self.unmask(parts[0])), parts[1], self.decision is BEST
        column, declared = self.columns.get(name, Column(name, "number")), name in self.declared
        numbers = small.get("fade"), self.fades, best, allows_marks(self.columns.values())
        conditions = _parse_conditions(
            phrase := Phrase(text, self.restore(text), column, declared, self.unmask, *numbers)
        )
        self.columns[name] = phrase.column
        if conditions[0].tests_missing:
            return conditions
        listed = [left[name].pop(0) for _ in conditions if left.get(name)]
        degrees = list(map(float, small["unknown"].split(","))) if "unknown" in small else listed
        self.asked[number, name] = bool(degrees)
        if not declared and conditions[0].named_categories:
            if degrees:
                raise InputError(
                    f"a degree for unknown cells needs the categories of {quote(name)} in a line 'Columns:'."
                )
        elif degrees or best:
            return [part.with_unknown(degree) for part, degree in zip(conditions, 2 * (degrees or [1.0]), strict=False)]
        return conditions

    def _spelt(self, name: str) -> str:
        """Return a column's name as the lines so far spell it."""
        known = list(self.columns)
        if name in self.columns or (position := words.find([name], known)[0]) < 0:
            return words.tidy(name)
        return known[position]

    def _find_column(self, name: str) -> str:
        if (name := self._spelt(name)) not in self.columns and not self.named:
            raise InputError(f"{quote(name)} is not among the columns {quote_some(self.columns)}.")
        return name


def _without_counts(line: str) -> str:
    """Return a line without the counts that the printer puts after the points, or nothing for their headings."""
    if re.search(r"(?i)(^|\s)THEN\s", line):
        return COUNTS.sub("", line)
    return "" if HEADING.match(line) else line


def _parse_conditions(phrase: Phrase) -> list[Condition]:
    """Return what the first kind of condition to know this phrase makes of it. Any text could be a category."""
    only_categories = phrase.declared and phrase.column.kind == "category"
    for kind in CONDITIONS.values():
        suits = "category" in kind.column_kinds or not only_categories
        if suits and kind is not OneOf and (conditions := kind.parse(phrase)):
            return list(conditions)
    return list(OneOf.parse(phrase))
