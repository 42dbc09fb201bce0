import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification

from granum import ImprovedOnlineGFMM, OnlineGFMM

X = pd.DataFrame({"age": [20, 30, 25, 50, 60, 55], "bmi": [20, 40, 30, 22, 38, 30]})
Y = ["well"] * 3 + ["ill"] * 3


def test_sides_that_decide_nothing_are_dropped():
    rules = OnlineGFMM(1).fit(X, Y).extract_rules(X, Y)
    assert rules.to_frame().select("if", "then", "rows", "right", "confidence").rows() == [
        ("age is at most 30", "well", 3, 1, 1),
        ("age is at least 50", "ill", 3, 1, 1),
    ]
    assert rules.predict(pd.DataFrame({"age": [39, 41]})).tolist() == ["well", "ill"]
    assert "Rule 2: all of" in str(rules.explain(X[3:4])) and "agree" not in str(rules.without(1))


def test_linguistic_levels():
    rules = OnlineGFMM(1).fit(X, Y).extract_rules(X, Y, levels=5, simplify=False)
    assert rules.to_frame()["if"].to_list() == [
        "age is very low to low (at most 30)",
        "age is high to very high (at least 50)",
    ]


def test_one_rule_to_a_box_has_the_boxes_memberships():
    table, y = make_classification(300, 4, random_state=0)
    model = OnlineGFMM(0.3).fit(table, y)
    rules = model.extract_rules(table, y, simplify=False)
    assert len(rules) == len(model.boxes_)
    degrees = rules.score_cells(rules.encoder.read(table, rules.columns)) / rules.rules[0].points
    assert_allclose(degrees.T, model.membership(table), atol=0.003)


def test_simplified_rules_are_shorter_and_still_agree_on_new_rows():
    table, y = make_classification(2000, 8, n_informative=3, class_sep=1.5, random_state=0)
    model = ImprovedOnlineGFMM(0.4).fit(table[:1000], y[:1000])
    rules = model.extract_rules(table[:1000], y[:1000])
    assert rules.n_conditions < len(model.boxes_) * 16 / 3
    assert rules.agreement > 0.97 and np.mean(rules.predict(table[1000:]) == model.predict(table[1000:])) > 0.9
