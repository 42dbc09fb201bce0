"""Which boxes decided each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import counted
from granum.models.boxes import BoxSet, gaps_to
from granum.models.conditions import Values, show_name
from granum.models.explanation import Explanation
from granum.models.text import fill, justify, show_class, show_probability

if TYPE_CHECKING:
    import polars as pl

MAX_BOXES, MAX_COLUMNS = 4, 3  # In the text for one row.


@dataclass(frozen=True, eq=False, repr=False)
class BoxExplanation(Explanation):
    """For each row, a few boxes: each class's best or, where boxes vote, the voters."""

    boxes: BoxSet
    corners: Values  # The rows, scaled.
    answers: NDArray[np.int64]  # As the boxes' codes.
    probabilities: Values  # Of those answers, or NaN for clusters.
    reasons: NDArray[np.int64]  # (rows, boxes shown): positions in `boxes`, or -1.
    memberships: Values
    shares: Values  # Of the decision.
    numbers: NDArray[np.int64] | None = None  # In the model, if `boxes` are only some of its.

    def to_frame(self) -> "pl.DataFrame":
        """Return a polars frame with a line for each row and box.

        It has the box's `label`, the row's `membership` in it, its `share` of the decision, and the numeric column
        that is `furthest` outside it, if any is.
        """
        import polars as pl

        rows, places = np.nonzero(self.reasons >= 0)
        boxes, names = self.reasons[rows, places], [None, *self.boxes.target.labels]
        gaps = np.c_[np.zeros(len(rows)), self._gaps(rows, boxes)]
        lines = {
            "box": self._number(boxes),
            "label": pl.Series(names, dtype=pl.String).gather(self.boxes.codes[boxes]),
            "membership": self.memberships[rows, places],
            "share": self.shares[rows, places],
            "furthest": pl.Series([None, *self.boxes.features], dtype=pl.String).gather(gaps.argmax(axis=1)),
        }
        frame = self._answers(self.boxes.name_codes(self.answers))[rows].hstack(pl.DataFrame(lines))
        return frame.select(pl.exclude("unknown"), "unknown")

    @property
    def _model(self) -> BoxSet:
        return self.boxes

    def _gaps(self, rows: Any, boxes: Any) -> Values:
        return gaps_to(self.boxes.corners[boxes], self.corners[rows]) * self.boxes.slopes

    def _number(self, boxes: Any) -> Any:
        return boxes if self.numbers is None else self.numbers[boxes]

    def _name(self, code: int) -> str:
        return show_class(self.boxes.target, code - 1) if code else "unlabelled"

    def _tell_row(self, row: int) -> Iterator[str]:
        sureness = "" if np.isnan(self.probabilities[row]) else f" ({show_probability(self.probabilities[row])})"
        yield from fill(f"Row {self.rows[row]}: {self._name(self.answers[row])}{sureness}.")
        places = [place for place in np.argsort(-self.shares[row], kind="stable") if self.reasons[row, place] >= 0]
        for place in places[:MAX_BOXES]:
            box = self.reasons[row, place]
            size = float(self.boxes.counts[box])
            rows = counted(int(size), "row") if size.is_integer() else f"weight {size:.3g}"
            left = f"Box {self._number(box)}: {self._name(self.boxes.codes[box])}, {rows}"
            right = f"membership {self.memberships[row, place]:.3f}, share {self.shares[row, place]:.0%}"
            yield from ["", *justify(left, right)]
            misfits = self._misfits(row, box)
            for text in [self._tell_misfit(row, box, name) for name in misfits[:MAX_COLUMNS]] or ["The row is inside."]:
                yield from fill(text, "  ")
            if len(misfits) > MAX_COLUMNS:
                yield f"  and {counted(len(misfits) - MAX_COLUMNS, 'more column')}"
        if rest := places[MAX_BOXES:]:
            yield from ["", f"Other boxes: {len(rest)}, with a share of {self.shares[row, rest].sum():.0%} together."]

    def _misfits(self, row: int, box: int) -> list[str]:
        """Return the columns in which the row lies outside the box, worst first."""
        space, gaps = self.boxes.space, self._gaps(row, box)
        outside = [space.names[j] for j in np.argsort(-gaps, kind="stable")[: np.sum(gaps > 1e-12)].tolist()]

        def holds(name: str) -> bool:
            code = self.cells.columns[name][row]
            return not self._is_unknown(name, row) and self.boxes[box].allowed_categories(name)[0, int(code)]

        return [name for name in (*space.mixed, *outside) if not (space.encoder[name].categories and holds(name))]

    def _tell_misfit(self, row: int, box: int, name: str) -> str:
        alone, column = self.boxes[box], self.boxes.encoder[name]
        opening = f"{show_name(name)} is {self._show_cell(name, row)}; the box has"
        if column.categories:
            listed = [show_name(column.categories[code]) for code in np.flatnonzero(alone.allowed_categories(name)[0])]
            return f"{opening} {', '.join(listed[:6]) or 'none'}{' and others' * (len(listed) > 6)}."
        j = alone.space.names.index(name)
        bounds = alone.lower[0, j], alone.upper[0, j]
        ends = [column.show(end if column.kind == "date" else float(f"{end:.6g}")) for end in bounds]
        return f"{opening} {' to '.join(dict.fromkeys(ends))}."
