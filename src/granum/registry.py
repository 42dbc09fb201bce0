"""The estimators that `granum fit --model` can name, and the only classes that a model file can ask for."""

from typing import Any, NamedTuple

import granum


class Family(NamedTuple):
    """The public names of one method's estimators."""

    classifier: str
    regressor: str | None = None


FAMILIES = {"rules": Family("FuzzyRuleClassifier", "FuzzyRuleRegressor")}
ESTIMATORS = frozenset(name for family in FAMILIES.values() for name in family if name)


def estimator_class(name: str) -> Any:
    if name not in ESTIMATORS:
        raise ValueError(f"{name!r} is not one of granum's estimators.")
    return getattr(granum, name)


def find_family(name: str) -> Family:
    """By its short name, or that of either class."""
    for short, family in FAMILIES.items():
        if name.lower() in (short, *(own.lower() for own in family if own)):
            return family
    raise ValueError(f"There is no model {name!r}. Choose from: {', '.join(FAMILIES)}.")
