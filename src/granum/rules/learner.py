"""From encoded rows to finished rules: sample, teach, search, tune on every row, and round."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.models.rules import RuleSet
from granum.rules.binning import BinMapper
from granum.rules.distillation import MAX_EXTRA, MAX_ROWS, Unlabelled, add_teacher_rows, lean_less, teacher_trust
from granum.rules.draft import AdditiveModel
from granum.rules.evaluation import RampProgram
from granum.rules.finishing import Finisher
from granum.rules.grouping import design_effect, number_groups
from granum.rules.losses import Loss
from granum.rules.optimizer import BLOCK_ROWS, Block, Objective
from granum.rules.penalty import Penalty
from granum.rules.search import RuleSearch, Settings
from granum.rules.support import Support, least_support
from granum.runtime import row_blocks, serial_blas
from granum.tables.encoder import Encoded
from granum.tables.sampling import sampling_rates
from granum.tables.targets import Target

SEARCH_ROWS, SPREADING_ROWS = 40_000, 10_000
MIN_OF_A_CLASS = 500  # In the search's sample, so that a rare class still earns its rules.


class WholeTable(NamedTuple):
    """A table that lies elsewhere, and of which the learner is given a sample."""

    counts: NDArray[np.int64]  # Of each class or, for a number, of all rows.
    weights: NDArray[np.float64]  # Of each class.
    spread: Callable[[Objective, Any], Objective]  # Moves an objective there, given how to make a part's blocks.

    def weigh_sample(self, y: NDArray[Any]) -> NDArray[np.float64]:
        """Return weights with which a sample that has extra rows of rare classes stands for the whole table."""
        if len(self.counts) == 1:
            return np.ones(len(y))
        return (self.weights * self.counts)[y] / np.bincount(y)[y]


class Examples(NamedTuple):
    """The rows to learn from. `y` holds class codes or numbers, and `unlabelled` further rows that have neither."""

    data: Encoded
    target: Target
    y: NDArray[Any]
    weights: NDArray[np.float64]
    unlabelled: NDArray[np.float64] | None


def learn_rules(
    start: RuleSet, examples: Examples, loss: Loss, settings: Settings, whole: WholeTable | None = None
) -> RuleSet:
    """Return uncounted rules that minimise the loss on the examples, or on the `whole` table that they are from.

    The rules of `start` come first among them, and its directions hold.
    """
    data, target, y, weights, unlabelled = examples
    weights, rng = weights / weights.mean(), settings.rng
    prepared = loss.prepare(target, y, weights)
    strata = np.zeros(len(y), np.intp) if target.is_numeric else np.asarray(y, np.intp)
    rows = _draw_sample(strata, rng)
    groups = number_groups(None if data.groups is None else data.groups[rows], len(rows))
    redundancy = design_effect(prepared.with_rows(y[rows], weights[rows]), groups)
    loss = prepared.with_rows(y, weights / redundancy)
    fewest = least_support(strata[rows], len(target.labels), redundancy)
    fewest = fewest if len(loss.targets) > 1 else fewest.min(keepdims=True)
    sample = np.asfortranarray(data.matrix[rows])
    with serial_blas():
        if unlabelled is None or len(y) > MAX_ROWS:
            mapper, more = BinMapper(sample, data.categorical, weights[rows], fewest.min(), start), None
        else:
            unlabelled, answers = _spread(examples, unlabelled, settings)
            pool = np.asfortranarray(np.vstack([sample, unlabelled]))
            mapper = BinMapper(
                pool, data.categorical, np.append(weights, np.ones(len(unlabelled))), fewest.min(), start
            )
            more = Unlabelled(unlabelled, answers)
        real = Block(mapper.transform(sample), loss.take(rows))
        block = add_teacher_rows(real, sample, mapper, groups, rng, more) if len(rows) == len(y) else real
        support = Support(mapper, real.transformed, fewest)
        n_columns = len(data.encoder.used)
        penalty = Penalty(
            mapper, loss.prices, len(rows), n_columns, block is not real and teacher_trust(n_columns) == 1
        )
        search = RuleSearch(mapper, block, settings, penalty, support)
        models, objective = search.run(), search.objective
        if whole or len(rows) < len(y):
            terms = [term for model in models for clause in model.clauses for term in clause.terms]
            used = np.unique([term.column for term in terms]).astype(np.intp)
            places = np.searchsorted(used, np.arange(sample.shape[1] + len(start)))
            make_program = partial(RampProgram, mapper=mapper, rows_of_columns=places)
            objective = Objective(_in_blocks(mapper, used, data.matrix, loss), make_program, settings.n_threads)
            counts = whole.counts if whole else np.bincount(strata, minlength=len(target.labels))
            if whole:
                objective = whole.spread(objective, partial(_blocks_of_part, mapper, used, prepared, whole.weights))
            models = _undo_sampling(models, counts, strata[rows])
            models = support.tune(objective, models, 8, counts.sum() * 2e-5).models
        elif block is not real:
            objective = replace(objective, blocks=lean_less(block, loss).split())
        finisher = Finisher(objective, mapper, support, data, sample, whole.weigh_sample(y) if whole else weights)
        base, rules = finisher.finish(models)
    return replace(start, rules=tuple(rules), base=tuple(base))


def _spread(examples: Examples, unlabelled: Any, settings: Settings) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """Return some unlabelled rows that a label reaches, and the answers that go with them to the teacher."""
    from granum.clusters.nodes import make_nodes
    from granum.clusters.relevance import spread_over

    data, y, n_classes = examples.data, np.asarray(examples.y, np.intp), len(examples.target.labels)
    unlabelled = unlabelled[settings.rng.permutation(len(unlabelled))[:SPREADING_ROWS]]
    groups = None if data.groups is None else np.pad(data.groups, (0, len(unlabelled)))  # Only labels are held out.
    nodes = make_nodes(Encoded(data.encoder, np.vstack([data.matrix, unlabelled]), groups))
    spreading = spread_over(nodes, np.append(y, np.full(len(unlabelled), -1)), n_classes, settings.n_threads)[0]
    kept = np.flatnonzero(spreading.reached[nodes.of_rows])[: len(y) + MAX_EXTRA]
    answers = spreading.chances(len(y))[1][nodes.of_rows[kept], int(n_classes == 2) :]
    return unlabelled[kept[len(y) :] - len(y)], answers.T.astype(np.float32)


def _draw_sample(strata: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    if len(strata) <= SEARCH_ROWS:
        return np.arange(len(strata))
    rates = sampling_rates(np.bincount(strata), SEARCH_ROWS, MIN_OF_A_CLASS)
    return np.flatnonzero(rng.random(len(strata)) < rates[strata])


def _undo_sampling(models: list[AdditiveModel], counts: NDArray[Any], sampled: NDArray[np.intp]) -> list[AdditiveModel]:
    """Return the models for the whole table. Sampling classes at different rates shifts only their intercepts."""
    shifts = np.log((counts + 1) / (np.bincount(sampled, minlength=len(counts)) + 1))
    shifts = shifts - shifts.mean() if len(models) > 1 else shifts[-1:] - shifts[0]
    return [model._replace(intercept=model.intercept + shift) for model, shift in zip(models, shifts, strict=True)]


def _in_blocks(mapper: BinMapper, used: NDArray[np.intp], X: NDArray[np.float64], loss: Loss) -> list[Block]:
    """Return the rows as blocks that hold only the columns in use."""
    return [Block(mapper.transform(X[rows], used), loss.take(rows)) for rows in row_blocks(len(X), BLOCK_ROWS)]


def _blocks_of_part(
    mapper: BinMapper, used: NDArray[np.intp], loss: Loss, class_weights: NDArray[np.float64], X: Any, y: Any
) -> list[Block]:
    weights = class_weights[y] if len(class_weights) > 1 else np.ones(len(y))
    return _in_blocks(mapper, used, X, loss.with_rows(y, weights))
