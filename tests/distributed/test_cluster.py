"""On two worker processes, with partitions that are sorted by class and one that is empty."""

import json
import os
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import granum
from granum import distributed
from granum.boxes import partitions
from tests.cli.test_commands import run
from tests.helpers import patients, true_risk, visits

UNSEEN, TRUTH = patients(4000, seed=1, gaps=0.02)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path_factory.mktemp("dask")}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def rows():
    X, y = patients(50_000, gaps=0.02)
    frame = X.assign(status=y).sort_values("status", ignore_index=True)
    frame.loc[49_999], frame.loc[7, "status"] = [120, 20, "pipe", "cat", "well"], None
    return frame


@pytest.fixture(scope="module")
def folder(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("parts")
    for at, part in enumerate([rows[:9000], rows[:0], rows[9000:18_000], rows[18_000:35_000], rows[35_000:]]):
        part.to_parquet(path / f"part.{at}.parquet", index=False)
    return path


@pytest.mark.parametrize(
    "learner",
    [
        granum.FuzzyRuleClassifier(),
        granum.FuzzyRuleClassifier(class_weight="balanced"),
        granum.HyperboxClassifier(),
        granum.ImprovedOnlineGFMM(0.1),
        granum.MultiResolutionGFMM(0.1),
        granum.RandomHyperboxes(n_estimators=20),
        granum.HyperboxBagging(granum.ImprovedOnlineGFMM(0.1), combine="merge", n_estimators=3, max_samples=5000),
    ],
    ids=repr,
)
def test_as_good_as_one_process(client, rows, folder, learner):
    model = distributed.fit(clone(learner), folder, "Status", client=client)
    known = rows.dropna(subset="status").sample(frac=1, random_state=0)
    alone = clone(learner).fit(known.drop(columns="status"), known.status)
    assert model.score(UNSEEN, TRUTH) > alone.score(UNSEEN, TRUTH) - 0.015 and repr(model) == repr(learner)
    if hasattr(model, "boxes_"):
        assert "pipe" in model.boxes_.encoder["smoker"].categories and model.boxes_.space.span[0] == 100
    else:
        assert model.rules_.counts == model.extract_rules(known, known.status).counts
        assert np.abs(model.predict_proba(UNSEEN) - alone.predict_proba(UNSEEN)).mean() < 0.015
    granum.save(model, "m")
    assert_array_equal(granum.load("m").predict_proba(UNSEEN), model.predict_proba(UNSEEN))


@pytest.mark.parametrize(
    "learner", [granum.OnlineGFMM(0.2), granum.AgglomerativeGFMM(0.2), granum.EntropyGFMM(0.2)], ids=repr
)
def test_every_row_is_in_a_box_and_threads_do_as_workers_do(client, folder, learner):
    on_workers, on_threads = (
        distributed.fit(clone(learner), folder, "status", client=runner) for runner in (client, None)
    )
    assert on_workers.boxes_.counts.sum() == 49_999 and on_workers.score(UNSEEN, TRUTH) > 0.6
    assert_array_equal(on_workers.boxes_.corners, on_threads.boxes_.corners)


def test_members_on_several_partitions_and_a_limit_on_boxes(folder, monkeypatch):
    monkeypatch.setattr(partitions, "MAX_CELLS", 100_000)
    monkeypatch.setattr(partitions, "MAX_BOX_CELLS", 8000)
    model = distributed.fit(granum.RandomHyperboxes(n_estimators=24), folder, "status")
    assert len(model.estimators_) == 24 and model.oob_score_ == pytest.approx(model.score(UNSEEN, TRUTH), abs=0.05)
    with pytest.warns(granum.TableNotice, match=r"Only the 1,\d+ boxes"):
        assert distributed.fit(granum.HyperboxClassifier(), folder, "status").score(UNSEEN, TRUTH) > 0.78


def test_a_number_as_the_target(client, rows):
    frame = dd.from_pandas(rows.drop(columns="status").assign(risk=true_risk(rows)), npartitions=3)
    model = distributed.fit(granum.FuzzyRuleRegressor(), frame, "risk", client=client)
    X = patients(seed=2)[0]
    assert model.score(X, true_risk(X)) > 0.99


def test_predict(client, rows, folder):
    model = granum.HyperboxClassifier().fit(UNSEEN, TRUTH)
    found = distributed.predict(model, folder, client=client).compute(scheduler=client)
    assert found.prediction.tolist() == model.predict(rows).tolist()
    assert_allclose(found[["probability_ill", "probability_well"]], model.predict_proba(rows))
    with pytest.raises(ValueError, match="no column 'bmi'"):
        distributed.predict(model, dd.read_parquet(folder).drop(columns="bmi"))


@pytest.mark.parametrize("learner", [granum.FMNN(), granum.BoxSpreading(), granum.TreeHyperboxes()], ids=repr)
def test_what_cannot_be_distributed_says_so(folder, learner):
    with pytest.raises(TypeError, match="cannot be distributed"):
        distributed.fit(learner, folder, "status")


@pytest.mark.parametrize("model", ["rules", "boxes"])
def test_the_commands(client, rows, folder, model):
    options = [str(folder), "--scheduler", client.scheduler.address]
    result = json.loads(
        run("fit", *options, "-t", "status", "--drop", "pet", "--model", model, "-o", "m", "--json").stdout
    )
    assert result["rows"] == pytest.approx(49_000, abs=150) and result["columns"]["pet"] == "ignore"
    assert result["held_out"]["this_model"]["accuracy"] > 0.8
    run("predict", "m", *options, "-o", "answers")
    assert pd.read_parquet("answers").prediction.tolist() == granum.load("m").predict(rows).tolist()
    assert "a new folder" in run("predict", "m", *options, "-o", "answers", status=1).stderr


@pytest.mark.parametrize(("option", "leaks"), [([], False), (["--group", "patient_id"], False), (["--no-group"], True)])
def test_the_command_holds_out_whole_patients(client, option, leaks):
    X, y = visits(3000, 4)
    X.assign(coin=y).sample(frac=1, random_state=0).to_parquet("visits.parquet", index=False)
    arguments = "visits.parquet", "-t", "coin", "--model", "boxes", "--scheduler", client.scheduler.address
    result = json.loads(run("fit", *arguments, *option, "--json").stdout)
    assert (result["held_out"]["this_model"]["accuracy"] > 0.7) == leaks


def test_out_of_bag_rows_are_of_other_patients(monkeypatch):
    monkeypatch.setattr(partitions, "MAX_CELLS", 10_000)
    X, y = visits(300, 10)
    frame = dd.from_pandas(X.assign(coin=y), npartitions=3)
    with pytest.warns(granum.TableNotice, match="patient_id"):
        assert distributed.fit(granum.HyperboxBagging(), frame, "coin").oob_score_ < 0.65
    assert distributed.fit(granum.HyperboxBagging(), frame, "coin", group=False).oob_score_ > 0.9


class DieOnce(WorkerPlugin):
    """Ends the process of the first worker that starts such a task."""

    def __init__(self, task, mark):
        self.task, self.mark = task, mark

    def transition(self, key, start, finish, **_):
        if finish == "executing" and self.task in str(key):
            try:
                self.mark.touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)


@pytest.mark.parametrize(
    ("learner", "task"),
    [
        (granum.HyperboxClassifier(), "_merge"),
        (granum.FuzzyRuleClassifier(), "_expand"),
        (granum.HyperboxBagging(), "_train"),
    ],
    ids=repr,
)
def test_a_killed_worker_changes_nothing(client, folder, learner, task):
    calm, mark = distributed.fit(clone(learner), folder, "status", client=client), Path("killed").resolve()
    client.register_plugin(DieOnce(task, mark), name="die")
    shaken = distributed.fit(clone(learner), folder, "status", client=client)
    client.unregister_worker_plugin("die")
    assert mark.exists()
    assert_array_equal(shaken.predict_proba(UNSEEN), calm.predict_proba(UNSEEN))


def test_centres_are_those_of_one_process(client, rows, folder):
    frame, X = dd.read_parquet(folder).drop(columns="status"), rows.drop(columns="status")
    model = granum.FuzzyCMeans(
        3, m=1.5, init=X.dropna()[:3], max_iter=4, tol=0, scale=True, column_types={"smoker": "ignore"}
    )
    assert_allclose(distributed.fit(clone(model), frame, client=client).cluster_centers_, model.fit(X).cluster_centers_)
    som = distributed.fit(granum.FuzzySOM((6, 6)), frame, client=client)
    assert som.quantization_error(X) < 1.02 * granum.FuzzySOM((6, 6)).fit(X).quantization_error(X)
    assert_array_equal(distributed.predict(som, frame).compute()["map_unit"], som.predict(X))
