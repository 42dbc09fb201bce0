"""What all box classifiers share. A learner adds its parameters, its kind of box and its way of growing them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from granum.base import TableClassifier, weigh_classes
from granum.boxes import pruning
from granum.boxes.engine import Engine
from granum.boxes.kernels.store import Samples
from granum.boxes.model import BoxModel, Codes
from granum.boxes.scaling import transform, transform_matrices
from granum.boxes.starting import read_boxes
from granum.boxes.theta import choose_theta
from granum.messages import TableError, check_lengths
from granum.models.boxes import BoxSet
from granum.models.calibration import Calibration, favour
from granum.models.conditions import Values
from granum.models.rules import RuleSet
from granum.preprocessing.space import choose_space
from granum.tables.targets import Labels, read_labels

if TYPE_CHECKING:
    from granum.models.explanation import Explanation

CALIBRATION_ROWS = 192


@dataclass(repr=False, eq=False)
class BoxClassifier(TableClassifier, BoxModel):
    """The parameters of every box classifier are described in `granum.boxes`."""

    _: KW_ONLY
    class_weight: Mapping[Any, float] | str | None = None

    is_plain: ClassVar[bool] = True  # Whether it only grows numeric boxes, and so can be part of another learner.
    stored: ClassVar[dict[str, tuple[str, Any]]] = {
        "boxes": ("boxes_", BoxSet),
        "theta": ("theta_", float),
        "passes": ("n_passes_", int),
        "calibration": ("_calibration", Calibration),
        "rules": ("rules_", RuleSet | None),
    }

    def fit(self, X: Any, y: Any, *, upper: Any = None, boxes: Any = None) -> Self:
        """Learn the rows of `X`, in order.

        Parameters
        ----------
        upper : table, optional
            With it, each row is the interval from `X` to `upper`. For the GFMM family only.
        boxes : BoxSet or (lower, upper, labels), optional
            Boxes to start from, in the user's units. A `BoxSet` brings its own scale.
        """
        return self._fit(X, y, None, upper, boxes)

    def predict(self, X: Any, *, upper: Any = None) -> NDArray[Any]:
        """The class of the box of highest membership, under the learner's tie rule."""
        samples = self._transform(X, upper)
        if self.class_weight is None:
            return self.schema_.name_codes(self._decide(self._engines, samples))
        return self.classes_[self._weighted_probabilities(samples).argmax(axis=1)]

    def predict_proba(self, X: Any, *, upper: Any = None) -> Values:
        """Calibrated probabilities for `classes_`, the highest of which is the prediction."""
        return self._weighted_probabilities(self._transform(X, upper))

    def membership(self, X: Any, *, upper: Any = None) -> Values:
        """The published degree of membership in each of `classes_`."""
        return self._memberships(self._transform(X, upper))[:, self._first_label :]

    def explain(self, X: Any, *, upper: Any = None) -> "Explanation":
        """For each row and class: the membership, the box that gives it, and the column that limits it."""
        from granum.models.box_explanation import BoxExplanation

        samples = self._transform(X, upper)
        cells, probabilities = self._encoder.read(X, self.schema_.columns), self._weighted_probabilities(samples)
        answers, sureness = probabilities.argmax(axis=1) + self._first_label, probabilities.max(axis=1)
        reasons, memberships, shares = self._reasons(samples)
        numbers = np.unique(reasons[reasons >= 0])
        reasons = np.where(reasons >= 0, np.searchsorted(numbers, reasons), -1)
        rows, boxes = np.arange(cells.n_rows), self._some_boxes(numbers)
        return BoxExplanation(
            cells, rows, boxes, samples.corners, answers, sureness, reasons, memberships, shares, numbers
        )

    def extract_rules(self, X: Any, y: Any, *, levels: int | None = None, simplify: bool = True) -> RuleSet:
        """The boxes as if-then rules, with their counts on these rows and their agreement with the model there.

        Parameters
        ----------
        levels : int, optional
            Round the bounds to this many linguistic levels, evenly spread over each column's range.
        simplify : bool
            Drop the sides and the boxes that decide none of these rows. Without it there is one rule to a box.
        """
        from granum.boxes.extraction import extract_rules

        samples = self._transform_labelled(X, y, keep_unlabelled=True)
        cells = self._encoder.read(X, self.schema_.columns)
        decided = self._weighted_probabilities(samples)[:, 1 - self._first_label :].argmax(axis=1) + 1
        return extract_rules(self._engines[0], cells, samples, decided, levels, simplify, self.n_jobs)

    def prune(
        self,
        X: Any,
        y: Any,
        threshold: float = 0.5,
        *,
        by: str = "accuracy",
        keep_unused: bool = False,
        upper: Any = None,
    ) -> Self:
        """Drop the boxes that do badly on these validation rows. Every class keeps a box.

        Parameters
        ----------
        by : {"accuracy", "confidence"}
            What must reach `threshold`: the share of a box's wins that are right, or its confidence factor (HCF).
        keep_unused : bool
            Keep the boxes that win no row. By accuracy, they otherwise go unless that costs accuracy.
        """
        samples = self._transform_labelled(X, y, upper)
        self.boxes_ = pruning.prune(
            self._engines[0], samples, threshold, by, keep_unused, not self._first_label, self.n_jobs
        )
        self.rules_: RuleSet | None = None  # The command line keeps extracted rules here.
        self._waiting: list[Any] = []  # A stream's first rows.
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        return self.schema_.name_codes(np.arange(self._first_label, len(self.schema_.target.labels) + 1))

    # What a learner defines.

    def _grow(self, start: BoxSet, samples: Samples, theta: float) -> tuple[list[Engine], int]:
        """The fitted engines, and the number of passes that they took."""
        raise NotImplementedError

    def _decide(self, engines: list[Engine], samples: Samples) -> Codes:
        return engines[0].decide(samples, self._lets_unlabelled_win(engines), self.n_jobs)

    def _memberships(self, samples: Samples, left_out: bool = False) -> Values:
        return self._engines[0].class_bests(samples, self.n_jobs, left_out)[0]

    def _reasons(self, samples: Samples) -> tuple[Codes, Values, Values]:
        """For each row: some boxes, its membership in them, and their shares of the decision."""
        memberships, boxes = self._engines[0].class_bests(samples, self.n_jobs)
        return boxes[:, self._first_label :], memberships[:, self._first_label :], self._weighted_probabilities(samples)

    def _some_boxes(self, positions: Codes) -> BoxSet:
        """`positions` are in order."""
        return self.boxes_[positions]

    # The steps of a fit.

    def _fit(self, X: Any, y: Any, sample_weight: Any, upper: Any, boxes: Any) -> Self:
        self._check_parameters()
        start, samples = self._set_out(X, y, sample_weight, upper, boxes)
        totals: Any = np.bincount(samples.labels, samples.weights, len(start.target.labels) + 1)
        totals += np.bincount(start.codes, start.counts, len(totals))
        weigh_classes(self.class_weight, start.target, totals[1:])
        self._train(start, samples)
        self._calibration = self._calibrate(samples, totals)
        self.rules_ = None
        self._waiting = []
        return self

    def _take_over(self, boxes: BoxSet) -> None:
        """Boxes that were grown elsewhere, at `theta_`."""
        self.boxes_ = boxes

    def _calibrate(self, samples: Samples, totals: Values) -> Calibration:
        """On rows that have been learned."""
        some = samples.take(some_labelled(samples.labels))
        return Calibration(self._memberships(some, left_out=True), some.labels, totals)

    def _train(self, start: BoxSet, samples: Samples) -> None:
        theta = self._choose_theta(start, samples)
        (self._engines, self.n_passes_), self.theta_ = self._grow(start, samples, theta), theta

    def _choose_theta(self, start: BoxSet, samples: Samples) -> float:
        def attempt(theta: float, known: Samples, unseen: Samples) -> Codes:
            return self._decide(self._grow(start, known, theta)[0], unseen)

        return choose_theta(samples, attempt, self._generator()) if self.theta == "auto" else float(self.theta)

    def _set_out(self, X: Any, y: Any, sample_weight: Any, upper: Any, boxes: Any) -> tuple[BoxSet, Samples]:
        """The boxes to start from, usually none, and the rows in their space."""
        self._refuse_intervals(upper)
        data, target, codes, weights, kept = self._prepare(X, y, self._read_training_labels, sample_weight)
        given = None if boxes is None else read_boxes(boxes, data.encoder, self._read_labels)
        if given:
            target, codes = given.join(target, codes)
        if isinstance(boxes, BoxSet):
            space, samples = boxes.space, transform(boxes.space, X, upper).take(kept)
        else:
            further = [] if upper is None else [data.encoder.read_all(upper, data.encoder.used)[kept]]
            space = choose_space(
                data,
                codes + 1,
                further + (given.ends if given else []),
                self._range,
                self.general,
                self.holds_categories,
            )
            samples = transform_matrices(
                space, [data.encoder.select(matrix, space.columns) for matrix in (data.matrix, *further)]
            )
        samples = samples._replace(labels=codes + 1, weights=np.array(weights))
        start = self._no_boxes(space, target, samples)
        return (given.put_in(start) if given else start), samples

    # Reading input, and probabilities.

    def _lets_unlabelled_win(self, engines: list[Engine]) -> bool:
        return False

    @property
    def _first_label(self) -> int:
        return int(not self._lets_unlabelled_win(self._engines))

    @property
    def _range(self) -> Any:
        return self.feature_range

    def _read_labels(self, y: Any) -> Labels:
        return read_labels(y, self._marker)

    def _read_training_labels(self, y: Any) -> Labels:
        return self._read_labels(y)

    def _transform_labelled(self, X: Any, y: Any, upper: Any = None, keep_unlabelled: bool = False) -> Samples:
        """A label that the model does not know counts as none."""
        samples = self._transform(X, upper)
        labels = self.schema_.target.read(self._read_labels(y)) + 1
        check_lengths(len(samples.corners), len(labels))
        if not labels.any():
            raise TableError("None of the labels in y is a class of the model.")
        samples = samples._replace(labels=labels, weights=np.ones(len(labels)))
        return samples if keep_unlabelled else samples.take(labels > 0)

    def _probabilities(self, samples: Samples) -> Values:
        first = self._first_label
        winners = self._decide(self._engines, samples)
        return favour(self._calibration.probabilities(self._memberships(samples), first), winners - first)

    def _weighted_probabilities(self, samples: Samples) -> Values:
        probabilities = self._probabilities(samples)
        if self.class_weight is None:
            return probabilities
        weights = weigh_classes(self.class_weight, self.schema_.target, self._calibration.totals[1:])
        probabilities = (probabilities + 1e-300) * np.append(weights.mean(), weights)[self._first_label :]
        return probabilities / probabilities.sum(axis=1, keepdims=True)


@dataclass(repr=False, eq=False)
class GeneralClassifier(BoxClassifier):
    """A learner of the GFMM family, which takes gaps, intervals and unlabelled rows as they are."""

    _: KW_ONLY
    unlabelled: Any = None
    predict_unlabelled: bool = False

    general: ClassVar[bool] = True

    @property
    def _marker(self) -> Any:
        return self.unlabelled

    def _lets_unlabelled_win(self, engines: list[Engine]) -> bool:
        """Also where no box has a label, since then there is no other answer."""
        if self.unlabelled is None:
            return False
        labelled = engines[0].store.labels[: engines[0].store.sizes[0]] > 0
        return not labelled.any() or (bool(self.predict_unlabelled) and not labelled.all())


def some_labelled(labels: Codes) -> Any:
    """Evenly spread at an irrational step, so that no pattern in the rows' order is followed."""
    labelled = np.flatnonzero(labels)
    if len(labelled) <= CALIBRATION_ROWS:
        return labelled
    return labelled[(np.arange(CALIBRATION_ROWS) * 0.6180339887498949 % 1 * len(labelled)).astype(np.intp)]
