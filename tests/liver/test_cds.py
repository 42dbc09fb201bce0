import io
import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from granum import Abstaining, RuleSet, load, save
from granum.liver import LiverCDS, fib4
from tests.cli.test_commands import run
from tests.helpers import shared_file


def laboratory(n_rows=600, seed=0):
    """Invented patients, of whom a fifth are ill."""
    rng = np.random.default_rng(seed)
    ill = rng.random(n_rows) < 0.2
    values = {
        "Age": rng.integers(35, 80, n_rows),
        "SGOT (U/L)": rng.lognormal(3.2 + 0.9 * ill, 0.4).round(),
        "SGPT": rng.lognormal(3.2 + 0.5 * ill, 0.4).round(),
        "PLT": rng.lognormal(5.5 - 0.4 * ill, 0.25).round(),
        "sodium": rng.normal(140, 3, n_rows).round(),
    }
    return pd.DataFrame(values).mask(rng.random((n_rows, 5)) < 0.02), pd.Series(
        np.where(ill, "fibrosis", "no fibrosis")
    )


@parametrize_with_checks([LiverCDS()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("labelled", [1, 0.25])
@pytest.mark.parametrize("method", ["fmnn", "ssfmm", "scfmn"])
def test_the_printed_rules_decide(method, labelled):
    (X, y), (new, truth) = laboratory(), laboratory(2000, 1)
    model = LiverCDS(method).fit(X, y.mask(y.index >= labelled * len(y)))
    assert set(model.features_) == {"SGOT (U/L)", "SGPT", "PLT"}
    new, truth = new.dropna(), truth[new.dropna().index]
    assert balanced_accuracy_score(truth, model.predict(new)) > 0.8
    assert len(model.rules_) <= 15
    assert max(rule.confidence for rule in model.rules_) == 1
    assert_array_equal(RuleSet.parse(str(model.rules_)).predict(new), model.predict(new))


@pytest.mark.parametrize("published", [False, True])
def test_it_saves_and_explains(published):
    X, y = laboratory()
    save(model := LiverCDS("ssfmm", published=published).fit(X, y), "m.granum")
    assert_array_equal(load("m.granum").predict_proba(X[model.features_]), model.predict_proba(X))
    assert f"Rule {model.apply(X[1:2])[0] + 1}: IF" in str(model.explain(X[1:2]))


def test_the_command_scores_each_patient():
    Path("t.csv").write_text(
        "Name;Alter;GOT;GPT;Thrombozyten\n=A;55;80;64;100000\nB;30;<5;20;250000\nC;40;20;0;1900\nD;35;20;25;250000\n"
    )
    result = run("liver", "t.csv")
    found = pd.read_csv(io.StringIO(result.stdout))
    assert found[["apri", "fib4"]].fillna(0).to_numpy().tolist() == [[2, 5.5], [0, 0], [0, 0], [0.2, 0.56]]
    assert found.apri_who_2024_cirrhosis.fillna("").tolist() == ["likely", "", "", "not above cut-off"]
    assert found.liver_note[1:].tolist() == [
        "AST '<5' is not a number",
        "ALT 0 is impossible; platelets 1900 may be per µL or in 10⁹/L",
        "FIB-4 is unreliable at 35 and under",
    ]
    told = " ".join(result.stderr.split())
    assert told.count("not a diagnosis") == 1
    assert "'Thrombozyten' (converted from per µL)" in told
    assert "no score for row 2" in told


def test_the_command_learns_and_compares():
    X, y = laboratory()
    X.assign(biopsy=y.mask(y.index < 100), name=[f"Patient {at}" for at in y.index]).to_csv("t.csv", index=False)
    found = json.loads(
        run("liver", "t.csv", "-t", "biopsy", "--json", "--report", "r.html", "--save", "m.granum").stdout
    )
    scores, held_out = fib4(*X[100:].to_numpy().T[:4]), found["held_out"]
    known = ~np.isnan(scores)
    scores, ill = scores[known], (y[100:] == "fibrosis").to_numpy()[known]
    assert held_out["FIB-4"]["auc"]["value"] == pytest.approx(roc_auc_score(ill, scores))
    assert held_out["FIB-4"]["sensitivity"]["value"] == pytest.approx(np.mean(scores[ill] >= 1.3))
    assert held_out["CDS rules"]["auc"]["low"] > 0.8 < held_out["fuzzy rules"]["sensitivity"]["value"]
    assert [row["cds_prediction"] for row in found["table"]] == load("m.granum").predict(X).tolist()
    assert "<h2>Patients" not in Path("r.html").read_text()
    assert "no column of" not in run("liver", "t.csv", "--report", "r.html", "--patients").stderr
    assert Path("r.html").read_text().count('<th scope="row">') == 600


def test_the_demo():
    told = " ".join(run("demo", "liver").stdout.split())
    assert all(
        text in told for text in ("583 rows", "INVENTED", "APRI cannot be computed", "Ramana", "not a diagnosis")
    )


def test_the_embedded_table_is_the_public_one():
    public = pd.read_csv(shared_file("data/liver/ilpd.csv"))
    packaged = pd.read_csv(files("granum.liver") / "indian_liver_patients.csv")
    assert packaged.iloc[:, :10].equals(public.iloc[:, :10])
    assert_array_equal(packaged.diagnosis == "patient", public["class"] == "liver_patient")


@pytest.mark.parametrize(("method", "published"), [("fmnn", False), ("scfmn", False), ("ssfmm", True)])
def test_no_answer_where_a_missing_value_could_change_it(method, published):
    rng = np.random.default_rng(0)
    model = LiverCDS(method, published=published).fit(*laboratory())
    new = laboratory(150, 1)[0][model.features_].dropna()
    new = new.mask(rng.random(new.shape) < 0.3)
    completed = new.loc[new.index.repeat(2000)]
    completed = completed.where(completed.notna(), np.exp(rng.uniform(np.log(4), np.log(2000), completed.shape)))
    possible = [set(answers) for answers in model.predict(completed).reshape(len(new), -1)]
    found = model.predict(new)
    assert all(answer is None or {answer} == classes for answer, classes in zip(found, possible, strict=True))
    if not published:
        needless = [answer is None and len(classes) == 1 for answer, classes in zip(found, possible, strict=True)]
        assert sum(needless) <= 2 < sum(pd.notna(found) & new.isna().any(axis=1))
        printed = RuleSet.parse(str(model.rules_)).predict(new)
        assert set(found[printed == "no fibrosis"]) == {"no fibrosis"}


def test_no_answer_by_any_route():
    X, y = laboratory()
    save(model := LiverCDS().fit(X, y), "m.granum")
    Path("new.csv").write_text("id,SGOT (U/L),SGPT,PLT\na,,,\nb,-5,20,250\nc,1.3,20,250\nd,20,20,250000\ne,20,20,250\n")
    new, expected = pd.read_csv("new.csv"), [None] * 4 + ["no fibrosis"]
    assert model.predict(new).tolist() == model.explain(new).to_frame()["prediction"].to_list() == expected
    assert np.isnan(model.predict_proba(new)[:4]).all() and model.apply(new)[:4].tolist() == [-1] * 4
    assert "no answer" in str(model.explain(new[1:2])) and "Impossible value of SGOT" in str(model.explain(new[1:2]))
    rows = json.loads(run("predict", "m.granum", "new.csv", "--json").stdout)
    assert [row["prediction"] for row in rows] == expected and rows[0]["probability_fibrosis"] is None
    assert json.loads(run("explain", "m.granum", "new.csv", "--row", "1", "--json").stdout)["prediction"] is None
    assert model.rules_.predict(new[:1]).tolist() == ["fibrosis"]
    careful = Abstaining(LiverCDS(), sensitivity=0.9).fit(X, y)
    assert careful.decide(new)[:4].tolist() == careful.predict(new)[:4].tolist() == [None] * 4
