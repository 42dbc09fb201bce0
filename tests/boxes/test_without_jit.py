"""The kernels run as plain Python, so that a debugger can step through them."""

import os
import pickle
import subprocess
import sys

import numpy as np

import granum

NAMES = "OnlineGFMM AgglomerativeGFMM EntropyGFMM FrequencyGFMM FMCN MFMM SSFMM BoxSpreading BoxClustering".split()


def fit_all():
    rng = np.random.default_rng(0)
    X, y = rng.random((150, 2)), np.arange(150) % 2
    mixed = [[a, "cat" if b < 0.5 else "dog"] for a, b in X[:30]]
    # One class has more boxes than a block has lanes, so that a block fills and splits.
    found = {"split": granum.ImprovedOnlineGFMM(0.01).fit(X[:80], np.arange(80) > 75).boxes_.corners}
    for name in NAMES:
        model = getattr(granum, name)(**({} if name.startswith("Box") else {"theta": 0.3}))
        rows = mixed if name in ("EntropyGFMM", "FrequencyGFMM") else X[:30]
        model.fit(rows, np.where(np.arange(30) < 12, y[:30], -1) if name in ("SSFMM", "BoxSpreading") else y[:30])
        found[name], found[f"{name} answers"] = model.boxes_.corners, model.predict(rows)
    return found


def test_interpreted_kernels_give_the_same_boxes():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    run = subprocess.run([sys.executable, __file__], env=environment, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    np.testing.assert_equal(pickle.loads(run.stdout), fit_all())


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(fit_all()))
