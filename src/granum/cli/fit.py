"""`granum fit`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from granum.cli.console import check_outputs, print_json, progress, say
from granum.cli.settings import ModelOptions, make_model
from granum.evaluation.abstention import Abstaining, set_thresholds
from granum.evaluation.dataset_summary import DatasetSummary
from granum.evaluation.evaluating import assess, check_holding_out
from granum.evaluation.result import Evaluation
from granum.evaluation.setting import set_task, set_test
from granum.evaluation.task import Task, TaskOptions, find_class
from granum.evaluation.validation import fit_model
from granum.messages import InputError
from granum.models.text import paragraphs, show_rules
from granum.registry import estimator_class, find_model
from granum.storage.endings import check_ending
from granum.tables.source import Source

MANY_CONDITIONS, SHOWN_RULES = 100, 8  # Of rules that only approximate a model, which may have hundreds.


class OutputOptions(NamedTuple):
    output: Path | None
    report: Path | None
    as_json: bool

    def check(self, *inputs: Path) -> None:
        check_outputs(*inputs, output=self.output, report=self.report)
        check_ending(self.output, "model")

    def show_model(self, model: Any, summary: DatasetSummary) -> None:
        """Print the rules as soon as they are known. JSON waits for the scores."""
        if not self.as_json:
            rules, told = model.rules_, paragraphs([*summary.describe(), *model.summarise()])
            lengthy = rules.decision.picks_a_rule or (rules.agreement and rules.n_conditions > MANY_CONDITIONS)
            print(
                told,
                show_rules(rules, SHOWN_RULES if lengthy else None, brief=True),
                "",
                sep="\n\n",
                end="",
                flush=True,
            )

    def deliver(self, result: Any) -> None:
        """Save the model of an `Evaluation` or an `Update`, and show its scores."""
        from granum.cli.inspect import summarise_rules  # The rules are printed without waiting for these.
        from granum.storage.model_file import save

        model = result.model
        if self.output:
            save(model, self.output)
        if self.as_json:
            size = {"n_boxes": model.size_.boxes, "theta": model.size_.theta} if model.size_.boxes else {}
            print_json(result.summary.to_dict() | {"model": size | summarise_rules(model.rules_)} | result.to_dict())
        else:
            print(result, flush=True)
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
    test_path: Path | None = None,
) -> None:
    """`promise` holds the given parameters of `Abstaining`."""
    outputs.check(source.path, *filter(None, [test_path, options.start]))
    _check_promise(promise)
    classifier, parameters = find_model(options.model, "classifier"), options.parameters()
    wrapper = Abstaining(**promise) if promise else None
    needs_whole = bool(wanted.time or wanted.weight or wanted.by or test_path)
    if scheduler and needs_whole:
        raise InputError(
            "--time, --test, --weight and --by need the table in memory, so they cannot go with --scheduler."
        )

    def model_for(task: Task) -> Any:
        marker = {"unlabelled": np.nan} if (task.strata < 0).any() else {}
        name = find_model(options.model, task.role)
        model = make_model(name, marker | options.guidance(name, task) | parameters, task.target)
        if wrapper:  # Refuse before the long work.
            positive = None if wanted.positive is None else find_class(wanted.positive, task.target)
            wrapper.set_params(estimator=clone(model), pos_label=positive).promise_for(task.labels)
        return model

    evaluation: Evaluation | None = None
    with progress("Learning"):
        if scheduler:
            from granum.distributed.evaluating import fit_on_cluster

            evaluation = fit_on_cluster(model_for, scheduler, source, wanted)
        elif estimator_class(classifier).learns_in_batches and not needs_whole:
            from granum.evaluation.batches import fit_in_batches

            evaluation = fit_in_batches(model_for, source, wanted)
    if evaluation is not None:
        outputs.show_model(evaluation.model, evaluation.summary)
        outputs.deliver(set_thresholds(wrapper, evaluation) if wrapper else evaluation)
        return
    learned = wanted._replace(by=None) if test_path else wanted
    task, test = set_task(source.open(wanted.names), learned, estimator_class(classifier).uses_unlabelled_rows), None
    if test_path:
        table = source._replace(path=test_path).open([*task.schema.columns, *wanted.names])
        test = set_test(table, task.schema, wanted, task)
    fit_and_test(model_for(task), task, outputs, wrapper, test)


def fit_and_test(
    model: Any, task: Task, outputs: OutputOptions, wrapper: Abstaining | None = None, test: Task | None = None
) -> None:
    check_holding_out(task, test)
    with progress("Learning"):
        fit_model(model, task)
    outputs.show_model(model, task.summary)
    with progress("Testing"):
        evaluation = assess(model, task, wrapper, test, None, extract_rules=bool(outputs.report))
    outputs.deliver(evaluation)


def run_update(path: Path, source: Source, target: str | None, outputs: OutputOptions) -> None:
    from granum.evaluation.batches import update_model
    from granum.storage.model_file import load

    outputs = outputs._replace(output=outputs.output or path)
    outputs.check(source.path)
    if not (model := load(path)).learns_in_batches:
        raise InputError(f"{path.name} holds a {type(model).__name__}, which cannot go on learning. Fit it anew.")
    with progress("Learning"):
        update = update_model(model, source, target)
    outputs.show_model(update.model, update.summary)
    outputs.deliver(update)


def _check_promise(promise: dict[str, Any]) -> None:
    for name in ("max_error", "sensitivity", "coverage"):
        if not 0 < (share := promise.get(name, 0.5)) < 1:
            raise InputError(
                f"--{name.replace('_', '-')} is a share between 0 and 1, such as 0.05 or 0.9; not {share:g}."
            )
