"""`granum demo`."""

from importlib.resources import as_file, files

import polars as pl
from sklearn.datasets import load_breast_cancer

from granum.cli.console import say
from granum.cli.fit import OutputOptions, fit_and_test
from granum.cli.settings import ModelOptions, make_model
from granum.evaluation.setting import set_task
from granum.evaluation.task import TaskOptions
from granum.messages import InputError, quote
from granum.models.interface import as_series
from granum.models.text import align
from granum.tables.source import Source
from granum.tables.table import as_table

ILPD = (
    "Indian Liver Patient Dataset, by Ramana, Babu and Venkateswarlu (UCI, CC BY 4.0). Always answering 'patient' "
    "scores 71.4%. Ages over 89 are written as 90, 13 rows repeat another, and three have direct above total "
    "bilirubin. The source states no units; the values fit mg/dL (bilirubin), U/L (enzymes) and g/dL (proteins)."
)
INVENTED = {
    "age": [34, 55, 61, 70],
    "AST": [22, 80, 48, 31],
    "ALT": [25, 64, 60, 28],
    "platelets": [265, 100, 170, 230],
}


def run_demo(topic: str, outputs: OutputOptions) -> None:
    outputs.check()
    if topic.lower() not in ("tumours", "liver"):
        raise InputError(f"There is no demo {quote(topic)}. Try 'granum demo' or 'granum demo liver'.")
    (_show_liver if topic.lower() == "liver" else _show_tumours)(outputs)


def _show_liver(outputs: OutputOptions) -> None:
    from granum.cli.liver import Files, Laboratory, study_table
    from granum.liver.panel import score_patients

    with as_file(files("granum.liver") / "indian_liver_patients.csv") as path:
        table = Source(path).open([])
    invented = pl.DataFrame(INVENTED)
    scores = score_patients(as_table(invented), {}, None, 40).columns
    shown = {
        "APRI": scores["apri"],
        "WHO 2024, fibrosis": scores["apri_who_2024_significant_fibrosis"],
        "FIB-4": scores["fib4"],
        "fatty liver": scores["fib4_fatty_liver_advanced_fibrosis"],
    }
    lines = invented.with_columns(as_series(shown)).with_columns(pl.col(pl.Float64).round(2))
    further = [
        "The table has no platelets, so here are both scores for INVENTED patients:",
        *align([lines.columns, *(list(map(str, row)) for row in lines.rows())], 2),
    ]
    options, kept = ModelOptions("liver-cds"), Files(None, outputs.output, outputs.report, False)
    study_table(
        table, Laboratory({}, None, 40), "diagnosis", ["patient"], options, kept, outputs.as_json, [ILPD], further
    )
    say("On your own table: granum liver labs.csv --output scores.csv")


def _show_tumours(outputs: OutputOptions) -> None:
    say("Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian.")
    tumours = load_breast_cancer()
    frame = pl.DataFrame(tumours.data, schema=tumours.feature_names.tolist())
    table = as_table(frame.with_columns(diagnosis=tumours.target_names[tumours.target]))
    model = make_model("FuzzyRuleClassifier", {}, None)
    fit_and_test(model, set_task(table, TaskOptions("diagnosis")), outputs)
    say("On your own table: granum fit table.csv --target COLUMN --output model.granum")
