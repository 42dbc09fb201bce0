"""Columns of digits that are codes, such as postcodes and diagnoses, and would lose their meaning as numbers."""

import re
from collections import defaultdict
from collections.abc import Iterable

from granum.messages import quote
from granum.tables.identifiers import name_parts, named_as_identifier
from granum.tables.table import Text

PADDED = r"^0\d+(?:\.\d*)?$"  # Python and polars both read these two.
LONG = r"^\d{16,}$"  # A float keeps 15 digits.
MASKED = re.compile(r"(?i)\d+x{2,}")
DECIMAL = re.compile(r"\d+\.\d+")
CODE_WORDS = frozenset("code codes icd dx diag diagnosis zip zipcode postcode postal plz fips phone version".split())
QUANTITY_WORDS = frozenset("age year month week day hour minute second count amount score".split())
MAX_CODES = 12  # In a column whose name does not say that it holds codes.
PADDED_SHARE = 0.05


def why_codes(name: str, text: Text, as_classes: bool = False) -> str | None:
    """Return what shows that a column which looks like numbers holds codes, or None."""
    name_words = {word.rstrip("0123456789") for word in name_parts(name)}
    by_name = as_classes or bool(name_words & CODE_WORDS) or named_as_identifier(name)
    counts = dict(zip(text.words, text.counts.tolist(), strict=True))
    if masked := next(filter(MASKED.fullmatch, counts), None):
        return f"{quote(masked)} is masked"
    if any(word[0] in "+-" for word in counts):
        return None
    widths = {len(word.partition(".")[0]) for word in counts}
    if (long := next(filter(re.compile(LONG).match, counts), None)) and (by_name or min(widths) >= 15):
        return f"{quote(long)} has too many digits for a number"
    if padded := list(filter(re.compile(PADDED).match, counts)):
        regular = len(widths) == 1 or sum(map(counts.__getitem__, padded)) >= PADDED_SHARE * sum(counts.values())
        if by_name or (regular and QUANTITY_WORDS.isdisjoint(word.removesuffix("s") for word in name_words)):
            return f"{quote(padded[0])} has a leading zero"
    for one, other in find_twins(counts):
        if by_name or (len(counts) <= MAX_CODES and min(counts[one], counts[other]) > 1):
            return f"it has both {quote(one)} and {quote(other)}"
    return None


def find_twins(words: Iterable[str]) -> list[list[str]]:
    """Return the pairs of cells, such as 250.1 and 250.10, that differ only in zeros after their decimals."""
    spellings = defaultdict(list)
    for word in filter(DECIMAL.fullmatch, words):
        spellings[word.rstrip("0")].append(word)
    return [sorted(found)[:2] for found in spellings.values() if len(found) > 1]
