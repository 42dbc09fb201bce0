"""Damped Gauss-Newton steps on all of a draft's numbers together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv

from granum.rules.draft import Score
from granum.rules.evaluation import Program
from granum.rules.grid import Grid
from granum.rules.losses import Floats, Loss
from granum.rules.priors import MIDDLE, prior_cost, prior_stiffness
from granum.runtime import map_threads, row_blocks

Vector = NDArray[np.float64]
MAX_STEP = np.array([8.0, 8.0, 1.0, 1.0])  # By role; for a middle, in ramp widths.
MAX_COUPLED = 200  # With more parameters, the curvature between outputs costs more than it is worth.
BLOCK_ROWS = 8192


class Block(NamedTuple):
    placed: Floats
    loss: Loss

    def split(self) -> list["Block"]:
        """Into parts that suit the processor's cache, and that threads can share out."""
        n_rows = self.placed.shape[1]
        size = -(-n_rows // (2 * max(round(n_rows / BLOCK_ROWS / 2), 1))) if n_rows > BLOCK_ROWS else n_rows
        return [Block(np.ascontiguousarray(self.placed[:, at]), self.loss.on(at)) for at in row_blocks(n_rows, size)]


class Tuned(NamedTuple):
    scores: list[Score]
    cost: float

    @property
    def size(self) -> int:
        return sum(score.size for score in self.scores)


class Quadratic(NamedTuple):
    cost: float
    descent: Vector
    hessians: list[Vector]  # One for each of a layout's groups, or none if only the cost was asked for.


def add_up(parts: list[Quadratic]) -> Quadratic:
    total, descent, hessians = parts[0]
    for part in parts[1:]:
        total, descent = total + part.cost, descent + part.descent
        hessians = list(map(np.add, hessians, part.hessians))
    return Quadratic(total, descent, hessians)


class Layout:
    """The parameters of several scores as one vector, with each score's span in it."""

    def __init__(self, programs: list[Program]) -> None:
        self.programs = programs
        self.spans = [slice(*pair) for pair in pairwise([0, *accumulate(len(own.roles) for own in programs)])]
        self.roles = np.concatenate([program.roles for program in programs])
        self.coupled = len(programs) > 1 and len(self.roles) <= MAX_COUPLED
        self.groups = [slice(None)] if self.coupled else self.spans

    def expand(self, block: Block, parameters: Vector, differentiate: bool) -> Quadratic:
        runs = [
            program.run(block.placed, parameters[span], differentiate)
            for program, span in zip(self.programs, self.spans, strict=True)
        ]
        total, residual, curvature, coupling = block.loss.derive(np.array([scores for scores, _ in runs]))
        if not differentiate:
            return Quadratic(total, np.zeros(0), [])
        jacobians = [jacobian for _, jacobian in runs]
        descent = np.concatenate(list(map(np.matmul, jacobians, residual)), dtype=np.float64)
        linked = (
            np.concatenate(list(map(np.multiply, jacobians, coupling)))
            if self.coupled and coupling is not None
            else None
        )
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
        """The step under a curvature raised by the share `damping`, and then by `stiffness`."""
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
    """The loss summed over blocks of rows, plus the priors on points and widths."""

    grid: Grid
    blocks: Sequence[Block]
    signed: bool  # Whether points may be negative.
    rows_of_columns: NDArray[np.intp] | None = None  # Where blocks hold only some columns.
    n_threads: int = 1

    @cached_property
    def weight(self) -> float:
        return sum(float(block.loss.weights.sum()) for block in self.blocks)

    def tune(self, scores: Sequence[Score], steps: int, tolerance: float = 0.1, shapes: bool = True) -> Tuned:
        """Take up to `steps` steps, stopping once a step promises less than `tolerance`.

        Without `shapes`, the ramps stay as they are.
        """
        layout = Layout([Program(score, self.grid, self.rows_of_columns) for score in scores])
        parameters, roles = np.concatenate([program.parameters for program in layout.programs]), layout.roles
        middles, held = np.flatnonzero(roles == MIDDLE), 0 if shapes else 1e30 * (roles >= MIDDLE)
        floor = np.array([-np.inf, -np.inf if self.signed else 0, -np.inf, -12])[roles]
        here, damping = self._expand(layout, parameters, steps > 0), 0.03
        for remaining in reversed(range(steps)):
            reach = MAX_STEP[roles]
            reach[middles] = np.exp(parameters[middles + 1])
            step = layout.solve(here, damping, prior_stiffness(parameters, roles) + 30 * damping / reach**2 + held)
            if step is not None:
                if step @ here.descent < 2 * tolerance:
                    break
                trial = np.maximum(parameters + np.maximum(np.minimum(step, reach), -reach), floor)
                there = self._expand(layout, trial, remaining > 0)
                if there.cost < here.cost:
                    parameters, here, damping = trial, there, damping / 4
                    continue
            damping *= 8
        pairs = zip(layout.programs, layout.spans, strict=True)
        return Tuned([program.with_parameters(parameters[span]) for program, span in pairs], here.cost)

    def on_blocks(self, layout: Layout, parameters: Vector, differentiate: bool) -> list[Quadratic]:
        return map_threads(lambda block: layout.expand(block, parameters, differentiate), self.blocks, self.n_threads)

    def _expand(self, layout: Layout, parameters: Vector, differentiate: bool) -> Quadratic:
        total, descent, hessians = add_up(self.on_blocks(layout, parameters, differentiate))
        cost, precision = self.blocks[0].loss.likelihood(total, self.weight)
        if differentiate:
            descent = precision * descent - prior_stiffness(parameters, layout.roles) * parameters
        cost += float(prior_cost(parameters, layout.roles).sum())
        return Quadratic(cost, descent, [precision * hessian for hessian in hessians])
