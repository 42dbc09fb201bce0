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


def run(path, parameters, fit_options, train, y, test, truth):
    module, name = path.rsplit(".", 1)
    kind = getattr(importlib.import_module(module), name)
    kept = object if fit_options.get("categorical_features") else float
    train, y, test = np.array(train, kept), np.array(y), np.array(test, kept)
    model = kind(**parameters)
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
    with contextlib.redirect_stdout(sys.stderr), joblib.parallel_backend("threading"):
        result = run(*pickle.load(sys.stdin.buffer))
    print(json.dumps(result))
