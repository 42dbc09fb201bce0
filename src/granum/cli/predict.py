"""`granum predict`."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from granum.cli.console import check_output
from granum.cli.inspect import class_probabilities, fitted_part, open_for
from granum.cli.source import Source
from granum.cli.writing import choose_format, write_table
from granum.storage.model_file import load
from granum.tables import words
from granum.tables.columns import type_column
from granum.tables.encoder import Encoder
from granum.tables.messages import TableError, notice, quote
from granum.tables.table import Table


def run_predict(path: Path, source: Source, output: Path | None, as_json: bool) -> None:
    check_output(output, path, source.path)
    form = choose_format(output, as_json)
    model = load(path)
    table, cells = open_for(model, source)
    answers = model.predict(cells)
    added = [pl.Series("prediction", answers.tolist() if answers.dtype == object else answers, strict=False)]
    added += [pl.Series(f"probability_{label}", values) for label, values in class_probabilities(model, cells).items()]
    write_table(_echo(table, fitted_part(model).encoder, {series.name for series in added}).hstack(added), output, form)


def _echo(table: Table, encoder: Encoder, reserved: set[str]) -> pl.DataFrame:
    """The input's cells as they were written, except that numbers lose commas, which would mean otherwise in CSV."""
    known = list(encoder.positions)
    echoed = []
    for position, match in enumerate(words.find(table.names, known)):
        series, name = table.data.to_native().to_series(position), table.names[position]
        if series.dtype == pl.String:
            series = series.replace("", None)
            if series.str.contains(r"^[-+]?[\d.]*\d,\d").any():
                with suppress(TableError):  # Then it is not a column of numbers, and stays as it is.
                    if match >= 0 and encoder.columns[match].kind == "number":
                        series = pl.Series(encoder.columns[match].read(table, position), nan_to_null=True)
                    elif match < 0 and table.separator != ",":
                        series = pl.Series(type_column(table, position, "number")[1], nan_to_null=True)
        if name in reserved:
            while name in reserved or name in table.names:
                name = f"input_{name}"
            notice(f"The input's column {quote(table.names[position])} is written as {quote(name)}.")
        echoed.append(series.alias(name))
    return pl.DataFrame(echoed)
