"""The points at which a fuzzy system's output is sampled for its centroid."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from granum.models.conditions import Values
from granum.neurofuzzy.terms import Gaussian, Term

MIN_STEPS = 20  # A term that spans fewer steps of the even grid gets a finer one.
STEPS_PER_PIECE = 16


class OutputSamples(NamedTuple):
    """The midpoint rule: each point stands for an interval, and each term has a degree there."""

    points: Values
    widths: Values
    degrees: dict[str, Values]


def sample_output(terms: Mapping[str, Term], lowest: float, highest: float, resolution: int) -> OutputSamples:
    """Cut the range into `resolution` even steps, and more finely where those would miss a term's shape."""
    even, step = np.linspace(lowest, highest, resolution + 1, retstep=True)
    added = [np.array([lowest, highest])]
    for term in terms.values():
        knots = np.clip(term.knots, lowest, highest)
        body = knots[1:-1] if isinstance(term, Gaussian) else knots
        if knots[0] < knots[-1] and np.ptp(body) < MIN_STEPS * step:
            even = even[(even < knots[0]) | (even > knots[-1])]
            added += [np.linspace(start, stop, STEPS_PER_PIECE + 1) for start, stop in pairwise(knots)]
        elif knots[0] < knots[-1]:
            added += [np.array(side) for side in pairwise(knots) if side[1] - side[0] < step]  # Upright sides.
    edges = np.unique(np.concatenate([even, *added]))
    points = (edges[:-1] + edges[1:]) / 2
    degrees = np.array([term(points) for term in terms.values()])
    # Neighbours in which no term changes count as one, which pays for the finer steps.
    firsts = np.flatnonzero(np.append(True, np.diff(degrees).any(axis=0)))
    edges = np.append(edges[firsts], highest)
    return OutputSamples(
        (edges[:-1] + edges[1:]) / 2, np.diff(edges), dict(zip(terms, degrees[:, firsts].copy(), strict=True))
    )
