from io import BytesIO

import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from PIL import Image

import granum
from granum import plots
from granum.plots import style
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


def rendered(axes):
    """Lay the picture out and paint it, which fails on text that Matplotlib would take for mathematics."""
    np.ravel(axes)[0].figure.savefig(BytesIO(), dpi=20)
    return axes


def texts(labels):
    return [label.get_text() for label in labels]


def test_a_box_picture_has_each_row_under_its_class(fitted):
    X, y, models = fitted
    ax, shown = rendered(plots.boxes(models["boxes"], X, y, columns=[0, 1])), X.iloc[:, :2].to_numpy(float)
    for points, label in zip(ax.collections, models["boxes"].classes_, strict=False):
        rows = shown[np.asarray(y) == label]
        rows[np.isnan(rows).any(axis=1)] = np.nan
        assert_allclose(points.get_offsets().filled(np.nan), rows)
    assert ax.get_xlim()[0] <= np.nanmin(shown[:, 0]) and ax.get_xlim()[1] >= np.nanmax(shown[:, 0])


def test_a_solid_box_picture_has_twelve_edges_a_box_and_names_categories_and_dates(fitted):
    X, y, models = fitted
    boxes, ax = models["boxes"].boxes_, rendered(plots.boxes(models["boxes"], X, y, columns=[0, 3, 4]))
    whole = ~np.isnan(boxes.lower[:, [0, 3, 4]]).any(axis=1)
    assert sum(len(part.get_segments()) for part in ax.collections if isinstance(part, LineCollection)) == 12 * sum(
        whole
    )
    assert_allclose(ax.get_yticks(), np.sort(boxes.space.positions[boxes.features[3]]))
    assert all(text.startswith("202") for text in texts(ax.get_zticklabels()))


def test_regions_are_the_models_answers_on_a_grid():
    X, y = patients()
    X = X[["age", "bmi"]]
    model = granum.FuzzyRuleClassifier().fit(X, y)
    mesh = plots.decision_regions(model, X, y).collections[0]
    corners = mesh.get_coordinates()
    middles = np.reshape((corners[1:, 1:] + corners[:-1, :-1]) / 2, (-1, 2))
    assert np.mean(model.classes_[mesh.get_array().ravel()] == model.predict(np.array(middles))) > 0.9999


@pytest.mark.parametrize(("name", "columns"), [("rules", None), ("boxes", [0, 1, 4])])
def test_regions_span_the_rows_and_say_where_the_other_columns_are_held(fitted, name, columns):
    X, y, models = fitted
    ax = rendered(plots.decision_regions(models[name], X, y, columns=columns))
    assert ax.get_xlim()[0] < X.iloc[:, 0].min() and ax.get_xlim()[1] > X.iloc[:, 0].max()
    assert "medians" in ax.get_title() and len(ax.get_legend().get_texts()) == len(set(y))


def test_a_row_is_drawn_at_its_scaled_values_with_its_memberships(fitted):
    X, _, models = fitted
    row, space = X.dropna().tail(1), models["boxes"].boxes_.space
    ax = rendered(plots.row_against_boxes(models["boxes"], row))
    assert_allclose(ax.lines[-1].get_ydata()[:2], (row.iloc[0, :2].to_numpy(float) - space.origin[:2]) / space.span[:2])
    stated = [float(text.rsplit(": ")[-1]) for text in texts(ax.get_legend().get_texts())[:-1]]
    assert_allclose(stated, np.sort(models["boxes"].membership(row)[0])[::-1], atol=0.005)


def test_a_tree_joins_boxes_at_their_mean_distance():
    model = granum.OnlineGFMM(0.01).fit([[0], [2], [10], [10]], list("aabb"))
    ax = rendered(plots.cluster_tree(model))
    assert_allclose(sorted(link[:, 0].max() for part in ax.collections for link in part.get_segments()), [0.2, 0.9])
    assert sorted(texts(ax.get_yticklabels())) == ["a (1)", "a (1)", "b (2)"]


@pytest.mark.parametrize("name", ["rules", "network"])
def test_each_panel_of_a_rule_shows_its_degree_in_one_column(fitted, name):
    X, y, models = fitted
    rules, panels = models[name].rules_, rendered(plots.rule_conditions(models[name], X, y))
    assert len(panels) == min(len(rules), 6)
    for number, (rule, (ax, *_)) in enumerate(zip(rules, panels, strict=False), 1):
        column = rules.encoder[rule.conditions[0].column]
        if ax.lines:
            points, degrees = ax.lines[0].get_data()
        else:
            degrees = [segment[0, 1] for segment in ax.collections[0].get_segments()]
            shown = {style.label(category, 16, 1): code for code, category in enumerate(column.categories)}
            points = np.array([shown[text] for text in texts(ax.get_xticklabels())], float)
        parts = [part.degree(points, column) for part in rule.conditions if part.column == column.name]
        assert_allclose(degrees, np.prod(parts, axis=0))
        assert ax.get_title("left").startswith(f"Rule {number}:")


def test_a_networks_waterfall_ends_at_its_rules_log_odds(fitted):
    X, _, models = fitted
    *steps, total = (bar.get_width() for bar in rendered(plots.waterfall(models["network"], X, 3)).patches)
    *_, second, first = np.sort(models["network"].rules_.predict_proba(X[3:4])[0])
    assert_allclose([sum(steps), total], np.log(first / second))


def test_a_weight_map_has_the_input_weights_above_the_rule_weights(fitted):
    model = fitted[2]["network"]
    ax = rendered(plots.weight_map(model))
    assert_allclose(ax.images[0].get_array()[:-2], model.input_weights_.T)
    assert_allclose(ax.images[0].get_array()[-1], model.rule_weights_)
    assert texts(ax.get_yticklabels())[-2:] == ["seen", "the whole rule"]


def test_a_networks_terms_peak_at_their_centres(fitted):
    rules = fitted[2]["network"].rules_
    panels = rendered(plots.fuzzy_terms(fitted[2]["network"], rules.columns[0]))
    bells = [part for rule in rules for part in rule.conditions if part.column == rules.columns[0]]
    peaks = [line.get_xdata()[line.get_ydata().argmax()] for line in panels[0].lines]
    assert_allclose(peaks, [bell.centre for bell in bells], atol=np.ptp(panels[0].get_xlim()) / 300)


def test_bipolar_terms_are_drawn_as_their_gaussians(fitted):
    model = fitted[2]["bipolar"]
    for ax, terms in zip(rendered(plots.fuzzy_terms(model)), model.terms_.values(), strict=True):
        assert texts(ax.get_legend().get_texts()) == list(terms)
        for (points, degrees), term in zip((line.get_data() for line in ax.lines), terms.values(), strict=True):
            assert_allclose(degrees, np.exp(-0.5 * ((points - term.centre) / term.deviation) ** 2), atol=1e-12)


def test_a_systems_terms_are_drawn_through_their_corners():
    system = granum.FuzzySystem(
        {"wait": {"long": granum.Trapezoid(2, 5, 8, 9)}},
        {"tip": {"low": granum.Triangle(0, 5, 10)}},
        "IF wait is long THEN tip is low",
    )
    wait, tip = plots.fuzzy_terms(system)
    points, degrees = wait.lines[0].get_data()
    assert_allclose(degrees, np.interp(points, [2, 5, 8, 9], [0, 1, 1, 0]))
    assert (wait.get_xlabel(), tip.get_xlabel()) == ("wait", "tip")


def test_planes_and_the_u_matrix_show_the_maps_numbers(fitted):
    model = fitted[2]["map"]
    planes = rendered(plots.component_planes(model))
    assert_allclose(planes[0].images[0].get_array(), model.cluster_centers_[:, 0].reshape(4, 5))
    assert_allclose(planes[-1].images[0].get_array(), model.cluster_centers_[:, -1].reshape(4, 5))
    assert_allclose(plots.u_matrix(model).images[0].get_array(), model.u_matrix_)


def test_rows_lie_near_their_places_on_the_map(fitted):
    X, y, models = fitted
    ax, places = rendered(plots.rows_on_map(models["map"], X, y)), models["map"].transform(X)[:, ::-1]
    for points, label in zip(ax.collections, np.unique(y), strict=True):
        assert_allclose(points.get_offsets(), places[np.asarray(y) == label], atol=0.22)


def test_a_maps_grid_runs_through_its_centres(fitted):
    X, y, models = fitted
    units = models["map"].cluster_centers_[:, :2].reshape(4, 5, 2)
    lines = plots.map_grid(models["map"], X, y, columns=[0, 1]).lines
    assert_allclose([line.get_xydata() for line in lines[:4]], units)
    assert_allclose([line.get_xydata() for line in lines[4:]], units.swapaxes(0, 1))
    assert rendered(plots.map_grid(models["map"], X, y)).get_xlabel() == "first principal axis"


def test_scores_are_drawn_in_order_of_size():
    ax = plots.accuracy_against_size({"rules": [(12, 0.96), (4, 0.91)], "boosting": (3000, 0.97)})
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[4, 0.91], [12, 0.96]], [[3000, 0.97]]]


def test_calibration_shows_the_means_of_groups():
    ax = plots.calibration(np.tile([0.8, 0.2], 20), np.c_[np.arange(20) < 15, np.arange(20) < 2].ravel())
    assert_allclose(ax.lines[0].get_xydata(), [[0.2, 0.1], [0.8, 0.75]])


def test_boxes_are_drawn_in_the_users_units_on_the_given_axes():
    model, ax = granum.OnlineGFMM(0.5).fit([[20, 1], [25, 2], [60, 9], [70, 8]], list("aabb")), Figure().subplots()
    assert plots.boxes(model, ax=ax) is ax
    assert_allclose(
        [box.get_paths()[0].get_extents().extents for box in ax.collections[::2]], [[20, 1, 25, 2], [60, 8, 70, 9]]
    )


def test_a_waterfall_ends_at_the_log_odds():
    X, y = patients()
    model = granum.FuzzyRuleClassifier().fit(X, y)
    *steps, total = (bar.get_width() for bar in plots.waterfall(model, X, 7).patches)
    assert_allclose([sum(steps), total], -np.diff(np.log(model.predict_proba(X[7:8]))).item())


def test_an_effect_is_drawn_as_its_curve():
    rules = granum.RuleSet.parse("IF age is high (0 at 40, full at 60) AND smoker is current THEN y +2\nStart: 0")
    X = patients()[0]
    age, smoker = map(rendered, plots.column_effects(rules, X, columns=["age", "smoker"]))
    (ages, points), smokes = age.lines[0].get_data(), X.smoker == "current"
    mean = np.mean(np.interp(X.age, [40, 60], [0, 2]) * smokes)
    assert_allclose(points, np.interp(ages, [40, 60], [0, 2]) * smokes.mean() - mean)
    assert texts(smoker.get_xticklabels()) == ["current"]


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
