"""`granum liver --target`: the CDS rules beside the default rule model, APRI and FIB-4, on the same folds."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from granum.cli import scoring
from granum.cli.console import progress
from granum.cli.inspect import summarise_rules
from granum.cli.settings import ModelOptions, find_class, make_model
from granum.cli.task import Task, set_task
from granum.liver.panel import Panel
from granum.messages import InputError, TableError, quote_some
from granum.metrics import Estimate, screening_scores
from granum.models.conditions import show_name
from granum.models.text import fill, paragraphs, show_rules
from granum.report.liver import Screening
from granum.storage.model_file import save
from granum.tables.positive import certain_positives
from granum.tables.table import Table
from granum.tables.targets import Target

MIN_PATIENTS = 5  # Patients of each kind: one for each fold.
HEADINGS = ["", "sensitivity", "specificity", "PPV", "NPV", "AUC"]
CUT_OFFS = {
    "APRI": ("apri", "apri_who_2024_significant_fibrosis"),
    "FIB-4": ("fib4", "fib4_fatty_liver_advanced_fibrosis"),
}


class Study(NamedTuple):
    findings: Screening
    estimates: dict[str, dict[str, Estimate]]
    counts: dict[str, int]  # Of the rows behind each line.
    columns: dict[str, NDArray[Any]]  # To add to the table.

    def describe(self) -> list[str]:
        told, rules, _, _, table, method, _ = self.findings
        lines = [[cell.replace(" (", "\n(").split("\n") for cell in row] for row in table[1:]]
        split = [[[*cell, ""][at] for cell in row] for row in lines for at in (0, 1)]
        return [
            paragraphs(told),
            show_rules(rules, brief=True),
            "\n".join([*scoring.align([table[0], *split], 2), "", *fill(method)]),
        ]

    def summarise(self) -> dict[str, Any]:
        held_out = {
            name: {"rows": self.counts[name]}
            | {key: None if np.isnan(own.value) else own._asdict() for key, own in found.items()}
            for name, found in self.estimates.items()
        }
        return {"model": summarise_rules(self.findings.rules), "held_out": {"method": self.findings.method, **held_out}}


def run_study(
    table: Table, panel: Panel, target: str, positive: list[str], learning: ModelOptions, keep: Path | None
) -> Study:
    task, ill, told = _split_in_two(
        set_task(table, target, "classes", learning.column_types(), few_labels=True), positive
    )
    truth, folds = task.y == ill, scoring.draw_folds(task, every=True)
    if min(truth.sum(), (~truth).sum()) < MIN_PATIENTS or not folds:
        raise TableError(f"Scoring needs at least {MIN_PATIENTS} patients of each kind. {told}")
    models = {
        "CDS rules": make_model("LiverCDS", learning.parameters(), task.target),
        "fuzzy rules": make_model("FuzzyRuleClassifier", {}, None),
    }
    models["CDS rules"].set_params(pos_label=np.asarray(task.target.classes).tolist()[ill])
    chances, flags, fold_rules = (
        {name: np.zeros(len(truth)) for name in models},
        {name: truth.copy() for name in models},
        [],
    )
    with progress() as update:
        for step, test in enumerate(folds):
            update(f"Testing, fold {step + 1} of {len(folds)}", step / len(folds))
            for name, model in models.items():
                fitted = clone(model).set_params(unlabelled=np.nan).fit(*task.training(test))
                chances[name][test] = own = fitted.predict_proba(task.data.take(test))[:, ill]
                flags[name][test] = own >= np.delete(truth, test).mean() if name == "fuzzy rules" else own > 0.5
                fold_rules += [fitted.rules_] * (name == "CDS rules")
        cds = models["CDS rules"].fit(*task.training())
    if keep:
        save(cds, keep)
    for name, (score, scheme) in CUT_OFFS.items():
        if score in panel.columns:
            chances[name], flags[name] = (
                panel.columns[score][task.labelled],
                np.isin(panel.columns[scheme][task.labelled].astype(str), ["likely", "indeterminate"]),
            )
    scored = {name: ~np.isnan(own) for name, own in chances.items()}
    estimates = {
        name: screening_scores(truth[rows], flags[name][rows], chances[name][rows]) for name, rows in scored.items()
    }
    counts = {name: int(rows.sum()) for name, rows in scored.items()}
    lines = [
        [f"{name} ({counts[name]:,} rows)", *(_show(key, own) for key, own in found.items())]
        for name, found in estimates.items()
    ]
    chosen = f"CDS reads {', '.join(map(show_name, cds.features_))}. "
    chosen += f"Of its {cds.n_grown_:,} boxes, {len(cds.rules_)} became rules."
    findings = Screening(
        [*task.census.describe(), told, chosen],
        cds.rules_,
        task.data,
        task.y,
        [HEADINGS, *lines],
        _method(estimates),
        fold_rules,
    )
    answers = cds.answer(task.whole, far_outside=False)
    numbers = np.array([*range(1, len(cds.rules_) + 1), None])[cds.apply(task.whole)]
    columns = {"cds_prediction": answers["prediction"], "cds_rule": numbers, "cds_note": answers["note"]}
    return Study(findings, estimates, counts, columns)


def _split_in_two(task: Task, positive: list[str]) -> tuple[Task, int, str]:
    """The task with two classes, the position of the ill one, and that in words."""
    labels, classes = task.target.labels, np.asarray(task.target.classes).tolist()
    named = [classes.index(find_class(label, task.target)) for label in positive]
    ill = np.isin(np.arange(len(classes)), named or certain_positives(task.target))
    if ill.all() or not ill.any():
        raise InputError(
            f"Name the ill among the classes {quote_some(labels, 30)} with --positive, and leave some as well."
        )
    told = f"Taken as ill: {quote_some(np.array(labels)[ill], 30)}." + " --positive sets that." * (not positive)
    if len(classes) == 2:
        return task, int(ill.argmax()), told
    joined = Target(task.target.name, np.array(["negative", "positive"], object))
    return replace(task, target=joined, codes=np.append(ill, -1)[task.codes]), 1, told


def _show(key: str, estimate: Estimate) -> str:
    if np.isnan(estimate.value):
        return "-"
    value, low, high = estimate
    return f"{value:.3f} ({low:.2f}-{high:.2f})" if key == "auc" else f"{value:.1%} ({100 * low:.1f}-{100 * high:.1f})"


def _method(estimates: dict[str, Any]) -> str:
    return (
        "On held-out rows of the same five folds, with 95% intervals. The fuzzy rules flag a patient whose probability "
        "is at least the training prevalence."
        + " APRI flags above 0.5 (WHO 2024)." * ("APRI" in estimates)
        + " FIB-4 flags from 1.3 on (fatty liver disease)." * ("FIB-4" in estimates)
        + " Each line counts only the patients that it gives an answer."
        + " PPV and NPV hold only at this table's prevalence."
    )
