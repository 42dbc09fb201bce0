"""What a column is taken for: codes, amounts, dates, times, levels and sentinels; and what is not data at all."""

from datetime import date, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from granum import TableError, TableNotice, read_table
from granum.tables import times
from granum.tables.encoder import encode
from granum.tables.levels import find_order
from granum.tables.sentinels import find_sentinels
from granum.tables.table import as_table
from tests.tables.test_reading import AGES, read


def cells(values, name="a", **options):
    return read(f"{name},b\n" + "".join(f'"{cell}",1\n' for cell in values), **options)[name].to_list()


def learn(values, kind=None):
    data = encode(as_table(pl.DataFrame({"a": values})), kind and {"a": kind})
    return data.encoder, data.matrix[:, 0]


def later(encoder, values):
    return encoder.read(pl.DataFrame({"a": values}), ["a"]).columns["a"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a", ["01234", "90210", "10001"]),
        ("a", ["12345678901234567890", "12345678901234567891"]),
        ("a", ["250.1", "250.10", "401.9"] * 2),
        ("icd9", ["250.0", "250.00", "401.9"]),
        ("a", ["606xx", "972xx"]),
    ],
)
def test_codes_stay_text(name, values):
    assert cells(values, name) == values
    assert cells(values, name, column_types={name: "category"}) == values


def test_padded_or_respelt_amounts_stay_numbers():
    assert cells(["05", "41", "67"], "age") == [5, 41, 67]
    assert cells(["045", *range(50, 99)])[0] == 45
    assert cells(["1.5", "1.50", *range(2, 30)])[:2] == [1.5, 1.5]


def test_each_pair_of_spellings_is_judged_alone():
    assert cells(["IT", "It", "Law", "law", "Law"]) == ["IT", "It", "Law", "Law", "Law"]


@pytest.mark.parametrize(
    "values",
    [
        [*(f"{n}%" for n in range(10, 60)), "0.95"],
        [*(f"{n}k" for n in range(10, 60)), "950"],
        [*(f"{n}k" for n in range(10, 30)), *range(900, 915)],
        ["98k", "950", "1.2M"],
        ["10%", "20%", "0.95"] * 5,
        [*(f"{n} kg" for n in range(50, 90)), "71000"],
        [*(f"{n} kg" for n in range(50, 70)), *(f"{n} lb" for n in range(150, 170))],
    ],
)
def test_a_unit_on_some_cells_only_is_refused(values):
    with pytest.raises(TableError, match="Write them all in one way"):
        cells(values)


def test_a_unit_that_changes_nothing_may_be_left_off():
    assert cells(["$1,200.50", "950", "30"]) == [1200.5, 950, 30]
    assert cells(["5 mg", "10 mg", "0"] * 3)[:3] == [5, 10, 0]


@pytest.mark.parametrize("values", [["1", "2a", "2b"], ["5A", "6B", "7P"], ["1st", "2nd", "3rd"]])
def test_letters_that_are_no_units_make_categories(values):
    assert cells(values * 2) == values * 2


def test_a_first_row_that_only_looks_special():
    assert read("name,<5,08:00\na,1,2\nb,4,5\n").columns == ["name", "<5", "08:00"]
    assert read("g1,g2\nc,d\nc,c\nd,d\n").height == 3
    assert read('"Draft\na,b\n1,2\n', skip_rows=1).rows() == [(1, 2)]


def test_a_limit_counts_as_its_number():
    with pytest.warns(TableNotice, match="a limit counts as its number, in 2 cells"):
        encoder, values = learn(["<5", "12", "40", "> 90"])
    assert_array_equal(values, [5, 12, 40, 90])
    assert_array_equal(later(encoder, ["≤3", ">=60"]), [3, 60])
    assert cells(["<=50K", ">50K"]) == ["<=50K", ">50K"]


def test_no_column_decides_anothers_dates():
    with pytest.raises(TableError, match=r"column 'a'.*day or the month first"):
        read("a,b\n01/02/2024,25/03/2024\n")


def test_the_place_of_a_short_year():
    with pytest.raises(TableError, match=r"'24-01-15' may have the year first or last.*--year-first"):
        cells(["24-01-15", "24-02-20"])
    assert cells(["24-01-15"], year_first=True) == [date(2024, 1, 15)]
    assert cells(["24-01-15"], day_first=True) == [date(2015, 1, 24)]
    assert cells(["99-01-15", "98-02-20"])[0] == date(1999, 1, 15)
    encoder, _ = learn([f"24-01-{day:02}" for day in range(1, 32)])
    assert encoder["a"].show(later(encoder, ["25-02-03"])[0]) == "2025-02-03"


@pytest.mark.parametrize("years", [range(1918, 1960), range(1990, 2015), range(1935, 2021), [2020]])
def test_short_years_are_one_run_in_the_past(years):
    with pytest.warns(TableNotice, match=f"read as {years[0]} to {years[-1]}"):
        encoder, values = learn([f"25/03/{year % 100:02}" for year in years])
    assert [encoder["a"].show(value)[:4] for value in values] == list(map(str, years))
    for year in (years[0] - 2, years[-1] + 2):
        assert encoder["a"].show(later(encoder, [f"01/03/{year % 100:02}"])[0]) == f"{year}-03-01"


def test_times_and_durations():
    written = ["6:09", "06:09:30.5", "12:05 AM", "1 pm", "36:15", "1 day, 2:00:00", "PT1H30M", "1h 30m", "7:61", "90"]
    assert_array_equal(times.parse(written), [22140, 22170.5, 300, 46800, 130500, 93600, 5400, 5400, np.nan, np.nan])
    assert cells(["6:09", "4:21 PM"]) == [time(6, 9), time(16, 21)]
    assert cells(["6:09", "36:15"])[1] == timedelta(hours=36.25)
    encoder, _ = learn(["6:09", "36:15"])
    assert_array_equal([later(encoder, [cell])[0] for cell in (time(1), timedelta(hours=1), "1:00")], 3600)
    with pytest.raises(TableError, match="'930' is not a time"):
        later(encoder, ["930"])
    with pytest.raises(TableError, match="'59:30' may be minutes and seconds"):
        cells(["59:30", "1:02:10"])


@pytest.mark.parametrize(
    "levels",
    [
        ["< 1 year", "1 year", "2 years", "10+ years"],
        ["0", "1", "2", "3+"],
        ["under 20", "20-29", "30 to 39", "100 or more"],
        ["[0-10)", "[10-20)", "[90-100)"],
        ["(-inf, 0]", "(0, 5.5]", "(5.5, inf]"],
        ["<$10k", "$10,000 - $24,999", "$25k+"],
        ["2 weeks", "6 months", "1 year"],
        ["None", "Mild", "Severe"],
    ],
)
def test_plain_orders_are_found(levels):
    with pytest.warns(TableNotice, match="ordered from"):
        encoder, values = learn([*levels[::-1], "n/a"] * 3)
    assert encoder["a"].levels == tuple(levels)
    assert_array_equal(values[: len(levels) + 1], [*range(len(levels))[::-1], np.nan])
    assert_array_equal(later(encoder, [levels[1].upper(), "other"]), [1, np.nan])
    assert learn(levels * 3, "category")[0]["a"].kind == "category"


@pytest.mark.parametrize(
    "names",
    [["20-29", "25-34", "40+"], ["1-2", "3-4", "other"], ["1a", "2b", "3c"], ["low", "high"], ["9-1", "8-2", "7-3"]],
)
def test_other_names_show_no_order(names):
    assert find_order(names) == ()


LEVELS = ["seed", "bud", "bloom", "fruit"]
ARROW = pa.table({"a": pa.DictionaryArray.from_arrays([2, 0, None], LEVELS, ordered=True)})


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"a": pd.Categorical(["bloom", "seed", None], LEVELS, ordered=True)}),
        pl.DataFrame({"a": ["bloom", "seed", None]}, {"a": pl.Enum(LEVELS)}),
        ARROW,
        ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_a_frames_order_is_kept(frame):
    data = encode(as_table(frame))
    assert data.encoder["a"].levels == tuple(LEVELS)
    assert_array_equal(data.matrix[:, 0], [2, 0, np.nan])


def test_stated_levels():
    assert_array_equal(learn(["Bloom", "seed"], LEVELS)[1], [2, 0])
    assert read("a,b\nbud,1\n", column_types={"a": LEVELS})["a"].dtype == pl.Enum(LEVELS)
    with pytest.raises(TableError, match="row 2: 'leaf' is not among the levels"):
        learn(["bud", "leaf"], LEVELS)
    with pytest.raises(TableError, match="two or more different names"):
        learn(["bud"], ["bud", "bud"])


@pytest.mark.parametrize("missing", [{"pain": [99]}, {"Pain": 99}, ["pain=99"]])
def test_a_code_for_one_column(missing):
    with pytest.warns(TableNotice, match="'pain': 1 cell taken as missing"):
        table = read("age,pain\n99,1\n80,99\n70,2\n", missing=missing)
    assert table.rows() == [(99, 1), (80, None), (70, 2)]
    cells = encode(as_table(table)).encoder.read(pl.DataFrame({"age": [99], "pain": [99]}), ["age", "pain"]).columns
    assert_array_equal([cells["age"], cells["pain"]], [[99], [np.nan]])


def test_a_code_for_no_column_is_pointed_out():
    with pytest.raises(TableError, match="no column 'pian'"):
        read("age,pain\n99,1\n", missing={"pian": [99]})
    with pytest.warns(TableNotice, match="no column 'pian'"):
        read("age,pain\n99,1\n", missing=["pian=99"])


@pytest.mark.parametrize(
    ("usual", "extra", "found"),
    [
        (np.arange(11.0).repeat(5), [99, 99], [99]),
        (np.arange(18.0, 100), [99, 99], []),
        (np.arange(0.0, 90_000, 900), [-999], [-999]),
        (np.arange(1900.0, 2010), [0] * 9, [0]),
        (np.arange(100.0), [123_456], []),
        (np.arange(0.0, 90_000, 900), [99_999] * 5, []),
        (np.arange(0.0, 42_000, 900), [99_999] * 5, [99_999]),
        (np.zeros(50), [999] * 5, []),
    ],
)
def test_sentinels(usual, extra, found):
    assert find_sentinels(np.r_[usual, extra, np.nan]) == found


def test_a_sentinel_is_missing_from_then_on_and_the_users_array_is_kept():
    X = np.r_[np.linspace(-3, 3, 95), [-999] * 5][:, None]
    with pytest.warns(TableNotice, match="-999, in 5 rows, lies far outside"):
        data = encode(as_table(X))
    assert np.isnan(data.matrix).sum() == (X == -999).sum() == 5
    assert_array_equal(data.encoder.read_matrix(np.array([[-999.0], [1]]), ["x0"]), [[np.nan], [1]])
    assert encode(as_table(X), {0: "number"}).matrix.min() == -999


@pytest.mark.parametrize(
    "notes",
    [
        "\nSource: registry 2024,",
        "Note: ages, as given, are rounded\n* One ward only",
        "(30 rows)",
        "\nConfidential",
        "These figures are provisional and may change",
    ],
)
def test_notes_under_a_table_are_skipped(notes):
    with pytest.warns(TableNotice, match="of notes from line"):
        assert read(AGES + notes).equals(read(AGES))


def test_a_last_row_with_one_cell_is_data():
    assert read("name,age\nAnn,1\nBob,2\nCy,3\nDi Lee,\n").height == 4


@pytest.mark.parametrize(
    "extra",
    [
        "c,d\n,class\n",
        "continuous,a b\n,class\n",
        'Your age?,Group?\n"{""ImportId"":""Q1""}","{""ImportId"":""Q2""}"\n',
    ],
)
def test_a_tools_extra_header_rows_are_skipped(extra):
    assert read(AGES.replace("group\n", "group\n" + extra)).rows() == read(AGES).rows()


def test_another_second_header_row_names_the_option():
    for text in ("Patient,Ward\n" + AGES, "q1,q2,q3\nAge?,Sex?,Pet?\n" + "old,male,cat\nyoung,female,dog\n" * 20):
        with pytest.raises(TableError, match="--skip-rows"):
            read(text)
    assert read("Patient,Ward\n" + AGES, skip_rows=1).equals(read(AGES))
    assert read(AGES.replace("group\n", "group\nyears,code\n"), skip_rows=[2]).equals(read(AGES))


def test_a_spreadsheets_day_numbers_are_pointed_out():
    Path("t.csv").write_text("visit date,amount\n45613,45613\n45700,45700\n")
    with pytest.warns(TableNotice, match="'visit date' is read as numbers") as caught:
        read_table("t.csv")
    assert len(caught) == 1
