"""Imports point one way."""

import ast
from pathlib import Path

import pytest

import granum

SOURCE = Path(granum.__file__).parent
LAYERS = (
    "messages runtime tables preprocessing models base metrics boxes geometry clusters rules operators "
    "neurofuzzy maps evaluation liver export registry storage plots report distributed cli __main__"
).split()


def imported_at_the_top(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize(
    "layer", [own.stem for own in sorted(SOURCE.iterdir()) if own.stem not in ("__init__", "__pycache__", "py")]
)
def test_a_layer_imports_only_earlier_ones(layer):
    paths = [*SOURCE.glob(f"{layer}.py"), *SOURCE.glob(f"{layer}/**/*.py")]
    used = {name.split(".")[1] for path in paths for name in imported_at_the_top(path) if name.startswith("granum.")}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])
