"""`granum rules` and `granum explain`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from granum.cli.console import print_json
from granum.cli.source import Source
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.models.rules import RuleSet
from granum.models.text import outcome_name
from granum.storage.model_file import load
from granum.storage.records import write_condition
from granum.tables.encoder import Cells
from granum.tables.table import Table


def fitted_part(model: Any) -> RuleSet | BoxSet:
    """What decides: it knows the model's columns and target."""
    return model if isinstance(model, RuleSet) else model.boxes_ if hasattr(model, "boxes_") else model.rules_


def open_for(model: Any, source: Source) -> tuple[Table, Cells]:
    """Whole columns are read, since one row's cell may need the others to show how it is written."""
    part = fitted_part(model)
    table = source.open([*part.encoder.positions, part.target.name])
    return table, part.encoder.read(table, part.columns)


def class_probabilities(model: Any, cells: Cells) -> dict[str, Values]:
    target = fitted_part(model).target
    if target.classes is None or not hasattr(model, "predict_proba"):
        return {}
    columns = model.predict_proba(cells).T
    return dict(zip(["unlabelled", *target.labels][-len(columns) :], columns, strict=True))


def run_rules(path: Path, as_json: bool) -> None:
    model = load(path)
    rules = model if isinstance(model, RuleSet) else model.rules_
    if rules is None:
        raise ValueError(f"{path.name} holds no rules. Set model.rules_ = model.extract_rules(X, y) before saving it.")
    if as_json:
        print_json(summarise_rules(rules))
    else:
        print(rules)


def run_explain(path: Path, source: Source, row: int, as_json: bool) -> None:
    model = load(path)
    table, cells = open_for(model, source)
    if not 1 <= row <= len(table):
        raise ValueError(f"{table.source} has no row {row}. Its rows count from 1 to {len(table):,}.")
    cells = cells.take(slice(row - 1, row))
    explanation = replace(model.explain(cells), rows=np.array([row]))
    if not as_json:
        print(explanation)
        return
    frame = explanation.to_frame()
    result = frame.select("row", "prediction", "unknown").row(0, named=True)
    if probabilities := class_probabilities(model, cells):
        result["probabilities"] = {label: values.item() for label, values in probabilities.items()}
    print_json(result | {"reasons": frame.drop("row", "prediction", "unknown").to_dicts()})


def summarise_rules(rules: RuleSet) -> dict[str, Any]:
    return {
        "target": rules.target.name,
        "decision": rules.decision,
        "agreement": rules.agreement,
        "n_rules": len(rules),
        "n_conditions": rules.n_conditions,
        "base": {outcome_name(rules, outcome): base for outcome, base in enumerate(rules.base)},
        "rules": [
            record | {"conditions": list(map(write_condition, rule.conditions))}
            for record, rule in zip(rules.to_frame().to_dicts(), rules, strict=True)
        ],
    }
