"""Rules that are searched on a sample, and tuned and counted on all partitions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from granum.base import weigh_classes
from granum.models.partitions import Corpus, Part
from granum.models.rules import Count, RuleSet
from granum.rules.learner import MIN_OF_A_CLASS, SEARCH_ROWS, WholeTable
from granum.rules.optimizer import Block, Objective, ParameterLayout, Quadratic, Vector, add_up
from granum.runtime import serial_blas
from granum.tables.encoder import Encoded, Encoder
from granum.tables.sampling import sampling_rates


@dataclass
class SpreadObjective(Objective):
    """Its one local block only shows the kind of loss."""

    corpus: Any = None
    kept: list[Any] = field(default_factory=list)  # For each partition, a task that has its blocks.

    @property
    def weight(self) -> float:
        return float(len(self.corpus))

    def on_blocks(self, layout: ParameterLayout, parameters: Vector, differentiate: bool) -> list[Quadratic]:
        cluster = self.corpus.cluster
        return cluster.compute(cluster.map(partial(_expand, layout, parameters, differentiate), self.kept))


def fit_rules(corpus: Corpus, learn: Callable[..., RuleSet], class_weight: Any) -> RuleSet:
    """Return the rules that `learn` finds, given a sample's X and y and the `WholeTable`, with all rows' counts."""
    cluster, counts = corpus.cluster, corpus.counts
    data, labels = corpus.sample(sampling_rates(counts, SEARCH_ROWS, MIN_OF_A_CLASS))

    def spread(local: Objective, make_blocks: Callable[[Any, Any], list[Block]]) -> Objective:
        kept = cluster.keep(cluster.map(partial(_make_blocks, make_blocks), corpus.parts))
        return SpreadObjective(local.blocks, local.make_program, corpus=corpus, kept=kept)

    weights = np.ones(1)
    if not corpus.target.is_numeric:
        weights = weigh_classes(class_weight, corpus.target, counts)
    whole = WholeTable(counts, weights / np.average(weights, weights=counts), spread)
    rules = learn(data, labels, whole if len(data) < len(corpus) else None)
    tallies = cluster.compute(cluster.map(partial(_count, rules, corpus.encoder), corpus.parts))
    sums = {key: np.sum([tally[key] for tally in tallies], axis=0).tolist() for key in rules.counts}
    return replace(rules, counts={key: Count(int(rows), total) for key, (rows, total) in sums.items()})


def _make_blocks(make: Callable[[Any, Any], list[Block]], part: Part) -> list[Block]:
    return make(part.matrix, part.y)


def _expand(layout: ParameterLayout, parameters: Vector, differentiate: bool, blocks: list[Block]) -> Quadratic:
    with serial_blas():
        return add_up([layout.expand(block, parameters, differentiate) for block in blocks])


def _count(rules: RuleSet, encoder: Encoder, part: Part) -> Any:
    cells = rules.encoder.read(Encoded(encoder, part.matrix), rules.columns)
    return rules.count_encoded(cells, part.y, 1).counts
