"""Read Weka's ARFF and KEEL's form of it, which no one library reads."""

import re
from datetime import datetime
from typing import Any

import polars as pl

from granum.messages import TableError, counted, notice, quote
from granum.tables import limits
from granum.tables.dates import MONTHS
from granum.tables.levels import find_order
from granum.tables.table import distinct_names

START = re.compile(r"(?i)\A(?:\s*%.*\n)*+\s*@(?:relation|attribute)\s")
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
TYPES = r"\{.*\}|(?:real|integer|numeric|string|relational)\b.*|date\b.*"
ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({QUOTED}|\S.*?)(?:\s+|(?<=['\"])|(?=\{{))({TYPES})")
CELL = re.compile(rf"""{QUOTED}|[^,\s]+(?: +[^,\s'"][^,\s]*)*""")
COMMENT = re.compile(rf"((?<![^\s,{{])(?:{QUOTED}))|(?<![^\s,}}])%.*")
WEIGHT = re.compile(r",\s*\{\s*[\d.eE+-]+\s*\}$")
UNLABELLED = "unlabeled"  # KEEL's class for rows without one.
# The parts of Java's date patterns that strptime has too.
JAVA = dict(
    pair.split("=")
    for pair in "yyyy=%Y yy=%y MMMM=%B MMM=%b MM=%m M=%m dd=%d d=%d DDD=%j HH=%H H=%H hh=%I h=%I mm=%M m=%M ss=%S s=%S "
    "SSS=%f a=%p EEE=%a EEEE=%A Z=%z X=%z XXX=%z z=%Z".split()
)


def read_arff(text: str, source: str) -> pl.DataFrame:
    """Return the file's rows. Nominal attributes are categories, and dates follow their declared pattern."""
    lines = [COMMENT.sub(r"\1", line).strip() if "%" in line else line.strip() for line in text.split("\n")]
    start = next((at + 1 for at, line in enumerate(lines) if line.lower() == "@data"), None)
    if start is None:
        raise TableError("it is not a readable ARFF or KEEL file: it has no line @data.")
    names, types = _read_header(lines[:start])
    numbered = [(number, line) for number, line in enumerate(lines[start:], start + 1) if line]
    if len(names) * sum(line[0] == "{" for _, line in numbered) > limits.MAX_CELLS:
        raise TableError(f"its sparse rows stand for more than {limits.MAX_CELLS:,} cells, which is the limit.")
    if any(WEIGHT.search(line) for _, line in numbered):
        notice(f"{source}: the weights in braces at the ends of its rows are not used.")
    omitted = [_split(kind[1:-1])[0] if kind[0] == "{" and kind[1:-1].strip() else "0" for kind in types]
    rows = [_read_row(number, WEIGHT.sub("", line), omitted) for number, line in numbered]
    numbers, columns = [number for number, _ in numbered], list(zip(*rows, strict=True)) or [()] * len(names)
    return pl.DataFrame(
        [
            _as_declared(pl.Series(name, cells, pl.String).replace(["?", "<null>", ""], None), kind, numbers, source)
            for name, kind, cells in zip(names, types, columns, strict=True)
        ]
    )


def _read_header(lines: list[str]) -> tuple[list[str], list[str]]:
    """Return the names and the declared types. A list of categories may run over several lines."""
    names, types = [], []
    for statement in re.split(r"\n(?=@)", "\n".join(lines)):
        if statement.lower().startswith("@attribute"):
            found = ATTRIBUTE.fullmatch(statement.replace("\n", " ").strip())
            if not found or found[2].lower().startswith("relational"):
                raise TableError(f"{quote(statement, 60)} declares no number, string, date or list of categories.")
            names.append(_unquote(found[1]))
            types.append(found[2])
    if not names:
        raise TableError("it is not a readable ARFF or KEEL file: it has no line @attribute.")
    limits.check_width(len(names))
    return distinct_names(names), types


def _read_row(number: int, line: str, omitted: list[str]) -> list[str]:
    if line[0] == "{" and line[-1] == "}":
        row = list(omitted)
        for position, cell in re.findall(rf"(\d+)\s+({QUOTED}|[^,}}]+)", line):
            if int(position) >= len(row):
                raise TableError(
                    f"line {number} has a cell at position {position}, but there are {len(row)} attributes."
                )
            row[int(position)] = _unquote(cell.strip())
        return row
    row = _split(line)
    if len(row) != len(omitted) and len(spaced := re.findall(rf"{QUOTED}|[^,\s]+", line)) == len(omitted):
        return list(map(_unquote, spaced))  # Weka takes any run of commas and spaces as one separator.
    if len(row) != len(omitted):
        raise TableError(f"line {number} has {counted(len(row), 'cell')}, but there are {len(omitted)} attributes.")
    return row


def _split(line: str) -> list[str]:
    return list(map(_unquote, CELL.findall(line)))


def _unquote(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda found: " " if found[1] in "ntr" else found[1], cell[1:-1]).strip()


def _as_declared(cells: pl.Series, kind: str, lines: list[int], source: str) -> pl.Series:
    if kind[0] == "{":
        return _as_categories(cells, _split(kind[1:-1]), source)
    if kind.lower().startswith("string") or kind.lower() == "date":  # Without a pattern, dates are ISO dates.
        return cells
    if kind.lower().startswith("date"):
        typed, noun = _as_dates(cells, _unquote(kind[4:].strip())), f"date of the pattern {kind[4:].strip()}"
    else:
        typed, noun = cells.cast(pl.Float64, strict=False), "number"
    if len(odd := (typed.is_null() & cells.is_not_null()).arg_true()):
        raise TableError(f"column {quote(cells.name)}, line {lines[odd[0]]}: {quote(cells[odd[0]])} is not a {noun}.")
    return typed


def _as_categories(cells: pl.Series, declared: list[str], source: str) -> pl.Series:
    place = f"{source}, column {quote(cells.name)}"
    if n_unlabelled := int((cells == UNLABELLED).sum()):
        notice(f"{place}: {counted(n_unlabelled, 'cell')} {UNLABELLED!r} taken as missing.")
        cells = cells.replace(UNLABELLED, None)
    present = cells.drop_nulls().unique(maintain_order=True).to_list()
    if strangers := set(present) - set(declared):
        notice(f"{place}: {quote(min(strangers))} is not among its declared categories, and is taken as one more.")
    levels = find_order([name for name in dict.fromkeys([*declared, *present]) if name != UNLABELLED])
    return cells.cast(pl.Enum(levels) if levels else pl.Categorical)


def _as_dates(cells: pl.Series, pattern: str) -> pl.Series:
    def translate(part: re.Match[str]) -> str:
        if part[1] and part[0] not in JAVA:
            raise TableError(f"column {quote(cells.name)}: {quote(part[0])} in its date pattern is not understood.")
        return JAVA[part[0]] if part[1] else part[0].strip("'").replace("%", "%%")

    def parse(cell: str) -> Any:
        try:
            return datetime.strptime(cell, form)
        except (ValueError, re.error):
            return None

    form = re.sub(r"'[^']*'|([a-zA-Z])\1*|%", translate, pattern)
    moments = {cell: moment for cell in cells.drop_nulls().unique() if (moment := parse(cell))}
    # As ISO text they are typed like any other dates. A year of two digits stays short, to be placed with the rest.
    shown = {cell: moment.isoformat(" ") for cell, moment in moments.items()}
    if "%y" in form:
        shown = {cell: f"{at.day} {MONTHS[at.month - 1]} {at:%y} {at.time()}" for cell, at in moments.items()}
    return cells.replace_strict(shown, default=None, return_dtype=pl.String)
