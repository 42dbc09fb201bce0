"""What the learners on standardised columns share."""

from typing import Any, ClassVar

import numpy as np

from granum.base import TableEstimator, Training
from granum.models.conditions import Values
from granum.models.interface import Schema
from granum.models.small_cells import hide_rare_categories
from granum.preprocessing.space import Space, standard_space
from granum.tables.targets import Target

MAX_DEVIATIONS = 1e6  # Deviations, so that squares stay finite.
SAMPLE_ROWS = 50_000  # On which a fit's rules are counted.


class Standardising(TableEstimator):
    """A missing value counts as its column's mean. Categories lie on a line, with those of like targets together."""

    stored: ClassVar[dict[str, tuple[str, Any]]] = {"space": ("_space", Space), "target": ("_target", Target)}

    @property
    def schema_(self) -> Schema:
        self._check_fitted()
        return Schema(self._space.encoder, self._space.columns, self._target)

    def _standardise(self, training: Training) -> Values:
        """Choose the space for these training rows, and return their features in it."""
        data, self._target, y, weights, _ = training
        data = hide_rare_categories(data)
        groups = y if self._target.labels else np.searchsorted(np.quantile(y, [0.25, 0.5, 0.75]), y)
        self._space = standard_space(data, groups + 1, weights)
        return self._scale_rows(data)

    def _transform(self, X: Any) -> Values:
        self._check_fitted()
        return self._scale_rows(X)

    def _scale_rows(self, X: Any) -> Values:
        matrix = self._space.encoder.read_matrix(X, self._space.columns, type(self).__name__)
        return self._space.transform([matrix])[:, 0].clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
