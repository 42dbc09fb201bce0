"""Where a network's rules start: at clusters, or at an expert's system."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2

from granum.messages import InputError, quote, quote_some
from granum.models.conditions import Values
from granum.neurofuzzy.grammar import Joined
from granum.neurofuzzy.system import FuzzySystem, conditions_of
from granum.neurofuzzy.terms import Gaussian
from granum.preprocessing.space import Space
from granum.tables import words
from granum.tables.duplicates import find_duplicates
from granum.tables.targets import Target

CLUSTERED_ROWS = 5000
OUTPUT_WIDTH = 0.5


class Start(NamedTuple):
    centres: Values
    widths: Values
    input_weights: Values
    rule_weights: Values
    outcomes: NDArray[np.float64]  # For each rule, its class or its standardised number.
    output_widths: Values


def from_clusters(X: Values, y: Values, n_rules: int, by_class: bool, rng: np.random.Generator) -> Start:
    """Return rules at clusters of each class, or of inputs and number together. Larger classes get any odd rules."""
    points = np.c_[X, y]
    if by_class:
        classes, sizes = np.unique(y, return_counts=True)
        turns = np.argsort(np.argsort(-sizes, kind="stable"))
        counts = n_rules // len(classes) + (turns < n_rules % len(classes))
        found = np.vstack(
            [_cluster(points[y == label], count, rng) for label, count in zip(classes, counts, strict=True)]
        )
    else:
        found = _cluster(points, n_rules, rng)
    centres, ones = np.ascontiguousarray(found[:, :-1]), np.ones(len(found))
    # So wide that a product over all the inputs does not vanish.
    widths = np.full(centres.shape, np.sqrt(X.shape[1]))
    return Start(centres, widths, np.ones(centres.shape), ones, found[:, -1].round(9), OUTPUT_WIDTH * ones)


def from_expert(system: FuzzySystem, space: Space, target: Target, centre: float, scale: float) -> Start:
    """Return the system's rules as a start. `centre` and `scale` standardise a number.

    An input that a rule does not name has the weight 0 there.
    """
    shape, n_rules = (len(system.parsed), len(space.names)), len(system.parsed)
    weights = np.array([rule.weight for rule in system.parsed])
    start = Start(np.zeros(shape), np.full(shape, np.sqrt(shape[1])), np.zeros(shape), weights, *np.ones((2, n_rules)))
    for at, rule in enumerate(system.parsed):
        named = conditions_of(rule.premise)
        terms = [system.inputs[part.variable][part.term] for part in named]
        terms += [system.terms[rule.term]] * target.is_numeric
        bells = [term for term in terms if isinstance(term, Gaussian)]
        plain = not isinstance(rule.premise, Joined) or (rule.premise.by, rule.premise.parts) == ("and", tuple(named))
        if (
            not plain
            or len(bells) < len(terms)
            or len({part.variable for part in named if not part.negated}) < len(named)
        ):
            raise InputError(f"To be learned from, rule {at + 1} must be an AND of Gaussian terms, one to an input.")
        for part, bell in zip(named, bells, strict=False):
            (j,) = words.find([words.tidy(part.variable)], space.names)
            if j < 0 or space.names[j] in space.positions:
                raise InputError(f"The table has no numeric column {quote(part.variable)}.")
            start.centres[at, j] = (bell.centre - space.origin[j]) / space.span[j]
            start.widths[at, j], start.input_weights[at, j] = np.sqrt(2) * bell.deviation / space.span[j], 1
        if target.is_numeric:
            start.outcomes[at] = (bells[-1].centre - centre) / scale
            start.output_widths[at] = np.sqrt(2) * bells[-1].deviation / scale
        elif (code := words.find([rule.term], target.labels)[0]) >= 0:
            start.outcomes[at] = code
        else:
            raise InputError(f"The term {quote(rule.term)} is none of the classes {quote_some(target.labels)}.")
    return start


def _cluster(points: Values, count: int, rng: np.random.Generator) -> Values:
    points = points[rng.permutation(len(points))[:CLUSTERED_ROWS]]
    with warnings.catch_warnings(action="ignore"):  # A cluster that empties keeps its last centre, which will do.
        return kmeans2(points, min(count, len(find_duplicates(points)[0])), minit="++", rng=rng)[0]
