import gzip
import warnings
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from granum import TableError, TableNotice, read_table
from tests.helpers import shared_file

NAMES = ["name", "age", "größe", "income", "smoker"]
ROWS = [
    ("Zoë", 41, 1.72, 52000.5, "yes"),
    ("José", 58, None, 1250.25, "no"),
    ("Müller", 33, 1.8, 900.0, "no"),
    ("Renée", 67, 1.655, 1300400.0, "yes"),
]
CLEAN = "\n".join(",".join("" if cell is None else str(cell) for cell in row) for row in [NAMES, *ROWS]) + "\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def read(content, name="t.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(name, **options)


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",?,").replace(",", "   "),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1300400", "1.300.400").replace("52000", "52.000"),
    "thousands commas": CLEAN.replace("1300400.0", '"1,300,400.0"').replace("1250.25", '"1,250.25"'),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "Mac line ends": CLEAN.replace("\n", "\r"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "title": "Clinic visits\nExported in May\n\n" + CLEAN,
    "padded title": "Clinic visits,,,,\n,,,,\n" + CLEAN,
    "underlined header": CLEAN.replace("smoker\n", "smoker\n,-,-,[-],\n"),
    "blank rows": CLEAN.replace("\n", "\n\n") + ",,,,\n",
    "stray spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "letter case": CLEAN.replace("1300400.0,yes", "1300400.0,Yes"),
    **{f"gap as {mark}": CLEAN.replace(",,", f",{mark},") for mark in ("?", "NA", "n/a", "#DIV/0!", "NULL", "-")},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(form):
    table = read(FORMS[form])
    assert (table.columns, table.rows()) == (NAMES, ROWS)


def test_other_formats_read_alike():
    frame = pl.DataFrame(ROWS, NAMES, orient="row")
    frame.write_parquet("t.parquet")
    frame.write_excel("t.xlsx", position="B3")
    Path("t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    kinds = ["string", "integer", "real", "numeric", "{yes,no}"]
    attributes = "".join(f"@attribute {name} {kind}\n" for name, kind in zip(NAMES, kinds, strict=True))
    body = CLEAN.partition("\n")[2].replace(",,", ",?,")
    Path("t.arff").write_text(f"@relation t\n{attributes}@data\n{body}", "utf-8")
    for name in ("t.parquet", "t.xlsx", "t.csv.gz", "t.arff"):
        assert (read_table(name).columns, read_table(name).rows()) == (NAMES, ROWS)


def test_columns_without_a_header_get_stated_names():
    with pytest.warns(TableNotice, match="column_1 to column_5"):
        assert read(CLEAN.partition("\n")[2]).rows() == ROWS


def test_none_and_na_among_words_stay_categories():
    assert read("pet,n\ncat,1\nNone,2\nNA,3\n?,4\n")["pet"].to_list() == ["cat", "None", "NA", None]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-02-01", "2024-12-31"], [date(2024, 2, 1), date(2024, 12, 31)]),
        (["01/02/2024", "31/12/2024"], [date(2024, 2, 1), date(2024, 12, 31)]),
        (["02/01/2024", "12/31/2024"], [date(2024, 2, 1), date(2024, 12, 31)]),
        (["1 Feb 2024", "31.12.2024"], [date(2024, 2, 1), date(2024, 12, 31)]),
        (
            ["2024-02-01 1:30 PM", "2024-02-01T13:30+01:00"],
            [datetime(2024, 2, 1, 13, 30), datetime(2024, 2, 1, 12, 30)],
        ),
        (["$1,200.50", "($30.00)"], [1200.5, -30]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
    ],
)
def test_written_values(cells, expected):
    assert read("a,b\n" + "".join(f'"{cell}",x\n' for cell in cells))["a"].to_list() == expected


AGES = "age,group\n" + "".join(f"{age},{'ab'[age % 2]}\n" for age in range(20, 50))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (AGES.replace("24,", "2x4,"), r"t.csv, column 'age', row 5 \(line 6\): '2x4' is not a number"),
        (AGES.replace("39,", "about 39,"), r"column 'age', row 20 .*'about 39'"),
        (AGES.replace("group\n", "group\nyears,code\n"), r"column 'age', row 1 .*'years'"),
        ("name,n,m\na,1,2\nb,2,5\nc,4,1\nTotal,7,8\n", r"row 4 .*totals"),
        ("seen,n\n01/02/2024,1\n03/04/2024,2\n", r"column 'seen', row 1 .*day or the month first"),
        ("dose\tn\n1,250\t1\n2,500\t2\n", r"column 'dose', row 1 .*decimal mark or a thousands mark"),
        (AGES.replace("24,a", "24,a,extra"), r"row 5 \(line 6\) has 3 cells"),
        (AGES.replace("24,a", '24,"a'), r"line 6 opens a quote"),
        (AGES.replace("24,", "inf,"), r"column 'age', row 5 .*infinity"),
        ("a,b,a\n1,2,3\n", "Columns 1 and 3 are both called 'a'"),
        ("a,b\n", "no rows"),
        ("\n\n", "empty"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(content, message):
    with pytest.raises(TableError, match=message):
        read(content)


def test_options_settle_what_a_file_leaves_open():
    assert read("seen,n\n01/02/2024,1\n", day_first=True)["seen"][0] == date(2024, 2, 1)
    assert read("dose\tn\n1,250\t1\n2,500\t2\n", decimal=",")["dose"].to_list() == [1.25, 2.5]
    assert read(AGES.replace("24,", "<5,"), missing=["<5", "20"])["age"].null_count() == 2
    assert read(AGES, column_types={"age": "category"})["age"][0] == "20"


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.arff", "t.csv.gz"])
def test_a_file_that_is_not_what_its_ending_says(name):
    with pytest.raises(TableError, match=name):
        read(CLEAN, name)


@pytest.mark.parametrize(
    ("name", "shape", "n_gaps"),
    [
        ("breast-cancer-wisconsin.data", (699, 11), 16),
        ("ecoli.data", (336, 9), 0),
        ("horse-colic.data", (300, 28), 1605),
        ("credit-g.arff", (1000, 21), 0),
        ("hcvdat0.csv", (615, 14), 31),
        ("Indian Liver Patient Dataset (ILPD).csv", (583, 11), 4),
    ],
)
def test_public_files_as_they_circulate(name, shape, n_gaps):
    table = read_table(shared_file(f"data/raw/{name}"))
    assert (table.shape, sum(table.null_count().row(0))) == (shape, n_gaps)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*',,;\t "\n\n\n.-?', "1", "23", "a", "é", "2024-01-02", "NA", "e5"]), max_size=40))
def test_any_text_gives_a_table_or_a_clear_error(pieces):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TableNotice)
        try:
            assert read("".join(pieces)).height
        except TableError as error:
            assert "t.csv" in str(error)
