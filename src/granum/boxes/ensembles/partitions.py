"""An ensemble of a table that is spread over workers."""

from functools import partial
from typing import Any

import numpy as np

from granum.boxes.ensembles.members import Trained, Trainer, rows_to_test
from granum.boxes.partitions import draw_sample, parts_needed, transform_part, whole_range
from granum.models.partitions import Corpus, Part
from granum.runtime import progress_listener, row_blocks

MEMBERS_A_TASK = 5


def fit_members(model: Any, corpus: Corpus) -> None:
    """Fit an ensemble.

    Each member draws its rows from one shuffled partition, and all are tested on the same few rows.
    """
    sample, fair = draw_sample(corpus)
    start, samples = model.read_samples(*corpus.as_training(sample), default_range=whole_range(corpus))
    trainer, draw, seeds = model.plan(start, samples, len(corpus))
    tested = fair[rows_to_test(samples.take(fair))]
    progress_listener.get()(0.3)
    parts = corpus.shuffled(parts_needed(corpus))[: len(seeds)]
    jobs = [(part, seeds[at :: len(parts)]) for at, part in enumerate(parts)]
    jobs = [(part, some[rows]) for part, some in jobs for rows in row_blocks(len(some), MEMBERS_A_TASK)]
    train = partial(_train, trainer, draw, corpus.group_name is not None, sample.take(tested))
    results = corpus.cluster.compute(corpus.cluster.map(train, *zip(*jobs, strict=True)))
    trained = [member for result in results for member in result]
    model.gather(start, trained, samples.take(tested), np.append(0.0, corpus.counts))
    model.estimators_samples_ = []  # Their positions are those of a partition, which is gone.


def _train(trainer: Trainer, draw: Any, grouped: bool, tested: Part, part: Part, seeds: list[int]) -> list[Trained]:
    """Return the members of these seeds, trained on a partition.

    Tested rows that it lacks come last, where none is drawn.
    """
    n_rows, places = len(part.y), np.searchsorted(part.keys, tested.keys).clip(max=len(part.y) - 1)
    places = np.where(part.keys[places] == tested.keys, places, n_rows + np.arange(len(places)))
    samples = transform_part(trainer.start.space, Part.join([part, tested]), grouped)
    members = [trainer.train(draw(samples.take(slice(n_rows)), seed), samples, places, True) for seed in seeds]
    return [member._replace(draw=member.draw._replace(rows=member.draw.rows[:0].copy())) for member in members]
