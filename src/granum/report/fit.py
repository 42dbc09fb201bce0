"""The report of `granum fit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.export.recipe import write_recipe
from granum.models.rules import RuleSet
from granum.models.small_cells import find_rare_categories
from granum.models.text import show_class, show_outcome
from granum.models.thresholds import Thresholds
from granum.plots import calibration, style
from granum.report import MIN_ROWS
from granum.report.page import embed, lay_out_rules, write_page
from granum.tables.encoder import Cells, Encoded
from granum.tables.positive import find_positive
from granum.tables.targets import Target

MAX_CONFUSED = 30  # Classes in the matrix.


class Findings(NamedTuple):
    rules: RuleSet
    data: Encoded
    y: NDArray[Any]
    told: Sequence[str]  # What was learned from.
    left_out: Sequence[str]
    method: str
    scores: list[list[str]]
    held_out: tuple[NDArray[Any], NDArray[Any]] | None  # The truth, and the model's answers.
    fold_rules: Sequence[RuleSet]
    thresholds: Thresholds | None
    promises: Sequence[str]


def write_fit_report(findings: Findings, path: Path) -> None:
    rules, target = findings.rules, findings.rules.target
    cells = rules.encoder.read(findings.data, rules.columns)
    kinds: dict[str, list[str]] = {}
    for column in findings.data.encoder.columns:
        kinds.setdefault(column.kind, []).append(column.name)
    held_out = findings.held_out
    write_page(
        "fit.html",
        path,
        title=f"A model of {target.name}",
        findings=findings,
        kinds=kinds,
        listing=lay_out_rules(rules, cells, findings.y if target.labels else None, findings.fold_rules),
        confusion=_confuse(target, *held_out) if held_out and target.labels else None,
        calibration=held_out and _draw_calibration(target, *held_out, findings.thresholds),
        form=_describe_form(rules, cells, findings.thresholds) if _is_whole(rules, cells) else None,
    )


def _confuse(target: Target, truth: NDArray[Any], probabilities: NDArray[Any]) -> dict[str, Any]:
    counts = np.zeros((len(target.labels),) * 2, np.int64)
    np.add.at(counts, (truth, probabilities.argmax(axis=1)), 1)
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
    """All that the page's script gets."""
    recipe, inputs = write_recipe(rules), []
    for column in recipe.inputs:
        values, fences = cells.columns[column.name], rules.encoder.range_limits
        own = None if fences is None or column.kind == "category" else fences[:, rules.encoder.positions[column.name]]
        timed = column.kind == "date" and bool((values % 1 > 0).any())
        inputs.append(
            {
                "name": column.name,
                "unit": column.unit,
                "kind": "datetime-local" if timed else column.kind,
                "categories": column.categories,
                "fences": None if own is None or not np.isfinite(own).all() else own.tolist(),
            }
        )
    return {
        "inputs": inputs,
        "gaps": rules.encoder.missing,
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
    """Whether the rules are the model, and the page may hold all of them."""
    rare = find_rare_categories(rules.encoder, cells, rules.columns, MIN_ROWS)
    named = any(set(part.named_categories) & rare.get(part.column, set()) for part in rules.conditions)
    return bool(rules.agreement is None and rules.columns and not named and not rules.covering_under(MIN_ROWS))
