"""Running the kernels over rows, which may lie in this process or in partitions elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError, TableError, quote
from granum.models.conditions import Values
from granum.preprocessing.features import Features, unscaled_features
from granum.runtime import map_threads, row_blocks, serial_blas
from granum.tables.duplicates import find_duplicates
from granum.tables.encoder import Encoder

UNWEIGHTED = np.empty(0)
BLOCK_WORK, BLOCK_CELLS = 2**23, 2**19  # Multiplications, which hide the interpreter; and a bound on scratch memory.
BLOCKS_AT_ONCE = 64
Summand = Callable[[Values, Values], Values]  # Of a block of encoded rows and its weights.


class Rows(Protocol):
    """This is what a fit needs of its table."""

    def __len__(self) -> int: ...

    def draw(self, count: int, rng: np.random.Generator) -> "LocalRows":
        """Return about so many rows, at random."""

    def add_up(self, function: Summand, block_rows: int) -> Values: ...


@dataclass(frozen=True, eq=False)
class LocalRows:
    matrix: Values
    weights: Values  # Or UNWEIGHTED.
    n_threads: int = 1

    def __len__(self) -> int:
        return len(self.matrix)

    def draw(self, count: int, rng: np.random.Generator) -> "LocalRows":
        """Return a sample, sorted and with duplicates joined, so that a weight of 2 is the same as a repeated row."""
        rows: Any = slice(None) if count >= len(self) else np.sort(rng.choice(len(self), count, replace=False))
        matrix = self.matrix[rows]
        first, of_rows = find_duplicates(matrix)
        weights = np.bincount(of_rows, self.weights[rows] if len(self.weights) else None).astype(np.float64)
        return replace(self, matrix=np.ascontiguousarray(matrix[first]), weights=weights)

    def add_up(self, function: Summand, block_rows: int) -> Values:
        def run(rows: slice) -> Values:
            return function(self.matrix[rows], self.weights[rows])

        blocks, total = row_blocks(len(self), block_rows), np.zeros(())
        with serial_blas():
            for some in row_blocks(len(blocks), BLOCKS_AT_ONCE):
                total = sum(map_threads(run, blocks[some], self.n_threads), total)
        return total


class Survey(NamedTuple):
    features: Features
    missing: bool
    weight: float  # Of all rows.
    radius: float  # The root of the coordinates' total variance.


class Sums(NamedTuple):
    """These are each centre's sums over the rows at their weight x membership^m."""

    rows: Values
    masses: Values  # One column or, with missing values, one for each feature: over the rows that know it.
    cost: float


@dataclass(frozen=True, eq=False)
class Centres:
    """`points` are in the features' coordinates. A row is compared with them on the cells that it knows."""

    features: Features
    points: Values
    m: float

    def __post_init__(self) -> None:
        if self.points.shape[1:] != self.features.span.shape or not len(self.points) or not self.m > 1:
            raise InputError("The centres do not match the features.")

    def add_up(self, rows: Rows, missing: bool) -> Sums:
        total, width = rows.add_up(partial(self._add_up, missing), self.block_rows), self.points.shape[1]
        return Sums(total[1:, :width], total[1:, width + 1 :], float(total[0, 0]))

    def nearest(self, matrix: Values, count: int = 1) -> tuple[NDArray[np.int32], Values]:
        """Return the nearest centres of a block's rows, and their squared distances, as (rows, count)."""
        found, squares = np.empty((len(matrix), count), np.int32), np.empty((len(matrix), count))
        _kernels().find_nearest(*self._arguments(matrix), found, squares)
        return found, squares

    def memberships(self, matrix: Values) -> Values:
        """Return the memberships of a block's rows."""
        memberships = np.empty((len(matrix), len(self.points)))
        _kernels().share_out(*self._arguments(matrix), self.m, memberships)
        return memberships

    def map_blocks(self, function: Callable[[Values], NDArray[Any]], matrix: Values, n_threads: int) -> NDArray[Any]:
        """Return the function's answers for all rows."""
        first, *others = row_blocks(len(matrix), min(self.block_rows, BLOCK_CELLS // len(self.points) + 1))

        def run(rows: slice) -> None:
            answers[rows] = function(matrix[rows])

        if not others:
            return function(matrix)
        with serial_blas():
            head = function(matrix[first])
            answers = np.empty((len(matrix), *head.shape[1:]), head.dtype)
            answers[first] = head
            map_threads(run, others, n_threads)
        return answers

    @property
    def block_rows(self) -> int:
        count, width = self.points.shape
        return max(min(BLOCK_WORK // ((count + 8) * (width + 8)), BLOCK_CELLS // width) // 256, 1) * 256

    @cached_property
    def _widened(self) -> tuple[Values, Values]:
        """These are the widened centres for complete rows, and for rows with missing values."""
        start, squares = [-2 * self.points, np.ones((len(self.points), 1))], np.square(self.points)
        whole, apart = (np.hstack([*start, end]) for end in (squares.sum(axis=1, keepdims=True), squares))
        return np.ascontiguousarray(whole), np.ascontiguousarray(apart)

    def _arguments(self, matrix: Values, missing: bool | None = None) -> tuple[Values, Values, Values]:
        block = self.features.expand(matrix)
        return block, self.features.scale, self._widened[bool(np.isnan(block).any()) if missing is None else missing]

    def _add_up(self, missing: bool, matrix: Values, weights: Values) -> Values:
        """Return a block's sums. The cost is the first cell, and the centres' sums follow from the second line on."""
        block, scale, centres = self._arguments(matrix, missing)
        total = np.zeros((1 + len(centres), centres.shape[1]))
        total[0, 0] = _kernels().add_up(block, weights, scale, centres, self.m, total[1:])
        return total


def survey(encoder: Encoder, rows: Rows, sample: LocalRows, scale: bool) -> Survey:
    """Centre the features and, if asked, bring each number to a deviation of 1."""
    features = unscaled_features(encoder, sample.matrix, sample.weights)
    block = features.expand(sample.matrix)
    # Any value of a column keeps its squares from cancelling, and makes those of a constant one exactly 0.
    near = np.nan_to_num(block[np.isnan(block).argmin(axis=0), np.arange(block.shape[1])])
    missing, totals, sums, squares = rows.add_up(partial(_take_moments, features, near), BLOCK_CELLS // len(near) + 1)
    if not np.isfinite(squares).all():
        name = encoder.columns[features.sources[np.isfinite(squares).argmin()]].name
        raise TableError(f"Column {quote(name)} has values too large to be squared.")
    shifts = sums / np.where(totals > 0, totals, 1)
    variances = np.maximum(squares / np.where(totals > 0, totals, 1) - np.square(shifts), 0)
    numeric = np.array([encoder.columns[at].kind != "category" for at in features.sources])
    span = np.where(numeric & (variances > 0) & scale, np.sqrt(variances), 1.0)
    radius = float(np.sqrt((variances / np.square(span)).sum()))
    return Survey(replace(features, origin=near + shifts, span=span), bool(missing.any()), float(totals.max()), radius)


def _take_moments(features: Features, near: Values, matrix: Values, weights: Values) -> Values:
    moments = np.zeros((4, len(near)))
    _kernels().take_moments(features.expand(matrix), weights, near, moments)
    return moments


def _kernels() -> Any:
    """Opening a model file imports this module, and must not wait for Numba."""
    from granum.maps import kernels

    return kernels
