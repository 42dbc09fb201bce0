"""Every estimator through every method, and every command, on tables of awkward shapes. It needs Linux.

The tables are generated here, and nothing was tuned on them. Each cell runs in a process of its own, under a cap on
time and memory. ONLY="FMNN FuzzySOM" in the environment limits the estimators, and SHAPES="wide gaps" the tables.
"""

import multiprocessing
import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import main, show, timed
from sklearn.base import is_clusterer, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.tree import DecisionTreeClassifier

import granum
from granum.registry import ESTIMATORS

MAX_SECONDS, MAX_BYTES = 60, 12 * 2**30
SHAPES = {
    "1,000": {"n_rows": 1000},
    "10,000": {"n_rows": 10_000},
    "100,000": {"n_rows": 100_000},
    "wide": {"n_rows": 1000, "n_columns": 2000},
    "classes": {"n_rows": 10_000, "n_classes": 100},
    "categories": {"n_rows": 50_000, "n_categories": 10_000},
    "gaps": {"n_rows": 10_000, "gaps": 0.3},
}
FEW_LABELS = ("BoxSpreading", "SSFMM", "ReflexFMN")
PEERS = {
    "boosting": (HistGradientBoostingClassifier(), "FuzzyRuleClassifier"),
    "boosting, numbers": (HistGradientBoostingRegressor(), "FuzzyRuleRegressor"),
    "calibrated boosting": (CalibratedClassifierCV(HistGradientBoostingClassifier()), "Abstaining"),
    "forest": (RandomForestClassifier(n_jobs=-1), "HyperboxBagging RandomHyperboxes TreeHyperboxes"),
    "tree": (DecisionTreeClassifier(), "PerceptionClassifier LiverCDS"),
    "network": (MLPClassifier(early_stopping=True), "NeuroFuzzyClassifier BipolarNeuroFuzzy"),
    "network, numbers": (MLPRegressor(early_stopping=True), "NeuroFuzzyRegressor"),
    "spreading": (LabelSpreading("knn", n_jobs=-1), " ".join(FEW_LABELS)),
    "k-means": (KMeans(8), "FuzzyCMeans BoxClustering MinMaxClustering MFMM MFMN CFMNN SCFMN"),
    "k-means, 400": (KMeans(400), "FuzzySOM"),
    "neighbours": (KNeighborsClassifier(n_jobs=-1), ""),
}


def make_table(n_rows, n_columns=12, n_classes=3, n_categories=0, gaps=0.0):
    """Curved, overlapping classes in six skewed columns of unlike scales. The rest are noise."""
    rng = np.random.default_rng(2027)
    y = rng.integers(n_classes, size=n_rows)
    hidden = rng.normal(0, 1.5, (n_classes, 4))[y] + rng.normal(size=(n_rows, 4))
    telling = np.tanh(hidden @ rng.normal(0, 0.4, (4, 6))) + rng.normal(0, 0.1, (n_rows, 6))
    values = np.c_[np.exp(telling) * 10.0 ** np.arange(-2, 4), rng.normal(size=(n_rows, n_columns - 6))]
    X = pd.DataFrame(np.where(rng.random(values.shape) < gaps, np.nan, values)).add_prefix("column ")
    if n_categories:
        X["place"] = np.char.add(
            "p", (rng.integers(n_categories, size=n_rows) // 3 * 3 + y % 3 * (rng.random(n_rows) < 0.3)).astype(str)
        )
    return X, y, hidden[:, 0] * hidden[:, 1]


def chosen(variable, everything):
    return os.environ.get(variable, "").split() or list(everything)


def peer_of(name):
    return next((peer for peer, (_, names) in PEERS.items() if name in names.split()), "neighbours")


def target_for(model, name, classes, numbers):
    few = name in (*FEW_LABELS, "spreading")
    return numbers if is_regressor(model) else np.where(few & (np.arange(len(classes)) % 10 > 0), -1, classes)


def megabytes(key):
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def apart(job, *arguments):
    """What the job yields before it ends or is stopped, with its peak memory."""

    def work():
        resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
        Path("/proc/self/clear_refs").write_text("5")
        start = megabytes("VmRSS")
        try:
            for key, value in job(*arguments):
                sender.send({key: value, "MB": megabytes("VmHWM") - start})
            sender.send({"ended": ""})
        except Exception as error:
            sender.send({"ended": f"{type(error).__name__}: {str(error)[:70]}"})

    receiver, sender = multiprocessing.Pipe(False)
    (child := multiprocessing.get_context("fork").Process(target=work)).start()
    found, deadline = {}, time.monotonic() + MAX_SECONDS
    while "ended" not in found:
        found |= receiver.recv() if receiver.poll(max(deadline - time.monotonic(), 0)) else {"ended": "stopped"}
    child.kill()
    child.join()
    return found


def granum_paths(name, X, classes, numbers):
    model = getattr(granum, name)()
    y = target_for(model, name, classes, numbers)
    heard = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    yield "fit", timed(model.fit, X, y)[1]
    signal.setitimer(signal.ITIMER_REAL, 0)
    yield "Ctrl-C", np.diff([*heard, time.perf_counter()]).max()  # The longest that a signal had to wait.
    for method in ("predict", "predict_proba"):
        if hasattr(model, method):
            yield method, timed(getattr(model, method), X)[1]
    yield "explain", timed(lambda: str(model.explain(X[:100])))[1]
    rows = slice(50_000)  # As the command line takes.
    yield "rules", timed(lambda: str(model.extract_rules(X[rows], None if is_clusterer(model) else y[rows])))[1]
    with TemporaryDirectory() as folder:
        yield "save", timed(granum.save, model, f"{folder}/m")[1]
        yield "load", timed(granum.load, f"{folder}/m")[1]


def peer_paths(name, X, classes, numbers):
    words = make_column_transformer(
        (OrdinalEncoder(), make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    model = make_pipeline(words, SimpleImputer(), StandardScaler(), PEERS[name][0])
    yield "fit", timed(model.fit, X, target_for(model, name, classes, numbers))[1]
    yield "predict", timed(model.predict, X)[1]


def warm_up(names):
    """Compiled code is loaded here, and each process inherits it."""
    for table in (make_table(600), make_table(600, n_categories=9, gaps=0.1)):
        for name in names:
            list(granum_paths(name, *table))


def estimators(_):
    names, rows = chosen("ONLY", sorted(ESTIMATORS)), {}
    tables = {shape: make_table(**SHAPES[shape]) for shape in chosen("SHAPES", SHAPES)}
    # First, since the peers' threads would hang in a fork of a process that has used OpenMP.
    peers = {
        (shape, peer): apart(peer_paths, peer, *tables[shape]) for shape in tables for peer in set(map(peer_of, names))
    }
    warm_up(names)
    for shape, table in tables.items():
        for name in names:
            ours, peer = apart(granum_paths, name, *table), peers[shape, peer_of(name)]
            both = [sum(found.get(key, np.nan) for key in ("fit", "predict")) for found in (ours, peer)]
            rows[shape, name] = ours | {"peer": both[1], "peer MB": peer.get("MB"), "ratio": both[0] / both[1]}
        frame = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows))
        show(f"Seconds: {shape}. The peer's, and the ratio, are for fit and predict", frame.loc[shape], 2)
    show("The highest ratios", frame.nlargest(20, "ratio")[["fit", "predict", "peer", "ratio", "ended"]], 2)
    if {"10,000", "100,000"} <= set(frame.index.levels[0]):
        kept = ["fit", "predict", "MB"]
        show("Growth at ten times the rows", frame.loc["100,000", kept] / frame.loc["10,000", kept], 1)


def through_interfaces(name, n_rows):
    import polars as pl

    X, *targets = make_table(n_rows)
    model = getattr(granum, name)()
    y = target_for(model, name, *targets)
    with TemporaryDirectory() as folder:
        X.to_csv(f"{folder}/t.csv", index=False)
        forms = {
            "numpy": lambda: X.to_numpy(),
            "pandas": lambda: X,
            "polars": lambda: frame,
            "file": lambda: granum.read_table(f"{folder}/t.csv"),
        }
        frame = pl.from_pandas(X)
        for form, get in forms.items():
            yield f"fit, {form}", timed(lambda get=get: model.fit(get(), y), repeats=3)[1]
            yield f"predict, {form}", timed(lambda get=get: model.predict(get()), repeats=3)[1]
            if form != "file":
                yield f"one row, {form}", timed(model.predict, get()[:1], repeats=50)[1]


def interfaces(_):
    warm_up(names := chosen("ONLY", sorted(ESTIMATORS)))
    frame = pd.DataFrame([apart(through_interfaces, name, 1000) for name in names], names).drop(columns=["MB", "ended"])
    show("Milliseconds, 1,000 rows", 1000 * frame.sort_index(axis=1), 2)


def commands(_):
    lines = [
        "fit t.csv -t y -o m.granum",
        "fit t.csv -t y --model boxes",
        "fit t.csv -t y --max-error 0.05 --report r.html",
        "predict m.granum t.csv -o p.csv",
        "explain m.granum t.csv --row 1",
        "rules m.granum",
        "refit m.granum t.csv",
        "export m.granum --to sql",
        "compare t.csv -t y",
        "label few.csv -t y -o p.csv",
        "cluster t.csv --drop y -o p.csv",
        "map t.csv --drop y -o p.csv",
        "liver t.csv --age column_0 --ast column_1 --alt column_2 --platelets column_4 -o p.csv",
        "liver t.csv -t y --positive c1",
    ]
    rows = {}
    for shape in chosen("SHAPES", SHAPES):
        X, y, _ = make_table(**SHAPES[shape])
        with TemporaryDirectory() as folder:
            X = X.rename(columns=lambda name: name.replace(" ", "_")).round(5)
            X.assign(y=np.char.add("c", y.astype(str))).to_csv(f"{folder}/t.csv", index=False)
            X.assign(y=np.where(np.arange(len(y)) % 10, "", np.char.add("c", y.astype(str)))).to_csv(
                f"{folder}/few.csv", index=False
            )
            for line in lines:
                words = ["timeout", str(3 * MAX_SECONDS), sys.executable, "-m", "granum", *line.split()]
                start, child = (
                    time.perf_counter(),
                    subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
                )
                _, status, usage = os.wait4(child.pid, 0)
                took = f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1000:.0f} MB"
                rows.setdefault(line[:48], {})[shape] = took + ", failed" * bool(status)
    show("Commands", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main({part.__name__: part for part in (estimators, interfaces, commands)}, [])
