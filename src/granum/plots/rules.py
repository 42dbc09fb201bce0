"""Pictures of a `RuleSet`, or of a model's `rules_`."""

from math import floor, log10
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError, check_lengths
from granum.models.conditions import Condition, Values
from granum.models.effects import Effect, find_effects
from granum.models.rule_explanation import RuleExplanation
from granum.models.rules import RuleSet
from granum.models.text import consequence, phrases, show_outcome, show_winner
from granum.plots import style
from granum.preprocessing.categories import count_categories
from granum.tables.columns import Column
from granum.tables.targets import read_labels

SHOWN_RULES, SHOWN_COLUMNS, SHOWN_CATEGORIES, SHOWN_STEPS, BINS = 6, 4, 8, 12, 24
SHOWN_EFFECTS = 12
PANEL, RIVALS = (3.3, 2.3), "#555555"


def rule_conditions(rules: Any, X: Any, y: Any = None, *, numbers: Any = None, axes: Any = None) -> NDArray[Any]:
    """Draw a line of panels for each rule: its conditions' degrees, over the histograms of its class and of the others.

    `numbers` are those of the rules to draw, by default the first six. A rule gets up to four columns.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from granum import FuzzyRuleClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> len(rule_conditions(FuzzyRuleClassifier().fit(X, y), X, y, numbers=[1, 2]))
    2
    """
    rules = rules.require_rules()
    cells = rules.encoder.read(X, rules.columns)
    codes = None if y is None or not rules.target.labels else rules.target.read(read_labels(y, np.nan))
    if codes is not None:
        check_lengths(cells.n_rows, len(codes))
    numbers = range(1, min(len(rules), SHOWN_RULES) + 1) if numbers is None else np.ravel(numbers).tolist()
    chosen = {number: rules.rules[rules._position(number)] for number in numbers}
    names = [list(dict.fromkeys(part.column for part in rule.conditions))[:SHOWN_COLUMNS] for rule in chosen.values()]
    if not names:
        raise InputError("There is no rule to draw.")
    across = max(map(len, names))
    panels = style.panels_for(axes, across * len(names), across, PANEL).reshape(-1, across)
    for line, (number, rule), shown in zip(panels, chosen.items(), names, strict=True):
        for ax, name in zip(line, shown, strict=False):
            draw_conditions(ax, rules, number, name, cells.columns[name], codes)
        for ax in line[len(shown) :]:
            ax.set_axis_off()
        line[0].set_title(
            style.label(f"Rule {number}: {consequence(rules, rule)}", 34),
            loc="left",
            fontsize="medium",
            fontweight="bold",
            pad=17,
        )
    return panels


def draw_conditions(
    ax: Any, rules: RuleSet, number: int, name: str, values: Values, codes: Any, fewest: int = 0
) -> None:
    """Draw one rule's conditions on one column. Bars of under `fewest` rows are left out."""
    rule, column = rules.rules[number - 1], rules.encoder[name]
    conditions = [condition for condition in rule.conditions if condition.column == name]
    groups = {"rows": (np.ones(len(values), bool), style.GREY)}
    if codes is not None:
        rivals = style.class_label(rules.target, 1 - rule.outcome) if len(rules.base) == 2 else "others"
        favoured = {style.class_label(rules.target, rule.outcome): (codes == rule.outcome, style.colour(rule.outcome))}
        groups = favoured | {rivals + " ": ((codes >= 0) & (codes != rule.outcome), RIVALS)}
    discrete = column.kind == "category" or all(condition.tests_missing for condition in conditions)
    edges, places, points = (_lay_out_categories if discrete else _lay_out_numbers)(
        ax, column, conditions, values, fewest
    )
    heights = []
    for rows, _ in groups.values():
        counts = np.histogram(places[rows & ~np.isnan(places)], edges)[0]
        heights.append(counts * (counts >= fewest) / max(rows.sum(), 1))
    for (label, (_, colour)), height in zip(groups.items(), heights, strict=True):
        ax.stairs(
            0.9 * height / (np.max(heights) or 1),
            edges,
            fill=colour != RIVALS,
            linewidth=1.2,
            color=colour,
            alpha=0.6,
            label=label.replace("\n", " "),
        )
    each = np.array([condition.degree(points, column) for condition in conditions])
    degrees = rules.decision.t_norm.reduce(each)
    if discrete:
        ax.hlines(degrees, edges[:-1] + 0.1, edges[1:] - 0.1, color="black", linewidth=2)
    else:
        ax.plot(points, degrees, color="black", linewidth=2)
    ax.set(xlabel=style.column_label(column, 32), ylabel="degree", ylim=(-0.03, 1.05), yticks=[0, 1])
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 0.98),
        ncols=2,
        frameon=False,
        fontsize="x-small",
        borderpad=0,
        borderaxespad=0.3,
        handlelength=1,
        columnspacing=1,
    )


def waterfall(rules: Any, X: Any, row: int = 0, *, ax: Any = None) -> Any:
    """Draw how the rules' points add up for one row: to its number or signed score, or its class's lead over the next.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from granum import FuzzyRuleClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> waterfall(FuzzyRuleClassifier().fit(X, y), X, 0).get_yticklabels()[0].get_text()
    'start'
    """
    rules = rules.require_rules()
    explanation = RuleExplanation(style.one_row(rules.encoder.read(X, rules.columns), row), np.array([row]), rules)
    scores = explanation._scores[:, 0]
    winner, *rivals = np.argsort(-scores, kind="stable").tolist()
    if (scored := rules.scored_class) is not None:  # The bars then have the signs of the printed points.
        winner, rivals = scored, [1 - scored]
    signs = np.bincount([winner, *rivals[:1]], [1, -1][: len(scores)], len(scores))
    added = explanation._firings[:, 0] * [rule.points * signs[rule.outcome] for rule in rules]
    order, total = np.argsort(-np.abs(added), kind="stable")[: np.count_nonzero(added)], float(signs @ scores)
    names = [
        style.label(f"{at + 1}: {' and '.join(phrases(rules, rules.rules[at]))}", 52, 3) for at in order[:SHOWN_STEPS]
    ]
    steps = [total - added.sum(), *added[order[:SHOWN_STEPS]]]
    if len(order) > SHOWN_STEPS:
        names, steps = [*names, f"{len(order) - SHOWN_STEPS} other rules"], [*steps, added[order[SHOWN_STEPS:]].sum()]
    ax, ends = style.axes_for(ax, (8.5, 1.8 + 0.52 * len(steps))), np.cumsum(steps)
    for_and_against = [style.colour(0), style.colour(1)]
    colours = [style.GREY, *(for_and_against[int(step < 0)] for step in steps[1:]), "#404040"]
    bars = ax.barh(range(len(steps) + 1), [*steps, total], 0.6, [0, *ends[:-1], 0], color=colours)
    digits = 2 if rivals else max(2 - floor(log10(np.abs(steps).max() or 1)), 0)
    ax.bar_label(bars, [f"{step:+.{digits}f}" for step in (*steps, total)], padding=3, fontsize="small")
    ax.vlines(ends, np.arange(len(ends)), np.arange(len(ends)) + 1, color=style.GREY, linewidth=0.7, zorder=0)
    ax.axvline(0, color="black", linewidth=0.7)
    ax.set_yticks(range(len(steps) + 1), ["start", *names, "total"], fontsize="small")
    ax.use_sticky_edges = False
    ax.margins(x=0.15, y=0.03)
    ax.invert_yaxis()
    answer = show_outcome(rules, winner)
    if rules.target.is_numeric:
        verdict = f"{answer} is {rules.decide(scores[:, None])[0]:.{digits}f}"
    else:
        verdict = show_winner(rules, scores)
    ax.set_title(style.label(f"Row {row}: {verdict}", 40))
    ax.set_xlabel(
        style.label(f"points for {answer}, against {show_outcome(rules, rivals[0])}" if rivals else answer, 44, 3)
    )
    return ax


def column_effects(rules: Any, X: Any, *, columns: Any = None, axes: Any = None) -> NDArray[Any]:
    """Draw a panel for each column: its net effect on the score, as `RuleSet.effects` gives it for the rows of `X`.

    `columns` are by default the twelve that matter most. A panel shows up to eight categories, the named ones first.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from granum import FuzzyRuleRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> column_effects(FuzzyRuleRegressor().fit(X, y), X, columns=["bmi"])[0].get_xlabel()
    'bmi'
    """
    rules = rules.require_rules()
    effects = {effect.column.name: effect for effect in find_effects(rules, X)}
    names = (
        list(effects)[:SHOWN_EFFECTS] if columns is None else style.find_names(rules.encoder, columns, list(effects))
    )
    if not names:
        raise InputError("There is no rule to draw.")
    panels = style.panels_for(axes, len(names), 3, PANEL)
    for ax, name in zip(panels, names, strict=True):
        _draw_effect(style.axes_for(ax), rules, effects[name])
    limits = [limit for ax in panels for limit in ax.get_ylim()]
    for ax in panels:  # On one scale, a weak column looks weak.
        ax.set_ylim(min(limits), max(limits))
    return panels


def _draw_effect(ax: Any, rules: RuleSet, effect: Effect) -> None:
    column, conditions = effect.column, effect.conditions
    if discrete := column.kind == "category" or all(condition.tests_missing for condition in conditions):
        _, _, values = _lay_out_categories(ax, column, conditions, effect.cells, 0)
    else:
        _, _, values = _lay_out_numbers(ax, column, conditions, effect.cells, 0)
    for outcome, points in effect.at(values).items():
        look = {"color": style.colour(outcome), "label": style.label(show_outcome(rules, outcome), 22, 1)}
        if discrete:
            ax.plot(points, style.marker(outcome), **look)
        else:
            ax.plot(values, points, style.line(outcome), linewidth=2, **look)
    if discrete:
        ax.set_xlim(-0.5, len(values) - 0.5)
    ax.axhline(0, color=style.GREY, linewidth=0.7, zorder=0)
    has_one_score = len(rules.base) < 3
    title = f"points for {show_outcome(rules, *effect.outcomes)}" if has_one_score else "points"
    ax.set(xlabel=style.column_label(column, 32), ylabel=style.label(title, 24))
    if not has_one_score:
        ax.legend(frameon=False, fontsize="x-small")


def _lay_out_numbers(
    ax: Any, column: Column, conditions: list[Condition], values: Values, fewest: int
) -> tuple[Values, Values, Values]:
    """Return the bins' edges, the rows' places, and where to draw degrees.

    The edges are round, and so no row's values.
    """
    marks, known = [mark for condition in conditions for mark in condition.break_points], values[~np.isnan(values)]
    cut = min(max(0.005, fewest / max(len(known), 1)), 0.5)
    reach = marks
    if len(known):  # A long tail would squeeze the rest into one bar.
        lowest, low, high, highest = np.quantile(known, [cut, 0.2, 0.8, 1 - cut])
        slack = 2 * (high - low) or np.inf
        reach = [*marks, max(lowest, low - slack), min(highest, high + slack)]
    whole = not (known % 1 > 0).any()
    span = max(reach) - min(reach) or 1
    unit = 10.0 ** floor(log10(span / BINS))
    step = max(next(unit * times for times in (1, 2, 5, 10) if unit * times >= span / BINS), whole)
    edges = step * np.arange(floor(min(reach) / step) - (not whole), floor(max(reach) / step) + 2) - 0.5 * whole
    style.show_ticks(ax.xaxis, column)
    return edges, values, np.union1d(np.linspace(edges[0], edges[-1], 200), marks)


def _lay_out_categories(
    ax: Any, column: Column, conditions: list[Condition], values: Values, fewest: int
) -> tuple[Values, Values, Values]:
    """Return what `_lay_out_numbers` does, for the categories that the conditions name and the commonest others."""
    if all(condition.tests_missing for condition in conditions):
        points, names, places = np.array([0, np.nan]), ["filled", "missing"], np.isnan(values).astype(float)
    else:
        counts = count_categories(values, len(column.categories))
        named = np.isin(column.categories, [name for condition in conditions for name in condition.named_categories])
        shown = [code for code in np.lexsort((-counts, ~named)) if named[code] or counts[code] >= fewest][
            :SHOWN_CATEGORIES
        ]
        points, names = np.array(shown, float), [column.categories[code] for code in shown]
        places = np.select(
            [values == code for code in shown] or [np.zeros(len(values), bool)], range(len(shown)) or [0], np.nan
        )
    slant = {"rotation": 30, "ha": "right"} if len(names) * max(map(len, names), default=0) > 30 else {}
    ax.set_xticks(range(len(names)), [style.label(name, 16, 1) for name in names], fontsize="small", **slant)
    return np.linspace(-0.5, len(names) - 0.5, len(names) + 1), places, points
