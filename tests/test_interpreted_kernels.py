"""Kernels run as plain Python, so that a debugger can step through them."""

import os
import pickle
import subprocess
import sys

from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

import granum

FIT = """
import pickle, sys
models, X, y = pickle.load(sys.stdin.buffer)
pickle.dump([model.fit(X, y).membership(X) for model in models], sys.stdout.buffer)
"""


def test_networks_and_maps_answer_alike_without_the_compiler():
    X, y = (part[::7].copy() for part in load_iris(return_X_y=True))
    X[3, 1] = float("nan")
    models = [
        granum.NeuroFuzzyClassifier(3, "and-type", t_norm="dombi", weighted=True, max_steps=2),
        granum.BipolarNeuroFuzzy(n_epochs=2),
        granum.FuzzyCMeans(3, m=1.3, max_iter=2, init=X[::8]),
        granum.FuzzySOM((2, 2), max_iter=1, anneal=False),
    ]
    plain = subprocess.run(
        [sys.executable, "-c", FIT],
        input=pickle.dumps((models, X, y)),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        stdout=subprocess.PIPE,
        check=True,
    )
    for model, memberships in zip(models, pickle.loads(plain.stdout), strict=True):
        assert_allclose(memberships, model.fit(X, y).membership(X), atol=1e-6)
