"""Rules as an ONNX graph, in double precision."""

from functools import reduce
from typing import Any

import numpy as np

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("This needs ONNX. Install granum with its extra: granum[onnx].") from error

import granum
from granum.export.recipe import Expression, Recipe, spellings, write_recipe
from granum.models.rules import RuleSet
from granum.tables import numbers, words
from granum.tables.columns import Column

OPERATORS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "min": "Min", "max": "Max"}
OPSETS, IR_VERSION = {"": 18, "ai.onnx.ml": 2}, 8


class _Graph:
    def __init__(self, recipe: Recipe, own_gaps: tuple[str, ...]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.prefix = "_" * (1 + max(len(own.name) - len(own.name.lstrip("_")) for own in recipe.inputs))
        # An input cannot share an output's name.
        self.inputs = ["input_" * (own.name in ("prediction", "probabilities")) + own.name for own in recipe.inputs]
        self.cells = [self._read(name, own, own_gaps) for name, own in zip(self.inputs, recipe.inputs, strict=True)]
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
        """A class without rules has one score for all rows."""
        return self.node("Expand", self.steps[step], self.node("Shape", self.inputs[0]))

    def side_by_side(self, steps: list[str], name: str = "") -> str:
        columns = [self.node("Unsqueeze", self.for_each_row(own), self.constant([1])) for own in steps]
        return self.node("Concat", *columns, axis=1, name=name)

    def compute(self, expression: Expression) -> str:
        match expression:
            case "step", name:
                return self.steps[name]
            case "cell", at:
                return self.cells[at]
            case "known", at, default, own:
                return self.node("Where", self.node("IsNaN", self.cells[at]), self.constant(default), self.compute(own))
            case "lookup", at, degrees, default:
                codes = self.node("Cast", self.compute(("known", at, -1.0, ("cell", at))), to=TensorProto.INT64)
                return self.node("Gather", self.constant([*degrees, default]), codes)
            case "clip", own, *ends:
                return self.node(
                    "Clip", self.compute(own), *("" if end is None else self.constant(end) for end in ends)
                )
            case operation, own:
                return self.node(operation.title(), self.compute(own))
            case operation, *parts:
                return reduce(lambda one, other: self.node(OPERATORS[operation], one, other), map(self.compute, parts))
        return self.constant(expression)

    def _read(self, name: str, column: Column, own_gaps: tuple[str, ...]) -> str:
        """Encoded as granum does it."""
        if column.kind != "category":
            for mark in numbers.parse([own for own in own_gaps if numbers.is_number(own)], "."):
                name = self.node("Where", self.node("Equal", name, self.constant(mark)), self.constant(np.nan), name)
            return name
        codes = spellings(column, lambda own: {own, own.lower(), own.upper(), own.title(), own.capitalize()})
        codes |= dict.fromkeys([*sorted(words.BLANKS), *own_gaps], len(column.categories))
        found = self.node(
            "LabelEncoder",
            name,
            domain="ai.onnx.ml",
            keys_strings=list(codes),
            values_int64s=list(codes.values()),
            default_int64=-1,
        )
        return self.node("Gather", self.constant(np.r_[: len(column.categories), np.nan, -1]), found)


def write_onnx(rules: RuleSet) -> Any:
    recipe = write_recipe(rules)
    graph, classes = _Graph(recipe, rules.encoder.missing), np.array(recipe.classes)
    inputs = [
        helper.make_tensor_value_info(
            name, TensorProto.STRING if own.kind == "category" else TensorProto.DOUBLE, ["rows"]
        )
        for name, own in zip(graph.inputs, recipe.inputs, strict=True)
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
        opset_imports=[helper.make_opsetid(*own) for own in OPSETS.items()],
        ir_version=IR_VERSION,
    )
