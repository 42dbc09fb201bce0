"""Models that people can read, learned from tables as they really are."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from granum import distributed, geometry, liver, metrics, operators, plots
    from granum.abstaining import Abstaining
    from granum.boxes.agglomerative import AgglomerativeGFMM
    from granum.boxes.ensembles.bagging import HyperboxBagging, RandomHyperboxes
    from granum.boxes.ensembles.editing import edit_samples
    from granum.boxes.ensembles.trees import TreeHyperboxes
    from granum.boxes.incremental import EFMNN, FMNN, KNEFMNN, RFMNN, ImprovedOnlineGFMM, OnlineGFMM
    from granum.boxes.mixed import EntropyGFMM, FrequencyGFMM, OneHotGFMM
    from granum.boxes.multiresolution import MultiResolutionGFMM
    from granum.boxes.overlapping import DCFMN, FMCN
    from granum.boxes.recommended import HyperboxClassifier
    from granum.clusters.box_clustering import BoxClustering
    from granum.clusters.box_spreading import BoxSpreading
    from granum.clusters.min_max import CFMNN, MFMM, MFMN, SCFMN, MinMaxClustering
    from granum.clusters.semi_supervised import SSFMM, ReflexFMN
    from granum.liver.cds import LiverCDS
    from granum.maps.c_means import FuzzyCMeans
    from granum.maps.som import FuzzySOM
    from granum.messages import InputError, TableError, TableNotice
    from granum.metrics import LabelledKFold
    from granum.models.boxes import BoxSet
    from granum.models.explanation import Explanation
    from granum.models.rules import RuleSet
    from granum.neurofuzzy.bipolar import BipolarNeuroFuzzy
    from granum.neurofuzzy.estimators import NeuroFuzzyClassifier, NeuroFuzzyRegressor
    from granum.neurofuzzy.perception import PerceptionClassifier
    from granum.neurofuzzy.system import FuzzySystem
    from granum.neurofuzzy.terms import Gaussian, Trapezoid, Triangle
    from granum.rules.estimators import FuzzyRuleClassifier, FuzzyRuleRegressor
    from granum.storage.model_file import ModelFileError, load, save
    from granum.tables.reading import read_table

__version__ = "0.1.0"
__all__ = [
    "CFMNN",
    "DCFMN",
    "EFMNN",
    "FMCN",
    "FMNN",
    "KNEFMNN",
    "MFMM",
    "MFMN",
    "RFMNN",
    "SCFMN",
    "SSFMM",
    "Abstaining",
    "AgglomerativeGFMM",
    "BipolarNeuroFuzzy",
    "BoxClustering",
    "BoxSet",
    "BoxSpreading",
    "EntropyGFMM",
    "Explanation",
    "FrequencyGFMM",
    "FuzzyCMeans",
    "FuzzyRuleClassifier",
    "FuzzyRuleRegressor",
    "FuzzySOM",
    "FuzzySystem",
    "Gaussian",
    "HyperboxBagging",
    "HyperboxClassifier",
    "ImprovedOnlineGFMM",
    "InputError",
    "LabelledKFold",
    "LiverCDS",
    "MinMaxClustering",
    "ModelFileError",
    "MultiResolutionGFMM",
    "NeuroFuzzyClassifier",
    "NeuroFuzzyRegressor",
    "OneHotGFMM",
    "OnlineGFMM",
    "PerceptionClassifier",
    "RandomHyperboxes",
    "ReflexFMN",
    "RuleSet",
    "TableError",
    "TableNotice",
    "Trapezoid",
    "TreeHyperboxes",
    "Triangle",
    "distributed",
    "edit_samples",
    "geometry",
    "liver",
    "load",
    "metrics",
    "operators",
    "plots",
    "read_table",
    "save",
]

# A name's module is imported at its first use, so that `import granum` and `granum --help` are instant.
_MODULES = {
    "abstaining": ["Abstaining"],
    "boxes.agglomerative": ["AgglomerativeGFMM"],
    "boxes.ensembles.bagging": ["HyperboxBagging", "RandomHyperboxes"],
    "boxes.ensembles.editing": ["edit_samples"],
    "boxes.ensembles.trees": ["TreeHyperboxes"],
    "boxes.incremental": ["EFMNN", "FMNN", "KNEFMNN", "RFMNN", "ImprovedOnlineGFMM", "OnlineGFMM"],
    "boxes.mixed": ["EntropyGFMM", "FrequencyGFMM", "OneHotGFMM"],
    "boxes.multiresolution": ["MultiResolutionGFMM"],
    "boxes.overlapping": ["DCFMN", "FMCN"],
    "boxes.recommended": ["HyperboxClassifier"],
    "clusters.box_clustering": ["BoxClustering"],
    "clusters.box_spreading": ["BoxSpreading"],
    "clusters.min_max": ["CFMNN", "MFMM", "MFMN", "SCFMN", "MinMaxClustering"],
    "clusters.semi_supervised": ["SSFMM", "ReflexFMN"],
    "liver.cds": ["LiverCDS"],
    "maps.c_means": ["FuzzyCMeans"],
    "maps.som": ["FuzzySOM"],
    "metrics": ["LabelledKFold"],
    "models.boxes": ["BoxSet"],
    "models.explanation": ["Explanation"],
    "models.rules": ["RuleSet"],
    "neurofuzzy.bipolar": ["BipolarNeuroFuzzy"],
    "neurofuzzy.estimators": ["NeuroFuzzyClassifier", "NeuroFuzzyRegressor"],
    "neurofuzzy.perception": ["PerceptionClassifier"],
    "neurofuzzy.system": ["FuzzySystem"],
    "neurofuzzy.terms": ["Gaussian", "Trapezoid", "Triangle"],
    "rules.estimators": ["FuzzyRuleClassifier", "FuzzyRuleRegressor"],
    "storage.model_file": ["ModelFileError", "load", "save"],
    "messages": ["InputError", "TableError", "TableNotice"],
    "tables.reading": ["read_table"],
}


def __getattr__(name: str) -> Any:
    if name in ("distributed", "geometry", "liver", "metrics", "operators", "plots"):
        return import_module(f"granum.{name}")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"granum.{module}"), name)
    raise AttributeError(f"module 'granum' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
