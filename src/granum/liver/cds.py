"""The clinical decision support pipeline of Vu Dinh Minh (2019): a few columns, boxes, and rules in levels."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import compress
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.utils import Tags

from granum.base import TableClassifier
from granum.boxes.engine import Engine
from granum.boxes.kernels.store import Samples
from granum.boxes.pruning import confidence_factors, count_wins, prune
from granum.boxes.scaling import transform
from granum.clusters.base import without_labels
from granum.clusters.min_max import SCFMN, MinMaxClustering
from granum.clusters.semi_supervised import SSFMM
from granum.liver.levels import never_clearing, state_rules
from granum.liver.withholding import Regions, possible_range
from granum.messages import InputError, TableError, check_lengths, check_number, quote
from granum.models.boxes import BoxSet
from granum.models.calibration import favour, normalise
from granum.models.conditions import Values
from granum.models.interface import Answers, Schema, probability_columns
from granum.models.points import count_rules, fit_temperature
from granum.models.rules import RuleSet
from granum.models.strength_explanation import StrengthExplanation
from granum.models.text import consequence, phrases
from granum.preprocessing.quantiles import Scale
from granum.tables.duplicates import first_of_groups, rows_with, rows_without
from granum.tables.encoder import Cells, Encoded
from granum.tables.positive import certain_positives, find_positive
from granum.tables.targets import Labels, read_few_labels

THETAS = {"fmnn": 0.4, "ssfmm": 0.1, "scfmn": 0.3}
LEARNERS: dict[str, Any] = {"fmnn": partial(MinMaxClustering, size_limit="each"), "ssfmm": SSFMM, "scfmn": SCFMN}
HELD_BACK = 0.3  # Of the labelled rows, for pruning as published.
ORDERS, ORDER_ROWS = 8, 20_000


class Attempt(NamedTuple):
    """These are rules as boxes, with the weight of each class among the rows that each wins."""

    boxes: BoxSet
    votes: Values
    confidences: Values
    n_grown: int

    @property
    def right(self) -> float:
        return float(self.votes[np.arange(len(self.boxes)), self.boxes.codes - 1].sum())


@dataclass(repr=False, eq=False)
class LiverCDS(TableClassifier):
    """This learns if-then rules on a few laboratory values, each with a confidence factor. It is no diagnosis.

    It selects columns of numbers by the AUC of each, scales, grows boxes, prunes them by confidence factor, and rounds
    their corners to levels. The printed rule that fits a row best decides it. A patient gets no answer if a value is
    impossible, or if the missing values could change the class. In training, a missing value counts as the median.

    Parameters
    ----------
    method : {"fmnn", "ssfmm", "scfmn"}
        What grows the boxes. Those of "fmnn" and "scfmn" are grown without labels, and then labelled by vote.
    theta : float or "auto"
        "auto" is 0.4 for "fmnn", 0.1 for "ssfmm" and 0.3 for "scfmn".
    n_features : int
    levels : int
    published : bool
        Whether to follow the thesis: scale by the range, count all rows alike, prune on 30% that are held back, and
        decide by the rounded boxes, with ties to the nearest centre. By default it scales by quantiles, weighs the
        classes equally, prunes on all rows, votes again after rounding, and keeps the best of 8 orders of the rows.
    threshold : float or "auto"
        The least confidence factor. "auto" is 0.3, or 0.5 if `published`.
    max_rules : int or None
        Past this many, the rules of lowest confidence go too. It does not apply if `published`.
    unlabelled : label or "auto"
        As for `BoxSpreading`. Rows without a label shape the scale and the boxes.
    pos_label : label, optional
        The ill class, for `rules_`, which always answer. They read a missing value in its favour, so that none clears
        a patient. By default it is as for `FuzzyRuleClassifier`.
    column_types, random_state
        As for `FuzzyRuleClassifier`.

    Attributes
    ----------
    rules_ : RuleSet
        In the table's units. For complete rows they give the model's classes or, if `published`, approximate them.
    features_ : list of str
    n_grown_ : int
        The boxes before pruning.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = LiverCDS().fit(X, y)
    >>> len(model.features_), len(model.rules_) <= 15, model.score(X, y) > 0.85
    (3, True, True)
    """

    method: str = "fmnn"
    theta: float | str = "auto"
    _: KW_ONLY
    n_features: int = 3
    levels: int = 5
    published: bool = False
    threshold: float | str = "auto"
    max_rules: int | None = 15
    unlabelled: Any = "auto"
    pos_label: Any = None
    column_types: Mapping[str | int, str] | None = None
    random_state: Any = 0

    uses_unlabelled_rows: ClassVar[bool] = True
    stored: ClassVar = {
        "scale": ("_scale", Scale),
        "boxes": ("_boxes", BoxSet),
        "chances": ("_chances", np.ndarray),
        "grown": ("n_grown_", int),
        "rules": ("rules_", RuleSet),
    }

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the rules. Missing values in `y`, or else -1, mark the patients without a label."""
        self._check_parameters()
        data, target, codes, _, _ = self._prepare(X, y, self._read_labels, None)
        if (codes < 0).all():
            raise TableError("No row has a label.")
        ill = certain_positives(target) if self.pos_label is None else []
        ill = ill or [find_positive(target, codes, self.pos_label)]
        names, rng = _select(data, codes, self.n_features), self._generator()
        cells = data.encoder.read(data, names)
        self._scale = Scale.learn(data.encoder.keeping(names), cells, self.published)
        totals = np.bincount(codes + 1, minlength=len(target.labels) + 1)
        weights = np.ones(len(codes)) if self.published else totals[1:].mean() / totals[codes + 1]
        labels, n_orders = Labels(target, codes), 1 if self.published or len(codes) > ORDER_ROWS else ORDERS
        attempts = (self._learn(cells, labels, weights, data.groups, rng) for _ in range(n_orders))
        best = max(attempts, key=lambda attempt: attempt.right)
        self._boxes, self.n_grown_ = best.boxes, best.n_grown
        # Half a patient of each class is added, however many rows a patient has.
        prior = 0.5 * len(codes) / len(first_of_groups(np.arange(len(codes)), data.groups))
        self._chances = favour(normalise(best.votes + prior), best.boxes.codes - 1)
        self.rules_: RuleSet = never_clearing(state_rules(best.boxes, best.confidences, self._scale, self.levels), ill)
        self.rules_ = self.extract_rules(data, labels)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of the rule that wins. No answer is None or, among classes that are numbers, NaN."""
        winners = self.apply(X)
        labels = self._boxes.labels
        if (winners < 0).any():
            labels = np.append(labels, np.nan) if labels.dtype.kind in "iuf" else np.array([*labels.tolist(), None])
        return labels[winners]

    def predict_proba(self, X: Any) -> Values:
        """Return the classes' shares among the training rows that the same rule wins, or NaN for no answer.

        By default classes weigh the same.
        """
        return self._shares(self.apply(X))

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return the position in `rules_` of the rule that wins each row, or -1 for no answer."""
        return self._judge(self._read(X))[0]

    def membership(self, X: Any) -> Values:
        """Return the highest degree in a rule of each class, or NaN for no answer."""
        cells = self._read(X)
        fits, codes = self._fits(self._boxes, self.rules_, self._scale.fill(cells)), self._boxes.codes - 1
        highest = np.column_stack([fits[codes == code].max(axis=0, initial=0) for code in range(len(self.classes_))])
        return np.where(np.c_[self._judge(cells, fits)[0]] < 0, np.nan, highest)

    def explain(self, X: Any) -> StrengthExplanation:
        """Return, for each row, the rule that wins it and its membership there."""
        cells, rules = self._read(X), self.rules_
        fits = self._fits(self._boxes, rules, self._scale.fill(cells))
        winners, notes = self._judge(cells, fits)
        strengths = fits.T * (np.arange(len(rules)) == np.c_[winners])
        reasons = [
            f"Rule {number}: IF {' AND '.join(phrases(rules, rule))} THEN {consequence(rules, rule)}"
            for number, rule in enumerate(rules, 1)
        ]
        shares = self._shares(winners)
        return StrengthExplanation.of(self, cells, shares, reasons, strengths, lambda at: notes[at] and f"{notes[at]}.")

    def extract_rules(self, X: Any, y: Any) -> RuleSet:
        """Return `rules_`, with its counts and agreement on these rows."""
        cells = self._read(X)
        codes = self.rules_.target.read(self._read_labels(y))
        check_lengths(cells.n_rows, len(codes))
        cells, labels = cells.take(known := np.flatnonzero(codes >= 0)), Labels(self.rules_.target, codes[known])
        rules = replace(self.rules_, rules=tuple(replace(rule, points=1.0) for rule in self.rules_))
        return count_rules(fit_temperature(rules, cells, labels.values), cells, labels, self.predict(cells))

    @property
    def features_(self) -> list[str]:
        return list(self._scale.knots)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    @property
    def schema_(self) -> Schema:
        self._check_fitted()
        return Schema(self._scale.encoder, self.features_, self._boxes.target)

    def _read_labels(self, y: Any) -> Labels:
        return read_few_labels(y, self.unlabelled)[0]

    def _answer(self, cells: Cells) -> Answers:
        winners, notes = self._judge(cells)
        shares = dict(zip(self.schema_.target.labels, self._shares(winners).T, strict=True))
        predictions = np.array([*self._boxes.labels.tolist(), None], object)[winners]
        return {"prediction": predictions, "note": notes} | probability_columns(shares)

    def _shares(self, winners: NDArray[np.int64]) -> Values:
        return np.where(np.c_[winners] < 0, np.nan, self._chances[winners])

    def _judge(self, cells: Cells, fits: Values | None = None) -> tuple[NDArray[np.int64], NDArray[np.object_]]:
        """Return each row's rule or -1 and, where it is -1, the reason. `fits` are those of `_fits`, if known."""
        names, boxes, notes = self.features_, self._boxes, np.full(cells.n_rows, None, object)
        winners = self._winners(boxes, self.rules_, self._scale.fill(cells), fits)
        points = np.column_stack([cells.columns[name] for name in names])
        domain = np.transpose([possible_range(self._scale, name) for name in names])
        missing, impossible = np.isnan(points), (points < domain[0]) | (points > domain[1])
        if self.published:
            lower, upper = boxes.corners.transpose(1, 0, 2)
            regions = Regions(lower, upper, np.ones(lower.shape), boxes.codes - 1, False)
            points, domain = (
                np.where(missing, np.nan, self._scale.transform(cells)),
                np.outer([0, 1], np.ones(len(names))),
            )
        else:
            regions = Regions.of_rules(self.rules_, names)
        for row in np.flatnonzero((missing | impossible).any(axis=1)).tolist():
            if impossible[row].any():
                notes[row] = f"Impossible value of {', '.join(compress(names, impossible[row]))}"
            elif missing[row].all() or regions.could_change(points[row], regions.classes[winners[row]], domain):
                notes[row] = f"The answer depends on the missing {', '.join(compress(names, missing[row]))}"
        return np.where(notes.astype(bool), -1, winners), notes

    def _fits(self, boxes: BoxSet, rules: RuleSet, cells: Cells) -> Values:
        """Return each row's degree in each rule, as (rules, rows)."""
        if self.published:
            samples, engine = transform(boxes.space, self._scale.transform(cells)), Engine(boxes)
            return np.array([engine.memberships_in(np.full(cells.n_rows, box), samples) for box in range(len(boxes))])
        return np.array([rules.firing(rule, cells) for rule in rules])

    def _winners(self, boxes: BoxSet, rules: RuleSet, cells: Cells, fits: Values | None = None) -> NDArray[np.int64]:
        if self.published:
            return Engine(boxes).winners(transform(boxes.space, self._scale.transform(cells)), True, 1)
        return (self._fits(boxes, rules, cells) if fits is None else fits).round(12).argmax(axis=0)

    def _check_parameters(self) -> None:
        if self.method not in THETAS:
            raise InputError(f"method is 'fmnn', 'ssfmm' or 'scfmn', not {quote(self.method)}.")
        check_number(self.n_features, "n_features", Integral, min_val=1)
        check_number(self.levels, "levels", Integral, min_val=2, max_val=100)
        if self.max_rules is not None:
            check_number(self.max_rules, "max_rules", Integral, min_val=1)
        if self.threshold != "auto":
            check_number(self.threshold, "threshold", Real, min_val=0, max_val=1)

    def _learn(
        self, cells: Cells, labels: Labels, weights: Values, groups: NDArray[np.intp] | None, rng: np.random.Generator
    ) -> Attempt:
        def judge(boxes: BoxSet) -> NDArray[np.int64]:
            return self._winners(boxes, state_rules(boxes, boxes.counts, self._scale, self.levels), cells)

        points, order = self._scale.transform(cells), rng.permutation(cells.n_rows)
        judging = growing = order
        labelled = order[labels.values[order] >= 0]
        if self.published and len(first := first_of_groups(labelled, groups)) > 3:
            judging = rows_with(first[: round(HELD_BACK * len(first))], labelled, groups)
            growing = rows_without(judging, order, groups)
        grown = self._grow(points[growing], labels.take(growing))
        samples = transform(grown.space, points)._replace(labels=labels.values + 1, weights=weights)
        judged, steps, n_classes = samples.take(judging), self.levels - 1, len(labels.target.labels)
        threshold = (0.5 if self.published else 0.3) if self.threshold == "auto" else float(self.threshold)
        boxes = _label(grown, labels, samples.take(growing))
        boxes = prune(Engine(boxes), judged, threshold, "confidence", False, False, 1)
        confidences = confidence_factors(boxes, *count_wins(boxes, Engine(boxes).winners(judged, False, 1), judged))
        boxes = boxes[np.argsort(-confidences, kind="stable")]
        boxes = replace(boxes, corners=np.rint(boxes.corners.clip(0, 1) * steps) / steps, measure="gfmm")
        distinct = np.sort(np.unique(boxes.corners, axis=0, return_index=True)[1])
        boxes = boxes[distinct if self.published else distinct[: self.max_rules]]
        # Of printed rules that fit equally the earlier wins, and that should be the more particular.
        boxes = boxes[np.argsort(np.ptp(boxes.corners, axis=1).sum(axis=1), kind="stable")]
        if not self.published:
            votes = _votes(judge(boxes), len(boxes), samples, n_classes)
            boxes = replace(boxes, codes=votes.argmax(axis=1) + 1)[votes.any(axis=1)]
        winners = judge(boxes)
        confidences = confidence_factors(boxes, *count_wins(boxes, winners[judging], judged))
        return Attempt(boxes, _votes(winners, len(boxes), samples, n_classes), confidences, len(grown))

    def _grow(self, points: Values, labels: Labels) -> BoxSet:
        """Return the boxes that the method grows on these scaled rows."""
        theta = THETAS[self.method] if self.theta == "auto" else self.theta
        return LEARNERS[self.method](theta=theta, feature_range=(0, 1), n_jobs=1).fit(points, labels).boxes_


def _select(data: Encoded, codes: NDArray[Any], count: int) -> list[str]:
    """Return the columns whose AUC, for some class against the rest, is furthest from a half."""
    known = data.matrix[codes >= 0]
    usable = np.flatnonzero(~data.categorical & ~np.isnan(known).all(axis=0))  # An ignored column has no value.
    if not len(usable):
        raise TableError("LiverCDS needs a column of numbers.")
    values, codes = known[:, usable], codes[codes >= 0]
    ranks = rankdata(np.where(np.isnan(values), np.nanmedian(values, axis=0), values), axis=0)
    ranks -= ranks.mean(axis=0)
    leads = [np.abs(ranks[codes == code].mean(axis=0)) / max(np.sum(codes != code), 1) for code in np.unique(codes)]
    return [data.encoder.columns[usable[j]].name for j in np.argsort(-np.max(leads, axis=0), kind="stable")[:count]]


def _votes(winners: NDArray[np.int64], count: int, samples: Samples, n_classes: int) -> Values:
    votes = np.zeros((count, n_classes + 1))
    np.add.at(votes, (winners, samples.labels), samples.weights)
    return votes[:, 1:]


def _label(boxes: BoxSet, labels: Labels, samples: Samples) -> BoxSet:
    """Return the labelled boxes. A cluster takes the class of its labelled rows, and goes if it has none."""
    if boxes.target is labels.target:
        return boxes[boxes.codes > 0]
    clusters = boxes.codes[Engine(without_labels(boxes)).winners(samples, True, 1)]
    votes = _votes(clusters, int(boxes.codes.max()) + 1, samples, len(labels.target.labels))[boxes.codes]
    return replace(boxes, target=labels.target, codes=votes.argmax(axis=1) + 1)[votes.any(axis=1)]
