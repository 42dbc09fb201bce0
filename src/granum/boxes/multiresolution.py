"""Boxes at several sizes, which vote."""

from collections.abc import Sequence, Sized
from copy import copy
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from granum.boxes.base import BoxClassifier, GeneralClassifier
from granum.boxes.engine import Engine
from granum.boxes.kernels.contraction import GFMM_RULE
from granum.boxes.kernels.incremental import absorb_nested
from granum.boxes.kernels.store import Samples
from granum.boxes.kernels.variant import Variant
from granum.boxes.model import Codes
from granum.boxes.scaling import as_samples
from granum.messages import InputError, check_number
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.runtime import count_threads, map_threads
from granum.tables.duplicates import stratified_folds

THREADED_ROWS = 2000


@dataclass(repr=False, eq=False, kw_only=True)
class MultiResolutionGFMM(GeneralClassifier):
    """MRHGRC (Khuat, Chen and Gabrys, 2021): small boxes from partitions of the rows, then ever coarser levels.

    The levels vote, and memberships are their means. `boxes_`, `explain` and `extract_rules` use the finest level.

    Parameters
    ----------
    thetas : list of float, optional
        The rising size limits of the levels. By default they are `theta`, twice that and three times that.
    partitions : int or list of lists of rows
        How many stratified parts the finest level is learned in, side by side; or the parts themselves.
    by_class : bool
        Whether a partition presents its rows class by class.
    sigma : float
        The least membership at which a box of a coarser level takes one of the level below.
    epsilon : float
        The gap that a contraction leaves.

    Attributes
    ----------
    levels_, partitions_ : list of BoxSet
    thetas_ : list of float

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = MultiResolutionGFMM(thetas=[0.1, 0.3]).fit(*load_iris(return_X_y=True)).add_levels([0.6])
    >>> len(model.levels_[0]) > len(model.levels_[1]) > len(model.levels_[2])
    True
    """

    thetas: Sequence[float] | None = None
    partitions: int | Sequence[Sequence[int]] = 4
    by_class: bool = False
    sigma: float = 0.5
    epsilon: float = 1e-5

    stored: ClassVar = {key: value for key, value in BoxClassifier.stored.items() if key != "boxes"} | {
        "levels": ("levels_", list),
        "partitions": ("partitions_", list),
        "thetas": ("thetas_", list),
    }
    tie_rule = "centroid"

    @property
    def levels_(self) -> list[BoxSet]:
        return [engine.boxes for engine in self.engines_]

    @levels_.setter
    def levels_(self, levels: list[BoxSet]) -> None:
        if len({(level.check().corners.shape[2], len(level.target.labels), level.mixed) for level in levels}) != 1:
            raise InputError("the levels do not match")
        self.engines_ = [Engine(level) for level in levels]

    def add_levels(self, thetas: Sequence[float]) -> Self:
        """Add coarser levels, which needs no rows."""
        self.thetas_: list[float]
        rising = _check_rising([*self.thetas_, *thetas])
        self.engines_ = self._coarsen(self.engines_, rising[len(self.thetas_) :])
        self.thetas_, self.rules_ = rising, None
        return self

    def level(self, position: int) -> Self:
        """Return a model of one level alone, to predict, explain, prune or extract rules with."""
        return self._only(self.levels_[position], self.thetas_[position])

    def partition(self, position: int) -> Self:
        """Return a model of one partition's boxes alone."""
        return self._only(self.partitions_[position], self.theta_)

    def prune(self, X: Any, y: Any, threshold: float = 0.5, **options: Any) -> Self:
        """Prune the finest level as `OnlineGFMM.prune` does, and make the others anew from it."""
        super().prune(X, y, threshold, **options)
        self.engines_ = self._coarsen(self.engines_, self.thetas_[1:])
        return self

    def _only(self, boxes: BoxSet, theta: float) -> Self:
        alone = copy(self)
        alone.boxes_, alone.theta_, alone.thetas_, alone.rules_ = boxes, theta, [theta], None
        return alone

    def take_over(self, boxes: BoxSet) -> None:
        self.partitions_: list[BoxSet] = []
        self.engines_ = self._coarsen([Engine(boxes)], self.thetas_[1:])

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number(self.sigma, "sigma", Real, min_val=0, max_val=1)
        check_number(self.epsilon, "epsilon", Real, min_val=0, max_val=0.1)

    def train(self, start: BoxSet, samples: Samples) -> None:
        if self.thetas is None:
            self.theta_ = self.choose_theta(start, samples)
        thetas = [self.theta_ * times for times in (1, 2, 3)] if self.thetas is None else self.thetas
        self.thetas_, parts = _check_rising(thetas), self._split(samples, self.partitions)
        self.theta_, self.n_passes_ = self.thetas_[0], 1
        self.partitions_, self.engines_ = self._build(start, samples, self.thetas_, parts)

    def grow(self, start: BoxSet, samples: Samples, theta: float) -> tuple[list[Engine], int]:
        parts = self._split(samples, len(self.partitions) if isinstance(self.partitions, Sized) else self.partitions)
        return self._build(start, samples, [theta, 2 * theta, 3 * theta], parts)[1], 1

    def _split(self, samples: Samples, partitions: Any) -> list[Codes]:
        n_rows = len(samples.labels)
        if not np.iterable(partitions):
            check_number(partitions, "partitions", Integral, min_val=1)
            classes = samples.labels.astype(np.int16)  # NumPy sorts these in linear time.
            partitions = stratified_folds(self._generator().permutation(n_rows), classes, partitions)
        parts = [np.sort(np.asarray(part, np.int64)) for part in partitions if len(part)]
        if not parts or not all(part[0] >= 0 and part[-1] < n_rows for part in parts):
            raise InputError(f"partitions must list rows from 0 to {n_rows - 1}.")
        keys = samples.labels.astype(np.uint16) - np.uint16(1)  # The unlabelled come last.
        return [part[np.argsort(keys[part], kind="stable")] for part in parts] if self.by_class else parts

    def _build(
        self, start: BoxSet, samples: Samples, thetas: list[float], parts: list[Codes]
    ) -> tuple[list[BoxSet], list[Engine]]:
        def learn(rows: Codes) -> BoxSet:
            engine = Engine(start[:0])
            engine.learn(Variant(), samples.take(rows), thetas[0])
            return engine.boxes

        learned = map_threads(learn, parts, count_threads(self.n_jobs) if len(samples.labels) > THREADED_ROWS else 1)
        finest = Engine(start.joined(learned))
        absorb_nested(finest.store, as_samples(finest.boxes))
        finest.close_ranks()
        return learned, self._coarsen([finest], thetas[1:])

    def _coarsen(self, engines: list[Engine], thetas: Sequence[float]) -> list[Engine]:
        sigma, epsilon = float(self.sigma), float(self.epsilon)
        variant = Variant(least_membership=sigma, veto=True, repair=GFMM_RULE, repair_new=True, epsilon=epsilon)
        for theta in thetas:
            finer = engines[-1].boxes
            engines = [*engines, Engine(finer[:0])]
            engines[-1].learn(variant, as_samples(finer), theta)
        return engines

    def classify(self, engines: list[Engine], samples: Samples) -> Codes:
        rows, with_unlabelled = np.arange(len(samples.corners)), self._lets_unlabelled_win(engines)
        votes = np.zeros((len(rows), len(engines[0].kind.target.labels) + 1), np.int16)
        for position, engine in enumerate(engines):
            if 2 * position > len(engines):  # A row with a majority already needs no more votes.
                rows = rows[2 * votes[rows].max(axis=1) <= len(engines)]
            if len(rows):
                asked = samples if len(rows) == len(votes) else samples.take(rows)
                votes[rows, engine.decide(asked, with_unlabelled, self.n_jobs)] += 1
        return votes.argmax(axis=1)

    def class_memberships(self, samples: Samples, left_out: bool = False) -> Values:
        return np.mean([engine.class_bests(samples, self.n_jobs, left_out)[0] for engine in self.engines_], axis=0)


def _check_rising(thetas: Sequence[float]) -> list[float]:
    rising = [float(theta) for theta in thetas]
    if not rising or rising != sorted(rising) or not rising[0] >= 0:
        raise InputError(f"The levels' thetas must rise from 0 or more, unlike {rising}.")
    return rising
