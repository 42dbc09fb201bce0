"""From the choice of a system and its first rules to a trained network."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.models.conditions import Values
from granum.models.network import Network, Numbers
from granum.neurofuzzy.network import TrainingRows, descend, loss, run
from granum.neurofuzzy.starts import Start
from granum.runtime import count_threads, map_threads, progress_listener, stop_if_cancelled
from granum.tables.duplicates import first_of_groups, rows_with

# For each system, the nu and λ that it may start at, and which of them it learns. At nu = 1/2 nothing would be learned.
SYSTEMS: dict[str, tuple[list[tuple[float, float]], tuple[int, int]]] = {
    "mamdani": ([(0, 0)], (0, 0)),
    "logical": ([(1, 0)], (0, 0)),
    "and-type": ([(0, 0.5)], (0, 1)),
    "or-type": ([(0.25, 0), (0.75, 0)], (1, 0)),
    "normalised-rbf": ([(0, 0)], (0, 0)),
    "rbf": ([(0, 0)], (0, 0)),
}
SURE = 0.95  # A first degree in the relation.
EPOCHS, MIN_STEPS, MAX_STEPS = 60, 300, 5000
MAX_WORK = 1.2e7  # Steps times pairs of a rule and a class. A pair with an input costs a third as much.
N_CHECKS, PATIENCE, SLACK = 30, 8, 0.5
MIN_HELD, MAX_HELD = 10, 2000
LAST_RATE = 0.1  # Next to the first.


class Plan(NamedTuple):
    settings: Any  # The estimator.
    n_classes: int  # If they are the output terms.
    n_terms: int | None  # Of a relational system.
    groups: NDArray[np.intp] | None  # Of the rows.


def train(start: Start, rows: TrainingRows, plan: Plan, rng: np.random.Generator) -> tuple[Network, int]:
    """Return the trained network and its number of steps."""
    settings, seed = plan.settings, int(rng.integers(2**31))
    n_steps = settings.max_steps
    if n_steps == "auto":
        pairs = len(start.outcomes) * (plan.n_classes + rows.X.shape[1] / 3)
        n_steps = int(np.clip(min(EPOCHS * len(rows.y) // settings.batch_size, MAX_WORK / pairs), MIN_STEPS, MAX_STEPS))
    order = rng.permutation(len(rows.y))
    held = _hold_out(order, rows.y, plan.groups, settings.validation_fraction or 0)
    order = order[np.argsort(rows.y[order], kind="stable")]
    report = progress_listener.get()

    def attempt(blend: tuple[float, float]) -> tuple[float, Network, int]:
        first, free = _build(start, rows, plan, blend)

        def steps(some: TrainingRows, n_steps: int) -> Any:
            rates = np.full(n_steps, settings.learning_rate)
            if len(some.y) > settings.batch_size:  # Batches jitter, which only a falling rate ends.
                rates *= np.minimum(np.linspace(2, LAST_RATE, n_steps), 1)
            return enumerate(descend(first, some, free, rates, settings.batch_size, np.random.default_rng(seed)), 1)

        chosen, network = n_steps, first
        if MIN_HELD <= len(held) < len(order) and n_steps:
            trial = steps(rows.take(np.setdiff1d(order, held)), n_steps)
            chosen = _when_to_stop(trial, rows.take(held[:: -(-len(held) // MAX_HELD)]), n_steps, report)
        for count, network in steps(rows, chosen):  # noqa: B007
            stop_if_cancelled()
            report(0.5 + 0.5 * count / chosen)
        network = _solve_outputs(network, rows) if chosen else network
        return loss(network, rows.take(order[:: len(order) // 20_000 + 1])), network, chosen

    tried = map_threads(attempt, SYSTEMS[settings.system][0], count_threads(settings.n_jobs))
    return min(tried, key=lambda result: result[0])[1:]


def _hold_out(order: NDArray[np.intp], y: Values, groups: NDArray[np.intp] | None, share: float) -> NDArray[np.intp]:
    """Return the rows of a share of the groups, or else a share of the rows, evenly spread over the values of `y`."""
    first = first_of_groups(order, groups)
    first = first[np.argsort(y[first], kind="stable")]
    n_held = min(max(int(share * len(first)), int(share > 0)), MAX_HELD)
    return rows_with(first[((np.arange(n_held) + 0.5) * len(first) / max(n_held, 1)).astype(np.intp)], order, groups)


def _when_to_stop(steps: Any, held: TrainingRows, n_steps: int, report: Callable[[float], None]) -> int:
    """Return the last check that is about as good as the best.

    Few rows are noisy, and all rows bear more steps than some.
    """
    stride, least, chosen = max(n_steps // N_CHECKS, 1), np.inf, n_steps
    for count, network in steps:
        stop_if_cancelled()
        report(0.5 * count / n_steps)
        if (n_steps - count) % stride == 0:
            least = min(least, held_loss := loss(network, held))
            if held_loss <= least * (1 + SLACK / np.sqrt(len(held.y))):
                chosen = count
            elif count >= chosen + PATIENCE * stride:
                break
    return chosen


def _build(start: Start, rows: TrainingRows, plan: Plan, blend: tuple[float, float]) -> tuple[Network, Numbers]:
    """Return the first network, and how freely each of its numbers moves."""
    settings, outcomes = plan.settings, start.outcomes
    radial, relation = "rbf" in settings.system, np.eye(len(outcomes))
    outputs: Values = outcomes
    if plan.n_classes:
        outputs = np.arange(plan.n_classes, dtype=np.float64)
        relation = (outcomes[:, None] == outputs).clip(0.0 if radial else 1 - SURE, 1.0 if radial else SURE)
    elif plan.n_terms:
        outputs, spacing = np.linspace(rows.y.min(), rows.y.max(), plan.n_terms, retstep=True)
        relation = np.exp(-np.square((outcomes[:, None] - outputs) / (spacing or 1))).clip(1 - SURE, SURE)
    widths = np.log(start.widths), np.log(start.output_widths)
    parts = start.centres, widths[0], start.input_weights, start.rule_weights, outputs, widths[1], relation
    numbers = Numbers(*(np.array(array, np.float64) for array in (*parts, blend, np.ones(3), np.full(3, 2.0))))
    gaussian = not (radial or plan.n_classes or plan.n_terms)
    answer = "classes" if plan.n_classes else "sum" if settings.system == "rbf" else "mean"
    network = Network(numbers, settings.t_norm, answer, gaussian, settings.system == "and-type", radial)
    weighted, learned_blend = settings.weighted, SYSTEMS[settings.system][1]
    moving = 1, 1, weighted, weighted, not plan.n_classes, gaussian, not radial, learned_blend, settings.soft, 1
    free = Numbers(*(np.full(array.shape, rate, np.float64) for array, rate in zip(numbers, moving, strict=True)))
    return network if settings.init else _solve_outputs(network, rows), free


def _solve_outputs(network: Network, rows: TrainingRows) -> Network:
    """Return the network, with an RBF network's output centres set in place by least squares."""
    if network.radial and network.answer != "classes":
        degrees, roots = run(network, rows.X)[1], np.sqrt(rows.weights / rows.weights.mean())
        design = degrees if network.answer == "sum" else (degrees + 1e-9) / (degrees + 1e-9).sum(axis=1, keepdims=True)
        design = design * roots[:, None]
        gram = design.T @ design
        ridge = 1e-6 * gram.diagonal().mean() + 1e-12
        network.numbers.outputs[:] = np.linalg.solve(gram + ridge * np.eye(len(gram)), design.T @ (rows.y * roots))
    return network
