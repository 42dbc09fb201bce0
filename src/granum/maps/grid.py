"""The grid of a map: where its units lie, and what it costs to bend it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import solveh_banded

from granum.models.conditions import Values


@dataclass(frozen=True)
class Grid:
    """Units are numbered row by row."""

    shape: tuple[int, int]

    @cached_property
    def places(self) -> Values:
        """These are each unit's row and column."""
        return np.indices(self.shape, np.float64).reshape(2, -1).T

    def apart(self, nearest: NDArray[Any]) -> NDArray[np.bool_]:
        """Tell for each row whether its first and last unit are not neighbours, not even diagonally."""
        return np.abs(self.places[nearest[:, 0]] - self.places[nearest[:, -1]]).max(axis=-1) > 1

    def roughness(self, points: Values) -> float:
        """Return the sum of squared second differences. It is 0 for a flat, evenly spaced map."""
        return float(np.square(self._stencils @ points).sum())

    def solve(self, masses: Values, penalty: float, right: Values) -> Values:
        """Return the V for which (diag(masses) + penalty L) V = right, where L is the matrix of `roughness`."""
        order, band, solved = self._order, penalty * self._band, np.empty_like(right)
        band[0] += masses[order]
        solved[order] = solveh_banded(band, right[order], overwrite_ab=True, lower=True, check_finite=False)
        return solved

    def u_matrix(self, points: Values) -> Values:
        """Return each unit's mean distance to those above, below and beside it."""
        points, sums, counts = points.reshape(*self.shape, -1), np.zeros(self.shape), np.zeros(self.shape)
        for axis in (0, 1):
            steps = np.linalg.norm(np.diff(points, axis=axis), axis=2)
            for side in (slice(1, None), slice(-1)):
                sums[(slice(None),) * axis + (side,)] += steps
                counts[(slice(None),) * axis + (side,)] += 1
        return sums / np.maximum(counts, 1)

    @cached_property
    def _stencils(self) -> Any:
        def differences(length: int, order: int) -> Any:
            matrix = sparse.eye_array(length, format="csr")
            for _ in range(order):
                matrix = matrix[1:] - matrix[:-1]
            return matrix

        height, width = self.shape
        stencils = [
            weight * sparse.kron(differences(height, down), differences(width, across))
            for down, across, weight in ((2, 0, 1), (0, 2, 1), (1, 1, 2**0.5))
        ]
        return sparse.vstack(stencils, format="csr")

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        """This order runs along the shorter side first, which keeps the band narrow."""
        return np.arange(len(self.places)).reshape(self.shape).ravel("C" if self.shape[0] >= self.shape[1] else "F")

    @cached_property
    def _band(self) -> Values:
        stencils, count = self._stencils[:, self._order], len(self.places)
        matrix, band = stencils.T @ stencils, np.zeros((min(2 * min(self.shape) + 1, count), count), order="F")
        for offset in range(len(band)):
            band[offset, : count - offset] = matrix.diagonal(offset)
        return band
