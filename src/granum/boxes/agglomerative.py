"""Learning by merging boxes."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from granum.boxes.engine import Engine
from granum.boxes.incremental import Counting
from granum.boxes.kernels import agglomerative
from granum.boxes.kernels.agglomerative import Merging, Tournament
from granum.boxes.kernels.shapes import SIMILARITIES
from granum.boxes.kernels.store import GONE, NOBODY, Samples
from granum.messages import check_choice, check_number
from granum.models.boxes import BoxSet
from granum.runtime import Pace, progress_listener

FIRST_RUN = 32  # Boxes.


@dataclass(repr=False, eq=False, kw_only=True)
class AgglomerativeGFMM(Counting):
    """Gabrys's agglomerative learners (2002): every row starts as a box, and similar boxes merge.

    Two boxes merge if their hull stays within θ and meets no rival. `partial_fit` adds its rows to the boxes so far.

    Parameters
    ----------
    method : {"sweep", "matrix"}
        AGGLO-2, in which each box in turn takes its most similar partner; or AGGLO-SM, which always merges the most
        similar pair of all, and so hardly depends on the order of the rows. Neither stores a matrix.
    similarity : {"middle-max", "middle-min", "shortest", "longest"}
    sigma : float
        The least similarity at which boxes merge.
    tie_rule : {"cardinality", "manhattan"}

    Examples
    --------
    >>> AgglomerativeGFMM(theta=0.3, method="matrix").fit([[0], [2], [3], [10]], [0, 0, 0, 1]).boxes_.counts.tolist()
    [3.0, 1.0]
    """

    method: str = "sweep"
    similarity: str = "middle-max"
    sigma: float = 0.5

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number(self.sigma, "sigma", Real, min_val=0, max_val=1)
        check_choice(self.method, "method", ("sweep", "matrix"))
        check_choice(self.similarity, "similarity", SIMILARITIES)

    def grow(self, start: BoxSet, samples: Samples, theta: float) -> tuple[list[Engine], int]:
        corners, cores = samples.corners[:, [0, -1]], np.zeros((len(samples.labels), 2, 0))
        points = replace(start, corners=corners, codes=samples.labels, counts=samples.weights, cores=cores)
        boxes = start.joined([points])
        merging = Merging(SIMILARITIES.index(self.similarity), float(self.sigma), np.zeros(len(boxes), np.int64))
        merge = _sweep if self.method == "sweep" else _merge_best_pairs
        engine, n_passes = merge(Engine(boxes), merging, theta)
        return [engine], n_passes

    def _continue(self, engine: Engine, samples: Samples) -> None:
        self.engines_, self.n_passes_ = self.grow(engine.boxes, samples, self.theta_)


def _sweep(engine: Engine, merging: Merging, theta: float) -> tuple[Engine, int]:
    n_sweeps, n_merges = 0, 1
    while n_merges:
        store, n_merges = engine.prepare(theta, 0, None), 0  # Built anew, so that its blocks are full and tight again.
        for boxes in Pace(FIRST_RUN).blocks(len(store.labels)):
            n_merges += agglomerative.sweep(store, merging, boxes.start, boxes.stop)
            progress_listener.get()(1 - 0.3**n_sweeps * (1 - 0.7 * boxes.stop / len(store.labels)))
        merging = merging._replace(marks=merging.marks[store.labels != GONE])
        n_sweeps += 1
    return engine, n_sweeps


def _merge_best_pairs(engine: Engine, merging: Merging, theta: float) -> tuple[Engine, int]:
    store = engine.prepare(theta, 0, None)
    n_boxes = len(store.labels)
    looked, changed, pending = np.zeros((3, n_boxes), np.int64)
    winners = np.tile(np.arange(n_boxes), 2)  # Every box enters below, which puts the inner nodes right.
    partners, similarities, clock = np.full(n_boxes, NOBODY), np.full(n_boxes, -1.0), np.zeros(1, np.int64)
    tournament = Tournament(partners, similarities, looked, changed, winners, pending, clock)
    for boxes in Pace(FIRST_RUN).blocks(n_boxes):
        agglomerative.enrol(store, merging, tournament, boxes.start, boxes.stop)
        progress_listener.get()(0.3 * boxes.stop / n_boxes)
    pace = Pace(FIRST_RUN)
    while agglomerative.merge_best(store, merging, tournament, pace.next()):
        progress_listener.get()(0.3 + 0.7 * tournament.clock[0] / n_boxes)
    engine.close_ranks()
    return engine, 1
