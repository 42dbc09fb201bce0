"""Damped Gauss-Newton steps on all parameters of a model together, for the learner and for `refit`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv

from granum.rules.losses import Floats, Loss
from granum.rules.priors import LEARNER_PRIOR, MIDDLE, POINTS, Prior
from granum.runtime import map_threads, row_blocks

Vector = NDArray[np.float64]
MAX_STEP = np.array([8.0, 8.0, 1.0, 1.0])  # By role; for a middle, in ramp widths.
MAX_COUPLED = 200  # With more parameters, the curvature between outputs costs more than it is worth.
BLOCK_ROWS = 8192
HELD = 1e30  # The stiffness of a parameter that may not move.


class Program(Protocol):
    """One output's score as a function of its `parameters`, each of which has one of the prior's `roles`."""

    parameters: Vector
    roles: NDArray[np.intp]

    @property
    def signs(self) -> list[set[int]]:
        """For each of the points, a set that has +1 if they may not be negative, and -1 if they may not be positive."""

    def run(self, transformed: Floats, parameters: Vector, differentiate: bool, /) -> tuple[Floats, Floats]:
        """Return each row's score and, if asked for, its derivative by each parameter, which may be overwritten."""

    def with_parameters(self, parameters: Vector) -> Any:
        """Return the model that it was made from, with these parameters."""


class Block(NamedTuple):
    """Some rows, as (columns, rows), and the loss over them."""

    transformed: Floats
    loss: Loss

    def split(self) -> list["Block"]:
        """Return it in parts that suit the processor's cache, and that threads can share out."""
        n_rows = self.transformed.shape[1]
        size = -(-n_rows // (2 * max(round(n_rows / BLOCK_ROWS / 2), 1))) if n_rows > BLOCK_ROWS else n_rows
        return [
            Block(np.ascontiguousarray(self.transformed[:, at]), self.loss.take(at)) for at in row_blocks(n_rows, size)
        ]


class Tuned(NamedTuple):
    """A model for each output, and the objective's value for them."""

    models: list[Any]
    cost: float

    @property
    def size(self) -> int:
        return sum(model.size for model in self.models)


class Quadratic(NamedTuple):
    """The cost near a point, to the second order."""

    cost: float
    descent: Vector
    hessians: list[Vector]  # One for each of a layout's groups, or none if only the cost was asked for.


def add_up(parts: list[Quadratic]) -> Quadratic:
    total, descent, hessians = parts[0]
    for part in parts[1:]:
        total, descent = total + part.cost, descent + part.descent
        hessians = list(map(np.add, hessians, part.hessians))
    return Quadratic(total, descent, hessians)


class ParameterLayout:
    """The parameters of several programs as one vector, with each program's span in it."""

    def __init__(self, programs: list[Program], max_coupled: int) -> None:
        self.programs = programs
        self.spans = [slice(*pair) for pair in pairwise([0, *accumulate(len(part.roles) for part in programs)])]
        self.roles = np.concatenate([program.roles for program in programs])
        self.coupled = len(programs) > 1 and len(self.roles) <= max_coupled
        self.groups = [slice(None)] if self.coupled else self.spans

    def bounds(self, signed: bool) -> tuple[Vector, Vector]:
        """Return the least and the greatest value of each parameter."""
        floor = np.array([-np.inf, -np.inf if signed else 0, -np.inf, -12])[self.roles]
        ceiling = np.full(len(floor), np.inf)
        signs = chain.from_iterable(program.signs for program in self.programs)
        for at, needed in zip(np.flatnonzero(self.roles == POINTS), signs, strict=True):
            if 1 in needed:
                floor[at] = 0
            if -1 in needed:
                ceiling[at] = 0
        return floor, ceiling

    def expand(self, block: Block, parameters: Vector, differentiate: bool) -> Quadratic:
        runs = [
            program.run(block.transformed, parameters[span], differentiate)
            for program, span in zip(self.programs, self.spans, strict=True)
        ]
        total, residual, curvature, coupling = block.loss.gradient_hessian(np.array([scores for scores, _ in runs]))
        if not differentiate:
            return Quadratic(total, np.zeros(0), [])
        jacobians = [jacobian for _, jacobian in runs]
        descent = np.concatenate(list(map(np.matmul, jacobians, residual)), dtype=np.float64)
        linked = None
        if self.coupled and coupling is not None:
            linked = np.concatenate(list(map(np.multiply, jacobians, coupling)))
        for jacobian, weights in zip(jacobians, np.sqrt(curvature), strict=True):
            jacobian *= weights
        hessians = [(jacobian @ jacobian.T).astype(np.float64) for jacobian in jacobians]
        if linked is None:
            return Quadratic(total, descent, hessians)
        whole = -(linked @ linked.T).astype(np.float64)
        for span, hessian in zip(self.spans, hessians, strict=True):
            whole[span, span] = hessian
        return Quadratic(total, descent, [whole])

    def solve(self, here: Quadratic, damping: float, stiffness: Vector) -> Vector | None:
        """Return the step under a curvature raised by the share `damping`, and then by `stiffness`."""
        step = np.empty(len(self.roles))
        for group, hessian in zip(self.groups, here.hessians, strict=True):
            damped = hessian.copy()
            damped.flat[:: len(damped) + 1] += damping * hessian.diagonal() + stiffness[group]
            _, step[group], failed = dposv(damped, here.descent[group], overwrite_a=True)
            if failed:
                return None
        return step


@dataclass
class Objective:
    """The loss summed over blocks of rows, plus the prior."""

    blocks: Sequence[Block]
    make_program: Callable[[Any], Program]  # From the model of one output.
    n_threads: int = 1
    prior: Prior = LEARNER_PRIOR
    damping: float = 0.03  # Of the first step.
    max_coupled: int = MAX_COUPLED
    stride: float = 1.0  # The longest step, as a multiple of MAX_STEP.

    @cached_property
    def weight(self) -> float:
        return sum(float(block.loss.weights.sum()) for block in self.blocks)

    def tune(self, models: Sequence[Any], steps: int, tolerance: float = 0.1, shapes: bool = True) -> Tuned:
        """Return the models after up to `steps` steps, stopping once a step would gain less than `tolerance`.

        Without `shapes`, the ramps stay as they are.
        """
        layout = ParameterLayout(list(map(self.make_program, models)), self.max_coupled)
        parameters, roles = np.concatenate([program.parameters for program in layout.programs]), layout.roles
        middles, held = np.flatnonzero(roles == MIDDLE), 0 if shapes else HELD * (roles >= MIDDLE)
        floor, ceiling = layout.bounds(self.blocks[0].loss.signed)
        parameters = np.minimum(np.maximum(parameters, floor), ceiling)
        here, damping = self._expand(layout, parameters, steps > 0), self.damping
        for remaining in reversed(range(steps)):
            reach = self.stride * MAX_STEP[roles]
            reach[middles] = np.exp(parameters[middles + 1])
            stiffness = self.prior.stiffness(parameters, roles) + 30 * damping / reach**2 + held
            pressing = parameters == np.where(here.descent < 0, floor, ceiling)  # On a bound, they stay there.
            if (step := layout.solve(here, damping, stiffness + HELD * pressing)) is not None:
                step[pressing] = 0
                if step @ here.descent < 2 * tolerance:
                    break
                trial = np.minimum(np.maximum(parameters + np.maximum(np.minimum(step, reach), -reach), floor), ceiling)
                there = self._expand(layout, trial, remaining > 0)
                if there.cost < here.cost:
                    parameters, here, damping = trial, there, damping / 4
                    continue
            damping *= 8
        pairs = zip(layout.programs, layout.spans, strict=True)
        return Tuned([program.with_parameters(parameters[span]) for program, span in pairs], here.cost)

    def on_blocks(self, layout: ParameterLayout, parameters: Vector, differentiate: bool) -> list[Quadratic]:
        """Return the expansion of the loss on each block."""
        return map_threads(lambda block: layout.expand(block, parameters, differentiate), self.blocks, self.n_threads)

    def _expand(self, layout: ParameterLayout, parameters: Vector, differentiate: bool) -> Quadratic:
        total, descent, hessians = add_up(self.on_blocks(layout, parameters, differentiate))
        cost, precision = self.blocks[0].loss.likelihood(total, self.weight)
        if differentiate:
            descent = precision * descent - self.prior.stiffness(parameters, layout.roles) * parameters
        cost += float(self.prior.cost(parameters, layout.roles).sum())
        return Quadratic(cost, descent, [precision * hessian for hessian in hessians])
