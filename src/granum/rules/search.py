"""Grow a draft one move at a time, then drop what does not pay."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from granum.rules.draft import Score
from granum.rules.evaluation import evaluate
from granum.rules.moves import Move, Mover
from granum.rules.scanning import Scanner
from granum.rules.tuning import Block, Objective, Tuned
from granum.runtime import map_threads, progress_listener

N_AUDITIONS = 3
PATIENCE = 3  # Moves in a row that may fail to pay.
WIDE_ROOTS = 6  # Columns that new rules start from once the best one has failed, which finds pure interactions.
THREADED_ROWS = 10_000  # With fewer, the interpreter's share of the work leaves nothing for a second thread.


class Search:
    """Minimises the objective on one block of rows, plus `charge` for each condition."""

    def __init__(self, objective: Objective, budget: int, longest: int, charge: float, n_threads: int) -> None:
        self.objective, self.budget, self.longest, self.charge = objective, budget, longest, charge
        self.grid = objective.grid
        ((self.placed, self.loss),) = objective.blocks
        self.bins = self.grid.bin(self.placed)
        self.n_threads = n_threads if len(self.bins) >= THREADED_ROWS else 1

    def run(self) -> list[Score]:
        empty = self.objective.tune([Score(0.0)] * len(self.loss.targets), 10, 0.05)
        return self.objective.tune(self._prune(self._grow(empty)).scores, 12, 0.05).scores

    def _grow(self, current: Tuned) -> Tuned:
        best, misses = current, 0
        while misses < PATIENCE and current.size < self.budget:
            progress_listener.get()(0.9 * current.size / self.budget)
            moved = self._move(current, self._growth(self.budget - current.size, WIDE_ROOTS if misses == 1 else 1))
            if moved is None:
                break
            current = moved
            best, misses = (current, 0) if self._price(current) < self._price(best) else (best, misses + 1)
        return best

    def _growth(self, room: int, n_roots: int) -> Callable[[Mover], Iterable[Move]]:
        return lambda mover: chain(
            mover.new_rules(min(self.longest, room), n_roots, self.objective.signed), mover.narrowings(self.longest)
        )

    def _prune(self, current: Tuned) -> Tuned:
        while (smaller := self._move(current, Mover.removals)) and self._price(smaller) < self._price(current):
            current = smaller
        return current

    def _price(self, tuned: Tuned) -> float:
        return tuned.cost + self.charge * tuned.size

    def _move(self, current: Tuned, propose: Callable[[Mover], Iterable[Move]]) -> Tuned | None:
        """Tune the most promising moves briefly, each within its own output, and make the best per condition."""
        outputs = np.array([evaluate(score, self.grid, self.placed) for score in current.scores])
        total, residual, curvature, _ = self.loss.derive(outputs)
        precision = np.float32(self.loss.likelihood(total, self.objective.weight)[1])

        def moves_for(output: int) -> list[Move]:
            scanner = Scanner(self.grid, self.bins, residual[output] * precision, curvature[output] * precision)
            return list(propose(Mover(output, current.scores[output], self.placed, scanner)))

        def audition(move: Move) -> tuple[float, int, Score]:
            alone = replace(self.objective, blocks=[Block(self.placed, self.loss.alone(move.output, outputs))])
            before = current.cost if len(outputs) == 1 else alone.tune([current.scores[move.output]], 0).cost
            tuned = alone.tune([move.score], 2)
            return (before - tuned.cost) / abs(move.added), move.output, tuned.scores[0]

        moves = chain.from_iterable(map_threads(moves_for, range(len(outputs)), self.n_threads))
        promising = sorted(moves, key=lambda move: -move.promise)[:N_AUDITIONS]
        if not promising:
            return None
        _, output, score = max(map_threads(audition, promising, self.n_threads), key=lambda tried: tried[0])
        return self.objective.tune([*current.scores[:output], score, *current.scores[output + 1 :]], 3)
