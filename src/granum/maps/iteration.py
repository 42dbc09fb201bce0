"""The alternation of memberships and centres. With a penalty on a grid, fuzzy c-means becomes the map."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from granum.maps.grid import Grid
from granum.maps.passes import Centres, Rows, Sums, Survey
from granum.models.conditions import Values
from granum.runtime import progress_listener

INERTIA = 1e-11  # Of the penalty. It holds units where they are if no row says where they belong.


class Smoothing(NamedTuple):
    """The penalty is either `fixed`, or a `share` of the centres' mean mass at the start of a run."""

    grid: Grid
    share: float
    fixed: float | None = None


class Run(NamedTuple):
    centres: Centres
    costs: list[float]  # Before each iteration.
    penalty: float


def iterate(
    centres: Centres,
    rows: Rows,
    survey: Survey,
    max_iter: int,
    tol: float,
    smoothing: Smoothing | None = None,
    done: float | None = None,
) -> Run:
    """Return the run until no coordinate moves by `tol` times the data's radius.

    If it ends a fit, `done` is the share before it.
    """
    costs: list[float] = []
    penalty = 0.0
    for step in range(max_iter):
        if done is not None:
            progress_listener.get()(done + (1 - done) * step / max_iter)
        sums, old = centres.add_up(rows, survey.missing), centres.points
        if smoothing and not costs:
            penalty = smoothing.share * sums.masses.mean(axis=0).max() if smoothing.fixed is None else smoothing.fixed
        if smoothing and penalty:
            costs.append(sums.cost + penalty * smoothing.grid.roughness(old))
            new = _smooth(sums, old, smoothing.grid, penalty)
        else:
            costs.append(sums.cost)
            new = np.divide(sums.rows, sums.masses, out=old.copy(), where=sums.masses > 0)
        centres = replace(centres, points=new)
        if tol and np.abs(new - old).max() <= tol * survey.radius:
            break
    return Run(centres, costs, float(penalty))


def _smooth(sums: Sums, old: Values, grid: Grid, penalty: float) -> Values:
    """Return the smoothed centres.

    Features without missing values have the same masses, and share one factorisation.
    """
    masses, right = sums.masses + INERTIA * penalty, sums.rows + INERTIA * penalty * old
    if masses.shape[1] == 1:
        return grid.solve(masses[:, 0], penalty, right)
    groups: dict[bytes, list[int]] = {}
    for feature, column in enumerate(masses.T):
        groups.setdefault(column.tobytes(), []).append(feature)
    new = np.empty_like(old)
    for alike in groups.values():
        new[:, alike] = grid.solve(masses[:, alike[0]], penalty, right[:, alike])
    return new
