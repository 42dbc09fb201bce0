"""How a system without Unicode tables finds a cell's category as granum does, or knows that it cannot."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache

from granum.tables import numbers, words
from granum.tables.columns import Column

UNKNOWN, UNREADABLE, MISSING = -1, -2, -3  # Codes beside the categories' positions.
PRINTABLE = "".join(map(chr, range(32, 127)))
SPACES = " \t\n\r\N{NO-BREAK SPACE}"
MARGINS = SPACES + "\N{NARROW NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
LAST_VARIANT = 0x2FA1D  # No later character has another case or form.


@dataclass(frozen=True)
class Spelling:
    """A cell's word is its text with single `SPACES` and no `MARGINS`. Its key is the word with `letters` replaced, in
    lower case.

    The code is that of the word in `exact`, or of the key in `keys`, or of the key without final zeros in `wholes`. Any
    other key is a new category, unless it is made of `plain` characters and at least one of the `lookalikes`.
    """

    exact: dict[str, int]
    keys: dict[str, int]
    wholes: dict[str, int]
    letters: dict[str, str]
    plain: str
    lookalikes: str


def spell(column: Column, missing: tuple[str, ...], tests_missing: bool) -> Spelling:
    """Return the spellings of a column, given the marks of a missing value and whether a rule asks for one."""
    marks = words.BLANKS | {mark.lower() for mark in missing}
    folded = [words.fold(words.tidy(category)) for category in column.names]
    counts = Counter(folded)
    keys = {
        form: code
        for code, key in enumerate(folded)
        for form in (key, f"{key}.", *words.TRUTHS)
        if counts[key] == 1 and words.fold(form) == key
    }
    wholes = {key: code for key, code in keys.items() if words.WHOLE.fullmatch(key)}
    # As text, these stored numbers cannot be told from words that granum reads otherwise.
    doubtful = [key[:-1] for key in folded if key.endswith("0") and numbers.EITHER_WAY.fullmatch(key[:-1])]
    if tests_missing:
        doubtful += ["nan", *(f"{mark}.0" for mark in missing if mark.lstrip("-").isdigit())]
    keys = dict.fromkeys(doubtful, UNREADABLE) | keys | dict.fromkeys(sorted(map(_caseless, marks)), MISSING)

    letters = _letters("".join([*column.names, *missing]))
    exact = {
        form: code
        for code, category in enumerate(column.names)
        if category.lower() not in marks and keys.get("".join(letters.get(c, c) for c in category).lower()) != code
        for form in (category, unicodedata.normalize("NFD", category))
    }
    known = "".join([*folded, *(key for key, code in keys.items() if code >= 0), *missing, " .", "0" * bool(wholes)])
    return Spelling(exact, keys, wholes, letters, *_split_alphabet(known))


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _pieces(text: str) -> set[str]:
    return set(unicodedata.normalize("NFKD", _caseless(text)))


def _letters(text: str) -> dict[str, str]:
    """Map the other cases and the decomposed forms of the text's letters beyond ASCII to their keys, longest first."""
    cases = {case for letter in set(text) for case in (letter, letter.lower(), letter.upper()) if len(case) == 1}
    if "\N{GREEK CAPITAL LETTER SIGMA}" in cases:
        cases.add("\N{GREEK SMALL LETTER FINAL SIGMA}")
    forms = cases | {unicodedata.normalize("NFD", case) for case in cases if case.lower() != case.upper()}
    ordered = sorted(forms, key=lambda form: (-len(form), form))
    return {form: _caseless(form) for form in ordered if not form.isascii() and form != _caseless(form)}


def _split_alphabet(text: str) -> tuple[str, str]:
    """Return the characters that a spelling of this text can have: those that stand for themselves, and the others."""
    pieces = _pieces(text)
    possible = {character for character, parts in _variants().items() if parts <= pieces} | pieces | set(text)
    possible -= {*PRINTABLE, "\0"}
    plain = {
        character
        for character in possible
        if _caseless(character) == character
        and unicodedata.category(character)[0] in "LNPS"
        and not re.match("[\u1100-\u11ff]", character)  # Korean letters join into syllables.
    }
    return PRINTABLE + "".join(sorted(plain)), "".join(sorted(possible - plain))


@cache
def _variants() -> dict[str, set[str]]:
    return {
        character: _pieces(words.tidy(character))
        for character in map(chr, range(LAST_VARIANT + 1))
        if unicodedata.decomposition(character)
        or character.casefold() != character
        or character.isspace()
        or ord(character) in words.INVISIBLE
    }
