"""The options that commands share."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from granum.cli.console import reporting
from granum.messages import InputError, quote
from granum.tables.source import Source

Data = Annotated[
    Path,
    Argument(metavar="DATA", help="A table: CSV, xlsx, Parquet, JSON, SPSS, Stata, SAS or ARFF; - for standard input."),
]
Model = Annotated[
    Path, Argument(metavar="MODEL", help="A file saved by 'granum fit --output', or printed rules in a .txt file.")
]
ModelOutput = Annotated[Path | None, Option("--output", "-o", metavar="MODEL", help="Save the model here.")]
TableOutput = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write here: CSV, or by its ending TSV, Parquet or JSON."),
]
Report = Annotated[Path | None, Option(metavar="HTML", help="Also write a report: one page that works offline.")]
Target = Annotated[str, Option("--target", "-t", metavar="COL", help="The column to predict.")]
Kind = Annotated[str | None, Option("--task", metavar="KIND", help="Take the target as 'classes' or 'numbers'.")]
Group = Annotated[
    str | None, Option("--group", metavar="COL", help="Rows of one patient or customer. By default it is looked for.")
]
NoGroup = Annotated[bool, Option("--no-group", help="Take every row as independent of the others.")]
Time = Annotated[str | None, Option("--time", metavar="COL", help="Train on the past, and test on what follows.")]
Weight = Annotated[str | None, Option("--weight", metavar="COL", help="Weigh the rows by this column.")]
By = Annotated[str | None, Option("--by", metavar="COL", help="Also score within each value of this column.")]
Positive = Annotated[
    str | None, Option("--positive", metavar="CLASS", help="The class to find, unless it is plain, as of yes and no.")
]
Save = Annotated[Path | None, Option("--save", metavar="MODEL", help="Also save the model, for 'granum predict'.")]
Drop = Annotated[list[str] | None, Option("--drop", metavar="COL", help="Leave a column out. Repeatable.")]
Types = Annotated[
    list[str] | None,
    Option(
        "--type",
        "--levels",
        metavar="COL=TYPE",
        help="Read a column as a number, date, time or category, or order it: pain=none,mild,severe. Repeatable.",
    ),
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A parameter of the model. Repeatable.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster. DATA must be Parquet.")]
Json = Annotated[bool, Option("--json", help="Give the result as JSON.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether a row names the columns.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")]
DayFirst = Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")]
MissingMarks = Annotated[
    list[str] | None,
    Option("--missing", metavar="TEXT", help="A cell that means 'no value', or COL=TEXT for one column. Repeatable."),
]
YearFirst = Annotated[bool | None, Option("--year-first", help="Read 24-01-15 as a day of 2024.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text's encoding, such as cp1250.")]
SkipRows = Annotated[str | None, Option(metavar="N", help="Skip so many lines at the top, or lines such as 2-3.")]
READING = {
    "header": Header,
    "skip_rows": SkipRows,
    "sheet": Sheet,
    "encoding": Encoding,
    "decimal": Decimal,
    "day_first": DayFirst,
    "year_first": YearFirst,
    "missing": MissingMarks,
}


def _parse_skipped(text: str | None) -> int | range | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", text)):
        raise InputError(f"--skip-rows takes a number of lines, or lines such as 2-3, unlike {quote(text)}.")
    return range(int(found[1]), int(found[2]) + 1) if found[2] else int(found[1])


def choose_group(group: str | None, no_group: bool) -> str | bool | None:
    if group and no_group:
        raise InputError("Give --group or --no-group, not both.")
    return False if no_group else group


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Report bad input, and turn a parameter `source` into the argument DATA and the options for reading it."""

    @wraps(function)
    def run(**given: Any) -> None:
        with reporting():
            if "source" in given:
                given["skip_rows"] = _parse_skipped(given["skip_rows"])
                given["source"] = Source(given["source"], **{name: given.pop(name) for name in READING})
            function(**given)

    parameters = dict(inspect.signature(function).parameters)
    if "source" in parameters:
        parameters["source"] = parameters["source"].replace(annotation=Data)
        for name, kind in READING.items():
            parameters[name] = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
    run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return run
