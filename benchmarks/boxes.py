"""The box classifiers beside hyperbox-brain and artlib, which run in environments of their own."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import MAX_ROWS, STANDARD, folds, main, show, timed
from sklearn.datasets import make_classification
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import granum
from granum.registry import FAMILIES

HERE = Path(__file__).resolve().parent
NUMERIC = {"letter": 0.2, "magic": 0.1, "pendigits": 0.2, "satimage": 0.2}  # With their θ.
MIXED = {"adult": 0.2, "german_credit": 0.2}
ONLINE, BATCH = "numerical_data.incremental_learner.", "numerical_data.batch_learner."
# Ours, its settings, the peer's class with the same defaults, and the most training rows.
# The peer's time grows with their square or faster, and stays under two minutes with these.
PAIRS = {
    "Onln-GFMM": ("OnlineGFMM", {}, ONLINE + "onln_gfmm.OnlineGFMM", 4000),
    "IOL-GFMM": ("ImprovedOnlineGFMM", {}, ONLINE + "iol_gfmm.ImprovedOnlineGFMM", None),
    "FMNN": ("FMNN", {}, ONLINE + "fmnn.FMNNClassifier", 8000),
    "EFMNN": ("EFMNN", {}, ONLINE + "efmnn.EFMNNClassifier", 5000),
    "KNEFMNN": ("KNEFMNN", {}, ONLINE + "knefmnn.KNEFMNNClassifier", 5000),
    "RFMNN": ("RFMNN", {}, ONLINE + "rfmnn.RFMNNClassifier", None),
    "AGGLO-2": ("AgglomerativeGFMM", {}, BATCH + "accel_agglo_gfmm.AccelAgglomerativeLearningGFMM", 6000),
    "AGGLO-SM": ("AgglomerativeGFMM", {"method": "matrix"}, BATCH + "agglo_gfmm.AgglomerativeLearningGFMM", 800),
    "MRHGRC": (
        "MultiResolutionGFMM",
        {},
        "numerical_data.multigranular_learner.multi_resolution_gfmm.MultiGranularGFMM",
        8000,
    ),
    "EIOL-GFMM": ("EntropyGFMM", {}, "mixed_data.eiol_gfmm.ExtendedImprovedOnlineGFMM", 8000),
    "One-Hot": ("OneHotGFMM", {}, "mixed_data.onehot_onln_gfmm.OneHotOnlineGFMM", 2500),
    "Freq-Cat": ("FrequencyGFMM", {}, "mixed_data.freq_cat_onln_gfmm.FreqCatOnlineGFMM", 2500),
}
MEMORY = """
import sys, time
import granum
from sklearn.datasets import make_classification
X, y = make_classification(int(sys.argv[2]), 8, n_informative=8, n_redundant=0, n_classes=3, random_state=0)
model = granum.AgglomerativeGFMM(0.1, method=sys.argv[1]).fit(X[:99], y[:99])
start = time.perf_counter()
n_boxes, seconds = len(model.fit(X, y).boxes_), time.perf_counter() - start
print(n_boxes, seconds, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
FIRST_FIT = """
import sys, time
import granum
X, y = [[row % 7, row % 5, "ab"[row % 2]] for row in range(60)], [row % 3 for row in range(60)]
model = eval("granum." + sys.argv[1])
start = time.perf_counter()
model.fit(X, y).predict_proba(X)
print(time.perf_counter() - start)
"""


def split(tables, name, most_rows=None):
    """75/25 of the shuffled rows, scaled to [0, 1] with whole-number labels, as the peers need."""
    X, y = tables.load(name)
    numeric = X.select_dtypes("number")
    X = X.fillna("unknown").assign(**((numeric - numeric.min()) / (numeric.max() - numeric.min())))
    X = X.to_numpy() if numeric.shape == X.shape else X
    train, test, known, truth = train_test_split(X, np.unique(y, return_inverse=True)[1], random_state=0)
    if isinstance(X, pd.DataFrame):  # The peer's Freq-Cat fails on a category that it has not seen.
        words = X.columns.difference(numeric.columns)
        seen = test[words].isin(train[:most_rows][words].to_dict("list")).all(axis=1).to_numpy()
        test, truth = test[seen], truth[seen]
    most_tests = most_rows and max(most_rows, 1500)
    return train[:most_rows], known[:most_rows], test[:most_tests], truth[:most_tests]


def run_ours(model, train, known, test, truth):
    model.fit(train, known).predict(test)
    fit = timed(model.fit, train, known, repeats=5)[1]
    predicted, predict = timed(model.predict, test, repeats=5)
    return {"fit": fit, "predict": predict, "boxes": len(model.boxes_), "accuracy": 100 * np.mean(predicted == truth)}


def run_peer(environment, path, parameters, data):
    options = {}
    if isinstance(data[0], pd.DataFrame):
        options["categorical_features"] = [at for at, kind in enumerate(data[0].dtypes) if kind.kind != "f"]
    job = pickle.dumps((path, parameters, options, *(np.asarray(part).tolist() for part in data)))
    command = [HERE.parent / f".venv-{environment}" / "bin" / "python", HERE / "box_peers.py"]
    return json.loads(subprocess.run(command, input=job, capture_output=True, check=True).stdout)


def side_by_side(ours, theirs):
    record = {f"{step} ms": 1000 * ours[step] for step in ("fit", "predict")}
    record |= {f"{step} ratio": theirs[step] / ours[step] for step in ("fit", "predict")}
    record["peer's s"] = theirs["fit"] + theirs["predict"]
    return record | {
        f"{whose}{key}": record[key]
        for key in ("boxes", "accuracy")
        for whose, record in (("", ours), ("peer's ", theirs))
    }


def toolbox(tables):
    records = {}
    for learner, (name, settings, peer, most_rows) in PAIRS.items():
        for table, theta in (MIXED if peer.startswith("mixed") else NUMERIC).items():
            data, model = (
                split(tables, table, most_rows),
                getattr(granum, name)(theta, feature_range=(0, 1), **settings),
            )
            parameters = {"granular_theta": [theta, 2 * theta, 3 * theta]} if learner == "MRHGRC" else {"theta": theta}
            records[learner, table] = side_by_side(
                run_ours(model, *data), run_peer("toolbox", "hbbrain." + peer, parameters, data)
            )
            print(learner, table, *(f"{value:.1f}" for value in records[learner, table].values()), file=sys.stderr)
    results = pd.DataFrame(records).T
    show("Against hyperbox-brain", results, 1)
    means = np.log(results[["fit ratio", "predict ratio"]]).groupby(level=0, sort=False).mean()
    show("Geometric means", np.exp(pd.concat([means, means.mean().to_frame("all").T])), 0)


def artmap(tables):
    records = {}
    for table, theta in NUMERIC.items():
        data, peer = split(tables, table), "artlib.optimized.backends.cpp.FuzzyARTMAP.FuzzyARTMAP"
        ours = run_ours(granum.ImprovedOnlineGFMM(theta, feature_range=(0, 1)), *data)
        tries = [run_peer("artlib", peer, {"rho": rho, "alpha": 1e-3, "beta": 1.0}, data) for rho in (0.87, 0.9, 0.93)]
        records[table] = side_by_side(ours, min(tries, key=lambda theirs: abs(theirs["boxes"] - ours["boxes"])))
    show(
        "ImprovedOnlineGFMM against artlib's fuzzy ARTMAP, at the vigilance with the nearest number of boxes",
        pd.DataFrame(records).T,
        1,
    )


def growth(_):
    records = {}
    for n_features in (4, 16):
        X, y = make_classification(
            1_000_000, n_features, n_informative=n_features, n_redundant=0, n_classes=3, random_state=0
        )
        for model in (granum.OnlineGFMM(0.1), granum.ImprovedOnlineGFMM(0.1)):
            record = records[type(model).__name__, n_features] = {}
            for size, repeats in ((100_000, 3), (1_000_000, 1)):
                record[f"{size:,} s"] = timed(model.fit, X[:size], y[:size], repeats=repeats)[1]
                record[f"{size:,} boxes"] = len(model.boxes_)
            record["growth"] = record["1,000,000 s"] / record["100,000 s"]
    show("Ten times the rows", pd.DataFrame(records).T, 2)


def memory(_):
    records = {}
    for method, size in (("matrix", 20_000), ("sweep", 200_000)):
        boxes, seconds, peak = map(
            float, subprocess.check_output([sys.executable, "-c", MEMORY, method, str(size)]).split()
        )
        records[method] = {"rows": size, "boxes": boxes, "seconds": seconds, "peak MB of the process": peak / 1000}
    show("Agglomeration on 8 features", pd.DataFrame(records).T, 1)


def accuracy(tables):
    def measure(model, train, known, test, truth):
        seconds = timed(model.fit, train, known)[1]
        loss = log_loss(truth, model.predict_proba(test), labels=model.classes_)
        return {
            "accuracy": 100 * model.score(test, truth),
            "log loss": loss,
            "boxes": len(model.boxes_),
            "seconds": seconds,
        }

    standard = [list(folds(*tables.load(name, most_rows=MAX_ROWS))) for name in STANDARD]
    names = [family.classifier for family in FAMILIES.values() if family.classifier]
    names = [name for name in names if not getattr(granum, name).uses_unlabelled_rows]
    names = [name for name in names if "theta" in getattr(granum, name)().get_params()]
    means = {}
    for name in names:
        measure(getattr(granum, name)(), *standard[-6][0])
        means[name] = pd.DataFrame(
            [measure(getattr(granum, name)(), *fold) for table in standard for fold in table]
        ).mean()
    letter = pd.DataFrame(
        [measure(granum.HyperboxClassifier(), *fold) for fold in folds(*tables.load("letter"))]
    ).mean()
    show("Defaults on the standard tables", pd.DataFrame(means | {"HyperboxClassifier, all of letter": letter}).T)


def one_row(tables):
    train, known, test, truth = split(tables, "pendigits")
    records = {}
    for model in (
        SGDClassifier(),
        granum.HyperboxClassifier(),
        granum.OnlineGFMM(),
        granum.ImprovedOnlineGFMM(),
        granum.FMNN(),
    ):
        model.fit(train, known).partial_fit(test[:1], truth[:1])
        records[type(model).__name__] = {
            "predict": 1e6 * np.mean([timed(model.predict, test[row : row + 1])[1] for row in range(1000)]),
            "partial_fit": 1e6
            * np.mean([timed(model.partial_fit, test[row : row + 1], truth[row : row + 1])[1] for row in range(1000)]),
        }
    show("Microseconds for one row", pd.DataFrame(records).T, 0)


def first_fit(_):
    seconds = {}
    for call in (
        "HyperboxClassifier()",
        "OnlineGFMM()",
        "AgglomerativeGFMM(method='matrix')",
        "MultiResolutionGFMM()",
        "FrequencyGFMM()",
        "FMCN()",
    ):
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds[call] = float(subprocess.check_output([sys.executable, "-c", FIRST_FIT, call], env=environment))
    show(
        "The first fit and prediction ever; every other learner compiles no more than one of these",
        pd.DataFrame({"seconds": seconds}),
        1,
    )


if __name__ == "__main__":
    main({part.__name__: part for part in (toolbox, artmap, growth, memory, accuracy, one_row, first_fit)}, [])
