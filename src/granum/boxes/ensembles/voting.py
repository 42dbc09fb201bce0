"""What the ensembles share: training members side by side, and their vote."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from granum.boxes.base import BoxClassifier, GeneralClassifier
from granum.boxes.engine import Engine
from granum.boxes.ensembles.members import Draw, Search, Trained, Trainer, check_learner, draw_rows, rows_to_test
from granum.boxes.incremental import ImprovedOnlineGFMM
from granum.boxes.kernels.store import Samples
from granum.boxes.model import Codes
from granum.messages import InputError, check_number
from granum.models.boxes import BoxSet
from granum.models.calibration import Calibration, VoteCalibration, favour
from granum.models.conditions import Values
from granum.models.interface import Size
from granum.models.rules import RuleSet
from granum.preprocessing.space import Space
from granum.runtime import count_threads, map_threads, progress_listener, row_blocks
from granum.tables.duplicates import find_duplicates
from granum.tables.targets import Labels

DEFAULT_SEARCH = {"theta": [0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7], "gamma": [0.5, 1, 2, 4]}
BLOCK_ROWS, BLOCK_MEMBERS = 4096, 5  # A thread's task. They are fixed, so sums do not depend on the threads.
THREADED_ROWS, GLANCE = 500, 200
WEIGHING_MEMBERS = 40  # That are asked for the features' importance.


@dataclass(repr=False, eq=False)
class Ensemble(GeneralClassifier):
    """The parameters are described in `granum.boxes.ensembles`."""

    theta: float | str = field(default="auto", init=False)
    gamma: Any = field(default=1.0, init=False)
    estimator: BoxClassifier | None = None
    n_estimators: int = 10
    _: KW_ONLY
    max_samples: float | None = None
    class_balanced: bool = False
    members: Sequence[Any] | None = None
    search: Mapping[str, Any] | bool | None = None
    search_settings: int = 10
    search_folds: int = 5
    predict_unlabelled: bool = field(default=False, init=False)

    is_plain: ClassVar[bool] = False
    usual_share: ClassVar[float] = 0.5
    most_usual_rows: ClassVar[int] = 100_000
    stored: ClassVar = {
        "members": ("estimators_", list),
        "space and target": ("_space_and_target", list),
        "rows": ("estimators_samples_", list),
        "calibration": ("_calibration", Calibration),
        "vote calibration": ("_vote_calibration", VoteCalibration),
        "out of bag": ("oob_score_", float),
        "importances": ("feature_importances_", np.ndarray),
        "rules": ("rules_", RuleSet | None),
    }

    def fit(self, X: Any, y: Any, *, upper: Any = None) -> Self:  # type: ignore[override]
        """Learn the members. With `upper`, each row is an interval, for members of the GFMM family."""
        return self._fit(X, y, None, upper, None)

    def apply(self, X: Any, *, upper: Any = None) -> Codes:
        """For each row and member, the position in `boxes_` of the box that wins."""
        return self._winners(self._transform(X, upper))

    def extract_rules(self, X: Any, y: Any, *, max_conditions: int | str = "auto") -> RuleSet:  # type: ignore[override]
        """A few fuzzy rules fitted to the vote on these rows, with their counts and their agreement there."""
        from granum.rules.estimators import FuzzyRuleClassifier
        from granum.tables.encoder import Encoded

        labels, kind = self._transform_labelled(X, y, keep_unlabelled=True).labels - 1, self.schema_
        data = Encoded(kind.encoder, kind.encoder.read_all(X, kind.columns))
        decided = self.predict_proba(data).argmax(axis=1)
        imitator = FuzzyRuleClassifier(max_conditions, n_jobs=self.n_jobs).fit(data, Labels(kind.target, decided))
        rules = imitator.extract_rules(data, Labels(kind.target, labels))
        return replace(rules, agreement=float(np.mean(rules.predict(data) == self.classes_[decided])))

    def prune(self, X: Any, y: Any, threshold: float = 0.5, *, upper: Any = None, **options: Any) -> Self:
        """Prune each member on these validation rows, as `OnlineGFMM.prune` does."""
        tables = [table if table is None else self._encoder.read(table, self.schema_.columns) for table in (X, upper)]
        labels = self._read_labels(y)
        self._map(
            lambda member: member.prune(tables[0], labels, threshold, upper=tables[1], **options), self.estimators_
        )
        self.rules_, self.oob_score_ = None, np.nan  # That score was of the members as they were.
        return self

    @property
    def size_(self) -> Size:
        sizes = [member.size_ for member in self.estimators_]
        return Size(sum(size.conditions for size in sizes), sum(size.boxes or 0 for size in sizes))

    @property
    def estimators_features_(self) -> list[list[str]]:
        return [member.schema_.features for member in self.estimators_]

    @property
    def boxes_(self) -> BoxSet:
        """Of all members in turn, with no value in the features that a member lacks."""
        return self._join([member.boxes_ for member in self.estimators_])

    @boxes_.setter
    def boxes_(self, boxes: BoxSet) -> None:
        raise AttributeError("The boxes of a vote belong to its members.")

    def _some_boxes(self, positions: Codes) -> BoxSet:
        """All members' boxes at the table's whole width could fill the memory."""
        parts = [member.boxes_ for member in self.estimators_]
        starts = np.cumsum([0, *map(len, parts)])
        shares = np.split(positions, np.searchsorted(positions, starts[1:-1]))
        return self._join([part[own - start] for part, own, start in zip(parts, shares, starts, strict=False)])

    def _join(self, parts: list[BoxSet]) -> BoxSet:
        codes, counts = (np.concatenate([getattr(part, name) for part in parts]) for name in ("codes", "counts"))
        corners, start = np.full((len(codes), 2, len(self.schema_.slopes)), np.nan), 0
        for part in parts:
            corners[start : start + len(part), :, self._features_of(part)] = part.corners
            start += len(part)
        return replace(self._frame, corners=corners, codes=codes, counts=counts, cores=np.zeros((len(codes), 2, 0)))

    # What an ensemble defines.

    def _way_to_draw(self) -> str:
        raise NotImplementedError

    def _set_up(self, start: BoxSet, samples: Samples) -> tuple[BoxSet, Callable[[np.random.Generator], Codes]]:
        """The members' kind of box, and a way to draw their features."""
        return start, lambda _: np.arange(len(start.slopes))

    @property
    def _template(self) -> BoxClassifier:
        return ImprovedOnlineGFMM() if self.estimator is None else self.estimator

    # Training.

    @property
    def general(self) -> bool:  # type: ignore[override]
        return self._template.general

    @property
    def _range(self) -> Any:
        return self._template.feature_range if self.feature_range is None else self.feature_range

    def _check_parameters(self) -> None:
        check_learner(self._template)._check_parameters()
        check_number(self.n_estimators, "n_estimators", Integral, min_val=1)
        check_number(self.search_settings, "search_settings", Integral, min_val=1)
        check_number(self.search_folds, "search_folds", Integral, min_val=2)
        if not isinstance(self.search, Mapping | bool | None):
            raise InputError(f"search is True, or the values to try for each parameter; not {self.search!r}.")
        if self.unlabelled is not None and not self.general:
            raise InputError("Only members of the GFMM family take unlabelled rows.")

    def _train(self, start: BoxSet, samples: Samples) -> None:
        trainer, draw_features = self._plan(start, samples)
        tested, report = rows_to_test(samples), progress_listener.get()
        n_rows, seeds = len(samples.labels), self._seeds()
        count, way = self._count_rows(n_rows), self._way_to_draw()
        given = None if self.members is None else _read_members(self.members, start.space, n_rows)
        positions = range(len(given or seeds))

        def train(at: int) -> Trained:
            report(at / len(positions))
            draw = given[at] if given else draw_member(samples.labels, count, way, draw_features, seeds[at])
            return trainer.train(draw, samples, tested, at < WEIGHING_MEMBERS)

        self._gather(start, self._map(train, positions, n_rows), samples.take(tested))

    def _plan(self, start: BoxSet, samples: Samples) -> tuple[Trainer, Callable[[np.random.Generator], Codes]]:
        template = clone(self._template).set_params(n_jobs=1, class_weight=None, random_state=self._seeds()[0])
        if self.general:
            template.set_params(unlabelled=self.unlabelled, predict_unlabelled=False)
        kind, draw_features = self._set_up(template._no_boxes(start.space, start.target, samples), samples)
        search = None
        if self.search:
            search = Search(
                DEFAULT_SEARCH if self.search is True else self.search, self.search_settings, self.search_folds
            )
        if template.theta == "auto" and not (search and "theta" in search.choices):
            template.theta = template._choose_theta(kind, samples)
        return Trainer(template, kind, search), draw_features

    def _seeds(self) -> list[int]:
        return self._generator().integers(2**31, size=self.n_estimators).tolist()

    def _count_rows(self, n_rows: int) -> int:
        if self.max_samples is None:
            return int(np.clip(self.usual_share * n_rows, 1, self.most_usual_rows))
        if isinstance(self.max_samples, Integral):
            return min(int(check_number(self.max_samples, "max_samples", Integral, min_val=1)), n_rows)
        check_number(self.max_samples, "max_samples", Real, min_val=0, max_val=1, include_boundaries="right")
        return max(int(self.max_samples * n_rows), 1)

    def _gather(self, start: BoxSet, trained: list[Trained], tested: Samples) -> None:
        truth = tested.labels
        self.estimators_ = [own.member for own in trained]
        self.estimators_samples_ = [own.draw.rows.astype(np.int32) for own in trained]
        self._space_and_target = [start.space, start.target]
        votes = np.zeros((len(truth), len(start.target.labels) + 1))
        for own in trained:
            votes[own.tested, own.answers] += 1
        votes, truth = votes[votes[:, 1:].any(axis=1), 1:], truth[votes[:, 1:].any(axis=1)] - 1
        self.oob_score_ = float(np.mean(votes.argmax(axis=1) == truth)) if len(truth) else np.nan
        self._vote_calibration = VoteCalibration.fit(votes / votes.sum(axis=1, keepdims=True), truth)
        merits = np.sum([own.merits for own in trained], axis=0).clip(0)
        self.feature_importances_ = np.zeros(len(start.encoder.columns))
        self.feature_importances_[[start.encoder.positions[name] for name in start.features]] = merits / (
            merits.sum() or 1
        )

    def _calibrate(self, samples: Samples, totals: Values) -> Calibration:
        return Calibration.of_totals(totals)

    @property
    def _space_and_target(self) -> list[Any]:
        return [self._frame.space, self._frame.target]

    @_space_and_target.setter
    def _space_and_target(self, pair: list[Any]) -> None:
        (space, target), first = pair, self.estimators_[0].schema_
        empty = np.zeros((0, 2, len(space.names))), np.zeros(0, np.int64), np.zeros(0), np.zeros((0, 2, 0))
        self._frame = BoxSet(
            space, target, first.measure, "manhattan", np.ones(len(space.names)), *empty, None, self._marker
        )
        self._engines = [Engine(self._frame)]
        self._places = {name: at for at, name in enumerate(space.names)}
        for member in self.estimators_:
            if member.schema_.target != target or member.schema_.mixed:
                raise InputError("the members do not match")
            self._frame.slopes[self._features_of(member.schema_)] = member.schema_.slopes

    # The vote.

    def _lets_unlabelled_win(self, engines: list[Engine]) -> bool:
        return False

    def _decide(self, engines: list[Engine], samples: Samples) -> Codes:
        return self._vote_shares(samples).argmax(axis=1) + 1

    def _probabilities(self, samples: Samples) -> Values:
        shares = self._vote_shares(samples)
        return favour(self._vote_calibration.probabilities(shares), shares.argmax(axis=1))

    def _memberships(self, samples: Samples, left_out: bool = False) -> Values:
        def add(member: BoxClassifier, rows: Samples, sums: Values) -> None:
            sums += member._memberships(rows)

        return self._average(add, samples)

    def _vote_shares(self, samples: Samples) -> Values:
        def add(member: BoxClassifier, rows: Samples, sums: Values) -> None:
            sums[np.arange(len(sums)), _decide_distinct(member, rows)] += 1

        return self._average(add, samples)[:, 1:]

    def _average(self, add: Callable[[BoxClassifier, Samples, Values], None], samples: Samples) -> Values:
        n_rows, members = len(samples.corners), self.estimators_
        means = np.zeros((n_rows, len(self._frame.target.labels) + 1))

        def run(rows: Samples, some: slice) -> Values:
            sums = np.zeros((len(rows.corners), means.shape[1]))
            for member in members[some]:
                add(member, self._as_seen_by(member, rows), sums)
            return sums

        for rows in row_blocks(n_rows, BLOCK_ROWS):
            means[rows] = sum(
                self._map(partial(run, samples.take(rows)), row_blocks(len(members), BLOCK_MEMBERS), n_rows)
            )
        return means / len(members)

    def _winners(self, samples: Samples) -> Codes:
        def find(member: BoxClassifier) -> Codes:
            return member._engines[0].winners(self._as_seen_by(member, samples), False, 1)

        starts = np.cumsum([0, *(len(member.boxes_) for member in self.estimators_[:-1])])
        return np.column_stack(self._map(find, self.estimators_, len(samples.corners))) + starts

    def _reasons(self, samples: Samples) -> tuple[Codes, Values, Values]:
        """Each member's winning box. Those of the class with most votes are shown first, and of those the nearest."""
        winners, rows, start = self._winners(samples), np.arange(len(samples.corners)), 0
        memberships, codes = np.empty(winners.shape), np.empty_like(winners)
        for at, member in enumerate(self.estimators_):
            own, start = winners[:, at] - start, start + len(member.boxes_)
            memberships[:, at] = member._engines[0].memberships_in(own, self._as_seen_by(member, samples))
            codes[:, at] = member.boxes_.codes[own]
        tallies = np.zeros((len(rows), len(self._frame.target.labels) + 1))
        np.add.at(tallies, (rows[:, None], codes), 1)
        votes = tallies[rows[:, None], codes]
        order = rows[:, None], np.lexsort((-memberships, -votes))
        return winners[order], memberships[order], np.full(winners.shape, 1 / winners.shape[1])

    def _as_seen_by(self, member: BoxClassifier, samples: Samples) -> Samples:
        features = self._features_of(member.schema_)
        whole = len(features) == len(self._places)
        return samples if whole else samples._replace(corners=samples.corners.take(features, 2))

    def _features_of(self, boxes: BoxSet) -> list[int]:
        return [self._places[name] for name in boxes.space.names]

    def _map(self, work: Callable[[Any], Any], items: Sequence[Any], n_rows: int = THREADED_ROWS) -> list[Any]:
        return map_threads(work, items, count_threads(self.n_jobs) if n_rows >= THREADED_ROWS else 1)


def _decide_distinct(member: BoxClassifier, samples: Samples) -> Codes:
    """In a few columns of few values, many rows are alike."""
    rows = samples.corners.reshape(len(samples.corners), -1)
    if len(rows) < 2 * GLANCE or rows.shape[1] > 4 or len(set(rows[:GLANCE].sum(axis=1).tolist())) > 0.9 * GLANCE:
        return member._decide(member._engines, samples)
    first, copies = find_duplicates(rows)
    return member._decide(member._engines, samples.take(first))[copies]


def draw_member(
    labels: Codes, count: int, way: str, draw_features: Callable[[np.random.Generator], Codes], seed: int
) -> Draw:
    rng = np.random.default_rng(seed)
    return Draw(draw_rows(labels, count, way, rng), draw_features(rng), seed)


def _read_members(members: Sequence[Any], space: Space, n_rows: int) -> list[Draw]:
    draws: list[Draw] = []
    for member in members:
        rows, columns = (member["rows"], member.get("features")) if isinstance(member, Mapping) else member
        named = [
            space.encoder.columns[at].name if isinstance(at, Integral) else at
            for at in (space.names if columns is None else columns)
        ]
        rows = np.asarray(rows, np.int64)
        if not (
            rows.ndim == 1 and len(rows) and 0 <= rows.min() <= rows.max() < n_rows and set(named) <= set(space.names)
        ):
            raise InputError(f"A member needs rows from 0 to {n_rows - 1}, and features that are columns in use.")
        draws.append(Draw(rows, np.flatnonzero(np.isin(space.names, named)), len(draws)))
    if not draws:
        raise InputError("members is empty.")
    return draws
