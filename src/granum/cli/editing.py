"""`granum refit` and `granum export`, which take a model's rules further."""

import sys
from pathlib import Path

from granum.cli.console import check_output, print_json, say
from granum.cli.inspect import open_model, summarise_rules
from granum.evaluation.abstention import Abstaining
from granum.evaluation.setting import read_classes
from granum.export.recipe import warn_of_approximation
from granum.messages import InputError, quote
from granum.storage.atomic import replacing
from granum.storage.endings import check_ending
from granum.storage.model_file import save
from granum.tables import words
from granum.tables.columns import Column
from granum.tables.encoder import find_columns
from granum.tables.source import Source


def run_refit(path: Path, source: Source, target: str | None, output: Path | None, as_json: bool) -> None:
    check_output(output, path, source.path)
    check_ending(output, "model")
    rules = open_model(path).require_rules()
    name = words.tidy(target or rules.target.name)
    table = source.open([*rules.columns, name])
    (position,) = find_columns(table, [name])
    if rules.target.is_numeric:
        values = Column(name, "number").read(table, position)
        known = (values == values).nonzero()[0]
        rules = rules.refit(table.take(known), values[known])
    else:
        rules = rules.refit(table, read_classes(table, position, rules.target))
    if output:
        save(rules, output)
    if as_json:
        print_json(summarise_rules(rules))
    else:
        print(rules, flush=True)
    say(f"Saved the rules as {output}." if output else "To keep these rules, add --output model.granum.")


def run_export(path: Path, form: str, output: Path | None, table: list[str], columns: list[str] | None) -> None:
    check_output(output, path)
    model = open_model(path)
    rules = model.require_rules()
    match form.lower():
        case "sql":
            content = rules.to_sql(table, columns=columns).encode()
        case "python" | "py":
            content = rules.to_python().encode()
        case "onnx" if output or not sys.stdout.isatty():
            content = rules.to_onnx().SerializeToString()
        case "onnx":
            raise InputError("ONNX is not text. Name a file with --output.")
        case _:
            raise InputError(f"--to is sql, python or onnx; not {quote(form)}.")
    check_ending(output, "python" if form.lower() == "py" else form.lower())
    for note in warn_of_approximation(rules):
        say(f"Note: {note}")
    if rules.agreement is None and model.learns_in_batches:
        say("Note: These rules only approximate their model. They were drawn from its boxes, and tried on no rows.")
    if isinstance(model, Abstaining):
        say("Note: The export gives the most probable class. It has no threshold for abstaining or screening.")
    if output:
        with replacing(output) as file:
            file.write(content)
        say(f"Saved {output}.")
    else:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
