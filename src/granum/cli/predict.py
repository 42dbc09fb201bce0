"""`granum predict`."""

from pathlib import Path

import polars as pl

from granum.cli.console import check_output, say
from granum.cli.inspect import open_for, open_model
from granum.messages import InputError
from granum.models.interface import as_series
from granum.storage.table_file import choose_format, echo, write_table
from granum.tables.encoder import Cells, Encoder
from granum.tables.source import Source
from granum.tables.table import Table


def run_predict(path: Path, source: Source, output: Path | None, as_json: bool, scheduler: str | None) -> None:
    model = open_model(path)
    if scheduler:
        from granum.distributed.evaluating import predict_on_cluster

        if as_json:
            raise InputError("With --scheduler the result is Parquet, so leave --json out.")
        if output is None or output.expanduser().exists():
            raise InputError(
                "With --scheduler, --output names a new folder for Parquet files, which the workers can write."
            )
        predict_on_cluster(model, scheduler, source, output)
        say(f"Saved the table in {output}.")
        return
    check_output(output, path, source.path)
    form = choose_format(output, as_json)

    def with_answers(table: Table, cells: Cells) -> pl.DataFrame:
        used = Encoder(tuple(model.schema_.encoder[name] for name in cells.columns))
        return echo(table, used, as_series(model.answer(cells)))

    write_table((with_answers(*batch) for batch in open_for(model, source)), output, form)
