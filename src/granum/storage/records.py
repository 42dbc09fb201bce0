"""Models as JSON records. Every key here belongs to the format (docs/model-file.md), whatever the code calls it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from granum.maps.passes import Centres
from granum.models.boxes import BoxSet, MixedPart
from granum.models.calibration import Calibration, VoteCalibration, Voting
from granum.models.conditions import CONDITIONS, Condition
from granum.models.links import DEFAULT_LINKS, LINKS
from granum.models.network import Network, Numbers
from granum.models.rules import Count, Rule, RuleSet
from granum.models.small_cells import count_all_rows
from granum.models.thresholds import Thresholds
from granum.neurofuzzy.stages import Stage
from granum.neurofuzzy.system import FuzzySystem
from granum.neurofuzzy.terms import Gaussian, Trapezoid, Triangle
from granum.preprocessing.features import Features
from granum.preprocessing.quantiles import Scale
from granum.preprocessing.space import Space
from granum.registry import ESTIMATORS, estimator_class
from granum.tables.columns import KINDS, Column
from granum.tables.encoder import Encoder
from granum.tables.targets import Target

Record = dict[str, Any]
Kind = TypeVar("Kind")
COLUMN_KEYS = "name kind categories unit decimal day_first year_first first_year levels missing label".split()


def _keys(same: str, **renamed: str) -> dict[str, str]:
    return {name: name for name in same.split()} | renamed


# Types that are just their fields: the class, and for each key of the format the field that holds it.
PLAIN: dict[str, tuple[Any, dict[str, str]]] = {
    "target": (Target, _keys("name classes")),
    "space": (Space, _keys("origin span fills positions mixed", table="encoder", features="names")),
    "mixed part": (MixedPart, _keys("kind held settings distances seen")),
    "boxes": (
        BoxSet,
        _keys(
            "space target ties slopes corners counts cores mixed",
            membership="measure",
            labels="codes",
            unlabelled="marker",
        ),
    ),
    "calibration": (Calibration, _keys("memberships labels totals chosen grouped", fresh="n_fresh")),
    "vote calibration": (VoteCalibration, _keys("floor power")),
    "triangle": (Triangle, _keys("start peak stop")),
    "trapezoid": (Trapezoid, _keys("start rise fall stop")),
    "gaussian": (Gaussian, _keys("centre deviation")),
    "fuzzy system": (FuzzySystem, _keys("inputs output rules implication t_norm p output_range resolution default")),
    "numbers": (
        Numbers,
        _keys("centres log_widths input_weights rule_weights outputs output_log_widths relation blend alphas powers"),
    ),
    "network": (Network, _keys("numbers t_norm answer gaussian mixing radial")),
    "stage": (Stage, _keys("rules sizes", decided="n_decided")),
    "features": (Features, _keys("levels origin span", table="encoder")),
    "centres": (Centres, _keys("features points m")),
    "thresholds": (Thresholds, _keys("members confident flagging positive")),
    "scale": (Scale, _keys("knots medians", table="encoder")),
    "voting": (Voting, _keys("sharpness offset floor power")),
}


@dataclass
class RecordWriter:
    """It turns a value into JSON data, and collects the arrays that it refers to by file name."""

    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    tables: list[Encoder] = field(default_factory=list)

    def write(self, value: Any, is_parameter: bool = False) -> Any:
        """Return a value's record. A parameter that is code, such as another library's estimator, is left out."""
        if isinstance(value, np.number | np.bool_):
            value = value.item()
        if isinstance(value, float) and not np.isfinite(value):
            return {"type": "float", "text": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.random.RandomState):
            return None
        for name, (kind, keys) in PLAIN.items():
            if kind is (Target if isinstance(value, Target) else type(value)):
                return {"type": name, **{key: self.write(getattr(value, held)) for key, held in keys.items()}}
        if isinstance(value, Encoder):
            if known := [at for at, table in enumerate(self.tables) if table is value]:
                return {"type": "same table", "position": known[0]}
            self.tables.append(value)
            return {"type": "table", **_write_encoder(value)}
        if isinstance(value, list | tuple | range):
            return [self.write(item, is_parameter) for item in value]
        if isinstance(value, Mapping):
            return {"type": "mapping", "pairs": self.write(list(value.items()), is_parameter)}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, RuleSet):
            return self._rules(value)
        if type(value).__name__ in ESTIMATORS:
            return self._estimator(value, is_parameter)
        if is_parameter and (hasattr(value, "rvs") or hasattr(value, "get_params") or hasattr(value, "split")):
            return None
        raise TypeError(f"A model file cannot hold a {type(value).__name__}. For other libraries' models, use pickle.")

    def _array(self, array: NDArray[Any]) -> Record:
        if array.dtype == object:
            return {"type": "objects", "items": self.write(array.tolist())}
        name = f"arrays/{len(self.arrays)}.npy"
        self.arrays[name] = array
        return {"type": "array", "file": name}

    def _estimator(self, estimator: Any, is_parameter: bool) -> Record:
        from sklearn.utils.validation import check_is_fitted

        stored = {} if is_parameter else estimator.stored
        if stored:
            check_is_fitted(estimator)
        return {
            "type": "estimator",
            "class": type(estimator).__name__,
            "parameters": {name: self.write(value, True) for name, value in estimator.get_params(deep=False).items()},
            "fitted": {key: self.write(getattr(estimator, name)) for key, (name, _) in stored.items()},
        }

    def _rules(self, rules: RuleSet) -> Record:
        return {
            "type": "rules",
            "table": _write_encoder(rules.encoder),
            "target": {"name": rules.target.name, "classes": self.write(rules.target.classes)},
            "base": [float(base) for base in rules.base],
            "decision": rules.decision,
            "agreement": rules.agreement,
            **({} if rules.has_default_link else {"link": rules.link.name}),
            "all rows": [_write_count(count_all_rows(rules, outcome)) for outcome in range(len(rules.base))],
            **({"directions": dict(rules.monotonic_cst)} if rules.monotonic_cst else {}),
            **({"range": list(rules.answer_range)} if rules.answer_range else {}),
            "rules": [
                {
                    "if": [condition.to_record() for condition in rule.conditions],
                    "then": int(rule.outcome),
                    "points": float(rule.points),
                    "confidence": rule.confidence,
                    "count": _write_count(rules.count_of(rule)),
                }
                for rule in rules
            ],
        }


@dataclass
class RecordReader:
    """It turns records back into values. A record of the wrong shape raises KeyError, TypeError or ValueError."""

    arrays: Mapping[str, NDArray[Any]]
    tables: list[Encoder] = field(default_factory=list)

    def read(self, data: Any, is_parameter: bool = False) -> Any:
        if isinstance(data, list):
            return [self.read(item) for item in data]
        if not isinstance(data, dict):
            return data
        if data["type"] in PLAIN:
            kind, keys = PLAIN[data["type"]]
            values = {held: self.read(data[key]) for key, held in keys.items()}
            if kind is Space:
                values = {held: tuple(part) if isinstance(part, list) else part for held, part in values.items()}
            value = kind(**values)
            return value.check() if isinstance(value, BoxSet) else value
        match data["type"]:
            case "table":
                self.tables.append(_read_encoder(data))
                return self.tables[-1]
            case "same table":
                return self.tables[data["position"]]
            case "float":
                return float(data["text"])
            case "mapping":
                return dict(self.read(data["pairs"]))
            case "objects":
                return np.array(self.read(data["items"]), object)
            case "array":
                return self.arrays[data["file"]]
            case "rules":
                return self._rules(data)
            case "estimator":
                return self._estimator(data, is_parameter)
        raise ValueError(f"unknown type {data['type']!r}")

    def _estimator(self, data: Record, is_parameter: bool) -> Any:
        parameters = {name: self.read(value, True) for name, value in _typed(data["parameters"], dict).items()}
        estimator = estimator_class(data["class"])(**parameters)
        for key, (name, kind) in () if is_parameter else estimator.stored.items():
            setattr(estimator, name, _typed(self.read(_typed(data["fitted"], dict).get(key)), kind))
        return estimator

    def _rules(self, data: Record) -> RuleSet:
        rules, counts = [], {}
        for record in data["rules"]:
            confidence = record.get("confidence") and float(record["confidence"])
            conditions = tuple(map(_read_condition, record["if"]))
            rules.append(rule := Rule(conditions, _typed(record["then"], int), float(record["points"]), confidence))
            if count := record["count"]:
                counts[rule.conditions, rule.outcome] = _read_count(count)
        counts |= {((), outcome): _read_count(count) for outcome, count in enumerate(data.get("all rows", ())) if count}
        classes = self.read(data["target"]["classes"])
        if classes is not None and _typed(classes, np.ndarray).shape != (len(data["base"]),):
            raise ValueError("the classes do not match the base points")
        target = Target(_typed(data["target"]["name"], str), classes)
        return RuleSet(
            tuple(rules),
            tuple(map(float, data["base"])),
            target,
            _read_encoder(data["table"]),
            counts,
            data.get("decision", "sum"),
            data.get("agreement") and float(data["agreement"]),
            LINKS[data["link"]] if "link" in data else DEFAULT_LINKS[target.kind],
            {name: _typed(way, int) for name, way in _typed(data.get("directions", {}), dict).items()},
            (float(data["range"][0]), float(data["range"][1])) if "range" in data else None,
        )


def _write_count(count: Count | None) -> Record | None:
    return count and {"rows": count.rows, "total": count.total}


def _read_count(data: Record) -> Count:
    return Count(_typed(data["rows"], int), float(data["total"]))


def _write_encoder(encoder: Encoder) -> Record:
    columns = [{key: getattr(column, key) for key in COLUMN_KEYS} for column in encoder.columns]
    for record in columns:
        if limits := encoder.limits_of(record["name"]):
            record["fences"] = limits
        if record["name"] in encoder.headers:
            record["header"] = encoder.headers[record["name"]]
    return {"named": encoder.named, "missing": encoder.missing, "columns": columns}


def _read_encoder(data: Record) -> Encoder:
    columns = tuple(map(_read_column, data["columns"]))
    fences = np.array([c.get("fences", [np.nan, np.nan]) for c in data["columns"]], float).reshape(len(columns), 2).T
    headers = {c["name"]: _typed(c["header"], str) for c in data["columns"] if "header" in c}
    return Encoder(columns, _typed(data["named"], bool), _texts(data["missing"]), fences, headers)


def _read_column(data: Record) -> Column:
    if data["kind"] not in KINDS or data["decimal"] not in (None, ".", ","):
        raise ValueError("a column has an unknown kind or decimal mark")
    name, unit, label = _texts([data["name"], data["unit"], data["label"]])
    categories, levels, missing = (_texts(data[key]) for key in ("categories", "levels", "missing"))
    if bool(levels) != (data["kind"] == "ordered"):
        raise ValueError("only an ordered column has levels, and it must")
    style = data["decimal"], data["day_first"], _typed(data["year_first"], bool), _typed(data["first_year"], int)
    return Column(name, data["kind"], categories, unit, *style, levels, missing, label)


def _read_condition(data: Record) -> Condition:
    if data["is"] not in CONDITIONS:
        raise ValueError(f"unknown condition {data['is']!r}")
    return CONDITIONS[data["is"]].from_record(data)


def _typed(value: Any, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise TypeError(f"found {type(value).__name__} in place of {kind}")
    return value


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(_typed(value, str) for value in _typed(values, list))
