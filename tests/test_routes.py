"""Awkward rows get granum's answer or a refusal by every route, and ordinary rows get the answer."""

import io
import unicodedata
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from typer.testing import CliRunner

import granum
from granum.cli.main import app
from granum.models.conditions import Bell, Between, Graded, Missing, Ramp
from granum.models.rules import Rule
from granum.tables.encoder import encode
from granum.tables.table import as_table
from tests.export import databases

CITIES = ["Zürich", "Łódź", "New York", "Straße", "Москва", "1"]
PAINS = ["none", "mild", "très fort", "20 to 29, (or so)", "10+ years"]
# Text that every route must read, and text that a route may refuse.
ORDINARY = {
    "age": ["", "NA", "?", "-999", "-999.0", " 61 ", "+45", "5.5e1", "48.", "070", "52\xa0", "63\r", "-3", "1e200"],
    "lab": ["<5", "> 90", "<=.5", "≥60", "<-2", "9999", "9999.0", ">9999"],
    "pain": ["NONE", " mild ", "10+ years", "worst", "", "n/a", "99", "Très fort"],
    "arrival": ["6:09", "23:59:59", "00:00:30.25", "36:15", "", "NA"],
    "share": ["38%", "41.5 %", "", "n/a", ".5%", "38", "0"],
    "seen": [
        *["", "2024-02-29", "2024/03/01", "2024-03-10T23:30", "2024-03-10 23:30:15.25", "2024-03-10T23:30:00Z"],
        *["2024-03-10 23:30:00+05:30", "2024-03-10T01:00-0330", "2024-03-10 23:30:00 UTC", "2024-03-10 23:30:00-08"],
        *["15/07/2024", "02/03/2024", "2/3/2024 08:15", "15.07.2024"],
    ],
    "city": [
        *["ZÜRICH", "zÜrIcH", unicodedata.normalize("NFD", "Zürich"), "Zürich\xa0", "Zürich\r", "ŁÓDŹ", "łódź."],
        *[
            "new \t york",
            "STRASSE",
            "Москва".upper(),
            "1.00",
            "TRUE",
            "",
            "#N/A",
            "Zurich",
            "Kraków",
            "東京",
            "Омск",
            "NA",
        ],
    ],
    "gene": ["Aa", "aa", "AA", "aA", " Aa\n", ""],
}
ODD = {
    "age": ["pending", "12abc", "1_0", "0x10", "inf", "1e999", "1.2.3", "--5", "5e", "e5", "+", "1,250", "٤٥", "true"],
    "share": ["38 kg", "%", "na%", "(38%)", "38%%"],
    "seen": [
        *["45474", "20240715", "2024-02-30", "2023-02-29", "2024-13-01", "2024-03-10 24:00", "2024-W10-1", "soon"],
        *[
            "2024-03",
            "1 Feb 2024",
            "2024-03-10 11:30 PM",
            "2024-03-10 10:00 CET",
            "2024-03-10x",
            "15/07/24",
            "0000-01-01",
        ],
    ],
    "city": [
        "\uff3aürich",
        "Zü\u200brich",
        "New\u2003York",
        "New" + " " * 20 + "York",
        "\u2003",
        "\u00b9",
        "Zürich\x0b",
    ],
    "lab": ["<", "<<5", "=5", "<>5", "< e5", "5<", "<NA"],
    "pain": ["mi\u200bld"],
    "arrival": ["930", "7:61", "7:30:61", ":30", "7:3", "7:30:", "7:30:10.", "4:21 PM", "1h 30m", "-1:00", "1:2:3:4"],
    "gene": ["A\u200ba", "\uff21\uff21"],
}


def usual_rows(rng, n_rows):
    seen = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 250, n_rows), "D")
    return pd.DataFrame(
        {
            "age": rng.uniform(20, 80, n_rows).round(1).astype(str),
            "share": [f"{share}%" for share in rng.integers(0, 100, n_rows)],
            "seen": seen.strftime("%d/%m/%Y"),
            "lab": rng.integers(5, 90, n_rows).astype(str),
            "pain": rng.choice(PAINS, n_rows),
            "arrival": [f"{minutes // 60}:{minutes % 60:02}" for minutes in rng.integers(0, 1440, n_rows)],
            "city": rng.choice(CITIES, n_rows),
            "gene": rng.choice(["AA", "Aa", "aa"], n_rows),
        }
    )


@cache
def case():
    """Rules in which each cell moves the probability, rows of text, and which of those are ordinary."""
    rng = np.random.default_rng(0)
    training = usual_rows(rng, 200)
    training.loc[:9, "lab"] = "9999"
    encoder = replace(encode(as_table(training), {"pain": PAINS}).encoder, missing=("-999",))
    conditions = [
        (Ramp("age", -10, 90),),
        (Bell("age", 50, 2), Bell("share", 40, 1), Bell("seen", 19_800, 3)),
        (Between("share", 60, np.inf, 70),),
        (Ramp("seen", 19_700, 20_000),),
        (Graded("city", (0.1, 0.2, 0.3, 0.7, 0.8, 0.9)),),
        (Missing("city"),),
        (Ramp("lab", -5, 95),),
        (Missing("lab"),),
        (Ramp("pain", 0, 3), Ramp("pain", 4, 3)),
        (Bell("pain", 1.25, 2), Between("pain", 2, 2, 4, "medium")),
        (Missing("pain"),),
        (Ramp("arrival", 0, 140_430),),
        (Bell("arrival", 43_200, 20_000),),
        (Graded("gene", (0.1, 0.3, 0.9)),),
    ]
    rules = replace(
        granum.RuleSet.parse("IF age is high (0 at 40, full at 60) THEN ill +2\nBase points: ill +0, well +1."),
        rules=tuple(Rule(parts, at % 2, 1 + at / 4) for at, parts in enumerate(conditions)),
        encoder=encoder,
    )
    mixed = usual_rows(rng, 60)
    for name, cells in ORDINARY.items():
        mixed.loc[rng.permutation(len(mixed))[: 2 * len(cells)], name] = 2 * cells
    odd = [usual_rows(rng, len(cells)).assign(**{name: cells}) for name, cells in ODD.items()]
    rows = pd.concat([mixed, *odd], ignore_index=True)
    return rules, rows, rows.index < len(mixed)


def row_by_row(answer, rows, refusal=ValueError):
    """The class and the probability of ill for each row, or None."""
    answers = []
    for at in range(len(rows)):
        try:
            answers.append(answer(rows[at : at + 1]))
        except refusal:
            answers.append(None)
    return answers


def library(rules, rows):
    return row_by_row(lambda row: (rules.predict(row)[0], rules.predict_proba(row)[0, 0]), rows)


def saved_file(rules, rows):
    granum.save(rules, "m.granum")
    return library(granum.load("m.granum"), rows)


def printed_rules(rules, rows):
    return library(granum.RuleSet.parse(str(rules)), rows)


def command(rules, rows):
    def answer(row):
        Path("row.csv").write_bytes(row.to_csv(index=False, quoting=1).encode("utf-8-sig"))
        result = CliRunner().invoke(app, ["predict", "m.granum", "row.csv"], catch_exceptions=False)
        if not result.exit_code:
            return tuple(pd.read_csv(io.StringIO(result.stdout)).loc[0, ["prediction", "probability_ill"]])
        return None

    granum.save(rules, "m.granum")
    return row_by_row(answer, rows)


def query(engine, columns, rules, rows):
    with databases.connect(engine) as database:
        database.load("t", rows)
        found = database.frame(rules.to_sql("t", columns=columns))
    assert found.age.tolist() == rows.age.tolist()
    assert found.prediction.isna().tolist() == found.probability_ill.isna().tolist()
    return [None if pd.isna(row.prediction) else (row.prediction, row.probability_ill) for row in found.itertuples()]


def python_export(rules, rows):
    module = {}
    exec(rules.to_python(), module)
    return row_by_row(lambda row: tuple(module["predict"](row.iloc[0].to_dict()).values())[:2], rows)


def onnx_export(rules, rows):
    """Its numbers and dates are doubles, so only the categories go in as written."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(rules.to_onnx().SerializeToString(), options)

    def answer(row):
        inputs = rules.encoder.read(row, ["age", "share", "seen", "lab", "arrival"]).columns
        labels, probabilities = session.run(
            None, inputs | {name: row[name].to_numpy(object) for name in ("city", "gene", "pain")}
        )
        return labels[0], probabilities[0, 0]

    return row_by_row(answer, rows, (ValueError, InvalidArgument))


ROUTES = {route.__name__: route for route in (saved_file, printed_rules, command, python_export, onnx_export)}
for engine in databases.ENGINES:
    ROUTES |= {engine: partial(query, engine, None), f"{engine}, named columns": partial(query, engine, ["age"])}


@cache
def expected():
    return library(*case()[:2])


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_the_same_answer_or_refuses(route):
    rules, rows, ordinary = case()
    answers = ROUTES[route](rules, rows)
    for row, must_answer, right, found in zip(rows.to_dict("records"), ordinary, expected(), answers, strict=True):
        if must_answer or found:
            assert right and found == (right[0], pytest.approx(right[1], abs=1e-9)), row
    assert {answer[0] for answer in answers if answer} == {"ill", "well"}
    assert None in answers
