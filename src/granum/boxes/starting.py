"""Boxes that a user gives a learner to start from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.boxes.scaling import transform_matrices
from granum.messages import InputError, InputTypeError
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.tables.encoder import Encoder
from granum.tables.targets import Labels, Target


@dataclass
class GivenBoxes:
    labels: Labels
    ends: list[Values]  # The lower and upper corners as rows of the training table, unless they come as a `BoxSet`.
    fitted: BoxSet | None = None

    def join(self, target: Target, codes: NDArray[np.int64]) -> tuple[Target, NDArray[np.int64]]:
        """Return the classes of the rows and the boxes together, and the rows' codes among those."""
        joint = target.including(self.labels.target)
        return joint, joint.read(Labels(target, codes))

    def put_in(self, empty: BoxSet) -> BoxSet:
        """Return these boxes as boxes of the same kind as `empty`."""
        codes, fitted = empty.target.read(self.labels) + 1, self.fitted
        given = None if fitted is None else fitted.mixed
        if (given and given.kind) != (empty.mixed and empty.mixed.kind):
            raise InputError("Boxes with categories pass only between fits of the same mixed-data learner.")
        if fitted is None:
            ends = [empty.encoder.select(end, empty.columns) for end in self.ends]
            corners, counts = transform_matrices(empty.space, ends).corners, np.ones(len(codes))
        else:
            corners, counts = fitted.corners, fitted.counts
        cores = np.stack([corners.mean(axis=1), counts[:, None] * ~np.isnan(corners[:, 0])], axis=1)
        cores = fitted.cores if fitted and fitted.cores.size else cores
        mixed = given and empty.mixed and replace(given, settings=empty.mixed.settings)
        cores = cores[:, :, : empty.cores.shape[2]]
        return replace(empty, corners=corners, codes=codes, counts=counts, cores=cores, mixed=mixed)


def read_boxes(boxes: Any, encoder: Encoder, read_labels: Callable[[Any], Labels]) -> GivenBoxes:
    if isinstance(boxes, BoxSet):
        return GivenBoxes(Labels(boxes.target, boxes.codes - 1), [], boxes)
    if not isinstance(boxes, tuple | list) or len(boxes) != 3:
        raise InputTypeError("boxes is a BoxSet, or the three of lower corners, upper corners and labels.")
    given = GivenBoxes(read_labels(boxes[2]), [encoder.read_all(end, encoder.used) for end in boxes[:2]])
    if len(given.labels.values) != len(given.ends[0]):
        raise InputError("boxes needs one label for each box.")
    return given
