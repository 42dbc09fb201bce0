"""Learning in batches, with `partial_fit`."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from granum.base import check_weights
from granum.boxes.base import BoxClassifier, some_labelled
from granum.boxes.engine import Engine
from granum.boxes.kernels.store import Samples
from granum.boxes.model import check_intervals_allowed
from granum.boxes.recalling import recall_rows
from granum.boxes.scaling import transform, with_new_categories
from granum.boxes.updating import UNNAMED, check_target
from granum.messages import TableNotice, check_lengths
from granum.models.conditions import Values
from granum.models.rules import RuleSet
from granum.tables.range_limits import find_extremes, find_range_limits
from granum.tables.table import Table, as_table, stack_tables
from granum.tables.targets import Labels, Target

SETTLED_ROWS = 300  # A stream's columns, scale and θ are fixed once it has brought this many.
RECALLED_ROWS = 4000
REFIT_GROWTH = 1.3  # Until then it is learned afresh whenever it has grown by this factor.


class Batch(NamedTuple):
    lower: Table
    upper: Table | None
    labels: Labels
    weights: NDArray[np.float64]
    refitted: bool


class PartialFitMixin(BoxClassifier):
    """A learner that can take more rows."""

    learns_in_batches: ClassVar[bool] = True

    def partial_fit(self, X: Any, y: Any, classes: Any = None, *, upper: Any = None) -> Self:
        """Learn more rows, which may bring new classes and categories, and lie outside the range seen so far.

        A stream that starts with a few rows is held, and learned afresh, until it has brought 300. `classes` is never
        needed, but gives classes their columns in `predict_proba` before their first row.
        """
        return self._partial_fit(X, y, classes, None, upper)

    def extract_rules(
        self, X: Any = None, y: Any = None, *, levels: int | None = None, simplify: bool = True
    ) -> RuleSet:
        """Return the boxes as if-then rules, with their counts on these rows and their agreement with the model there.

        Without rows, the rules are drawn from the boxes themselves. They then describe all batches, and have no counts,
        confidence factors or agreement, since those can only be measured on real rows.

        Parameters
        ----------
        levels : int, optional
            Round the bounds to this many linguistic levels, evenly spread over each column's range.
        simplify : bool
            Drop the sides and the boxes that decide none of the rows. Without it there is one rule to a box.
        """
        if X is not None or y is not None:
            return super().extract_rules(X, y, levels=levels, simplify=simplify)
        target, rng = self.schema_.target, np.random.default_rng(0)
        # More rows than were learned would make a rare category seem common.
        n_rows = min(max(int(self.boxes_.counts.sum()), len(self.boxes_)), RECALLED_ROWS)
        cells = recall_rows(self.boxes_, n_rows, rng)
        # Labels that are drawn by the model's probabilities make the rules about as sure as the model is.
        chances = self.predict_proba(cells)[:, 1 - self._first_label :]
        labels = Labels(target, (chances / rng.exponential(size=chances.shape)).argmax(axis=1))
        rules = super().extract_rules(cells, labels, levels=levels, simplify=simplify)
        return replace(rules, rules=tuple(replace(rule, confidence=None) for rule in rules), counts={}, agreement=None)

    def _range_limits(self) -> Values:
        """A model that went on learning has seen more than its first table, and its boxes show how much."""
        limits, boxes = super()._range_limits(), self.boxes_
        at = [self._encoder.positions[name] for name in boxes.features]
        lowest, highest = find_range_limits(find_extremes(np.vstack([boxes.lower, boxes.upper])))
        limits[:, at] = np.fmin(limits[0, at], lowest), np.fmax(limits[1, at], highest)
        return limits

    def _continue(self, engine: Engine, samples: Samples) -> None:
        raise NotImplementedError

    def _partial_fit(self, X: Any, y: Any, classes: Any, sample_weight: Any, upper: Any) -> Self:
        fitted = hasattr(self, "engines_")
        labels = self._read_labels(y)
        if classes is not None:
            joint = labels.target.including(self._read_labels(classes).target)
            labels = Labels(joint, joint.read(labels))
        if fitted and (name := labels.target.name) not in (UNNAMED, self.schema_.target.name):
            check_target(self.schema_, name, renamed=True)
        weights = check_weights(sample_weight, len(labels.values))
        if fitted and not getattr(self, "_waiting", None):
            return self._add(X, upper, labels, weights)

        table, waiting = as_table(X), self._waiting if fitted else []
        check_lengths(len(table), len(weights))
        if not waiting and len(table) >= SETTLED_ROWS:
            return self._fit(table, labels, weights, upper, None)
        if waiting:
            self._encoder.read(table, [], type(self).__name__)
        sizes = np.cumsum([*(len(batch.weights) for batch in waiting), len(table)])
        last_fit = max((size for size, batch in zip(sizes, waiting, strict=False) if batch.refitted), default=0)
        refit = bool(sizes[-1] >= min(REFIT_GROWTH * last_fit, SETTLED_ROWS))
        ends = None if upper is None else stack_tables([as_table(upper)])
        batch = Batch(stack_tables([table]), ends, labels, weights, refit)
        with warnings.catch_warnings():
            if sizes[-1] < SETTLED_ROWS and waiting:  # What a few rows suggest about a column is not worth repeating.
                warnings.simplefilter("ignore", TableNotice)
            self._refit([*waiting, batch]) if refit else self._add(X, upper, labels, weights)
        self._waiting = [*waiting, batch] if sizes[-1] < SETTLED_ROWS else []
        return self

    def _refit(self, batches: list[Batch]) -> Self:
        target = batches[0].labels.target
        for batch in batches[1:]:
            target = target.including(batch.labels.target)
        labels = Labels(target, np.concatenate([target.read(batch.labels) for batch in batches]))
        intervals = any(batch.upper is not None for batch in batches)
        upper = stack_tables([batch.upper or batch.lower for batch in batches]) if intervals else None
        weights = np.concatenate([batch.weights for batch in batches])
        return self._fit(stack_tables([batch.lower for batch in batches]), labels, weights, upper, None)

    def _add(self, X: Any, upper: Any, labels: Labels, weights: NDArray[np.float64]) -> Self:
        check_intervals_allowed(self, upper)
        encoder = self._encoder.admitting(X, self.schema_.columns)
        widened = None if encoder is self._encoder else with_new_categories(self.boxes_, encoder)
        samples = transform((self.schema_ if widened is None else widened).space, X, upper, type(self).__name__)
        check_lengths(len(samples.corners), len(weights))
        target = self.schema_.target.including(labels.target)
        # Nothing has changed up to here, so a bad batch leaves the model as it was.
        if widened is not None:
            self.boxes_ = widened
        self._admit_classes(target)
        samples = samples._replace(labels=self.schema_.target.read(labels) + 1, weights=np.array(weights))
        samples = samples if weights.all() else samples.take(weights > 0)
        # Rows that are judged before they are learned keep the probabilities honest.
        some = samples.take(some_labelled(samples.labels))
        some = some.take(self.calibration_.totals[some.labels] > 0)
        memberships = self.class_memberships(some)
        self._continue(self.engines_[0], samples)
        totals = self.calibration_.totals
        self.calibration_.totals = totals + np.bincount(samples.labels, samples.weights, len(totals))
        self.calibration_.add(memberships, some.labels)
        self.rules_ = None
        return self

    def _admit_classes(self, joint: Target) -> None:
        known = self.schema_.target
        if joint is not known:
            moved = np.append(0, joint.read(Labels(known, np.arange(len(known.labels)))) + 1)
            self.boxes_ = replace(self.boxes_, target=joint, codes=moved[self.boxes_.codes])
            self.calibration_ = self.calibration_.among(moved, len(joint.labels) + 1)
