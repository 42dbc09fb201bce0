"""`granum demo`."""

import polars as pl
from sklearn.datasets import load_breast_cancer

from granum.cli.console import say
from granum.cli.fit import fit_and_score
from granum.cli.outcome import Delivery
from granum.cli.settings import make_model
from granum.cli.task import set_task
from granum.tables.table import as_table


def run_demo(delivery: Delivery) -> None:
    delivery.check()
    say("Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian.")
    tumours = load_breast_cancer()
    frame = pl.DataFrame(tumours.data, schema=tumours.feature_names.tolist())
    task = set_task(as_table(frame.with_columns(diagnosis=tumours.target_names[tumours.target])), "diagnosis", None, {})
    delivery.deliver(
        fit_and_score(
            task,
            make_model("FuzzyRuleClassifier", delivery.parameters("FuzzyRuleClassifier"), task.target),
            *[bool(delivery.report)] * 2,
        )
    )
    say("On your own table: granum fit table.csv --target COLUMN --output model.granum")
