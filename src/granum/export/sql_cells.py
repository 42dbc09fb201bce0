"""Read a table's cells in SQL as granum does, or mark them as unreadable.

The query does not know the columns' types, and the engines share no pattern matching and no date function. So each cell
becomes text, which also gives a 32-bit float its shortest digits, and is checked with TRIM before any cast.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from granum.export.recipe import Input
from granum.export.spelling import MARGINS, MISSING, SPACES, UNKNOWN, UNREADABLE, Spelling
from granum.export.sql_query import Query, as_double, quote_list, quote_text, show_number
from granum.tables import words

DIGITS = "0123456789"
MAX_REPLACED = 12  # In one field. SQLite's parser limits nesting.
MAX_EXPONENT = 307  # A cast beyond the range of a double would stop the whole query.
ON_SQLITE = "'a' LIKE 'A'"
ZONES = ["", "z", "utc", *(sign + digits for sign in "+-" for digits in ("99", "9999", "99:99"))]


@dataclass(frozen=True)
class CellReader:
    """Adds to a query the fields that read one column, from the SQL for its `raw` cell to `cell_NUMBER`."""

    query: Query
    number: int
    raw: str
    source: Input
    table: str

    def read(self) -> str:
        """Define the cell as granum encodes it, or NULL. Return a field that is 1 if it is unreadable, and else 0."""
        if self.source.spelling:
            # SQLite lacks this collation, but there a subquery's value has none at all.
            word = self._read_word(f'(SELECT CAST({self.raw} AS TEXT) COLLATE "C")')
            code = self._read_category(word, self.source.spelling)
            level = f"CASE WHEN {code} >= 0 THEN {as_double(code)} END"
            self._define("cell", level if self.source.column.levels else f"NULLIF({code}, {MISSING})", code)
            return self._define("unread", f"CASE WHEN {code} = {UNREADABLE} THEN 1 ELSE 0 END", code)
        absent, value = self._read_value()
        test, needs = f"{value} IS NULL AND NOT {absent}", [absent, value]
        if self.source.max_fraction:
            # As in granum, bare numbers are percentages only if the column has one too large for a fraction.
            scan = replace(self, query=Query())
            scan._read_value()
            sizes = scan.query.select({"size": scan._define_bare_size()}, self.table)
            largest = self._define("largest", f"(SELECT MAX(size) FROM ({sizes}) AS sizes)")
            needs += [largest, size := self._define_bare_size()]
            test += f" OR {size} > 0 AND {largest} <= {show_number(self.source.max_fraction)}"
        return self._define("unread", f"CASE WHEN {test} THEN 1 ELSE 0 END", *needs)

    def _read_word(self, text: str) -> str:
        text = f"COALESCE(TRIM({text}, {quote_text(MARGINS)}), '')"
        return self._define("word", text, remark=f"Reading {self.source.column.name!r}")

    def _read_value(self) -> tuple[str, str]:
        """Define the cell of a number, date or time. Return fields for whether it is missing, and for its value."""
        word = self._read_word(f"CAST({self.raw} AS TEXT)")
        value = {"date": self._read_date, "time": self._read_time}.get(self.source.column.kind, self._read_number)(word)
        marks = quote_list(sorted(words.ABSENT | {"-nan"} | {mark.lower() for mark in self.source.missing}))
        absent = self._define("absent", f"LOWER({word}) IN {marks}", word)
        codes = f" OR {value} IN ({', '.join(map(show_number, self.source.codes))})" if self.source.codes else ""
        self._define("cell", f"CASE WHEN {absent}{codes} THEN NULL ELSE {value} END", absent, value)
        return absent, value

    def _define_bare_size(self) -> str:
        word, cell = f"word_{self.number}", f"cell_{self.number}"
        return self._define("bare", f"CASE WHEN REPLACE({word}, '%', '') = {word} THEN ABS({cell}) END", word, cell)

    def _define(self, name: str, text: str, *needs: str, remark: str = "") -> str:
        return self.query.define(f"{name}_{self.number}", text, *needs, remark=remark)

    def _replace(self, name: str, field: str, pairs: list[tuple[str, str]]) -> str:
        for at in range(0, len(pairs), MAX_REPLACED):
            field = self._define(f"{name}{at or ''}", _replaced(field, pairs[at : at + MAX_REPLACED]), field)
        return field

    def _as_its_type(self, literal: str) -> str:
        """Return SQL for the text of a literal after DuckDB or PostgreSQL has given it the column's type."""
        return f"CAST(CASE WHEN 1 = 0 THEN {self.raw} ELSE '{literal}' END AS TEXT)"

    def _read_category(self, word: str, spelling: Spelling) -> str:
        if any(" " in text for text in [*spelling.keys, *spelling.exact]):
            word = self._replace("spaced", word, [(space, " ") for space in [*SPACES[1:], "  ", "  ", "  "]])
        letters = spelling.letters | {"\u0130": "\u0130".casefold()}  # DuckDB's LOWER would drop this I's dot.
        key = self._replace("folded", word, list(letters.items()))
        key = self._define("key", f"LOWER({key})", key)
        choices = [
            f"CASE {text} {''.join(f'WHEN {quote_text(form)} THEN {code} ' for form, code in codes.items())}END"
            for text, codes in ((word, spelling.exact), (key, spelling.keys), (f"RTRIM({key}, '0')", spelling.wholes))
            if codes
        ]
        rest = f"LTRIM({key}, {quote_text(spelling.plain)})"
        other = (
            f"CASE WHEN {rest} = '' AND {key} NOT LIKE '%  %' THEN {UNKNOWN} "
            f"WHEN LTRIM({key}, {quote_text(spelling.plain + spelling.lookalikes)}) < ' ' THEN {UNREADABLE} "
            f"ELSE {UNKNOWN} END"
        )
        return self._define("code", f"COALESCE({', '.join([*choices, other])})", word, key)

    def _read_number(self, word: str) -> str:
        limits = "".join(
            f"WHEN SUBSTR({word}, 1, {size}) IN {quote_list(signs)} THEN LTRIM(SUBSTR({word}, {size + 1})) "
            for size, signs in ((2, ("<=", ">=")), (1, "<>≤≥"))
        )
        word = self._define("amount", f"CASE {limits}ELSE {word} END", word)
        column, text, needs = self.source.column, word, [word]
        if unit := column.unit:
            size, unit = len(unit), quote_text(unit)
            prefix = f"WHEN SUBSTR({word}, 1, 1) = {unit} THEN LTRIM(SUBSTR({word}, 2)) " * (column.unit in "$€£¥₹")
            start = f"LENGTH({word}) - {size}"
            suffix = f"WHEN {start} > 0 AND SUBSTR({word}, {start} + 1) = {unit} THEN RTRIM(SUBSTR({word}, 1, {start}))"
            text = f"CASE {prefix}{suffix} ELSE {word} END"
        if column.decimal == ",":
            # Only a stored number has a decimal point. SQLite sorts such numbers before all text.
            test = f"{self._as_its_type('+0')} <> '+0' OR {ON_SQLITE} AND COALESCE({self.raw}, NULL) < '+0'"
            needs.append(typed := self._define("typed", test))
            text = f"CASE WHEN {typed} THEN {word} ELSE {_replaced(text, [('.', '!'), (',', '.')])} END"
        plain = word if text == word else self._define("plain", text, *needs)
        body = f"CASE WHEN SUBSTR({plain}, 1, 1) IN ('-', '+') THEN SUBSTR({plain}, 2) ELSE {plain} END"
        power = self._define("power", f"LOWER(LTRIM({body}, '{DIGITS}.'))", plain)
        # SQLite prints only 15 digits of a stored number.
        stored = self._define("stored", f"CASE WHEN {ON_SQLITE} THEN {as_double(self.raw)} END")
        letter = f"RTRIM({power}, '{DIGITS}')"
        return self._define(
            "value",
            f"CASE WHEN LENGTH(LTRIM({plain}, '+-.')) <= LENGTH({power}) OR {plain} LIKE '%.%.%' THEN NULL "
            f"WHEN {plain} = CAST({stored} AS TEXT) THEN {stored} "
            f"WHEN {power} = '' THEN {as_double(plain)} "
            f"WHEN {letter} NOT IN ('e', 'e-', 'e+') OR {letter} = {power} OR LENGTH({power}) > 6 THEN NULL "
            f"WHEN ABS(CAST(SUBSTR({power}, 2) AS INTEGER)) + LENGTH({plain}) - LENGTH({power}) <= {MAX_EXPONENT} "
            f"THEN {as_double(plain)} END",
            plain,
            power,
            stored,
        )

    def _read_time(self, word: str) -> str:
        rest = self._define("rest", f"LTRIM({word}, '{DIGITS}')", word)
        shape = self._replace("shape", rest, [(digit, "9") for digit in DIGITS[:-1]])
        width = f"LENGTH({word}) - LENGTH({rest})"
        hours, minutes, seconds = (
            as_double(f"'0' || SUBSTR({span})") for span in (f"{word}, 1, {width}", f"{rest}, 2, 2", f"{rest}, 5")
        )
        return self._define(
            "value",
            f"CASE WHEN {width} BETWEEN 1 AND 5 AND SUBSTR({rest}, 2, 1) NOT IN ('6', '7', '8', '9') "
            f"AND SUBSTR({rest}, 5, 1) NOT IN ('6', '7', '8', '9') "
            f"AND ({shape} IN (':99', ':99:99') OR {shape} LIKE '%9' AND RTRIM({shape}, '9') = ':99:99.') "
            f"THEN 3600 * {hours} + 60 * {minutes} + {seconds} END",
            word,
            rest,
            shape,
        )

    def _read_date(self, word: str) -> str:
        text, shift = self._write_iso(word)
        shape = self._replace("shape", text, [(digit, "9") for digit in DIGITS[:-1]])
        zone = self._define("zone", f"LTRIM(SUBSTR({text}, 12), '{DIGITS}:.')", text)
        clock, offset = (
            f"SUBSTR({shape}, 11, LENGTH({shape}) - 10 - LENGTH({zone}))",
            f"LTRIM(SUBSTR({shape}, 12), '9:.')",
        )
        iso = self._define(
            "iso",
            f"CASE WHEN SUBSTR({shape}, 1, 10) NOT IN ('9999-99-99', '9999/99/99') THEN NULL "
            f"WHEN LENGTH({shape}) = 10 THEN {text} "
            f"WHEN SUBSTR({shape}, 11, 1) IN (' ', 't') AND LTRIM({offset}) IN {quote_list(ZONES)} "
            f"AND (SUBSTR({clock}, 2) IN ('99:99', '99:99:99') "
            f"OR {clock} LIKE '%9' AND SUBSTR(RTRIM({clock}, '9'), 2) = '99:99:99.') "
            f"THEN SUBSTR({text}, 1, LENGTH({text}) - LENGTH({zone})) END",
            text,
            shape,
            zone,
        )
        spans = {"year": "1, 4", "month": "6, 2", "day": "9, 2", "hour": "12, 2", "minute": "15, 2", "second": "18"}
        year, month, day, hour, minute, second = parts = [
            self._define(name, as_double(f"'0' || SUBSTR({iso}, {span})"), iso) for name, span in spans.items()
        ]
        digits = f"REPLACE(LTRIM({zone}), ':', '')"
        minutes = as_double(f"SUBSTR({digits}, 1, 1) || '0' || SUBSTR({digits}, 4)")
        ahead = self._define(
            "ahead",
            f"CASE WHEN {iso} IS NOT NULL AND SUBSTR({digits}, 1, 1) IN ('+', '-') "
            f"THEN 60 * {as_double(f'SUBSTR({digits}, 1, 3)')} + {minutes} ELSE 0 END",
            iso,
            zone,
        )
        days = f"({_first_day(year, month)} + {day} - 1 + {shift})"
        return self._define(
            "value",
            f"CASE WHEN {year} > 0 AND {month} BETWEEN 1 AND 12 AND {hour} < 24 AND {minute} < 60 AND {day} > 0 "
            f"AND {day} <= {_first_day(year, f'({month} + 1)')} - {_first_day(year, month)} "
            f"THEN ((({days} * 24 + {hour}) * 60 + {minute} - {ahead}) * 60 + {second}) / 86400 END",
            *parts,
            ahead,
            shift,
        )

    def _write_iso(self, word: str) -> tuple[str, str]:
        """Return fields for the date as text with its year first, and for the days to add to that."""
        # Under another DateStyle, PostgreSQL reads its own dates back. It then names zones, which is ambiguous.
        sample = self._as_its_type("20010203")
        style = self._define(
            "style",
            "CASE WHEN CAST(CAST('2001-02-03' AS DATE) AS TEXT) LIKE '2001%' THEN 'text' "
            f"WHEN {sample} LIKE '2%' OR {self.raw} IS NULL THEN 'text' "
            f"WHEN CAST({self.raw} AS TEXT) LIKE '%infinity' THEN 'unclear' "
            f"WHEN {sample} LIKE '%2001' OR {sample} LIKE '%:00' OR CAST({self.raw} AS TEXT) LIKE '% UTC' THEN 'local' "
            "ELSE 'unclear' END",
        )
        days = f"CAST({word} AS DATE) - CAST('1970-01-01' AS DATE)"
        shift = self._define("shift", f"CASE WHEN {style} = 'local' THEN {days} ELSE 0 END", style, word)
        start = f"CASE WHEN {word} LIKE '_/%' THEN '0' || {word} ELSE {word} END"
        padded = self._define(
            "padded",
            f"CASE WHEN {style} = 'local' THEN '1970-01-01 ' || CAST(CAST(CAST({word} AS TIMESTAMP) AS TIME) AS TEXT) "
            f"WHEN {style} = 'unclear' THEN '' "
            f"WHEN {start} LIKE '__/_/%' THEN SUBSTR({start}, 1, 3) || '0' || SUBSTR({start}, 4) ELSE {start} END",
            style,
            word,
        )
        orders = {".": True}
        if self.source.column.day_first is not None:
            orders |= dict.fromkeys("/-", self.source.column.day_first)
        cases = "".join(
            f"WHEN {padded} LIKE '__{mark}__{mark}____%' THEN SUBSTR({padded}, 7, 4) || '-' || "
            f"SUBSTR({padded}, {4 if day_first else 1}, 2) || '-' || SUBSTR({padded}, {1 if day_first else 4}, 2) || "
            f"SUBSTR({padded}, 11) "
            for mark, day_first in orders.items()
        )
        return self._define("date", f"LOWER(CASE {cases}ELSE {padded} END)", padded), shift


def _replaced(text: str, pairs: Iterable[tuple[str, str]]) -> str:
    for old, new in pairs:
        text = f"REPLACE({text}, {quote_text(old)}, {quote_text(new)})"
    return text


def _first_day(year: str, month: str) -> str:
    """Return SQL for the days from 1970 to a month, in years that start in March so that a leap day comes last."""
    early = f"CASE WHEN {month} < 3 THEN 1 ELSE 0 END"
    year, month = f"({year} - {early})", f"({month} - 3 + 12 * {early})"
    leaps = f"FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    return f"(365 * {year} + {leaps} + FLOOR((153 * {month} + 2) / 5) - 719468)"
