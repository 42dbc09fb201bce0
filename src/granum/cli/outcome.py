"""What `granum fit` found, and handing it over: on the screen, as a model file and as a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from granum.cli.census import Census
from granum.cli.console import check_outputs, notices, print_json, say
from granum.cli.inspect import summarise_rules
from granum.cli.scoring import Scores
from granum.cli.task import Task
from granum.models.rules import RuleSet
from granum.models.text import fill, paragraphs, show_rules
from granum.report import MIN_ROWS
from granum.storage.endings import check_ending
from granum.storage.model_file import save

LONG = 100  # Conditions.
SHOWN_RULES = 8  # Of a box model's, which may have hundreds.


class FitResult(NamedTuple):
    model: Any
    census: Census
    scores: Scores | None
    task: Task | None  # Its rows, or a sample of them.
    fold_rules: Sequence[RuleSet] = ()
    wrapper: Any = None  # The `Abstaining` around the model,
    promised: dict[str, Any] = {}  # noqa: RUF012  What its thresholds did on held-out rows,
    promises: Sequence[str] = ()  # and that in words.


class OutputOptions(NamedTuple):
    output: Path | None
    report: Path | None
    as_json: bool

    def check(self, *inputs: Path) -> None:
        check_outputs(*inputs, output=self.output, report=self.report)
        check_ending(self.output, "model")

    def parameters(self, estimator: str) -> dict[str, Any]:
        """The report's form must hold the whole model, and may hold no rule of a few rows."""
        return {"min_rule_rows": MIN_ROWS} if self.report and estimator.startswith("FuzzyRule") else {}

    def deliver(self, outcome: FitResult) -> None:
        if self.output:
            save(outcome.wrapper or outcome.model, self.output)
        if self.as_json:
            print_json(_summarise(outcome))
        else:
            print(*_describe(outcome), sep="\n\n", flush=True)
        say(f"Saved the model as {self.output}." if self.output else "To keep this model, add --output model.granum.")
        if self.report:
            _write_report(outcome, self.report)
            say(f"Saved the report as {self.report}.")


def _summarise(outcome: FitResult) -> dict[str, Any]:
    model, scores = outcome.model, outcome.scores
    _, boxes, theta = model.size_
    size = {"n_boxes": boxes, "theta": theta} if boxes else {}
    held_out = scores and {"method": scores.method, **scores.by_contender}
    further = {"abstaining": outcome.promised} if outcome.wrapper else {}
    return {**outcome.census.summarise(), "model": size | summarise_rules(model.rules_), "held_out": held_out} | further


def _describe(outcome: FitResult) -> list[str]:
    model, rules = outcome.model, outcome.model.rules_
    told = [*outcome.census.describe(), *model.summarise()]
    lengthy = rules.decision.picks_a_rule or (rules.agreement and rules.n_conditions > LONG)
    return [
        paragraphs(told),
        show_rules(rules, SHOWN_RULES if lengthy else None, brief=True),
        "\n".join(outcome.scores.describe()) if outcome.scores else "There are too few rows for a held-out score.",
        *("\n".join(fill(text)) for text in outcome.promises),
    ]


def _write_report(outcome: FitResult, path: Path) -> None:
    from granum.report.fit import Findings, write_fit_report

    scores, task, wrapper = outcome.scores, outcome.task, outcome.wrapper
    assert task is not None
    boxes = outcome.model.summarise() if outcome.model.size_.boxes else []
    findings = Findings(
        rules=outcome.model.rules_,
        data=task.data,
        y=task.y,
        told=[
            *outcome.census.describe(discreet=True),
            *boxes,
        ],
        # Other notices can quote a cell.
        left_out=[text for text in notices if " is left out: " in text],
        method=scores.method if scores else "",
        scores=scores.tabulate() if scores else [],
        held_out=scores and (scores.truth, scores.answers),
        fold_rules=outcome.fold_rules,
        thresholds=wrapper and wrapper.thresholds_,
        promises=outcome.promises,
    )
    write_fit_report(findings, path)
