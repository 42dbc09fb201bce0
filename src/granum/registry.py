"""The estimators that `--model` can name, and the only classes that a model file can ask for."""

from typing import Any, NamedTuple

import granum
from granum.messages import InputError


class Family(NamedTuple):
    """These are the public names of one method's estimators."""

    classifier: str | None = None
    regressor: str | None = None
    clusterer: str | None = None


FAMILIES = {
    "rules": Family("FuzzyRuleClassifier", "FuzzyRuleRegressor"),
    "boxes": Family("HyperboxClassifier", clusterer="BoxClustering"),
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
    "bagging": Family("HyperboxBagging"),
    "random-hyperboxes": Family("RandomHyperboxes"),
    "tree-hyperboxes": Family("TreeHyperboxes"),
    "spreading": Family("BoxSpreading"),
    "ssfmm": Family("SSFMM"),
    "reflex-fmn": Family("ReflexFMN"),
    "neuro-fuzzy": Family("NeuroFuzzyClassifier", "NeuroFuzzyRegressor"),
    "bipolar": Family("BipolarNeuroFuzzy"),
    "perception": Family("PerceptionClassifier"),
    "liver-cds": Family("LiverCDS"),
    "min-max": Family(clusterer="MinMaxClustering"),
    "mfmm": Family(clusterer="MFMM"),
    "mfmn": Family(clusterer="MFMN"),
    "cfmnn": Family(clusterer="CFMNN"),
    "scfmn": Family(clusterer="SCFMN"),
    "fuzzy-c-means": Family(clusterer="FuzzyCMeans"),
    "fuzzy-som": Family(clusterer="FuzzySOM"),
}
ESTIMATORS = frozenset(name for family in FAMILIES.values() for name in family if name) | {"Abstaining"}


def estimator_class(name: str) -> Any:
    if name not in ESTIMATORS:
        raise InputError(f"{name!r} is not one of granum's estimators.")
    return getattr(granum, name)


def list_models(role: str) -> str:
    """Return the short names of the families that have a "classifier", "regressor" or "clusterer"."""
    return ", ".join(short for short, family in FAMILIES.items() if getattr(family, role))


def find_model(name: str, role: str) -> str:
    """Return the class for this role in a family, which is given by its short name or that of any of its classes."""
    for short, family in FAMILIES.items():
        if name.lower().replace("_", "-") in (short, *(member.lower() for member in family if member)):
            if found := getattr(family, role):
                return found
            if role == "regressor" and family.classifier:
                raise InputError(
                    f"{family.classifier} predicts classes, but the target is taken as numbers. See --task."
                )
    raise InputError(f"There is no {role} {name!r}. Choose from: {list_models(role)}.")
