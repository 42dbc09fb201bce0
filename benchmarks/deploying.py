"""Whether the exports and the report's form are the model, and whether `Abstaining` keeps its promises."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import MAX_ROWS, STANDARD, main, show, timed
from sklearn.model_selection import train_test_split

import granum
from granum.models.thresholds import Promise, find_thresholds

sys.path.append(str(Path(__file__).resolve().parents[1]))
from tests.cli.test_commands import run
from tests.export import databases, runners
from tests.helpers import patients
from tests.report import browser

PROMISED = "pima wdbc ionosphere credit_approval german_credit adult magic phoneme spambase vehicle".split()
SPLITS = range(100, 130)


def exports(tables):
    found = []
    for name in STANDARD:
        X, y = tables.load(name, most_rows=MAX_ROWS)
        for model in (granum.FuzzyRuleClassifier(), granum.HyperboxClassifier(), granum.NeuroFuzzyClassifier()):
            rules = model.fit(X, y).extract_rules(X, y)
            cases = runners.hard_cases(rules, X[:300])
            for runner in runners.RUNNERS:
                # The default query repeats its steps for each class, which is too slow for the largest sets.
                named = runner in (runners.sqlite, runners.duck, runners.postgres) and rules.n_conditions > 1000
                route = partial(runner, columns=list(cases)) if named else runner
                result, seconds = timed(runners.differences, route, rules, cases)
                found.append((type(model).__name__, runner.__name__, *result, seconds, rules.n_conditions))
    frame = pd.DataFrame(found, columns=["model", "engine", "other classes", "difference", "seconds", "conditions"])
    show("The worst of the standard tables", frame.groupby(["model", "engine"]).max().map("{:.3g}".format))


def queries(_):
    """The default query must be linear: ten times the rows, nearly all distinct, in at most 15 times the time."""
    rules, found = granum.FuzzyRuleClassifier().fit(*patients(2000, gaps=0.05)).rules_, {}
    for engine in databases.ENGINES:
        for name, columns in {"default": None, "columns=": ["age"]}.items():
            found[engine, name] = []
            for n_rows in (10_000, 100_000):
                X = patients(n_rows, gaps=0.05)[0]
                X["bmi"] += np.linspace(0, 1, n_rows)
                with databases.connect(engine) as database:
                    database.load("t", X)
                    answers, seconds = timed(database.frame, rules.to_sql("t", columns=columns), repeats=3)
                assert answers.prediction.tolist() == rules.predict(X).tolist()
                found[engine, name].append(seconds)
    frame = pd.DataFrame(found, index=["10,000 rows", "100,000 rows"]).T
    frame["ratio"] = frame["100,000 rows"] / frame["10,000 rows"]
    show(f"Seconds for a query of {rules.n_conditions} conditions", frame, 2)


def form(tables):
    found = {}
    with browser.chromium() as chromium, TemporaryDirectory() as folder:
        data, saved, page = (f"{folder}/{name}" for name in ("t.csv", "m.granum", "r.html"))
        for name in STANDARD:
            X, y = tables.load(name, most_rows=MAX_ROWS)
            X.assign(**{"class": y}).to_csv(data, index=False)
            _, seconds = timed(run, "fit", data, "-t", "class", "-o", saved, "--report", page)
            rules = granum.load(saved).rules_
            browser.show(chromium, page)
            cases = runners.hard_cases(rules, X[rules.columns][:100])
            choices, probabilities = browser.type_cases(chromium, rules, cases)
            wrong = (rules.target.classes[choices] != rules.predict(cases)).sum()
            gap = np.abs(probabilities - rules.predict_proba(cases)).max()
            found[name] = (
                wrong,
                f"{gap:.0e}",
                seconds,
                Path(page).stat().st_size / 1e6,
            )
    show("The form", pd.DataFrame(found.values(), found, ["other classes", "difference", "seconds", "MB"]))


class Recording(granum.Abstaining):
    """Keeps the held-out answers, so that one fit serves every promise."""

    def _adopt(self, fitted, probabilities, truth, target_name):
        self.held_out_ = probabilities, truth
        return super()._adopt(fitted, probabilities, truth, target_name)


def promises(tables):
    found = []
    for name in PROMISED:
        X, y = tables.load(name, most_rows=MAX_ROWS)
        for seed in SPLITS:
            X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=seed, stratify=y)
            model = Recording().fit(X_train, y_train)
            chances, truth = model.predict_proba(X_test), np.searchsorted(model.classes_, y_test)
            rare = np.bincount(model.held_out_[1]).argmin()
            promised = find_thresholds(*model.held_out_, Promise(0.9, True, None, 0.9, rare))
            ill = np.sort(chances[truth == rare, rare])
            row = {
                "table": name,
                "coverage": model.predict_set(X_test)[np.arange(len(truth)), truth].mean(),
                "per class": promised.sets(chances)[np.arange(len(truth)), truth].mean(),
                "sensitivity": (promised.decide(chances) == rare)[truth == rare].mean(),
                "cleared": (promised.decide(chances) != rare).mean(),
                "best cleared": (chances[:, rare] < ill[len(ill) // 10]).mean(),
            }
            wrong, sureness = chances.argmax(axis=1) != truth, chances.max(axis=1)
            for most in (0.05, 0.1):
                answered = find_thresholds(*model.held_out_, Promise(0.9, False, most, None, 0)).decide(chances) >= 0
                best = max([0, *((sureness >= at).mean() for at in sureness if wrong[sureness >= at].mean() <= most)])
                row |= {
                    f"error {most}": (wrong & answered).mean(),
                    f"answered {most}": answered.mean(),
                    f"best {most}": best,
                }
            found.append(row)
    means = pd.DataFrame(found).groupby("table").mean()
    means.loc["all"] = means.mean()
    for most in (0.05, 0.1):
        means[f"error {most}"] /= means[f"answered {most}"]
        means[f"of best {most}"] = means[f"answered {most}"] / means.pop(f"best {most}")
    means["of best cleared"] = means.pop("cleared") / means.pop("best cleared")
    show("Promises on held-out rows", means)


if __name__ == "__main__":
    main({part.__name__: part for part in (exports, queries, form, promises)}, ["duckdb", "onnxruntime", "psycopg"])
