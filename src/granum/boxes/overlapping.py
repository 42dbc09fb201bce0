"""The two learners that keep their overlaps, and settle them when they predict."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from granum.boxes.base import BoxClassifier
from granum.boxes.engine import Engine
from granum.boxes.incremental import Incremental
from granum.boxes.kernels.compensation import compensate
from granum.boxes.kernels.store import Samples
from granum.boxes.kernels.variant import Variant
from granum.boxes.model import Codes
from granum.boxes.theta import limits_mean
from granum.models.conditions import Values


@dataclass(repr=False, eq=False, kw_only=True)
class Overlapping(Incremental):
    size_limit: str = "mean"

    def _variant(self) -> Variant:
        return Variant(newest_first=False, summed_size=limits_mean(self.size_limit))


class Compensating(BoxClassifier):
    """This learner settles the overlaps of classes with FMCN's compensatory neurons."""

    def class_memberships(self, samples: Samples, left_out: bool = False) -> Values:
        memberships = super().class_memberships(samples, left_out)
        return memberships if left_out else self._compensated(self.engines_[0], samples, memberships)

    def classify(self, engines: list[Engine], samples: Samples) -> Codes:
        memberships = engines[0].class_bests(samples, self.n_jobs)[0]
        scores, winners = self._compensated(engines[0], samples, memberships), super().classify(engines, samples)
        if not self._lets_unlabelled_win(engines):
            scores[:, 0] = -np.inf
        overruled = scores[np.arange(len(winners)), winners] < scores.max(axis=1)
        return np.where(overruled, scores.argmax(axis=1), winners)

    def _compensated(self, engine: Engine, samples: Samples, memberships: Values) -> Values:
        contested = np.flatnonzero((memberships == 1).sum(axis=1) > 1)
        corners, lost = samples.corners[contested], np.zeros((len(contested), memberships.shape[1]))
        engine.share_out(lambda store, rows: compensate(store, corners[rows], lost[rows]), len(lost), self.n_jobs)
        memberships[contested] += lost
        return memberships


@dataclass(repr=False, eq=False)
class FMCN(Compensating, Overlapping):
    """The min-max network with compensatory neurons (Nandedkar and Biswas, 2007), reconstructed.

    Boxes are never contracted. Inside boxes of two classes, each class loses membership: all of it if its box contains
    the other, and otherwise more the nearer the row is to its box's centre. Missing values are filled with the training
    mean.

    Parameters
    ----------
    size_limit : {"mean", "each"}
        Whether θ limits the mean of a box's sides, or each.

    Examples
    --------
    >>> FMCN(theta=1).fit([[0], [10], [4], [6]], ["out", "out", "in", "in"]).membership([[5]]).tolist()
    [[1.0, 0.0]]
    """


@dataclass(repr=False, eq=False)
class DCFMN(Overlapping):
    """The data-core min-max network (Zhang, Liu, Ma and Wang, 2011), reconstructed.

    Boxes are never contracted, and keep the centroid of their rows. Membership falls more slowly on the side towards
    which that leans, and a row inside several boxes goes to the nearest centroid. `gamma` multiplies the gaps, so it
    stands for the paper's λ to the power -1/2. Missing values are filled with the training mean.

    Parameters
    ----------
    size_limit : {"mean", "each"}

    Examples
    --------
    >>> DCFMN(theta=1).fit([[0], [1], [8], [6], [10]], ["a", "a", "a", "b", "b"]).predict([[7]]).tolist()
    ['b']
    """

    measure: ClassVar[str] = "data core"
    tie_rule = "core"
