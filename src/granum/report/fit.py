"""The report of `granum fit`."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from granum.evaluation.result import THIS_MODEL, Evaluation
from granum.export.recipe import write_recipe
from granum.messages import ColumnLeftOut
from granum.models.rules import RuleSet
from granum.models.small_cells import MIN_ROWS, find_rare_categories
from granum.models.text import show_class, show_outcome
from granum.models.thresholds import Thresholds
from granum.plots import calibration, style
from granum.report.page import embed, lay_out_rules, write_page
from granum.tables.encoder import Cells
from granum.tables.positive import find_positive
from granum.tables.targets import Target

MAX_CONFUSED = 30  # Classes in the matrix.


def write_fit_report(evaluation: Evaluation, path: str | PathLike[str]) -> None:
    model, task = evaluation.model, evaluation.task
    rules, target = model.require_rules(), task.target
    cells = rules.encoder.read(task.whole.take(task.labelled), rules.columns)
    thresholds = evaluation.promise.thresholds if evaluation.promise else None
    kinds: dict[str, list[str]] = {}
    for column in task.whole.encoder.columns:
        kinds.setdefault(column.kind, []).append(column.name)
    held_out = (evaluation.truth, evaluation.answers[THIS_MODEL]) if evaluation.splits else None
    write_page(
        "fit.html",
        Path(path),
        title=f"A model of {target.name}",
        evaluation=evaluation,
        told=[*evaluation.summary.describe(discreet=True), *(model.summarise() if model.size_.boxes else [])],
        left_out=[str(found) for found in task.notices if isinstance(found, ColumnLeftOut)],  # Others quote cells.
        kinds=kinds,
        listing=lay_out_rules(rules, cells, task.y if target.labels else None, evaluation.fold_rules),
        confusion=_confuse(target, *held_out) if held_out and target.labels else None,
        calibration=held_out and _draw_calibration(target, *held_out, thresholds),
        form=_describe_form(rules, cells, thresholds) if _is_whole(rules, cells) else None,
    )


def _confuse(target: Target, truth: NDArray[Any], probabilities: NDArray[Any]) -> dict[str, Any]:
    counts = confusion_matrix(truth, probabilities.argmax(axis=1), labels=range(len(target.labels)))
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MAX_CONFUSED])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    lines = [list(zip(counts[at, shown].tolist(), shares[at, shown].round(2).tolist(), strict=True)) for at in shown]
    return {"names": [target.labels[at] for at in shown], "lines": lines, "partial": len(shown) < len(counts)}


@style.off_screen()
def _draw_calibration(target: Target, truth: NDArray[Any], answers: NDArray[Any], thresholds: Thresholds | None) -> str:
    if not target.labels:
        return embed(calibration(answers, truth, what=target.name))
    if len(target.labels) == 2:
        positive = thresholds.positive if thresholds else find_positive(target, truth)
        what = f"probability of {show_class(target, positive)}"
        return embed(calibration(answers[:, positive], truth == positive, what=what))
    return embed(calibration(answers.max(axis=1), answers.argmax(axis=1) == truth, what="probability of being right"))


def _describe_form(rules: RuleSet, cells: Cells, thresholds: Thresholds | None) -> dict[str, Any]:
    """Return all that the page's script gets."""
    recipe, inputs = write_recipe(rules), []
    for column in recipe.inputs:
        timed = column.kind == "date" and bool((cells.columns[column.name] % 1 > 0).any())
        inputs.append(
            {
                "name": column.name,
                "unit": column.unit,
                "kind": "datetime-local" if timed else column.kind,
                "categories": column.categories,
                "limits": None if column.kind == "category" else rules.encoder.limits_of(column.name),
            }
        )
    return {
        "inputs": inputs,
        "missing": rules.encoder.missing,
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
