"""The fuzzy rule learner beside its peers. Every contender may use every core."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import MAX_ROWS, STANDARD, flatten, folds, main, show, timed
from imodels import FIGSClassifier, FIGSRegressor
from lightgbm import LGBMClassifier
from sklearn.datasets import load_diabetes, make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier

from granum import FuzzyRuleClassifier, FuzzyRuleRegressor
from granum.rules import forest
from granum.rules.losses import Softmax

PEAK_MEMORY = """
import sys
import numpy as np
from granum import FuzzyRuleClassifier

def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024

FuzzyRuleClassifier().fit(np.arange(40.0)[:, None], np.arange(40) > 20)
before = peak()
FuzzyRuleClassifier().fit(np.load(sys.argv[1]), np.load(sys.argv[2]))
print(before, peak())
"""


def budget_for(y):
    return max(24, 10 * len(np.unique(y)))


def pruned_tree(budget):
    sizes = sorted({size for size in (2, 3, 4, 6, 8, 12, 16, 24, 32, 48) if size <= budget} | {budget + 1})
    inner = KFold(3, shuffle=True, random_state=0)
    return GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_leaf_nodes": sizes}, cv=inner)


CLASSIFIERS = {
    "granum": lambda budget: FuzzyRuleClassifier(),
    "CART": pruned_tree,
    "FIGS": lambda budget: FIGSClassifier(max_rules=budget),
    "LightGBM": lambda budget: LGBMClassifier(verbose=-1),
    "forest": lambda budget: RandomForestClassifier(random_state=0, n_jobs=-1),
}


def warm_up(names):
    X, y = make_classification(100, random_state=0)
    for name in names:
        CLASSIFIERS[name](24).fit(X, y).predict(X)


def contest(names, train, y, test, truth):
    """One record for each contender on one split. granum gets the raw table."""
    classes, codes = np.unique(y, return_inverse=True)
    flat, seen = flatten(train, test), np.isin(truth, classes)
    for name in names:
        known, unseen = (train, test) if name == "granum" else flat
        model, seconds = timed(CLASSIFIERS[name](budget_for(y)).fit, known, codes)
        predictor = model.rules_ if name == "granum" else model
        yield {
            "model": name,
            "accuracy": 100 * np.mean(classes[predictor.predict(unseen)] == truth),
            "log loss": log_loss(truth[seen], predictor.predict_proba(unseen)[seen], labels=classes),
            "conditions": model.rules_.n_conditions if name == "granum" else np.nan,
            "seconds": seconds,
        }


def compare(names, splits_by_table):
    warm_up(names)
    records = [
        {"table": table, **record}
        for table, splits in splits_by_table
        for split in splits
        for record in contest(names, *split)
    ]
    return pd.DataFrame(records).groupby(["table", "model"], sort=False).mean()


def standard(tables):
    results = compare(CLASSIFIERS, ((name, folds(*tables.load(name, most_rows=MAX_ROWS))) for name in STANDARD))
    by_table = results["accuracy"].unstack(sort=False)
    show("Accuracy on the standard tables", by_table.assign(conditions=results["conditions"].xs("granum", level=1)), 1)
    show("Means; seconds are for one fit", results.groupby("model", sort=False).mean())


def whole(tables):
    def splits(X, y):
        for seed in range(3):
            train, test, known, truth = train_test_split(X, y, random_state=seed, stratify=y)
            yield train, known, test, truth

    names = ["adult", "magic", "shuttle"]
    results = compare(["granum", "FIGS", "LightGBM"], ((name, splits(*tables.load(name))) for name in names))
    show("Whole tables, mean of three 75/25 splits", results)


def regression(tables):
    X, y = make_friedman1(2000, noise=1, random_state=0)
    diabetes, progress = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    problems = {
        "diabetes": (diabetes, progress.to_numpy()),
        "Friedman-1": (pd.DataFrame(X), y),
        "penguins' mass": tables.load("penguins", "body_mass_g"),
        "NHANES waist": tables.load("nhanes_fibrosis", "waist", MAX_ROWS),
    }
    records = []
    for table, problem in problems.items():
        for train, known, test, truth in folds(*problem, stratified=False):
            model = FuzzyRuleRegressor().fit(train, known)
            size, (flat_train, flat_test) = model.rules_.n_conditions, flatten(train, test)
            peers = {
                "CART": DecisionTreeRegressor(max_leaf_nodes=size + 1, random_state=0),
                "FIGS": FIGSRegressor(size),
            }
            answers = {name: peer.fit(flat_train, known).predict(flat_test) for name, peer in peers.items()}
            errors = {
                n: root_mean_squared_error(truth, a) for n, a in ({"granum": model.predict(test)} | answers).items()
            }
            records.append({"table": table, "conditions": size, **errors})
    show("RMSE at the same number of conditions", pd.DataFrame(records).groupby("table", sort=False).mean())


def million(_):
    X, y = make_classification(1_200_000, 20, n_informative=10, random_state=0)
    X, y, test, truth = np.ascontiguousarray(X[:1_000_000]), y[:1_000_000], X[1_000_000:], y[1_000_000:]
    warm_up(["granum", "LightGBM"])
    records = {}
    for name in ("granum", "LightGBM"):
        model, fit = timed(lambda name=name: CLASSIFIERS[name](24).fit(X, y), repeats=3)
        records[name] = {
            "fit": fit,
            "predict": timed(model.predict, X, repeats=3)[1],
            "predict_proba": timed(model.predict_proba, X, repeats=3)[1],
            "accuracy": 100 * model.score(test, truth),
        }
    show("1,000,000 x 20, in seconds", pd.DataFrame(records).T)
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "X.npy"), Path(folder, "y.npy")
        for path, array in zip(paths, (X, y), strict=True):
            np.save(path, array)
        before, peak = map(int, subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *paths]).split())
    print(
        f"Peak memory over the data's size: {peak / X.nbytes:.2f}, of which the libraries are {before / X.nbytes:.2f}"
    )


def start(tables):
    def run(command, environment=None):
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True)

    fit = [Path(sys.executable).with_name("granum"), "fit", tables.path("iris"), "--target", "class"]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        imports = timed(run, [sys.executable, "-c", "import sklearn.ensemble, numba"], repeats=5)[1]
        first, cold = timed(run, fit, environment)
        later, warm = timed(run, fit, environment, repeats=5)
    seconds = pd.Series({"imports": imports, "first run": cold, "later runs": warm})
    says = pd.Series({"first run": "Compiling" in first.stderr, "later runs": "Compiling" in later.stderr})
    frame = pd.DataFrame({"seconds": seconds, "ratio": seconds / imports, "says it compiles": says}, seconds.index)
    show("granum fit on iris, against importing sklearn.ensemble and numba", frame, 2)


def trees(_):
    """The teacher's extra trees against scikit-learn's on the same job, in CPU seconds on one thread."""

    def by_granum(X, y, extra):
        loss = Softmax(n_classes=3).with_rows(y, np.ones(len(y)))
        answers = forest.ask_trees(
            np.ascontiguousarray(np.vstack([X, extra]).T), loss, np.arange(len(y)), 0, 1, np.random.default_rng(0)
        )
        return answers.T[: len(y)]

    def by_scikit_learn(X, y, extra):
        held_out, asked = np.zeros((len(y), 3)), np.zeros((len(extra), 3))
        for repeat in range(forest.N_TREES // forest.N_FOLDS):
            for train, test in KFold(forest.N_FOLDS, shuffle=True, random_state=repeat).split(X):
                tree = ExtraTreeClassifier(min_samples_split=forest.MIN_SPLIT_ROWS, max_features=8, random_state=repeat)
                answers = tree.fit(X[train], y[train]).predict_proba(np.vstack([X[test], extra]))
                held_out[test] += answers[: len(test)]
                asked += answers[len(test) :]
        return held_out

    def whole_fit(X, y, extra):
        FuzzyRuleClassifier(n_jobs=1).fit(X, y)

    records = {}
    for n_rows in (150, 1000, 5000):
        X, y = make_classification(n_rows + 2000, 20, n_informative=8, n_classes=3, random_state=0)
        job, record = (X[:n_rows].astype(np.float32), y[:n_rows], X[n_rows:].astype(np.float32)), {}
        for contender in (by_granum, by_scikit_learn, whole_fit):
            answers = contender(*job)  # This run also compiles.
            record[contender.__name__] = min(
                timeit.repeat(partial(contender, *job), timer=time.process_time, number=1, repeat=3)
            )
            if answers is not None:
                record[f"accuracy {contender.__name__}"] = 100 * np.mean(answers.argmax(axis=1) == job[1])
        records[n_rows] = record
    show("The teacher's 60 trees, by rows of 20 columns", pd.DataFrame(records).T)


if __name__ == "__main__":
    main(
        {part.__name__: part for part in (standard, whole, regression, million, start, trees)}, ["lightgbm", "imodels"]
    )
