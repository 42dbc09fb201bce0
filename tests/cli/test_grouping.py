import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from granum.metrics import matched_accuracy
from tests.cli.test_commands import run


@pytest.fixture
def groups():
    """Three groups, of which the last has no label."""
    X, y = make_blobs(150, centers=[[30, 20], [50, 30], [70, 18]], random_state=0)
    labels = np.where((y < 2) & (np.arange(150) % 8 == 0), np.array(["01", "=ill", ""])[y], None)
    frame = pd.DataFrame({"id": [f"{n:04}" for n in range(150)], "status": labels, "age": X[:, 0], "bmi": X[:, 1]})
    frame.round(2).to_csv("t.csv", index=False)
    return y


def test_label_fills_what_it_reaches(groups):
    result, given = run("label", "t.csv", "-t", "status"), pd.read_csv("t.csv", dtype=str)
    found = pd.read_csv(io.StringIO(result.stdout), dtype={"id": str, "status": str})
    assert found.status.fillna("").tolist() == np.array(["01", "'=ill", ""])[groups].tolist()
    assert (
        found.label_source.tolist()
        == np.select([given.status.notna(), groups < 2], ["given", "spread"], "out of reach").tolist()
    )
    assert found.id.equals(given.id) and (found.label_confidence > 0.8).equals(found.label_source == "spread")
    first = found.label_next.idxmin()
    assert groups[first] == 2 and f"header: {first + 1}," in result.stderr.replace("\n", " ")


def test_label_keeps_a_columns_type_and_saves_its_model(groups):
    pd.read_csv("t.csv").assign(status=pd.array(np.where(np.arange(150) % 5, None, groups), "Int32")).to_parquet(
        "t.parquet"
    )
    summary = json.loads(run("label", "t.parquet", "-t", "status", "-o", "o.parquet", "--save", "m", "--json").stdout)
    assert (summary["given"], sum(summary["filled"].values()), summary["out_of_reach"]) == (30, 120, 0)
    assert pd.read_parquet("o.parquet").status.equals(pd.Series(groups, dtype="int32"))
    assert pd.read_csv(io.StringIO(run("predict", "m", "t.csv").stdout)).prediction.tolist() == groups.tolist()
    assert "The rule that fits best" in run("rules", "m").stdout
    assert "no empty cell" in run("label", "o.parquet", "-t", "status", status=1).stderr


@pytest.mark.parametrize("options", [[], ["--model", "mfmn", "--clusters", "3"]])
def test_cluster(groups, options):
    told = run("cluster", "t.csv", "--drop", "status", "-o", "o.csv", "--save", "m", *options).stdout
    clusters = pd.read_csv("o.csv").cluster
    assert matched_accuracy(groups, clusters) == 1 and all(f"THEN cluster {own}" in told for own in range(3))
    assert ("suggestion" in told) == (not options)
    assert pd.read_csv(io.StringIO(run("predict", "m", "t.csv").stdout)).cluster.equals(clusters)
    assert f"Row 1: cluster {clusters[0]}." in run("explain", "m", "t.csv", "--row", "1").stdout
    result = json.loads(run("cluster", "t.csv", "--drop", "status", "--json", *options).stdout)
    assert [row["cluster"] for row in result["table"]] == clusters.tolist() and result["sizes"] == [50] * 3


@pytest.mark.parametrize(("model", "kept"), [("rules", True), ("spreading", True), ("ssfmm", True), ("boxes", False)])
def test_fit_keeps_unlabelled_rows_for_the_models_that_gain(groups, model, kept):
    result = json.loads(run("fit", "t.csv", "-t", "status", "--model", model, "--json", "-o", "m").stdout)
    assert result["unlabelled_rows_kept"] == kept * (150 - result["rows"])
    assert result["held_out"]["this_model"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cluster", "t.csv", "-o", "t.csv"], "also an input"),
        (["cluster", "t.csv", "--save", "t.csv"], "Give --save another name"),
        (["cluster", "t.csv", "-o", "x", "--save", "x"], "same file"),
        (["cluster", "t.csv", "--clusters", "151"], "only 150 different rows"),
        (["cluster", "t.csv", "--model", "rules"], "no clusterer 'rules'"),
        (["label", "t.csv", "-t", "state"], "no column 'state'"),
    ],
)
def test_refusals(groups, arguments, message):
    before = Path("t.csv").read_bytes()
    assert message in run(*arguments, status=1).stderr and Path("t.csv").read_bytes() == before


def test_fuzzy_c_means_scales_the_columns(groups):
    pd.read_csv("t.csv").assign(noise=np.random.default_rng(0).normal(0, 1e4, 150)).to_csv("t.csv", index=False)
    result = run("cluster", "t.csv", "--model", "fuzzy-c-means", "--clusters", "3", "--drop", "status")
    found = pd.read_csv(io.StringIO(result.stdout))
    assert matched_accuracy(groups, found.cluster) > 0.95
    assert (found.filter(like="membership").to_numpy().argmax(axis=1) == found.cluster).all()


def test_map_writes_positions_and_pictures_but_replaces_nothing_unasked(groups):
    summary = json.loads(run("map", "t.csv", "-t", "status", "--shape", "3x5", "--save", "m.granum", "--json").stdout)
    found = pd.read_csv("t-map.csv")
    assert summary["shape"] == [3, 5]
    assert found.map_row.max() <= 2 < found.map_column.max() <= 4
    assert [Path(path).read_bytes()[1:4] for path in summary["pictures"].values()] == [b"PNG"] * 4
    assert pd.read_csv(io.StringIO(run("predict", "m.granum", "t.csv").stdout))[found.columns].equals(found)
    assert "t-map.csv exists" in run("map", "t.csv", status=1).stderr
