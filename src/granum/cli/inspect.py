"""`granum rules` and `granum explain`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np

from granum.cli.console import print_json
from granum.messages import InputError, printable
from granum.models.effects import show_effects
from granum.models.rules import RuleSet
from granum.models.small_cells import count_all_rows
from granum.models.text import outcome_name
from granum.neurofuzzy.system import FuzzySystem
from granum.storage.model_file import load
from granum.tables.describing import describe
from granum.tables.encoder import Cells
from granum.tables.files import read_text
from granum.tables.source import Source
from granum.tables.table import Table

MARKS = ("prediction", "abstained", "prediction_set", "far_outside")


def open_for(model: Any, source: Source) -> Iterator[tuple[Table, Cells]]:
    """Yield each batch of the file, with the cells that the model reads."""
    schema = model.schema_
    for table in source.batches([*schema.encoder.positions, schema.target.name]):
        yield table, schema.encoder.read(table, schema.columns)


def open_model(path: Path) -> Any:
    """Return the model in a model file or, by the ending .txt, in printed rules."""
    if path.suffix.lower() != ".txt" or is_zipfile(path.expanduser()):
        return load(path)
    try:
        return RuleSet.parse(read_text(path))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def run_describe(source: Source, target: str | None, column_types: dict[str, Any], as_json: bool) -> None:
    options = source._asdict()
    found = describe(options.pop("path"), target, column_types=column_types, **options)
    if as_json:
        print_json({"rows": found.n_rows, "columns": found.columns.to_dicts(), "notices": found.notices})
    else:
        print(found)


def run_rules(path: Path, as_json: bool) -> None:
    model = open_model(path)
    if not as_json:
        print(model if isinstance(model, FuzzySystem) else model.require_rules())
    elif isinstance(model, FuzzySystem):
        print_json({"target": model.target.name, "rules": [rule.text for rule in model.parsed]})
    else:
        print_json(summarise_rules(model.require_rules()))


def run_explain(path: Path, source: Source, row: int, as_json: bool) -> None:
    model = open_model(path)
    n_before = 0
    for table, cells in open_for(model, source):  # noqa: B007
        if 1 <= row - n_before <= len(table):
            break
        n_before += len(table)
    else:
        raise InputError(f"{source.name} has no row {row}. Its rows count from 1 to {n_before:,}.")
    cells = cells.take(slice(row - n_before - 1, row - n_before))
    explanation = replace(model.explain(cells), rows=np.array([row])).naming(table.take(np.array([row - n_before - 1])))
    marks = {name: values.tolist()[0] for name, values in model.answer(cells).items() if name in MARKS}
    if not as_json:
        print(explanation, *_tell_marks(marks), sep="\n")
        return
    frame = explanation.to_frame()
    result = frame.select("row", "prediction", "unknown").row(0, named=True)
    if (probabilities := model.class_probabilities(cells)) and result["prediction"] is not None:
        result["probabilities"] = {label: values.item() for label, values in probabilities.items()}
    print_json(
        result
        | marks
        | {"values": explanation.values(0), "reasons": frame.drop("row", "prediction", "unknown").to_dicts()}
    )


def run_effects(path: Path, source: Source, as_json: bool) -> None:
    rules = open_model(path).require_rules()
    table = source.open([*rules.encoder.positions, rules.target.name])
    if as_json:
        print_json({"target": rules.target.name, "effects": rules.effects(table).to_dicts()})
    else:
        print(show_effects(rules, table))


def _tell_marks(marks: dict[str, Any]) -> Iterator[str]:
    if marks.get("abstained"):
        yield "The model abstains on this row."
    elif "abstained" in marks:
        yield f"Under its thresholds, the model answers: {printable(marks['prediction'])}."
    if marks.get("far_outside"):
        yield f"Far outside the training data in: {printable(marks['far_outside'])}."


def summarise_rules(rules: RuleSet) -> dict[str, Any]:
    return {
        "target": rules.target.name,
        "decision": rules.decision,
        "agreement": rules.agreement,
        "n_rules": len(rules),
        "n_conditions": rules.n_conditions,
        "base": {outcome_name(rules, outcome): base for outcome, base in enumerate(rules.base)},
        "base_rates": {
            name: count.mean for at, name in enumerate(rules.target.outcomes) if (count := count_all_rows(rules, at))
        },
        "rules": [
            record | {"conditions": [condition.to_record() for condition in rule.conditions]}
            for record, rule in zip(rules.to_frame().to_dicts(), rules, strict=True)
        ],
    }
