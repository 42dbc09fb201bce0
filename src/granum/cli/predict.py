"""`granum predict`."""

from pathlib import Path

import polars as pl

from granum.cli.console import check_output
from granum.cli.inspect import class_probabilities, fitted_part, open_for
from granum.cli.source import Source
from granum.cli.writing import choose_format, echo, write_table
from granum.storage.model_file import load


def run_predict(path: Path, source: Source, output: Path | None, as_json: bool) -> None:
    check_output(output, path, source.path)
    form = choose_format(output, as_json)
    model = load(path)
    table, cells = open_for(model, source)
    answers = model.predict(cells)
    name = "cluster" if hasattr(model, "labels_") else "prediction"
    added = [pl.Series(name, answers.tolist() if answers.dtype == object else answers, strict=False)]
    added += [pl.Series(f"probability_{label}", values) for label, values in class_probabilities(model, cells).items()]
    write_table(echo(table, fitted_part(model).encoder, added), output, form)
