"""Pictures of held-out results."""

from collections.abc import Mapping
from typing import Any

import numpy as np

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


def calibration(predicted: Values, observed: Values, *, what: str = "probability", ax: Any = None) -> Any:
    """Draw observed against predicted means, ± 2 standard errors, in up to ten groups of 15 rows or more.

    Examples
    --------
    >>> chances = np.linspace(0, 1, 200)
    >>> calibration(chances, np.random.default_rng(0).random(200) < chances).get_xlabel()
    'predicted probability'
    """
    ax, predicted, observed = style.axes_for(ax, (4.2, 3.8)), np.asarray(predicted, float), np.asarray(observed, float)
    groups = np.array_split(np.argsort(predicted, kind="stable"), np.clip(len(predicted) // MIN_IN_BIN, 1, BINS))
    said, seen = (np.array([values[rows].mean() for rows in groups]) for values in (predicted, observed))
    errors = [2 * observed[rows].std() / np.sqrt(len(rows)) for rows in groups]
    ax.errorbar(said, seen, errors, color=style.colour(0), marker="o", elinewidth=0.8)
    ax.axline((said.mean(),) * 2, slope=1, color=style.GREY, linestyle="--", linewidth=1)
    ax.set(xlabel=style.label(f"predicted {what}", 40), ylabel="observed")
    return ax
