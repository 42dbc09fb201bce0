"""Grow a draft one move at a time, then drop what does not pay."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from granum.rules.binning import BinMapper
from granum.rules.draft import AdditiveModel
from granum.rules.evaluation import RampProgram, evaluate
from granum.rules.moves import Move, MoveProposer
from granum.rules.optimizer import Block, Objective, Tuned
from granum.rules.scanning import Scanner
from granum.runtime import map_threads, progress_listener

Proposal = Callable[[MoveProposer], Iterable[Move]]
N_EVALUATED = 3
PATIENCE = 3  # Rounds in a row that may fail to pay.
WIDE_ROOTS = 6  # Columns that new rules start from once the best one has failed, which candidates pure interactions.
OUTPUTS_PER_MOVE = 4  # Among many classes, moves for different ones hardly interfere, so a round makes several.
THREADED_ROWS = 10_000  # With fewer, the interpreter's share of the work leaves nothing for a second thread.


class Settings(NamedTuple):
    """What the user chose for a fit."""

    budget: int  # The most conditions in all rules,
    longest: int  # and in one.
    rng: np.random.Generator
    n_threads: int


class RuleSearch:
    """It minimises the loss on one block of rows, plus the prior, plus a complexity `penalty` for each condition."""

    def __init__(self, mapper: BinMapper, block: Block, settings: Settings, penalty: float) -> None:
        self.mapper, self.budget, self.longest, self.penalty = mapper, settings.budget, settings.longest, penalty
        self.transformed, self.loss = block
        self.bins = mapper.bin(self.transformed)
        threaded = len(self.bins) >= THREADED_ROWS
        self.n_threads = settings.n_threads if threaded else 1
        blocks = block.split() if threaded else [block]
        self.objective = Objective(blocks, partial(RampProgram, mapper=mapper), self.n_threads)

    def run(self) -> list[AdditiveModel]:
        """Return a tuned model for each output."""
        empty = self.objective.tune([AdditiveModel(0.0)] * len(self.loss.targets), 10, 0.05)
        return self.objective.tune(self._prune(self._grow(empty)).models, 12, 0.05).models

    def _grow(self, current: Tuned) -> Tuned:
        best, misses = current, 0
        while misses < PATIENCE and current.size < self.budget:
            progress_listener.get()(0.9 * current.size / self.budget)
            moved = self._round(current, self._growth(self.budget - current.size, WIDE_ROOTS if misses == 1 else 1))
            if moved is None:
                break
            current = moved
            best, misses = (current, 0) if self._penalised(current) < self._penalised(best) else (best, misses + 1)
        return best

    def _growth(self, room: int, n_roots: int) -> list[Proposal]:
        return [
            lambda proposer: proposer.new_rules(min(self.longest, room), n_roots, self.loss.signed),
            lambda proposer: proposer.narrowings(self.longest),
        ]

    def _prune(self, current: Tuned) -> Tuned:
        while (smaller := self._round(current, [MoveProposer.removals])) and self._penalised(smaller) < self._penalised(
            current
        ):
            current = smaller
        return current

    def _penalised(self, tuned: Tuned) -> float:
        return tuned.cost + self.penalty * tuned.size

    def _round(self, current: Tuned, proposals: list[Proposal]) -> Tuned | None:
        """Make the best move per condition and, among many classes, the next best ones that pay; then tune them all."""
        n_moves = -(-len(current.models) // OUTPUTS_PER_MOVE)
        models, size = list(current.models), current.size
        made: set[int] = set()
        for gain, output, model, added in self._evaluate_candidates(current, proposals, N_EVALUATED * n_moves):
            pays = gain > self.penalty * np.sign(added) and size + added <= self.budget
            if not made or (pays and output not in made and len(made) < n_moves):
                models[output], size = model, size + added
                made.add(output)
        return self.objective.tune(models, 3) if made else None

    def _evaluate_candidates(self, current: Tuned, proposals: list[Proposal], count: int) -> list[Move]:
        """Tune the moves of highest estimated gain briefly, each within its output, and rank them by gain."""
        outputs = np.array([evaluate(model, self.mapper, self.transformed) for model in current.models])
        total, residual, curvature, _ = self.loss.gradient_hessian(outputs)
        precision = np.float32(self.loss.likelihood(total, self.objective.weight)[1])

        def moves_for(job: tuple[int, Proposal]) -> list[Move]:
            output, propose = job
            scanner = Scanner(self.mapper, self.bins, residual[output] * precision, curvature[output] * precision)
            return list(propose(MoveProposer(output, current.models[output], self.transformed, scanner)))

        def isolate(output: int) -> tuple[Objective, float]:
            alone = replace(self.objective, blocks=[Block(self.transformed, self.loss.alone(output, outputs))])
            return alone, current.cost if len(outputs) == 1 else alone.tune([current.models[output]], 0).cost

        def try_out(move: Move) -> Move:
            alone, before = isolated[move.output]
            tuned = alone.tune([move.model], 2)
            return move._replace(gain=(before - tuned.cost) / abs(move.added), model=tuned.models[0])

        jobs = product(range(len(outputs)), proposals)
        moves = _best_first(chain.from_iterable(map_threads(moves_for, jobs, self.n_threads)))[:count]
        moved = sorted({move.output for move in moves})
        isolated = dict(zip(moved, map_threads(isolate, moved, self.n_threads), strict=True))
        return _best_first(map_threads(try_out, moves, self.n_threads))


def _best_first(moves: Iterable[Move]) -> list[Move]:
    return sorted(moves, key=lambda move: -move.gain)
