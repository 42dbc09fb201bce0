"""`granum liver`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from granum.cli.console import check_outputs, print_json, progress, say
from granum.cli.inspect import summarise_rules
from granum.cli.settings import ModelOptions, make_model
from granum.liver.panel import CAUTION, LIMITS, Panel, score_patients
from granum.liver.scores import SCHEMES
from granum.messages import InputError, TableError
from granum.models.interface import as_series
from granum.models.text import align, paragraphs, show_rules
from granum.storage.table_file import choose_format, echo, write_table
from granum.tables.encoder import Encoder
from granum.tables.source import Source
from granum.tables.table import Table

if TYPE_CHECKING:
    from granum.liver.study import Study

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
    options: ModelOptions,
    files: Files,
    as_json: bool,
) -> None:
    check_outputs(source.path, output=files.output, save=files.save, report=files.report)
    choose_format(files.output, False)
    if files.patients and not files.report:
        raise InputError("--patients adds to the report, so give --report too.")
    if not target and (positive or files.save or options.settings or options.drop or options.types):
        raise InputError("--positive, --save, --set, --drop and --type are for learning rules, so give --target too.")
    table = source.open([*DEFAULT_HEADERS, *filter(None, [target, *laboratory.named.values()])])
    study_table(table, laboratory, target, positive, options, files, as_json)


def study_table(
    table: Table,
    laboratory: Laboratory,
    target: str | None,
    positive: list[str],
    options: ModelOptions,
    files: Files,
    as_json: bool,
    before: Sequence[str] = (),
    after: Sequence[str] = (),
) -> None:
    """`before` and `after` are the demo's own paragraphs and lines."""
    panel, study = score_patients(table, *laboratory), None
    if target:
        from granum.evaluation.setting import set_task
        from granum.evaluation.task import TaskOptions
        from granum.liver.study import run_study
        from granum.storage.model_file import save

        task = set_task(table, TaskOptions(target, "classes", options.column_types(), options.group), few_labels=True)
        with progress("Testing"):
            study = run_study(make_model("LiverCDS", options.parameters(), None), task, panel, positive)
        if files.save:
            save(study.model, files.save)
    elif not panel.columns:
        raise TableError(" ".join(panel.describe()))
    added = as_series(panel.columns | (study.columns() if study else {}))
    frame = echo(table, Encoder(()), added)
    on_screen = not (files.output or study or as_json)
    if files.output or on_screen:
        write_table([frame], files.output, choose_format(files.output, False))
    if as_json:
        print_json(_summarise(panel, study) | ({} if files.output else {"table": frame.to_dicts()}))
    else:
        parts = [
            paragraphs([*before, *panel.describe()]),
            _tell_bands(panel),
            *(_tell_study(study) if study else []),
            "\n".join(after),
        ]
        text = "\n\n".join(filter(None, [*parts, paragraphs([f"{CAUTION} {LIMITS}"])]))
        say(text, wrap=False) if on_screen else print(text, flush=True)
    if files.report:
        from granum.report.liver import write_liver_report

        write_liver_report(files.report, panel, study, before, frame[:, -len(added) :] if files.patients else None)
    if saved := [str(path) for path in files[:3] if path]:
        say(f"Saved {', '.join(saved)}.")
    if study and not (files.output or after or as_json):
        say("For each patient's scores and answer, add --output scores.csv.")


def _tell_study(study: "Study") -> list[str]:
    """Each interval stands under its score."""
    headings, *lines = study.tabulate()
    cells = [[cell.replace(" (", "\n(").split("\n") for cell in line] for line in lines]
    table = align([headings, *([[*cell, ""][at] for cell in line] for line in cells for at in (0, 1))], 2)
    rules = show_rules(study.model.rules_, brief=True)
    return [paragraphs(study.describe()), rules, "\n".join(table), paragraphs([study.method])]


def _tell_bands(panel: Panel) -> str:
    told = [
        f"{SCHEMES[name]}. Here: {', '.join(f'{count:,} {band}' for band, count in bands.items())}."
        for name, bands in panel.tally().items()
    ]
    return paragraphs(told, hang=2)


def _summarise(panel: Panel, study: "Study | None") -> dict[str, Any]:
    return {
        "caution": f"{CAUTION} {LIMITS}",
        "columns": {name: measure.column for name, measure in panel.measures.items()},
        "converted_from": {name: unit for name, measure in panel.measures.items() if (unit := measure.converted_from)},
        "uln": panel.uln,
        "lacking": panel.lacking,
        "schemes": {name: {"scheme": str(SCHEMES[name]), "bands": bands} for name, bands in panel.tally().items()},
        **({"model": summarise_rules(study.model.rules_), "held_out": study.to_dict()} if study else {}),
    }
