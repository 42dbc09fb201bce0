"""The fuzzy self-organising map: smoothed fuzzy c-means (Abonyi, Migály and Szeifert 2002)."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from granum.maps.base import MAX_CENTRES, MAX_EXPONENT, MERGED, CentreModel, warn_of_collapse
from granum.maps.grid import Grid
from granum.maps.iteration import Run, Smoothing, iterate
from granum.maps.passes import Centres, LocalRows, Rows, Survey
from granum.maps.starts import collapse_margin, filled, flat_map, unrolled_map
from granum.messages import InputError, check_number, quote
from granum.models.conditions import Values
from granum.tables.encoder import Cells

PHASES, PHASE_ITERATIONS, LAST_ITERATIONS = 8, 5, 100
GROWTH = 4  # From one sample to the next.
TRIAL_ITERATIONS, HEAD_START = 15, 1.03  # An annealed map is ahead of an unrolled one that will end as good.
SAMPLE_ITERATIONS = 32  # On the first sample.


@dataclass(repr=False, eq=False)
class FuzzySOM(CentreModel):
    """This is fuzzy c-means whose centres lie on a line or a grid that resists bending, and so map the data.

    Missing values and text columns are treated as in `FuzzyCMeans`.

    Parameters
    ----------
    shape : (rows, columns), int or "auto"
        One number gives a line. "auto" is a square of about 5 √rows units, up to 20 x 20.
    m : float or "auto"
        The fuzziness, above 1. "auto" is 1.25, or less where the map would then shrink.
    smoothing : float
        The penalty on bending, as a share of a unit's mean mass. More keeps neighbours together and fits less closely.
    penalty : float, optional
        A fixed penalty in its place, as in the paper.
    anneal : bool
        Whether to start stiff and soften in 8 phases, which unfolds the map.
    init : "auto", "pca", "random" or table of shape (units, columns)
        "pca" lays the grid on the principal axes. Where those tie, "auto" also unrolls the data by its neighbours, and
        keeps the better map.
    max_iter : int or "auto"
        The most passes over all rows, at the final penalty. "auto" is 100 for a small table. A large one is mostly
        learned from growing samples, and then may need only 1.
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
    cluster_centers_ : array of shape (units, columns)
        In the table's units, row by row of the grid. `to_frame()` also gives dates and categories as they were given.
    codebook_ : Centres
        The same centres in scaled coordinates, with their `features`.
    labels_ : array
        The best-matching unit of each training row.
    u_matrix_ : array of shape `shape_`
        Each unit's mean distance to its neighbours.
    shape_, m_, penalty_
        As they were chosen.
    costs_ : array
        Before each of the `n_iter_` passes over all rows. It never rises.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris(as_frame=True).data
    >>> model = FuzzySOM((8, 8)).fit(X)
    >>> model.transform(X).shape, model.topographic_error(X) < 0.1
    ((150, 2), True)
    >>> model.regress(X[["petal length (cm)"]].head(1), "petal width (cm)").round(1).tolist()
    [0.3]
    """

    shape: Any = "auto"
    _: KW_ONLY
    m: float | str = "auto"
    smoothing: float = 0.1
    penalty: float | None = None
    anneal: bool = True
    init: Any = "auto"
    max_iter: int | str = "auto"
    tol: float = 1e-4
    scale: bool = True
    column_types: Mapping[str | int, str] | None = None
    random_state: Any = 0
    n_jobs: int | None = None

    stored: ClassVar = CentreModel.stored | {"shape": ("_sides", list), "penalty": ("penalty_", float)}
    _rows_a_centre: ClassVar = 8

    def transform(self, X: Any) -> Values:
        """Return each row's (row, column) on the grid, which is the mean of the units' by its memberships."""
        places = self._grid.places
        return self._map(X, lambda block: self.codebook_.memberships(block) @ places)

    def topographic_error(self, X: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose two nearest units are not neighbours, not even diagonally."""
        grid = self._grid
        count = min(2, len(grid.places))
        return self._average(X, lambda block: grid.apart(self.codebook_.nearest(block, count)[0]), sample_weight)

    @property
    def shape_(self) -> tuple[int, int]:
        height, width = self._sides
        if height * width != len(self.codebook_.points):
            raise InputError("The map's shape does not match its centres.")
        return height, width

    @property
    def u_matrix_(self) -> Values:
        return self._grid.u_matrix(self.codebook_.points)

    @property
    def _grid(self) -> Grid:
        self._check_fitted()
        return Grid(self.shape_)

    @property
    def _n_features_out(self) -> int:
        return len(self.shape_)

    def _answer(self, cells: Cells) -> dict[str, NDArray[Any]]:
        rows, columns = self.transform(cells).T
        return {"map_unit": self.predict(cells), "map_row": rows, "map_column": columns}

    def _count_centres(self, n_rows: int) -> int:
        check_number(self.smoothing, "smoothing", Real, min_val=0, max_val=1e9)
        check_number(self.penalty or 0, "penalty", Real, min_val=0, max_val=1e15)
        if self.max_iter != "auto":
            check_number(self.max_iter, "max_iter", Integral, min_val=1)
        if isinstance(self.init, str) and self.init not in ("auto", "pca", "random"):
            raise InputError(f"init is 'auto', 'pca', 'random' or the centres, not {quote(self.init)}.")
        return len(self._choose_grid(n_rows).places)

    def _choose_grid(self, n_rows: int) -> Grid:
        if isinstance(self.shape, str) and self.shape == "auto":
            side = min(round((25 * n_rows) ** 0.25), 20)
            return Grid((side, side))
        sides = np.ravel(self.shape)
        if sides.dtype.kind not in "iu" or len(sides) not in (1, 2) or sides.min() < 1:
            raise InputError(f"shape is one or two positive whole numbers, or 'auto'; not {quote(self.shape)}.")
        if sides.astype(float).prod() > MAX_CENTRES:
            raise InputError(f"A map can have at most {MAX_CENTRES:,} units, unlike one of shape {self.shape}.")
        return Grid((int(sides[0]), int(sides[1:].prod())))

    def _learn(self, rows: Rows, sample: LocalRows, survey: Survey, rng: np.random.Generator) -> Run:
        grid = self._choose_grid(len(rows))
        centres, size = self._unfold(grid, sample, survey, rng), self._sample_size(len(grid.places))

        def run(some: Rows, steps: int, fixed: float | None, done: float | None = None) -> Run:
            return iterate(centres, some, survey, steps, self.tol, Smoothing(grid, self.smoothing, fixed), done)

        steps, work = LAST_ITERATIONS, SAMPLE_ITERATIONS * size
        while 2 * size < len(rows) and size < work:  # Each sample, and then the table, gets about the same work.
            some = sample if steps == LAST_ITERATIONS else rows.draw(size, rng)
            fixed = self.penalty and self.penalty * some.weights.sum() / survey.weight
            centres = run(some, work // size, fixed).centres
            size, steps = GROWTH * size, -(-work // len(rows))
        last = run(rows, steps if self.max_iter == "auto" else int(self.max_iter), self.penalty, 0.5)
        extent = np.ptp(last.centres.points, axis=0)
        if len(grid.places) > 1 and extent.max() < MERGED * survey.radius / len(extent) ** 0.5:
            warn_of_collapse(last.centres, len(grid.places))
        self._sides, self.penalty_ = list(grid.shape), last.penalty
        return last

    def _unfold(self, grid: Grid, sample: LocalRows, survey: Survey, rng: np.random.Generator) -> Centres:
        """Return the map from which the last phase sets out."""

        def relax(centres: Centres, share: float, steps: int) -> Centres:
            return iterate(centres, sample, survey, steps, self.tol, Smoothing(grid, share)).centres

        def fault(centres: Centres) -> float:
            found, squares = centres.nearest(sample.matrix, min(2, len(grid.places)))
            tears = np.average(grid.apart(found), weights=sample.weights)
            return float(np.sqrt(squares[:, 0]) @ sample.weights * (1 + tears))

        points = filled(survey.features, sample)
        centres = self._start(grid, points, sample.weights, survey, rng)
        if self.anneal and self.smoothing and self.penalty != 0:
            for share in np.geomspace(max(self.smoothing, max(grid.shape) ** 4 / 64), self.smoothing, PHASES + 1)[:-1]:
                centres = relax(centres, share, PHASE_ITERATIONS)
        automatic = isinstance(self.init, str) and self.init == "auto"
        if not automatic or (other := unrolled_map(points, sample.weights, grid)) is None:
            return centres
        flat = relax(centres, self.smoothing, TRIAL_ITERATIONS)
        unrolled = relax(replace(centres, points=other), self.smoothing, TRIAL_ITERATIONS)
        return flat if HEAD_START * fault(flat) < fault(unrolled) else unrolled

    def _start(self, grid: Grid, points: Values, weights: Values, survey: Survey, rng: np.random.Generator) -> Centres:
        count = len(grid.places)
        if not isinstance(self.init, str):
            start = self._given_start(survey.features, count)
        elif self.init != "random":
            start = flat_map(points, weights, grid)
        else:
            start = points[rng.choice(len(points), count, replace=count > len(points))]
        if self.m != "auto":
            return Centres(survey.features, start, float(self.m))
        # A whole 1 / (m - 1) makes the powers quick.
        exponent = np.ceil(4 / min(1, collapse_margin(points, weights)))
        return Centres(survey.features, start, 1 + 1 / min(float(exponent), MAX_EXPONENT))
