"""The commands. Each imports its work when it runs, so that `--help` is instant."""

import atexit
import gc
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import granum
from granum.cli.options import (
    By,
    Drop,
    Group,
    Json,
    Kind,
    Model,
    ModelOutput,
    NoGroup,
    Positive,
    Report,
    Save,
    Scheduler,
    Settings,
    TableOutput,
    Target,
    Time,
    Types,
    Weight,
    as_command,
    choose_group,
)
from granum.cli.settings import ModelOptions
from granum.messages import InputError
from granum.registry import list_models
from granum.tables.source import Source

GC_THRESHOLD = 200_000  # With Python's 700, collecting takes a fifth of the time of the imports.

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"granum {granum.__version__}")
        raise typer.Exit


@app.callback()
def granum_command(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Learn models that people can read from tables as they really are."""


@app.command()
@as_command
def demo(
    topic: Annotated[str, Argument(metavar="[liver]", show_default=False)] = "tumours",
    output: ModelOutput = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Learn rules from a built-in table of breast tumours, or of liver patients."""
    from granum.cli.demo import run_demo
    from granum.cli.fit import OutputOptions

    run_demo(topic, OutputOptions(output, report, json))


@app.command()
@as_command
def describe(
    source: Source,
    target: Annotated[str | None, Option("--target", "-t", metavar="COL", help="Also look for leaks of this.")] = None,
    drop: Drop = None,
    types: Types = None,
    json: Json = False,
) -> None:
    """Show how a table is read: each column's type and values, and every decision."""
    from granum.cli.inspect import run_describe

    run_describe(source, target, ModelOptions("", None, drop, types).column_types(), json)


@app.command()
@as_command
def fit(
    source: Source,
    target: Annotated[str | None, Option("--target", "-t", metavar="COL", help="The column to predict.")] = None,
    output: ModelOutput = None,
    report: Report = None,
    task: Kind = None,
    drop: Drop = None,
    types: Types = None,
    model: Annotated[str, Option(metavar="NAME", help=f"One of: {list_models('classifier')}.")] = "rules",
    settings: Settings = None,
    increasing: Annotated[
        list[str] | None,
        Option(metavar="COL", help="This column may only raise the number, or the positive class. Repeatable."),
    ] = None,
    decreasing: Annotated[
        list[str] | None, Option(metavar="COL", help="And this may only lower it. Repeatable.")
    ] = None,
    start: Annotated[
        Path | None,
        Option(
            metavar="RULES", help="Keep these rules' conditions and add to them, or with max_conditions=0 add none."
        ),
    ] = None,
    group: Group = None,
    no_group: NoGroup = False,
    time: Time = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Learn from all of DATA, and test on this table.")] = None,
    weight: Weight = None,
    by: By = None,
    max_error: Annotated[
        float | None,
        Option(metavar="SHARE", help="Abstain on the least certain rows, so that the rest meet this error."),
    ] = None,
    sensitivity: Annotated[float | None, Option(metavar="SHARE", help="Screen: find this share of one class.")] = None,
    positive: Positive = None,
    coverage: Annotated[
        float | None, Option(metavar="SHARE", help="Give sets of classes that hold the truth this often.")
    ] = None,
    per_class: Annotated[bool, Option("--per-class", help="Meet that coverage within each class.")] = False,
    update: Annotated[
        Path | None, Option(metavar="MODEL", help="Let this saved model go on learning, in place unless --output.")
    ] = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Learn a model, and score it on rows that it has not seen."""
    from granum.cli.fit import OutputOptions, run_fit, run_update
    from granum.evaluation.task import TaskOptions

    shares = {"max_error": max_error, "sensitivity": sensitivity, "coverage": coverage}
    given = shares | {"per_class": per_class or None}
    promise = {name: value for name, value in given.items() if value is not None}
    options = ModelOptions(model, settings, drop, types, increasing=increasing, decreasing=decreasing, start=start)
    outputs = OutputOptions(output, report, json)
    roles = choose_group(group, no_group), time, weight, by, positive
    if update:
        if options != ModelOptions("rules") or any([task, scheduler, report, promise, test, no_group, *roles]):
            raise InputError("--update keeps the model's own columns and settings, so it takes no option for those.")
        run_update(update, source, target, outputs)
    elif target is None:
        raise InputError("Name the column to predict with --target.")
    else:
        wanted = TaskOptions(target, task, options.column_types(), *roles)
        run_fit(source, wanted, options, promise, outputs, scheduler, test)


@app.command()
@as_command
def evaluate(
    model: Model,
    source: Source,
    target: Annotated[
        str | None, Option("--target", "-t", metavar="COL", help="By default the column that the model names.")
    ] = None,
    report: Report = None,
    group: Group = None,
    no_group: NoGroup = False,
    weight: Weight = None,
    by: By = None,
    positive: Positive = None,
    json: Json = False,
) -> None:
    """Score a saved model, or edited rules, on a table that it has not learned."""
    from granum.cli.evaluating import run_evaluate
    from granum.evaluation.task import TaskOptions

    wanted = TaskOptions(target or "", None, {}, choose_group(group, no_group), None, weight, by, positive)
    run_evaluate(model, source, wanted, report, json)


@app.command()
@as_command
def predict(
    model: Model,
    source: Source,
    output: TableOutput = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Write a table as CSV, with predictions and probabilities added."""
    from granum.cli.predict import run_predict

    run_predict(model, source, output, json, scheduler)


@app.command()
@as_command
def explain(
    model: Model,
    source: Source,
    row: Annotated[int, Option(metavar="N", help="The row, where 1 is the first under the header.")],
    json: Json = False,
) -> None:
    """Show why one row gets its prediction."""
    from granum.cli.inspect import run_explain

    run_explain(model, source, row, json)


@app.command()
@as_command
def effects(model: Model, source: Source, json: Json = False) -> None:
    """Show each column's net effect on the rules' score, for the rows of a table."""
    from granum.cli.inspect import run_effects

    run_effects(model, source, json)


@app.command()
@as_command
def rules(model: Model, json: Json = False) -> None:
    """Print a saved model's rules."""
    from granum.cli.inspect import run_rules

    run_rules(model, json)


@app.command()
@as_command
def refit(
    model: Model,
    source: Source,
    target: Annotated[
        str | None, Option("--target", "-t", metavar="COL", help="By default the column that the rules name.")
    ] = None,
    output: ModelOutput = None,
    json: Json = False,
) -> None:
    """Give edited rules the points that suit a table."""
    from granum.cli.editing import run_refit

    run_refit(model, source, target, output, json)


@app.command()
@as_command
def export(
    model: Model,
    to: Annotated[str, Option(metavar="FORM", help="sql, python or onnx.")],
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write here.")] = None,
    table: Annotated[str, Option(metavar="NAME", help="The table that the query reads.")] = "data",
    schema: Annotated[str | None, Option(metavar="NAME", help="That table's schema.")] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Select this column, and not all of the table's. Repeatable.")
    ] = None,
) -> None:
    """Write a model's rules as a SQL query, a Python function or ONNX."""
    from granum.cli.editing import run_export

    run_export(model, to, output, [schema, table] if schema else [table], keep)


@app.command()
@as_command
def compare(
    source: Source,
    target: Target,
    models: Annotated[
        list[str] | None, Option("--model", metavar="NAME", help="Compare these, not the usual ones. Repeatable.")
    ] = None,
    sizes: Annotated[bool, Option("--sizes", help="Compare rules of 1 to 36 conditions.")] = False,
    picture: Annotated[Path | None, Option(metavar="PNG", help="Also draw the score against size.")] = None,
    group: Group = None,
    no_group: NoGroup = False,
    time: Time = None,
    weight: Weight = None,
    task: Kind = None,
    drop: Drop = None,
    types: Types = None,
    json: Json = False,
) -> None:
    """Score the families side by side, with a tree, boosting and a linear model."""
    from granum.cli.evaluating import run_compare
    from granum.evaluation.task import TaskOptions

    column_types = ModelOptions("", None, drop, types).column_types()
    wanted = TaskOptions(target, task, column_types, choose_group(group, no_group), time, weight)
    run_compare(source, wanted, models or [], sizes, picture, json)


@app.command()
@as_command
def label(
    source: Source,
    target: Annotated[str, Option("--target", "-t", metavar="COL", help="The column of labels, with empty cells.")],
    output: TableOutput = None,
    save: Save = None,
    drop: Drop = None,
    types: Types = None,
    group: Group = None,
    no_group: NoGroup = False,
    json: Json = False,
) -> None:
    """Fill the empty cells of a label column.

    Also gives each a confidence, and lists the rows most worth labelling next.
    """
    from granum.cli.grouping import run_label

    options = ModelOptions("spreading", None, drop, types, choose_group(group, no_group))
    run_label(source, target, options, output, save, json)


@app.command()
@as_command
def cluster(
    source: Source,
    clusters: Annotated[int | None, Option(metavar="N", min=1, help="How many. By default granum suggests it.")] = None,
    output: TableOutput = None,
    save: Save = None,
    drop: Drop = None,
    types: Types = None,
    model: Annotated[str, Option(metavar="NAME", help=f"One of: {list_models('clusterer')}.")] = "boxes",
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Find clusters, and describe them by short rules."""
    from granum.cli.grouping import run_cluster

    run_cluster(source, clusters, ModelOptions(model, settings, drop, types), output, save, json)


@app.command("map")
@as_command
def map_command(
    source: Source,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COL", help="Classes that colour the rows. The map does not see them."),
    ] = None,
    shape: Annotated[str | None, Option(metavar="ROWSxCOLS", help="By default it suits the number of rows.")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The table, or its folder. The pictures go beside it."),
    ] = None,
    save: Save = None,
    drop: Drop = None,
    types: Types = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Lay the rows out on a fuzzy map, and draw it."""
    from granum.cli.mapping import run_map

    run_map(source, target, shape, ModelOptions("fuzzy-som", settings, drop, types), output, save, json)


@app.command()
@as_command
def liver(
    source: Source,
    age: Annotated[str | None, Option(metavar="COL", help="The column of ages, if its name is unusual.")] = None,
    ast: Annotated[str | None, Option(metavar="COL", help="Likewise.")] = None,
    alt: Annotated[str | None, Option(metavar="COL", help="Likewise.")] = None,
    platelets: Annotated[str | None, Option(metavar="COL", help="Likewise.")] = None,
    platelet_unit: Annotated[str | None, Option(metavar="UNIT", help="10^9/L, 10^4/uL, lakh/uL or /uL.")] = None,
    enzyme_unit: Annotated[str | None, Option(metavar="UNIT", help="Of AST and ALT: U/L, ukat/L or nkat/L.")] = None,
    uln: Annotated[float, Option(metavar="U/L", help="The laboratory's upper limit of normal for AST.")] = 40,
    output: TableOutput = None,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COL", help="A diagnosis to learn rules for, and to score against."),
    ] = None,
    positive: Annotated[list[str] | None, Option(metavar="CLASS", help="A class that is ill. Repeatable.")] = None,
    save: Save = None,
    report: Report = None,
    patients: Annotated[bool, Option("--patients", help="Put a line for each patient in the report.")] = False,
    group: Group = None,
    no_group: NoGroup = False,
    drop: Drop = None,
    types: Types = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Work out APRI and FIB-4 and, with --target, learn rules. A screening aid, not a diagnosis."""
    from granum.cli.liver import Files, Laboratory, run_liver

    laboratory = Laboratory(
        {"age": age, "AST": ast, "ALT": alt, "platelets": platelets}, platelet_unit, uln, enzyme_unit
    )
    options = ModelOptions("liver-cds", settings, drop, types, choose_group(group, no_group))
    run_liver(source, laboratory, target, positive or [], options, Files(output, save, report, patients), json)


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # Python need not search the libraries for cycles as it ends.
    app(prog_name="granum")
