"""Passes over a block of rows, a tile at a time, so that memberships never leave the processor's cache.

A tile's rows are widened to [x, |x|², 1], or with missing values to [x, |x|², known], and the centres to
[-2v, 1, |v|²] or [-2v, 1, v²]. One matrix product then gives all squared distances over the known cells, and a second
all weighted sums.
"""

from collections.abc import Callable
from math import factorial, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.models.conditions import Values
from granum.runtime import kernel

TILE_CELLS, MIN_ROWS, MAX_ROWS = 32_768, 32, 256
FARTHEST = 1e100  # So that squares stay finite.
NEGLIGIBLE = 1e-100  # A membership. Smaller ones would lead to subnormal floats, which are slow.
CANCELLED = 1e-6  # A distance under this share of |x|² has lost too many digits to the product.
LOG_SERIES = tuple(2 / log(2) / odd for odd in range(17, 0, -2))
EXP_SERIES = tuple(log(2) ** n / factorial(n) for n in range(11, -1, -1))
ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))


def _inline(function: Callable[..., Any]) -> Callable[..., Any]:
    return kernel(function, forceinline=True, no_cpython_wrapper=True)


@_inline
def _power(base: float, exponent: float) -> float:
    """Return the power to 13 digits, for a result well above the smallest float.

    Unlike the C library's, it runs on vectors.
    """
    bits = np.float64(base).view(np.int64)
    twos = (bits - ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (twos << 52)).view(np.float64)
    ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
    for term in range(len(LOG_SERIES)):
        series = series * (ratio * ratio) + LOG_SERIES[term]
    logarithm = max(exponent * (np.float64(np.int32(twos)) + ratio * series), -1000.0)
    whole, series = np.rint(logarithm), 0.0
    for term in range(len(EXP_SERIES)):
        series = series * (logarithm - whole) + EXP_SERIES[term]
    return series * np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)


@_inline
def _whole_power(base: float, exponent: int) -> float:
    """Return the power, for an exponent below 32."""
    result = base if exponent & 16 else 1.0
    for bit in (8, 4, 2, 1):
        result = result * result * (base if exponent & bit else 1.0)
    return result


@kernel
def _measure(block: Values, scale: Values, centres: Values, tile: Values, distances: Values, least: Values) -> None:
    """Fill the widened rows, their squared distances as (centres, rows), and each row's least."""
    n_rows, width = block.shape
    origin, factor, missing = scale[0], scale[1], tile.shape[1] > width + 2 or width == 1
    for row in range(n_rows):
        square = 0.0
        for j in range(width):
            value = (block[row, j] - origin[j]) * factor[j]
            value = 0.0 if np.isnan(value) else min(max(value, -FARTHEST), FARTHEST)
            tile[row, j] = value
            square += value * value
        tile[row, width], tile[row, width + 1] = square, 1.0
        for j in range(width * missing):
            tile[row, width + 1 + j] = not np.isnan(block[row, j])
    for row in range(n_rows, len(tile)):
        for j in range(tile.shape[1]):
            tile[row, j] = 0.0
    np.dot(centres, tile.T, distances)
    for row in range(len(least)):
        least[row] = np.inf
    for centre in range(len(centres)):
        for row in range(len(least)):
            least[row] = distances[centre, row] if distances[centre, row] < least[row] else least[row]
    for row in range(n_rows):
        if least[row] <= CANCELLED * tile[row, width]:
            least[row] = np.inf
            for centre in range(len(centres)):
                square = 0.0
                for j in range(width):
                    square += (tile[row, j] + 0.5 * centres[centre, j]) ** 2 * tile[row, width + 1 + j * missing]
                distances[centre, row], least[row] = square, min(square, least[row])


@kernel
def _weigh(distances: Values, least: Values, m: float, raised: bool, totals: Values) -> None:
    """Turn distances into memberships relative to the row's highest, or if `raised` into their m-th powers."""
    exponent = 1 / (m - 1)
    whole = int(exponent + 0.5) if exponent < 31 and abs(exponent - np.rint(exponent)) < 1e-12 else 0
    floor = max(NEGLIGIBLE ** (1 / exponent), NEGLIGIBLE)
    for row in range(len(totals)):
        totals[row] = 0.0
    for centre in range(len(distances)):
        line = distances[centre]
        for row in range(len(line)):
            ratio = least[row] / line[row] if line[row] > least[row] else 1.0
            kept = max(ratio, floor)
            share = kept if whole == 1 else _whole_power(kept, whole) if whole else _power(kept, exponent)
            share = share if ratio > floor else 0.0
            totals[row] += share
            line[row] = share * ratio if raised else share


@_inline
def _room(centres: Values, n_rows: int) -> tuple[Values, Values, Values, Values]:
    size = min(max(TILE_CELLS // len(centres) // 32 * 32, MIN_ROWS), MAX_ROWS, max(n_rows, 1))
    return np.zeros((size, centres.shape[1])), np.empty((len(centres), size)), np.empty(size), np.empty(size)


@kernel
def add_up(block: Values, weights: Values, scale: Values, centres: Values, m: float, sums: Values) -> float:
    """Add each centre's sums of weight x membership^m x widened row, and return the cost. Empty weights are 1."""
    tile, distances, least, totals = _room(centres, len(block))
    products, factors, cost = np.empty_like(sums), np.empty_like(least), 0.0
    for start in range(0, len(block), len(tile)):
        n_rows = min(len(tile), len(block) - start)
        _measure(block[start : start + n_rows], scale, centres, tile, distances, least)
        _weigh(distances, least, m, True, totals)
        for row in range(len(tile)):
            factors[row] = _power(totals[row], -m) if row < n_rows else 0.0
        for row in range(n_rows if len(weights) else 0):
            factors[row] *= weights[start + row]
        for row in range(len(tile)):
            cost += factors[row] * totals[row] * least[row]
            for j in range(tile.shape[1]):
                tile[row, j] *= factors[row]
        np.dot(distances, tile, products)
        for centre in range(len(sums)):
            for j in range(sums.shape[1]):
                sums[centre, j] += products[centre, j]
    return cost


@kernel
def share_out(block: Values, scale: Values, centres: Values, m: float, memberships: Values) -> None:
    tile, distances, least, totals = _room(centres, len(block))
    for start in range(0, len(block), len(tile)):
        n_rows = min(len(tile), len(block) - start)
        _measure(block[start : start + n_rows], scale, centres, tile, distances, least)
        _weigh(distances, least, m, False, totals)
        for row in range(n_rows):
            for centre in range(len(centres)):
                memberships[start + row, centre] = distances[centre, row] / totals[row]


@kernel
def find_nearest(block: Values, scale: Values, centres: Values, found: NDArray[np.int32], squares: Values) -> None:
    """Fill in, for each row, as many of its nearest centres as `found` has columns, and their squared distances."""
    tile, distances, least, places = _room(centres, len(block))
    for start in range(0, len(block), len(tile)):
        n_rows = min(len(tile), len(block) - start)
        _measure(block[start : start + n_rows], scale, centres, tile, distances, least)
        for rank in range(found.shape[1]):
            for row in range(len(tile)):
                least[row], places[row] = np.inf, 0.0
            for centre in range(len(centres)):
                for row in range(len(tile)):
                    square, best, place = distances[centre, row], least[row], places[row]
                    least[row], places[row] = (square, np.float64(centre)) if square < best else (best, place)
            for row in range(n_rows):
                found[start + row, rank], squares[start + row, rank] = places[row], least[row]
                distances[int(places[row]), row] = np.inf


@kernel
def take_moments(block: Values, weights: Values, origin: Values, moments: Values) -> None:
    """Add each column's count of NaNs, and its known cells' weighted sums of 1, x - origin, and the square of that."""
    missing, totals, sums, squares = moments[0], moments[1], moments[2], moments[3]
    for row in range(len(block)):
        weight = weights[row] if len(weights) else 1.0
        for j in range(block.shape[1]):
            value = block[row, j] - origin[j]
            value, counted = (0.0, 0.0) if np.isnan(value) else (value, weight)
            missing[j] += np.isnan(block[row, j])
            totals[j] += counted
            sums[j] += counted * value
            squares[j] += counted * value * value
