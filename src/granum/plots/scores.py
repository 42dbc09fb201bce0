"""Pictures of held-out results."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from granum.intervals import mean_of
from granum.models.conditions import Values
from granum.plots import style

BINS, MIN_IN_BIN = 10, 15


def accuracy_against_size(
    results: Mapping[str, Any], *, score: str = "accuracy", size: str = "conditions", ax: Any = None
) -> Any:
    """Draw, for each model by name, a pair (size, score), or a list of such pairs that is drawn as a line.

    Examples
    --------
    >>> accuracy_against_size({"rules": [(4, 0.91), (12, 0.96)], "boosting": (3000, 0.97)}).get_xscale()
    'log'
    """
    ax = style.axes_for(ax, (7, 4.2))
    for at, (name, pairs) in enumerate(results.items()):
        sizes, scores = np.array(sorted(np.reshape(pairs, (-1, 2)).tolist())).T
        ax.plot(sizes.clip(1), scores, marker=style.marker(at), color=style.colour(at), ms=8, label=style.label(name))
    ax.set(xscale="log", xlabel=style.label(size, 60), ylabel=style.label(score, 60))
    ax.grid(alpha=0.3)
    style.add_legend(ax)
    return ax


def calibration(
    predicted: Values,
    observed: Values,
    *,
    what: str = "probability",
    sample_weight: Values | None = None,
    ax: Any = None,
) -> Any:
    """Draw observed against predicted means, ± 2 standard errors, in up to ten groups of 15 rows or more.

    Examples
    --------
    >>> chances = np.linspace(0, 1, 200)
    >>> calibration(chances, np.random.default_rng(0).random(200) < chances).get_xlabel()
    'predicted probability'
    """
    ax, predicted, observed = style.axes_for(ax, (4.2, 3.8)), np.asarray(predicted, float), np.asarray(observed, float)
    groups = np.array_split(np.argsort(predicted, kind="stable"), np.clip(len(predicted) // MIN_IN_BIN, 1, BINS))
    weights = np.ones(len(predicted)) if sample_weight is None else np.asarray(sample_weight, float)
    said = np.array([np.average(predicted[rows], weights=weights[rows]) for rows in groups])
    means = [mean_of(observed[rows], weights[rows]) for rows in groups]
    seen, errors = np.array([mean.value for mean in means]), [2 * np.linalg.norm(mean.influence) for mean in means]
    ax.errorbar(said, seen, errors, color=style.colour(0), marker="o", elinewidth=0.8)
    ax.axline((said.mean(),) * 2, slope=1, color=style.GREY, linestyle="--", linewidth=1)
    ax.set(xlabel=style.label(f"predicted {what}", 40), ylabel="observed")
    return ax


def decision_curve(curve: Any, *, ax: Any = None) -> Any:
    """Draw each model's net benefit against the threshold, from the frame `Evaluation.decision_curve`.

    Examples
    --------
    >>> import polars as pl
    >>> decision_curve(pl.DataFrame({"threshold": [0.1, 0.5], "rules": [0.3, 0.1]})).get_ylabel()
    'net benefit'
    """
    ax, benefits = style.axes_for(ax, (6.4, 3.8)), curve.drop("threshold")
    for at, column in enumerate(benefits):
        ax.plot(curve["threshold"], column, color=style.colour(at), label=style.label(column.name.replace("_", " ")))
    ax.axhline(0, color=style.GREY, linestyle="--", linewidth=1, label="treat none")
    highest = max(benefits.to_numpy().max(), 0.01)
    ax.set(xlabel="threshold probability", ylabel="net benefit", ylim=(-0.15 * highest, 1.1 * highest))
    style.add_legend(ax)
    return ax
