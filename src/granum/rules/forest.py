"""Extremely randomised trees for the teacher, which are never stored and grow only where a row is asked about.

On 150, 1,000 and 5,000 rows of 20 columns they take 5, 23 and 133 ms of CPU time, and scikit-learn's 88, 134 and
352 ms. Those would make a whole fit about 45% slower (`python benchmarks/rules.py trees`).
"""

import numpy as np
from numpy.typing import NDArray

from granum.rules.grouping import draw_folds
from granum.rules.losses import Floats, Loss
from granum.runtime import kernel

N_TREES, N_FOLDS = 60, 4
MIN_SPLIT_ROWS = 4
NOISY_SPLIT = 0.01  # The share of the rows that a split needs, where nothing can be predicted.
MAX_TRIES, NOISY_TRIES = 50, 12  # Features that a split chooses from, on exact targets and on noise.


def ask_trees(
    features: Floats, loss: Loss, groups: NDArray[np.intp], noise: float, effort: int, rng: np.random.Generator
) -> Floats:
    """Predict every column of `features`. The first ones are the loss's rows, predicted by trees that left them out.

    `noise` is the share of the loss that a linear model leaves. The more, the larger the leaves, and the more trees
    grow: up to `effort` times as many.
    """
    n_outputs, n_real = loss.targets.shape
    n_features, n_all = features.shape
    answers = np.zeros((n_all, n_outputs), np.float32)
    outputs = loss.targets.argmax(axis=0)
    amounts = loss.targets[outputs, np.arange(n_real)]
    n_tries = int(
        max(np.sqrt(n_features), min(0.4 * n_features, np.interp(noise, [0.5, 0.8], [MAX_TRIES, NOISY_TRIES])))
    )
    n_rounds = N_TREES // N_FOLDS * max(round(noise * effort), 1)
    min_split = max(MIN_SPLIT_ROWS, int(NOISY_SPLIT * noise**2 * n_real))
    scratch = np.empty((n_real + 1, 4), np.intp), np.empty((2, n_outputs)), np.empty(n_real, np.float32)
    for _ in range(n_rounds):
        folds = draw_folds(groups, N_FOLDS, rng)
        for fold in range(N_FOLDS):
            taught = np.flatnonzero(folds != fold)
            rows = np.concatenate([taught, np.flatnonzero(folds == fold), np.arange(n_real, n_all)])
            seed = int(rng.integers(1, 2**31 - 1))
            _grow_tree(
                features, outputs, amounts, loss.weights, n_tries, min_split, seed, len(taught), rows, *scratch, answers
            )
    answers[:n_real] *= N_FOLDS
    return answers.T / np.float32(n_rounds * N_FOLDS)


@kernel
def _grow_tree(
    features: Floats,
    outputs: NDArray[np.intp],
    amounts: Floats,
    weights: Floats,
    n_tries: int,
    min_split: int,
    state: int,
    n_taught: int,
    rows: NDArray[np.intp],
    stack: NDArray[np.intp],
    sums: NDArray[np.float64],
    cells: Floats,
    answers: Floats,
) -> None:
    """Add one tree's leaf means to the `answers` of the rows asked about, which follow the first `n_taught` in `rows`.

    They are split along with the others, so no tree is stored, and a branch that none reaches is not grown. Row i has
    the target `amounts[i]` in `outputs[i]` and zero elsewhere, which makes Gini impurity and variance one criterion.
    """
    whole, left = sums[0], sums[1]
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, n_taught, n_taught, len(rows)
    depth = 1
    while depth:
        depth -= 1
        taught, asked = rows[stack[depth, 0] : stack[depth, 1]], rows[stack[depth, 2] : stack[depth, 3]]
        if not len(asked):
            continue
        weight, mixed = 0.0, False
        for output in range(len(whole)):
            whole[output] = 0
        for row in taught:
            whole[outputs[row]] += weights[row] * amounts[row]
            weight += weights[row]
            mixed |= (outputs[row] != outputs[taught[0]]) | (amounts[row] != amounts[taught[0]])

        best_merit, best_feature, best_cut, tried = -1.0, -1, np.float32(0), 0
        for _ in range(4 * n_tries if mixed and len(taught) >= min_split else 0):
            state = state * 48271 % 2147483647
            feature = state % len(features)
            lowest = highest = features[feature, taught[0]]
            for i in range(len(taught)):
                cells[i] = features[feature, taught[i]]
                lowest, highest = min(lowest, cells[i]), max(highest, cells[i])
            state = state * 48271 % 2147483647
            cut = np.float32(lowest + (highest - lowest) * state / 2147483647)
            if not lowest <= cut < highest:
                continue
            left_weight = 0.0
            for output in range(len(left)):
                left[output] = 0
            for i in range(len(taught)):
                taken = weights[taught[i]] * (cells[i] <= cut)
                left[outputs[taught[i]]] += taken * amounts[taught[i]]
                left_weight += taken
            merit = 0.0
            for output in range(len(left)):
                merit += left[output] ** 2 / left_weight + (whole[output] - left[output]) ** 2 / (
                    weight - left_weight + 1e-12
                )
            if merit > best_merit:
                best_merit, best_feature, best_cut = merit, feature, cut
            tried += 1
            if tried == n_tries:
                break

        if best_feature < 0:
            for row in asked:
                for output in range(len(whole)):
                    answers[row, output] += whole[output] / weight
            continue
        for side in (0, 2):
            start, stop = stack[depth, side], stack[depth, side + 1]
            middle = start
            for i in range(start, stop):
                row = rows[i]
                rows[i], rows[middle] = rows[middle], row
                middle += features[best_feature, row] <= best_cut
            stack[depth, side + 1], stack[depth + 1, side], stack[depth + 1, side + 1] = middle, middle, stop
        depth += 2
