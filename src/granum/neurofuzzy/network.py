"""Running a `Network`, and descending its loss."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from granum.messages import InputError
from granum.models.conditions import Values
from granum.models.network import ANSWERS, TRAINABLE, Network, Numbers
from granum.neurofuzzy.kernels import network as kernels
from granum.neurofuzzy.kernels.network import GUARD, Shape, make_room
from granum.runtime import map_threads, row_blocks

LIMITS = Numbers(
    *np.array([(-np.inf, np.inf), (-6, 6), (0, 1), (0, 1), (-np.inf, np.inf), (-6, 6), *[(0, 1)] * 3, (0.2, 50)])
)
BLOCK_ROWS = 4096
COVERING = 0.05  # Without it rules would drift away from the rows, and decide by the ratio of their tails.
WEIGHT_PULL = 1e-3  # Without it a useless input would keep its weight, and only have its terms widened.


class TrainingRows(NamedTuple):
    X: Values
    y: Values
    weights: Values

    def take(self, rows: Any) -> "TrainingRows":
        return TrainingRows(*(field[rows] for field in self))


def shape_of(network: Network) -> Shape:
    flags = bool(network.gaussian), bool(network.mixing), bool(network.radial)
    return Shape(TRAINABLE.index(network.t_norm), ANSWERS.index(network.answer), *flags)


def run(network: Network, X: Values, n_threads: int = 1) -> tuple[Values, Values, Values]:
    """Return the rules' firing, the output terms' degrees, and the classes' probabilities or the number."""
    numbers, (n_rules, n_terms) = network.numbers, network.numbers.relation.shape
    if X.shape[1] != numbers.centres.shape[1]:
        raise InputError("The network does not match its columns.")
    firing, degrees = np.empty((len(X), n_rules)), np.empty((len(X), n_terms))

    def infer(rows: slice) -> None:
        kernels.infer(shape_of(network), numbers, make_room(network.numbers), X[rows], firing[rows], degrees[rows])

    map_threads(infer, row_blocks(len(X), BLOCK_ROWS), n_threads)
    shares = degrees.clip(0) + GUARD
    shares = degrees if network.answer == "sum" else shares / shares.sum(axis=1, keepdims=True)
    return firing, degrees, shares if network.answer == "classes" else (shares * numbers.outputs).sum(axis=1)


def loss(network: Network, rows: TrainingRows) -> float:
    """Return the weighted mean of the log loss, or of half the squared error."""
    answers = run(network, rows.X)[2]
    if network.answer == "classes":
        losses = -np.log(answers[np.arange(len(answers)), rows.y.astype(np.intp)])
    else:
        losses = np.square(answers - rows.y) / 2
    return float(np.average(losses, weights=rows.weights))


def descend(
    network: Network, rows: TrainingRows, free: Numbers, rates: Values, batch: int, rng: np.random.Generator
) -> Iterator[Network]:
    """Take a step of Adam at each of the rates, and give the network after each. It changes in place.

    `free` says how fast each number may move, next to that rate.
    """
    flat = _flatten(network.numbers)
    state, ends = np.zeros((3, len(flat))), zip(network.numbers, LIMITS, strict=True)
    limits = np.array([_flatten(free), *np.concatenate([np.tile(bounds, (like.size, 1)) for like, bounds in ends]).T])
    moving, by = replace(network, numbers=_view(network, flat)), _view(network, state[0])
    shape, room, queue = (
        shape_of(network)._replace(covering=COVERING),
        make_room(network.numbers),
        np.zeros(0, np.int64),
    )
    weights = rows.weights / rows.weights.mean() / min(batch, len(rows.y))
    for count, rate in enumerate(rates.tolist(), 1):
        queue = queue if len(queue) >= batch else rng.permutation(len(rows.y))
        by.input_weights[:] = WEIGHT_PULL
        kernels.add_gradient(shape, moving.numbers, by, room, rows.X, rows.y, weights, queue[:batch])
        kernels.step(flat, state, limits, rate, count)
        queue = queue[batch:]
        yield moving


def _view(network: Network, flat: Values) -> Numbers:
    parts = np.split(flat, np.cumsum([like.size for like in network.numbers])[:-1])
    return Numbers(*(part.reshape(like.shape) for part, like in zip(parts, network.numbers, strict=True)))


def _flatten(numbers: Numbers) -> Values:
    return np.concatenate([array.ravel() for array in numbers], dtype=np.float64)
