"""`granum evaluate` and `granum compare`."""

from pathlib import Path

from granum.cli.console import check_outputs, print_json, progress, say
from granum.cli.settings import make_model
from granum.evaluation.evaluating import SIZES, at_sizes, evaluate_fitted
from granum.evaluation.result import Evaluation
from granum.evaluation.setting import set_task, set_test
from granum.evaluation.task import TaskOptions
from granum.evaluation.text import heading
from granum.evaluation.validation import compare_models
from granum.messages import InputError
from granum.models.text import paragraphs
from granum.registry import find_model
from granum.storage.atomic import replacing
from granum.storage.model_file import load
from granum.tables.source import Source

COMPARED = {
    "classes": ["rules", "boxes", "random-hyperboxes", "neuro-fuzzy", "bipolar"],
    "numbers": ["rules", "neuro-fuzzy"],
}
KEY = "Conditions are those of all rules, a box's bounds, splits or coefficients. Seconds are for one fold."


def run_evaluate(path: Path, source: Source, wanted: TaskOptions, report: Path | None, as_json: bool) -> None:
    check_outputs(path, source.path, report=report)
    schema = (model := load(path)).schema_
    wanted = wanted._replace(target=wanted.target or schema.target.name)
    evaluation = evaluate_fitted(model, set_test(source.open([*schema.columns, *wanted.names]), schema, wanted))
    _show(evaluation, as_json)
    if report:
        evaluation.to_html(report)
        say(f"Saved the report as {report}.")


def run_compare(
    source: Source, wanted: TaskOptions, names: list[str], sizes: bool, picture: Path | None, as_json: bool
) -> None:
    check_outputs(source.path, picture=picture)
    if picture and picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("--picture ends in .png, .svg or .pdf.")
    task = set_task(source.open(wanted.names), wanted)
    names = names or ([] if sizes else COMPARED[task.target.kind])
    models = at_sizes(make_model(find_model("rules", task.role), {}, None), SIZES) if sizes else {}
    models |= {name: make_model(find_model(name, task.role), {}, None) for name in names}
    with progress("Testing"):
        evaluation = compare_models(models, task)
    _show(evaluation, as_json, KEY)
    if picture:
        _draw(evaluation, evaluation.deciding_metric if sizes or task.target.is_numeric else "accuracy", picture)


def _show(evaluation: Evaluation, as_json: bool, *notes: str) -> None:
    if as_json:
        print_json(evaluation.summary.to_dict() | evaluation.to_dict())
    else:
        print(
            *filter(None, [paragraphs(evaluation.summary.describe()), str(evaluation), paragraphs(notes)]), sep="\n\n"
        )


def _draw(evaluation: Evaluation, metric: str, path: Path) -> None:
    from granum.plots import accuracy_against_size, style

    lines: dict[str, list[tuple[float, float]]] = {}
    for name, costs in evaluation.costs.items():
        line = lines.setdefault("rules" if name in evaluation.sizes else heading(name), [])
        line.append((costs["conditions"], evaluation.estimates[name][metric].value))
    with style.off_screen(), replacing(path) as file:
        ax = accuracy_against_size(lines, score=f"held-out {heading(metric)}")
        file.write(style.render(ax.figure, path.suffix.lower()[1:]))
    say(f"Saved {path}.")
