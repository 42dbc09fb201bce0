"""What the hand-written parts of the box and cluster kernels buy, in CPU seconds on one thread.

python benchmarks/kernels.py [neighbours] [index] [compiler]
"""

import os
import subprocess
import sys
import tempfile
from inspect import unwrap
from time import process_time

import numpy as np
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits


def seconds(work, repeats=3):
    took = []
    for _ in range(repeats):
        start = process_time()
        work()
        took.append(process_time() - start)
    return min(took)


def table(n_rows, n_features):
    return make_classification(n_rows, n_features, n_informative=n_features, n_redundant=0, random_state=0)


def neighbours():
    """Time the 20 nearest neighbours of every point, by the graph's k-d tree and by the libraries."""
    from scipy.spatial import KDTree
    from sklearn.neighbors import NearestNeighbors

    from granum.clusters.neighbours import Finder

    for shape in (50_000, 3), (8000, 16):  # Both are sizes at which the search is exact.
        X = table(*shape)[0]
        ours = seconds(lambda X=X: Finder(X, 1).nearest_others(20))
        scipy = seconds(lambda X=X: KDTree(X).query(X, 21))
        sklearn = seconds(lambda X=X: NearestNeighbors(n_neighbors=20).fit(X).kneighbors())
        print(f"{shape}: granum {ours:.3f}, SciPy {scipy:.3f}, scikit-learn {sklearn:.3f}")


def index():
    """Time the search for each row's best box, by the index and by a compiled loop over all boxes."""
    from granum import ImprovedOnlineGFMM, geometry

    for n_features in 4, 16:
        X, y = table(22_000, n_features)
        model, rows = ImprovedOnlineGFMM(0.05, n_jobs=1).fit(X[2000:], y[2000:]), X[:2000]
        boxes = model.boxes_
        slopes = 1 / np.ptp(X[2000:], axis=0)
        ours = seconds(lambda model=model, rows=rows: model.apply(rows))
        loop = seconds(lambda b=boxes, rows=rows, slopes=slopes: geometry.membership(rows, b.lower, b.upper, slopes))
        print(f"{len(boxes):,} boxes of {n_features} features: index {ours:.4f}, loop {loop:.4f}")


def compiler():
    """Time a first fit and a later one: as granum compiles, with Numba's public `overload`, and without references."""
    for way in "granum", "overload", "by-value":
        with tempfile.TemporaryDirectory() as cache:
            subprocess.run([sys.executable, __file__, "--way", way], env=os.environ | {"NUMBA_CACHE_DIR": cache})


def fit_one_way(way):
    from numba.extending import overload

    from granum.boxes.kernels import compiling

    def by_overload(function, inlined):
        def choose(*kinds):
            versions = getattr(function, "registry", {})
            return versions.get(getattr(kinds[0], "instance_class", None), unwrap(function))

        options = {"_nrt": False, "forceinline": inlined, "error_model": "numpy"}
        overload(function, jit_options=options, strict=False)(choose)
        return function

    if way == "overload":
        compiling._register = by_overload
    if way == "by-value":
        compiling.reference = compiling.inline(lambda record: record)

    from granum import ImprovedOnlineGFMM

    X, y = table(50_000, 8)
    model = ImprovedOnlineGFMM(0.1, n_jobs=1)
    first = seconds(lambda: model.fit(X[:100], y[:100]), 1)
    print(f"{way}: first fit {first:.1f}, 50,000 rows {seconds(lambda: model.fit(X, y)):.3f}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        if sys.argv[1:2] == ["--way"]:
            fit_one_way(sys.argv[2])
        else:
            for part in neighbours, index, compiler:
                if part.__name__ in sys.argv or len(sys.argv) == 1:
                    part()
