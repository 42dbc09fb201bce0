"""The report of `granum fit`, `granum evaluate` and `Evaluation.to_html`."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from granum.evaluation import text
from granum.evaluation.result import Evaluation
from granum.export.recipe import write_recipe
from granum.messages import ColumnLeftOut
from granum.models.conditions import Values
from granum.models.interface import FittedModel
from granum.models.rules import RuleSet
from granum.models.small_cells import MIN_ROWS, find_rare_categories
from granum.models.text import show_class, show_outcome
from granum.models.thresholds import Thresholds
from granum.plots import calibration, decision_curve, style
from granum.report.page import embed, lay_out_rules, write_page
from granum.tables.encoder import Cells
from granum.tables.targets import Target

MAX_CONFUSED = 30  # Classes in the matrix.
BY_SUBGROUP = (  # One table would be too wide.
    ("observed", "predicted", "flagged", "accuracy", "r2", "mae"),
    ("auc", "sensitivity", "specificity"),
    ("brier", "calibration_slope", "calibration_intercept"),
)


def write_fit_report(evaluation: Evaluation, path: str | PathLike[str]) -> None:
    model, task, target = evaluation.model, evaluation.task, evaluation.task.target
    kinds: dict[str, list[str]] = {}
    for column in task.whole.encoder.columns:
        kinds.setdefault(column.kind, []).append(column.name + f" ({column.label})" * bool(column.label))
    boxes = isinstance(model, FittedModel) and model.rules_ is not None and model.size_.boxes
    write_page(
        "fit.html",
        Path(path),
        title=f"A model of {target.name}",
        told=[*evaluation.summary.describe(discreet=True), *(model.summarise() if boxes else [])],
        left_out=[str(found) for found in task.notices if isinstance(found, ColumnLeftOut)],  # Others quote cells.
        kinds=kinds,
        scores=_lay_out_scores(evaluation) if evaluation.folds else None,
        **_lay_out_model(evaluation),
    )


def _lay_out_scores(evaluation: Evaluation) -> dict[str, Any]:
    target, truth, answers = evaluation.task.target, evaluation.truth, evaluation.answers[evaluation.subject]
    answered = ~np.isnan(answers.reshape(len(truth), -1)[:, 0])
    truth, answers, weights = truth[answered], answers[answered], evaluation.weights[answered]
    later = evaluation.over_time
    return {
        "method": evaluation.method,
        "verdict": [*text.state_verdict(evaluation), *text.tell_promise(evaluation)],
        "table": text.tabulate_fully(evaluation),
        "positive": text.tell_positive(evaluation),
        "over_time": later and text.tabulate_fully(later),
        "subgroups": [text.tabulate_subgroups(evaluation, metrics, intervals=True) for metrics in BY_SUBGROUP],
        "confusion": _confuse(target, truth, answers) if target.labels and len(truth) else None,
        "calibration": _draw_calibration(target, truth, answers, weights, evaluation.positive) if len(truth) else None,
        "decision_curve": _draw_decision_curve(evaluation),
    }


def _lay_out_model(evaluation: Evaluation) -> dict[str, Any]:
    """Return the rules and the form. Another library's model has neither."""
    model, task = evaluation.model, evaluation.task
    if not isinstance(model, FittedModel) or (rules := model.rules_) is None or evaluation.rules is None:
        return {"listing": None, "form": None}
    cells = rules.encoder.read(task.whole.take(task.labelled), rules.columns)
    listing = lay_out_rules(rules, cells, task.y if task.target.labels else None, evaluation.fold_rules)
    for rule in listing["rules"]:
        low, high = evaluation.rules.select("low", "high").row(rule["number"] - 1)
        rule["interval"] = low is not None and f"{low:+.3g} to {high:+.3g}"
    thresholds = evaluation.promise.thresholds if evaluation.promise else None
    return {"listing": listing, "form": _describe_form(rules, cells, thresholds) if _is_whole(rules, cells) else None}


def _confuse(target: Target, truth: NDArray[Any], probabilities: NDArray[Any]) -> dict[str, Any]:
    counts = confusion_matrix(truth, probabilities.argmax(axis=1), labels=range(len(target.labels)))
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MAX_CONFUSED])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    lines = [list(zip(counts[at, shown].tolist(), shares[at, shown].round(2).tolist(), strict=True)) for at in shown]
    return {"names": [target.labels[at] for at in shown], "lines": lines, "partial": len(shown) < len(counts)}


@style.off_screen()
def _draw_calibration(
    target: Target, truth: NDArray[Any], answers: Values, weights: Values, positive: int | None
) -> str:
    if not target.labels:
        pair, what = (answers, truth), target.name
    elif positive is not None:
        pair, what = (answers[:, positive], truth == positive), f"probability of {show_class(target, positive)}"
    else:
        pair, what = (answers.max(axis=1), answers.argmax(axis=1) == truth), "probability of being right"
    return embed(calibration(*pair, what=what, sample_weight=weights))


@style.off_screen()
def _draw_decision_curve(evaluation: Evaluation) -> str | None:
    return None if (curve := evaluation.decision_curve) is None else embed(decision_curve(curve))


def _describe_form(rules: RuleSet, cells: Cells, thresholds: Thresholds | None) -> dict[str, Any]:
    """Return all that the page's script gets."""
    recipe, inputs = write_recipe(rules), []
    for source, column in zip(recipe.sources, recipe.inputs, strict=True):
        timed = column.kind == "date" and bool((cells.columns[column.name] % 1 > 0).any())
        inputs.append(
            {
                "name": column.name,
                "unit": column.unit,
                "kind": "datetime-local" if timed else column.kind,
                "label": column.label,
                "categories": column.names,
                "missing": source.missing,
                "codes": source.codes,
                "limits": None if column.kind == "category" else rules.encoder.limits_of(column.name),
            }
        )
    return {
        "inputs": inputs,
        "steps": [step[:2] for step in recipe.steps],
        "scores": recipe.scores,
        "probabilities": recipe.probabilities,
        "outcomes": [show_outcome(rules, at) for at in range(len(rules.base))],
        "thresholds": thresholds
        and {
            "members": thresholds.members.tolist(),
            "confident": thresholds.confident and min(thresholds.confident, 2),
            "flagging": thresholds.flagging,
            "positive": thresholds.positive,
        },
    }


def _is_whole(rules: RuleSet, cells: Cells) -> bool:
    """Tell whether the rules are the model, and the page may hold all of them."""
    rare = find_rare_categories(rules.encoder, cells, rules.columns, MIN_ROWS)
    named = any(set(part.named_categories) & rare.get(part.column, set()) for part in rules.conditions)
    return bool(rules.agreement is None and rules.columns and not named and not rules.covering_under(MIN_ROWS))
