"""The rule learner on what an expert asks of it: accuracy on weak signals, stability, restraint and directions."""

import time

import numpy as np
import pandas as pd
from harness import main, show
from rule_peers import (
    CLASSIFIERS,
    FIELD,
    NUMBERS,
    REGRESSORS,
    as_they_are,
    held_out,
    score_all,
    score_classifier,
    score_regressor,
)
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier

from granum import FuzzyRuleClassifier, FuzzyRuleRegressor

# What an expert would state beforehand, of the second class in sorted order.
DIRECTIONS = {
    "attrition": {"MonthlyIncome": -1, "Age": -1, "DistanceFromHome": 1, "YearsSinceLastPromotion": 1},
    "hmda": {"pirat": 1, "lvrat": 1, "chist": 1, "mhist": 1, "unemp": 1},
    "lending_club": {"int_rate": -1, "annual_inc": 1, "inq_last_6mths": -1, "inq_last_12m": -1},
    "swiss_labor": {"income": -1, "youngkids": -1},
}


def by_rules(estimator=FuzzyRuleClassifier, **parameters):
    return as_they_are, lambda X, y: estimator(n_jobs=1, **parameters).fit(X, y)


def warm_up():
    FuzzyRuleClassifier().fit(*make_classification(100, random_state=0))


def field(tables):
    warm_up()
    scores = score_all(score_classifier, {"granum": by_rules()} | CLASSIFIERS, {n: tables.load(n) for n in FIELD})
    show("granum on the field tables", scores.xs("granum", level=1))
    show("Means; every fit has one thread", scores.groupby(level=1, sort=False).mean())


def numbers(tables):
    warm_up()
    contenders = {"granum": by_rules(FuzzyRuleRegressor)} | REGRESSORS
    scores = score_all(score_regressor, contenders, {name: tables.load(name, "target") for name in NUMBERS})
    show("R² on the tables of numbers", scores["R²"].unstack(sort=False), 1)
    show("Means; every fit has one thread", scores.groupby(level=1, sort=False).mean())


def speed(tables):
    FuzzyRuleClassifier().fit(*tables.load(FIELD[-1]))
    records = {}
    for name in FIELD:
        X, y = tables.load(name)
        for model, (prepare, fit) in {"granum": by_rules(), **{n: CLASSIFIERS[n] for n in ("CatBoost", "EBM")}}.items():
            table, start = prepare(X, X)[0], time.perf_counter()
            fit(table, y)
            records[name, model] = time.perf_counter() - start
    seconds = pd.Series(records).unstack(sort=False)
    show(
        "Seconds for one fit to a whole field table, on one thread",
        pd.concat([seconds, seconds.mean().to_frame("mean").T]),
    )


def flips(tables):
    shares = {}
    for name in FIELD:
        X, y = tables.load(name)
        y = np.unique(y, return_inverse=True)[1]
        one, other = (np.concatenate(held_out(*by_rules(random_state=seed), X, y, True)[2]) for seed in (0, 1))
        shares[name] = 100 * np.mean((one > y.mean()) != (other > y.mean()))
    show(
        "Held-out decisions at the base rate that a second seed flips, in %",
        pd.Series(shares | {"mean": np.mean([*shares.values()])}),
        1,
    )


def directions(tables):
    records = {
        name: {
            way: score_classifier(*by_rules(monotonic_cst=given), *tables.load(name))["AUC"]
            for way, given in (("free", None), ("with directions", stated))
        }
        for name, stated in DIRECTIONS.items()
    }
    show("AUC", pd.DataFrame(records).T, 2)


def noise(_):
    def fits(n_rows, rng):
        X = pd.DataFrame(rng.normal(size=(n_rows, 8)), columns=list("abcdefgh"))
        X["kind"], y = [f"kind {code}" for code in rng.integers(0, 50, n_rows)], rng.normal(size=n_rows)
        targets = {"even classes": y > 0, "a rare class": y > 1.2, "three classes": np.digitize(y, [-0.5, 0.5])}
        models = {name: FuzzyRuleClassifier().fit(X, labels) for name, labels in targets.items()}
        return {
            name: not model.rules_ for name, model in (models | {"a number": FuzzyRuleRegressor().fit(X, y)}).items()
        }

    rng = np.random.default_rng(1)
    shares = {n_rows: pd.DataFrame(fits(n_rows, rng) for _ in range(20)).mean() for n_rows in (100, 1000, 10_000)}
    show("The share of 20 fits to pure noise that have no rule, by rows", pd.DataFrame(shares).T, 2)


def classes(_):
    X, y = make_classification(12_000, 20, n_informative=12, n_classes=100, n_clusters_per_class=1, random_state=0)
    warm_up()
    records = {}
    for name, model in {
        "granum": FuzzyRuleClassifier(),
        "boosting": HistGradientBoostingClassifier(random_state=0),
    }.items():
        start = time.perf_counter()
        model.fit(X[:10_000], y[:10_000])
        records[name] = {"seconds": time.perf_counter() - start, "accuracy": 100 * model.score(X[10_000:], y[10_000:])}
    show("10,000 rows in 100 classes", pd.DataFrame(records).T, 1)


if __name__ == "__main__":
    parts = field, numbers, speed, flips, directions, noise, classes
    main({part.__name__: part for part in parts}, ["catboost", "interpret-core", "lightgbm", "sirus"])
