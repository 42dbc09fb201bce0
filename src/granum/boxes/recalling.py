"""Rows that stand in for all that a model has learned, drawn from its boxes."""

import numpy as np

from granum.models.boxes import BoxSet
from granum.tables.encoder import Cells

SPREAD = 0.1  # Of the distance over which membership fades, so that a box of one row stands for its surroundings too.


def recall_rows(boxes: BoxSet, n_rows: int, rng: np.random.Generator) -> Cells:
    """Return about `n_rows` rows from in and around the labelled boxes, by their counts, with some of every class."""
    drawn = []
    for code in np.setdiff1d(boxes.codes, [0]):
        members = np.flatnonzero(boxes.codes == code)
        counts = boxes.counts[members]
        size = max(round(n_rows * counts.sum() / boxes.counts[boxes.codes > 0].sum()), 3)
        drawn.append(members[np.searchsorted(counts.cumsum(), (np.arange(size) + 0.5) / size * counts.sum())])
    boxes = boxes[np.concatenate(drawn)]
    lower, upper = boxes.corners[:, 0], boxes.corners[:, 1]
    noise = rng.normal(size=lower.shape) * np.minimum(SPREAD / boxes.slopes, SPREAD) / 2
    points = boxes.space.to_units(lower + rng.random(lower.shape) * (upper - lower) + noise)
    columns = dict(zip(boxes.features, points.T, strict=True))
    for name in boxes.columns:
        if boxes.encoder[name].categories:
            held = boxes.allowed_categories(name)
            columns[name] = np.where(held.any(axis=1), (held * rng.random(held.shape)).argmax(axis=1), np.nan)
    return Cells(len(boxes), columns)
