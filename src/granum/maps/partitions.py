"""Fuzzy c-means and the map. Each pass sums over the partitions where they lie."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from granum.maps.passes import UNWEIGHTED, LocalRows, Summand
from granum.models.conditions import Values
from granum.models.partitions import Corpus, Part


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


def _add_up(function: Summand, block_rows: int, part: Part) -> Values:
    return LocalRows(part.matrix, UNWEIGHTED).add_up(function, block_rows)
