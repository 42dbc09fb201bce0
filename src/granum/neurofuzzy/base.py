"""What the learners on standardised columns share."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from granum.base import TableEstimator, Training
from granum.boxes.scaling import choose_space, transform
from granum.models.conditions import Values
from granum.models.interface import Schema
from granum.models.small_cells import hide_rare_categories
from granum.models.space import Space
from granum.tables.targets import Target

FARTHEST = 1e6  # Deviations, so that squares stay finite.


class Standardising(TableEstimator):
    """A gap is the column's mean. A column's categories lie on a line, with those of like targets side by side."""

    stored: ClassVar[dict[str, tuple[str, Any]]] = {"space": ("_space", Space), "target": ("_target", Target)}

    @property
    def schema_(self) -> Schema:
        self._check_fitted()
        return Schema(self._space.encoder, self._space.columns, self._target)

    def _standardise(self, training: Training) -> Values:
        data, self._target, y, weights, _ = training
        data = hide_rare_categories(data)
        groups = y if self._target.classes is not None else np.searchsorted(np.quantile(y, [0.25, 0.5, 0.75]), y)
        space = choose_space(data, groups + 1, [], None, False, False)
        scaled = transform(space, data).corners[:, 0]
        means = np.average(scaled, axis=0, weights=weights)
        deviations = np.sqrt(np.average(np.square(scaled - means), axis=0, weights=weights))
        deviations[deviations < 1e-12] = 1
        origin, span = space.origin + means * space.span, space.span * deviations
        self._space = replace(space, origin=origin, span=span, fills=np.zeros(len(span)))
        return self._transform(data, self._space)

    def _transform(self, X: Any, space: Space | None = None) -> Values:
        if space is None:
            self._check_fitted()
            space = self._space
        return transform(space, X, None, type(self).__name__).corners[:, 0].clip(-FARTHEST, FARTHEST)

    def _positions(self, name: str) -> Values:
        """Of a column's categories, standardised."""
        j = self._space.names.index(name)
        return (self._space.positions[name] - self._space.origin[j]) / self._space.span[j]
