import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression

from granum import FuzzyRuleClassifier, RuleSet, load
from granum.models.conditions import Bell, Between, Graded, Missing, OneOf, Ramp
from granum.models.rules import Rule
from granum.models.text import show_rules
from granum.tables.columns import Column
from granum.tables.encoder import Cells, Encoder
from granum.tables.targets import Target
from granum.tables.words import tidy
from tests.helpers import AWKWARD, patients

SEEDED = settings(derandomize=True, max_examples=200, deadline=None, database=None)
PIECES = (
    "if IF then and or nor is not neither missing unknown: fade: class 1 2.5 rows , ; : ' \" # ( ) + - . \\ a é Columns"
)
PIECES = [
    *PIECES.split(),
    " ",
    " ",
    " ",
    "(0.5)",
    "(CF 1)",
    "one of",
    "3 rules,",
    "not counted",
    "A rule fits",
    "x" * 50,
    "\\u0141",
    "Decision",
    "Start",
    "rule 1",
    "all rows",
    "12,000",
    "5%",
]
TEXTS = st.one_of(
    st.sampled_from(AWKWARD), st.lists(st.sampled_from(PIECES), max_size=6).map("".join), st.text(max_size=5)
)
WORDS = TEXTS.map(tidy).filter(bool)
BY_HAND = """
# From the clinic's guideline.
if age is high (0 at 40, full at 60) and smoker is current
then ill +2
2. IF bmi is at least 30 THEN Ill 1.5
Base points: ill +0, well +1
"""


@SEEDED
@given(*[st.lists(WORDS, min_size=3, max_size=3, unique=True)] * 3, st.sampled_from(["sum", "signed", "best", "mean"]))
def test_any_names_come_back(names, categories, labels, decision):
    name, number, word = names
    conditions = [
        (Ramp(number, -1e-7, 2.5, 0.3), Ramp(number, 9, 4), OneOf(word, tuple(categories[:2]), True, 0.25)),
        (Between(number, 1, 2, 3, "low to high"), Missing(word, True), OneOf(word, (categories[2],))),
        (Bell(number, 3e20, 1, 0.25), Graded(word, (0.1, 1, 0.5)), Between(number, -np.inf, 2, 0.5)),
    ]
    labels = labels[:2] if decision == "signed" else labels
    target = Target(name, None if decision == "mean" else np.array(labels, object))
    rules = RuleSet(
        tuple(Rule(parts, at % len(target.outcomes), 1.5 + at % 2) for at, parts in enumerate(conditions)),
        (0.5, 0, 2)[: len(target.labels) or 1],
        target,
        Encoder((Column(number, "number"), Column(word, "category", tuple(categories)))),
        decision=decision.replace("signed", "sum"),
    )
    rules = rules.signed(labels[0]) if decision == "signed" else rules
    cells = Cells(3, {number: np.array([1.0, 2, 3]), word: np.array([0.0, 2, 2])})
    for shown in rules, rules.count_encoded(cells, np.array([0, 1, 1])):
        assert RuleSet.parse(str(shown)) == rules


@SEEDED
@given(
    st.lists(st.tuples(st.integers(0, 600), st.integers(0, 9), st.sampled_from([*PIECES, "\n", "1e999"])), max_size=3)
)
def test_damaged_text_gives_rules_or_a_message(changes):
    text = BY_HAND + "Columns: age; bmi; smoker is one of current, never.\nClasses: 'ill', 'well'.\n"
    for at, length, piece in changes:
        text = text[: at % len(text)] + piece + text[at % len(text) + length :]
    try:
        rules = RuleSet.parse(text)
    except ValueError as error:
        assert str(error)
    else:
        assert RuleSet.parse(str(rules)).rules == rules.rules


def test_rules_written_by_hand():
    cases = pd.DataFrame({"age": [50, 50, 70], "smoker": ["current", "never", None], "bmi": [29.9, 30, 20]})
    assert_allclose(RuleSet.parse(BY_HAND).predict_proba(cases)[:, 0], 1 / (1 + np.exp([0, -0.5, 1])))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2. IF", "2. FI", "Line 5: .* neither a rule nor a note"),
        ("then ill", "then sick", "Line 3: 'sick' is not among 'ill', 'well'"),
        ("at least 30", "above 30", "Line 5: 'above 30' is no condition"),
        ("0 at 40", "0 at 80", "numbers say the opposite"),
        ("Base", "Columns: smoker is one of never, former\nBase", "'current' is no category of 'smoker'"),
        ("Base points: ill +0, well +1", "", "names their classes"),
        ("Base", "... and 3 more rules\nBase", "only a part"),
    ],
)
def test_a_slip_is_named(old, new, message):
    with pytest.raises(ValueError, match=message):
        RuleSet.parse(BY_HAND.replace(old, new))


def test_rules_of_an_array_match_columns_by_position():
    X = np.random.default_rng(0).normal(size=(200, 12))
    rules = FuzzyRuleClassifier(4).fit(X, X[:, 10] > X[:, 2]).rules_
    assert_array_equal(RuleSet.parse(str(rules).replace("\n", "\r\n")).predict(X), rules.predict(X), strict=True)


def test_refitting_is_a_regression_on_the_firings():
    X, y = patients(3000)
    firings = np.c_[np.interp(X.age, [40, 60], [0, 1]) * (X.smoker == "current"), X.bmi >= 30]
    rules = RuleSet.parse(BY_HAND).refit(X, y)
    assert_allclose([rule.points for rule in rules], -3 * LogisticRegression().fit(3 * firings, y).coef_[0], atol=0.03)
    assert rules.count_of(rules.rules[1]).rows == (X.bmi >= 30).sum()
    text = "age: 2 rules. With no rule firing: 0.\n" + BY_HAND.split("Base")[0].replace("ill", "age").replace(
        "Ill", "age"
    )
    assert_allclose(
        RuleSet.parse(text).refit(X, X.age).predict(X),
        LinearRegression().fit(firings, X.age).predict(firings),
        atol=0.1,
    )


def printed(decision):
    conditions = (Between("age", 30, 50, 8, unknown=0.25), Ramp("bmi", 20, 30)), (Between("age", 45, np.inf, 8),)
    target = Target("decision", None if decision == "mean" else np.array([0.0, 1.0]))
    return RuleSet(
        tuple(
            Rule(parts, at * bool(target.labels), 3 + (decision != "best") * at) for at, parts in enumerate(conditions)
        ),
        (0.5, 0)[: len(target.labels) or 1],
        target,
        Encoder((Column("age", "number", unit="y", decimal=","), Column("bmi", "number"))),
        decision=decision,
    )


@pytest.mark.parametrize("decision", ["sum", "best", "mean"])
def test_prose_never_changes_the_model(decision):
    rules = printed(decision)
    statements = re.split(r"\n(?=\S)", str(rules))
    prose = [statement for statement in statements if not re.match(r"\d|[A-Za-z ]+: (?!0 at)", statement)]
    assert len(prose) >= 3
    for deleted in [[statement] for statement in prose] + [prose]:
        assert RuleSet.parse("\n".join(line for line in statements if line not in deleted)) == rules


@pytest.mark.parametrize(
    ("classes", "base"), [(["ill"], (0,)), (["ill", "well"], (0, 0)), (["ill", "well"], (2, 0)), (None, (5,))]
)
def test_a_model_without_rules_comes_back(classes, base):
    rules = RuleSet((), base, Target("y", classes and np.array(classes, object)), Encoder(()))
    assert RuleSet.parse(str(rules)) == rules


def test_a_mean_shows_in_its_rules():
    text = "tip: 2 rules. With no rule firing: 0.\nIF a is at least 1 THEN tip is 4\nIF a is at least 2 THEN tip is 6"
    assert RuleSet.parse(text).predict([[3]]) == pytest.approx(5)
    with pytest.raises(ValueError, match="Line 3: this needs points that add up, but other lines need a weighted mean"):
        RuleSet.parse(text.replace("is 6", "+6"))


SIGNED = RuleSet(
    (
        Rule((Ramp("income", 9000, 25_000, 0.4), Ramp("income", 90_000, 60_000, 0.6)), 0, -2),
        Rule((Ramp("year", 1990, 2010, 0.3), OneOf("job", ("none",), unknown=0.1)), 0, 1.5),
        Rule((Ramp("income", 5000, 1000, 0.2),), 0, 1),
    ),
    (-1.5, 0),
    Target("status", np.array(["bad", "good"], object)),
    Encoder((Column("income", "number"), Column("year", "number"), Column("job", "category", ("none", "some")))),
)


def without_rule(text, number):
    return re.sub(rf"(?ms)^{number} +IF.*?THEN.*?\n", "", text)


def test_edited_rules_keep_their_degrees_for_missing_values():
    text = str(SIGNED)
    assert RuleSet.parse(text.replace("1990", "1995")) == SIGNED.edit(2, "year", zero=1995)
    assert RuleSet.parse(text.replace("2010)", "2010) unknown: 0.5")) == SIGNED.edit(2, "year", unknown=0.5)
    assert RuleSet.parse(without_rule(text, 1)) == SIGNED.without(1)
    added = RuleSet.parse(without_rule(text, 1) + "\nIF income is high (0 at 1, full at 2) THEN good +3")
    assert added.rules[-1] == Rule((Ramp("income", 1, 2, 0.5),), 0, -3)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: without_rule(text, 2).replace("3  IF", "2  IF"), "old numbers"),
        (lambda text: re.sub(r"\d  IF", "IF", text), "old numbers"),
        (lambda text: without_rule(text, 1).replace("3  IF", "1  IF"), "more often"),
        (lambda text: text.split("#")[0], "both classes"),
        (lambda text: text.replace("rule 2:", "second:"), "should be such as"),
        (lambda text: show_rules(SIGNED, brief=True), "only a part"),
    ],
)
def test_an_edit_that_would_lose_a_part_of_the_model_is_refused(edit, message):
    with pytest.raises(ValueError, match=message):
        RuleSet.parse(edit(str(SIGNED)))


def test_thousands_are_marked_only_where_they_cannot_be_misread():
    text = str(SIGNED)
    assert "(0 at 9,000, full from 25,000 to 60,000, 0 at 90,000)" in text and "(0 at 1990, full at 2010)" in text
    assert "(0 at 5,000, full at 1,000)" in text
    assert "from 10115 to 14199" in str(RuleSet.parse("IF zip code is from 10115 to 14199 THEN y +1\nStart: 0"))
    commas = replace(SIGNED, encoder=Encoder((Column("income", "number", decimal=","), *SIGNED.encoder.columns[1:])))
    assert "full from 25000 to 60000" in str(commas) and RuleSet.parse(str(commas)) == commas
    with pytest.raises(ValueError, match="is no condition"):
        RuleSet.parse(str(commas).replace("9000,", "9,000,"))
    price = RuleSet.parse("IF a is at least 1 THEN y +12,500.25\nStart: -1,000")
    assert RuleSet.parse(str(price.count([[0], [2]], [-1e6, -2e6]))).predict([[2]]) == 11_500.25
    for slip in "+12,50", "+0,500", "+1 200 500":
        with pytest.raises(ValueError, match="Line 1"):
            RuleSet.parse(f"IF a is at least 1 THEN y {slip}\nStart: 0")


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("released/*.txt")), ids=lambda path: path.stem)
def test_what_the_first_release_printed_is_the_model_that_it_saved(path):
    saved = load(path.with_suffix(".granum"))
    for text in path.read_text("utf-8"), str(saved):
        parsed = RuleSet.parse(text)
        assert replace(parsed, encoder=saved.encoder) == saved
        assert [parsed.encoder[name].categories for name in saved.columns] == [
            saved.encoder[name].categories for name in saved.columns
        ]


RELEASED_BEST = """
y: 2 rules, 2 conditions. The rule that fits best decides.

1  IF   age is at most 30
   THEN young (CF 1.00)                                       2 rows, 100% right

2  IF   city is \\u0141\\xf3d\\u017a
   THEN old (CF 1.00)                                         2 rows, 100% right

A rule fits as well as its weakest condition, and the earlier rule wins a tie.
Probabilities are in proportion to exp(5 x the best fit in each class).
Past a bound, the fit falls from 1 to 0 over: age 50.
An empty cell or a new category passes a condition.
Columns: age; city is one of Oslo, \\u0141\\xf3d\\u017a.
Classes: 'old', 'young'.
"""


def test_rules_that_the_first_release_printed_on_a_narrow_console():
    cases = pd.DataFrame({"age": [40, 40], "city": ["Łódź", "Oslo"]})
    assert_allclose(RuleSet.parse(RELEASED_BEST).predict_proba(cases)[:, 0], 1 / (1 + np.exp([-1, 4])))
    for sentence in ("Probabilities are.*", "Past a bound.*"):
        with pytest.raises(ValueError, match="a line such as"):
            RuleSet.parse(re.sub(sentence, "", RELEASED_BEST))
