"""`granum demo`."""

from pathlib import Path

import polars as pl
from sklearn.datasets import load_breast_cancer

from granum.cli.console import check_output, say
from granum.cli.fit import fit_and_report
from granum.cli.settings import make_model
from granum.cli.task import set_task
from granum.tables.table import as_table


def run_demo(output: Path | None, as_json: bool) -> None:
    check_output(output)
    say("Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian.")
    tumours = load_breast_cancer()
    frame = pl.DataFrame(tumours.data, schema=tumours.feature_names.tolist())
    task = set_task(as_table(frame.with_columns(diagnosis=tumours.target_names[tumours.target])), "diagnosis", None, {})
    fit_and_report(task, make_model("FuzzyRuleClassifier", {}, task.target), output, as_json)
    say("On your own table: granum fit table.csv --target COLUMN --output model.granum")
