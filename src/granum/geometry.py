"""The building blocks of box learners, on plain arrays. They run the very code that the learners do.

A box is its `lower` and `upper` corners. Arrays of corners are (boxes, features), or (features,) for a single box,
which stands for as many copies as the other side has. NaN is a feature without a value.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from granum.boxes.kernels import pairs
from granum.boxes.kernels.contraction import RULES
from granum.boxes.kernels.shapes import SIMILARITIES
from granum.messages import InputError, check_choice
from granum.models.boxes import MEASURES
from granum.models.conditions import Values

__all__ = ["contract", "membership", "overlap", "similarity"]


def membership(
    X: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    gamma: ArrayLike = 1.0,
    kind: str = "gfmm",
    X_upper: ArrayLike | None = None,
) -> Values:
    """Return the degree of each row of `X`, or each interval from `X` to `X_upper`, in each box, as (rows, boxes).

    Parameters
    ----------
    kind : {"gfmm", "simpson", "summed"}
        One minus the largest of the gaps times `gamma`; Simpson's, for points with no missing value; or one minus the
        gaps' mean.

    Examples
    --------
    >>> membership([[0.5, 0.75]], lower=[0.25, 0.25], upper=[0.5, 0.5]).tolist()
    [[0.75]]
    """
    samples, boxes = _corners(X, X if X_upper is None else X_upper), _corners(lower, upper)
    if samples.shape[2] != boxes.shape[2]:
        raise InputError(f"X has {samples.shape[2]} features, but the boxes have {boxes.shape[2]}.")
    if kind == "simpson" and (X_upper is not None or np.isnan(samples).any() or np.isnan(boxes).any()):
        raise InputError("Simpson's membership knows neither intervals nor missing values.")
    degrees = np.empty((len(samples), len(boxes)))
    pairs.memberships(_choose("kind", kind, MEASURES[:3]), samples, boxes, _slopes(gamma, boxes), degrees)
    return degrees


def similarity(
    lower: ArrayLike,
    upper: ArrayLike,
    other_lower: ArrayLike,
    other_upper: ArrayLike,
    gamma: ArrayLike = 1.0,
    kind: str = "middle-max",
) -> Values:
    """Return the similarity of each box to its counterpart.

    Parameters
    ----------
    kind : {"middle-max", "middle-min", "shortest", "longest"}

    Examples
    --------
    >>> similarity([0], [0.25], [[0.5], [0.75]], [[0.5], [1]], kind="shortest").tolist()
    [0.75, 0.5]
    """
    ones, others = _pair_up(lower, upper, other_lower, other_upper)
    degrees = np.empty(len(ones))
    pairs.similarities(_choose("kind", kind, SIMILARITIES), ones, others, _slopes(gamma, ones), degrees)
    return degrees


def overlap(lower: ArrayLike, upper: ArrayLike, other_lower: ArrayLike, other_upper: ArrayLike) -> NDArray[np.bool_]:
    """Return whether each box meets its counterpart. Touching counts; a box with a missing value meets nothing.

    Examples
    --------
    >>> overlap([0], [0.5], [[0.5], [0.6]], [[1], [1]]).tolist()
    [True, False]
    """
    ones, others = _pair_up(lower, upper, other_lower, other_upper)
    met = np.empty(len(ones), bool)
    pairs.meetings(ones, others, met)
    return met


def contract(
    lower: ArrayLike,
    upper: ArrayLike,
    other_lower: ArrayLike,
    other_upper: ArrayLike,
    rule: str = "gfmm",
    x: ArrayLike | None = None,
    epsilon: float = 1e-5,
) -> tuple[Values, Values, Values, Values]:
    """Return the four corners after each box, which has just grown, is contracted against its counterpart.

    Parameters
    ----------
    rule : {"gfmm", "four-case", "nine-case", "six-rule", "ten-rule"}
        The first three are the classifiers', and the others the clustering networks'.
    x : array, optional
        The point just learned, which the nine-case rule consults where two sides are equal.
    epsilon : float
        The gap to leave.

    Examples
    --------
    >>> [corner.item() for corner in contract([0], [0.75], [0.25], [1], epsilon=0)]
    [0.0, 0.5, 0.5, 1.0]
    """
    ones, others = _pair_up(lower, upper, other_lower, other_upper)
    points = np.full(ones.shape, np.nan if x is None else _corners(x, x))
    pairs.contractions(1 + _choose("rule", rule, RULES), ones, others, points, float(epsilon))
    return ones[:, 0], ones[:, 1], others[:, 0], others[:, 1]


def _corners(lower: Any, upper: Any) -> Values:
    corners = np.stack([np.atleast_2d(np.asarray(end, np.float64)) for end in (lower, upper)], axis=1)
    if corners.ndim != 3 or not corners.shape[2]:
        raise InputError("Corners are (boxes, features) or (features,).")
    return np.ascontiguousarray(corners)


def _pair_up(*corners: Any) -> list[Values]:
    ones, others = _corners(*corners[:2]), _corners(*corners[2:])
    if ones.shape[2] != others.shape[2]:
        raise InputError(f"One box has {ones.shape[2]} features, and the other {others.shape[2]}.")
    return [np.array(boxes, order="C") for boxes in np.broadcast_arrays(ones, others)]


def _slopes(gamma: Any, boxes: Values) -> Values:
    return np.full(boxes.shape[2], gamma, np.float64)


def _choose(parameter: str, name: str, names: tuple[str, ...]) -> int:
    check_choice(name, parameter, names)
    return names.index(name)
