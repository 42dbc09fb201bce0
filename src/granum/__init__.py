"""Models that people can read, learned from tables as they really are."""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.1.0"

# The stub lists the public names. A name's module is imported at its first use, so that `granum --help` is instant.
_IMPORTS = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
_MODULES = {name.name: line.module for line in _IMPORTS if isinstance(line, ast.ImportFrom) for name in line.names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'granum' has no attribute {name!r}")
    if _MODULES[name] == "granum":
        return import_module(f"granum.{name}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
