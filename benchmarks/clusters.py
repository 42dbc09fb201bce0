"""`BoxSpreading` and `BoxClustering` beside scikit-learn, and what unlabelled rows do for the rule learner."""

import subprocess
import sys

import numpy as np
import pandas as pd
from harness import MAX_ROWS, STANDARD, folds, hide_labels, main, show, timed
from sklearn.cluster import HDBSCAN, KMeans, SpectralClustering
from sklearn.datasets import make_blobs, make_classification, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier

from granum import BoxClustering, BoxSpreading, FuzzyRuleClassifier
from granum.metrics import matched_accuracy

MAIN = "aggregation flame jain spiral pathbased r15 iris new_thyroid wine wdbc pendigits satimage".split()
FURTHER = (
    "compound d31 seeds ecoli banknote glass ionosphere sonar vehicle breast_wisconsin pima segment phoneme".split()
)
FIRST_SEED = 1000  # No design was tried on draws from here on.
MEMORY = """
import sys, numpy as np, granum
from sklearn.datasets import make_moons
X, y = make_moons(int(sys.argv[1]), noise=0.1, random_state=0)
granum.BoxSpreading().fit(X, np.where(np.arange(len(y)) % 10, -1, y))
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def spreading(tables):
    def measure(X, y, shown):
        model, hidden = BoxSpreading().fit(X, shown), shown < 0
        answers = {"granum": model.transduction_}
        for kernel in ("knn", "rbf")[: 1 + (len(y) <= 2000)]:
            answers[f"LS {kernel}"] = LabelSpreading(kernel).fit(X, shown).transduction_
            answers[f"LP {kernel}"] = LabelPropagation(kernel).fit(X, shown).transduction_
        answers["ST"] = SelfTrainingClassifier(KNeighborsClassifier(weights="distance")).fit(X, shown).predict(X)
        answers["1-NN"] = KNeighborsClassifier(1).fit(X[~hidden], y[~hidden]).predict(X)
        extras = {"boxes": len(model.boxes_), "confidence": 100 * model.label_distributions_[hidden].max(axis=1).mean()}
        return {name: 100 * np.mean(labels[hidden] == y[hidden]) for name, labels in answers.items()} | extras

    records = {}
    for name in MAIN + FURTHER:
        X, y = tables.scaled(name)
        seeds = FIRST_SEED + np.arange(20 if name in MAIN[:10] else 10)
        means = pd.DataFrame([measure(*hide_labels(X, y, seed)) for seed in seeds]).mean()
        better_kernels = {peer: means.filter(like=f"{peer} ").max() for peer in ("LS", "LP")}
        records[name] = {**means[["granum", "confidence", "boxes"]], **better_kernels, **means[["ST", "1-NN"]]}
    results = pd.DataFrame(records).T
    results.loc["13 further sets"] = results.loc[FURTHER].mean()
    show("Accuracy on the unlabelled rows, with 10% labels", results, 2)


def suggestions(tables):
    """Three rounds of ten more labels, starting from 2%."""
    records = {}
    for name in MAIN[6:10] + FURTHER:
        found = {"at first": [], "at random": [], "as suggested": []}
        for seed in FIRST_SEED + np.arange(5):
            X, y, first = hide_labels(*tables.scaled(name), seed, 0.02)
            tested = np.arange(len(y)) % 2 > 0  # Never labelled later, and outside the fit.
            for way, accuracies in found.items():
                shown = first[~tested | (first >= 0)].copy()
                known, truth = X[~tested | (first >= 0)], y[~tested | (first >= 0)]
                for _ in range(3 * (way != "at first")):
                    asked = np.flatnonzero(shown < 0)[:10]
                    asked = asked if way == "at random" else BoxSpreading().fit(known, shown).worth_labelling_
                    shown[asked] = truth[asked]
                accuracies.append(
                    100 * BoxSpreading().fit(known, shown).score(X[tested & (first < 0)], y[tested & (first < 0)])
                )
        records[name] = {way: np.mean(accuracies) for way, accuracies in found.items()}
    results = pd.DataFrame(records).T
    show("Accuracy on new rows after 30 more labels", pd.concat([results, results.mean().to_frame("mean").T]), 1)


def clustering(tables):
    records = {}
    for name in dict.fromkeys([*MAIN, "pima", *FURTHER]):
        X, y = tables.scaled(name)
        count, chosen = y.max() + 1, BoxClustering().fit(X)
        told = {
            "granum": [BoxClustering(count)],
            "k-means": [KMeans(count, random_state=seed) for seed in range(3)],
            "spectral": [
                SpectralClustering(count, affinity="nearest_neighbors", random_state=seed) for seed in range(3)
            ],
        }
        records[name] = {
            **{
                peer: 100 * np.mean([matched_accuracy(y, rival.fit_predict(X)) for rival in told[peer]])
                for peer in told
            },
            "ARI, granum": 100 * adjusted_rand_score(y, chosen.labels_),
            "ARI, HDBSCAN": 100 * adjusted_rand_score(y, HDBSCAN().fit_predict(X)),
            "found": chosen.n_clusters_,
            "classes": count,
            "right": chosen.n_clusters_ == count,
        }
    results = pd.DataFrame(records, dtype=float).T
    results.loc["first 13"], results.loc["13 further sets"] = results[:13].mean(), results.loc[FURTHER].mean()
    show("Matched accuracy with the count given, and ARI without", results, 2)


def rules(tables):
    records = {}
    for name in STANDARD:
        X, y = tables.load(name, most_rows=MAX_ROWS)
        found = []
        for seed, (train, known, test, truth) in enumerate(folds(X, np.unique(y, return_inverse=True)[1]), FIRST_SEED):
            train, _, shown = hide_labels(train, known, seed)
            fits = FuzzyRuleClassifier().fit(train[shown >= 0], shown[shown >= 0])
            fits = fits, FuzzyRuleClassifier(unlabelled=-1).fit(train, shown)
            found.append(
                [
                    *(100 * fitted.score(test, truth) for fitted in fits),
                    *(fitted.rules_.n_conditions for fitted in fits),
                ]
            )
        records[name] = np.mean(found, axis=0)
    results = pd.DataFrame(
        records, ["labelled only", "all rows", "conditions, labelled only", "conditions, all rows"]
    ).T
    show("Rules from 10% labels", pd.concat([results, results.mean().to_frame("mean").T]), 2)


def synthetic(kind, n_rows):
    X, y = {
        "moons": lambda: make_moons(n_rows, noise=0.1, random_state=0),
        "blobs": lambda: make_blobs(n_rows, centers=8, cluster_std=0.8, random_state=0),
        "overlapping": lambda: make_classification(n_rows, 2, n_redundant=0, random_state=0),
    }[kind]()
    return minmax_scale(X), y


def spreading_speed(tables):
    data = {name: tables.scaled(name) for name in ("pendigits", "magic")}
    data |= {f"{kind} 200,000": synthetic(kind, 200_000) for kind in ("moons", "blobs", "overlapping")}
    records = {}
    for name, (X, y) in data.items():
        X, y, shown = hide_labels(X, y, FIRST_SEED)
        ours, seconds = timed(BoxSpreading().fit(X[:3000], shown[:3000]).fit, X, shown, repeats=3)
        theirs, peer = timed(LabelPropagation("knn", max_iter=100_000, n_jobs=-1).fit, X, shown)
        accuracies = [100 * np.mean((fitted.transduction_ == y)[shown < 0]) for fitted in (ours, theirs)]
        records[name] = [seconds, peer, peer / seconds, *accuracies, theirs.n_iter_]
    names = ["seconds", "peer's", "ratio", "accuracy", "peer's accuracy", "peer's steps"]
    show("Against LabelPropagation", pd.DataFrame(records, names).T, 2)
    growth = {}
    for n_rows in (20_000, 200_000, 2_000_000):
        X, _, shown = hide_labels(*synthetic("moons", n_rows), FIRST_SEED)
        peak = float(subprocess.check_output([sys.executable, "-c", MEMORY, str(n_rows)])) / 1000
        growth[n_rows] = {"seconds": timed(BoxSpreading().fit, X, shown, repeats=3)[1], "peak MB of the process": peak}
    show("Growth on two moons", pd.DataFrame(growth).T, 2)


def clustering_speed(tables):
    data = {"pendigits": tables.scaled("pendigits")}
    data |= {f"{kind} 100,000": synthetic(kind, 100_000) for kind in ("moons", "blobs")}
    records = {}
    for name, (X, y) in data.items():
        ours, seconds = timed(BoxClustering(y.max() + 1).fit(X[:3000]).fit, X, repeats=3)
        theirs, peer = timed(
            SpectralClustering(y.max() + 1, affinity="nearest_neighbors", random_state=0, n_jobs=-1).fit, X
        )
        records[name] = [
            seconds,
            peer,
            peer / seconds,
            *(100 * matched_accuracy(y, fitted.labels_) for fitted in (ours, theirs)),
        ]
    show(
        "Against SpectralClustering",
        pd.DataFrame(records, ["seconds", "peer's", "ratio", "matched", "peer's matched"]).T,
        2,
    )


if __name__ == "__main__":
    parts = spreading, suggestions, clustering, rules, spreading_speed, clustering_speed
    main({part.__name__: part for part in parts}, [])
