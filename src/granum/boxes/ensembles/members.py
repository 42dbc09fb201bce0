"""One member of an ensemble: its rows and features, its search, its fit, and what it says of rows it has not seen."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import ParameterSampler

from granum.boxes.base import BoxClassifier
from granum.boxes.kernels.store import Samples
from granum.boxes.model import Codes
from granum.boxes.scaling import narrow_space
from granum.messages import InputTypeError
from granum.models.boxes import BoxSet
from granum.models.calibration import Calibration
from granum.models.conditions import Values

TESTED_ROWS, WEIGHED_ROWS = 400, 128  # For the out-of-bag votes, and of those for the features' importance.


class Draw(NamedTuple):
    """A member's rows, in training order, and its features."""

    rows: Codes
    features: Codes
    seed: int


class Search(NamedTuple):
    choices: Mapping[str, Any]
    n_settings: int
    n_folds: int


class Trained(NamedTuple):
    member: BoxClassifier
    draw: Draw
    learned: Codes  # Positions among the tested rows: those that it learned,
    tested: Codes  # the others,
    answers: Codes  # and the labels that it gave them.
    merits: Values  # For each feature, how much further it put those rows from a rival's box than from their own.


def check_learner(estimator: Any) -> BoxClassifier:
    if not (isinstance(estimator, BoxClassifier) and estimator.is_plain) or estimator.holds_categories:
        raise InputTypeError(
            f"The estimator must be a published learner of numeric boxes, such as OnlineGFMM(); not {estimator!r}."
        )
    return estimator


def draw_rows(labels: Codes, count: int, way: str, rng: np.random.Generator) -> Codes:
    """The ways are "uniform", "bootstrap", "stratified" and "balanced"."""
    if way == "bootstrap":
        return rng.integers(len(labels), size=count)
    if way == "uniform":
        return rng.choice(len(labels), count, replace=False)
    sizes = np.bincount(labels)
    if way == "balanced":
        quotas = np.full(len(sizes), max(min(count // np.count_nonzero(sizes), sizes[sizes > 0].min()), 1))
    else:
        quotas = np.floor(sizes * count / len(labels) + 0.5).clip(1)
    rows = rng.permutation(len(labels))
    by_class = np.argsort(labels[rows].astype(np.int16), kind="stable")
    wanted = np.arange(len(labels)) < np.repeat(np.cumsum(sizes) - sizes + quotas, sizes)
    return rows[np.sort(by_class[wanted])]


def rows_to_test(samples: Samples) -> Codes:
    return np.random.default_rng(0).permutation(np.flatnonzero(samples.labels))[:TESTED_ROWS]


@dataclass(frozen=True)
class Trainer:
    """`start` has no boxes, and all features. It sets the members' kind of box, but a search may change the slopes."""

    template: BoxClassifier
    start: BoxSet
    search: Search | None

    def train(self, draw: Draw, samples: Samples, tested: Codes, weighing: bool) -> Trained:
        own, member = _select(samples, draw.rows, draw.features), copy(self.template)
        member.random_state = draw.seed
        if self.search:
            member = self._best(member, draw, own, self.search)
        member._train(self._start_of(member, draw), own)
        totals = np.bincount(own.labels, own.weights, len(self.start.target.labels) + 1).astype(np.float64)
        member._calibration, member.rules_ = Calibration.of_totals(totals), None

        unseen = np.ones(len(samples.labels), bool)
        unseen[draw.rows] = False
        places = np.flatnonzero(unseen[tested])
        others, merits = _select(samples, tested[places], draw.features), np.zeros(len(self.start.slopes))
        if weighing:
            merits[draw.features] = _weigh_features(member, others.take(slice(WEIGHED_ROWS)))
        return Trained(
            member, draw, np.flatnonzero(~unseen[tested]), places, member._decide(member._engines, others), merits
        )

    def _start_of(self, member: BoxClassifier, draw: Draw) -> BoxSet:
        start, features = self.start, draw.features
        slopes = member._slopes(start.space) if self.search and "gamma" in self.search.choices else start.slopes
        ties = member._tie_rule()
        return replace(
            start,
            space=narrow_space(start.space, features),
            ties=ties,
            slopes=slopes[features],
            corners=np.zeros((0, 2, len(features))),
            cores=np.zeros((0, 2, len(features) * (ties in ("centroid", "core")))),
        )

    def _best(self, member: BoxClassifier, draw: Draw, samples: Samples, search: Search) -> BoxClassifier:
        """The first of the settings that are right most often in stratified cross-validation."""
        rows = np.flatnonzero(samples.labels)
        rows = rows[np.argsort(samples.labels[rows], kind="stable")]
        tests = [rows[fold :: search.n_folds] for fold in range(min(search.n_folds, len(rows))) if len(rows) > 1]
        folds = [(samples.take(np.delete(np.arange(len(samples.labels)), test)), samples.take(test)) for test in tests]

        def count_errors(tried: BoxClassifier, enough: float) -> int:
            tried, start, errors = copy(tried), self._start_of(tried, draw), 0
            tried._check_parameters()
            for known, test in folds:
                if errors >= enough:  # It can no longer win.
                    break
                tried._train(start, known)
                errors += int(np.sum(tried._decide(tried._engines, test) != test.labels))
            return errors

        finite = not any(hasattr(values, "rvs") for values in search.choices.values())
        most = int(np.prod([len(values) for values in search.choices.values()])) if finite else search.n_settings
        settings = ParameterSampler(dict(search.choices), min(search.n_settings, most), random_state=draw.seed)
        best, fewest = member, np.inf
        for setting in settings:
            if (errors := count_errors(tried := copy(member).set_params(**setting), fewest)) < fewest:
                best, fewest = tried, errors
        return best


def _select(samples: Samples, rows: Codes, features: Codes) -> Samples:
    taken = samples.take(rows)
    return (
        taken if len(features) == samples.corners.shape[2] else taken._replace(corners=taken.corners.take(features, 2))
    )


def _weigh_features(member: BoxClassifier, samples: Samples) -> Values:
    engine, rows = member._engines[0], np.arange(len(samples.labels))
    memberships, boxes = engine.class_bests(samples, 1)
    own, memberships[rows, samples.labels], memberships[:, 0] = boxes[rows, samples.labels], -1, -1
    pairs = np.array([boxes[rows, memberships.argmax(axis=1)], own])
    corners, points = engine.store.corners[pairs], samples.corners
    gaps = np.fmax(np.maximum(points[:, -1] - corners[:, :, 1], corners[:, :, 0] - points[:, 0]), 0)
    gaps = np.minimum(gaps * engine.kind.slopes, 1)
    return (pairs >= 0).all(axis=0) @ (gaps[0] - gaps[1]) / max(len(rows), 1)
