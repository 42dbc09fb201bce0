"""Grow a draft one move at a time, then drop what does not pay."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain, product
from math import ceil
from typing import NamedTuple

import numpy as np

from granum.rules.binning import BinMapper
from granum.rules.draft import AdditiveModel, Clause, GivenTerm
from granum.rules.evaluation import RampProgram, evaluate
from granum.rules.moves import Move, MoveProposer
from granum.rules.optimizer import Block, Objective, Tuned
from granum.rules.penalty import Penalty
from granum.rules.scanning import Scanner
from granum.rules.support import Support
from granum.runtime import map_threads, progress_listener

Proposal = Callable[[MoveProposer], Iterable[Move]]
N_EVALUATED = 3
OVERGROWTH = 0.25  # The share by which a retry grows past a model.
MAX_RETRY_CELLS = 40_000  # Rows times outputs. On more, a retry would take too long.
PATIENCE = 3  # Rounds in a row that may fail to pay.
WIDE_ROOTS = 6  # Columns that new rules start from once the best one has failed, which finds pure interactions.
MANY_OUTPUTS = 24  # Among so many classes moves hardly interfere, and a round makes one for half of them.
THREADED_ROWS = 10_000  # With fewer, the interpreter's share of the work leaves nothing for a second thread.


class Settings(NamedTuple):
    """What the user chose for a fit."""

    budget: int  # The most conditions in all rules,
    longest: int  # and in one.
    rng: np.random.Generator
    n_threads: int


class RuleSearch:
    """It minimises the loss on one block of rows, with the prior and the `penalty`, among rules that have `support`."""

    def __init__(self, mapper: BinMapper, block: Block, settings: Settings, penalty: Penalty, support: Support) -> None:
        self.mapper, self.budget, self.longest, self.penalty = mapper, settings.budget, settings.longest, penalty
        (self.transformed, self.loss), self.support = block, support
        self.bins = mapper.bin(self.transformed)
        threaded = len(self.bins) >= THREADED_ROWS
        self.n_threads = settings.n_threads if threaded else 1
        blocks = block.split() if threaded else [block]
        self.objective = Objective(blocks, partial(RampProgram, mapper=mapper), self.n_threads)

    def run(self) -> list[AdditiveModel]:
        """Return a tuned model for each output."""
        models = [AdditiveModel(0.0)] * len(self.loss.targets)
        for column, rule in self.mapper.given.items():
            output = rule.outcome if len(models) > 1 else 0
            models[output] = AdditiveModel(0.0, (*models[output].clauses, Clause((GivenTerm(column),), 0.0)))
        empty = self.objective.tune(models, 10, 0.05)
        best = self._prune(self._grow(empty))
        worth_retrying = (
            best.size > self.budget / (1 + self.loss.n_retries) and self.loss.targets.size <= MAX_RETRY_CELLS
        )
        for _ in range(self.loss.n_retries if worth_retrying else 0):
            retried = self._prune(self._overgrow(best))
            if self._penalised(retried) > self._penalised(best) - self.penalty.per_condition:
                break
            best = retried
        if self._penalised(best) > self._penalised(empty) - self.penalty.of_any(len(models)):
            best = empty
        return self.support.tune(self.objective, best.models, 12, 0.05).models

    def _grow(self, current: Tuned) -> Tuned:
        best, misses = current, 0
        while misses < PATIENCE and current.size < self.budget:
            progress_listener.get()(0.9 * current.size / self.budget)
            moved = self._round(
                current, self._growth(self.budget - current.size, WIDE_ROOTS if misses == 1 else 1), self.budget
            )
            if moved is None:
                break
            current = moved
            best, misses = (current, 0) if self._penalised(current) < self._penalised(best) else (best, misses + 1)
        return best

    def _overgrow(self, current: Tuned) -> Tuned:
        """Grow past a model, whether or not that pays, so that pruning can swap early conditions for better ones."""
        size = current.size + max(int(OVERGROWTH * current.size), self.longest)
        while current.size < size and (moved := self._round(current, self._growth(size - current.size, 1), size)):
            current = moved
        return current

    def _growth(self, room: int, n_roots: int) -> list[Proposal]:
        return [
            lambda proposer: proposer.new_rules(min(self.longest, room), n_roots, self.loss.signed),
            lambda proposer: proposer.narrowings(self.longest),
        ]

    def _prune(self, current: Tuned) -> Tuned:
        while smaller := self._round(current, [MoveProposer.removals], self.budget):
            if current.size <= self.budget and self._penalised(smaller) >= self._penalised(current):
                break
            current, n_dropped = smaller, current.size - smaller.size
            if current.size <= self.budget and n_dropped < len(current.models) // MANY_OUTPUTS * 3:
                break  # Among very many classes, a round for the last few conditions takes longer than it is worth.
        return current

    def _penalised(self, tuned: Tuned) -> float:
        return tuned.cost + sum(map(self.penalty.of, tuned.models))

    def _round(self, current: Tuned, proposals: list[Proposal], size_limit: int) -> Tuned | None:
        """Make the best move per condition and, among many classes, the next best ones that pay; then tune them all."""
        n_moves = ceil(len(current.models) ** 2 / (len(current.models) + MANY_OUTPUTS))
        models, size = list(current.models), current.size
        made: set[int] = set()
        for gain, output, model, added in self._evaluate_candidates(current, proposals, N_EVALUATED * n_moves):
            pays = gain > self.penalty.per_condition * np.sign(added)
            pays = pays and size + added <= size_limit if added > 0 else pays or size > size_limit
            if not made or (pays and output not in made and len(made) < n_moves):
                models[output], size = model, size + added
                made.add(output)
        return self.support.tune(self.objective, models, 3) if made else None

    def _evaluate_candidates(self, current: Tuned, proposals: list[Proposal], count: int) -> list[Move]:
        """Tune the moves of highest estimated gain briefly, each within its output, and rank them by gain."""
        outputs = np.array([evaluate(model, self.mapper, self.transformed) for model in current.models])
        total, residual, curvature, _ = self.loss.gradient_hessian(outputs)
        precision = np.float32(self.loss.likelihood(total, self.objective.weight)[1])

        def make_proposer(output: int) -> MoveProposer:
            pulls, weights = residual[output] * precision, curvature[output] * precision
            n_real, fewest = self.support.n_rows, int(self.support.fewest[output])
            scanner = Scanner(self.mapper, self.bins, pulls, weights, self.penalty.of_sets, n_real, fewest)
            return MoveProposer(output, current.models[output], self.transformed, scanner, self.penalty, self.support)

        def isolate(output: int) -> tuple[Objective, float]:
            alone = replace(self.objective, blocks=[Block(self.transformed, losses[output])])
            return alone, current.cost if len(outputs) == 1 else alone.tune([current.models[output]], 0).cost

        def try_out(move: Move) -> Move:
            alone, before = isolated[move.output]
            (model,), cost = self.support.tune(alone, [move.model], 2, first_output=move.output)
            return move._replace(
                gain=proposers[move.output].net_gain(before - cost, model) / abs(move.added), model=model
            )

        proposers = list(map(make_proposer, range(len(outputs))))
        proposed = map_threads(lambda job: list(job[1](job[0])), product(proposers, proposals), self.n_threads)
        moves = _best_first(chain.from_iterable(proposed))[:count]
        losses = self.loss.each_alone(outputs)
        moved = sorted({move.output for move in moves})
        isolated = dict(zip(moved, map_threads(isolate, moved, self.n_threads), strict=True))
        return _best_first(map_threads(try_out, moves, self.n_threads))


def _best_first(moves: Iterable[Move]) -> list[Move]:
    return sorted(moves, key=lambda move: -move.gain)
