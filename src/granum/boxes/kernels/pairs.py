"""The geometry over arrays of boxes, for `granum.geometry`."""

import numpy as np
from numpy.typing import NDArray

from granum.boxes.kernels.compiling import entry
from granum.boxes.kernels.contraction import contract
from granum.boxes.kernels.shapes import Floats, meets, plain_membership, similarity


@entry
def memberships(measure: int, samples: Floats, boxes: Floats, slopes: Floats, degrees: Floats) -> None:
    for row in range(len(samples)):
        for box in range(len(boxes)):
            degrees[row, box] = plain_membership(measure, boxes[box], samples[row], slopes)


@entry
def similarities(kind: int, ones: Floats, others: Floats, slopes: Floats, degrees: Floats) -> None:
    for pair in range(len(ones)):
        degrees[pair] = similarity(kind, ones[pair], others[pair], slopes)


@entry
def meetings(ones: Floats, others: Floats, met: NDArray[np.bool_]) -> None:
    for pair in range(len(ones)):
        met[pair] = meets(ones[pair], others[pair])


@entry
def contractions(rule: int, ones: Floats, others: Floats, points: Floats, epsilon: float) -> None:
    for pair in range(len(ones)):
        contract(rule, ones[pair], others[pair], points[pair], epsilon)
