"""Imports point one way, also inside functions."""

import ast
import re
from collections import Counter
from pathlib import Path

import granum

SOURCE = Path(granum.__file__).parent
LAYERS = (
    "messages runtime tables preprocessing models base intervals metrics boxes geometry clusters rules operators "
    "neurofuzzy maps evaluation liver registry storage export plots report distributed cli __main__"
).split()
# The public convenience methods, which alone may import a later layer.
CONVENIENCES = {
    "Ensemble.extract_rules",
    "Evaluation.to_html",
    "RuleSet.refit",
    "RuleSet.to_onnx",
    "RuleSet.to_python",
    "RuleSet.to_sql",
}
TREES = {path.relative_to(SOURCE): ast.parse(path.read_bytes()) for path in sorted(SOURCE.rglob("*.py"))}


def imports(node, place=()):
    """Yield each layer that is imported under the node, with the names of the class and function around the import."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            parts = f"{getattr(node, 'module', None) or alias.name}.{alias.name}".split(".")
            if parts[0] == "granum" and parts[1] in LAYERS:
                yield parts[1], ".".join(place)
    named = isinstance(node, ast.ClassDef | ast.FunctionDef)
    for child in ast.iter_child_nodes(node):
        yield from imports(child, (*place, node.name) if named else place)


def test_only_convenience_methods_import_a_later_layer():
    backward = {
        place or f"{path} imports {layer}"
        for path, tree in TREES.items()
        if str(path) != "__init__.py"
        for layer, place in imports(tree)
        if LAYERS.index(layer) > LAYERS.index(path.parts[0].removesuffix(".py"))
    }
    assert backward == CONVENIENCES


def test_no_name_belongs_to_two_classes():
    names = Counter(node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not re.match("_", name)] == []
