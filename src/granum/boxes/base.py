"""What all box classifiers share. A learner adds its parameters, its kind of box and its way of growing them."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from granum.base import TableClassifier, weigh_classes
from granum.boxes import pruning
from granum.boxes.engine import Engine
from granum.boxes.extraction import extract_rules
from granum.boxes.folds import draw_trials
from granum.boxes.kernels.store import Samples
from granum.boxes.model import BoxModel, Codes, check_intervals_allowed
from granum.boxes.partitions import fit_boxes
from granum.boxes.scaling import transform, transform_matrices
from granum.boxes.starting import read_boxes
from granum.boxes.theta import choose_theta
from granum.messages import TableError, check_lengths
from granum.models.box_explanation import BoxExplanation
from granum.models.boxes import BoxSet
from granum.models.calibration import Calibration, favour, normalise
from granum.models.conditions import Values
from granum.models.partitions import Corpus
from granum.models.rules import RuleSet
from granum.preprocessing.space import choose_space
from granum.tables.targets import Labels, Target, read_labels

CALIBRATION_ROWS = 192


@dataclass(repr=False, eq=False, kw_only=True)
class BoxClassifier(TableClassifier, BoxModel):
    """This is the base of the classifiers that are one model of boxes. `granum.boxes` describes the parameters."""

    class_weight: Mapping[Any, float] | str | None = None

    is_plain: ClassVar[bool] = True  # Whether it only grows numeric boxes, and so can be part of another learner.
    stored: ClassVar[dict[str, tuple[str, Any]]] = {
        "boxes": ("boxes_", BoxSet),
        "theta": ("theta_", float),
        "passes": ("n_passes_", int),
        "calibration": ("calibration_", Calibration),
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
        """Return for each row the class of the box of highest membership, under the learner's tie rule."""
        samples = self._transform(X, upper)
        if self.class_weight is None:
            return self.schema_.name_codes(self.classify(self.engines_, samples))
        return self.classes_[self._weighted_probabilities(samples).argmax(axis=1)]

    def predict_proba(self, X: Any, *, upper: Any = None) -> Values:
        """Return calibrated probabilities for `classes_`, the highest of which is the prediction."""
        return self._weighted_probabilities(self._transform(X, upper))

    def membership(self, X: Any, *, upper: Any = None) -> Values:
        """Return the published degree of membership in each of `classes_`."""
        return self.class_memberships(self._transform(X, upper))[:, self._first_label :]

    def explain(self, X: Any, *, upper: Any = None) -> BoxExplanation:
        """Return for each row and class the membership, the box that gives it, and the column that limits it."""
        samples = self._transform(X, upper)
        probabilities, rows = self._weighted_probabilities(samples), np.arange(len(samples.corners))
        answers, sureness = probabilities.argmax(axis=1) + self._first_label, probabilities.max(axis=1)
        reasons = self.reasons(samples)
        return BoxExplanation(self._read(X), rows, self.boxes_, samples.corners, answers, sureness, *reasons)

    def extract_rules(self, X: Any, y: Any, *, levels: int | None = None, simplify: bool = True) -> RuleSet:
        """Return the boxes as if-then rules, with their counts on these rows and their agreement with the model there.

        Parameters
        ----------
        levels : int, optional
            Round the bounds to this many linguistic levels, evenly spread over each column's range.
        simplify : bool
            Drop the sides and the boxes that decide none of these rows. Without it there is one rule to a box.
        """
        samples = self._transform_labelled(X, y)
        decided = self._weighted_probabilities(samples)[:, 1 - self._first_label :].argmax(axis=1) + 1
        return extract_rules(self.engines_[0], self._read(X), samples, decided, levels, simplify, self.n_jobs)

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
        samples = samples.take(samples.labels > 0)
        engine, with_unlabelled = self.engines_[0], not self._first_label
        self.boxes_ = pruning.prune(engine, samples, threshold, by, keep_unused, with_unlabelled, self.n_jobs)
        self.rules_: RuleSet | None = None  # The command line keeps extracted rules here.
        self._waiting: list[Any] = []  # A stream's first rows.
        return self

    @property
    def learns_from_partitions(self) -> bool:
        return self.general

    def fit_partitions(self, corpus: Corpus) -> None:
        fit_boxes(self, corpus)

    @property
    def classes_(self) -> NDArray[Any]:
        return self.schema_.name_codes(np.arange(self._first_label, len(self.schema_.target.labels) + 1))

    # The declared steps, on rows that are scaled already. A learner defines `grow` and may replace the others.
    # Ensembles, editing and distributed fits use a learner through these alone.

    def grow(self, start: BoxSet, samples: Samples, theta: float) -> tuple[list[Engine], int]:
        """Return the fitted engines, and the number of passes that they took."""
        raise NotImplementedError

    def classify(self, engines: list[Engine], samples: Samples) -> Codes:
        """Return the label that these engines give each sample."""
        return engines[0].decide(samples, self._lets_unlabelled_win(engines), self.n_jobs)

    def class_memberships(self, samples: Samples, left_out: bool = False) -> Values:
        """Return the membership of each sample in each label. With `left_out`, judge training rows as if unlearned."""
        return self.engines_[0].class_bests(samples, self.n_jobs, left_out)[0]

    def reasons(self, samples: Samples) -> tuple[Codes, Values, Values]:
        """Return for each row some boxes, its membership in them, and their shares of the decision."""
        memberships, boxes = self.engines_[0].class_bests(samples, self.n_jobs)
        return boxes[:, self._first_label :], memberships[:, self._first_label :], self._weighted_probabilities(samples)

    def take_over(self, boxes: BoxSet) -> None:
        """Replace the boxes by some that were grown elsewhere, at `theta_`."""
        self.boxes_ = boxes

    def calibrate(self, samples: Samples, totals: Values) -> None:
        """Fit the probabilities on rows that have been learned. `totals` are the training weights of the labels."""
        if samples.groups is None:
            some = samples.take(some_labelled(samples.labels))
            self.calibration_ = Calibration(self.class_memberships(some, left_out=True), some.labels, totals)
            return
        # A row that is left out of its box still has its group's other rows beside it, so boxes must be grown anew.
        trial, judged = copy(self), []
        trial.theta = vars(self).get("theta_", self.theta)
        for known, test in draw_trials(samples, self._generator()):
            trial.train(self.boxes_[:0], known)
            judged.append((trial.class_memberships(test), test.labels))
        self.calibration_ = Calibration.of_groups(judged, totals)

    def train(self, start: BoxSet, samples: Samples) -> None:
        """Choose θ, and grow the model's boxes from `start` on these samples."""
        theta = self.choose_theta(start, samples)
        (self.engines_, self.n_passes_), self.theta_ = self.grow(start, samples, theta), theta

    def choose_theta(self, start: BoxSet, samples: Samples) -> float:
        """Return the given θ or, under "auto", the one that does best on held-out samples."""

        def attempt(theta: float, known: Samples, unseen: Samples) -> Codes:
            return self.classify(self.grow(start, known, theta)[0], unseen)

        return choose_theta(samples, attempt, self._generator()) if self.theta == "auto" else float(self.theta)

    def read_samples(self, X: Any, y: Any, weights: Any, upper: Any, boxes: Any) -> tuple[BoxSet, Samples]:
        """Return the boxes to start from, usually none, and the rows in their space."""
        check_intervals_allowed(self, upper)
        data, target, codes, weights, kept = self._prepare(X, y, self.read_training_labels, weights)
        given = None if boxes is None else read_boxes(boxes, data.encoder, self._read_labels)
        if given:
            target, codes = given.join(target, codes)
        if isinstance(boxes, BoxSet):
            space, samples = boxes.space, transform(boxes.space, X, upper).take(kept)
        else:
            further = [] if upper is None else [data.encoder.read_all(upper, data.encoder.used)[kept]]
            ends = further + (given.ends if given else [])
            space = choose_space(data, codes + 1, ends, self.feature_range, self.general, self.holds_categories)
            matrices = [data.encoder.select(matrix, space.columns) for matrix in (data.matrix, *further)]
            samples = transform_matrices(space, matrices)
        samples = samples._replace(labels=codes + 1, weights=np.array(weights)).grouped(data.groups)
        start = self.empty_boxes(space, target, samples)
        return (given.put_in(start) if given else start), samples

    def probabilities(self, samples: Samples) -> Values:
        """Return the probabilities of the samples' classes, before any `class_weight`."""
        first = self._first_label
        winners = self.classify(self.engines_, samples)
        return favour(self.calibration_.probabilities(self.class_memberships(samples), first), winners - first)

    # The rest is private.

    def _fit(self, X: Any, y: Any, sample_weight: Any, upper: Any, boxes: Any) -> Self:
        self.check_parameters()
        start, samples = self.read_samples(X, y, sample_weight, upper, boxes)
        totals: Any = np.bincount(samples.labels, samples.weights, len(start.target.labels) + 1)
        totals += np.bincount(start.codes, start.counts, len(totals))
        weigh_classes(self.class_weight, start.target, totals[1:])
        self.train(start, samples)
        self.calibrate(samples, totals)
        self.rules_ = None
        self._waiting = []
        return self

    def _lets_unlabelled_win(self, engines: list[Engine]) -> bool:
        return False

    @property
    def _first_label(self) -> int:
        return int(not self._lets_unlabelled_win(self.engines_))

    def _read_labels(self, y: Any) -> Labels:
        return read_labels(y, self._marker)

    def _transform_labelled(self, X: Any, y: Any, upper: Any = None) -> Samples:
        samples = self._transform(X, upper)
        labels = read_known_labels(self.schema_.target, self._read_labels(y), len(samples.corners))
        return samples._replace(labels=labels, weights=np.ones(len(labels)))

    def _weighted_probabilities(self, samples: Samples) -> Values:
        probabilities = self.probabilities(samples)
        return weigh_probabilities(probabilities, self.class_weight, self.schema_.target, self.calibration_.totals)


@dataclass(repr=False, eq=False, kw_only=True)
class GeneralClassifier(BoxClassifier):
    """A learner of the GFMM family, which takes missing values, intervals and unlabelled rows as they are."""

    unlabelled: Any = None
    predict_unlabelled: bool = False

    general: ClassVar[bool] = True

    @property
    def _marker(self) -> Any:
        return self.unlabelled

    def _lets_unlabelled_win(self, engines: list[Engine]) -> bool:
        """Return whether a box without a label may win.

        It may if no box has one, since there is then no other answer.
        """
        if self.unlabelled is None:
            return False
        labelled = engines[0].store.labels[: engines[0].store.sizes[0]] > 0
        return not labelled.any() or (bool(self.predict_unlabelled) and not labelled.all())


def read_known_labels(target: Target, labels: Labels, n_rows: int) -> Codes:
    """Return the labels of so many rows as the codes of boxes. One that the target does not know counts as none."""
    codes = target.read(labels) + 1
    check_lengths(n_rows, len(codes))
    if not codes.any():
        raise TableError("None of the labels in y is a class of the model.")
    return codes


def weigh_probabilities(probabilities: Values, class_weight: Any, target: Target, totals: Values) -> Values:
    """Return the probabilities under `class_weight`. `totals` are the training weights of the labels, from 0 on."""
    if class_weight is None:
        return probabilities
    weights = weigh_classes(class_weight, target, totals[1:])
    return normalise((probabilities + 1e-300) * np.append(weights.mean(), weights)[-probabilities.shape[1] :])


def some_labelled(labels: Codes) -> Any:
    """Return the positions of a few labelled rows, taken at an irrational step so that they follow no pattern."""
    labelled = np.flatnonzero(labels)
    if len(labelled) <= CALIBRATION_ROWS:
        return labelled
    return labelled[(np.arange(CALIBRATION_ROWS) * 0.6180339887498949 % 1 * len(labelled)).astype(np.intp)]
