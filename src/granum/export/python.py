"""Rules as a Python module that needs only the standard library."""

import inspect
from pprint import pformat

from granum.export.recipe import SIGNS, Expression, Recipe, write_recipe
from granum.models.rules import RuleSet
from granum.tables import words

LONGEST_SUM = 100  # Python's compiler recurses over a chain of signs.
HELPERS = '''
def read(cell, kind):
    """None for a gap, and otherwise a number, a date's days since 1970, or a category's position or -1."""
    word = "" if cell is None or type(cell).__name__ in ("NAType", "NaTType") or cell != cell else tidy(str(cell))
    if word.lower() in (BLANKS if isinstance(kind, list) else ABSENT) or fold(word) in OWN_GAPS:
        return None
    if kind == "date":
        moment = datetime.fromisoformat(word)
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() / 86400
    if kind == "number":
        if not math.isfinite(number := float(cell)):
            raise ValueError(f"{cell!r} is not a finite number.")
        return number
    return find([word], kind)[0]


def clip(value, low, high):
    return low if low is not None and value < low else high if high is not None and value > high else value


def predict(row):
    """From a dict of cells by column name, or a list of all cells, to a dict of the prediction and probabilities.

    A gap is None or NaN, and a date is ISO text or a date object.
    """
    if not hasattr(row, "items"):
        if len(row) != len(ALL_COLUMNS):
            raise ValueError(f"A row needs {len(ALL_COLUMNS)} cells, not {len(row)}.")
        row = dict(zip(ALL_COLUMNS, row))
    row = {tidy(name) if isinstance(name, str) else f"x{name}": cell for name, cell in row.items()}
    cells = [read(row[name], kind) for name, kind in COLUMNS.items()]'''


def write_python(rules: RuleSet) -> str:
    recipe = write_recipe(rules)
    constants = {
        "COLUMNS": {own.name: list(own.categories) if own.kind == "category" else own.kind for own in recipe.inputs},
        "ALL_COLUMNS": list(rules.encoder.positions),
        "OWN_GAPS": [words.fold(words.tidy(own)) for own in rules.encoder.missing],
        "BLANKS": sorted(words.BLANKS),
        "ABSENT": sorted(words.ABSENT),
        "TRUTHS": words.TRUTHS,
        "INVISIBLE": words.INVISIBLE,
    }
    lines = [
        *(f"# {note}" for note in ["-*- coding: utf-8 -*-", *recipe.notes]),
        "\nimport math\nimport re\nimport unicodedata\nfrom collections.abc import Sequence",
        "from datetime import datetime, timezone\n",
        *(f"{name} = {pformat(value, width=100, compact=True, sort_dicts=False)}" for name, value in constants.items()),
        f"WHOLE = {words.WHOLE!r}\n",
        *("\n" + inspect.getsource(function) for function in (words.tidy, words.fold, words.find)),
        HELPERS,
    ]
    for step in recipe.steps:
        lines += [f"    # {step.remark}"] * bool(step.remark) + [f"    {step.name} = {_show(step.expression)}"]
    return "\n".join([*lines, *_answer(recipe), ""])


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
        case "known", at, default, own:
            return f"{default!r} if cells[{at}] is None else {_show(own)}"
        case "lookup", at, degrees, default:
            return f"{default!r} if cells[{at}] in (None, -1) else {degrees!r}[cells[{at}]]"
        case "add", *parts if len(parts) > LONGEST_SUM:
            return f"sum([{', '.join(map(_show, parts))}])"
        case operation, *parts if operation in SIGNS:
            return f"({SIGNS[operation].join(map(_show, parts))})"
        case operation, *parts:
            return f"{'math.' * (operation == 'exp')}{operation}({', '.join(map(_show, parts))})"
    return repr(expression)
