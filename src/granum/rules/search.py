"""Grow a draft one move at a time, then drop what does not pay."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, product

import numpy as np

from granum.rules.draft import Score
from granum.rules.evaluation import evaluate
from granum.rules.moves import Move, Mover
from granum.rules.optimizer import Block, Objective, Tuned
from granum.rules.scanning import Scanner
from granum.runtime import map_threads, progress_listener

Proposal = Callable[[Mover], Iterable[Move]]
N_AUDITIONS = 3
PATIENCE = 3  # Rounds in a row that may fail to pay.
WIDE_ROOTS = 6  # Columns that new rules start from once the best one has failed, which finds pure interactions.
OUTPUTS_PER_MOVE = 4  # Among many classes, moves for different ones hardly interfere, so a round makes several.
THREADED_ROWS = 10_000  # With fewer, the interpreter's share of the work leaves nothing for a second thread.


class Search:
    """Minimises the objective on one block of rows, plus `charge` for each condition."""

    def __init__(self, objective: Objective, budget: int, longest: int, charge: float, n_threads: int) -> None:
        self.budget, self.longest, self.charge, self.grid = budget, longest, charge, objective.grid
        (block,) = objective.blocks
        self.placed, self.loss = block
        self.bins = self.grid.bin(self.placed)
        self.n_threads = n_threads if len(self.bins) >= THREADED_ROWS else 1
        self.objective = (
            objective
            if len(self.bins) < THREADED_ROWS
            else replace(objective, blocks=block.split(), n_threads=n_threads)
        )

    def run(self) -> list[Score]:
        empty = self.objective.tune([Score(0.0)] * len(self.loss.targets), 10, 0.05)
        return self.objective.tune(self._prune(self._grow(empty)).scores, 12, 0.05).scores

    def _grow(self, current: Tuned) -> Tuned:
        best, misses = current, 0
        while misses < PATIENCE and current.size < self.budget:
            progress_listener.get()(0.9 * current.size / self.budget)
            moved = self._round(current, self._growth(self.budget - current.size, WIDE_ROOTS if misses == 1 else 1))
            if moved is None:
                break
            current = moved
            best, misses = (current, 0) if self._price(current) < self._price(best) else (best, misses + 1)
        return best

    def _growth(self, room: int, n_roots: int) -> list[Proposal]:
        return [
            lambda mover: mover.new_rules(min(self.longest, room), n_roots, self.objective.signed),
            lambda mover: mover.narrowings(self.longest),
        ]

    def _prune(self, current: Tuned) -> Tuned:
        while (smaller := self._round(current, [Mover.removals])) and self._price(smaller) < self._price(current):
            current = smaller
        return current

    def _price(self, tuned: Tuned) -> float:
        return tuned.cost + self.charge * tuned.size

    def _round(self, current: Tuned, proposals: list[Proposal]) -> Tuned | None:
        """Make the best move per condition and, among many classes, the next best ones that pay; then tune them all."""
        n_moves = -(-len(current.scores) // OUTPUTS_PER_MOVE)
        scores, size = list(current.scores), current.size
        made: set[int] = set()
        for gain, output, score, added in self._audition(current, proposals, N_AUDITIONS * n_moves):
            pays = gain > self.charge * np.sign(added) and size + added <= self.budget
            if not made or (pays and output not in made and len(made) < n_moves):
                scores[output], size = score, size + added
                made.add(output)
        return self.objective.tune(scores, 3) if made else None

    def _audition(self, current: Tuned, proposals: list[Proposal], count: int) -> list[Move]:
        """Tune the most promising moves briefly, each within its own output, and rank them by gain per condition."""
        outputs = np.array([evaluate(score, self.grid, self.placed) for score in current.scores])
        total, residual, curvature, _ = self.loss.derive(outputs)
        precision = np.float32(self.loss.likelihood(total, self.objective.weight)[1])

        def moves_for(job: tuple[int, Proposal]) -> list[Move]:
            output, propose = job
            scanner = Scanner(self.grid, self.bins, residual[output] * precision, curvature[output] * precision)
            return list(propose(Mover(output, current.scores[output], self.placed, scanner)))

        def isolate(output: int) -> tuple[Objective, float]:
            alone = Objective(self.grid, [Block(self.placed, self.loss.alone(output, outputs))], self.objective.signed)
            return alone, current.cost if len(outputs) == 1 else alone.tune([current.scores[output]], 0).cost

        def try_out(move: Move) -> Move:
            alone, before = isolated[move.output]
            tuned = alone.tune([move.score], 2)
            return move._replace(promise=(before - tuned.cost) / abs(move.added), score=tuned.scores[0])

        jobs = product(range(len(outputs)), proposals)
        moves = _best_first(chain.from_iterable(map_threads(moves_for, jobs, self.n_threads)))[:count]
        moved = sorted({move.output for move in moves})
        isolated = dict(zip(moved, map_threads(isolate, moved, self.n_threads), strict=True))
        return _best_first(map_threads(try_out, moves, self.n_threads))


def _best_first(moves: Iterable[Move]) -> list[Move]:
    return sorted(moves, key=lambda move: -move.promise)
