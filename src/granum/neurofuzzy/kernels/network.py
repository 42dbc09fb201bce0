"""Three layers of the node: the rules' firing, their implications, and the aggregation of those."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.models.network import Numbers
from granum.neurofuzzy.kernels.node import Floats, Layer, backward, forward, make_layer
from granum.runtime import kernel

Ints = NDArray[np.int64]
LANES = 32  # Rows at a time.
CLASSES, MEAN, SUM = range(3)  # What is made of the output terms' degrees.
NU, LAMBDA = range(2)
GUARD = 1e-9
MOMENTUM, MEMORY = 0.9, 0.999


class Shape(NamedTuple):
    """These are a network's choices, as numbers."""

    t_norm: int
    answer: int
    gaussian: bool
    mixing: bool
    radial: bool
    covering: float = 0.0  # The weight, in the loss of classes, of minus the logarithm of all degrees together.


class Room(NamedTuple):
    first: Layer
    second: Layer  # Its lanes are rules, output terms and rows.
    third: Layer  # Its lanes are output terms and rows.
    inputs: Floats
    memberships: Floats
    firing: Floats
    by_firing: Floats
    relation: Floats
    degrees: Floats
    by_degrees: Floats
    by_implied: Floats
    pair: Floats  # Weights of 1 for the second layer, and room for their derivatives.


def make_room(numbers: Numbers) -> Room:
    """Return the scratch memory for a network of these sizes."""
    (n_rules, n_inputs), n_terms = numbers.centres.shape, len(numbers.outputs)
    layers = make_layer(n_inputs, LANES), make_layer(2, n_rules * n_terms * LANES), make_layer(n_rules, n_terms * LANES)
    shapes: list[Any] = [(n_inputs, LANES), (n_rules, n_inputs, LANES), (n_rules, LANES), (n_rules, LANES)]
    shapes += [(n_rules, n_terms), n_terms * LANES, n_terms * LANES, n_rules * n_terms * LANES]
    return Room(*layers, *map(np.zeros, shapes), np.ones((2, 2)))  # type: ignore[call-arg]


@kernel
def infer(shape: Shape, now: Numbers, room: Room, X: Floats, firing: Floats, degrees: Floats) -> None:
    """Fill in, for each row, the rules' firing and the output terms' degrees."""
    for start in range(0, len(X), LANES):
        for j in range(X.shape[1]):
            for lane in range(LANES):
                room.inputs[j, lane] = X[min(start + lane, len(X) - 1), j]
        _forward(shape, now, room)
        for lane in range(min(LANES, len(X) - start)):
            for rule in range(firing.shape[1]):
                firing[start + lane, rule] = room.firing[rule, lane]
            for term in range(degrees.shape[1]):
                degrees[start + lane, term] = room.degrees[term * LANES + lane]


@kernel
def add_gradient(
    shape: Shape, now: Numbers, by: Numbers, room: Room, X: Floats, y: Floats, weights: Floats, rows: Ints
) -> None:
    """Add to `by` the gradient of these rows' weighted log loss, or half the squared error."""
    degrees, n_terms = room.degrees, len(now.outputs)
    for start in range(0, len(rows), LANES):
        for lane in range(LANES):
            for j in range(X.shape[1]):
                room.inputs[j, lane] = X[rows[min(start + lane, len(rows) - 1)], j]
        _forward(shape, now, room)
        for lane in range(LANES):
            row = rows[min(start + lane, len(rows) - 1)]
            weight, total, moment = weights[row] * (start + lane < len(rows)), 0.0, 0.0
            guard = 0.0 if shape.answer == SUM else GUARD
            for term in range(n_terms):
                total += degrees[term * LANES + lane] + guard
                moment += (degrees[term * LANES + lane] + guard) * now.outputs[term]
            total = 1.0 if shape.answer == SUM else total
            error, centre = weight * (moment / total - y[row]), 0.0 if shape.answer == SUM else moment / total
            for term in range(n_terms):
                at = term * LANES + lane
                if shape.answer == CLASSES:
                    room.by_degrees[at] = weight * (
                        (1 - shape.covering) / total - (term == y[row]) / (degrees[at] + guard)
                    )
                else:
                    room.by_degrees[at] = error * (now.outputs[term] - centre) / total
                    by.outputs[term] += error * (degrees[at] + guard) / total
        _backward(shape, now, by, room)


@kernel
def step(flat: Floats, state: Floats, limits: Floats, rate: float, count: int) -> None:
    """Take a step of Adam. `state` is the gradient, which is cleared, and its two means.

    `limits` are rates, floors and ceilings.
    """
    rate *= np.sqrt(1 - MEMORY**count) / (1 - MOMENTUM**count)
    for i in range(len(flat)):
        gradient, state[0, i] = state[0, i], 0.0
        state[1, i] += (1 - MOMENTUM) * (gradient - state[1, i])
        state[2, i] += (1 - MEMORY) * (gradient * gradient - state[2, i])
        moved = flat[i] - rate * limits[0, i] * state[1, i] / (np.sqrt(state[2, i]) + 1e-8)
        flat[i] = min(max(moved, limits[1, i]), limits[2, i])


@kernel
def _forward(shape: Shape, now: Numbers, room: Room) -> None:
    first, implied, (n_rules, n_terms) = room.first, room.third.arguments.reshape(-1), room.relation.shape
    for rule in range(n_rules):
        for j in range(len(room.inputs)):
            centre, scale = now.centres[rule, j], np.exp(-now.log_widths[rule, j])
            for lane in range(LANES):
                away = (room.inputs[j, lane] - centre) * scale
                first.arguments[j, lane] = room.memberships[rule, j, lane] = np.exp(-min(away * away, 300.0))
        forward(first, shape.t_norm, now.input_weights[rule], 0.0, now.alphas[0], now.powers[0], False)
        for lane in range(LANES):
            room.firing[rule, lane] = first.result[lane]
        for term in range(n_terms):
            room.relation[rule, term] = (
                np.exp(-(_apart(now, rule, term) ** 2)) if shape.gaussian else now.relation[rule, term]
            )
    for side in range(1 + shape.mixing):
        nu, share = _side(now, side)
        _pair_up(room, nu)
        forward(room.second, shape.t_norm, room.pair[0], nu, now.alphas[1], now.powers[1], False)
        _add(implied, side, share, room.second.result)
    for side in range(1 + shape.mixing):
        nu, share = _side(now, side)
        forward(room.third, shape.t_norm, now.rule_weights, 1 - nu, now.alphas[2], now.powers[2], False)
        _add(room.degrees, side, share, room.third.result)


@kernel
def _backward(shape: Shape, now: Numbers, by: Numbers, room: Room) -> None:
    first, second, third = room.first, room.second, room.third
    for side in range(1 + shape.mixing):
        (nu, share), sign = _side(now, side), 1 - 2 * side
        _add(third.upstream, 0, share, room.by_degrees)
        by_nu, by_alpha, by_p = backward(
            third, shape.t_norm, now.rule_weights, 1 - nu, now.alphas[2], now.powers[2], by.rule_weights
        )
        _note(by, 2, -sign * by_nu, -sign * _dot(third.result, room.by_degrees), by_alpha, by_p)
        _add(room.by_implied, side, 1.0, third.slopes.reshape(-1))
    for side in range(1 + shape.mixing):
        (nu, share), sign = _side(now, side), 1 - 2 * side
        if shape.mixing:
            _pair_up(room, nu)
        _add(second.upstream, 0, share, room.by_implied)
        by_nu, by_alpha, by_p = backward(
            second, shape.t_norm, room.pair[0], nu, now.alphas[1], now.powers[1], room.pair[1]
        )
        by_nu += _part_pairs(shape, now, by, room, nu, side)
        _note(by, 1, sign * by_nu, -sign * _dot(second.result, room.by_implied), by_alpha, by_p)
    for rule in range(len(room.firing)):
        _add(first.arguments.reshape(-1), 0, 1.0, room.memberships[rule].reshape(-1))
        _add(first.upstream, 0, 1.0, room.by_firing[rule])
        _, by_alpha, by_p = backward(
            first, shape.t_norm, now.input_weights[rule], 0.0, now.alphas[0], now.powers[0], by.input_weights[rule]
        )
        _note(by, 0, 0.0, 0.0, by_alpha, by_p)
        by_widths = 0.0
        for j in range(len(room.inputs)):
            centre, scale, by_centre, by_width = now.centres[rule, j], np.exp(-now.log_widths[rule, j]), 0.0, 0.0
            for lane in range(LANES):
                away = (room.inputs[j, lane] - centre) * scale
                pull = 2 * first.slopes[j, lane] * first.arguments[j, lane] * away
                by_centre, by_width = by_centre + pull, by_width + pull * away
            by.centres[rule, j] += by_centre * scale
            by.log_widths[rule, j] += 0.0 if shape.radial else by_width
            by_widths += by_width
        for j in range(len(room.inputs) * shape.radial):
            by.log_widths[rule, j] += by_widths


@kernel
def _pair_up(room: Room, nu: float) -> None:
    """Pair each rule's firing, negated as far as nu says, with each output term's degree for the second layer."""
    n_rules, n_terms = room.relation.shape
    for rule in range(n_rules):
        for term in range(n_terms):
            start, related = (rule * n_terms + term) * LANES, room.relation[rule, term]
            premises, consequents = room.second.arguments[0, start:], room.second.arguments[1, start:]
            for lane in range(LANES):
                premises[lane], consequents[lane] = nu + (1 - 2 * nu) * room.firing[rule, lane], related


@kernel
def _part_pairs(shape: Shape, now: Numbers, by: Numbers, room: Room, nu: float, side: int) -> float:
    """Pass derivatives back through `_pair_up`, and return the derivative by nu."""
    (n_rules, n_terms), by_nu = room.relation.shape, 0.0
    for rule in range(n_rules):
        firing, by_firing = room.firing[rule], room.by_firing[rule]
        for term in range(n_terms):
            start, by_related, kept = (rule * n_terms + term) * LANES, 0.0, 1.0 if side or term else 0.0
            premises, consequents = room.second.slopes[0, start:], room.second.slopes[1, start:]
            for lane in range(LANES):
                by_firing[lane] = kept * by_firing[lane] + (1 - 2 * nu) * premises[lane]
                by_nu, by_related = by_nu + premises[lane] * (1 - 2 * firing[lane]), by_related + consequents[lane]
            if shape.gaussian:
                apart = _apart(now, rule, term)
                pull = 2 * by_related * room.relation[rule, term] * apart
                by.output_log_widths[rule] += pull * apart
                by.outputs[rule] += pull * np.exp(-now.output_log_widths[rule])
                by.outputs[term] -= pull * np.exp(-now.output_log_widths[rule])
            else:
                by.relation[rule, term] += by_related
    return by_nu


@kernel
def _apart(now: Numbers, rule: int, term: int) -> float:
    return (now.outputs[term] - now.outputs[rule]) * np.exp(-now.output_log_widths[rule])


@kernel
def _side(now: Numbers, side: int) -> tuple[float, float]:
    """Return the nu of one side of the AND-type compromise, and its share."""
    nu, share = now.blend[NU], now.blend[LAMBDA]
    return (1 - nu, share) if side else (nu, 1 - share)


@kernel
def _note(by: Numbers, layer: int, nu: float, share: float, alpha: float, p: float) -> None:
    by.blend[NU] += nu
    by.blend[LAMBDA] += share
    by.alphas[layer] += alpha
    by.powers[layer] += p


@kernel
def _add(sums: Floats, n_added: int, factor: float, values: Floats) -> None:
    kept = 1.0 if n_added else 0.0
    for i in range(len(sums)):
        sums[i] = kept * sums[i] + factor * values[i]


@kernel
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total
