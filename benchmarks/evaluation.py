"""Whether the held-out scores can be believed, and how long `granum fit` takes to give them."""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import STANDARD, main, show, timed
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, Ridge

import granum
from granum.evaluation.result import THIS_MODEL
from granum.evaluation.setting import build_task, set_task
from granum.evaluation.task import TaskOptions
from granum.evaluation.validation import compare_models, cross_validate, fit_model, validate
from granum.tables.source import Source
from granum.tables.table import as_table
from granum.tables.targets import read_labels, read_quantities

N_DRAWS, N_SIMULATIONS, N_ROWS, N_VISITS, POPULATION = 20, 200, 400, 5, 20_000


def coins(tables):
    """A coin for each patient has an AUC of 0.5, however the visits are described."""
    repeated = tables.folder.parent / "cases" / "repeated-visits.csv"
    found = {}
    for path, patient, outcome in ((repeated, "record_id", "outcome"), (tables.path("pbc_visits"), "id", "class")):
        X, areas = pd.read_csv(path).drop(columns=outcome), []
        patients = pd.factorize(X[patient])[0]
        for seed in range(N_DRAWS):
            y = np.random.default_rng(seed).integers(2, size=patients.max() + 1)[patients]
            estimates = granum.evaluate(granum.FuzzyRuleClassifier(), X, y).estimates
            areas.append({model: scores["auc"].value for model, scores in estimates.items()})
        found[path.stem] = pd.DataFrame(areas).mean()
    show(f"Mean AUC of {N_DRAWS} draws", pd.DataFrame(found))


def grouping(tables):
    """None of these tables has repeated patients."""
    others = [path for folder in ("field", "numbers", "events") for path in sorted((tables.folder / folder).iterdir())]
    grouped = {}
    for path in [*map(tables.path, STANDARD), *others]:
        table = Source(path).open([])
        target = next(name for name in ("class", "target", "event") if name in table.names)
        grouped[path.name] = set_task(table, TaskOptions(target)).group_name
    print(f"\nOf {len(grouped)} tables, grouped: {({name: by for name, by in grouped.items() if by}) or 'none'}")


def simulate(rng, n_rows, numeric, grouped):
    """Return a task. In a grouped one, half of the columns and most of the noise belong to the patient."""
    patients = np.arange(n_rows) // (N_VISITS if grouped else 1)
    X = np.c_[rng.normal(size=(n_rows, 3))[patients], rng.normal(size=(n_rows, 3))]
    signal = X[:, 0] + 0.7 * np.abs(X[:, 1]) + 0.8 * X[:, 3] - 1
    if numeric:
        y = signal + 0.8 * rng.normal(size=n_rows)[patients] + 0.6 * rng.normal(size=n_rows)
    else:
        y = (rng.random(n_rows)[patients] < expit(signal)).astype(int)
    labels = (read_quantities if numeric else read_labels)(y)
    task = build_task(as_table(X), labels, TaskOptions("y", group=patients if grouped else False))
    return replace(task, raw=(X, y))


def intervals(_):
    """The truth is the score, on a large new table, of the model that was fitted to all rows."""
    found = {}
    for numeric in (False, True):
        rules = granum.FuzzyRuleRegressor if numeric else granum.FuzzyRuleClassifier
        for grouped in (False, True):
            population = simulate(np.random.default_rng(N_SIMULATIONS), POPULATION, numeric, False)
            for name, make in {"rules": rules, "linear": Ridge if numeric else LogisticRegression}.items():
                held = []
                for seed in range(N_SIMULATIONS):
                    task = simulate(np.random.default_rng(seed), N_ROWS, numeric, grouped)
                    model = fit_model(make(), task)
                    estimates = cross_validate(model, task, baselines=()).estimates[THIS_MODEL]
                    truth = validate(model, replace(population, pos_label=None if numeric else task.positive))
                    true = truth.estimates[THIS_MODEL]
                    held.append({key: low <= true[key].value <= high for key, (_, low, high) in estimates.items()})
                found.setdefault((name, "grouped" if grouped else "not"), {}).update(pd.DataFrame(held).mean())
    show(f"Share of {N_SIMULATIONS} intervals that hold the truth", pd.DataFrame(found))


def peers(tables):
    """The scores that scikit-learn lacks, against statsmodels and dcurves. The tests compare the others."""
    import statsmodels.api as sm
    from dcurves import dca
    from statsmodels.stats.proportion import proportion_confint

    (X, y), found = tables.load("hmda"), {}
    evaluation = granum.evaluate(granum.FuzzyRuleClassifier(), X[:1200], y[:1200], test=(X[1200:], y[1200:]))
    scores, rows = evaluation.estimates[THIS_MODEL], evaluation.predictions.to_pandas()
    events, odds = (rows.truth == "yes").astype(int), logit(rows.probability_yes)
    for name, design, offset in (("slope", sm.add_constant(odds), None), ("intercept", np.ones(len(odds)), odds)):
        fitted = sm.GLM(events, design, sm.families.Binomial(), offset).fit(cov_type="HC0", tol=1e-12)
        found[f"calibration {name}"] = (
            scores[f"calibration_{name}"],
            [fitted.params.iloc[-1], *fitted.conf_int().iloc[-1]],
        )
    hits = rows.prediction[events == 1] == "yes"
    found["sensitivity"] = (
        scores["sensitivity"],
        [hits.mean(), *proportion_confint(hits.sum(), len(hits), method="wilson")],
    )
    curve = evaluation.decision_curve
    theirs = dca(rows.assign(event=events), "event", ["probability_yes"], curve["threshold"].to_list())
    for name, model in ((THIS_MODEL, "probability_yes"), ("treat_all", "all")):
        found[f"net benefit, {name}"] = curve[name].to_numpy(), theirs.net_benefit[theirs.model == model].to_numpy()
    differences = {name: np.abs(np.subtract(*pair)).max() for name, pair in found.items()}
    show("Largest difference, in values and intervals", pd.Series(differences), 12)


def baselines(tables):
    """Each baseline's lead over guessing, as minus log loss or R², with the half width of its interval."""
    found = {}
    for path in [path for folder in ("field", "counts") for path in sorted((tables.folder / folder).iterdir())]:
        table = Source(path).open([])
        options = TaskOptions("class") if "class" in table.names else TaskOptions("target", "numbers")
        evaluation = compare_models({}, set_task(table, options))
        metric, sign = ("r2", 1) if options.kind else ("log_loss", -1)
        guessing = evaluation.estimates["always_guessing"][metric].value
        for model in ("gradient_boosting", "linear_model"):
            value, low, high = evaluation.estimates[model][metric]
            found.setdefault(path.name, {}).update(
                {model: sign * (value - guessing), f"± {model[0]}": (high - low) / 2}
            )
    show("Lead over guessing", pd.DataFrame(found).T)


def command(tables):
    """Seconds until the rules are printed, and until the end, as multiples of importing the two main libraries."""
    found = {}
    with TemporaryDirectory() as folder:
        for name in ("hmda", "health_insurance", "mlc_churn", "phoneme", "power_plant", "diamonds"):
            frame = pd.read_csv(tables.path(name)).head(2000)
            frame.to_csv(path := Path(folder, "table.csv"), index=False)
            runs = [_time_fit(path, "class" if "class" in frame else "target") for _ in range(3)]
            imports = timed(subprocess.run, [sys.executable, "-c", "import sklearn.ensemble, numba"], repeats=3)[1]
            found[name] = [imports, *np.median(runs, axis=0) / imports]
    show("granum fit on 2,000 rows", pd.DataFrame(found, ["import seconds", "rules", "everything"]).T, 2)


def _time_fit(path, target):
    start, arguments = time.perf_counter(), [sys.executable, "-m", "granum", "fit", path, "--target", target]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        rules = time.perf_counter() - start
        process.stdout.read()
    assert process.returncode == 0
    return rules, time.perf_counter() - start


if __name__ == "__main__":
    main({part.__name__: part for part in (coins, grouping, intervals, peers, baselines, command)}, [])
