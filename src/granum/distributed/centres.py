"""Fuzzy c-means and the map. Each pass sums over the partitions where they lie."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from granum.distributed.corpus import Corpus, Part
from granum.maps.base import CentreModel
from granum.maps.passes import UNWEIGHTED, LocalRows, Summand
from granum.models.conditions import Values
from granum.runtime import count_threads


@dataclass(frozen=True)
class SpreadRows:
    corpus: Corpus
    n_threads: int  # For a sample, in this process.

    def __len__(self) -> int:
        return len(self.corpus)

    def draw(self, count: int, rng: np.random.Generator) -> LocalRows:
        matrix = self.corpus.draw(np.array([count / len(self)])).matrix
        return LocalRows(matrix, UNWEIGHTED, self.n_threads).draw(len(matrix), rng)

    def add_up(self, function: Summand, block_rows: int) -> Values:
        cluster = self.corpus.cluster
        return cluster.reduce(np.add, cluster.map(partial(_add_up, function, block_rows), self.corpus.parts))


def fit_centres(model: CentreModel, corpus: Corpus) -> None:
    kept = replace(corpus, parts=corpus.cluster.keep(corpus.parts))
    model._fit_rows(corpus.encoder, SpreadRows(kept, count_threads(model.n_jobs)))


def _add_up(function: Summand, block_rows: int, part: Part) -> Values:
    return LocalRows(part.matrix, UNWEIGHTED).add_up(function, block_rows)
