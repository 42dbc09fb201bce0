"""From boxes to if-then rules in the user's units."""

from dataclasses import replace
from itertools import compress
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from granum.boxes.engine import Engine
from granum.boxes.kernels.store import Samples
from granum.boxes.pruning import confidence_factors, count_wins
from granum.messages import check_number
from granum.models.aggregation import BEST
from granum.models.boxes import BoxSet
from granum.models.conditions import Between, Condition, OneOf, Values, level_names, shorter_set
from granum.models.points import fit_temperature
from granum.models.rules import Rule, RuleSet
from granum.models.small_cells import forget_rare_categories
from granum.tables.encoder import Cells

Codes = NDArray[np.int64]
Singles = NDArray[np.float32]
MAX_ROWS = 4000  # On which sides and boxes are found to decide something.
MARGIN = 0.5  # The share of its lead over a rival rule that a row must keep when that rule loses sides.


def extract_rules(
    engine: Engine,
    cells: Cells,
    samples: Samples,
    decided: Codes,
    levels: int | None,
    simplify: bool,
    n_jobs: int | None,
) -> RuleSet:
    """Return the engine's boxes as rules, counted on these rows. `decided` are the labels that the model gives them."""
    if levels is not None:
        check_number(levels, "levels", Integral, min_val=2)
    boxes, sides = engine.boxes, _Sides(engine.boxes, levels)
    wins, right = count_wins(boxes, engine.winners(samples, False, n_jobs), samples)
    confidences, chosen = confidence_factors(boxes, wins, right), np.flatnonzero(boxes.codes)
    some = np.random.default_rng(0).permutation(len(decided))[:MAX_ROWS]
    if simplify:
        nearest = engine.class_bests(samples.take(some), n_jobs)[1][np.arange(len(some)), decided[some]]
        chosen = np.intersect1d(chosen, nearest)
    chosen = chosen[np.argsort(-right[chosen], kind="stable")]
    kept = sides.stated[chosen]
    if simplify:
        chosen, kept = _simplify(sides, chosen, cells.take(some), decided[some])

    listed = tuple(
        Rule(conditions, int(boxes.codes[box]) - 1, 1.0, round(float(confidences[box]), 2))
        for box, stated in zip(chosen.tolist(), kept, strict=True)
        if (conditions := sides.conditions(box, stated))
    )
    rules = RuleSet(listed, (0.0,) * len(boxes.target.labels), boxes.target, boxes.encoder, decision=BEST)
    rules = forget_rare_categories(fit_temperature(rules, cells.take(some), samples.labels[some] - 1), cells)
    agreement = float(np.mean(rules.predict(cells, n_jobs=n_jobs) == boxes.name_codes(decided)))
    labelled = np.flatnonzero(samples.labels)
    rules = rules.count_encoded(cells.take(labelled), samples.labels[labelled] - 1, n_jobs)
    return replace(rules, agreement=agreement)


class _Sides:
    """Boxes as rounded, one-sided conditions: the numeric columns' lower ends, their upper ends, and sets."""

    def __init__(self, boxes: BoxSet, levels: int | None) -> None:
        self.boxes, self.levels, space = boxes, levels, boxes.space
        at = [j for j, name in enumerate(space.names) if name not in space.positions]
        self.numeric = [space.names[j] for j in at]
        self.allowed = {name: boxes.allowed_categories(name) for name in boxes.columns if name not in self.numeric}
        scaled = np.sort(boxes.corners, axis=1)
        if levels:
            scaled = np.rint(scaled.clip(0, 1) * (levels - 1)) / (levels - 1)
        self.scaled, fades = scaled[:, :, at], space.span[at] / boxes.slopes[at]
        self.origin = space.origin[at]
        self.fades = np.array([float(f"{fade:.3g}") for fade in fades])
        # Outwards, to a thousandth or so of the distance over which membership fades, and to whole days if that is few.
        decimals = 3 - np.floor(np.log10(np.minimum(fades, space.span[at])))
        dated = np.array([boxes.encoder[name].kind in ("date", "time") for name in self.numeric], bool)
        decimals[dated & (decimals < 3)] = 0
        ends = space.to_units(scaled)[:, :, at]
        up, down = 10.0 ** np.maximum(decimals, 0), 10.0 ** np.maximum(-decimals, 0)
        self.lower = np.floor(ends[:, 0] * up / down + 1e-6) * down / up
        self.upper = np.ceil(ends[:, 1] * up / down - 1e-6) * down / up
        if levels:  # The outermost levels are open-ended.
            self.lower[self.scaled[:, 0] == 0], self.upper[self.scaled[:, 1] == 1] = np.nan, np.nan
        narrowed = [held.any(axis=1) & ~held.all(axis=1) for held in self.allowed.values()]
        self.stated = np.column_stack([~np.isnan(self.lower), ~np.isnan(self.upper), *narrowed])

    def lay_out(self, cells: Cells) -> tuple[Singles, Codes]:
        """Return the numbers and the categories as (columns, rows). Numbers are in fades, and in single precision."""
        numbers = np.array([cells.columns[name] for name in self.numeric]).reshape(-1, cells.n_rows)
        codes = np.array([np.fmax(cells.columns[name], -1) for name in self.allowed], np.int64)
        return np.ascontiguousarray(self._in_fades(numbers.T).T), codes.reshape(-1, cells.n_rows)

    def gaps(self, box: int, numbers: Singles, codes: Codes, wanted: NDArray[np.bool_]) -> Singles:
        """Return one minus the degree of each wanted side, as (sides, rows), but not yet held between 0 and 1."""
        low, high, sets = np.split(wanted, [len(numbers), 2 * len(numbers)])
        gaps = np.empty((np.count_nonzero(wanted), numbers.shape[1]), np.float32)
        below, above, strangers = np.split(gaps, np.cumsum([low.sum(), high.sum()]))
        np.subtract(np.c_[self._in_fades(self.lower[box])[low]], numbers if low.all() else numbers[low], out=below)
        np.subtract(numbers if high.all() else numbers[high], np.c_[self._in_fades(self.upper[box])[high]], out=above)
        for place, (held, values) in enumerate(compress(zip(self.allowed.values(), codes, strict=True), sets)):
            strangers[place] = np.append(~held[box], False)[values]
        return gaps

    def distances(self, box: int, numbers: Singles, codes: Codes, wanted: NDArray[np.bool_]) -> Singles:
        return np.fmin(np.fmax.reduce(self.gaps(box, numbers, codes, wanted), initial=0), 1)

    def _in_fades(self, values: Values) -> Singles:
        return ((values - self.origin) / self.fades).clip(-1e30, 1e30).astype(np.float32)

    def conditions(self, box: int, kept: NDArray[np.bool_]) -> tuple[Condition, ...]:
        found: list[Condition] = []
        n_numeric = len(self.numeric)
        for j in np.flatnonzero(kept[:n_numeric] | kept[n_numeric : 2 * n_numeric]).tolist():
            stated = bool(kept[j]), bool(kept[n_numeric + j])
            lower, upper = np.where(stated, [self.lower[box, j], self.upper[box, j]], [-np.inf, np.inf]).tolist()
            found.append(Between(self.numeric[j], lower, upper, float(self.fades[j]), self._words(box, j, stated)))
        for (name, held), wanted in zip(self.allowed.items(), kept[2 * n_numeric :], strict=True):
            if wanted:
                condition: OneOf = shorter_set(self.boxes.encoder[name], set(np.flatnonzero(held[box]).tolist()), False)
                found.append(replace(condition, unknown=1.0))
        return tuple(found)

    def _words(self, box: int, j: int, stated: tuple[bool, bool]) -> str:
        if not self.levels:
            return ""
        names = level_names(self.levels)
        steps = self.levels - 1
        first, last = np.where(stated, np.rint(self.scaled[box, :, j] * steps), [0, steps]).astype(int)
        return names[first] if first == last else f"{names[first]} to {names[last]}"


def _simplify(sides: _Sides, chosen: Codes, cells: Cells, decided: Codes) -> tuple[Codes, NDArray[np.bool_]]:
    """Return the boxes, and the sides of each, that are needed for these rows to keep their class."""
    laid_out, labels = sides.lay_out(cells), sides.boxes.codes[chosen]
    of_class = labels[:, None] == decided
    distances = np.array([sides.distances(box, *laid_out, sides.stated[box]) for box in chosen])
    to_class, kept = np.where(of_class, distances, np.float32(1)).min(axis=0), np.zeros_like(sides.stated[chosen])
    for place, box in enumerate(chosen):
        threatened, stated = ~of_class[place] & (distances[place] > to_class), np.flatnonzero(sides.stated[box])
        least = (to_class + MARGIN * (distances[place] - to_class))[threatened]
        numbers, codes = (part.compress(threatened, axis=1) for part in laid_out)
        gaps = sides.gaps(box, numbers, codes, sides.stated[box])
        kept[place, stated[_cover(gaps >= least) or slice(1)]] = True
        distances[place] = sides.distances(box, *laid_out, kept[place])
        to_class = np.where(of_class[place], np.minimum(to_class, distances[place]), to_class)

    to_rivals = np.where(of_class, np.float32(np.inf), distances).min(axis=0)
    lead = np.minimum(to_rivals, 1) - to_class
    needed = _cover(of_class & (distances < to_rivals) & (distances <= to_class + (1 - MARGIN) * lead))
    needed += [int(np.argmax(labels == label)) for label in np.setdiff1d(labels, labels[needed])]
    return chosen[sorted(needed)], kept[sorted(needed)]


def _cover(covers: NDArray[np.bool_]) -> list[int]:
    """Return a few rows of the matrix, chosen greedily, that together cover every column that any does."""
    picked, gains, open_ = [], covers.sum(axis=1, dtype=np.int32), np.ones(covers.shape[1], bool)
    while gains.any():
        picked.append(int(gains.argmax()))
        newly = open_ & covers[picked[-1]]
        open_ &= ~newly
        gains -= covers.compress(newly, axis=1).sum(axis=1, dtype=np.int32)
    return picked
