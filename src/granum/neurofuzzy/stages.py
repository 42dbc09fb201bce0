"""The stages of the perception-based classifier: their granules and rules, and how a row passes through them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.models.aggregation import BEST
from granum.models.conditions import Between, Condition, Values, level_names, shorter_set
from granum.models.rules import Count, Rule, RuleSet
from granum.models.text import show_class
from granum.tables.encoder import Cells, Encoder
from granum.tables.targets import Target

Ints = NDArray[np.int64]
DECIDED, OUTSIDE, OVERLAP = range(3)
POINTS = 5.0  # They only shape the probabilities of a stage's `RuleSet`.


class Granule(NamedTuple):
    """This is a closed interval of a column, and the classes whose range covers it."""

    name: str
    lower: float
    upper: float
    classes: tuple[Any, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Stage:
    """`rules` has one rule for each class with rows in the stage, and a condition's fade is its column's deviation."""

    rules: RuleSet
    sizes: Ints  # The rows of each class that came to it,
    n_decided: Ints  # and that it decided.

    @property
    def decided(self) -> dict[Any, int]:
        return dict(zip(np.asarray(self.rules.target.classes).tolist(), self.n_decided.tolist(), strict=True))

    @property
    def undecided(self) -> int:
        return int(self.sizes.sum() - self.n_decided.sum())

    @property
    def granules(self) -> dict[str, list[Granule]]:
        """These are the granules of each numeric column."""
        classes, ranges = np.asarray(self.rules.target.classes).tolist(), {}  # type: ignore[var-annotated]
        for rule in self.rules:
            for condition in rule.conditions:
                if isinstance(condition, Between):
                    ranges.setdefault(condition.column, {})[classes[rule.outcome]] = condition.lower, condition.upper
        return {name: _granulate(ends) for name, ends in ranges.items()}

    def __repr__(self) -> str:
        counts = [f"{show_class(self.rules.target, at)} {count:,}" for at, count in enumerate(self.n_decided) if count]
        return f"Decided: {', '.join(counts) or 'none'}. Undecided: {self.undecided:,}.\n{self.rules}"

    def fires(self, cells: Cells) -> NDArray[np.bool_]:
        """Tell where `distances` are 0, which is far quicker to find."""
        inside = np.repeat((self.sizes > 0)[:, None], cells.n_rows, axis=1)
        for rule in self.rules:
            for condition in rule.conditions:
                values = cells.columns[condition.column]
                if isinstance(condition, Between):
                    inside[rule.outcome] &= ~((values < condition.lower) | (values > condition.upper))
                else:
                    inside[rule.outcome] &= condition.degree(values, self.rules.encoder[condition.column]) == 1
        return inside.T

    def distances(self, cells: Cells) -> Values:
        """Return the squared distance from each row to each class's rule.

        A category that is not held counts as one deviation.
        """
        squares = np.repeat(np.where(self.sizes > 0, 0, np.inf)[:, None], cells.n_rows, axis=1)
        for rule in self.rules:
            for condition in rule.conditions:
                values = cells.columns[condition.column]
                if isinstance(condition, Between):
                    gaps = np.fmax(np.maximum(condition.lower - values, values - condition.upper), 0)
                    squares[rule.outcome] += np.square((gaps / condition.fade).clip(1e-100 * (gaps > 0), 1e100))
                else:
                    squares[rule.outcome] += 1 - condition.degree(values, self.rules.encoder[condition.column])
        return squares.T


class Verdicts(NamedTuple):
    answers: Ints  # Also where the reason is not DECIDED.
    reasons: Ints
    stages: Ints
    candidates: NDArray[np.bool_]  # (rows, classes)


def learn_stages(cells: Cells, codes: Ints, encoder: Encoder, target: Target, most: int) -> list[Stage]:
    stages: list[Stage] = []
    deviations, n_classes = _deviations(cells), len(target.labels)
    while len(codes) and len(stages) < most and (not stages or stages[-1].n_decided.any()):
        rules, sizes = state_rules(cells, codes, encoder, target, deviations), np.bincount(codes, minlength=n_classes)
        fired = Stage(rules, sizes, sizes).fires(cells)
        decided, covered = fired.sum(axis=1) == 1, fired.sum(axis=0).tolist()
        counts = {
            (rule.conditions, rule.outcome): Count(covered[rule.outcome], float(sizes[rule.outcome])) for rule in rules
        }
        stages.append(Stage(replace(rules, counts=counts), sizes, np.bincount(codes[decided], minlength=n_classes)))
        cells, codes = cells.take(np.flatnonzero(~decided)), codes[~decided]
    return stages


def state_rules(
    cells: Cells, codes: Ints, encoder: Encoder, target: Target, deviations: Mapping[str, float] | None
) -> RuleSet:
    order = np.argsort(codes, kind="stable")
    present, starts = np.unique(codes[order], return_index=True)
    conditions: list[list[Condition]] = [[] for _ in present]
    for name, values in cells.columns.items():
        if encoder[name].categories:
            found = _sets(encoder, name, np.split(values[order], starts[1:]))
        else:
            ends = np.array([extreme.reduceat(values[order], starts) for extreme in (np.fmin, np.fmax)]).T
            found = _ranges(name, ends, (deviations or _deviations(cells))[name])
        for at, condition in found:
            conditions[at].append(condition)
    rules = [Rule(tuple(held), code, POINTS) for code, held in zip(present.tolist(), conditions, strict=True) if held]
    return RuleSet(tuple(rules), (0.0,) * len(target.labels), target, encoder, decision=BEST)


def judge(stages: list[Stage], cells: Cells) -> Verdicts:
    n_rows, rows = cells.n_rows, np.arange(cells.n_rows)
    found = Verdicts(*np.zeros((3, n_rows), np.int64), np.ones((n_rows, len(stages[0].sizes)), bool))  # type: ignore[call-arg]
    for position, stage in enumerate(stages):
        possible = found.candidates[rows] & (stage.sizes > 0)
        # Where no candidate has a rule here, the overlap stands.
        if not (going := possible.any(axis=1)).all():
            rows, possible, cells = rows[going], possible[going], cells.take(np.flatnonzero(going))
        nearest = possible & stage.fires(cells)
        n_fired = nearest.sum(axis=1)
        if len(outside := np.flatnonzero(n_fired == 0)):
            distances = np.where(possible[outside], stage.distances(cells.take(outside)), np.inf)
            nearest[outside] = distances == distances.min(axis=1, keepdims=True)
        found.answers[rows], found.stages[rows] = np.where(nearest, stage.sizes, -1).argmax(axis=1), position
        found.reasons[rows] = np.select([n_fired == 1, n_fired == 0], [DECIDED, OUTSIDE], OVERLAP)
        found.candidates[rows] = np.where(n_fired[:, None] > 0, nearest, possible)
        rows, cells = rows[n_fired > 1], cells.take(np.flatnonzero(n_fired > 1))
        if not len(rows):
            break
    return found


def _deviations(cells: Cells) -> dict[str, float]:
    known = {name: values[~np.isnan(values)] for name, values in cells.columns.items()}
    return {name: float(f"{column.std() if len(column) else 0:.3g}") or 1.0 for name, column in known.items()}


def _sets(encoder: Encoder, name: str, parts: list[Values]) -> Iterator[tuple[int, Condition]]:
    for at, values in enumerate(parts):
        held = set(np.unique(values[values >= 0]).astype(int).tolist())
        if 0 < len(held) < len(encoder[name].categories):
            yield at, replace(shorter_set(encoder[name], held, False), unknown=1.0)


def _ranges(name: str, ends: Values, deviation: float) -> Iterator[tuple[int, Condition]]:
    known = np.flatnonzero(ends[:, 0] <= ends[:, 1])
    if len(known):
        covered = _cut(ends[known])[1]
        names, firsts, lasts = level_names(len(covered)), covered.argmax(axis=0), covered[::-1].argmax(axis=0)
        for at, first, last in zip(known.tolist(), firsts, lasts, strict=True):
            lower, upper = ends[at].tolist()
            yield at, Between(name, lower, upper, deviation, " to ".join(dict.fromkeys([names[first], names[~last]])))


def _granulate(ranges: Mapping[Any, tuple[float, float]]) -> list[Granule]:
    pieces, covered = _cut(np.array(list(ranges.values())))
    parts = zip(level_names(len(pieces)), pieces.tolist(), covered, strict=True)
    return [Granule(name, lower, upper, tuple(compress(ranges, mask))) for name, (lower, upper), mask in parts]


def _cut(ends: Values) -> tuple[Values, NDArray[np.bool_]]:
    """Return the pieces between neighbouring ends that lie in some range, and as (pieces, ranges) in which."""
    cuts = np.unique(ends)
    pieces = np.unique(np.vstack([np.c_[cuts[:-1], cuts[1:]], ends[ends[:, 0] == ends[:, 1]]]), axis=0)
    covered = (ends[:, 0] <= pieces[:, :1]) & (pieces[:, 1:] <= ends[:, 1])
    return pieces[covered.any(axis=1)], covered[covered.any(axis=1)]
