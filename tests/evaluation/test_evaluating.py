import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import granum
from granum import FuzzyRuleClassifier, FuzzyRuleRegressor, InputError, evaluate
from tests.cli.test_commands import run
from tests.helpers import patients

pytestmark = pytest.mark.filterwarnings("ignore::granum.TableNotice")
NUMBERS = ["age", "bmi"]


def score(evaluation, metric, model="this_model"):
    return evaluation.scores.filter(model=model, metric=metric).row(0, named=True)


def coin_for_each_patient(n_patients=60, n_visits=6):
    rng = np.random.default_rng(0)
    patient = np.arange(n_patients).repeat(n_visits)
    X = pd.DataFrame(rng.normal(size=(n_patients, 3))[patient], columns=["age", "height", "weight"])
    return X.assign(pulse=rng.normal(size=len(X)), patient_id=patient), (rng.permutation(n_patients) % 2)[patient]


def test_visits_of_one_patient_share_a_fold_unasked():
    X, y = coin_for_each_patient()
    found = evaluate(ExtraTreesClassifier(10, random_state=0), X, y)
    assert found.predictions.group_by(pl.col("row") // 6).agg(pl.col("fold").n_unique())["fold"].max() == 1
    assert "'patient_id'" in found.method
    assert found.scores.filter(metric="auc")["value"].max() < 0.7
    assert score(evaluate(ExtraTreesClassifier(10, random_state=0), X, y, groups=False), "auc")["value"] > 0.95


def test_groups_may_be_given_by_name_or_by_value():
    X, y = coin_for_each_patient()
    by_name = evaluate(Ridge(), X.rename(columns={"patient_id": "k"}), y, groups="k")
    by_value = evaluate(Ridge(), X.drop(columns="patient_id"), y, groups=X.patient_id.map("p{}".format))
    assert by_name.scores.equals(by_value.scores)


def test_abstaining_sets_its_thresholds_on_new_patients():
    X, y = coin_for_each_patient()
    memory = KNeighborsClassifier(3)
    for groups, table in ((None, X), (X.patient_id, X.drop(columns="patient_id").to_numpy())):
        with pytest.warns(UserWarning, match="No threshold meets"):
            granum.Abstaining(memory, max_error=0.1).fit(table, y, groups=groups)


def test_predictions_are_scikit_learns_and_give_the_scores():
    X, y = patients()
    model, folds = make_pipeline(StandardScaler(), LogisticRegression()), KFold(4, shuffle=True, random_state=1)
    found = evaluate(model, X[NUMBERS], y, cv=folds)
    expected = cross_val_predict(model, X[NUMBERS], y, cv=folds, method="predict_proba")[:, 0]
    assert found.predictions["probability_ill"].to_numpy() == pytest.approx(expected)
    assert score(found, "auc")["value"] == pytest.approx(roc_auc_score(y == "ill", expected))
    assert found.scores.columns == ["model", "metric", "value", "low", "high"]
    assert found.scores["model"].unique(maintain_order=True).to_list() == [
        "this_model",
        "gradient_boosting",
        "linear_model",
        "always_guessing",
    ]


def test_rows_that_several_splits_test_count_once_in_the_interval():
    X, y = patients(200)
    found = [evaluate(LogisticRegression(), X[NUMBERS], y, cv=cv) for cv in (5, ShuffleSplit(8, test_size=0.5))]
    once, often = (score(one, "auc")["high"] - score(one, "auc")["low"] for one in found)
    assert often > 0.8 * once


def test_given_splits_that_part_a_group_are_pointed_out():
    X, y = coin_for_each_patient()
    with pytest.warns(granum.TableNotice, match="part the groups of 'patient_id'"):
        evaluate(Ridge(), X, y, cv=KFold(2, shuffle=True).split(X))


def test_only_labelled_rows_are_tested():
    X, y = patients(120)
    few = y.mask(y.index >= 50)
    assert evaluate(granum.BoxSpreading(), X, few).predictions["row"].to_list() == list(range(50))
    assert set(granum.Abstaining(granum.BoxSpreading()).fit(X, few).decide(X)) <= {"ill", "well", None}


def test_time_trains_on_the_past_alone():
    days = np.random.default_rng(0).permutation(300)

    class Latest(Ridge):
        def fit(self, X, y):
            self.latest_ = X.day.max()
            return self

        def predict(self, X):
            return np.full(len(X), self.latest_)

    found = evaluate(Latest(), pd.DataFrame({"day": days // 3}), days // 3, time="day")
    assert found.predictions.height > 200 and (found.predictions["prediction"] < found.predictions["truth"]).all()
    assert score(found, "r2", "always_guessing")["value"] < -1


def test_rules_on_a_date_are_also_tested_over_time():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=300)})
    found = evaluate(FuzzyRuleRegressor(6), X, np.sin(np.arange(300) / 40))
    assert score(found.over_time, "r2")["value"] < 0.6 < score(found, "r2")["value"]
    assert "Over time" in str(found)


def test_weights_reach_the_fit_and_the_scores():
    rng = np.random.default_rng(0)
    X, weights = pd.DataFrame({"x": rng.normal(size=200)}), np.tile([1, 50.0], 100)
    y = X.x * np.tile([-1, 1], 100)
    found = evaluate(make_pipeline(StandardScaler(), Ridge()), X.assign(w=weights), y, sample_weight="w")
    answers = found.predictions["prediction"]
    assert score(found, "r2")["value"] == pytest.approx(r2_score(y, answers, sample_weight=weights))
    assert found.scores.filter(metric="r2")["value"][:3].min() > 0.7
    with pytest.raises(InputError, match="cannot learn from weighted rows"):
        evaluate(KNeighborsClassifier(), X, y > 0, sample_weight=weights)


def test_a_fitted_model_is_tested_as_it_is_by_every_route():
    (X, y), (X_new, y_new) = patients(), patients(300, seed=1)
    model = FuzzyRuleClassifier().fit(X, y)
    expected = roc_auc_score(y_new == "ill", model.predict_proba(X_new)[:, 0])
    routes = [
        evaluate(FuzzyRuleClassifier(), X, y, test=(X_new, y_new)),
        evaluate(FuzzyRuleClassifier(), X.assign(status=y), "status", test=X_new.assign(status=y_new)),
        evaluate(model, X_new, y_new, cv="prefit"),
        evaluate(FrozenEstimator(model), X_new, y_new),
        evaluate(granum.RuleSet.parse(str(model.rules_)), X_new, y_new),
    ]
    assert [score(found, "auc")["value"] for found in routes] == pytest.approx([expected] * 5)
    with pytest.raises(InputError, match="'dead'"):
        evaluate(model.rules_, X_new, y_new.replace("ill", "dead"))


def test_subgroups_have_their_own_scores_and_small_cells_are_suppressed(tmp_path):
    X, y = patients()
    sites = np.array(["north", "south"] * 199 + ["secret site"] * 2)
    found = evaluate(FuzzyRuleClassifier(4), X, y, by=sites)
    north = found.predictions.filter(sites == "north")
    lines = found.subgroups.filter(subgroup="north")
    assert lines.filter(metric="auc")["value"].item() == pytest.approx(
        roc_auc_score(north["truth"] == "ill", north["probability_ill"])
    )
    assert lines.filter(metric="flagged")["value"].item() == pytest.approx((north["prediction"] == "ill").mean())
    found.to_html(tmp_path / "r.html")
    for shown in (str(found), json.dumps(found.to_dict()), (tmp_path / "r.html").read_text()):
        assert "south" in shown and "secret" not in shown


def test_the_verdict_follows_the_paired_difference():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    found = evaluate(LogisticRegression(), X, X[:, 0] * X[:, 1] > 0)
    assert found.differences["verdict"].to_list()[:2] == ["worse", "level"]
    assert "worse than gradient boosting" in " ".join(str(found).split())


def test_the_interval_of_a_rules_points_is_that_of_least_squares():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"arm": ["treated", "control"] * 200})
    found = evaluate(FuzzyRuleRegressor(), X, 3 * (X.arm == "treated") + rng.normal(size=400)).rules
    assert found["folds"].to_list() == [5]
    assert (found["high"] - found["low"]).item() == pytest.approx(2 * 1.96 * np.sqrt(2 / 200), rel=0.1)


@pytest.mark.parametrize(("wild", "n_folds"), [(0, 1), (1e4, 5)])
def test_one_fold_of_a_large_table_is_enough_only_if_it_settles_the_score(wild, n_folds):
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 1))
    y = X[:, 0] + rng.normal(0, 0.02, len(X)) + wild * (np.arange(len(X)) == 7)
    assert len(evaluate(Ridge(), X, y).folds) == n_folds


def test_the_smallest_adequate_size_is_named():
    found = granum.compare({"rules": FuzzyRuleClassifier()}, *patients(), sizes=[1, 6, 30])
    assert found.smallest_adequate == "at most 6" and "'at most 6'" in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "pet"}, "neither dates nor numbers"),
        ({"time": np.ones(60)}, "too few different times"),
        ({"time": np.r_[np.nan, np.arange(59)]}, "row 1: a time is missing"),
        ({"sample_weight": -np.ones(60)}, "missing or negative"),
        ({"groups": np.arange(5)}, "60"),
        ({"by": "town"}, "no column 'town'"),
        ({"pos_label": "dead"}, "no class 'dead'"),
    ],
)
def test_bad_roles_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(FuzzyRuleClassifier(), *patients(60), **options)


def test_the_commands_test_on_another_file_as_python_does():
    for name, seed in (("old.csv", 0), ("new.csv", 1)):
        X, y = patients(200, seed)
        X.assign(status=y).to_csv(name, index=False)
    fitted = run("fit", "old.csv", "-t", "status", "--test", "new.csv", "--by", "pet", "-o", "m.granum", "--json")
    saved = run("evaluate", "m.granum", "new.csv", "--by", "pet", "--report", "r.html", "--json")
    fitted, saved = json.loads(fitted.stdout), json.loads(saved.stdout)
    expected = evaluate(granum.load("m.granum"), X, y, by="pet", cv="prefit").to_dict()
    for found in (fitted, saved):
        assert found["held_out"]["this_model"] == expected["held_out"]["this_model"] and found["by"] == expected["by"]
    low, high = fitted["held_out"]["intervals"]["linear_model"]["auc"]
    assert low < fitted["held_out"]["linear_model"]["auc"] < high


def test_the_command_names_its_groups_and_can_do_without():
    X, y = coin_for_each_patient()
    X.assign(y=y).to_csv("t.csv", index=False)
    grouped, plain = (
        json.loads(run("fit", "t.csv", "-t", "y", "--json", *more).stdout) for more in ([], ["--no-group"])
    )
    assert (grouped["group"], plain["group"]) == ("patient_id", None)
    assert grouped["held_out"]["gradient_boosting"]["auc"] < 0.7 < plain["held_out"]["gradient_boosting"]["auc"]


def test_label_says_how_it_does_on_hidden_labels():
    X, y = patients(200)
    X.assign(status=y.mask(np.arange(200) >= 60)).to_csv("t.csv", index=False)
    scores = json.loads(run("label", "t.csv", "-t", "status", "--json").stdout)["held_out"]
    assert scores["always_guessing"]["accuracy"] == pytest.approx(y[:60].value_counts(normalize=True).max())
    assert scores["always_guessing"]["accuracy"] < scores["this_model"]["accuracy"] < 1


def test_subgroups_of_several_classes_are_scored():
    X, y = patients(200)
    found = evaluate(LogisticRegression(), X[NUMBERS], X.smoker, by=y).subgroups.filter(metric="accuracy")
    assert dict(found.select("subgroup", "rows").rows()) == y.value_counts().to_dict()
