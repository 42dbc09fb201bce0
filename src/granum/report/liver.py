"""The report of `granum liver`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from granum.liver.panel import CAUTION, LIMITS, Panel
from granum.liver.scores import SCHEMES
from granum.liver.study import Study
from granum.report.page import lay_out_rules, write_page


def write_liver_report(path: Path, panel: Panel, study: Study | None, credits: Sequence[str], patients: Any) -> None:
    """`patients` is a polars frame of each one's scores and bands, or None."""
    listing = None
    if study:
        rules, task = study.model.rules_, study.task
        cells = rules.encoder.read(task.whole.take(task.labelled), rules.columns)
        listing = lay_out_rules(rules, cells, task.y, study.fold_rules)
    write_page(
        "liver.html",
        path,
        title="Liver decision support",
        caution=CAUTION,
        limits=LIMITS,
        told=[*credits, *panel.describe()],
        schemes={str(SCHEMES[name]): bands for name, bands in panel.tally().items()},
        study=study,
        listing=listing,
        patients=None if patients is None else _tabulate(panel, patients),
    )


def _tabulate(panel: Panel, patients: Any) -> list[list[str]]:
    def show(cell: Any) -> str:
        return "" if cell is None or cell != cell else f"{cell:.4g}" if isinstance(cell, float) else str(cell)

    lines = [["row", *panel.measures, *(name.replace("_", " ") for name in patients.columns)]]
    for row, cells in enumerate(patients.rows()):
        lines.append(list(map(show, [row + 1, *(measure.values[row] for measure in panel.measures.values()), *cells])))
    return lines
