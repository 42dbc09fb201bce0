"""The rule learner's peers on tables of two classes or of numbers, and the scores that all are given."""

import time
from itertools import combinations

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from harness import flatten, folds
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sirus import SirusClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FIELD = "attrition health_insurance hmda indo_rct lending_club mlc_churn smoking swiss_labor".split()
NUMBERS = "airfoil ames bikes computers concrete diamonds medical_cost power_plant".split()
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def as_they_are(train, test):
    return train, test


def filled(train, test):
    """The tables with training medians for missing numbers, and a word for missing text."""
    medians = train.median(numeric_only=True)
    return [table.fillna(medians).fillna("missing") for table in (train, test)]


def fit_catboost(kind, X, y):
    return kind(iterations=500, cat_features=list(X.select_dtypes(exclude="number")), **QUIET).fit(X, y)


def fit_logistic(X, y):
    return make_pipeline(StandardScaler(), LogisticRegressionCV(Cs=7, cv=3, scoring="neg_log_loss")).fit(X, y)


# How each takes its tables, which is outside its time, and how it is fitted.
CLASSIFIERS = {
    "penalised linear": (flatten, fit_logistic),
    "LightGBM": (flatten, lambda X, y: LGBMClassifier(verbose=-1, n_jobs=1).fit(X, y)),
    "CatBoost": (filled, lambda X, y: fit_catboost(CatBoostClassifier, X, y)),
    "SIRUS": (filled, lambda X, y: SirusClassifier(num_rules=10, num_trees=1000, random_state=0).fit(X, y)),
    "EBM": (as_they_are, lambda X, y: ExplainableBoostingClassifier(outer_bags=2, n_jobs=1).fit(X, y)),
}
REGRESSORS = {
    "penalised linear": (flatten, lambda X, y: make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 4))).fit(X, y)),
    "LightGBM": (flatten, lambda X, y: LGBMRegressor(verbose=-1, n_jobs=1).fit(X, y)),
    "CatBoost": (filled, lambda X, y: fit_catboost(CatBoostRegressor, X, y)),
}


def columns_of_rules(model):
    """The columns of each rule's conditions, or None for a model that has no rules."""
    if isinstance(model, SirusClassifier):
        return [[condition.feature for condition in rule.conditions] for rule in model.rules_]
    return [[part.column for part in rule.conditions] for rule in model.rules_] if hasattr(model, "rules_") else None


def describe_rules(models):
    """The mean number of conditions, and the mean Dice overlap of two models' rules, each taken as a set of columns."""
    found = list(map(columns_of_rules, models))
    if None in found:
        return {}
    pairs = combinations([set(map(frozenset, rules)) for rules in found], 2)
    return {
        "conditions": np.mean([sum(map(len, rules)) for rules in found]),
        "stability": np.mean(
            [2 * len(one & other) / (len(one) + len(other)) if one or other else 1 for one, other in pairs]
        ),
    }


def held_out(prepare, fit, X, y, classes):
    """The five folds' models, truths and answers, and the mean CPU seconds of a fit."""
    models, truths, answers, seconds = [], [], [], 0
    for train, known, test, truth in folds(X, y, stratified=classes):
        train, test = prepare(train, test)
        start = time.process_time()
        models.append(model := fit(train, known))
        seconds += (time.process_time() - start) / 5
        truths.append(truth)
        answers.append(model.predict_proba(test)[:, 1] if classes else model.predict(test))
    return models, truths, answers, seconds


def score_classifier(prepare, fit, X, y):
    models, truths, answers, seconds = held_out(prepare, fit, X, np.unique(y, return_inverse=True)[1], True)
    chances = np.concatenate(answers).clip(1e-6, 1 - 1e-6)
    calibration = LogisticRegression(C=1e6).fit(np.log(chances / (1 - chances))[:, None], np.concatenate(truths))
    return {
        "AUC": 100 * np.mean(list(map(roc_auc_score, truths, answers))),
        "log loss": np.mean(list(map(log_loss, truths, answers))),
        "slope": calibration.coef_.item(),
        "CPU seconds": seconds,
    } | describe_rules(models)


def score_regressor(prepare, fit, X, y):
    models, truths, answers, seconds = held_out(prepare, fit, X, y, False)
    return {"R²": 100 * np.mean(list(map(r2_score, truths, answers))), "CPU seconds": seconds} | describe_rules(models)


def score_all(score, contenders, tables):
    """The scores by table and model."""
    records = {
        (table, name): score(*contender, X, y)
        for table, (X, y) in tables.items()
        for name, contender in contenders.items()
    }
    return pd.DataFrame(records).T
