"""The formats besides delimited text, and the quick way through a large clean file."""

import io
import json
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from granum import TableError, TableNotice, read_table
from granum.tables import plain, reading
from granum.tables.encoder import encode
from granum.tables.table import as_table
from tests.tables.test_reading import read


@pytest.mark.parametrize("cell", ["paid £76.50", "5 µg dose", "Tromsø", "patient\u2019s", "España", "37 °C ear"])
@pytest.mark.parametrize("n_rows", [2, 300])
def test_windows_text(cell, n_rows):
    text = "age,note\r\n" + "".join(f"{20 + row % 50},{cell}\r\n" for row in range(n_rows))
    with pytest.warns(TableNotice, match="read as Windows-1252"):
        assert read(text.encode("cp1252"))["note"][0] == cell


def test_a_stated_encoding():
    assert read("city,n\nŁódź,1\n".encode("cp1250"), encoding="cp1250")["city"][0] == "Łódź"
    with pytest.raises(TableError, match="'klingon' is not an encoding"):
        read("a,b\n1,2\n", encoding="klingon")
    with pytest.raises(TableError, match=r"not all utf-8.*--encoding"):
        read("a,b\né,2\n".encode("cp1252"), encoding="utf-8")


def test_keel():
    header = "@relation k\n@attribute a integer[1,9]\n@attribute b real [0.0, 9.0]\n@attribute c{1, 2, unlabeled}\n"
    table = read(header + "@inputs a, b\n@outputs c\n@data\n1, <null>, 2\n3, 1.5, unlabeled\n", "t.dat")
    assert table.to_dict(as_series=False) == {"a": [1, 3], "b": [None, 1.5], "c": ["2", None]}


ARFF = "% A remark\n@RELATION t\n@attribute\t'a b'\tinteger % why\n@attribute c {x,'y, z',\n '5%'}\n@data\n"


@pytest.mark.parametrize(
    "rows",
    [
        "1.5,x\n0,'y, z'",
        "1.5\tx\n0\t'y, z'",
        "1.5 x\n0 'y, z'",
        "1.5,\tx,\n0,'y, z',",
        "1.5,x % one\n% none\n\n0,'y, z'",
        "1.5,x,{2}\n0,'y, z', {0.5}",
        "{0 1.5}\n{1 'y, z'}",
    ],
)
def test_arff_as_it_is_written(rows):
    assert read(ARFF + rows, "t.arff").to_dict(as_series=False) == {"a b": [1.5, 0], "c": ["x", "y, z"]}


@pytest.mark.parametrize(("rows", "message"), [("1,x,2", "line 7 has 3 cells"), ("1,x\nq,x", "line 8: 'q' is not a")])
def test_broken_arff_names_its_line(rows, message):
    with pytest.raises(TableError, match=message):
        read(ARFF + rows, "t.arff")


@pytest.mark.parametrize(
    ("pattern", "cell", "expected"),
    [
        ("yy-MM-dd", "13-02-01", date(2013, 2, 1)),
        ("MM/dd/yyyy", "02/01/2013", date(2013, 2, 1)),
        ("yyyyMMdd", "20130201", date(2013, 2, 1)),
        ("yyyy-MM-dd'T'HH:mm", "2013-02-01T08:30", datetime(2013, 2, 1, 8, 30)),
    ],
)
def test_a_declared_date_pattern_is_obeyed(pattern, cell, expected):
    assert read(f'@relation t\n@attribute d date "{pattern}"\n@data\n{cell}\n', "t.arff")["d"][0] == expected


RECORDS = [{"n": 1, "zip": "012", "lab": {"ast": 1.125}, "ok": True}, {"n": 2, "zip": "345", "lab": None, "ok": None}]


@pytest.mark.parametrize(
    "text",
    [json.dumps(RECORDS, indent=1), json.dumps({"total": 2, "rows": RECORDS}), "\n".join(map(json.dumps, RECORDS))],
)
def test_json_from_a_file_and_from_standard_input(text, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    expected = {"n": [1, 2], "zip": ["012", "345"], "lab.ast": [1.125, None], "ok": [True, None]}
    assert read(text, "t.json").to_dict(as_series=False) == read_table("-").to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": }', "line 2, character 7"),
        ('{"a": 1, "a": 2}', "key 'a' twice"),
        ("[[1, 2]]", "record 1 is"),
        ('{"a": [1, 2], "b": [3, 4]}', "not a list of records"),
    ],
)
def test_json_that_is_no_table(text, message):
    with pytest.raises(TableError, match=message):
        read(text, "t.json")


CODED = pd.DataFrame({"pain": [3.0, 1, 2, 9], "site": [1.0, 2, 3, 1], "age": [40.0, 50, 60, 90]})
LABELS = {"pain": {1: "none", 2: "some", 3: "bad"}, "site": {1: "Oslo", 2: "Rome", 3: "Bern"}, "age": {90: "or more"}}


def test_spss_labels_order_and_missing_values():
    about = {"missing_ranges": {"pain": [9]}, "variable_measure": {"pain": "ordinal", "site": "nominal"}}
    pyreadstat.write_sav(CODED, "t.sav", column_labels={"pain": "At rest"}, variable_value_labels=LABELS, **about)
    with pytest.warns(TableNotice, match="'pain': 1 cell taken as missing"):
        table = read_table("t.sav")
    assert table.rows() == [("bad", "Oslo", 40), ("none", "Rome", 50), ("some", "Bern", 60), (None, "Oslo", 90)]
    pain, site, age = encode(as_table(table.head(4))).encoder.columns
    assert (pain.levels, pain.label, site.kind, age.kind) == (("none", "some", "bad"), "At rest", "category", "number")


def test_stata_and_sas():
    labels = LABELS | {"pain": {1: "no pain", 2: "a mild ache", 3: "severe pain", 9: "the worst"}}
    pyreadstat.write_dta(CODED, "t.dta", variable_value_labels=labels)
    assert read_table("t.dta").dtypes == [pl.Enum(labels["pain"].values()), pl.Categorical, pl.Int64]
    pyreadstat.write_xport(CODED, "t.xpt")
    assert read_table("t.xpt").rows() == list(map(tuple, CODED.to_numpy()))


@pytest.mark.parametrize("name", ["t.sav", "t.dta", "t.sas7bdat", "t.xpt", "t.por"])
def test_text_under_a_statistical_ending(name):
    with pytest.raises(TableError, match="not a readable"):
        read("a,b\n1,2\n" * 200, name)


def test_merged_cells_carry_their_value():
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:C1", "Visits")
        sheet.merge_range("A2:A3", "ward")
        sheet.merge_range("B2:C2", "Liver")
        sheet.write_row("B3", ["AST", "ALT"])
        sheet.merge_range("A4:A6", "north")
        sheet.write_row("B4", [1, 2])
        sheet.write_row("B5", [3, 4])
        sheet.merge_range("B6:C6", "")
        sheet.write("B6", 5)
        sheet.merge_range("A8:C8", "Source: the registry")
    expected = {"ward": ["north"] * 3, "AST": [1, 3, 5], "ALT": [2, 4, 5]}
    assert read_table("t.xlsx").to_dict(as_series=False) == expected


def large_text():
    rng = np.random.default_rng(0)
    columns = {
        "name": [f"P{row}" for row in range(400)],
        "n": rng.integers(1, 99, 400),
        "x": rng.normal(size=400).round(2),
        "seen": pd.date_range("2020-01-01", periods=400),
        "ward": rng.choice(["north", "south, upper"], 400),
        "age": rng.choice(["20-29", "30-39", "40+"], 400),
    }
    return pd.DataFrame(columns).to_csv(index=False, lineterminator="\n")


@pytest.mark.parametrize(
    ("last", "quick"),
    [
        ("", True),
        ("\n\n", True),
        ("Q,,,,,\nR,1,,,north,", True),
        ("?,1,2,2021-01-01,NORTH,n/a", True),
        ("Q,1,inf,2021-01-01,north,40+", True),
        ("Total,1,2,,,", True),
        ("Q,007,2,2021-01-01,north,40+", False),
        ("Q,1.5,n/a,2021-01-01,north,40+", False),
        ("Q,1,2,2021-02-30,north,40+", False),
        ("Q,1,2,2021-01-01,north", False),
        ("Q,1,2,2021-01-01,north,40+,more", False),
        (",,,,,\n\nQ,1,2,2021-01-01,north,40+", False),
        ('Q,1,2,2021-01-01,"far\nnorth",40+', False),
        ("Source: the registry,,,,,", False),
    ],
)
def test_the_quick_way_gives_what_the_usual_way_does(monkeypatch, last, quick):
    def outcome():
        try:
            return read_table("t.csv")
        except TableError as error:
            return pl.DataFrame({"error": [str(error)]})

    Path("t.csv").write_bytes((large_text() + last).encode())
    usual, found = outcome(), []
    monkeypatch.setattr(reading, "MIN_PLAIN_BYTES", 0)
    monkeypatch.setattr(reading, "HEAD_BYTES", 2000)
    monkeypatch.setattr(plain, "BLOCK_BYTES", 3000)
    monkeypatch.setattr(reading, "read_plain", lambda *given: found.append(plain.read_plain(*given)) or found[0])
    assert_frame_equal(outcome(), usual)
    assert (found[0] is not None) == quick
