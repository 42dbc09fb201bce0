"""`granum fit` and `granum compare`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from granum.cli.console import check_outputs, print_json, progress, say
from granum.cli.inspect import summarise_rules
from granum.cli.settings import ModelOptions, make_model
from granum.evaluation.abstention import Abstaining, set_thresholds
from granum.evaluation.result import Evaluation
from granum.evaluation.task import Task, TaskOptions, find_class, set_task
from granum.evaluation.validation import compare, cross_validate, fit_model
from granum.messages import InputError
from granum.models.small_cells import MIN_ROWS
from granum.models.text import paragraphs, show_rules
from granum.registry import estimator_class, find_model
from granum.storage.atomic import replacing
from granum.storage.endings import check_ending
from granum.storage.model_file import load, save
from granum.tables.source import Source

MANY_CONDITIONS, SHOWN_RULES = 100, 8  # Of rules that only approximate a model, which may have hundreds.
COMPARED = {
    "classes": ["rules", "boxes", "random-hyperboxes", "neuro-fuzzy", "bipolar"],
    "numbers": ["rules", "neuro-fuzzy"],
}
KEY = "Conditions are those of all rules, a box's two bounds on each column, or splits. Seconds are for one fold."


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

    def deliver(self, result: Any) -> None:
        """Save and show an `Evaluation` or an `Update`."""
        model, rules = result.model, result.model.rules_
        if self.output:
            save(model, self.output)
        if self.as_json:
            size = {"n_boxes": model.size_.boxes, "theta": model.size_.theta} if model.size_.boxes else {}
            found = {"model": size | summarise_rules(rules), "held_out": result.to_dict()}
            promised = {"abstaining": result.promise.shares} if isinstance(model, Abstaining) else {}
            print_json(result.summary.to_dict() | found | promised)
        else:
            lengthy = rules.decision.picks_a_rule or (rules.agreement and rules.n_conditions > MANY_CONDITIONS)
            told = paragraphs([*result.summary.describe(), *model.summarise()])
            print(told, show_rules(rules, SHOWN_RULES if lengthy else None, brief=True), result, sep="\n\n", flush=True)
        say(f"Saved the model as {self.output}." if self.output else "To keep this model, add --output model.granum.")
        if self.report:
            result.to_html(self.report)
            say(f"Saved the report as {self.report}.")


def run_fit(
    source: Source,
    wanted: TaskOptions,
    options: ModelOptions,
    promise: dict[str, Any],
    outputs: OutputOptions,
    scheduler: str | None,
) -> None:
    """`promise` holds the given parameters of `Abstaining`."""
    outputs.check(source.path)
    _check_promise(promise)
    classifier, parameters = find_model(options.model, "classifier"), options.parameters()
    wrapper = Abstaining(**promise)

    def model_for(task: Task) -> Any:
        if "pos_label" in promise and not task.target.is_numeric:
            wrapper.set_params(pos_label=find_class(promise["pos_label"], task.target))
        if promise:  # Refuse before the long work.
            wrapper.promise_for(task.labels)
        marker = {"unlabelled": np.nan} if len(task.whole) > len(task.labelled) else {}
        name = find_model(options.model, task.role)
        return make_model(name, marker | outputs.parameters(name) | parameters, task.target)

    evaluation: Evaluation | None = None
    with progress("Learning"):
        if scheduler:
            from granum.distributed.evaluating import fit_on_cluster

            evaluation = fit_on_cluster(model_for, scheduler, source, wanted)
        elif estimator_class(classifier).learns_in_batches:
            from granum.evaluation.batches import fit_in_batches

            evaluation = fit_in_batches(model_for, source, wanted)
    if evaluation is None:
        task = set_task(source.open(wanted.names), wanted, estimator_class(classifier).uses_unlabelled_rows)
        evaluation = fit_and_test(model_for(task), task, bool(outputs.report or promise), bool(outputs.report))
    if promise:
        evaluation = set_thresholds(wrapper.set_params(estimator=clone(evaluation.model)), evaluation)
    outputs.deliver(evaluation)


def fit_and_test(model: Any, task: Task, every_fold: bool, keep_rules: bool) -> Evaluation:
    with progress("Learning"):
        fit_model(model, task)
    with progress("Testing"):
        return cross_validate(model, task, every_fold, keep_rules)


def run_update(path: Path, source: Source, target: str | None, outputs: OutputOptions) -> None:
    from granum.evaluation.batches import update_model

    outputs = outputs._replace(output=outputs.output or path)
    outputs.check(source.path)
    if not (model := load(path)).learns_in_batches:
        raise InputError(f"{path.name} holds a {type(model).__name__}, which cannot go on learning. Fit it anew.")
    with progress("Learning"):
        update = update_model(model, source, target)
    outputs.deliver(update)


def run_compare(source: Source, wanted: TaskOptions, names: list[str], picture: Path | None, as_json: bool) -> None:
    check_outputs(source.path, picture=picture)
    if picture and picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("--picture ends in .png, .svg or .pdf.")
    task = set_task(source.open(wanted.names), wanted)
    models = {name: make_model(find_model(name, task.role), {}, None) for name in names or COMPARED[task.target.kind]}
    with progress("Testing"):
        evaluation = compare(models, task)
    if as_json:
        print_json({**task.summary.to_dict(), "held_out": evaluation.to_dict()})
    else:
        print(paragraphs(task.summary.describe()), evaluation, paragraphs([KEY]), sep="\n\n")
    if picture:
        _draw(evaluation, "r2" if task.target.is_numeric else "accuracy", picture)


def _check_promise(promise: dict[str, Any]) -> None:
    for name in ("max_error", "sensitivity", "coverage"):
        if not 0 < (share := promise.get(name, 0.5)) < 1:
            raise InputError(
                f"--{name.replace('_', '-')} is a share between 0 and 1, such as 0.05 or 0.9; not {share:g}."
            )
    if "pos_label" in promise and "sensitivity" not in promise:
        raise InputError("--positive names the class for --sensitivity, which is not given.")


def _draw(evaluation: Evaluation, metric: str, path: Path) -> None:
    from granum.evaluation.scores import heading
    from granum.plots import accuracy_against_size, style

    scores = evaluation.by_model
    points = {name.replace("_", " "): (scores[name]["conditions"], scores[name][metric]) for name in evaluation.costs}
    with style.off_screen(), replacing(path) as file:
        ax = accuracy_against_size(points, score=f"held-out {heading(metric)}")
        file.write(style.render(ax.figure, path.suffix.lower()[1:]))
    say(f"Saved {path}.")
