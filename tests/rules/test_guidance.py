"""What a user knows beforehand: directions, and rules to start from."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from sklearn.model_selection import KFold, cross_val_predict

import granum
from granum import FuzzyRuleClassifier, FuzzyRuleRegressor, RuleSet, TableNotice
from granum.messages import InputError
from tests.helpers import patients

DIRECTIONS = {"a": 1, "b": -1, "flag": 1}
EXPERT = (
    "IF Smoker is CURRENT AND age is at least 60 THEN ill +1\nIF bmi is at most 22 THEN well +1\nStart: ill +0, well +0"
)


def wavy(seed):
    """A table that goes against every direction somewhere."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc")).assign(flag=rng.integers(0, 2, 400) * 5)
    y = np.sin(3 * X.a) + X.a + X.b**2 + X.c * (X.flag - 2.5) + X.a * X.b + rng.normal(size=400) / 3
    return X.assign(b=X.b.mask(rng.random(400) < 0.1)), y.to_numpy()


def worst_step(rules, X):
    """The largest move against a direction, along a grid through each of some rows."""
    steps = []
    for name, way in DIRECTIONS.items():
        grid = X.iloc[np.repeat(np.arange(40), 50)].assign(**{name: np.tile(np.linspace(-3, 5, 50), 40)})
        answers = rules.predict(grid) if rules.target.is_numeric else rules.predict_proba(grid)[:, 1]
        steps.append((-way * np.diff(answers.reshape(40, 50))).max())
    return max(steps)


@pytest.mark.parametrize("seed", range(6))
def test_directions_hold_after_a_fit_a_file_the_text_and_a_refit(seed, tmp_path):
    X, y = wavy(seed)
    model = FuzzyRuleRegressor(20) if seed % 3 == 2 else FuzzyRuleClassifier(pos_label=bool(seed % 3))
    y, against = (y, -y) if seed % 3 == 2 else (y > 1, y < 1)
    assert worst_step(model.fit(X, y).rules_, X) > 0.05
    granum.save(model.set_params(monotonic_cst=DIRECTIONS).fit(X, y), tmp_path / "m.granum")
    assert {"a", "b"} <= set(model.rules_.columns)
    for rules in granum.load(tmp_path / "m.granum").rules_, RuleSet.parse(str(model.rules_)):
        assert rules.monotonic_cst == DIRECTIONS
        assert max(worst_step(rules, X), worst_step(rules.refit(X, against), X)) < 1e-9


def test_a_refit_with_directions_is_bounded_least_squares():
    rng = np.random.default_rng(0)
    X = pd.DataFrame((rng.random((300, 3)) + rng.random((300, 1))) / 2, columns=list("abc"))
    y = X @ [30, -20, 5] + rng.normal(size=300)
    text = (
        "".join(f"IF {name} is high (0 at 0, full at 1) THEN y +1\n" for name in X) + "Start: 0\nIncreasing: a, b, c."
    )
    expected = lsq_linear(np.c_[X, np.ones(300)], y, ([0, 0, 0, -np.inf], np.inf)).x[:3]
    assert_allclose([rule.points for rule in RuleSet.parse(text).refit(X, y)], expected, atol=0.02)


def test_directions_by_position_or_for_all_columns():
    X, y = wavy(0)
    for given in [1, -1, 0, 1], {0: 1, "B": -1, 3: 1, "c": 0}:
        assert FuzzyRuleRegressor(2, monotonic_cst=given).fit(X, y).rules_.monotonic_cst == DIRECTIONS


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": {"height": 1}}, "no column 'height'"),
        ({"monotonic_cst": {"age": 2}}, "1, -1 or 0"),
        ({"monotonic_cst": {"smoker": 1}}, "in no order"),
        ({"monotonic_cst": [1]}, "one value for each"),
        ({"monotonic_cst": {"age": 1}, "initial_rules": EXPERT.replace("at least 60", "from 40 to 60")}, "Rule 1 goes"),
        ({"initial_rules": EXPERT.replace("bmi", "waist")}, "need a column 'waist'"),
        ({"initial_rules": EXPERT.replace("ill", "dead")}, "is for 'dead'"),
        ({"initial_rules": EXPERT.replace("at most 22", "thin")}, "'bmi' has the type"),
        ({"initial_rules": "IF age is at least 3 THEN y +1\nStart: 0"}, "must be for classes"),
    ],
)
def test_bad_guidance(parameters, message):
    with pytest.raises(InputError, match=message):
        FuzzyRuleClassifier(**parameters).fit(*patients())


def test_many_classes_have_no_direction():
    X, y = wavy(0)
    with pytest.raises(InputError, match="two classes"):
        FuzzyRuleClassifier(monotonic_cst={"a": 1}).fit(X, np.digitize(y, [0, 1]))


def test_initial_rules_stay_first_and_the_learner_adds_to_them():
    (X, y), unseen = patients(), patients(2000, seed=1)
    fixed, grown = (FuzzyRuleClassifier(budget, initial_rules=EXPERT).fit(X, y) for budget in (0, 4))
    assert [rule.conditions for rule in grown.rules_.rules[:2]] == [rule.conditions for rule in fixed.rules_]
    assert 3 < grown.rules_.n_conditions <= 3 + 4
    assert grown.score(*unseen) > fixed.score(*unseen) + 0.03


@pytest.mark.parametrize("n_rows", [600, 45_000])
def test_an_initial_rule_that_is_the_truth_gets_its_points_and_leaves_little(n_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((n_rows, 3)), columns=list("abc"))
    y = 7 * (X.a >= 0.5) * (X.b <= 0.4) + rng.normal(size=n_rows)
    rules = FuzzyRuleRegressor(initial_rules="IF a is at least 0.5 AND b is at most 0.4 THEN y -1\nStart: 0").fit(X, y)
    first, *others = (rule.points for rule in rules.rules_)
    assert first == pytest.approx(7, abs=0.3) and sum(map(abs, others)) < 0.5


def test_cross_validating_fixed_conditions_is_a_refit_on_each_fold():
    (X, y), rules = patients(), RuleSet.parse(EXPERT)
    model = FuzzyRuleClassifier(0, initial_rules=rules)
    expected = [rules.refit(X.iloc[a], y.iloc[a]).predict_proba(X.iloc[b]) for a, b in KFold(2).split(X)]
    assert_allclose(cross_val_predict(model, X, y, cv=KFold(2), method="predict_proba"), np.vstack(expected), atol=0.01)


def test_a_category_that_no_row_has_is_named():
    with pytest.warns(TableNotice) as notices:
        model = FuzzyRuleClassifier(0, initial_rules=EXPERT.replace("CURRENT", "pipe")).fit(*patients())
    assert len(model.rules_) == 1 and "'pipe'" in str(notices[0].message)
