"""The patients for whom the CDS rules give no answer."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.liver.quantities import QUANTITIES, find_unit, recognise, unit_text
from granum.models.conditions import Between, Values
from granum.models.rules import RuleSet
from granum.preprocessing.quantiles import Scale

TIE = 1e-9
Box = list[tuple[float, float]]  # The two ends in each column.


def possible_range(scale: Scale, name: str) -> tuple[float, float]:
    """Return the lowest and highest value that a column can have, in the training table's unit.

    A column of age, AST, ALT or platelets has that quantity's limits, if its training median bears them out. Any
    other column cannot be negative if it never was in training.
    """
    lowest = float(scale.knots[name][0, 0])
    for key, quantity in QUANTITIES.items():
        if recognise(key, [name]):
            unit = find_unit(key, unit_text(key, name) or scale.encoder[name].unit) or quantity.units[0]
            low, high = (end / unit.factor for end in quantity.possible)
            if max(low, 1 / unit.factor) <= scale.medians[name] <= high:
                return 0 if key == "age" else min(low, lowest) if lowest > 0 else low, high
            if lowest > 0:  # In some other unit.
                return np.finfo(float).tiny, np.inf
    return 0 if lowest >= 0 and scale.encoder[name].kind == "number" else -np.inf, np.inf


class Regions(NamedTuple):
    """These are rules as (rules, columns) arrays.

    A rule holds fully between its ends, and not at all from a `fade` away.
    """

    lower: Values
    upper: Values
    fade: Values
    classes: NDArray[Any]
    ordered: bool  # Whether the earlier rule wins a tie. Otherwise any may.

    @classmethod
    def of_rules(cls, rules: RuleSet, names: list[str]) -> "Regions":
        lower, upper, fade = (np.full((len(rules), len(names)), fill) for fill in (-np.inf, np.inf, 1.0))
        for number, rule in enumerate(rules):
            for condition in rule.conditions:
                assert isinstance(condition, Between)
                at = number, names.index(condition.column)
                lower[at], upper[at], fade[at] = condition.lower, condition.upper, condition.fade
        return cls(lower, upper, fade, np.array([rule.outcome for rule in rules]), True)

    def could_change(self, point: Values, answer: int, domain: Values) -> bool:
        """Tell whether another class wins for some values of the point's NaNs, within the (2, columns) domain.

        The nearest rule wins. A rival does best where the missing values add nothing to the distance that the known
        ones give it. It wins there unless rules of the answer, at least as near, cover all those values.
        """
        missing = np.isnan(point)
        gaps = np.maximum(self.lower - point, point - self.upper) / self.fade
        distances, agreeing = gaps[:, ~missing].max(axis=1, initial=0).clip(max=1), self.classes == answer
        lower, upper, fade = self.lower[:, missing], self.upper[:, missing], self.fade[:, missing]
        lowest, highest = domain[:, missing]
        numbers = np.arange(len(distances))
        for rival in np.flatnonzero(~agreeing).tolist():
            earlier = (numbers < rival) & self.ordered
            for distance in {distances[rival], 1.0}:  # At 1 no rule holds, wherever the values are.
                if distance == 1 and earlier.any():
                    continue
                reach = distance + np.where(earlier, TIE, -TIE)
                reach[rival] = distance if distance < 1 else np.inf
                starts = np.maximum(lower - reach[:, None] * fade, lowest)
                stops = np.minimum(upper + reach[:, None] * fade, highest)
                boxes = np.stack([starts, stops], axis=2)
                covers = boxes[agreeing & (distances <= reach)].tolist()
                if (starts[rival] <= stops[rival]).all() and not _is_covered(boxes[rival].tolist(), covers):
                    return True
        return False


def _is_covered(box: Box, covers: list[Box]) -> bool:
    """Cut the first cover out of the box, and ask the same of each piece that is left."""
    if not covers:
        return False
    cover, *others = covers
    if any(start > high or stop < low for (low, high), (start, stop) in zip(box, cover, strict=True)):
        return _is_covered(box, others)
    for at, ((low, high), (start, stop)) in enumerate(zip(box, cover, strict=True)):
        for piece in [(low, start)] * (low < start) + [(stop, high)] * (stop < high):
            if not _is_covered([*box[:at], piece, *box[at + 1 :]], others):
                return False
        box = [*box[:at], (max(low, start), min(high, stop)), *box[at + 1 :]]
    return True
