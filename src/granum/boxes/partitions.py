"""Boxes of a table that is spread over workers, grown by the learners' declared steps."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.boxes.kernels.store import Samples
from granum.boxes.scaling import as_samples, transform
from granum.messages import notice
from granum.models.boxes import BoxSet
from granum.models.calibration import rank_within
from granum.models.partitions import Corpus, Part
from granum.preprocessing.space import Space
from granum.runtime import progress_listener
from granum.tables.encoder import Encoded
from granum.tables.sampling import sampling_rates

SAMPLE_ROWS, MIN_OF_A_CLASS = 20_000, 20  # That choose θ and the like.
MAX_CELLS, MIN_ROWS = 2**22, 10_000  # Of a shuffled partition.
MAX_BOX_CELLS, ALLOWANCE = 2**22, 4  # A branch of the tree may have so many times its share of those.


def fit_boxes(model: Any, corpus: Corpus) -> None:
    """Fit a box classifier.

    A sample sets the scale, the slopes and θ. Each partition then grows boxes, and those merge up a tree.
    """
    sample, fair = draw_sample(corpus)
    data, labels = corpus.as_training(sample)
    given = model.feature_range
    try:
        model.set_params(feature_range=whole_range(corpus) if given is None else given).fit(data, labels)
    finally:
        model.feature_range = given
    progress_listener.get()(0.3)
    if len(data) == len(corpus):
        return
    start = model.boxes_[:0]
    n_parts = max(parts_needed(corpus), min(len(corpus.parts), len(corpus) // MIN_ROWS))
    grown = corpus.cluster.map(partial(_grow, model, start, 1 / n_parts), corpus.shuffled(n_parts))
    boxes = corpus.cluster.reduce(partial(_merge, model), grown).boxes
    if boxes.counts.sum() < len(corpus) - 0.5:
        notice(f"Only the {len(boxes):,} boxes with most rows are kept. A larger theta gives fewer.")
    model.take_over(boxes)
    model.calibrate(
        transform_part(start.space, sample.take(fair), corpus.group_name is not None), np.append(0.0, corpus.counts)
    )


def draw_sample(corpus: Corpus) -> tuple[Part, NDArray[np.intp]]:
    """Return a sample with extra rows of rare classes, and the positions of the others, on which alone to measure."""
    sample = corpus.draw(rates := sampling_rates(corpus.counts, SAMPLE_ROWS, MIN_OF_A_CLASS))
    return sample, np.flatnonzero(sample.keys < rates[corpus.counts.argmax()])


class Grown(NamedTuple):
    boxes: BoxSet
    share: float  # Of all partitions, that it stands for.


def _grow(model: Any, start: BoxSet, share: float, part: Part) -> Grown:
    return _limit(model.grow(start, transform_part(start.space, part), model.theta_)[0][0].boxes, share)


def _merge(model: Any, one: Grown, other: Grown) -> Grown:
    """Return the boxes of two branches as one set.

    The learner takes the other's as intervals, but boxes with categories just join.
    """
    if one.boxes.mixed:
        return _limit(one.boxes.joined([other.boxes]), one.share + other.share)
    return _limit(model.grow(one.boxes, as_samples(other.boxes), model.theta_)[0][0].boxes, one.share + other.share)


def _limit(boxes: BoxSet, share: float) -> Grown:
    """Keep the same share of each class's boxes, those of most rows, and the first few of every class.

    On noisy data, boxes would otherwise grow with the rows until memory ran out.
    """
    width = len(boxes.slopes) + (int(boxes.space.starts[-1]) if boxes.mixed else 0) + 4
    most = int(MAX_BOX_CELLS // width * min(ALLOWANCE * share, 1))
    if len(boxes) > most:
        order = np.lexsort((np.random.default_rng(0).random(len(boxes)), -boxes.counts))
        codes = boxes.codes[order]
        places = (rank_within(codes) - MIN_OF_A_CLASS) / np.bincount(codes)[codes]
        boxes = boxes[np.sort(order[np.argsort(places, kind="stable")[:most]])]
    return Grown(boxes, share)


def parts_needed(corpus: Corpus) -> int:
    return len(corpus) * (len(corpus.encoder.columns) + 2) // MAX_CELLS + 1


def transform_part(space: Space, part: Part, grouped: bool = False) -> Samples:
    samples = transform(space, Encoded(space.encoder, part.matrix)).grouped(part.numbered if grouped else None)
    return samples._replace(labels=part.y + 1, weights=np.ones(len(part.y)))


def whole_range(corpus: Corpus) -> Any:
    """Return the range of all rows as a `feature_range`, for a fit to a sample of them."""
    lowest, highest = corpus.extremes[:, :-1]
    return (lowest, highest) if (highest > lowest).any() else None
