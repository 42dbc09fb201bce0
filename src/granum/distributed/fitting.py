"""How each kind of estimator is fitted to a `Corpus`. The numerical steps are the estimators' own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from granum.boxes.base import BoxClassifier
from granum.boxes.ensembles.members import Trained, Trainer, rows_to_test
from granum.boxes.ensembles.voting import Ensemble, draw_member
from granum.boxes.kernels.store import Samples
from granum.boxes.placing import as_samples, place
from granum.distributed.corpus import Corpus, Part
from granum.distributed.tuning import fit_rules
from granum.models.boxes import BoxSet
from granum.models.space import Space
from granum.rules.estimators import FuzzyRuleClassifier, FuzzyRuleRegressor
from granum.rules.learner import sampling_rates
from granum.runtime import progress_listener
from granum.tables.encoder import Encoded
from granum.tables.messages import notice

SAMPLE_ROWS, FEWEST_OF_A_CLASS = 20_000, 20  # That choose θ and the like.
MOST_CELLS, FEWEST_ROWS = 2**22, 10_000  # Of a shuffled partition.
MOST_BOX_CELLS = 2**22
MEMBERS_A_TASK = 5


def choose_fit(estimator: Any) -> Callable[[Any, Corpus], None]:
    if isinstance(estimator, FuzzyRuleClassifier | FuzzyRuleRegressor):
        return fit_rules
    if isinstance(estimator, Ensemble) and estimator.members is None:
        return _fit_members
    if isinstance(estimator, BoxClassifier) and estimator.general and not isinstance(estimator, Ensemble):
        return _fit_boxes
    raise TypeError(
        f"{type(estimator).__name__} cannot be distributed. Rule models, HyperboxClassifier, the GFMM family and the "
        "ensembles with random members can."
    )


def _fit_boxes(model: Any, corpus: Corpus) -> None:
    """A sample sets the scale, the slopes and θ. Each partition then grows boxes, and those merge up a tree."""
    data, labels = corpus.sample(sampling_rates(corpus.counts, SAMPLE_ROWS, FEWEST_OF_A_CLASS))
    with _whole_range(model, corpus):
        model.fit(data, labels)
    progress_listener.get()(0.3)
    if len(data) == len(corpus):
        return
    start = model.boxes_[:0]
    n_parts = max(_parts_needed(corpus), min(len(corpus.parts), len(corpus) // FEWEST_ROWS))
    grown = corpus.cluster.map(partial(_grow, model, start), corpus.shuffled(n_parts))
    boxes = corpus.cluster.reduce(partial(_merge, model), grown)
    if len(boxes) == _most_boxes(start):
        notice(f"Only the {len(boxes):,} boxes with most rows are kept. A larger theta gives fewer.")
    model._take_over(boxes)
    model._calibration = model._calibrate(
        _place(start.space, data.matrix, labels.values), np.append(0.0, corpus.counts)
    )


def _grow(model: Any, start: BoxSet, part: Part) -> BoxSet:
    return model._grow(start, _place(start.space, part.matrix, part.y), model.theta_)[0][0].boxes


def _merge(model: Any, one: BoxSet, other: BoxSet) -> BoxSet:
    """The learner takes the other's boxes as intervals. Boxes with categories, which it cannot, just join."""
    merged = one.joined([other]) if one.mixed else model._grow(one, as_samples(other), model.theta_)[0][0].boxes
    if len(merged) <= _most_boxes(one):
        return merged
    return merged[
        np.sort(np.lexsort((np.random.default_rng(0).random(len(merged)), -merged.counts))[: _most_boxes(one)])
    ]


def _most_boxes(kind: BoxSet) -> int:
    return MOST_BOX_CELLS // (len(kind.slopes) + (int(kind.space.starts[-1]) if kind.mixed else 0) + 4)


def _fit_members(model: Any, corpus: Corpus) -> None:
    """Each member draws its rows from one shuffled partition, and leaves some of those out of its bag."""
    model._check_parameters()
    data, labels = corpus.sample(sampling_rates(corpus.counts, SAMPLE_ROWS, FEWEST_OF_A_CLASS))
    with _whole_range(model, corpus):
        start, samples = model._set_out(data, labels, None, None, None)
    (trainer, draw_features), seeds = model._plan(start, samples), model._seeds()
    progress_listener.get()(0.3)
    parts = corpus.shuffled(_parts_needed(corpus))[: len(seeds)]
    jobs = [(at, seeds[at :: len(parts)]) for at in range(len(parts))]
    jobs = [
        (at, own[first : first + MEMBERS_A_TASK]) for at, own in jobs for first in range(0, len(own), MEMBERS_A_TASK)
    ]
    draw = partial(draw_member, way=model._way_to_draw(), draw_features=draw_features)
    train = partial(_train, trainer, draw, model._count_rows(len(corpus)), model.usual_share if len(parts) > 1 else 1)
    results = corpus.cluster.compute(corpus.cluster.map(train, [parts[at] for at, _ in jobs], [own for _, own in jobs]))

    tested = {at: rows for (at, _), (_, rows) in zip(jobs, results, strict=True)}
    starts = np.cumsum([0, *(len(rows.labels) for rows in tested.values())])
    trained = [
        own._replace(tested=own.tested + starts[at], learned=own.learned + starts[at])
        for (at, _), (members, _) in zip(jobs, results, strict=True)
        for own in members
    ]
    model._gather(start, trained, Samples(*map(np.concatenate, zip(*tested.values(), strict=True))))
    model.estimators_samples_, model.rules_ = [], None  # Their positions are those of a partition, which is gone.
    model._calibration = model._calibrate(samples, np.append(0.0, corpus.counts))


def _train(
    trainer: Trainer, draw: Any, count: int, most: float, part: Part, seeds: list[int]
) -> tuple[list[Trained], Samples]:
    samples = _place(trainer.start.space, part.matrix, part.y)
    tested, count = rows_to_test(samples), min(count, int(np.ceil(most * len(samples.labels))))
    members = [trainer.train(draw(samples.labels, count, seed=seed), samples, tested, True) for seed in seeds]
    return [own._replace(draw=own.draw._replace(rows=own.draw.rows[:0].copy())) for own in members], samples.take(
        tested
    )


def _parts_needed(corpus: Corpus) -> int:
    return len(corpus) * (len(corpus.encoder.columns) + 2) // MOST_CELLS + 1


def _place(space: Space, matrix: Any, y: Any) -> Samples:
    return place(space, Encoded(space.encoder, matrix))._replace(labels=y + 1, weights=np.ones(len(y)))


@contextmanager
def _whole_range(model: Any, corpus: Corpus) -> Iterator[None]:
    """Let a fit to the sample scale by the range of all rows."""
    given, (lowest, highest) = model.feature_range, corpus.extremes[:, :-1]
    if model._range is None and (highest > lowest).any():
        model.feature_range = lowest, highest
    try:
        yield
    finally:
        model.feature_range = given
