"""Rules as a Python module that needs only the standard library."""

import inspect
from pprint import pformat

from granum.export.recipe import SIGNS, Input, Recipe, write_recipe
from granum.models.expressions import Expression
from granum.models.rules import RuleSet
from granum.tables import numbers, words

MAX_ADDED = 100  # Python's compiler recurses over a chain of signs.
PATTERNS = {
    "WHOLE": words.WHOLE.pattern,
    "EITHER_WAY": numbers.EITHER_WAY.pattern,
    "LIMIT": numbers.LIMIT.pattern,
    "CLOCK": r"(?:(\d{1,5}) days?,? )?(\d{1,5}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?",
    "YEAR_LAST": r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(.*)",
    "ISO": r"(\d{4})[-/](\d\d)[-/](\d\d)"
    r"(?:[T ](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:Z|UTC|([-+]\d\d):?(\d\d)?)?)?",
}
HELPERS = '''
def as_word(cell):
    if cell is None or type(cell).__name__ in ("NAType", "NaTType") or cell != cell:
        return ""
    if isinstance(cell, Real) and not isinstance(cell, Integral):  # A 32-bit float gives its shortest digits.
        word = str(cell).removesuffix(".0")
        return word + "0" * bool(EITHER_WAY.fullmatch(word))
    return tidy(cell.decode() if isinstance(cell, bytes) else str(cell))


def read(cell, name, column):
    """Return None for a missing value, or else a number, days since 1970, seconds, or a position or -1."""
    word = as_word(cell)
    if word.lower() in column["missing"] or word.lower() in (BLANKS if "names" in column else ABSENT):
        return None
    if "names" in column:
        position = find([word], column["names"])[0]
        return None if position < 0 and column["kind"] == "ordered" else position
    try:
        if column["kind"] == "time":
            return read_time(word)
        if column["kind"] == "date":
            return read_date(word.upper(), column["day_first"])
        decimal = "." if isinstance(cell, Number) else column["decimal"]
        number = read_number(LIMIT.sub("", word), decimal, column["unit"])
    except ValueError:
        raise ValueError(f"Column {name!r}: {cell!r} is not a {column['kind']} that this module can read.") from None
    if number in column["codes"]:
        return None
    if 0 < abs(number) <= column["max_fraction"] and "%" not in word:
        raise ValueError(f"Column {name!r}: {cell!r} may mean {number:g}% or {100 * number:g}%. Add a % sign.")
    return number


def read_number(word, decimal, unit):
    currency = unit in list("$€£¥₹") and word.startswith(unit)
    digits = (word.removeprefix(unit) if currency else word.removesuffix(unit)).strip()
    if set(digits) - set("0123456789+-eE" + decimal) or not math.isfinite(number := float(digits.replace(",", "."))):
        raise ValueError
    return number


def read_date(word, day_first):
    if (parts := YEAR_LAST.fullmatch(word)) and (parts[2] == "." or day_first is not None):
        day, month = (parts[1], parts[3]) if day_first or parts[2] == "." else (parts[3], parts[1])
        word = f"{parts[4]}-{month:0>2}-{day:0>2}{parts[5]}"
    if not (parts := ISO.fullmatch(word)):
        raise ValueError
    moment = datetime(*(int(part or 0) for part in parts.group(1, 2, 3, 4, 5)), tzinfo=timezone.utc)
    ahead = 60 * int(parts[7]) + int(parts[7][0] + (parts[8] or "0")) if parts[7] else 0
    return (moment.timestamp() - 60 * ahead + float(parts[6] or 0)) / 86400


def read_time(word):
    if not (parts := CLOCK.fullmatch(word)):
        raise ValueError
    return sum(float(part or 0) * size for part, size in zip(parts.groups(), (86400, 3600, 60, 1)))


def clip(value, low, high):
    return low if low is not None and value < low else high if high is not None and value > high else value


def predict(row):
    """From a dict of cells by column name, or a list of all cells, to a dict of the prediction and probabilities.

    A missing value is None or NaN, and a date is ISO text or a date object. An unreadable cell is a ValueError.
    """
    if not hasattr(row, "items"):
        if len(row) != len(ALL_COLUMNS):
            raise ValueError(f"A row needs {len(ALL_COLUMNS)} cells, not {len(row)}.")
        row = dict(zip(ALL_COLUMNS, row))
    row = {tidy(name) if isinstance(name, str) else f"x{name}": cell for name, cell in row.items()}
    cells = [read(row[name], name, column) for name, column in COLUMNS.items()]'''


def write_python(rules: RuleSet) -> str:
    recipe = write_recipe(rules)
    constants = {
        "COLUMNS": {source.column.name: _describe(source) for source in recipe.sources if rules.columns},
        "ALL_COLUMNS": list(rules.encoder.positions),
        "BLANKS": sorted(words.BLANKS),
        "ABSENT": sorted(words.ABSENT),
        "TRUTHS": words.TRUTHS,
        "INVISIBLE": words.INVISIBLE,
    }
    lines = [
        *(f"# {note}" for note in ["-*- coding: utf-8 -*-", *recipe.notes]),
        "\nimport math\nimport re\nimport unicodedata\nfrom collections.abc import Sequence",
        "from datetime import datetime, timezone\nfrom numbers import Integral, Number, Real\n",
        *(f"{name} = {pformat(value, width=100, compact=True, sort_dicts=False)}" for name, value in constants.items()),
        *(f"{name} = re.compile({pattern!r})" for name, pattern in PATTERNS.items()),
        "",
        *("\n" + inspect.getsource(function) for function in (words.tidy, words.fold, words.find)),
        HELPERS,
    ]
    for step in recipe.steps:
        lines += [f"    # {step.remark}"] * bool(step.remark) + [f"    {step.name} = {_show(step.expression)}"]
    return "\n".join([*lines, *_answer(recipe), ""])


def _describe(source: Input) -> dict[str, object]:
    column = source.column
    details: dict[str, dict[str, object]] = {
        "category": {"names": list(column.names)},
        "ordered": {"names": list(column.names)},
        "time": {},
        "number": {
            "decimal": column.decimal or ".",
            "unit": column.unit,
            "codes": source.codes,
            "max_fraction": source.max_fraction,
        },
        "date": {"day_first": column.day_first},
    }
    return {"kind": column.kind, "missing": [mark.lower() for mark in source.missing]} | details[column.kind]


def _answer(recipe: Recipe) -> list[str]:
    if not recipe.classes:
        return [f"    return {{'prediction': {recipe.scores[0]}}}"]
    return [
        "    return {",
        f"        'prediction': {recipe.classes!r}[[{', '.join(recipe.scores)}].index(top)],",
        *(f"        {heading!r}: {name}," for heading, name in zip(recipe.headings, recipe.probabilities, strict=True)),
        "    }",
    ]


def _show(expression: Expression) -> str:
    match expression:
        case "step", name:
            return name
        case "cell", at:
            return f"cells[{at}]"
        case "known", at, default, inner:
            return f"{default!r} if cells[{at}] is None else {_show(inner)}"
        case "lookup", at, degrees, default:
            return f"{default!r} if cells[{at}] in (None, -1) else {degrees!r}[cells[{at}]]"
        case "add", *parts if len(parts) > MAX_ADDED:
            return f"sum([{', '.join(map(_show, parts))}])"
        case operation, *parts if operation in SIGNS:
            return f"({SIGNS[operation].join(map(_show, parts))})"
        case operation, *parts:
            return f"{'math.' * (operation == 'exp')}{operation}({', '.join(map(_show, parts))})"
    return repr(expression)
