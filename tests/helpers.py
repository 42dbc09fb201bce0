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


AWKWARD = [
    "it's",
    'say "if" THEN and',
    "</script><script>document.title='broken'</script>",
    "a; DROP TABLE t; --",
    "two\nlines",
    "=1+1",
    "{{ 7*7 }} $x^$ \\",
    "é # not: a, remark",
    "at least 5",
]


def awkward_patients():
    """With names, categories and classes that could be taken for code or for a part of a rule."""
    X, y = patients(500, gaps=0.05)
    codes = np.arange(500) % len(AWKWARD)
    X["pet"], y = np.array(AWKWARD, object)[codes], y.mask(np.isin(codes, [0, 2, 4]), "other")
    names = ["age\n\"in\" 'years'", "=bmi; -- <script>alert(1)</script>", "smoker is $a^$ IF", "pet's {{name}} */"]
    labels = {"ill": "<script>alert('ill')</script>", "well": "=well; 'ok' \"then\"", "other": "two\nlines"}
    return X.set_axis(names, axis=1), y.map(labels).rename("status'\n--")


def visits(n_patients, n_visits=6, seed=0):
    """Invented visits, which are much alike within a patient. The outcome is a coin that is tossed for each patient."""
    rng, patient = np.random.default_rng(seed), np.arange(n_patients).repeat(n_visits)
    X = pd.DataFrame(rng.normal(size=(n_patients, 4))[patient], columns=["height", "weight", "pulse", "sodium"])
    X[["weight", "pulse"]] += rng.normal(0, 0.02, (len(X), 2))
    return X.assign(patient_id=patient), rng.choice(["ill", "well"], n_patients)[patient]
