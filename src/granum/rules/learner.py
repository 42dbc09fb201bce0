"""From encoded rows to finished rules: sample, teach, search, tune on every row, and round."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.models.rules import Rule
from granum.rules.draft import Score
from granum.rules.finishing import Finisher
from granum.rules.grid import Grid
from granum.rules.losses import Logistic, Loss, Softmax, Squares
from granum.rules.search import Search
from granum.rules.teacher import MOST_EXTRA, MOST_ROWS, Unlabelled, add_teacher_rows
from granum.rules.tuning import BLOCK_ROWS, Block, Objective
from granum.runtime import row_blocks, serial_blas
from granum.tables.encoder import Encoded

CHARGE = 0.3  # For a condition, times the logarithm of the rows.
SEARCH_ROWS, SPREADING_ROWS = 40_000, 10_000
FEWEST_OF_A_CLASS = 500  # In the search's sample, so that a rare class still earns its rules.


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
) -> tuple[list[float], list[Rule]]:
    """The base points and the rules for class codes `y` or, with no classes, for numbers.

    Of two classes, one-condition rules speak for the `favoured` one.
    """
    weights = weights / weights.mean()
    centre, scale = (0.0, 1.0) if n_classes else _centre_and_scale(y, weights)
    loss = _loss(y if n_classes else (y - centre) / scale, weights, n_classes)
    strata = np.asarray(y, np.intp) if n_classes else np.zeros(len(y), np.intp)
    rows = _draw_sample(strata, rng)
    sample = np.asfortranarray(data.matrix[rows])
    with serial_blas():
        if unlabelled is None or len(y) > MOST_ROWS:
            grid, more = Grid(sample, data.categorical, weights[rows]), None
        else:
            unlabelled, answers = _spread(data, strata, unlabelled, n_classes, rng, n_threads)
            pool = np.asfortranarray(np.vstack([sample, unlabelled]))
            grid = Grid(pool, data.categorical, np.append(weights, np.ones(len(unlabelled))))
            more = Unlabelled(grid.place(pool[len(y) :]), answers)
        block = add_teacher_rows(Block(grid.place(sample), loss.on(rows)), grid, rng, more)
        objective = Objective(grid, [block], signed=n_classes <= 2)
        search = Search(objective, budget, longest, CHARGE * np.log(len(rows) + 1), n_threads)
        scores, objective = search.run(), search.objective
        if len(rows) < len(y):
            objective = _on_all_rows(objective, scores, data.matrix, loss, n_threads)
            scores = objective.tune(_undo_sampling(scores, strata, rows), 8, len(y) * 2e-5).scores
        finisher = Finisher(objective, data, sample, weights, centre, scale)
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
    kept = np.flatnonzero(spreading.reached[nodes.of_rows])[: len(y) + MOST_EXTRA]
    answers = spreading.chances(len(y))[1][nodes.of_rows[kept], int(n_classes == 2) :]
    return unlabelled[kept[len(y) :] - len(y)], answers.T.astype(np.float32)


def _centre_and_scale(y: NDArray[Any], weights: NDArray[np.float64]) -> tuple[float, float]:
    centre = float(np.average(y, weights=weights))
    return centre, float(np.sqrt(np.average((y - centre) ** 2, weights=weights))) or 1.0


def _loss(y: NDArray[Any], weights: NDArray[np.float64], n_classes: int) -> Loss:
    kind = Squares if not n_classes else Logistic if n_classes <= 2 else Softmax
    targets = y == np.c_[:n_classes] if n_classes > 2 else y[None]
    return kind(targets.astype(np.float32), weights.astype(np.float32))


def _draw_sample(strata: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    if len(strata) <= SEARCH_ROWS:
        return np.arange(len(strata))
    counts = np.bincount(strata)
    wanted = np.maximum(counts * SEARCH_ROWS / len(strata), min(FEWEST_OF_A_CLASS, SEARCH_ROWS / len(counts)))
    return np.flatnonzero(rng.random(len(strata)) * counts[strata] < wanted[strata])


def _undo_sampling(scores: list[Score], strata: NDArray[np.intp], rows: NDArray[np.intp]) -> list[Score]:
    """Sampling classes at different rates shifts their base points, and nothing else."""
    shifts = np.log((np.bincount(strata) + 1) / (np.bincount(strata[rows]) + 1))
    shifts = shifts - shifts.mean() if len(scores) > 1 else shifts[-1:] - shifts[0]
    return [score._replace(base=score.base + shift) for score, shift in zip(scores, shifts, strict=True)]


def _on_all_rows(
    objective: Objective, scores: Sequence[Score], X: NDArray[np.float64], loss: Loss, n_threads: int
) -> Objective:
    """The objective over the whole table, of which it holds only the columns in use."""
    used = np.unique([term.column for score in scores for clause in score.clauses for term in clause.terms])
    used = used.astype(np.intp)
    blocks = [Block(objective.grid.place(X[rows], used), loss.on(rows)) for rows in row_blocks(len(X), BLOCK_ROWS)]
    rows_of_columns = np.searchsorted(used, np.arange(X.shape[1]))
    return replace(objective, blocks=blocks, rows_of_columns=rows_of_columns, n_threads=n_threads)
