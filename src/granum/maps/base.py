"""What fuzzy c-means and the map share: reading a table, and answering from centres."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

from granum.base import TableEstimator, check_weights
from granum.maps import imputing
from granum.maps.iteration import Run
from granum.maps.partitions import SpreadRows
from granum.maps.passes import UNWEIGHTED, Centres, LocalRows, Rows, Survey, survey
from granum.messages import InputError, check_number
from granum.models.conditions import Values
from granum.models.interface import Schema, Size, as_series
from granum.models.partitions import Corpus
from granum.models.rules import RuleSet
from granum.models.small_cells import hide_rare_categories
from granum.models.strength_explanation import StrengthExplanation
from granum.preprocessing.features import Features
from granum.runtime import count_threads, serial_blas
from granum.tables.encoder import Encoded, Encoder
from granum.tables.table import as_table
from granum.tables.targets import CLUSTER, Target

if TYPE_CHECKING:
    import polars as pl

MIN_ROWS = 2000  # Of a sample that stands in for the table.
MAX_CENTRES, MAX_M = 10_000, 100
MAX_EXPONENT = 30  # The highest 1 / (m - 1) that "auto" tries.
MERGED = 0.05


class CentreModel(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, TableEstimator):
    """A row belongs to its nearest centre, and to each centre by a degree."""

    m: float | str
    tol: float
    init: Any
    scale: bool
    n_jobs: int | None
    _rows_a_centre: ClassVar[int]  # In the sample that a fit starts on.
    stored: ClassVar[dict[str, tuple[str, Any]]] = {
        "centres": ("codebook_", Centres),
        "labels": ("labels_", np.ndarray),
        "costs": ("costs_", np.ndarray),
        "rules": ("rules_", RuleSet | None),
    }

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres. `y` is ignored."""
        table = X if isinstance(X, Encoded) else as_table(X)
        weights = UNWEIGHTED if sample_weight is None else check_weights(sample_weight, len(table))
        counted = table
        if not weights.all():
            if not weights.any():
                raise InputError("The weights are zero for every row.")
            counted, weights = table.take(np.flatnonzero(weights)), weights[weights > 0]
        data = hide_rare_categories(self._encode(counted))
        weights = np.require(weights, None, ["C", "W"])
        self._fit_rows(data.encoder, LocalRows(data.matrix, weights, count_threads(self.n_jobs)))
        self.labels_ = self.predict(data if counted is table else X)
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return the nearest centre of each row, by its position in `cluster_centers_`."""
        return self._map(X, lambda block: self.codebook_.nearest(block)[0][:, 0])

    def membership(self, X: Any) -> Values:
        """Return the degree of each row in each centre. A row's degrees sum to 1."""
        return self._map(X, lambda block: self.codebook_.memberships(block))

    def quantization_error(self, X: Any, sample_weight: Any = None) -> float:
        """Return the mean distance to the nearest centre, in deviations if the columns are scaled."""
        return self._average(X, lambda block: np.sqrt(self.codebook_.nearest(block)[1][:, 0]), sample_weight)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the quantisation error."""
        return -self.quantization_error(X, sample_weight)

    def impute(self, X: Any, *, smooth: bool = True) -> Any:
        """Return the table with its missing values filled, and any column that it lacks added, from the known cells.

        A value is the nearest centre's or, if `smooth`, the mean of all centres' by their memberships.
        """
        return imputing.impute(self._encoder, X, partial(self._guess, smooth))

    def regress(self, X: Any, column: str | int, *, smooth: bool = True) -> NDArray[Any]:
        """Return one column, by name or position, as `impute` would fill it from the others. `X` need not have it."""
        return imputing.regress(self._encoder, X, column, partial(self._guess, smooth))

    def explain(self, X: Any) -> StrengthExplanation:
        """Return, for each row, its memberships."""
        cells = self._read(X)
        memberships = self.membership(cells)
        reasons = [f"membership in cluster {label}" for label in self.schema_.target.labels]
        return StrengthExplanation.of(self, cells, memberships, reasons, memberships)

    def extract_rules(self, X: Any, y: Any = None, *, max_rules: int = 3, max_rule_length: int = 3) -> RuleSet:
        """Return a few short rules that describe each cluster, with their counts and agreement on these rows."""
        from granum.clusters.describing import describe_groups

        encoder, columns, target = self.schema_
        cells = encoder.read(X, columns)
        return describe_groups(cells, self.predict(cells).astype(np.int64), encoder, target, max_rules, max_rule_length)

    def to_frame(self) -> "pl.DataFrame":
        """Return the centres as a polars frame, with dates and categories as the table had them."""
        import polars as pl

        columns = zip(self._encoder.columns, self.cluster_centers_.T, strict=True)
        decoded = {column.name: column.decode(values) for column, values in columns if column.kind != "ignore"}
        return pl.DataFrame(as_series(decoded))

    @property
    def cluster_centers_(self) -> Values:
        self._check_fitted()
        return self.codebook_.features.collapse(self.codebook_.points)

    @property
    def m_(self) -> float:
        return self.codebook_.m

    @property
    def n_iter_(self) -> int:
        return len(self.costs_)

    @property
    def schema_(self) -> Schema:
        self._check_fitted()
        features = self.codebook_.features
        return Schema(features.encoder, features.columns, Target(CLUSTER, np.arange(len(self.codebook_.points))))

    @property
    def size_(self) -> Size:
        return Size(self.codebook_.points.size)

    @property
    def learns_from_partitions(self) -> bool:
        return True

    def fit_partitions(self, corpus: Corpus) -> None:
        kept = replace(corpus, parts=corpus.cluster.keep(corpus.parts))
        self._fit_rows(corpus.encoder, SpreadRows(kept, count_threads(self.n_jobs)))

    def _count_centres(self, n_rows: int) -> int:
        """Check the subclass's parameters, and return the number of centres."""
        raise NotImplementedError

    def _learn(self, rows: Rows, sample: LocalRows, survey: Survey, rng: np.random.Generator) -> Run:
        raise NotImplementedError

    def _fit_rows(self, encoder: Encoder, rows: Rows) -> None:
        if self.m != "auto":
            check_number(self.m, "m", Real, min_val=1, max_val=MAX_M, include_boundaries="right")
        check_number(self.tol, "tol", Real, min_val=0)
        count, rng = self._count_centres(len(rows)), self._generator()
        sample = rows.draw(self._sample_size(count), rng)
        with serial_blas():
            run = self._learn(rows, sample, survey(encoder, rows, sample, self.scale), rng)
        self.codebook_, self.costs_, self.labels_ = run.centres, np.array(run.costs), np.empty(0, np.int32)
        self.rules_: RuleSet | None = None  # The command line keeps extracted rules here.

    def _sample_size(self, n_centres: int) -> int:
        return max(MIN_ROWS, self._rows_a_centre * n_centres)

    def _given_start(self, features: Features, count: int) -> Values:
        if np.ndim(self.init) != 2 or len(self.init) != count:
            raise InputError(f"init needs a row for each of the {count} centres, laid out as the table is.")
        given = self.init if hasattr(self.init, "columns") or features.levels else check_array(self.init, dtype=float)
        return np.nan_to_num(features.coordinates(features.encoder.read_all(given, features.columns, "init")))

    def _map(self, X: Any, function: Callable[[Values], NDArray[Any]]) -> NDArray[Any]:
        self._check_fitted()
        features = self.codebook_.features
        matrix = features.encoder.read_all(X, features.columns, type(self).__name__)
        return self.codebook_.map_blocks(function, matrix, count_threads(self.n_jobs))

    def _average(self, X: Any, function: Callable[[Values], NDArray[Any]], sample_weight: Any) -> float:
        values = self._map(X, function)
        return float(np.average(values, weights=check_weights(sample_weight, len(values))))

    def _guess(self, smooth: bool, matrix: Values) -> Values:
        centres = self.codebook_

        def guess(block: Values) -> Values:
            if smooth:
                points = centres.memberships(block) @ centres.points
            else:
                points = centres.points[centres.nearest(block)[0][:, 0]]
            # No centre is nearest to a row that knows nothing.
            points[np.isnan(centres.features.expand(block)).all(axis=1)] = 0
            return centres.features.collapse(points)

        return centres.map_blocks(guess, matrix, count_threads(self.n_jobs))


def count_merged(centres: Centres, sample: LocalRows) -> int:
    """Return the centres that lie on another, next to how far rows lie from them."""
    if len(centres.points) < 2:
        return 0
    reach = np.sqrt(np.median(centres.nearest(sample.matrix)[1]))
    return int((KDTree(centres.points).query(centres.points, [2])[0] < MERGED * reach).sum())


def warn_of_collapse(centres: Centres, n_merged: int) -> None:
    message = f"{n_merged} of the {len(centres.points)} centres have collapsed onto others at m={centres.m:.3g}."
    warnings.warn(f"{message} Use a smaller m, or m='auto'.", ConvergenceWarning, stacklevel=5)
