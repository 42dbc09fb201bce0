"""Fuzzy c-means (Bezdek 1981)."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from granum.maps.base import MAX_CENTRES, MAX_EXPONENT, CentreModel, count_merged, warn_of_collapse
from granum.maps.iteration import Run, iterate
from granum.maps.passes import Centres, LocalRows, Rows, Survey
from granum.maps.starts import collapse_margin, filled, spread_out, swap_centres
from granum.messages import InputError, TableError, check_number, counted, quote
from granum.models.conditions import Values
from granum.tables.encoder import Cells

MAX_MEMBERSHIPS = 20  # That the command line writes a column for.


@dataclass(repr=False, eq=False)
class FuzzyCMeans(CentreModel):
    """This finds clusters in which each row has a degree of membership.

    A row with missing values is compared with the centres on the cells that it has. A text column counts as a 0 or 1
    for each of its 30 commonest categories.

    Parameters
    ----------
    n_clusters : int
    m : float or "auto"
        The fuzziness, above 1. "auto" is the usual 2, or less where centres would then collapse onto each other.
    init : "k-means++" or table of shape (n_clusters, columns)
        With "k-means++", centres are also moved to poorly served rows while that lowers the cost on a sample.
    max_iter : int
        The most passes over all rows.
    tol : float
        Stop when no coordinate moves by this share of the root of the total variance.
    scale : bool
        Whether to bring each column of numbers to a deviation of 1 first.
    column_types : mapping, optional
        By column name or position: "number", "date", "time", "category", "ignore", or ordered levels.
    random_state : int, RandomState or None
    n_jobs : int, optional
        The most threads. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, columns)
        In the table's units. `to_frame()` also gives dates and categories as they were given.
    codebook_ : Centres
        The same centres in scaled coordinates, with their `features`.
    labels_ : array
        The nearest centre of each training row.
    m_ : float
    costs_ : array
        The sum of membership^m x squared distance, before each of the `n_iter_` passes. `objective_` is the last.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = FuzzyCMeans(3).fit(load_iris().data)
    >>> model.cluster_centers_[0].round(3).tolist(), round(model.objective_, 3)
    ([5.004, 3.414, 1.483, 0.254], 60.506)
    >>> model.membership([[6.3, 2.9, 5.0, 1.7]]).round(2).tolist()
    [[0.02, 0.52, 0.45]]
    """

    n_clusters: int = 8
    _: KW_ONLY
    m: float | str = "auto"
    init: Any = "k-means++"
    max_iter: int = 300
    tol: float = 1e-5
    scale: bool = False
    column_types: Mapping[str | int, str] | None = None
    random_state: Any = 0
    n_jobs: int | None = None

    _rows_a_centre: ClassVar = 50

    def transform(self, X: Any) -> Values:
        """Return the memberships."""
        return self.membership(X)

    @property
    def objective_(self) -> float:
        return float(self.costs_[-1])

    @property
    def _n_features_out(self) -> int:
        return len(self.codebook_.points)

    def _answer(self, cells: Cells) -> dict[str, NDArray[Any]]:
        shown: Any = self.membership(cells).T if self._n_features_out <= MAX_MEMBERSHIPS else []
        return {"cluster": self.predict(cells)} | {f"membership_{at}": degrees for at, degrees in enumerate(shown)}

    def _count_centres(self, n_rows: int) -> int:
        check_number(self.max_iter, "max_iter", Integral, min_val=1)
        if isinstance(self.init, str) and self.init != "k-means++":
            raise InputError(f"init is 'k-means++' or the centres, not {quote(self.init)}.")
        if check_number(self.n_clusters, "n_clusters", Integral, min_val=1, max_val=MAX_CENTRES) > n_rows:
            raise TableError(
                f"n_clusters={self.n_clusters}, but there are only {counted(n_rows, 'row')} (n_samples={n_rows})."
            )
        return self.n_clusters

    def _learn(self, rows: Rows, sample: LocalRows, survey: Survey, rng: np.random.Generator) -> Run:
        features, searched = survey.features, isinstance(self.init, str)
        points = filled(features, sample)
        if searched:
            start = spread_out(points, sample.weights, self.n_clusters, rng)
        else:
            start = self._given_start(features, self.n_clusters)
        # Too few different rows are a reason for equal centres that no m can mend.
        can_part = len(points) >= self.n_clusters
        for m in self._fuzzinesses(points, sample.weights):
            centres = trial = Centres(features, start, m)
            if searched:
                centres = trial = swap_centres(centres, sample, survey, rng)
            if searched or self.m == "auto":
                trial = iterate(centres, sample, survey, self.max_iter, self.tol).centres
            if not (can_part and count_merged(trial, sample)):
                break
        if searched:  # In an order that does not depend on the seed.
            centres = replace(trial, points=trial.points[np.lexsort(trial.points.round(3).T[::-1])])
        run = iterate(centres, rows, survey, self.max_iter, self.tol, done=0.3)
        if n_merged := can_part and count_merged(run.centres, sample):
            warn_of_collapse(run.centres, n_merged)
        return run

    def _fuzzinesses(self, points: Values, weights: Values) -> list[float]:
        """Return the values of m to try in turn. Each has a whole 1 / (m - 1), for which powers are quick."""
        if self.m != "auto":
            return [float(self.m)]
        first = int(np.clip(np.ceil(2 / collapse_margin(points, weights)), 1, MAX_EXPONENT))
        return [1 + 1 / exponent for exponent in sorted({min(first << step, MAX_EXPONENT) for step in range(6)})]
