"""Models that people can read, learned from tables as they really are."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from granum.models.explanation import Explanation
    from granum.models.rules import RuleSet
    from granum.rules.estimators import FuzzyRuleClassifier, FuzzyRuleRegressor
    from granum.storage.model_file import ModelFileError, load, save
    from granum.tables.messages import TableError, TableNotice
    from granum.tables.reading import read_table

__version__ = "0.1.0"
__all__ = [
    "Explanation",
    "FuzzyRuleClassifier",
    "FuzzyRuleRegressor",
    "ModelFileError",
    "RuleSet",
    "TableError",
    "TableNotice",
    "load",
    "read_table",
    "save",
]

# A name's module is imported at its first use, so that `import granum` and `granum --help` are instant.
_MODULES = {
    "models.explanation": ["Explanation"],
    "models.rules": ["RuleSet"],
    "rules.estimators": ["FuzzyRuleClassifier", "FuzzyRuleRegressor"],
    "storage.model_file": ["ModelFileError", "load", "save"],
    "tables.messages": ["TableError", "TableNotice"],
    "tables.reading": ["read_table"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"granum.{module}"), name)
    raise AttributeError(f"module 'granum' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
