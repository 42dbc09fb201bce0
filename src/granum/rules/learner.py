"""From encoded rows to finished rules: sample, teach, search, tune on every row, and round."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.base import centre_and_scale
from granum.models.rules import Rule
from granum.rules.distillation import MAX_EXTRA, MAX_ROWS, Unlabelled, add_teacher_rows
from granum.rules.draft import Score
from granum.rules.finishing import Finisher
from granum.rules.grid import Grid
from granum.rules.losses import Logistic, Loss, Softmax, Squares
from granum.rules.optimizer import BLOCK_ROWS, Block, Objective
from granum.rules.search import Search
from granum.runtime import row_blocks, serial_blas
from granum.tables.encoder import Encoded

CHARGE = 0.3  # For a condition, times the logarithm of the rows.
WIDE, WIDE_CHARGE = 60, 2  # Among more columns, the best of the useless ones looks ever better by luck.
SEARCH_ROWS, SPREADING_ROWS = 40_000, 10_000
MIN_OF_A_CLASS = 500  # In the search's sample, so that a rare class still earns its rules.


class WholeTable(NamedTuple):
    """A table that lies elsewhere, and of which the learner is given a sample."""

    counts: NDArray[np.int64]  # Of each class or, for a number, of all rows.
    weights: NDArray[np.float64]  # Of each class.
    spread: Callable[[Objective, Any], Objective]  # Moves an objective there, given how to make a part's blocks.

    def weigh_sample(self, y: NDArray[Any]) -> NDArray[np.float64]:
        """Return weights with which a sample that has extra rows of rare classes stands for the whole table."""
        if len(self.counts) == 1:
            return np.ones(len(y))
        return (self.weights * self.counts)[y] / np.bincount(y)[y]


def learn_rules(
    data: Encoded,
    y: NDArray[np.intp] | NDArray[np.float64],
    weights: NDArray[np.float64],
    n_classes: int,
    budget: int,
    longest: int,
    favoured: int,
    rng: np.random.Generator,
    n_threads: int,
    unlabelled: NDArray[np.float64] | None,
    whole: WholeTable | None,
) -> tuple[list[float], list[Rule]]:
    """The base points and the rules for class codes `y` or, with no classes, for numbers.

    Of two classes, one-condition rules speak for the `favoured` one.
    """
    weights = weights / weights.mean()
    centre, scale = (0.0, 1.0) if n_classes else centre_and_scale(y, weights)
    make_loss = partial(_loss, n_classes, centre, scale)
    loss = make_loss(y, weights)
    strata = np.asarray(y, np.intp) if n_classes else np.zeros(len(y), np.intp)
    rows = _draw_sample(strata, rng)
    sample = np.asfortranarray(data.matrix[rows])
    with serial_blas():
        if unlabelled is None or len(y) > MAX_ROWS:
            grid, more = Grid(sample, data.categorical, weights[rows]), None
        else:
            unlabelled, answers = _spread(data, strata, unlabelled, n_classes, rng, n_threads)
            pool = np.asfortranarray(np.vstack([sample, unlabelled]))
            grid = Grid(pool, data.categorical, np.append(weights, np.ones(len(unlabelled))))
            more = Unlabelled(grid.transform(pool[len(y) :]), answers)
        block = add_teacher_rows(Block(grid.transform(sample), loss.on(rows)), grid, rng, more)
        objective = Objective(grid, [block], signed=n_classes <= 2)
        charge = CHARGE * np.log(len(rows) + 1) + WIDE_CHARGE * np.log(max(len(data.encoder.used) / WIDE, 1))
        search = Search(objective, budget, longest, charge, n_threads)
        scores, objective = search.run(), search.objective
        if whole or len(rows) < len(y):
            terms = [term for score in scores for clause in score.clauses for term in clause.terms]
            used = np.unique([term.column for term in terms]).astype(np.intp)
            blocks, places = (
                _in_blocks(grid, used, data.matrix, loss),
                np.searchsorted(used, np.arange(sample.shape[1])),
            )
            objective = replace(objective, blocks=blocks, rows_of_columns=places, n_threads=n_threads)
            counts = whole.counts if whole else np.bincount(strata, minlength=n_classes)
            if whole:
                objective = whole.spread(objective, partial(_blocks_of_part, grid, used, make_loss, whole.weights))
            scores = objective.tune(_undo_sampling(scores, counts, strata[rows]), 8, counts.sum() * 2e-5).scores
        finisher = Finisher(objective, data, sample, whole.weigh_sample(y) if whole else weights, centre, scale)
        return finisher.finish(scores, n_classes, favoured)


def _spread(
    data: Encoded,
    y: NDArray[Any],
    unlabelled: NDArray[np.float64],
    n_classes: int,
    rng: np.random.Generator,
    n_threads: int,
) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """Some unlabelled rows that a label reaches, and the answers that go with them to the teacher."""
    from granum.clusters.nodes import make_nodes
    from granum.clusters.relevance import spread_over

    unlabelled = unlabelled[rng.permutation(len(unlabelled))[:SPREADING_ROWS]]
    nodes = make_nodes(Encoded(data.encoder, np.vstack([data.matrix, unlabelled])))
    spreading = spread_over(nodes, np.append(y, np.full(len(unlabelled), -1)), n_classes, n_threads)[0]
    kept = np.flatnonzero(spreading.reached[nodes.of_rows])[: len(y) + MAX_EXTRA]
    answers = spreading.chances(len(y))[1][nodes.of_rows[kept], int(n_classes == 2) :]
    return unlabelled[kept[len(y) :] - len(y)], answers.T.astype(np.float32)


def _loss(n_classes: int, centre: float, scale: float, y: NDArray[Any], weights: NDArray[np.float64]) -> Loss:
    kind = Squares if not n_classes else Logistic if n_classes <= 2 else Softmax
    targets = y == np.c_[:n_classes] if n_classes > 2 else (y[None] - centre) / scale
    return kind(targets.astype(np.float32), weights.astype(np.float32))


def sampling_rates(counts: NDArray[Any], n_rows: int, fewest: int) -> NDArray[np.float64]:
    """For each class, the share to draw for a sample of about so many rows, in which a rare class has its fewest."""
    wanted = np.maximum(counts * n_rows / counts.sum(), min(fewest, n_rows / len(counts)))
    return np.minimum(wanted / np.maximum(counts, 1), 1)


def _draw_sample(strata: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    if len(strata) <= SEARCH_ROWS:
        return np.arange(len(strata))
    rates = sampling_rates(np.bincount(strata), SEARCH_ROWS, MIN_OF_A_CLASS)
    return np.flatnonzero(rng.random(len(strata)) < rates[strata])


def _undo_sampling(scores: list[Score], counts: NDArray[Any], sampled: NDArray[np.intp]) -> list[Score]:
    """Sampling classes at different rates shifts their base points, and nothing else."""
    shifts = np.log((counts + 1) / (np.bincount(sampled, minlength=len(counts)) + 1))
    shifts = shifts - shifts.mean() if len(scores) > 1 else shifts[-1:] - shifts[0]
    return [score._replace(base=score.base + shift) for score, shift in zip(scores, shifts, strict=True)]


def _in_blocks(grid: Grid, used: NDArray[np.intp], X: NDArray[np.float64], loss: Loss) -> list[Block]:
    """They hold only the columns in use."""
    return [Block(grid.transform(X[rows], used), loss.on(rows)) for rows in row_blocks(len(X), BLOCK_ROWS)]


def _blocks_of_part(
    grid: Grid, used: NDArray[np.intp], make_loss: Any, class_weights: NDArray[np.float64], X: Any, y: Any
) -> list[Block]:
    return _in_blocks(grid, used, X, make_loss(y, class_weights[y] if len(class_weights) > 1 else np.ones(len(y))))
