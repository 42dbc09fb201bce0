"""The kernels against published values, and against finite differences of a plain forward pass."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from granum.models.network import TRAINABLE, Network, Numbers
from granum.neurofuzzy.kernels.network import add_gradient, make_room
from granum.neurofuzzy.network import run, shape_of
from granum.operators import t_norm


def plain_loss(network, X, y, weights):
    now, (nu, share) = network.numbers, network.numbers.blend

    def node(arguments, weights, nu, layer):
        weighted = [
            weight * degree + (1 - nu) * (1 - weight) for degree, weight in zip(arguments, weights, strict=True)
        ]
        norm = t_norm(
            *(np.clip(nu + (1 - 2 * nu) * degree, 0, 1) for degree in weighted),
            kind=network.t_norm,
            p=now.powers[layer],
        )
        return (1 - now.alphas[layer]) * sum(weighted) / len(weighted) + now.alphas[layer] * (nu + (1 - 2 * nu) * norm)

    memberships = np.exp(-(((X[:, None] - now.centres) / np.exp(now.log_widths)) ** 2))
    firing = node(memberships.transpose(2, 0, 1), now.input_weights.T, 0, 0)[:, :, None]
    relation = now.relation
    if network.gaussian:
        relation = np.exp(-(((now.outputs - now.outputs[:, None]) / np.exp(now.output_log_widths)[:, None]) ** 2))
    sides = [(nu, 1 - share), (1 - nu, share)]
    implied = sum(part * node([side + (1 - 2 * side) * firing, relation], [1, 1], side, 1) for side, part in sides)
    degrees = sum(part * node(implied.transpose(1, 0, 2), now.rule_weights, 1 - side, 2) for side, part in sides)
    shares = degrees if network.answer == "sum" else (degrees + 1e-9) / (degrees + 1e-9).sum(axis=1, keepdims=True)
    if network.answer == "classes":
        return -weights @ np.log(shares[np.arange(len(y)), y.astype(int)])
    return weights @ (shares @ now.outputs - y) ** 2 / 2


@pytest.mark.parametrize(("answer", "gaussian"), [("mean", True), ("mean", False), ("classes", False), ("sum", False)])
@pytest.mark.parametrize("mixing", [True, False])
@pytest.mark.parametrize("kind", TRAINABLE)
def test_gradient(kind, mixing, answer, gaussian):
    rng, n_terms = np.random.default_rng(1), 4 if gaussian else 3
    shapes = [(4, 2)] * 3 + [4, n_terms, 4, (4, n_terms), 2, 3, 3]
    numbers = Numbers(*(rng.uniform(0.15, 0.9, shape) for shape in shapes))
    numbers.powers[:] += 1
    numbers.blend[:] = 0.2, 0.3 * mixing
    network = Network(numbers, kind, answer, gaussian, mixing, False)
    rows = rng.normal(size=(41, 2)), rng.integers(0, 3, 41) * 1.0, rng.random(41)
    found = Numbers(*map(np.zeros_like, numbers))
    add_gradient(shape_of(network), numbers, found, make_room(network.numbers), *rows, np.arange(41))
    for name, values, slopes in zip(Numbers._fields, numbers, found, strict=True):
        for at in np.ndindex(values.shape if mixing or name != "blend" else 1):
            losses = []
            for change in (1e-7, -1e-7):
                values[at] += change
                losses.append(plain_loss(network, *rows))
                values[at] -= change
            assert slopes[at] == pytest.approx((losses[0] - losses[1]) / 2e-7, rel=1e-4, abs=1e-6), (name, at)


@pytest.mark.parametrize(
    ("kind", "blend", "changes", "expected"),
    [
        ("product", (0, 0), {}, 0.430069),
        ("minimum", (0, 0), {}, 0.377541),
        ("product", (1, 0), {}, 0.388313),
        ("minimum", (1, 0), {}, 0.460946),
        ("product", (0, 0.5), {}, 0.454279),
        ("product", (0.25, 0), {}, 0.499055),
        ("product", (0.5, 0), {}, 0.5),
        ("dombi", (1, 0), {"alphas": [0.5] * 3, "input_weights": [[0.5]] * 2, "rule_weights": [1, 0.5]}, 0.394537),
        ("product", (0, 0), {"relation": np.eye(2)}, 0.377541),
    ],
)
def test_check_values(kind, blend, changes, expected):
    parts = [[0], [1]], [[0], [0]], [[1], [1]], [1, 1], [0, 1], [0, 0], np.ones((2, 2)), blend, [1] * 3, [2] * 3
    numbers = Numbers(*(np.array(values, float) for values in Numbers(*parts)._replace(**changes)))
    network = Network(numbers, kind, "mean", "relation" not in changes, blend[1] > 0, False)
    assert_allclose(run(network, np.array([[0.25]]))[2], expected, atol=1e-6, rtol=0)
