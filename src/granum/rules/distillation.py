"""Extra rows near the real ones, labelled by a smoother model, which steady a fit on a small or noisy table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from granum.rules.binning import BinMapper
from granum.rules.forest import N_FOLDS, ask_trees
from granum.rules.grouping import draw_folds
from granum.rules.losses import Floats, Loss
from granum.rules.optimizer import Block
from granum.runtime import kernel

MIN_ROWS, MAX_ROWS = 12, 5000  # With fewer there is nothing to teach, and with more the rows speak for themselves.
MAX_EXTRA, MAX_TRUSTED_COLUMNS = 2000, 100
WEIGHT_PER_ROW, WEIGHT_PER_UNLABELLED, MAX_WEIGHT = 4, 0.5, 1800  # Of all extra rows together, in real rows.
N_NEIGHBOURS = 20
RIDGE = 5.0
BENDS, BEND_SCALE = (-0.7, 0, 0.7), 0.3  # Where the linear model may bend, in deviations; and how freely.
EFFORT_CELLS, MAX_EFFORT = 5000, 4
MAX_INDICATORS = 24  # Per column; rarer categories look alike to the teacher.
DEFAULT_SHARES = {2: (0.6, 0.4), 3: (0.4, 0.25, 0.35)}  # Trees, line and spreading, to begin with,
SHARE_PRIOR = 5  # and how firmly that is held.


class Unlabelled(NamedTuple):
    """Rows without a label. `answers` are spreading's for the labelled rows, unaided by their labels, and these."""

    matrix: NDArray[np.float64]
    answers: Floats


def add_teacher_rows(
    block: Block,
    sample: NDArray[np.float64],
    mapper: BinMapper,
    groups: NDArray[np.intp],
    rng: np.random.Generator,
    unlabelled: Unlabelled | None,
) -> Block:
    """Return the block with the teacher's extra rows, or as it is if the table is too small or too large for them."""
    transformed, loss = block
    n_rows = transformed.shape[1]
    is_small = min(n_rows, 2 * (n_rows - _commonest(loss))) <= MAX_ROWS  # So are 9,000 rows with 500 events.
    if not ((n_rows >= MIN_ROWS and is_small) or unlabelled):
        return block
    # Columns draw their random numbers in a fixed order, so that moving one or adding a blank changes nothing.
    columns = sorted(np.flatnonzero(mapper.n_levels).tolist(), key=lambda column: transformed[column].tobytes())
    if not columns:
        return block
    pool = np.vstack([sample, unlabelled.matrix]) if unlabelled else sample
    features, origins = _flatten(mapper.transform(pool) if unlabelled else transformed, mapper, columns)
    sources = np.zeros((pool.shape[1], min(20 * len(pool), MAX_EXTRA)), np.intp)
    sources[columns] = _mix_neighbours(features, len(columns), sources.shape[1], rng)
    as_they_are = np.arange(n_rows, len(pool))
    sources[:, : len(as_they_are)] = as_they_are
    features = np.concatenate([features[:, :n_rows], np.take_along_axis(features, sources[origins], axis=1)], axis=1)
    transformed = np.hstack([transformed, mapper.transform(np.take_along_axis(pool.T, sources, axis=1).T)])
    features = np.vstack([features, transformed[pool.shape[1] :]])  # The teacher knows the initial rules too.
    numbers = np.flatnonzero(mapper.graded[origins] & (np.diff(origins, prepend=-1) != 0))
    members = _ask_members(features, numbers, loss, groups, rng)
    if unlabelled:
        spread = np.mean([unlabelled.answers[:, rows] for rows in sources[columns[:MAX_INDICATORS]]], axis=0)
        members.append(np.hstack([unlabelled.answers[:, :n_rows], spread]))
    answers = _blend(members, loss)

    # An extra row weighs as its sources do, or else as its classes, so that class and sample weights carry over.
    weights = _class_weights(loss, answers[:, n_rows:]) if unlabelled else loss.weights[sources[columns]].mean(axis=0)
    wanted = WEIGHT_PER_ROW * loss.weights.sum() + WEIGHT_PER_UNLABELLED * len(as_they_are)
    weights *= min(wanted, MAX_WEIGHT) / weights.sum()
    taught = loss.with_teacher(answers[:, :n_rows], answers[:, n_rows:], weights, teacher_trust(len(columns)))
    return Block(transformed, taught)


def teacher_trust(n_columns: int) -> float:
    """Return how far a poor teacher shows that targets are noisy. Among many columns it may just miss the good ones."""
    return min(MAX_TRUSTED_COLUMNS / max(n_columns, 1), 1) ** 2


def lean_less(taught: Block, real: Loss) -> Block:
    """Return the block with its real rows' targets halfway back to the truth.

    Leaning on the teacher picks steady rules, but would leave their points too timid.
    """
    targets = taught.loss.targets.copy()
    targets[:, : len(real.weights)] = (targets[:, : len(real.weights)] + real.targets) / 2
    return Block(taught.transformed, replace(taught.loss, targets=targets))


def _commonest(loss: Loss) -> int:
    """Return how many rows have the commonest target. Past a point, more of them tell nothing new."""
    codes = loss.targets[0] if len(loss.targets) == 1 else loss.targets.argmax(axis=0)
    return int(np.unique(codes, return_counts=True)[1].max())


def _class_weights(loss: Loss, answers: Floats) -> Floats:
    targets = loss.targets
    if len(targets) == 1:
        targets, answers = np.vstack([targets, 1 - targets]), np.vstack([answers, 1 - answers])
    return (targets @ loss.weights / np.maximum(targets.sum(axis=1), 1)) @ answers


def _flatten(transformed: Floats, mapper: BinMapper, columns: list[int]) -> tuple[Floats, NDArray[np.intp]]:
    """Return numbers and indicators without missing values, one to a row, and the column that each came from."""
    features, origins = [], []
    for column in columns:
        cells = transformed[column]
        if mapper.graded[column]:
            missing = np.isnan(cells)
            made = [np.where(missing, 0, cells)] + [missing] * int(mapper.has_missing[column])
        else:
            common = np.argsort(-mapper.shares[column, : mapper.n_levels[column]], kind="stable")[:MAX_INDICATORS]
            made = [cells == level for level in [*common, *[mapper.missing_bin] * int(mapper.has_missing[column])]]
        features += made
        origins += [column] * len(made)
    return np.array(features, np.float32), np.array(origins)


def _mix_neighbours(features: Floats, n_columns: int, n_extra: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Return for each cell of each extra row the real row to copy it from: an anchor, or one of its neighbours."""
    n_rows = features.shape[1]
    anchors = rng.permutation(n_rows)[:n_extra]
    points = np.clip(features, -5, 5)
    nearest = np.empty((len(anchors), min(N_NEIGHBOURS + 1, n_rows)), np.intp)
    distances = np.empty(nearest.shape[1], np.float32)
    _find_nearest(points[:, anchors].T @ points, (points * points).sum(axis=0) / 2, nearest, distances)
    turn = np.arange(n_extra) % len(anchors)
    partners = nearest[turn, rng.integers(1, nearest.shape[1], size=n_extra)]
    return np.where(rng.random((n_columns, n_extra)) < 0.5, anchors[turn], partners)


def _ask_members(
    features: Floats, numbers: NDArray[np.intp], loss: Loss, groups: NDArray[np.intp], rng: np.random.Generator
) -> list[Floats]:
    """Return the answers of the trees, and of a linear model that may bend in the features that are `numbers`."""
    # A small table's answers depend most on the seed, and there more folds and trees cost least.
    effort = min(max(round(EFFORT_CELLS / loss.targets.size), 1), MAX_EFFORT)
    clipped = np.clip(features, -5, 5)
    bent = np.vstack([clipped, *(BEND_SCALE * np.abs(clipped[numbers] - at) for at in BENDS)])
    linear = _ask_linear(bent, loss, groups, effort * N_FOLDS, rng)
    return [ask_trees(features, loss, groups, loss.unexplained(linear[:, : len(groups)]), effort, rng), linear]


def _ask_linear(
    features: Floats, loss: Loss, groups: NDArray[np.intp], n_folds: int, rng: np.random.Generator
) -> Floats:
    """As `ask_trees`, by a ridge-penalised linear model. Those of all folds are fitted as one problem."""
    n_outputs, n_real = loss.targets.shape
    design = np.vstack([features - features[:, :n_real].mean(axis=1, keepdims=True), np.ones_like(features[0])])
    real = np.ascontiguousarray(design[:, :n_real])
    ridge = np.append(np.full(len(features), RIDGE), 0)
    folds = draw_folds(groups, n_folds, rng)
    stacked = loss.take(np.tile(np.arange(n_real), n_folds))
    stacked = replace(stacked, weights=(loss.weights * (folds != np.c_[:n_folds])).ravel())

    def cost(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        coefficients = flat.reshape(-1, len(real))
        total, residual, *_ = stacked.gradient_hessian((coefficients.astype(np.float32) @ real).reshape(n_outputs, -1))
        pull = ridge * coefficients
        return total + float(pull.ravel() @ flat) / 2, (pull - residual.reshape(-1, n_real) @ real.T).ravel()

    start = np.zeros(n_outputs * n_folds * len(real))
    found = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 40, "ftol": 1e-4}).x
    scores = (found.reshape(-1, len(real)).astype(np.float32) @ design).reshape(n_outputs, n_folds, -1)
    return loss.inverse_link(np.hstack([scores[:, folds, np.arange(n_real)], scores[:, :, n_real:].mean(axis=1)]))


def _blend(answers: list[Floats], loss: Loss) -> Floats:
    """Mix the members' scores, in the shares and with the confidence that their held-out answers earn."""
    n_real = len(loss.weights)
    members = loss.teacher_link(np.array(answers))
    guess = loss.teacher_link((loss.targets @ loss.weights / loss.weights.sum())[:, None])
    members -= guess
    held_out = np.ascontiguousarray(members[:, :, :n_real])
    usual = np.array(DEFAULT_SHARES[len(answers)])

    def cost(shares: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        total, residual, *_ = loss.gradient_hessian(guess + np.tensordot(shares.astype(np.float32), held_out, 1))
        likelihood, precision = loss.likelihood(total, float(loss.weights.sum()))
        pull = SHARE_PRIOR * (shares - usual)
        return likelihood + pull @ (shares - usual) / 2, pull - precision * np.tensordot(held_out, residual, 2)

    shares = minimize(cost, usual, jac=True, method="L-BFGS-B", bounds=[(0, 3)] * len(usual), options={"maxiter": 8}).x
    return loss.inverse_link(guess + np.tensordot(shares.astype(np.float32), members, 1))


@kernel
def _find_nearest(products: Floats, half_norms: Floats, nearest: NDArray[np.intp], distances: Floats) -> None:
    for anchor in range(len(nearest)):
        for place in range(len(distances)):
            distances[place] = np.inf
        for row in range(len(half_norms)):
            distance, place = half_norms[row] - products[anchor, row], len(distances) - 1
            if distance < distances[place]:
                while place > 0 and distances[place - 1] > distance:
                    distances[place], nearest[anchor, place] = distances[place - 1], nearest[anchor, place - 1]
                    place -= 1
                distances[place], nearest[anchor, place] = distance, row
