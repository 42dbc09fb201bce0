"""Rules as an ONNX graph, in double precision."""

import re
from collections import defaultdict
from functools import reduce
from string import ascii_lowercase
from typing import Any

import numpy as np

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("This needs ONNX. Install granum with its extra: granum[onnx].") from error

import granum
from granum.export.recipe import Input, Recipe, write_recipe
from granum.export.spelling import MARGINS, MISSING, SPACES, UNKNOWN, UNREADABLE, Spelling
from granum.models.expressions import Expression
from granum.models.rules import RuleSet

OPERATORS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "min": "Min", "max": "Max"}
OPSETS, IR_VERSION = {"": 20}, 9


class _Graph:
    def __init__(self, recipe: Recipe) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.prefix = "_" * (1 + max(len(column.name) - len(column.name.lstrip("_")) for column in recipe.inputs))
        # An input cannot share an output's name.
        self.inputs = [
            "input_" * (column.name in ("prediction", "probabilities")) + column.name for column in recipe.inputs
        ]
        self.cells = [self._read(name, source) for name, source in zip(self.inputs, recipe.sources, strict=True)]
        self.steps: dict[str, str] = {}
        for step in recipe.steps:
            self.steps[step.name] = self.compute(step.expression)

    def node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{self.prefix}node_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"{self.prefix}value_{len(self.constants)}"))
        return self.constants[-1].name

    def for_each_row(self, step: str) -> str:
        """Return a step with a value for each row, which the score of a class without rules lacks."""
        return self.node("Expand", self.steps[step], self.node("Shape", self.inputs[0]))

    def side_by_side(self, steps: list[str], name: str = "") -> str:
        columns = [self.node("Unsqueeze", self.for_each_row(step), self.constant([1])) for step in steps]
        return self.node("Concat", *columns, axis=1, name=name)

    def compute(self, expression: Expression) -> str:
        match expression:
            case "step", name:
                return self.steps[name]
            case "cell", at:
                return self.cells[at]
            case "known", at, default, inner:
                return self.node(
                    "Where", self.node("IsNaN", self.cells[at]), self.constant(default), self.compute(inner)
                )
            case "lookup", at, degrees, default:
                codes = self.node("Cast", self.compute(("known", at, -1.0, ("cell", at))), to=TensorProto.INT64)
                return self.node("Gather", self.constant([*degrees, default]), codes)
            case "clip", inner, *ends:
                return self.node(
                    "Clip", self.compute(inner), *("" if end is None else self.constant(end) for end in ends)
                )
            case operation, inner:
                return self.node(operation.title(), self.compute(inner))
            case operation, *parts:
                return reduce(lambda one, other: self.node(OPERATORS[operation], one, other), map(self.compute, parts))
        return self.constant(expression)

    def _read(self, name: str, source: Input) -> str:
        """Encode an input as granum does."""
        if source.spelling:
            return self._read_category(name, source.spelling, bool(source.column.levels))
        cells = name
        for code in source.codes:
            cells = self.node("Where", self.node("Equal", cells, self.constant(code)), self.constant(np.nan), cells)
        return self._refusing(cells, self.node("IsInf", name), f"Input {name!r} has an infinite value")

    def _read_category(self, name: str, spelling: Spelling, ordered: bool) -> str:
        distinct, positions = f"{self.prefix}distinct_{name}", f"{self.prefix}positions_{name}"
        self.nodes.append(helper.make_node("Unique", [name], [distinct, "", positions]))

        def is_(code: int) -> str:
            return self.node("Equal", codes, self.constant(float(code)))

        codes = self.constant(float(UNKNOWN))
        for pattern, code in reversed(_patterns(spelling)):
            found = self.node("RegexFullMatch", distinct, pattern=pattern)
            codes = self.node("Where", found, self.constant(float(code)), codes)
        codes = self._refusing(codes, is_(UNREADABLE), f"Input {name!r} has a spelling that only granum can read")
        missing = self.node("Less", codes, self.constant(0.0)) if ordered else is_(MISSING)
        return self.node("Gather", self.node("Where", missing, self.constant(np.nan), codes), positions)

    def _refusing(self, values: str, refused: str, reason: str) -> str:
        """Return the values, or stop the run if any is refused. An index out of range is ONNX's only way to fail."""
        zeros = self.node("Gather", self.constant([0.0]), self.node("Cast", refused, to=TensorProto.INT64))
        self.nodes[-1].name = reason
        return self.node("Add", values, zeros)


def _patterns(spelling: Spelling) -> list[tuple[str, int]]:
    """Return regular expressions for a column's cells, each with its code. The first that matches decides."""
    margin, space = f"[{_escape(MARGINS)}]*", f"[{_escape(SPACES)}]+"
    forms = {letter: [letter.upper()] for letter in ascii_lowercase}
    for form, key in spelling.letters.items():
        forms.setdefault(key, []).append(form)
    pieces = re.compile("|".join([*map(re.escape, sorted(forms, key=len, reverse=True)), "."]), re.DOTALL)

    def any_form(piece: str) -> str:
        plain = "".join(map(any_form, piece)) if len(piece) > 1 else space if piece == " " else _escape(piece)
        return f"(?:{'|'.join([plain, *map(_escape, forms[piece])])})" if piece in forms else plain

    choices = defaultdict(list)
    for key, code in spelling.keys.items():
        choices[code].append("".join(map(any_form, pieces.findall(key))) + "0*" * (key in spelling.wholes))
    plain = "|".join([f"[{_escape(spelling.plain + SPACES)}]", *map(_escape, spelling.letters)])
    patterns = [
        *((space.join(map(_escape, word.split(" "))), code) for word, code in spelling.exact.items()),
        *(("|".join(texts), code) for code, texts in choices.items()),
        (f"(?:{plain})*", UNKNOWN),
        (f"(?:{plain}|[\\x00-\\x1f{_escape(spelling.lookalikes)}])*", UNREADABLE),
    ]
    return [(f"{margin}(?:{pattern}){margin}", code) for pattern, code in patterns]


def _escape(text: str) -> str:
    return "".join(character if character.isalnum() else f"\\x{{{ord(character):x}}}" for character in text)


def write_onnx(rules: RuleSet) -> Any:
    recipe = write_recipe(rules)
    graph, classes = _Graph(recipe), np.array(recipe.classes)
    inputs = [
        helper.make_tensor_value_info(
            name, TensorProto.STRING if column.kind in ("category", "ordered") else TensorProto.DOUBLE, ["rows"]
        )
        for name, column in zip(graph.inputs, recipe.inputs, strict=True)
    ]
    if recipe.classes:
        labels = graph.constant(classes.astype(object) if classes.dtype.kind == "U" else classes)
        kind = graph.constants[-1].data_type
        graph.node(
            "Gather",
            labels,
            graph.node("ArgMax", graph.side_by_side(recipe.scores), axis=1, keepdims=0),
            name="prediction",
        )
        graph.side_by_side(recipe.probabilities, "probabilities")
        further = [helper.make_tensor_value_info("probabilities", TensorProto.DOUBLE, ["rows", len(classes)])]
    else:
        graph.node("Identity", graph.for_each_row(recipe.scores[0]), name="prediction")
        kind, further = TensorProto.DOUBLE, []
    outputs = [helper.make_tensor_value_info("prediction", kind, ["rows"]), *further]
    return helper.make_model(
        helper.make_graph(graph.nodes, "rules", inputs, outputs, graph.constants),
        producer_name="granum",
        producer_version=granum.__version__,
        doc_string="\n".join([*recipe.notes, *([f"The probabilities are of {recipe.classes}."] if further else [])]),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
    )
