"""The one node of every flexible system: weighted arguments, a norm between AND and OR, and softening.

It works on many lanes at once, which are the innermost axis so that the loops become vector instructions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.runtime import kernel

Floats = NDArray[np.float64]
MINIMUM, PRODUCT, LUKASIEWICZ, DOMBI, YAGER = range(5)
EDGE = 1e-12


class Layer(NamedTuple):
    """This is room for one call of a node. The first three are (arguments, lanes), and the rest (lanes,)."""

    arguments: Floats
    inner: Floats  # What the t-norm takes.
    slopes: Floats  # The t-norm's derivatives, and then the loss's by the arguments.
    norm: Floats
    by_power: Floats
    mean: Floats
    result: Floats
    upstream: Floats  # The loss's derivative by the result.


def make_layer(n_arguments: int, n_lanes: int) -> Layer:
    return Layer(*np.zeros((3, n_arguments, n_lanes)), *np.zeros((5, n_lanes)))


@kernel
def forward(layer: Layer, kind: int, weights: Floats, nu: float, alpha: float, p: float, deriving: bool) -> None:
    arguments, inner, _, norm, _, mean, result, _ = layer
    sign, share = 1 - 2 * nu, 1 / len(arguments)
    for lane in range(len(mean)):
        mean[lane] = 0
    for i in range(len(arguments)):
        weight, neutral = weights[i], (1 - nu) * (1 - weights[i])
        for lane in range(len(mean)):
            weighted = weight * arguments[i, lane] + neutral
            inner[i, lane] = nu + sign * weighted
            mean[lane] += share * weighted
    if kind >= DOMBI:
        _parametric(layer, kind == DOMBI, p, deriving)
    else:
        _plain(layer, kind, deriving)
    for lane in range(len(mean)):
        result[lane] = (1 - alpha) * mean[lane] + alpha * (nu + sign * norm[lane])


@kernel
def backward(
    layer: Layer, kind: int, weights: Floats, nu: float, alpha: float, p: float, by_weights: Floats
) -> tuple[float, float, float]:
    """Leave the derivatives by the arguments in `slopes`, add to `by_weights`, and give those by nu, alpha and p."""
    forward(layer, kind, weights, nu, alpha, p, True)
    arguments, _, slopes, norm, by_power, mean, _, upstream = layer
    sign, softened = 1 - 2 * nu, (1 - alpha) / len(arguments)
    by_nu = by_alpha = by_p = 0.0
    for lane in range(len(mean)):
        by_nu += upstream[lane] * alpha * (1 - 2 * norm[lane])
        by_alpha += upstream[lane] * (nu + sign * norm[lane] - mean[lane])
        by_p += upstream[lane] * alpha * sign * by_power[lane]
    for i in range(len(arguments)):
        weight, neutral, by_weight = weights[i], (1 - nu) * (1 - weights[i]), 0.0
        for lane in range(len(mean)):
            argument, through_norm = arguments[i, lane], upstream[lane] * alpha * sign * slopes[i, lane]
            by_weighted = upstream[lane] * softened + sign * through_norm
            by_nu += through_norm * (1 - 2 * (weight * argument + neutral)) - by_weighted * (1 - weight)
            by_weight += by_weighted * (argument - 1 + nu)
            slopes[i, lane] = by_weighted * weight
        by_weights[i] += by_weight
    return by_nu, by_alpha, by_p


@kernel
def _plain(layer: Layer, kind: int, deriving: bool) -> None:
    _, inner, slopes, norm, _, _, rest, _ = layer
    for lane in range(len(norm)):
        norm[lane] = rest[lane] = 1
    for i in range(len(inner)):
        for lane in range(len(norm)):
            before, value = norm[lane], inner[i, lane]
            slopes[i, lane] = before
            norm[lane] = (
                before * value if kind == PRODUCT else min(before, value) if kind == MINIMUM else before + value - 1
            )
    for lane in range(len(norm)):
        norm[lane] = max(norm[lane], 0.0)
    for i in range(len(inner) - 1 if deriving else -1, -1, -1):
        for lane in range(len(norm)):
            if kind == PRODUCT:  # What came before, times what comes after: a division would fail at 0.
                slopes[i, lane] *= rest[lane]
                rest[lane] *= inner[i, lane]
            elif kind == MINIMUM:
                slopes[i, lane] = (
                    1.0 if inner[i, lane] == norm[lane] and (i == 0 or slopes[i, lane] > norm[lane]) else 0.0
                )
            else:
                slopes[i, lane] = 1.0 if norm[lane] > 0 else 0.0


@kernel
def _parametric(layer: Layer, dombi: bool, p: float, deriving: bool) -> None:
    _, inner, slopes, norm, by_power, _, _, _ = layer
    for lane in range(len(norm)):
        largest, total, spread = 0.0, 0.0, 0.0
        for i in range(len(inner)):
            value = inner[i, lane] = min(max(inner[i, lane], EDGE), 1 - EDGE)
            slopes[i, lane] = (1 - value) / value if dombi else 1 - value
            largest = max(largest, slopes[i, lane])
        for i in range(len(inner)):
            logarithm = np.log(slopes[i, lane] / largest)
            slopes[i, lane] = np.exp(p * logarithm)
            total, spread = total + slopes[i, lane], spread + slopes[i, lane] * logarithm
        radius = largest * total ** (1 / p)
        norm[lane] = 1 / (1 + radius) if dombi else max(1 - radius, 0.0)
        if deriving:
            falling = radius * (norm[lane] ** 2 if dombi else 1.0 if radius < 1 else 0.0)
            by_power[lane] = -falling / p * (spread / total - np.log(total) / p)
            for i in range(len(inner)):
                value = inner[i, lane]
                slopes[i, lane] *= falling / total / ((1 - value) * (value if dombi else 1.0))
