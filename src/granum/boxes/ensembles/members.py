"""One member of an ensemble: its rows and features, its search, its fit, and what it says of rows it has not seen."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import ParameterSampler

from granum.boxes.base import BoxClassifier
from granum.boxes.kernels.store import Samples
from granum.boxes.model import Codes
from granum.boxes.scaling import narrow_space
from granum.messages import InputTypeError
from granum.models.boxes import BoxSet, gaps_to
from granum.models.calibration import Calibration
from granum.models.conditions import Values
from granum.tables.duplicates import rows_without, stratified_folds

TESTED_ROWS, WEIGHED_ROWS = 400, 128  # For the out-of-bag votes, and of those for the features' importance.
MIN_POOL = 0.5  # The share of the groups that a member draws from, however few rows it takes.


class Draw(NamedTuple):
    """A member's rows, in training order, and its features."""

    rows: Codes
    features: Codes
    seed: int


class ParameterSearch(NamedTuple):
    choices: Mapping[str, Any]
    n_settings: int
    n_folds: int


class Trained(NamedTuple):
    member: BoxClassifier
    draw: Draw
    learned: Codes  # Positions among the tested rows: those that it learned,
    tested: Codes  # those of whose group it learned none,
    answers: Codes  # and the labels that it gave them.
    merits: Values  # For each feature, how much further it put those rows from a rival's box than from their own.


def draw_member(count: int, way: str, draw_features: Callable[..., Codes], samples: Samples, seed: int) -> Draw:
    """Return a member's rows and features, drawn from its seed."""
    rng = np.random.default_rng(seed)
    rows = draw_rows(samples.labels, min(count, len(samples.labels)), way, rng, samples.groups)
    return Draw(rows, draw_features(rng), seed)


def check_learner(estimator: Any) -> BoxClassifier:
    if not (isinstance(estimator, BoxClassifier) and estimator.is_plain) or estimator.holds_categories:
        raise InputTypeError(
            f"The estimator must be a published learner of numeric boxes, such as OnlineGFMM(); not {estimator!r}."
        )
    return estimator


def draw_rows(labels: Codes, count: int, way: str, rng: np.random.Generator, groups: Codes | None = None) -> Codes:
    """Return the positions of about `count` rows. The ways are "uniform", "bootstrap", "stratified" and "balanced".

    They come from only some of the `groups`, so that the others are out of bag.
    """
    if groups is not None:
        pool = _order_by_group(groups, count, way == "bootstrap", rng)
        if way == "bootstrap":
            return pool[:count]
        return rng.permutation(pool[:count] if way == "uniform" else _fill_quotas(pool, labels, count, way))
    if way == "bootstrap":
        return rng.integers(len(labels), size=count)
    if way == "uniform":
        return rng.choice(len(labels), count, replace=False)
    return _fill_quotas(rng.permutation(len(labels)), labels, count, way)


def _order_by_group(groups: Codes, count: int, replacing: bool, rng: np.random.Generator) -> Codes:
    """Return the shuffled rows of enough random groups for `count`. Unless `replacing`, the others follow by group."""
    distinct, groups = np.unique(groups, return_inverse=True)
    n_drawn = int(np.ceil(max(count / len(groups), MIN_POOL) * len(distinct)))
    if replacing:
        times = np.bincount(rng.integers(len(distinct), size=n_drawn), minlength=len(distinct))
        return rng.permutation(np.repeat(np.arange(len(groups)), times[groups]))
    rows, ranks = rng.permutation(len(groups)), rng.permutation(len(distinct)).clip(n_drawn - 1)
    return rows[np.argsort(ranks[groups[rows]], kind="stable")]


def _fill_quotas(rows: Codes, labels: Codes, count: int, way: str) -> Codes:
    """Return as many of the first rows of each class as its quota. `rows` are all rows, in some order."""
    sizes = np.bincount(labels)
    if way == "balanced":
        quotas = np.full(len(sizes), max(min(count // np.count_nonzero(sizes), sizes[sizes > 0].min()), 1))
    else:
        quotas = np.floor(sizes * count / len(labels) + 0.5).clip(1)
    by_class = np.argsort(labels[rows].astype(np.int16), kind="stable")
    wanted = np.arange(len(labels)) < np.repeat(np.cumsum(sizes) - sizes + quotas, sizes)
    return rows[np.sort(by_class[wanted])]


def rows_to_test(samples: Samples) -> Codes:
    return np.random.default_rng(0).permutation(np.flatnonzero(samples.labels))[:TESTED_ROWS]


@dataclass(frozen=True)
class Trainer:
    """This trains members.

    `start` has all features and no boxes, and sets their kind of box unless a search changes the slopes.
    """

    template: BoxClassifier
    start: BoxSet
    search: ParameterSearch | None

    def train(self, draw: Draw, samples: Samples, tested: Codes, weighing: bool) -> Trained:
        """Return the member of this draw, fitted, with its answers for those `tested` rows that it did not learn."""
        learned, member = keep_features(samples.take(draw.rows), draw.features), copy(self.template)
        member.random_state = draw.seed
        if self.search:
            member = self._best(member, draw, learned, self.search)
        member.train(self._start_of(member, draw), learned)
        totals = np.bincount(learned.labels, learned.weights, len(self.start.target.labels) + 1).astype(np.float64)
        member.calibration_, member.rules_ = Calibration.of_totals(totals), None

        places = np.flatnonzero(np.isin(tested, rows_without(draw.rows, tested, samples.groups)))
        others, merits = keep_features(samples.take(tested[places]), draw.features), np.zeros(len(self.start.slopes))
        if weighing:
            merits[draw.features] = _weigh_features(member, others.take(slice(WEIGHED_ROWS)))
        answers = member.classify(member.engines_, others)
        return Trained(member, draw, np.flatnonzero(np.isin(tested, draw.rows)), places, answers, merits)

    def _start_of(self, member: BoxClassifier, draw: Draw) -> BoxSet:
        start, features = self.start, draw.features
        slopes = member.slopes_in(start.space) if self.search and "gamma" in self.search.choices else start.slopes
        space = narrow_space(start.space, features)
        return BoxSet.empty(space, start.target, start.measure, member.tie_rule, slopes[features], start.marker)

    def _best(self, member: BoxClassifier, draw: Draw, samples: Samples, search: ParameterSearch) -> BoxClassifier:
        """Return the member under the first of the settings that do best in stratified cross-validation."""
        rows, groups = np.arange(len(samples.labels)), samples.groups
        tests = stratified_folds(rows[samples.labels > 0], samples.labels, search.n_folds, groups)
        folds = [(samples.take(rows_without(test, rows, groups)), samples.take(test)) for test in tests if tests[1:]]

        def count_errors(tried: BoxClassifier, enough: float) -> int:
            tried, start, errors = copy(tried), self._start_of(tried, draw), 0
            tried.check_parameters()
            for known, test in folds:
                if errors >= enough:  # It can no longer win.
                    break
                tried.train(start, known)
                errors += int(np.sum(tried.classify(tried.engines_, test) != test.labels))
            return errors

        finite = not any(hasattr(values, "rvs") for values in search.choices.values())
        most = int(np.prod([len(values) for values in search.choices.values()])) if finite else search.n_settings
        settings = ParameterSampler(dict(search.choices), min(search.n_settings, most), random_state=draw.seed)
        best, fewest = member, np.inf
        for setting in settings:
            if (errors := count_errors(tried := copy(member).set_params(**setting), fewest)) < fewest:
                best, fewest = tried, errors
        return best


def keep_features(samples: Samples, features: Any) -> Samples:
    """Return the samples with only these features, which are in order."""
    whole = len(features) == samples.corners.shape[2]
    return samples if whole else samples._replace(corners=samples.corners.take(features, 2))


def _weigh_features(member: BoxClassifier, samples: Samples) -> Values:
    engine, rows = member.engines_[0], np.arange(len(samples.labels))
    memberships, boxes = engine.class_bests(samples, 1)
    of_class, memberships[rows, samples.labels], memberships[:, 0] = boxes[rows, samples.labels], -1, -1
    pairs = np.array([boxes[rows, memberships.argmax(axis=1)], of_class])
    gaps = np.minimum(gaps_to(engine.store.corners[pairs], samples.corners) * engine.kind.slopes, 1)
    return (pairs >= 0).all(axis=0) @ (gaps[0] - gaps[1]) / max(len(rows), 1)
