"""Fuzzy c-means and the fuzzy map, beside ubukit and scikit-fuzzy. It needs Python 3.12."""

import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import skfuzzy
import ubukit
from harness import main, show, timed
from sklearn.datasets import load_digits, make_blobs
from sklearn.preprocessing import scale

from granum import FuzzyCMeans, FuzzySOM

sys.path.append(str(Path(__file__).resolve().parents[1]))
from tests.maps import cases

SHAPE = (20, 20)


def large_tables(n_rows=200_000):
    rng = np.random.default_rng(0)
    curved = np.tanh(rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, 16))) + rng.normal(0, 0.1, (n_rows, 16))
    blobs = make_blobs(n_rows, 16, centers=10, random_state=0)[0]
    return {"blobs": scale(blobs), "curved": scale(curved), "noise": rng.normal(size=(n_rows, 16))}


def exactness(tables):
    gaps = {}
    for name in ("iris", "wine", "wdbc"):
        X = tables.load(name)[0].to_numpy(float)
        for m in (1.3, 2):
            start = X[:: len(X) // 4][:4] * 1.01
            theirs = skfuzzy.cmeans(X.T, 4, m, 0, 31, init=cases.memberships(X, start, m).T)
            ours = FuzzyCMeans(4, m=m, init=start, max_iter=theirs[5], tol=0).fit(X)
            gaps[name, m] = f"{np.abs(ours.cluster_centers_ - theirs[0]).max():.0e}"
    show("Largest difference from scikit-fuzzy's centres", pd.Series(gaps))
    passed = {}
    for scaled in (False, True):
        for draw, shape, passes in (
            (cases.spiral, 7, cases.follows_spiral),
            (cases.half_sphere, (6, 6), cases.covers_half_sphere),
        ):
            fits = [(FuzzySOM(shape, scale=scaled).fit(X), X) for X in map(draw, range(100, 120))]
            passed[draw.__name__, f"scale={scaled}"] = sum(passes(*fit) for fit in fits)
    show("Samples that pass, of 20", pd.Series(passed))


def quality(tables):
    sets = {name: scale(tables.load(name)[0].to_numpy(float)) for name in ("iris", "wine", "wdbc", "sonar")}
    rows = {}
    for name, X in (sets | {"digits": load_digits().data}).items():
        ours = cases.errors(X, FuzzySOM((8, 8), scale=False).fit(X).cluster_centers_, (8, 8))
        theirs = cases.errors(X, ubukit.batch_som(X, (8, 8)).centers, (8, 8))
        rows[name] = *ours, *theirs, ours[0] / theirs[0]
    show("8 x 8 maps", pd.DataFrame(rows, ["QE", "TE", "Kohonen QE", "Kohonen TE", "QE ratio"]).T)


def iteration(_):
    """Whole fits of 10 iterations, so that granum's survey and labels count too."""
    X, rows = large_tables()["blobs"], {}
    for m in (2, 1.3):
        for count in (10, 100):
            settings = {"m": m, "init": X[:count] + 0.1, "max_iter": 10, "tol": 0}
            ours = timed(FuzzyCMeans(count, **settings).fit, X, repeats=5)[1] / 10
            theirs = timed(partial(ubukit.fcm, **settings), X, count, repeats=3)[1] / 10
            rows[m, count] = ours, theirs, theirs / ours
    show("Seconds an iteration, 200,000 x 16", pd.DataFrame(rows, ["granum", "ubukit", "ratio"]).T, 4)


def whole_map(_):
    """Each peer gets more epochs until it is as good in both errors, to within 1% and 0.01."""
    peers = {
        "batch": (ubukit.batch_som, (3, 4, 5, 6, 8, 12, 16, 32)),
        "online": (partial(ubukit.som, engine="numba", seed=0), (1, 2, 4)),
    }
    rows = {}
    for name, X in large_tables().items():
        peers["online"][0](X[:500], SHAPE, epochs=1)
        model, seconds = timed(FuzzySOM(SHAPE).fit, X, repeats=3)
        distance, tears = cases.errors(X[:40_000], model.cluster_centers_, SHAPE)
        rows[name, "granum"] = np.nan, distance, tears, seconds, 1, True
        for peer, (run, tried) in peers.items():
            for epochs in tried:
                result, our_seconds = timed(partial(run, epochs=epochs), X, SHAPE)
                errors = cases.errors(X[:40_000], result.centers, SHAPE)
                reached = errors[0] <= 1.01 * distance and errors[1] <= tears + 0.01
                rows[name, peer] = epochs, *errors, our_seconds, our_seconds / seconds, reached
                if reached:
                    break
    show("20 x 20 maps", pd.DataFrame(rows.values(), rows, ["epochs", "QE", "TE", "seconds", "ratio", "reached"]))


def growth(_):
    X, rows = large_tables(2_000_000)["blobs"], {}
    for name, model in (("c-means", FuzzyCMeans(10)), ("map", FuzzySOM(SHAPE))):
        for n_rows in (20_000, 200_000, 2_000_000):
            seconds = timed(model.fit, X[:n_rows], repeats=3)[1]
            tracemalloc.start()
            model.fit(X[:n_rows])
            rows[name, n_rows] = seconds, (tracemalloc.get_traced_memory()[1] - model.labels_.nbytes) / 1e6
            tracemalloc.stop()
    show("Growth, with defaults", pd.DataFrame(rows, ["seconds", "MB beyond labels_"]).T)


if __name__ == "__main__":
    main(
        {part.__name__: part for part in (exactness, quality, iteration, whole_map, growth)}, ["ubukit", "scikit-fuzzy"]
    )
