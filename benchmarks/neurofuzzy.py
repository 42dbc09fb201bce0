"""The neuro-fuzzy systems, and beside anfis-toolbox and pyfuzzylite, which run in an environment of their own."""

import itertools
import json
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from harness import MAX_ROWS, STANDARD, folds, main, show, timed
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

from granum import (
    BipolarNeuroFuzzy,
    FuzzySystem,
    NeuroFuzzyClassifier,
    NeuroFuzzyRegressor,
    PerceptionClassifier,
    Triangle,
)

HERE = Path(__file__).resolve().parent


def run_peer(name, *arguments):
    job = pickle.dumps([name, *(np.asarray(argument).tolist() for argument in arguments)])
    command = [HERE.parent / ".venv-fuzzy" / "bin" / "python", HERE / "fuzzy_peers.py"]
    return json.loads(subprocess.run(command, input=job, capture_output=True, check=True).stdout)


def defaults(tables):
    records = []
    for position, name in enumerate(STANDARD[:1] + STANDARD):
        for train, known, test, truth in folds(*tables.load(name, most_rows=MAX_ROWS)):
            for model in (NeuroFuzzyClassifier(), BipolarNeuroFuzzy(), PerceptionClassifier()):
                seconds = timed(model.fit, train, known)[1]
                loss = log_loss(truth, model.predict_proba(test), labels=model.classes_)
                scores = (
                    100 * model.score(test, truth),
                    loss,
                    seconds,
                    100 * np.mean(model.rules_.predict(test) == truth),
                )
                records += [(type(model).__name__, *scores, model.rules_.n_conditions)] * (position > 0)
    results = pd.DataFrame(records, columns=["model", "accuracy", "log loss", "fit s", "rules' accuracy", "conditions"])
    show("Defaults on the standard tables", results.groupby("model", sort=False).mean())


def glass(tables):
    """Window glass against other glass."""
    X, y = tables.load("glass")
    y, records = np.array(["float" in label for label in y]), {}
    for system, soft in itertools.product(("mamdani", "logical", "and-type", "or-type"), (False, True)):
        found = []
        for seed in range(20):
            train, test, known, truth = train_test_split(X, y, train_size=150, stratify=y, random_state=seed)
            model = NeuroFuzzyClassifier(
                2, system, soft=soft, coding="0/1", max_steps=200, batch_size=150, validation_fraction=None
            )
            usual = NeuroFuzzyClassifier(2, system, soft=soft).fit(train, known)
            found.append(
                [
                    [100 * fitted.score(test, truth), 20 * (fitted.system_ == "logical")]
                    for fitted in (model.fit(train, known), usual)
                ]
            )
        records[system + ", soft" * soft] = np.mean(found, axis=0).ravel()
    names = ["as in the paper", "logical of 20", "defaults", "logical of 20"]
    show(f"Two rules on glass, {y.sum()} against {np.sum(~y)} rows", pd.DataFrame(records, names).T, 1)


def bipolar(tables):
    """Three times ten folds of the 14 small tables, without their rows with gaps."""
    records = {}
    for name in STANDARD[:14]:
        X, y = tables.load(name)
        X, y = X.dropna().to_numpy(), y[X.notna().all(axis=1)]
        splits = list(RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=0).split(X, y))
        for n_terms, init in itertools.product((2, 3, 4, 5), ("mean-sd", "kmeans", "quartile")):
            scores = [BipolarNeuroFuzzy(init, n_terms).fit(X[a], y[a]).score(X[b], y[b]) for a, b in splits]
            records.setdefault((n_terms, init), {})[name] = 100 * np.mean(scores)
    results = pd.DataFrame(records)
    wins = {count: int((results[count, "quartile"] > results[count, "mean-sd"]).sum()) for count in (2, 3, 4, 5)}
    show("Bipolar accuracy, by terms", results.mean().unstack().assign(**{"quartile beats mean-sd, of 14": wins}), 2)


def friedman(_):
    X, y = make_friedman1(4000, 5, noise=1, random_state=0)
    data = X[:2000], y[:2000], X[2000:], y[2000:]
    records = {
        f"anfis-toolbox, {terms} terms, {epochs} epochs": measures
        for terms, epochs, *measures in run_peer("anfis", *data)
    }
    models = {"granum, defaults": NeuroFuzzyRegressor(8), "granum, relational": NeuroFuzzyRegressor(8, relational=5)}
    models |= {
        f"granum, {steps} steps": NeuroFuzzyRegressor(8, max_steps=steps, validation_fraction=None)
        for steps in (400, 500, 800)
    }
    for name, model in models.items():
        seconds = timed(model.fit, *data[:2], repeats=3)[1]
        records[name] = seconds, root_mean_squared_error(data[3], model.predict(data[2]))
    show("Friedman-1", pd.DataFrame(records, ["seconds", "RMSE"]).T)


def mamdani(_):
    rng, corners = np.random.default_rng(0), (np.arange(5)[:, None] + [-1, 0, 1]) / 4
    X, terms = rng.random((10_000, 3)), {f"t{at}": Triangle(*points) for at, points in enumerate(corners.tolist())}
    rules = [
        f"if a is {a} and b is {b} and c is {c} then y is t{rng.integers(5)}"
        for a, b, c in itertools.product(terms, repeat=3)
    ]
    system = FuzzySystem(dict.fromkeys("abc", terms), {"y": terms}, rules, output_range=(0, 1), resolution=100)
    (ours, seconds), (theirs, peer) = timed(system.predict, X, repeats=15), run_peer("mamdani", X, corners, rules)
    print(f"\nMamdani, 10,000 rows and 125 rules: {seconds:.4f} s, {peer / seconds:.0f} times pyfuzzylite's speed.")
    print(f"The answers differ by at most {np.abs(ours - theirs).max():.1e}.")


if __name__ == "__main__":
    main({part.__name__: part for part in (defaults, glass, bipolar, friedman, mamdani)}, [])
