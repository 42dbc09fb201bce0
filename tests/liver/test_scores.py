import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from granum import TableError, TableNotice
from granum.liver import SCHEMES, apri, fib4
from granum.liver.laboratory import read_measures
from granum.tables.table import as_table
from tests.cli.test_commands import run
from tests.helpers import shared_file

U, M, L, N = "unlikely", "indeterminate", "likely", "not above cut-off"


def test_check_values_in_every_form():
    assert (apri(80, 100), fib4(55, 80, 64, 100), apri(80, 100, uln=20)) == (2, 5.5, 4)
    assert_allclose(fib4([55, None], np.array([80, 80]), 64, 100), [5.5, np.nan])
    assert apri(pd.Series([80, None], ["a", "b"], "Int64"), 100).equals(pd.Series([2, np.nan], ["a", "b"]))
    assert apri(80, pl.Series([100, 200])).to_list() == [2, 1]
    with pytest.raises(ValueError, match="different patients"):
        apri(pd.Series([80, 40], ["a", "b"]), pd.Series([100, 200], ["b", "a"]))


@pytest.mark.parametrize(
    ("name", "age", "bands"),
    [
        ("apri_wai_2003_significant_fibrosis", None, {0.5: (U, U, M), 1.5: (M, M, L)}),
        ("apri_wai_2003_cirrhosis", None, {1: (U, U, M), 2: (M, M, L)}),
        ("apri_who_2015_cirrhosis", None, {2: (N, N, L)}),
        ("apri_who_2024_significant_fibrosis", None, {0.5: (N, N, L)}),
        ("apri_who_2024_cirrhosis", None, {1: (N, N, L)}),
        ("fib4_sterling_2006_advanced_fibrosis", None, {1.45: (U, M, M), 3.25: (M, M, L)}),
        ("fib4_fatty_liver_advanced_fibrosis", 70, {1.3: (U, M, M), 2.67: (M, M, L)}),
        ("fib4_mcpherson_2017_advanced_fibrosis", 64.9, {1.3: (U, M, M), 2.67: (M, M, L)}),
        ("fib4_mcpherson_2017_advanced_fibrosis", 65, {2: (U, M, M), 2.67: (M, M, L)}),
    ],
)
def test_each_cut_off_from_both_sides(name, age, bands):
    for cut, (under, on, over) in bands.items():
        scores = [cut - 1e-6, np.nextafter(cut, 0), cut, np.nextafter(cut, 9), cut + 1e-6, np.nan]
        assert SCHEMES[name].band(scores, age).tolist() == [under, on, on, on, over, None]


@pytest.mark.parametrize(
    ("ast", "platelets", "scored", "message"),
    [
        ([80, 0, -3], 100, [True, False, False], r"row 2 \(AST 0 is impossible\), row 3"),
        (1.33, [100], [False], "enzyme_unit"),
        ([80, 30, 25, 1.33, 6.5], 100, [True, True, True, False, False], "row 4 .* row 5"),
        (80, [100, 200, 300, 2.5, 1500], [True, True, True, False, False], "row 4 .* row 5"),
        (80, [100, 200, 250_000], [True, True, False], "row 3 .* per µL"),
        (80, [1500, 180_000, 250_000], [False] * 3, "row 1 .* per µL"),
    ],
)
def test_what_cannot_be_scored(ast, platelets, scored, message):
    with pytest.warns(TableNotice, match=message):
        assert np.isfinite(apri(ast, platelets)).tolist() == scored


@pytest.mark.parametrize(
    ("name", "header", "cell", "value"),
    [
        ("AST", "SGOT", 30, 30),
        ("AST", "ast_u_l", 30, 30),
        ("AST", "AST (GOT) [IU/L]", 30, 30),
        ("AST", "S-ASAT, µkat/L", 0.5, 30),
        ("AST", "Aspartate_Aminotransferase", "30 U/L", 30),
        ("ALT", "Sgpt", 30, 30),
        ("ALT", "Alamine_Aminotransferase", 30, 30),
        ("age", "Age (years)", 30, 30),
        ("age", "age_months", 360, 30),
        ("platelets", "PLT (10^9/L)", 250, 250),
        ("platelets", "PlateletCount x10³/µL", 250, 250),
        ("platelets", "PLT (K/uL)", 250, 250),
        ("platelets", "Thrombocytes G/L", 250, 250),
        ("platelets", "PLT (10⁴/µL)", 25, 250),
        ("platelets", "Platelets (lakhs/cumm)", 2.5, 250),
        ("platelets", "platelets /mm3", 250_000, 250),
        ("platelets", "plt", 250_000, 250),
        ("platelets", "Platelet count (1000 cells/uL)", 250, 250),
        ("platelets", "PLT (10*3/uL)", 250, 250),
        ("platelets", "PLT (x10E9/L)", 250, 250),
        ("platelets", "plt_10_9_l", 250, 250),
        ("platelets", "PLT (Gpt/L)", 250, 250),
        ("platelets", "PLT (thousand/mcL)", 250, 250),
        ("platelets", "PLT (x1,000/mm^3)", 250, 250),
        ("platelets", "PLT /nL", 1250, 1250),
        ("platelets", "platelets (cells per microliter)", 250_000, 250),
        ("platelets", "plt", "250 x10^9/L", 250),
        ("platelets", "plt", "250 1000 cells/uL", 250),
        ("platelets", "plt", "250 000 /µL", 250),
        ("AST", "AST/GOT", "0.5 µkat/L", 30),
        ("AST", "AST day 1", 30, 30),
        ("AST", "AST (U/L)", 8, 8),
        ("age", "age", "30 years", 30),
    ],
)
def test_usual_names_and_units(name, header, cell, value):
    decoys = dict.fromkeys(
        ["AST/ALT ratio", "AST ULN", "stage", "mean platelet volume", "age at onset", "salt intake"], 1
    )
    found = read_measures(as_table(pd.DataFrame({header: [cell], **decoys})), {})
    assert {key: score.values.item() for key, score in found.items()} == {name: pytest.approx(value)}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"AST": [1], "GOT": [2]}, "Name one with --ast"),
        ({"plt": [25.0] * 10}, "--platelet-unit"),
        ({"plt (10^9/L)": [250_000]}, "--platelet-unit"),
        ({"plt (/uL)": [250]}, "--platelet-unit"),
        ({"plt": [2.5]}, "--platelet-unit"),
        ({"plt": [1500]}, "--platelet-unit"),
        ({"plt (10^6/uL)": [250]}, "no known unit"),
        ({"plt (%)": [25]}, "no known unit"),
        ({"AST": [1.33]}, "--enzyme-unit"),
        ({"AST": [6.5]}, "--enzyme-unit"),
        ({"ALT": [1.07]}, "--enzyme-unit"),
        ({"AST": [450] * 10}, "--enzyme-unit"),
        ({"AST (U/L)": [1.33]}, "--enzyme-unit"),
        ({"AST (µkat/L)": [25] * 10}, "--enzyme-unit"),
        ({"AST (mkat/L)": [80]}, "no known unit"),
        ({"AST IU/mL": [80]}, "no known unit"),
        ({"AST (furlongs/L)": [80]}, "no known unit"),
        ({"AST": ["80 U/L", "80 mg/dL"]}, "no known unit"),
        ({"age": [660]}, "in years"),
        ({"age (decades)": [5.5]}, "no known unit"),
    ],
)
def test_what_is_ambiguous(columns, message):
    with pytest.raises(TableError, match=message):
        read_measures(as_table(pd.DataFrame(columns)), {})


def test_enzymes_in_microkatal():
    Path("t.csv").write_text("age,ASAT,ALAT,thrombocytes\n55,1.33,1.07,100\n70,0.4,0.3,200\n")
    assert "--enzyme-unit" in run("liver", "t.csv", "-o", "s.csv", status=1).stderr
    assert "no known unit" in run("liver", "t.csv", "--enzyme-unit", "mkat/L", status=1).stderr
    assert "--uln" in run("liver", "t.csv", "--uln", "0.67", status=1).stderr
    assert not Path("s.csv").exists()
    found = pd.read_csv(io.StringIO(run("liver", "t.csv", "--enzyme-unit", "µkat/L").stdout))
    assert (found.apri[0], found.fib4[0]) == pytest.approx((2, 5.48), abs=0.006)
    assert apri(1.33, 100_000, enzyme_unit="ukat/L", platelet_unit="/uL") == pytest.approx(found.apri[0])
    assert fib4(55, 1.33, 1.07, 100, enzyme_unit="ukat/L") == pytest.approx(found.fib4[0])
    assert apri(1.5, 100, uln=0.75, enzyme_unit="ukat/L") == pytest.approx(2)
    with pytest.warns(TableNotice, match="ULN 0.75"):
        assert np.isnan(apri(80, 100, uln=0.75))
    with pytest.raises(ValueError, match="no known unit"):
        apri(80, 100, enzyme_unit="IU/mL")


@pytest.mark.parametrize(
    ("header", "cells", "values"),
    [
        ("AST", ["80 U/L", "1.5 µkat/L", "30", "40 H"], [80, 90, 30, np.nan]),
        ("AST", [80, 30, 6.5], [80, 30, np.nan]),
        ("AST", ["1 ukat/L", "2 ukat/L", "6"], [60, 120, np.nan]),
        ("AST", [80, 30, 1.33], [80, 30, np.nan]),
        ("AST (µkat/L)", [0.5, 1.5, 80], [30, 90, np.nan]),
    ],
)
def test_rows_in_another_unit(header, cells, values):
    assert_allclose(read_measures(as_table(pd.DataFrame({header: cells})), {})["AST"].values, values)


@pytest.mark.parametrize("name", ["nhanes_fibrosis.csv.gz", "pbc.csv"])
def test_every_real_patient_is_scored(name):
    labs = pd.read_csv(shared_file(f"data/liver/{name}"))
    for quantity, measure in read_measures(as_table(labs), {}).items():
        assert_allclose(measure.values, labs[quantity.lower()])
    assert_allclose(apri(labs.ast, labs.platelets), 2.5 * labs.ast / labs.platelets)
