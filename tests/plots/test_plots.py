from io import BytesIO

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from PIL import Image

import granum
from granum import plots
from tests.helpers import awkward_patients, patients


@pytest.fixture(scope="module")
def fitted():
    X, y = awkward_patients()
    X["seen"] = np.datetime64("2024-01-01") + np.arange(len(X))
    models = {
        "boxes": granum.OnlineGFMM(0.4),
        "rules": granum.FuzzyRuleClassifier(),
        "network": granum.NeuroFuzzyClassifier(weighted=True, max_steps=20),
        "bipolar": granum.BipolarNeuroFuzzy(),
        "map": granum.FuzzySOM((4, 5)),
    }
    return X, y, {name: model.fit(X, y) for name, model in models.items()}


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("boxes", plots.boxes),
        ("boxes", lambda *given: plots.boxes(*given, columns=[0, 3, 4])),
        ("boxes", lambda *given: plots.decision_regions(*given, columns=[0, 1, 4])),
        ("rules", plots.decision_regions),
        ("boxes", lambda model, X, _: plots.row_against_boxes(model, X, -1)),
        ("boxes", lambda model, *_: plots.cluster_tree(model)),
        ("rules", plots.rule_conditions),
        ("network", plots.rule_conditions),
        ("network", lambda model, X, _: plots.waterfall(model, X, 3)),
        ("network", lambda model, *_: plots.weight_map(model)),
        ("network", lambda model, *_: plots.fuzzy_terms(model)),
        ("bipolar", lambda model, *_: plots.fuzzy_terms(model)),
        ("map", lambda model, *_: plots.component_planes(model)),
        ("map", plots.rows_on_map),
        ("map", plots.map_grid),
    ],
)
def test_pictures_take_awkward_text_gaps_and_dates(fitted, name, draw):
    X, y, models = fitted
    np.ravel(draw(models[name], X, y))[0].figure.savefig(file := BytesIO(), dpi=40)
    assert np.asarray(Image.open(file)).std() > 5


def test_boxes_are_drawn_in_the_users_units_on_the_given_axes():
    model, ax = granum.OnlineGFMM(0.5).fit([[20, 1], [25, 2], [60, 9], [70, 8]], list("aabb")), Figure().subplots()
    assert plots.boxes(model, ax=ax) is ax
    assert_allclose(
        [own.get_paths()[0].get_extents().extents for own in ax.collections[::2]], [[20, 1, 25, 2], [60, 8, 70, 9]]
    )


def test_a_waterfall_ends_at_the_log_odds():
    X, y = patients()
    model = granum.FuzzyRuleClassifier().fit(X, y)
    *steps, total = (bar.get_width() for bar in plots.waterfall(model, X, 7).patches)
    assert_allclose([sum(steps), total], np.ptp(np.log(model.predict_proba(X[7:8]))))


def test_a_condition_is_drawn_as_its_degree():
    rules = granum.RuleSet.parse("IF age is high (0 at 40, full at 60) THEN ill +2\nBase points: ill +0, well +1.")
    ages, degrees = plots.rule_conditions(rules, *patients())[0, 0].lines[0].get_data()
    assert_allclose(degrees, np.interp(ages, [40, 60], [0, 1]))


def test_an_animation_has_its_frames():
    X, y = patients(60)
    plots.box_growth(granum.FMNN(), X[["age", "bmi"]], y, frames=3).save("a.gif", "pillow", dpi=30)
    assert Image.open("a.gif").n_frames == 3


@pytest.mark.parametrize("model", [granum.OnlineGFMM(0.4), granum.RandomHyperboxes(n_estimators=5)])
def test_a_row_meets_a_box_of_each_class(model):
    X, y = patients(100)
    names = plots.row_against_boxes(model.fit(X, y), X, 3).get_legend_handles_labels()[1]
    assert sorted(name.split(":")[0] for name in names) == ["ill", "row 3", "well"]
