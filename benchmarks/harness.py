"""What every benchmark shares: the tables, the protocol, timing and printing."""

import argparse
import os
import platform
import time
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import minmax_scale

STANDARD = (
    "banknote breast_wisconsin ecoli glass haberman ionosphere iris new_thyroid pima seeds sonar vehicle wdbc wine "
    "credit_approval german_credit heart_cleveland hepatitis penguins adult magic phoneme satimage segment spambase"
).split()
MAX_ROWS = 3000


class Tables:
    """A folder that holds, at any depth, NAME.csv or NAME.csv.gz with the label in a column `class`."""

    def __init__(self, folder: Path):
        self.folder = folder

    def path(self, name):
        found = [*self.folder.rglob(f"{name}.csv"), *self.folder.rglob(f"{name}.csv.gz")]
        if not found:
            raise SystemExit(f"There is no {name}.csv under {self.folder}. Name the tables' folder with --data.")
        return found[0]

    def load(self, name, target="class", most_rows=None):
        frame = pd.read_csv(self.path(name), keep_default_na=False, na_values=[""]).dropna(subset=target)
        if most_rows and len(frame) > most_rows:
            frame = frame.sample(most_rows, random_state=0)
        return frame.drop(columns=target).reset_index(drop=True), frame[target].to_numpy()

    def scaled(self, name):
        """A table of numbers in [0, 1], with medians for gaps, and whole-number labels."""
        X, y = self.load(name)
        return minmax_scale(X.fillna(X.median())), np.unique(y, return_inverse=True)[1]


def hide_labels(X, y, seed, share=0.1):
    """The rows shuffled, their labels, and those labels with -1 for all but a share of each class."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(y))
    X, y, shown = X.iloc[order] if hasattr(X, "iloc") else X[order], y[order], np.full(len(y), -1)
    for label in np.unique(y):
        rows = rng.permutation(np.flatnonzero(y == label))
        shown[rows[: max(1, round(share * len(rows)))]] = label
    return X, y, shown


def folds(X, y, stratified=True):
    """Five times the training table, its target, the test table and its target."""
    for train, test in (StratifiedKFold if stratified else KFold)(5, shuffle=True, random_state=0).split(X, y):
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def flatten(train, test):
    """One-hot columns and training medians, for the peers that need them. This is left out of their time."""
    both = pd.get_dummies(pd.concat([train, test])).astype(float)
    both = both.fillna(both.iloc[: len(train)].median()).to_numpy()
    return both[: len(train)], both[len(train) :]


def timed(function, *arguments, repeats=1):
    """The result, and the median wall time in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - start)
    return result, float(np.median(times))


def show(title, frame, decimals=3):
    print(f"\n{title}\n{frame.round(decimals).to_string()}", flush=True)


def main(parts: dict[str, Callable[[Tables], None]], packages: list[str]):
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"no part {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    versions = ", ".join(f"{name} {version(name)}" for name in ["granum", "numba", "scikit-learn", *packages])
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {versions}")
    for name in arguments.parts or parts:
        parts[name](Tables(arguments.data))
