import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum
from granum import FuzzySystem, Gaussian, Trapezoid, Triangle
from granum.operators import IMPLICATIONS, implication, s_norm, t_norm
from tests.cli.test_commands import run

INPUTS = {
    "service": {"poor": Gaussian(0, 1.5), "good": Gaussian(5, 1.5), "very good": Gaussian(10, 1.5)},
    "food quality": {"bad": Trapezoid(-np.inf, -np.inf, 1, 3), "fine": Trapezoid(7, 9, 10, 10)},
}
TIP = {"tip": {"low": Triangle(0, 5, 10), "usual": Triangle(10, 15, 20), "high": Triangle(20, 25, 30)}}
RULES = """
IF service is poor OR food quality is bad THEN tip is low
# A comment.
if Service IS good then tip is usual
IF service is very good OR service is good AND food quality is fine THEN tip is high WITH 0.8
IF (service is very good OR service is good) AND food quality is not bad THEN tip is usual.
"""
X = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (50, 2)), columns=list(INPUTS))


@pytest.mark.parametrize("kind", IMPLICATIONS)
@pytest.mark.parametrize("norm", ["minimum", "product", "dombi"])
def test_against_the_formulas(kind, norm):
    def both(*degrees):
        return t_norm(*degrees, kind=norm)

    def either(*degrees):
        return s_norm(*degrees, kind=norm)

    (poor, good, best), (bad, fine) = ([term(X[name]) for term in terms.values()] for name, terms in INPUTS.items())
    firing = [either(poor, bad), good, 0.8 * either(best, both(good, fine)), both(either(best, good), 1 - bad)]
    points = np.arange(0.075, 30, 0.15)
    sets = [TIP["tip"][name](points) for name in ("low", "usual", "high", "usual")]
    inferred = (either if kind in ("mamdani", "larsen") else both)(
        *(implication(a[:, None], b, kind) for a, b in zip(firing, sets, strict=True))
    )
    system, covered = FuzzySystem(INPUTS, TIP, RULES, implication=kind, t_norm=norm), inferred.sum(axis=1) > 1e-6
    assert_allclose(system.firing(X), np.transpose(firing))
    assert_allclose(system.predict(X)[covered], inferred[covered] @ points / inferred[covered].sum(axis=1), rtol=1e-6)
    assert not system.covers(X)[inferred.sum(axis=1) == 0].any()


def test_between_the_rules_the_answer_is_stated_and_flagged():
    level = {"level": {"low": Triangle(0, 0, 3), "high": Triangle(7, 10, 10)}}
    rules = ["IF level is low THEN tip is low", "IF level is high THEN tip is high"]
    for kind in ("mamdani", "lukasiewicz"):
        system = FuzzySystem(level, TIP, rules, default=-1, implication=kind)
        with pytest.warns(granum.TableNotice, match="no answer for 2 rows, which get -1"):
            assert_allclose(system.predict([[0], [5], [np.nan]]), [5, -1, -1], atol=0.01)
        assert system.covers([[0], [5]]).tolist() == [True, False] and "the default" in str(system.explain([[5]]))
    assert FuzzySystem(level, TIP, rules).fallback == 15


def test_a_condition_on_a_gap_is_left_out():
    assert_allclose(FuzzySystem(INPUTS, TIP, RULES).firing([[np.nan, 2]]), [[0.5, 0, 0, 0.5]])


@pytest.mark.parametrize(
    ("rule", "word", "message"),
    [
        ("IF servise is poor THEN tip is low", "servise", "Did you mean 'service'"),
        ("IF service is bad THEN tip is low", "bad", "a term of 'service'"),
        ("IF service is poor food quality is bad THEN tip is low", "food", "AND or OR or THEN"),
        ("IF (service is poor THEN tip is low", "THEN", r"or \)"),
        ("IF service is poor THEN tip is low WITH 2", "2", "a weight"),
        ("IF service is poor THEN service is low", "service", "the output"),
        ("IF service is poor THEN tip is", "", "ends where"),
        ("IF " + "(" * 999, "(", "an input"),
    ],
)
def test_an_error_points_at_the_wrong_word(rule, word, message):
    with pytest.raises(ValueError, match=f"Rule 2 .*{message}") as error:
        FuzzySystem(INPUTS, TIP, ["IF service is good THEN tip is usual", rule])
    *_, text, pointer = str(error.value).splitlines()
    assert text[pointer.index("^") : len(pointer)] == word


def test_a_saved_system_serves_the_commands():
    system = FuzzySystem(INPUTS, TIP, RULES, t_norm="yager", p=3)
    granum.save(system, "m")
    assert_array_equal(granum.load("m").predict(X), system.predict(X.iloc[:, ::-1]))
    X.to_csv("t.csv", index=False)
    assert_allclose(pd.read_csv(io.StringIO(run("predict", "m", "t.csv").stdout)).prediction, system.predict(X))
    assert (
        run("rules", "m").stdout == f"{system}\n" and "THEN tip is" in run("explain", "m", "t.csv", "--row", "1").stdout
    )


def test_a_network_starts_where_the_expert_stopped():
    terms = {"low": Gaussian(0, np.sqrt(0.5)), "high": Gaussian(1, np.sqrt(0.5))}
    expert = FuzzySystem({"x": terms}, {"y": terms}, [f"IF x is {term} THEN y is {term}" for term in terms])
    table = pd.DataFrame({"x": np.linspace(0, 1, 101), "other": np.arange(101) % 7})
    model = granum.NeuroFuzzyRegressor(init=expert, max_steps=0).fit(table, table.x**2)
    assert model.predict(table)[25] == pytest.approx(0.430069, abs=1e-6)
    granum.save(model.set_params(max_steps="auto").fit(table, table.x**2), "m")
    assert granum.load("m").score(table, table.x**2) > 0.99 and model.rules_.columns == ["x"]
    labels = np.where(table.x > 0.3, "high", "low")
    assert granum.NeuroFuzzyClassifier(init=expert).fit(table, labels).score(table, labels) > 0.95
    with pytest.raises(ValueError, match="rule 1 must be an AND of Gaussian"):
        granum.NeuroFuzzyRegressor(init=FuzzySystem(INPUTS, TIP, RULES)).fit(X, X.service)


@pytest.mark.parametrize("kind", IMPLICATIONS)
@pytest.mark.parametrize(
    "term", [Triangle(2, 3, 4), Triangle(2.999, 3, 3.001), Trapezoid(2.9, 2.9, 3.1, 3.1), Gaussian(3, 0.01)]
)
def test_a_narrow_output_term_has_its_own_centroid(term, kind):
    inputs, output = {"x": {"on": Trapezoid(0, 1, 2, 3)}}, {"y": {"small": term, "large": Triangle(0, 500, 1000)}}
    system = FuzzySystem(inputs, output, "IF x is on THEN y is small", implication=kind)
    if kind in ("mamdani", "larsen"):
        assert_allclose(system.predict([[1e-6], [0.3], [1]]), 3)
    elif system.covers([[1]])[0]:  # Under Rescher's implication only the peak is left, which has no area.
        assert_allclose(system.predict([[1]]), 3)
    else:
        assert kind == "rescher"


@pytest.mark.parametrize("kind", ["mamdani", "larsen", "lukasiewicz", "goguen"])
def test_narrow_terms_against_a_fine_grid(kind):
    terms = {"a": Triangle(2, 2.2, 4), "b": Gaussian(3.5, 0.4), "c": Trapezoid(3, 3, 3.3, 9)}
    inputs = {name: {"on": Triangle(0, 1, 1)} for name in terms}
    rules = [f"IF {name} is on THEN y is {name}" for name in terms]
    system = FuzzySystem(inputs, {"y": terms}, rules, implication=kind, output_range=(0, 300))
    points, join = np.arange(0.0005, 300, 0.001), np.max if kind in ("mamdani", "larsen") else np.min
    for row in np.random.default_rng(0).uniform(0.1, 1, (5, 3)):
        inferred = join([implication(a, term(points), kind) for a, term in zip(row, terms.values(), strict=True)], 0)
        assert system.predict([row])[0] == pytest.approx(inferred @ points / inferred.sum(), rel=2e-3)
