"""A few short, crisp rules for each group of rows."""

from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from granum.boxes.model import Codes
from granum.messages import check_number
from granum.models.aggregation import BEST
from granum.models.conditions import Between, Condition, Values, shorter_set
from granum.models.points import fit_temperature
from granum.models.rules import Rule, RuleSet
from granum.models.small_cells import forget_rare_categories
from granum.runtime import serial_blas
from granum.tables.columns import Column
from granum.tables.encoder import Cells, Encoder
from granum.tables.targets import Target

Flags = NDArray[np.bool_]
Bounds = dict[int, tuple[int, int]]  # By column: the positions of its two ends among the candidates.
MAX_ROWS, MAX_COLUMNS, MAX_GROUPS = 2000, 40, 100
QUANTILES = np.array([0, 1, 2.5, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 97.5, 99, 100]) / 100
MISS_WEIGHT = 0.5  # Of a row that a rule leaves out, next to a stranger that it takes in.
COMPLEXITY_PENALTY = 0.01  # For a bound, in the F-score.
MIN_SHARE = 0.05  # Of its group, that a further rule must add.


def describe_groups(
    cells: Cells, groups: Codes, encoder: Encoder, target: Target, max_rules: int, max_rule_length: int
) -> RuleSet:
    """Return rules that tell each group of rows from the others. Only the hundred largest groups get rules."""
    check_number(max_rules, "max_rules", Integral, min_val=1)
    check_number(max_rule_length, "max_rule_length", Integral, min_val=1)
    columns, order = [encoder[name] for name in cells.columns], np.random.default_rng(0).permutation(len(groups))
    sizes, rules = np.bincount(groups), []
    with serial_blas():
        for group in np.sort(np.argsort(-sizes, kind="stable")[: min(MAX_GROUPS, np.count_nonzero(sizes))]).tolist():
            members, others = (order[(groups[order] == group) == inside][:MAX_ROWS] for inside in (True, False))
            if len(others):
                matrix = np.column_stack([values[np.r_[members, others]] for values in cells.columns.values()])
                stranger_weight = (len(groups) - sizes[group]) / len(others) * len(members) / sizes[group]
                search = _GroupRules(columns, matrix, len(members), stranger_weight)
                rules += [Rule(conditions, group, 1.0) for conditions in search.cover(max_rules, max_rule_length)]
    # Groups without a rule all score alike, and thousands of them would fill the memory.
    described = np.unique([0, *(rule.outcome for rule in rules)])
    codes = np.where(np.isin(groups, described), np.searchsorted(described, groups), -1)
    few = tuple(replace(rule, outcome=int(np.searchsorted(described, rule.outcome))) for rule in rules)
    trial = RuleSet(few, (0.0,) * len(described), Target(target.name, described), encoder, decision=BEST)
    trial = forget_rare_categories(fit_temperature(trial, cells.take(order[:MAX_ROWS]), codes[order[:MAX_ROWS]]), cells)
    pointed = tuple(replace(rule, outcome=int(described[rule.outcome])) for rule in trial)
    agreement = float(np.mean(trial.predict(cells) == groups))
    found = RuleSet(pointed, (0.0,) * len(target.labels), target, trial.encoder, {}, BEST, agreement)
    return found.count_encoded(cells, groups)


class _GroupRules:
    """This finds rules for the group of the first `n_inside` rows.

    A category counts as the share of its rows that are in the group.
    """

    def __init__(self, columns: list[Column], matrix: Values, n_inside: int, stranger_weight: float) -> None:
        self.inside, self.stranger_weight, self.shares = np.arange(len(matrix)) < n_inside, stranger_weight, {}
        for column, values in zip(columns, matrix.T, strict=True):
            if column.categories:
                codes, width = np.fmax(values, -1).astype(np.intp) + 1, len(column.categories) + 1
                shares = np.bincount(codes, self.inside, width) / (np.bincount(codes, minlength=width) + 1)
                self.shares[column.name], shares[0] = shares[1:], np.nan
                values[:] = shares[codes]
        inner = np.ma.masked_invalid(matrix[:n_inside])
        # Strangers outside the group's middle show which columns are worth a closer look.
        away = np.ma.filled(np.abs(matrix[n_inside:] - inner.mean(axis=0)) > 1.5 * inner.std(axis=0), False).mean(
            axis=0
        )
        kept = [j for j in np.argsort(-away, kind="stable")[:MAX_COLUMNS] if inner[:, j].count()]
        self.columns, self.matrix = [columns[j] for j in kept], matrix[:, kept].T

    def cover(self, max_rules: int, longest: int) -> list[tuple[Condition, ...]]:
        wanted = self.inside.copy()
        rules: list[tuple[Condition, ...]] = []
        while len(rules) < max_rules and wanted.any() and self.columns:
            self._list_ends(wanted)
            bounds = self._grow(wanted, longest)
            covered = self._covered(bounds)
            gain, loss = (covered & wanted).sum(), self.stranger_weight * (covered & ~self.inside).sum()
            if not bounds or (rules and gain < max(MIN_SHARE * self.inside.sum(), 2 * loss, 2)):
                break
            rules.append(tuple(self._condition(j, bounds) for j in bounds))
            wanted &= ~covered
        return rules

    def _list_ends(self, wanted: Flags) -> None:
        ordered = np.sort(self.matrix[:, wanted], axis=1)
        last = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True) - 1, 0)
        ends = np.take_along_axis(ordered, np.rint(QUANTILES * last).astype(np.intp), axis=1)
        self.ends = np.pad(ends, ((0, 0), (1, 1)), constant_values=((0, 0), (-np.inf, np.inf)))
        self.below = (self.matrix[:, None] < self.ends[:, :, None]).astype(np.float32)
        self.above = (self.matrix[:, None] > self.ends[:, :, None]).astype(np.float32)
        self.above[[bool(column.categories) for column in self.columns]] = 0

    def _grow(self, wanted: Flags, longest: int) -> Bounds:
        """Add the best interval, and after each let the earlier ones adjust to it."""
        bounds: Bounds = {}
        for _ in range(longest):
            if not (added := self._best(bounds, wanted)):
                break
            bounds |= added
            for j in list(bounds)[:-1]:
                others = {other: ends for other, ends in bounds.items() if other != j}
                bounds = others | self._best(others, wanted)
        for j in list(bounds):  # Later bounds can leave an earlier one with nothing to keep out.
            others = {other: ends for other, ends in bounds.items() if other != j}
            bounds = others if (self._covered(others) == self._covered(bounds)).all() else bounds
        return bounds

    def _best(self, bounds: Bounds, wanted: Flags) -> Bounds:
        """Return an interval of another column that pays for its bounds, if there is one."""
        covered, n_ends = self._covered(bounds), self.ends.shape[1]
        kinds = np.array([covered & wanted, covered & ~self.inside], np.float32).T
        left = kinds.sum(axis=0) - (self.below @ kinds)[:, :, None] - (self.above @ kinds)[:, None]
        hits, strangers = left[..., 0].clip(0), left[..., 1].clip(0) * self.stranger_weight
        scores = hits / (hits + MISS_WEIGHT * (wanted.sum() - hits) + strangers)
        places = np.arange(n_ends)
        n_bounds = np.add.outer(places > 0, places < n_ends - 1, dtype=float)
        scores = scores * (1 - COMPLEXITY_PENALTY * n_bounds) - 1e-9 * np.subtract.outer(places, places)
        unbounded = scores[0, 0, -1] if bounds else 0
        useless = (left[..., 1] >= kinds[:, 1].sum()) | np.tri(n_ends, k=-1, dtype=bool)
        useless[:, :, 0] = useless[:, -1] = True  # Only missing values lie between two like infinities.
        scores[useless], scores[list(bounds)] = -1, -1
        j, low, high = np.unravel_index(scores.argmax(), scores.shape)
        return {int(j): (int(low), int(high))} if scores.max() > unbounded else {}

    def _covered(self, bounds: Bounds) -> Flags:
        covered = np.ones(len(self.inside), bool)
        for j, (low, high) in bounds.items():
            covered &= self.below[j, low] + self.above[j, high] == 0
        return covered

    def _condition(self, j: int, bounds: Bounds) -> Condition:
        column, values, (lower, upper) = self.columns[j], self.matrix[j], self.ends[j, list(bounds[j])].tolist()
        if column.categories:
            held = set(np.flatnonzero(self.shares[column.name] >= lower).tolist())
            return replace(shorter_set(column, held, False), unknown=1.0)
        fade = float(f"{np.nanmax(values) - np.nanmin(values):.2g}")
        values = values[self._covered({other: ends for other, ends in bounds.items() if other != j})]
        return Between(column.name, _round_out(lower, values, column), -_round_out(-upper, -values, column), fade)


def _round_out(lowest: float, values: Values, column: Column) -> float:
    """Return the roundest bound that lets in no further value. It is never far below the values that it has to hold."""
    if not (values < lowest).any():
        return -np.inf
    floor = values[values < lowest].max()
    whole = column.kind == "date" or not (values % 1 > 0).any()
    for decimals in range(0 if whole else -15, 17):
        candidate = round(lowest if whole else (floor + lowest) / 2, decimals) + 0.0
        if floor < candidate <= lowest:
            return float(candidate)
    return lowest
