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
from granum.rules.evaluation import MIDDLE, Program
from granum.rules.grid import Grid
from granum.rules.losses import Floats, Loss
from granum.runtime import map_threads

# By role: base, points, middle, log width.
WIDTH_PRIOR = 0.5
PRIOR = np.array([1e-4, 0.05, 0.0, WIDTH_PRIOR])
LONGEST_STEP = np.array([8.0, 8.0, 1.0, 1.0])  # For a middle, in ramp widths.


class Block(NamedTuple):
    placed: Floats
    loss: Loss


class Tuned(NamedTuple):
    scores: list[Score]
    cost: float

    @property
    def size(self) -> int:
        return sum(score.size for score in self.scores)


class Quadratic(NamedTuple):
    cost: float
    descent: NDArray[np.float64]
    hessian: NDArray[np.float64]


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
        programs = [Program(score, self.grid, self.rows_of_columns) for score in scores]
        edges = [0, *accumulate(len(program.roles) for program in programs)]
        spans = [slice(*pair) for pair in pairwise(edges)]
        parameters = np.concatenate([program.parameters for program in programs])
        roles = np.concatenate([program.roles for program in programs])
        prior, middles = PRIOR[roles], np.flatnonzero(roles == MIDDLE)
        floor = np.array([-np.inf, -np.inf if self.signed else 0, -np.inf, -12])[roles]
        here = self._expand(programs, spans, parameters, prior, steps > 0)
        held = np.flatnonzero((roles >= MIDDLE) & (not shapes))
        damping = 0.03
        for remaining in reversed(range(steps)):
            reach = LONGEST_STEP[roles]
            reach[middles] = np.exp(parameters[middles + 1])
            damped = here.hessian.copy()
            damped.flat[:: len(roles) + 1] += damping * (damped.diagonal() + 30 / reach**2)
            damped[held, held] = 1e30
            _, step, failed = dposv(damped, here.descent, overwrite_a=True)
            if failed:
                damping *= 8
                continue
            if step @ here.descent < 2 * tolerance:
                break
            trial = np.maximum(parameters + np.maximum(np.minimum(step, reach), -reach), floor)
            there = self._expand(programs, spans, trial, prior, remaining > 0)
            if there.cost < here.cost:
                parameters, here, damping = trial, there, damping / 4
            else:
                damping *= 8
        tuned = [program.with_parameters(parameters[span]) for program, span in zip(programs, spans, strict=True)]
        return Tuned(tuned, here.cost)

    def _expand(
        self,
        programs: list[Program],
        spans: list[slice],
        parameters: NDArray[np.float64],
        prior: NDArray[np.float64],
        differentiate: bool,
    ) -> Quadratic:
        total, descent, hessian = 0.0, np.zeros(len(prior)), np.zeros((len(prior), len(prior)))
        for part in map_threads(
            lambda block: _expand_block(block, programs, spans, parameters, differentiate), self.blocks, self.n_threads
        ):
            total += part.cost
            if differentiate:
                descent += part.descent
                hessian += part.hessian
        cost, precision = self.blocks[0].loss.likelihood(total, self.weight)
        pull = prior * parameters
        if differentiate:
            descent = precision * descent - 2 * pull
            hessian *= precision
            hessian.flat[:: len(prior) + 1] += 2 * prior
        return Quadratic(cost + float(pull @ parameters), descent, hessian)


def _expand_block(
    block: Block, programs: list[Program], spans: list[slice], parameters: NDArray[np.float64], differentiate: bool
) -> Quadratic:
    runs = [p.run(block.placed, parameters[span], differentiate) for p, span in zip(programs, spans, strict=True)]
    total, residual, curvature, coupling = block.loss.derive(np.array([scores for scores, _ in runs]))
    descent, hessian = np.empty(len(parameters)), np.empty((len(parameters), len(parameters)))
    if differentiate:
        if coupling is not None:
            coupled = np.concatenate([jacobian * link for (_, jacobian), link in zip(runs, coupling, strict=True)])
            hessian[:] = -(coupled @ coupled.T)
        for output, (span, (_, jacobian)) in enumerate(zip(spans, runs, strict=True)):
            descent[span] = jacobian @ residual[output]
            jacobian *= np.sqrt(curvature[output])
            hessian[span, span] = jacobian @ jacobian.T
    return Quadratic(total, descent, hessian)
