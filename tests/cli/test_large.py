"""Batches are made tiny, so that small files stand for large ones."""

import gzip
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import granum
from granum.evaluation import batches
from granum.tables import files, parquet
from tests.cli.test_commands import run
from tests.helpers import patients, visits


@pytest.fixture
def tiny_batches(monkeypatch):
    def shrink():
        for module, name, value in [
            (files, "BATCH_BYTES", 2000),
            (parquet, "BATCH_CELLS", 500),
            (batches, "SMALL_BYTES", 0),
            (batches, "MAX_CELLS", 0),
            (batches, "SAMPLE_ROWS", 500),
        ]:
            monkeypatch.setattr(module, name, value)

    return shrink


def table(n_rows=1500, seed=0):
    X, y = patients(n_rows, seed, gaps=0.03)
    return X.assign(status=y)


FORMS = {
    "plain.csv": lambda frame: frame.to_csv(index=False).encode(),
    "zipped.csv.gz": lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
    "wide.txt": lambda frame: frame.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "german.csv": lambda frame: ("Titel\n\n" + frame.to_csv(index=False, sep=";", decimal=",")).encode("cp1252"),
    "typed.parquet": lambda frame: frame.to_parquet(),
}


@pytest.mark.parametrize("name", FORMS)
def test_batches_give_the_same_predictions(tiny_batches, name):
    frame = table(600)
    granum.save(granum.FuzzyRuleClassifier().fit(frame.drop(columns="status"), frame.status), "m")
    notes = [f'row {row} said\n"fine", mostly\n' if row % 3 else "5' 2" for row in range(600)]
    frame["note"] = [*notes[:-20], *["Die Größe wurde später geändert, für Frau Müller"] * 20]
    Path(name).write_bytes(FORMS[name](frame))

    def results():
        run("predict", "m", name, "-o", "o.parquet")
        texts = [
            run(*command, "m", name).stdout
            for command in (["predict"], ["predict", "--json"], ["explain", "--row", "444"])
        ]
        return [*texts, pd.read_parquet("o.parquet").to_csv()]

    whole = results()
    tiny_batches()
    assert results() == whole and "Größe" in whole[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("old,20,never,cat,ill", "row 1201 (line 1202): 'old'"),
        ("1,2,3,4,5,6", "row 1201 (line 1202) has 6"),
        ('1,"2', "line 1202 opens"),
    ],
)
def test_a_late_fault_is_placed_and_loses_nothing(tiny_batches, line, message):
    lines = table().to_csv(index=False).splitlines()
    Path("t.csv").write_text("\n".join(lines))
    Path("bad.csv").write_text("\n".join([*lines[:1201], line, *lines[1201:]]))
    Path("o.csv").write_text("old")
    run("fit", "t.csv", "-t", "status", "--model", "online-gfmm", "-o", "m")
    before = Path("m").read_bytes()
    tiny_batches()
    assert message in run("predict", "m", "bad.csv", "-o", "o.csv", status=1).stderr
    assert message in run("fit", "bad.csv", "--update", "m", status=1).stderr
    assert (Path("m").read_bytes(), Path("o.csv").read_text()) == (before, "old")


@pytest.mark.parametrize("model", ["boxes", "improved-online-gfmm", "entropy-gfmm"])
@pytest.mark.parametrize("name", ["plain.csv", "typed.parquet"])
def test_fit_streams_a_sorted_file(tiny_batches, model, name):
    frame = table(3000).sort_values("status")
    frame.insert(0, "n", range(3000))
    frame.iloc[-3:, -3:] = [["pipe", "cat", "frail"], ["never", "cat", None], ["never", "cat", "WELL"]]
    Path(name).write_bytes(FORMS[name](frame))
    tiny_batches()
    result = json.loads(run("fit", name, "-t", "status", "--model", model, "-o", "m", "--json").stdout)
    assert result["classes"] == frame.status.str.lower().value_counts().to_dict() and result["rows_without_target"] == 1
    assert result["columns"]["n"] == "ignore" and result["held_out"]["this_model"]["accuracy"] > 0.6
    fitted, unseen = granum.load("m"), table(seed=1)
    assert fitted.boxes_.counts.sum() == 2999 and fitted.score(unseen, unseen.status) > 0.68


@pytest.mark.parametrize("labels", [["ill", "well", "frail"], [1, 2, 0], ["0.5", "1.50", "2.5"]])
def test_update_goes_on_where_a_fit_stopped(labels):
    first, later = (
        own.assign(status=own.status.map({"ill": labels[0], "well": labels[1]})) for own in (table(), table(seed=1))
    )
    later.loc[later.age > 75, "status"] = labels[2]
    first.to_csv("first.csv", index=False)
    later.iloc[:, ::-1].to_csv("later.csv", index=False)
    run("fit", "first.csv", "-t", "status", "--task", "classes", "--model", "boxes", "-o", "m")
    expected = granum.load("m").partial_fit(later, later.status.replace("1.50", "1.5"))
    assert "Learned from 1,500 rows" in run("fit", "later.csv", "--update", "m").stdout
    found = pd.read_csv(io.StringIO(run("predict", "m", "first.csv").stdout)).filter(like="probability")
    assert_allclose(found, expected.predict_proba(first))
    assert found.shape[1] == 3 and "IF" in run("rules", "m").stdout


def test_an_interrupted_update_leaves_the_old_model(tiny_batches, monkeypatch):
    table().to_csv("t.csv", index=False)
    run("fit", "t.csv", "-t", "status", "--model", "boxes", "-o", "m")
    before = Path("m").read_bytes()

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", interrupt)
    run("fit", "t.csv", "--update", "m", status=130)
    assert Path("m").read_bytes() == before and sorted(path.name for path in Path().iterdir()) == ["m", "t.csv"]


def test_an_absent_input_is_named_and_any_incremental_model_updates():
    table(200).to_csv("t.csv", index=False)
    run("fit", "t.csv", "-t", "status", "--model", "fmnn", "-o", "m")
    assert "absent.csv" in run("predict", "m", "absent.csv", "-o", "o.csv", status=1).stderr
    assert json.loads(run("fit", "t.csv", "--update", "m", "-o", "n", "--json").stdout)["rows"] == 200
    assert [granum.load(name).boxes_.counts.sum() for name in "mn"] == [200, 400]


def test_what_cannot_be_updated():
    table(200).to_csv("t.csv", index=False)
    run("fit", "t.csv", "-t", "status", "-o", "m")
    assert "cannot go on learning" in run("fit", "t.csv", "--update", "m", status=1).stderr
    assert "no option" in run("fit", "t.csv", "--update", "m", "--drop", "age", status=1).stderr


@pytest.mark.parametrize(
    "options",
    [
        ["random-hyperboxes", "--set", "n_estimators=10"],
        ["bagging", "--set", "combine=merge", "--set", "estimator=online-gfmm", "--set", "estimator__theta=0.2"],
        ["tree-hyperboxes"],
    ],
)
def test_ensembles_by_name(options):
    table(200).to_csv("t.csv", index=False)
    assert "IF" in run("fit", "t.csv", "-t", "status", "-o", "m", "--model", *options).stdout
    predicted = pd.read_csv(io.StringIO(run("predict", "m", "t.csv").stdout))
    assert np.mean(predicted.prediction == predicted.status) > 0.8
    assert "Box" in run("explain", "m", "t.csv", "--row", "2").stdout


@pytest.mark.parametrize(
    ("option", "shuffled", "leaks"),
    [([], False, False), ([], True, False), (["--group", "Patient_ID"], True, False), (["--no-group"], True, True)],
)
def test_no_row_of_a_tested_patient_is_learned_before_the_test(tiny_batches, option, shuffled, leaks):
    X, y = visits(400)
    frame = X.round(3).assign(coin=np.where(np.arange(len(y)) % 10, y, None))
    (frame.sample(frac=1, random_state=0) if shuffled else frame).to_csv("visits.csv", index=False)
    tiny_batches()
    result = json.loads(run("fit", "visits.csv", "-t", "coin", "--model", "boxes", "-o", "m", *option, "--json").stdout)
    assert (result["held_out"]["this_model"]["accuracy"] > 0.7) == leaks
    assert result["rows"] == granum.load("m").boxes_.counts.sum() == 2160
