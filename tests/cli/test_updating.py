"""`granum fit --update` keeps a model's meaning, or leaves its file alone."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

import granum
from tests.cli.test_commands import run
from tests.helpers import patients

NEW = patients(1000, seed=2)[0]


def table(n_rows, seed, labels=("ill", "well")):
    X, y = patients(n_rows, seed)
    return X.assign(status=np.where(y == "ill", *labels))


def start(frame, model="boxes"):
    frame.to_csv("start.csv", index=False)
    run("fit", "start.csv", "-t", frame.columns[-1], "--model", model, "-o", "m")
    return Path("m").read_bytes()


@pytest.mark.parametrize("model", ["boxes", "improved-online-gfmm", "entropy-gfmm", "fmnn"])
def test_rules_describe_the_whole_model_after_a_batch_of_one_class(model):
    start(table(500, 0), model)
    before = granum.load("m")
    table(50, 1).query("status == 'ill'").to_csv("more.csv", index=False)
    run("fit", "more.csv", "--update", "m")
    after = granum.load("m")
    agreements = [np.mean(fitted.rules_.predict(NEW) == fitted.predict(NEW)) for fitted in (before, after)]
    assert agreements[1] > max(agreements[0] - 0.05, 0.75)
    assert after.rules_.agreement is None and not after.rules_.counts and "CF" not in run("rules", "m").stdout
    assert "approximate" in run("export", "m", "--to", "sql").stderr


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        (("ill", "well"), ("ill", "well"), ["-t", "age"], "predicts 'status'"),
        (("ill", "well"), (1, 0), [], "shares none"),
        (("ill", "well"), ("sick", "well"), [], "recoded"),
        (("ill", "well"), ("well", "ill"), [], "recoded"),
        ((1, 0), (2, 1), [], "recoded"),
    ],
)
def test_another_task_is_refused(old, new, options, message):
    before = start(table(300, 0, old))
    table(100, 1, new).to_csv("more.csv", index=False)
    assert message in run("fit", "more.csv", "--update", "m", *options, status=1).stderr
    assert Path("m").read_bytes() == before


def test_a_new_class_beside_an_absent_one_is_learned():
    iris = load_iris(as_frame=True).frame
    start(iris[:100])
    iris.query("target != 1").to_csv("more.csv", index=False)
    run("fit", "more.csv", "--update", "m")
    assert np.mean(granum.load("m").rules_.predict(iris) == iris.target) > 0.9


def test_partial_fit_refuses_an_input_as_its_target():
    X, y = patients(300)
    with pytest.raises(granum.TableError, match="predicts 'status'"):
        granum.OnlineGFMM(0.2).fit(X, y).partial_fit(X, X.smoker)


def test_batches_of_one_class_do_not_tip_the_probabilities():
    (X, y), (more, labels) = patients(1000), patients(600, seed=1)
    model = granum.ImprovedOnlineGFMM(0.1).fit(X, y)
    model.partial_fit(more[labels == "ill"], labels[labels == "ill"])
    ill_share = (np.sum(y == "ill") + np.sum(labels == "ill")) / (1000 + np.sum(labels == "ill"))
    assert np.mean(model.calibration_.labels == 1) == pytest.approx(ill_share, abs=0.1)
