"""The estimators that `granum fit --model` can name, and the only classes that a model file can ask for."""

from typing import Any, NamedTuple

import granum


class Family(NamedTuple):
    """The public names of one method's estimators."""

    classifier: str
    regressor: str | None = None


FAMILIES = {
    "rules": Family("FuzzyRuleClassifier", "FuzzyRuleRegressor"),
    "boxes": Family("HyperboxClassifier"),
    "online-gfmm": Family("OnlineGFMM"),
    "improved-online-gfmm": Family("ImprovedOnlineGFMM"),
    "fmnn": Family("FMNN"),
    "efmnn": Family("EFMNN"),
    "knefmnn": Family("KNEFMNN"),
    "rfmnn": Family("RFMNN"),
    "agglomerative-gfmm": Family("AgglomerativeGFMM"),
    "multi-resolution-gfmm": Family("MultiResolutionGFMM"),
    "entropy-gfmm": Family("EntropyGFMM"),
    "frequency-gfmm": Family("FrequencyGFMM"),
    "one-hot-gfmm": Family("OneHotGFMM"),
    "fmcn": Family("FMCN"),
    "dcfmn": Family("DCFMN"),
}
ESTIMATORS = frozenset(name for family in FAMILIES.values() for name in family if name)


def estimator_class(name: str) -> Any:
    if name not in ESTIMATORS:
        raise ValueError(f"{name!r} is not one of granum's estimators.")
    return getattr(granum, name)


def find_family(name: str) -> Family:
    """By its short name, or that of either class."""
    for short, family in FAMILIES.items():
        if name.lower().replace("_", "-") in (short, *(own.lower() for own in family if own)):
            return family
    raise ValueError(f"There is no model {name!r}. Choose from: {', '.join(FAMILIES)}.")
