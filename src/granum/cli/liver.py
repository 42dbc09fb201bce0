"""`granum liver`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from granum.cli.console import check_outputs, print_json, say
from granum.cli.settings import ModelOptions
from granum.liver.panel import CAUTION, LIMITS, Panel, score_patients
from granum.liver.scores import SCHEMES
from granum.messages import InputError, TableError
from granum.models.interface import as_series
from granum.models.text import paragraphs
from granum.storage.table_file import choose_format, echo, write_table
from granum.tables.encoder import Encoder
from granum.tables.source import Source
from granum.tables.table import Table

if TYPE_CHECKING:
    from granum.cli.screening import Study

DEFAULT_HEADERS = ["age", "ast", "alt", "platelets", "plt", "sgot", "sgpt", "got", "gpt"]


class Laboratory(NamedTuple):
    named: Mapping[str, str | None]
    platelet_unit: str | None
    uln: float
    enzyme_unit: str | None = None


class Files(NamedTuple):
    output: Path | None
    save: Path | None
    report: Path | None
    patients: bool  # Whether the report lists them.


def run_liver(
    source: Source,
    laboratory: Laboratory,
    target: str | None,
    positive: list[str],
    learning: ModelOptions,
    files: Files,
    as_json: bool,
) -> None:
    check_outputs(source.path, output=files.output, save=files.save, report=files.report)
    choose_format(files.output, False)
    if files.patients and not files.report:
        raise InputError("--patients adds to the report, so give --report too.")
    if not target and (positive or files.save or learning.settings or learning.drop or learning.types):
        raise InputError("--positive, --save, --set, --drop and --type are for learning rules, so give --target too.")
    table = source.open([*DEFAULT_HEADERS, *filter(None, [target, *laboratory.named.values()])])
    study_table(table, laboratory, target, positive, learning, files, as_json)


def study_table(
    table: Table,
    laboratory: Laboratory,
    target: str | None,
    positive: list[str],
    learning: ModelOptions,
    files: Files,
    as_json: bool,
    before: Sequence[str] = (),
    after: Sequence[str] = (),
) -> None:
    """`before` and `after` are the demo's own paragraphs and lines."""
    panel, study = score_patients(table, *laboratory), None
    if target:
        from granum.cli.screening import run_study

        study = run_study(table, panel, target, positive, learning, files.save)
    elif not panel.columns:
        raise TableError(" ".join(panel.describe()))
    added = as_series(panel.columns | (study.columns if study else {}))
    frame = echo(table, Encoder(()), [own.fill_nan(None) if own.dtype.is_float() else own for own in added])
    on_screen = not (files.output or study or as_json)
    if files.output or on_screen:
        write_table([frame], files.output, choose_format(files.output, False))
    if as_json:
        print_json(_summarise(panel, study) | ({} if files.output else {"table": frame.to_dicts()}))
    else:
        parts = [
            paragraphs([*before, *panel.describe()]),
            _tell_bands(panel),
            *(study.describe() if study else []),
            "\n".join(after),
        ]
        text = "\n\n".join(filter(None, [*parts, paragraphs([f"{CAUTION} {LIMITS}"])]))
        say(text, wrap=False) if on_screen else print(text, flush=True)
    if files.report:
        from granum.report.liver import write_liver_report

        write_liver_report(
            files.report, panel, study and study.findings, before, frame[:, -len(added) :] if files.patients else None
        )
    if saved := [str(path) for path in files[:3] if path]:
        say(f"Saved {', '.join(saved)}.")
    if study and not (files.output or after or as_json):
        say("For each patient's scores and answer, add --output scores.csv.")


def _tell_bands(panel: Panel) -> str:
    told = [
        f"{SCHEMES[name]}. Here: {', '.join(f'{count:,} {band}' for band, count in own.items())}."
        for name, own in panel.tally().items()
    ]
    return paragraphs(told, hang=2)


def _summarise(panel: Panel, study: "Study | None") -> dict[str, Any]:
    return {
        "caution": f"{CAUTION} {LIMITS}",
        "columns": {name: own.column for name, own in panel.measures.items()},
        "converted_from": {name: own.converted_from for name, own in panel.measures.items() if own.converted_from},
        "uln": panel.uln,
        "lacking": panel.lacking,
        "schemes": {name: {"scheme": str(SCHEMES[name]), "bands": own} for name, own in panel.tally().items()},
        **(study.summarise() if study else {}),
    }
