"""The CDS rules beside the default rule model, a linear model, APRI and FIB-4, on the same folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from granum.evaluation.baselines import LinearModel
from granum.evaluation.held_out import predict_held_out
from granum.evaluation.task import Task, find_class
from granum.intervals import Estimate
from granum.liver.cds import LiverCDS
from granum.liver.panel import Panel
from granum.messages import InputError, TableError, quote_some
from granum.metrics import screening_scores
from granum.models.conditions import show_name
from granum.models.rules import RuleSet
from granum.rules.estimators import FuzzyRuleClassifier
from granum.runtime import progress_part
from granum.tables.positive import certain_positives
from granum.tables.targets import Target

MIN_PATIENTS = 5  # Of each kind: one for each fold.
HEADINGS = ["", "sensitivity", "specificity", "PPV", "NPV", "AUC"]
CUT_OFFS = {
    "APRI": ("apri", "apri_who_2024_significant_fibrosis", " APRI flags above 0.5 (WHO 2024)."),
    "FIB-4": ("fib4", "fib4_fatty_liver_advanced_fibrosis", " FIB-4 flags from 1.3 on (fatty liver disease)."),
}


class Study(NamedTuple):
    model: LiverCDS  # Fitted to all patients.
    task: Task
    choice: str  # Of the ill classes, in words.
    estimates: dict[str, dict[str, Estimate]]  # By model or score.
    counts: dict[str, int]  # Of the patients behind each of those.
    fold_rules: Sequence[RuleSet]

    @property
    def method(self) -> str:
        return (
            f"On held-out rows of the same five folds{self.task.grouping}, with 95% intervals. The fuzzy rules and the "
            "linear model flag a patient whose probability is at least the training prevalence."
            + "".join(text for name, (*_, text) in CUT_OFFS.items() if name in self.estimates)
            + " Each line counts only the patients that it gives an answer."
            + " PPV and NPV hold only at this table's prevalence."
        )

    def describe(self) -> list[str]:
        model = self.model
        chosen = f"CDS reads {', '.join(map(show_name, model.features_))}."
        kept = f"Of its {model.n_grown_:,} boxes, {len(model.rules_)} became rules."
        return [*self.task.summary.describe(), self.choice, f"{chosen} {kept}"]

    def tabulate(self) -> list[list[str]]:
        """Return the table of scores, as lines of cells."""
        lines = [
            [f"{name} ({self.counts[name]:,} rows)", *(_show(*pair) for pair in found.items())]
            for name, found in self.estimates.items()
        ]
        return [HEADINGS, *lines]

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` gives as `held_out`."""
        return {"method": self.method} | {
            name: {"rows": self.counts[name]}
            | {key: None if np.isnan(estimate.value) else estimate._asdict() for key, estimate in found.items()}
            for name, found in self.estimates.items()
        }

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return each patient's answer and rule, as columns to add to the table."""
        answers = self.model.answer(self.task.whole, far_outside=False)
        numbers = np.array([*range(1, len(self.model.rules_) + 1), None])[self.model.apply(self.task.whole)]
        return {"cds_prediction": answers["prediction"], "cds_rule": numbers, "cds_note": answers["note"]}


def run_study(cds: LiverCDS, task: Task, panel: Panel, positive: Sequence[str] = ()) -> Study:
    """Fit and test the rules for the `positive` classes against the rest, beside the panel's scores."""
    task, ill, choice = _split_in_two(task, positive)
    if np.bincount(task.y, minlength=2).min() < MIN_PATIENTS or not task.splits:
        raise TableError(f"Scoring needs at least {MIN_PATIENTS} patients of each kind. {choice}")
    cds.set_params(pos_label=np.asarray(task.target.classes).tolist()[ill])
    tested, results = np.concatenate([split.test for split in task.splits]), []
    for number, model in enumerate([cds, FuzzyRuleClassifier()]):
        with progress_part(number, 2):
            model = clone(model).set_params(unlabelled=np.nan)
            results.append(
                predict_held_out(model, *task.training, task.target, task.splits, inspect=lambda fit, _: fit.rules_)
            )
    shares = [np.mean(task.codes[np.intersect1d(train, task.labelled)] == ill) for train, _ in task.splits]
    prevalences = np.repeat(shares, [len(split.test) for split in task.splits])
    by_cds, by_rules = (result.answers[:, ill] for result in results)
    by_line = predict_held_out(LinearModel(), *task.training, task.target, task.splits).answers[:, ill]
    contenders = {"CDS rules": (by_cds > 0.5, by_cds), "fuzzy rules": (by_rules >= prevalences, by_rules)}
    contenders["linear model"] = by_line >= prevalences, by_line
    for name, (score, scheme, _) in CUT_OFFS.items():
        if score in panel.columns:
            flagged = np.isin(panel.columns[scheme][tested].astype(str), ["likely", "indeterminate"])
            contenders[name] = flagged, panel.columns[score][tested]
    estimates, counts = {}, {}
    for name, (flagged, scores) in contenders.items():
        rows = np.flatnonzero(~np.isnan(scores))
        groups = None if task.whole.groups is None else task.whole.groups[tested[rows]]
        estimates[name] = screening_scores(task.codes[tested[rows]] == ill, flagged[rows], scores[rows], groups)
        counts[name] = len(rows)
    return Study(cds.fit(*task.training), task, choice, estimates, counts, results[0].findings)


def _split_in_two(task: Task, positive: Sequence[str]) -> tuple[Task, int, str]:
    """Return the task with two classes, the position of the ill one, and that choice in words."""
    labels, classes = task.target.labels, np.asarray(task.target.classes).tolist()
    named = [classes.index(find_class(label, task.target)) for label in positive]
    ill = np.isin(np.arange(len(classes)), named or certain_positives(task.target))
    if ill.all() or not ill.any():
        raise InputError(
            f"Name the ill among the classes {quote_some(labels, 30)} with --positive, and leave some as well."
        )
    choice = f"Taken as ill: {quote_some(np.array(labels)[ill], 30)}." + " --positive sets that." * (not positive)
    if len(classes) == 2:
        return task, int(ill.argmax()), choice
    joined = Target(task.target.name, np.array(["negative", "positive"], object))
    return replace(task, target=joined, codes=np.append(ill, -1)[task.codes]), 1, choice


def _show(key: str, estimate: Estimate) -> str:
    if np.isnan(estimate.value):
        return "-"
    value, low, high = estimate
    return f"{value:.3f} ({low:.2f}-{high:.2f})" if key == "auc" else f"{value:.1%} ({100 * low:.1f}-{100 * high:.1f})"
