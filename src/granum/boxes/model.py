"""What box classifiers and box clusterers share: their parameters, their kind of box, and their fitted boxes."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from granum.base import TableEstimator
from granum.boxes.engine import Engine
from granum.boxes.kernels.store import Samples
from granum.boxes.scaling import transform
from granum.messages import InputError
from granum.models.boxes import BoxSet, MixedPart
from granum.models.conditions import Values
from granum.models.interface import Size
from granum.preprocessing.space import Space
from granum.tables.targets import Target

Codes = NDArray[np.int64]


@dataclass(repr=False, eq=False)
class BoxModel(TableEstimator):
    """This is the base of the estimators that are one set of boxes. `granum.boxes` describes the parameters."""

    theta: float | str = "auto"
    gamma: Any = 1.0
    _: KW_ONLY
    feature_range: Any = None
    column_types: Mapping[str | int, str] | None = None
    random_state: Any = 0
    n_jobs: int | None = None

    measure: ClassVar[str] = "gfmm"
    general: ClassVar[bool] = (
        False  # Whether it takes missing values and intervals as they are, as the GFMM family does.
    )
    holds_categories: ClassVar[bool] = False
    tie_rule = "manhattan"

    def apply(self, X: Any, *, upper: Any = None) -> Codes:
        """Return the position in `boxes_` of the box that wins each row, labelled or not."""
        samples = self._transform(X, upper)
        return self.engines_[0].winners(samples, True, self.n_jobs)

    @property
    def boxes_(self) -> BoxSet:
        return self.engines_[0].boxes

    @boxes_.setter
    def boxes_(self, boxes: BoxSet) -> None:
        self.engines_ = [Engine(boxes.check())]

    @property
    def size_(self) -> Size:
        boxes = self.boxes_
        return Size(2 * len(boxes) * len(boxes.columns), len(boxes), vars(self).get("theta_"))

    def summarise(self) -> list[str]:
        """Return a sentence on the boxes and their theta."""
        setting = "" if (theta := self.size_.theta) is None else f" with theta {theta:g}"
        return [f"{type(self).__name__}{setting}: {self.boxes_}"]

    def check_parameters(self) -> None:
        """Raise an error if a parameter cannot be used."""
        if self.theta != "auto" and not (isinstance(self.theta, Real) and float(self.theta) >= 0):
            raise InputError(f"theta is 'auto' or a number from 0 on, not {self.theta!r}.")

    def _mixed_part(self, space: Space, samples: Samples) -> MixedPart | None:
        return None

    def empty_boxes(self, space: Space, target: Target, samples: Samples) -> BoxSet:
        """Return a set without boxes, of the kind that this learner grows from such samples."""
        boxes = BoxSet.empty(space, target, self.measure, self.tie_rule, self.slopes_in(space), self._marker)
        return replace(boxes, mixed=self._mixed_part(space, samples)) if space.mixed else boxes

    def slopes_in(self, space: Space) -> Values:
        """Return `gamma` as one slope for each feature of the space."""
        slopes, encoder = np.asarray(self.gamma, np.float64), space.encoder
        if slopes.shape == (len(encoder.columns),):
            slopes = slopes[[encoder.positions[name] for name in space.names]]
        if slopes.shape not in ((), (len(space.names),)) or not (np.isfinite(slopes) & (slopes > 0)).all():
            raise InputError(f"gamma is a positive number, or one for each of the {len(encoder.columns)} columns.")
        return np.full(len(space.names), slopes)

    @property
    def _marker(self) -> Any:
        return None

    @property
    def schema_(self) -> BoxSet:
        if not hasattr(self, "engines_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.engines_[0].kind

    def _transform(self, X: Any, upper: Any = None) -> Samples:
        check_intervals_allowed(self, upper)
        return transform(self.schema_.space, X, upper, type(self).__name__)


def check_intervals_allowed(model: Any, upper: Any) -> None:
    """Raise an error if the rows have `upper` ends, and the model is not `general` enough to take them."""
    if upper is not None and not model.general:
        raise InputError(f"{type(model).__name__} knows points only. For intervals, use a GFMM learner.")
