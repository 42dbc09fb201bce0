"""The published networks that learn from a few labels."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.neighbors import KDTree

from granum.boxes.engine import Engine
from granum.boxes.kernels.contraction import TEN_RULE
from granum.boxes.kernels.expansion_hooks import AdoptLabels
from granum.boxes.kernels.linking import find_agreed_labels
from granum.boxes.kernels.store import Samples
from granum.boxes.kernels.variant import Variant
from granum.boxes.model import Codes
from granum.boxes.overlapping import Compensating
from granum.boxes.theta import limits_mean
from granum.clusters.few_labels import FewLabelsClassifier
from granum.messages import check_number
from granum.models.boxes import BoxSet
from granum.runtime import progress_listener
from granum.tables.duplicates import find_duplicates

BETA, PHI = 0.99, 0.99
MIN_BETA = 1e-3  # Rows outside the given range can be further off than any positive β allows.
QUERIED_ROWS, QUERIED_CELLS = 1000, 2**28


@dataclass(repr=False, eq=False, kw_only=True)
class FewLabelsNetwork(FewLabelsClassifier):
    size_limit: str = "mean"

    measure: ClassVar[str] = "summed"
    tie_rule = "centre"

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Learn the rows of `X`, in order. Missing values in `y`, or else -1, mark the rows without a label."""
        return self._fit(X, y, None, None, None)


@dataclass(repr=False, eq=False, kw_only=True)
class SSFMM(FewLabelsNetwork):
    """The semi-supervised min-max network of Vu Dinh Minh (2019). Its details are reconstructed.

    Labelled rows make the first boxes. An unlabelled row joins a box in which it has a membership of β, or starts one
    with the label of a centre that close, or waits. β falls whenever a pass places no row. See also `granum.clusters`.

    Parameters
    ----------
    theta : float or "auto"
        "auto" is the median over the rows of the mean absolute difference to the third nearest neighbour.
    beta, phi : float
        The first β, and the factor by which it falls. Keep that near 1.
    size_limit : {"mean", "each"}
    unlabelled : label or "auto"
        As for `BoxSpreading`.

    Attributes
    ----------
    transduction_ : ndarray
        The class that each training row was given.

    Examples
    --------
    >>> SSFMM(theta=0.1).fit([[0], [2], [4], [6], [10], [11]], [0, -1, -1, -1, -1, 1]).transduction_.tolist()
    [0, 0, 0, 0, 1, 1]
    """

    beta: float = BETA
    phi: float = PHI

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number(self.beta, "beta", Real, min_val=0, max_val=1)
        check_number(self.phi, "phi", Real, min_val=0, max_val=0.9999)

    def train(self, start: BoxSet, samples: Samples) -> None:
        theta = third_neighbour_distance(samples, self._generator()) if self.theta == "auto" else float(self.theta)
        thetas = theta, theta
        engine, codes, self.n_passes_ = adopt_labels(start, samples, thetas, self.size_limit, self.beta, self.phi)
        self.engines_, self.theta_, self.transduction_ = [engine], theta, start.name_codes(codes)


@dataclass(repr=False, eq=False)
class ReflexFMN(Compensating, FewLabelsNetwork):
    """The reflex min-max network of Nandedkar and Biswas, reconstructed. It is not the refined one, `RFMNN`.

    Boxes grow as in GFMM, but are never contracted. An unlabelled box then takes the label of the labelled boxes that
    it meets, if they agree, until none changes. Overlaps of classes are settled as in `FMCN`.

    Parameters
    ----------
    size_limit : {"mean", "each"}
    unlabelled : label or "auto"
        As for `BoxSpreading`.

    Attributes
    ----------
    transduction_ : ndarray
        Each training row's given or predicted class.

    Examples
    --------
    >>> ReflexFMN(theta=0.3).fit([[0], [1], [5], [10]], ["a", None, None, "b"]).boxes_.labels.tolist()
    ['a', nan, 'b']
    """

    def train(self, start: BoxSet, samples: Samples) -> None:
        super().train(start, samples)
        decided = self.classify(self.engines_, samples)
        self.transduction_ = start.name_codes(np.where(samples.labels, samples.labels, decided))

    def grow(self, start: BoxSet, samples: Samples, theta: float) -> tuple[list[Engine], int]:
        engine, variant = Engine(start), Variant(newest_first=False, summed_size=limits_mean(self.size_limit))
        engine.learn(variant, samples, theta)
        while True:
            codes = np.empty(len(engine.boxes), np.int64)
            find_agreed_labels(engine.store, codes)
            if (codes == engine.boxes.codes).all():
                return [engine], 1
            engine = Engine(replace(engine.boxes, codes=codes))


def adopt_labels(
    start: BoxSet, samples: Samples, thetas: tuple[float, float], size_limit: str, beta: float, phi: float
) -> tuple[Engine, Codes, int]:
    """Run SS-FMM with a θ for the labelled rows and one for the others.

    Return its engine, every row's label, and the number of passes.
    """
    engine, codes, mean = Engine(start), samples.labels.copy(), limits_mean(size_limit)
    variant = Variant(newest_first=False, summed_size=mean, repair=TEN_RULE, containing_grows=True, epsilon=0.0)
    engine.learn(variant._replace(expansion_hook=AdoptLabels(0.0)), samples.take(codes > 0), thetas[0])
    rows, n_passes = np.flatnonzero(codes == 0), 0
    while len(rows):
        waiting, n_passes, beta = samples.take(rows), n_passes + 1, float(beta) if beta > MIN_BETA else -np.inf
        adopting = variant._replace(least_membership=beta, expansion_hook=AdoptLabels(beta))
        engine.learn(adopting, waiting, thetas[1], False)
        codes[rows] = waiting.labels
        rows, beta = rows[waiting.labels == 0], beta if waiting.labels.any() else beta * phi
        progress_listener.get()(1 - len(rows) / len(codes))
    return engine, codes, max(n_passes, 1)


def third_neighbour_distance(samples: Samples, rng: np.random.Generator) -> float:
    """Return the median mean absolute difference, among different rows. On a large table it is that of a sample."""
    points = samples.corners[find_duplicates(samples.corners[:, 0])[0], 0]
    queried = rng.permutation(len(points))[: np.clip(QUERIED_CELLS // points.size, 30, QUERIED_ROWS)]
    distances = KDTree(points, metric="manhattan").query(points[queried], min(4, len(points)))[0]
    return float(np.median(distances[:, -1])) / points.shape[1]
