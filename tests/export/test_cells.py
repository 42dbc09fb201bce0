"""Exports on typed columns, under other settings, and beside columns that have an answer's name."""

import sqlite3
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

import granum
from granum.models.conditions import Bell, Between, Graded, Missing, Ramp
from granum.models.rules import Rule
from granum.tables.columns import Column
from granum.tables.encoder import Encoder
from granum.tables.targets import Target
from tests.export import databases, runners
from tests.helpers import patients

NUMBER, DATE = Column("x", "number"), Column("x", "date", day_first=True)
engines = pytest.mark.parametrize("engine", databases.ENGINES)


def rules_for(column, *conditions, points=2.0**16):
    """By default the answer is the cell as a number, and 32,768 for a missing value."""
    rule = Rule(conditions or (Ramp("x", 0, 2**16),), 0, points)
    return granum.RuleSet((rule,), (0.0,), Target("y", None), Encoder((column,)))


def ask(engine, rules, kind, cells, *settings):
    with databases.connect(engine) as database:
        database.execute(f"CREATE TABLE t (x {kind})")
        database.execute("INSERT INTO t VALUES " + ", ".join(f"({cell})" for cell in cells))
        for setting in settings:
            database.execute(setting)
        return [row[0] for row in database.execute(f"SELECT prediction FROM ({rules.to_sql('t')}) AS q").fetchall()]


def days(*parts):
    return pytest.approx(datetime(*parts, tzinfo=UTC).timestamp() / 86400, abs=1e-9)


def exported(rules):
    module = {}
    exec(rules.to_python(), module)
    return lambda cell: module["predict"]({"x": cell})["prediction"]


@engines
@pytest.mark.parametrize("kind", ["REAL", "DOUBLE PRECISION", "NUMERIC(8, 3)", "TEXT", "CHAR(9)"])
def test_a_stored_number_meets_its_bound(engine, kind):
    rules = rules_for(NUMBER, Between("x", 0.7, np.inf, 1e-12, unknown=0.5), points=1.0)
    assert ask(engine, rules, kind, ["'0.7'", "'0.699'", "NULL"]) == [1, 0, 0.5]


@engines
def test_doubles_keep_all_digits_and_infinity_has_no_answer(engine):
    cells = ["9e999", "-9e999", "NULL"] if engine == "sqlite" else ["'Infinity'", "'-Infinity'", "'NaN'"]
    found = ask(engine, rules_for(NUMBER), "DOUBLE PRECISION", [*cells, "0.30000000000000004e0", "1e300", "1e-300"])
    assert found == [None, None, 2**15, 0.1 + 0.2, 2**16, 1e-300]


@engines
def test_a_decimal_comma_is_for_text_only(engine):
    rules = rules_for(replace(NUMBER, decimal=",", unit="€"))
    assert ask(engine, rules, "DOUBLE PRECISION", ["1.125", "2"]) == [1.125, 2]
    assert ask(engine, rules, "TEXT", ["'1.125'", "'1,125'", "'€ 2,5'", "'2,5 €'", "'$2'"]) == [
        None,
        1.125,
        2.5,
        2.5,
        None,
    ]


@engines
def test_fractions_are_not_taken_for_percentages(engine):
    rules = rules_for(replace(NUMBER, unit="%"))
    assert ask(engine, rules, "TEXT", ["'0.38'", "'0'", "'0.5%'", "'38%'", "NULL"]) == [None, 0, 0.5, 38, 2**15]
    assert ask(engine, rules, "REAL", ["0.5", "38"]) == [0.5, 38]
    with pytest.raises(ValueError, match="or 38%"):
        exported(rules)(0.38)


@engines
def test_far_bells_do_not_underflow_or_overflow(engine):
    rules = rules_for(NUMBER, *(Bell("x", 0, 1e-9 * width) for width in range(1, 21)), points=1.0)
    assert ask(engine, rules, "DOUBLE PRECISION", ["1e-200", "1e-7", "5", "1e300"]) == pytest.approx([1, 0, 0, 0])


@engines
def test_typed_categories(engine):
    def lookup(*categories):
        return rules_for(Column("x", "category", categories), Graded("x", (0.25, 1)), points=4.0)

    assert ask(engine, lookup("False", "True"), "BOOLEAN", ["FALSE", "TRUE", "NULL"]) == [1, 4, 2]
    for kind in ("INTEGER", "REAL", "NUMERIC(5, 2)", "CHAR(5)"):
        assert ask(engine, lookup("1", "10"), kind, ["'1'", "'10'", "'100'"]) == [1, 4, 2]
    collation = '"C.utf8"' if engine == "postgresql" else "NOCASE"
    assert ask(engine, lookup("Aa", "aa"), f"TEXT COLLATE {collation}", ["'Aa'", "'aa'", "'AA'"]) == [1, 4, 2]


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_a_stored_nan_is_never_taken_for_a_new_category(engine):
    rules = rules_for(Column("x", "category", ("1", "2")), Missing("x"), points=1.0)
    assert ask(engine, rules, "REAL", ["'NaN'", "NULL", "3"]) == [None, 1, 0]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "America/St_Johns"])
@pytest.mark.parametrize(
    ("engine", "style"),
    [("duckdb", "ISO"), *(("postgresql", style) for style in ("ISO", "SQL, MDY", "SQL, DMY", "German", "Postgres"))],
)
def test_settings_do_not_move_dates(engine, style, zone):
    settings = [f"SET TimeZone = '{zone}'"] + [f"SET DateStyle = '{style}'"] * (engine == "postgresql")

    def read(kind, *cells):
        return ask(engine, rules_for(DATE), kind, cells, *settings)

    moment = days(2024, 3, 4, 23, 30)
    assert read("DATE", "'2024-03-04'", "NULL", "'infinity'") == [days(2024, 3, 4), 2**15, None]
    assert read("TIMESTAMP", "'2024-03-04 23:30'") == [moment]
    assert read("TIMESTAMPTZ", "'2024-03-05 01:30+02'") == [moment if style == "ISO" or zone == "UTC" else None]
    assert read("TEXT", "'04/03/2024 23:30'") == [moment]
    assert read("INTEGER", "45474", "NULL") == [None, 2**15]


def test_the_python_export_reads_typed_cells():
    number, moment = exported(rules_for(replace(NUMBER, decimal=","))), exported(rules_for(DATE))
    assert list(map(number, [np.float32(0.7), 1.125, Decimal("1.125"), "1,125", np.nan])) == [0.7, *[1.125] * 3, 2**15]
    zoned = datetime(2024, 3, 4, 2, tzinfo=timezone(timedelta(hours=2)))
    assert list(map(moment, [date(2024, 3, 4), zoned, np.datetime64("2024-03-04T00:00")])) == [days(2024, 3, 4)] * 3
    for read, cell in [(number, "1.125"), (number, True), (number, np.inf), (moment, 45474), (moment, 20240304)]:
        with pytest.raises(ValueError, match="Column 'x'"):
            read(cell)


def test_onnx_refuses_infinity():
    with pytest.raises(Exception, match="'x' has an infinite value"):
        runners.runtime(rules_for(NUMBER), pd.DataFrame({"x": [1, np.inf]}))


@engines
def test_an_input_with_an_answers_name_is_renamed(engine):
    X, y = patients(200)
    X = X.rename(columns={"age": "prediction", "bmi": "Probability_ill"})
    rules = granum.FuzzyRuleClassifier().fit(X, y).rules_
    with databases.connect(engine) as database:
        database.load("t", X)
        found = database.frame(rules.to_sql("t"))
    assert list(found)[:5] == ["input_prediction", "input_Probability_ill", "smoker", "pet", "prediction"]
    assert found.prediction.tolist() == rules.predict(X).tolist()


@engines
def test_an_unforeseen_column_cannot_hide_the_answer(engine):
    rules = rules_for(NUMBER)
    with databases.connect(engine) as database:
        database.load("t", pd.DataFrame({"x": [3.0], "prediction": ["old"]}))
        found = database.frame(rules.to_sql("t", columns=["prediction"]))
        assert found.to_dict("records") == [{"input_prediction": "old", "prediction": 3}]
        with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error), match=r"(?i)ambiguous"):
            database.frame(rules.to_sql("t"))
