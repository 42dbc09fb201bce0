"""`granum rules` and `granum explain`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from granum.cli.console import print_json
from granum.cli.source import Source
from granum.models.rules import RuleSet
from granum.models.text import outcome_name
from granum.storage.model_file import load
from granum.storage.records import write_condition
from granum.tables.table import Table


def load_rules(path: Path) -> RuleSet:
    model = load(path)
    return model if isinstance(model, RuleSet) else model.rules_


def open_for(rules: RuleSet, source: Source) -> Table:
    return source.open([*rules.encoder.positions, rules.target.name])


def run_rules(model: Path, as_json: bool) -> None:
    rules = load_rules(model)
    if as_json:
        print_json(summarise_rules(rules))
    else:
        print(rules)


def run_explain(model: Path, source: Source, row: int, as_json: bool) -> None:
    rules = load_rules(model)
    table = open_for(rules, source)
    if not 1 <= row <= len(table):
        raise ValueError(f"{table.source} has no row {row}. Its rows count from 1 to {len(table):,}.")
    # Whole columns are read, since other rows may be what shows how numbers and dates are written.
    cells = rules.encoder.read(table, rules.columns).take(slice(row - 1, row))
    explanation = replace(rules.explain(cells), rows=np.array([row]))
    if not as_json:
        print(explanation)
        return
    frame = explanation.to_frame()
    result = frame.select("row", "prediction", "unknown").row(0, named=True)
    if rules.target.classes is not None:
        result["probabilities"] = dict(zip(rules.target.labels, rules.predict_proba(cells)[0].tolist(), strict=True))
    print_json(result | {"points": frame.drop("row", "prediction", "unknown").to_dicts()})


def summarise_rules(rules: RuleSet) -> dict[str, Any]:
    return {
        "target": rules.target.name,
        "n_rules": len(rules),
        "n_conditions": rules.n_conditions,
        "base": {outcome_name(rules, outcome): base for outcome, base in enumerate(rules.base)},
        "rules": [
            record | {"conditions": list(map(write_condition, rule.conditions))}
            for record, rule in zip(rules.to_frame().to_dicts(), rules, strict=True)
        ],
    }
