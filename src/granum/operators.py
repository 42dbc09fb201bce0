"""T-norms, s-norms and implications, on arrays of degrees from 0 to 1 that broadcast together."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from granum.messages import InputError
from granum.models.conditions import Values

__all__ = ["IMPLICATIONS", "T_NORMS", "implication", "s_norm", "t_norm"]
Binary = Callable[[Any, Any], Any]


def _power_sum(one: Any, other: Any, p: float) -> Any:
    """Return the p-norm of two, without overflow."""
    low, high = np.minimum(one, other), np.maximum(one, other)
    with np.errstate(all="ignore"):
        return high * (1 + np.where(low < high, low / high, 1) ** p) ** (1 / p)


def _dombi(a: Any, b: Any, p: float) -> Any:
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / (1 + _power_sum(np.divide(1 - a, a), np.divide(1 - b, b), p))


def _goguen(a: Any, b: Any) -> Any:
    return np.where(a <= b, 1.0, b / np.where(a > b, a, 1))


def _willmott(a: Any, b: Any) -> Any:
    return np.minimum(np.maximum(1 - a, b), np.maximum(np.maximum(a, 1 - b), np.minimum(1 - a, b)))


_T_NORMS: dict[str, Any] = {
    "minimum": np.minimum,
    "product": np.multiply,
    "lukasiewicz": lambda a, b: np.maximum(a + b - 1, 0),
    "drastic": lambda a, b: np.where(np.maximum(a, b) == 1, np.minimum(a, b), 0.0),
    "dombi": _dombi,
    "yager": lambda a, b, p: np.maximum(1 - _power_sum(1 - a, 1 - b, p), 0),
}
_IMPLICATIONS: dict[str, Binary] = {
    "kleene-dienes": lambda a, b: np.maximum(1 - a, b),
    "lukasiewicz": lambda a, b: np.minimum(1 - a + b, 1),
    "reichenbach": lambda a, b: 1 - a * (1 - b),
    "fodor": lambda a, b: np.where(a <= b, 1.0, np.maximum(1 - a, b)),
    "rescher": lambda a, b: (a <= b) * 1.0,
    "goguen": _goguen,
    "godel": lambda a, b: np.where(a <= b, 1.0, b),
    "yager": lambda a, b: b**a,
    "dubois-prade": lambda a, b: np.where(b == 0, 1 - a, np.where(a == 1, b, 1.0)),
    "zadeh": lambda a, b: np.maximum(np.minimum(a, b), 1 - a),
    "willmott": _willmott,
    "mamdani": np.minimum,
    "larsen": np.multiply,
}
T_NORMS, IMPLICATIONS = tuple(_T_NORMS), tuple(_IMPLICATIONS)


def t_norm(*degrees: ArrayLike, kind: str = "minimum", p: float = 2.0) -> Values:
    """Return the fuzzy AND of two or more degrees.

    Parameters
    ----------
    kind : {"minimum", "product", "lukasiewicz", "drastic", "dombi", "yager"}
    p : float
        For Dombi and Yager, which go from drastic near 0 to the minimum as it grows.

    Examples
    --------
    >>> t_norm([0.5, 1], 0.75, kind="lukasiewicz").tolist()
    [0.25, 0.75]
    """
    return np.asarray(reduce(conjunction(kind, p), map(_check_degrees, degrees)))


def s_norm(*degrees: ArrayLike, kind: str = "minimum", p: float = 2.0) -> Values:
    """Return the fuzzy OR that is dual to a t-norm: the maximum for "minimum", the probabilistic sum for "product".

    Examples
    --------
    >>> s_norm(0.5, 0.5, kind="product").item()
    0.75
    """
    return np.asarray(reduce(disjunction(kind, p), map(_check_degrees, degrees)))


def implication(a: ArrayLike, b: ArrayLike, kind: str = "kleene-dienes") -> Values:
    """Return the degree of "if a then b", by one of `IMPLICATIONS`.

    Zadeh's and Willmott's fail some of the axioms of an implication, and Mamdani's and Larsen's are t-norms.

    Examples
    --------
    >>> implication([0, 0.5, 1], 0.25, "goguen").tolist()
    [1.0, 0.5, 0.25]
    """
    return np.asarray(implier(kind)(_check_degrees(a), _check_degrees(b)))


def conjunction(kind: str, p: float) -> Binary:
    if not p > 0:
        raise InputError(f"p must be positive, unlike {p}.")
    function = _choose(kind, _T_NORMS, "t-norm")
    return partial(function, p=p) if kind in ("dombi", "yager") else function


def disjunction(kind: str, p: float) -> Binary:
    function = conjunction(kind, p)
    # These two need no complements, which would round small degrees away.
    direct: dict[str, Any] = {"minimum": np.maximum, "product": lambda a, b: a + b * (1 - a)}
    return direct.get(kind, lambda a, b: 1 - function(1 - a, 1 - b))


def implier(kind: str) -> Binary:
    return _choose(kind, _IMPLICATIONS, "implication")


def _choose(kind: str, functions: Mapping[str, Any], noun: str) -> Any:
    if kind not in functions:
        raise InputError(f"There is no {noun} {kind!r}. Choose from: {', '.join(functions)}.")
    return functions[kind]


def _check_degrees(degrees: ArrayLike) -> Values:
    values = np.asarray(degrees, np.float64)
    if not ((values >= 0) & (values <= 1)).all():
        raise InputError("Degrees lie between 0 and 1.")
    return values
