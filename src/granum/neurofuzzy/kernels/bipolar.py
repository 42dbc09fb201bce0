"""Online descent for the bipolar network."""

import numpy as np
from numpy.typing import NDArray

from granum.neurofuzzy.kernels.node import Floats
from granum.runtime import kernel

TERM_RATE, MAX_STEP, NARROWEST = 0.1, 0.1, 0.05


@kernel
def learn_rows(
    X: Floats,
    y: NDArray[np.int64],
    shares: Floats,
    rows: NDArray[np.int64],
    terms: Floats,
    weights: Floats,
    biases: Floats,
    fading: float,
    moving_terms: bool,
    normalised: bool,
) -> None:
    """Learn these rows in place.

    `terms` are centres and deviations as (2, features, terms), and `weights` (classes, features * terms).
    """
    (centres, deviations), (n_features, n_terms) = (terms[0], terms[1]), terms.shape[1:]
    away, signs, pulls = np.empty((n_features, n_terms)), np.empty(n_features * n_terms), np.empty(n_features * n_terms)
    degrees = np.empty(n_terms)
    for row in rows:
        for i in range(n_features):
            winner = 0
            for j in range(n_terms):
                away[i, j] = (X[row, i] - centres[i, j]) / deviations[i, j]
                winner = j if abs(away[i, j]) < abs(away[i, winner]) else winner
                signs[i * n_terms + j], pulls[i * n_terms + j] = -1.0, 0.0
            signs[i * n_terms + winner] = 1.0
        for label in range(len(biases)):
            incoming, added = weights[label], biases[label]
            for at in range(len(signs)):
                added += incoming[at] * signs[at]
            output = 1 / (1 + np.exp(-max(added, -500.0)))
            delta = shares[row] * (output - (label == y[row])) * output * (1 - output)
            step = fading / len(signs) * delta
            biases[label] -= step
            for at in range(len(signs)):
                pulls[at] += delta * incoming[at]
                incoming[at] -= step * signs[at]
        for i in range(n_features if moving_terms else 0):
            least, total, expected = np.inf, 0.0, 0.0
            for j in range(n_terms):
                least = min(least, away[i, j] ** 2 if normalised else 0.0)
            for j in range(n_terms):
                degrees[j] = np.exp(max(least - away[i, j] ** 2, -600.0) / 2)
                total, expected = total + degrees[j], expected + degrees[j] * pulls[i * n_terms + j]
            total, expected = (total, expected / total) if normalised else (1.0, 0.0)
            for j in range(n_terms):
                pull = TERM_RATE * fading * 2 * degrees[j] / total * (pulls[i * n_terms + j] - expected) * away[i, j]
                centres[i, j] -= min(max(pull / deviations[i, j], -MAX_STEP), MAX_STEP)
                shrunk = deviations[i, j] * (1 - min(max(pull * away[i, j], -MAX_STEP), MAX_STEP))
                deviations[i, j] = max(shrunk, NARROWEST)
