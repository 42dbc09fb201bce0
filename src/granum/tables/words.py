"""Text cells: which spellings are one word, and which mean "no value"."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

# These mean nothing in any column.
BLANKS = frozenset({"", "?", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "\\n", "<na>"})
# These may be categories among words, but are missing values among numbers or dates.
ABSENT = BLANKS | {"na", "n/a", "n.a.", "nan", "nat", "null", "<null>", "none", "nil", "missing", "unknown", "#nv"}
ABSENT |= {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", ".."}
# Short words whose case says nothing. Other short codes, such as the genotypes Aa and aa, keep theirs.
SHORT_WORDS = frozenset({"no", "ok", "y", "n", "m", "f", "t", "ja", "si", "na"})
TRUTHS = {"true": "1", "false": "0"}
INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b"))
WHOLE = re.compile(r"(-?\d+)\.0*")


def tidy(text: str) -> str:
    """Return the text without stray or invisible spaces, and with accents in one form."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text).translate(INVISIBLE)
    return " ".join(text.split())


def fold(text: str) -> str:
    """Return a key that is the same for spellings of one tidy word: Yes, YES and "yes."; 1, 1.0 and True."""
    key = unicodedata.normalize("NFKC", text).casefold()
    whole = WHOLE.fullmatch(key)
    return whole[1] if whole else TRUTHS.get(key, key.removesuffix(".") or key)


def unify(words: Sequence[str], counts: Iterable[int], codes: bool = False) -> dict[str, str]:
    """Map each tidy word to the commonest spelling of it. Among `codes`, 1.0 and 1.00 stay apart."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for word, count in zip(words, counts, strict=True):
        key = fold(word)
        short_code = len(key) < 3 and key.isalpha() and key not in SHORT_WORDS
        spellings[word if short_code or (codes and word[0].isdigit()) else key][word] += count
    usual = {key: max(group, key=lambda word: (group[word], word)) for key, group in spellings.items()}
    return {word: usual[key] for key, group in spellings.items() for word in group}


def find(wanted: Sequence[str], known: Sequence[str]) -> list[int]:
    """Return each wanted word's position among the known, as spelt or else unambiguously folded, or -1."""
    exact = {word: position for position, word in enumerate(known)}
    folded: dict[str, int] = {}
    if not all(word in exact for word in wanted):
        for position, word in enumerate(known):
            key = fold(tidy(word))
            folded[key] = -1 if key in folded else position
    return [exact[word] if word in exact else folded.get(fold(tidy(word)), -1) for word in wanted]
