"""Tables for tests: invented ones, and the shared data sets where they are present."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared_file(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs {name} in a folder 'shared' beside the checkout")
    return SHARED / name


def true_risk(X):
    return (X.age - 55) / 7 + (X.bmi - 27) / 2.5 + 3 * (X.smoker == "current") - 1.5


def patients(n_rows=400, seed=0, gaps=0.0):
    """Invented patients, whose risk rises with age, with BMI and with smoking. Their pet does not matter."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(20, 81, n_rows),
            "bmi": rng.normal(27, 4, n_rows).round(1),
            "smoker": rng.choice(["never", "former", "current"], n_rows),
            "pet": rng.choice(["cat", "dog", "fish"], n_rows),
        }
    )
    y = pd.Series(np.where(true_risk(X) + rng.logistic(size=n_rows) > 0, "ill", "well"), name="status")
    return (X.mask(rng.random(X.shape) < gaps) if gaps else X), y
