"""Runs in a peer's own environment: reads one pickled job from standard input, and prints its measurements."""

import contextlib
import importlib
import json
import pickle
import sys
import time
import warnings

import joblib
import numpy as np


def build(path, parameters):
    """A parameter that is itself a path and parameters is an estimator."""
    module, name = path.rsplit(".", 1)
    parameters = {key: build(*value) if isinstance(value, tuple) else value for key, value in parameters.items()}
    return getattr(importlib.import_module(module), name)(**parameters)


def warm_up(path):
    importlib.import_module(path.rsplit(".", 1)[0])


def run(path, parameters, fit_options, train, y, test, truth):
    name = path.rsplit(".", 1)[1]
    kept = object if fit_options.get("categorical_features") else float
    train, y, test = np.array(train, kept), np.array(y), np.array(test, kept)
    model = build(path, parameters)
    if name == "FuzzyARTMAP":  # Its complement coding is left out of its time.
        train, test = np.hstack([train, 1 - train]), np.hstack([test, 1 - test])
    start = time.perf_counter()
    model.fit(train, y, **fit_options)
    fitted = time.perf_counter()
    predicted = model.predict(test)
    done = time.perf_counter()
    n_boxes = (
        model.module_a.n_clusters
        if name == "FuzzyARTMAP"
        else model.get_n_hyperboxes_comb_model()
        if name.startswith("ModelCombination")
        else model.get_n_hyperboxes(*[0] * (name == "MultiGranularGFMM"))
    )
    return {
        "fit": fitted - start,
        "predict": done - fitted,
        "boxes": int(n_boxes),
        "accuracy": 100 * float(np.mean(predicted == truth)),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job = pickle.load(sys.stdin.buffer)
    backend = "loky" if "n_jobs" in job[1] else "threading"
    with contextlib.redirect_stdout(sys.stderr), joblib.parallel_backend(backend):
        joblib.Parallel(2)(joblib.delayed(warm_up)(job[0]) for _ in range(4))  # Starting processes is not timed.
        result = run(*job)
    print(json.dumps(result))
