"""A table that is spread over workers, as `FittedModel.fit_partitions` takes it. Nothing here needs Dask."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.models.conditions import Values
from granum.tables.encoder import Encoded, Encoder
from granum.tables.targets import Labels, Target


class Part(NamedTuple):
    """These are encoded rows that have a target, each with a random key from 0 to 1."""

    matrix: Values
    y: NDArray[Any]
    keys: Values
    groups: Values  # Such keys too, which the rows of a group share. Without groups they are the `keys`.

    def take(self, rows: Any) -> "Part":
        return Part(*(field[rows] for field in self))

    @property
    def numbered(self) -> NDArray[np.intp]:
        """These are the groups as `Encoded` has them."""
        return np.unique(self.groups, return_inverse=True)[1]

    @classmethod
    def join(cls, parts: "list[Part]") -> "Part":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Corpus:
    """`parts` are tasks that each give a `Part`. `counts` are the classes' rows, or for a number all rows."""

    cluster: Any  # A `granum.distributed.cluster.Cluster`, which runs the tasks.
    parts: list[Any]
    encoder: Encoder
    target: Target
    counts: NDArray[np.int64]
    extremes: Values  # (2, columns and then the target)
    n_unlabelled: int
    group_name: str | None = None

    def __len__(self) -> int:
        return int(self.counts.sum())

    def sample(self, rates: Values) -> tuple[Encoded, Labels]:
        """Return the rows of `draw` as an estimator's `X` and `y`."""
        return self.as_training(self.draw(rates))

    def as_training(self, part: Part) -> tuple[Encoded, Labels]:
        """Return a part's rows as an estimator's `X` and `y`."""
        return Encoded(self.encoder, part.matrix, part.numbered if self.group_name else None), Labels(
            self.target, part.y
        )

    def draw(self, rates: Values) -> Part:
        """Return rows in random order, each drawn at its class's rate."""
        whole = Part.join(self.cluster.compute(self.cluster.map(partial(_draw, rates), self.parts)))
        # Rows of a class that is drawn less often have smaller keys, and must not come first for that.
        return whole.take(np.argsort(whole.keys / _rates_of(rates, whole), kind="stable"))

    def shuffled(self, n_parts: int) -> list[Any]:
        """Return tasks for this many parts, among which the rows are dealt out at random."""
        return self.cluster.shuffle(self.parts, len(self.encoder.columns), n_parts)


def _rates_of(rates: Values, part: Part) -> Any:
    return rates[part.y] if len(rates) > 1 else rates[0]


def _draw(rates: Values, part: Part) -> Part:
    return part.take(part.keys < _rates_of(rates, part))
