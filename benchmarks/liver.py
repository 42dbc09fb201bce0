"""Liver decision support: the default rules on fibrosis, and the CDS pipeline on four tasks."""

import numpy as np
import pandas as pd
from harness import folds, main, show
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, fowlkes_mallows_score, rand_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from granum import FuzzyRuleClassifier
from granum.liver import LiverCDS, apri, fib4
from granum.metrics import pair_jaccard

TASKS = {
    "nhanes_fibrosis": (["stiffness_kpa"], lambda y: y == "elevated"),
    "ilpd": ([], lambda y: y == "liver_patient"),
    "hcv": (["alp"], lambda y: np.isin(y, ["hepatitis", "fibrosis", "cirrhosis"])),
    "pbc": ([], lambda y: y == 4),
}
SEEDS = range(5)


def load(tables, name):
    X, y = tables.load(name)
    return X.drop(columns=TASKS[name][0]), TASKS[name][1](y)


def splits(X, y):
    for seed in SEEDS:
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
            yield X.iloc[train], y[train], X.iloc[test], y[test]


def fibrosis(tables):
    X, y = load(tables, "nhanes_fibrosis")
    rows = {
        "APRI": (roc_auc_score(y, apri(X.ast, X.platelets)),),
        "FIB-4": (roc_auc_score(y, fib4(X.age, X.ast, X.alt, X.platelets)),),
    }
    for inputs, columns in (("all columns", X), ("FIB-4's inputs", X[["age", "ast", "alt", "platelets"]])):
        fits = [(FuzzyRuleClassifier().fit(*split[:2]), *split[2:]) for split in splits(columns, y)]
        areas, sizes = zip(
            *(
                (roc_auc_score(truth, model.predict_proba(new)[:, 1]), model.rules_.n_conditions)
                for model, new, truth in fits
            ),
            strict=True,
        )
        by_seed = np.reshape(areas, (-1, 5)).mean(axis=1)
        rows[f"rules, {inputs}"] = by_seed.mean(), by_seed.min(), max(sizes)
        boosted = [
            cross_val_score(
                HistGradientBoostingClassifier(random_state=0),
                pd.get_dummies(columns),
                y,
                scoring="roc_auc",
                cv=StratifiedKFold(5, shuffle=True, random_state=seed),
            ).mean()
            for seed in SEEDS
        ]
        rows[f"boosting, {inputs}"] = np.mean(boosted), min(boosted)
    show("nhanes_fibrosis", pd.DataFrame(rows.values(), rows, ["AUC", "worst of 5 runs", "most conditions"]))


def on_answered(measure, truth, answers):
    answered = pd.notna(answers)
    return measure(truth[answered], answers[answered].astype(bool))


def tasks(tables):
    rows = []
    for name in TASKS:
        for X, y, new, truth in splits(*load(tables, name)):
            model, hidden = LiverCDS().fit(X, y), np.random.default_rng(0).random(len(y)) > 0.3
            linear = make_pipeline(
                SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression(class_weight="balanced")
            )
            answers = {
                "CDS": model.predict(new),
                "30% labelled": LiverCDS().fit(X, np.where(hidden, -1, y)).predict(new),
                "logistic": linear.fit(X[model.features_], y).predict(new[model.features_]),
            }
            scores = {key: 100 * on_answered(balanced_accuracy_score, truth, given) for key, given in answers.items()}
            rows.append(
                {"task": name, **scores, "rules": len(model.rules_), "no answer": 100 * pd.isna(answers["CDS"]).mean()}
            )
    groups = pd.DataFrame(rows).groupby("task", sort=False)
    show("Balanced accuracy", groups.mean().assign(most=groups.rules.max()), 2)


def methods(tables):
    """The pair-counting indices compare the held-out answers with the classes."""
    rows = []
    for name in TASKS:
        for X, y, new, truth in folds(*load(tables, name)):
            for method, published in (
                ("fmnn", False),
                ("ssfmm", False),
                ("scfmn", False),
                ("ssfmm", True),
                ("scfmn", True),
            ):
                for theta in (0.05, 0.1, 0.2, 0.3, 0.4):
                    model = LiverCDS(method, theta, published=published).fit(X, y)
                    indices = [
                        on_answered(measure, truth, model.predict(new))
                        for measure in (balanced_accuracy_score, rand_score, pair_jaccard, fowlkes_mallows_score)
                    ]
                    rows.append(
                        (name, method + ", published" * published, theta, model.n_grown_, len(model.rules_), *indices)
                    )
    frame = pd.DataFrame(
        rows, columns=["task", "method", "theta", "boxes", "rules", "balanced", "Rand", "Jaccard", "FM"]
    )
    show("By task", frame.groupby(["task", "method", "theta"], sort=False).mean())
    show("Means of the tasks", frame.drop(columns="task").groupby(["method", "theta"], sort=False).mean())


if __name__ == "__main__":
    main({part.__name__: part for part in (fibrosis, tasks, methods)}, [])
