"""What the ensembles share: training members side by side, and their vote."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from granum.base import TableClassifier, weigh_classes
from granum.boxes.base import BoxClassifier, read_known_labels, weigh_probabilities
from granum.boxes.ensembles.members import (
    Draw,
    ParameterSearch,
    Trained,
    Trainer,
    check_learner,
    draw_member,
    keep_features,
    rows_to_test,
)
from granum.boxes.ensembles.partitions import fit_members
from granum.boxes.incremental import ImprovedOnlineGFMM
from granum.boxes.kernels.store import Samples
from granum.boxes.model import Codes, check_intervals_allowed
from granum.boxes.scaling import transform
from granum.messages import InputError, check_number
from granum.models.box_explanation import BoxExplanation
from granum.models.boxes import BoxSet
from granum.models.calibration import Calibration, VoteCalibration, favour, normalise
from granum.models.conditions import Values
from granum.models.interface import Size
from granum.models.partitions import Corpus
from granum.models.rules import RuleSet
from granum.preprocessing.space import Space
from granum.runtime import count_threads, map_threads, progress_listener, row_blocks
from granum.tables.duplicates import find_duplicates
from granum.tables.encoder import Encoded
from granum.tables.targets import Labels, read_labels

DEFAULT_SEARCH = {"theta": [0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7], "gamma": [0.5, 1, 2, 4]}
BLOCK_ROWS, BLOCK_MEMBERS = 4096, 5  # A thread's task. They are fixed, so sums do not depend on the threads.
THREADED_ROWS, GLANCE = 500, 200
WEIGHING_MEMBERS = 40  # That are asked for the features' importance.


@dataclass(repr=False, eq=False)
class Ensemble(TableClassifier):
    """This holds box classifiers that vote. `granum.boxes.ensembles` describes the parameters."""

    estimator: BoxClassifier | None = None
    n_estimators: int = 10
    _: KW_ONLY
    max_samples: float | None = None
    class_balanced: bool = False
    members: Sequence[Any] | None = None
    search: Mapping[str, Any] | bool | None = None
    search_settings: int = 10
    search_folds: int = 5
    feature_range: Any = None
    class_weight: Mapping[Any, float] | str | None = None
    column_types: Mapping[str | int, str] | None = None
    unlabelled: Any = None
    random_state: Any = 0
    n_jobs: int | None = None

    default_share: ClassVar[float] = 0.5
    max_default_rows: ClassVar[int] = 100_000
    stored: ClassVar = {
        "members": ("estimators_", list),
        "space and target": ("_space_and_target", list),
        "rows": ("estimators_samples_", list),
        "calibration": ("calibration_", Calibration),
        "vote calibration": ("_vote_calibration", VoteCalibration),
        "out of bag": ("oob_score_", float),
        "importances": ("feature_importances_", np.ndarray),
        "rules": ("rules_", RuleSet | None),
    }

    def fit(self, X: Any, y: Any, *, upper: Any = None) -> Self:
        """Learn the members. With `upper`, each row is an interval, for members of the GFMM family."""
        start, samples = self.read_samples(X, y, upper)
        totals: Any = np.bincount(samples.labels, samples.weights, len(start.target.labels) + 1)
        weigh_classes(self.class_weight, start.target, totals[1:])
        tested, report, n_rows = rows_to_test(samples), progress_listener.get(), len(samples.labels)
        trainer, draw, seeds = self.plan(start, samples, n_rows)
        given = None if self.members is None else _read_members(self.members, start.space, n_rows)
        positions = range(len(given or seeds))

        def train(at: int) -> Trained:
            report(at / len(positions))
            drawn = given[at] if given else draw(samples, seeds[at])
            return trainer.train(drawn, samples, tested, at < WEIGHING_MEMBERS)

        self.gather(start, self._map(train, positions, n_rows), samples.take(tested), totals)
        return self

    def predict(self, X: Any, *, upper: Any = None) -> NDArray[Any]:
        """Return for each row the class with most votes, and of equals the first."""
        if self.class_weight is not None:
            return self.classes_[self.predict_proba(X, upper=upper).argmax(axis=1)]
        return self.schema_.name_codes(self._decide(self._transform(X, upper)))

    def predict_proba(self, X: Any, *, upper: Any = None) -> Values:
        """Return calibrated probabilities for `classes_`, the highest of which is the prediction."""
        probabilities = self._probabilities(self._transform(X, upper))
        return weigh_probabilities(probabilities, self.class_weight, self._frame.target, self.calibration_.totals)

    def membership(self, X: Any, *, upper: Any = None) -> Values:
        """Return the mean of the members' degrees of membership in each of `classes_`."""

        def add(member: BoxClassifier, rows: Samples, sums: Values) -> None:
            sums += member.class_memberships(rows)

        return self._average(add, self._transform(X, upper))[:, 1:]

    def explain(self, X: Any, *, upper: Any = None) -> BoxExplanation:
        """Return for each row each member's winning box, the membership in it, and the column that limits that."""
        samples, probabilities = self._transform(X, upper), self.predict_proba(X, upper=upper)
        answers, rows = (probabilities.argmax(axis=1) + 1, probabilities.max(axis=1)), np.arange(len(probabilities))
        boxes, *reasons = self._reasons(samples)
        return BoxExplanation(self._read(X), rows, boxes, samples.corners, *answers, *reasons)

    def apply(self, X: Any, *, upper: Any = None) -> Codes:
        """Return for each row and member the position in `boxes_` of the box that wins."""
        return self._winners(self._transform(X, upper))

    def extract_rules(self, X: Any, y: Any, *, max_conditions: int | str = "auto") -> RuleSet:
        """Return a few fuzzy rules fitted to the vote on these rows, with their counts and their agreement there."""
        from granum.rules.estimators import FuzzyRuleClassifier

        kind = self.schema_
        data = Encoded(kind.encoder, kind.encoder.read_all(X, kind.columns))
        labels = read_known_labels(kind.target, self._read_labels(y), len(data)) - 1
        decided = self.predict_proba(data).argmax(axis=1)
        imitator = FuzzyRuleClassifier(max_conditions, n_jobs=self.n_jobs).fit(data, Labels(kind.target, decided))
        rules = imitator.extract_rules(data, Labels(kind.target, labels))
        return replace(rules, agreement=float(np.mean(rules.predict(data) == self.classes_[decided])))

    def prune(self, X: Any, y: Any, threshold: float = 0.5, *, upper: Any = None, **options: Any) -> Self:
        """Prune each member on these validation rows, as `OnlineGFMM.prune` does."""
        cells, ends, labels = self._read(X), None if upper is None else self._read(upper), self._read_labels(y)
        self._map(lambda member: member.prune(cells, labels, threshold, upper=ends, **options), self.estimators_)
        self.rules_, self.oob_score_ = None, np.nan  # That score was of the members as they were.
        return self

    def summarise(self) -> list[str]:
        """Return a sentence on the members' boxes."""
        return [f"{type(self).__name__}: {self.boxes_}"]

    @property
    def learns_from_partitions(self) -> bool:
        return self.members is None

    def fit_partitions(self, corpus: Corpus) -> None:
        fit_members(self, corpus)

    @property
    def schema_(self) -> BoxSet:
        self._check_fitted()
        return self._frame

    @property
    def size_(self) -> Size:
        sizes = [member.size_ for member in self.estimators_]
        return Size(sum(size.conditions for size in sizes), sum(size.boxes or 0 for size in sizes))

    @property
    def estimators_features_(self) -> list[list[str]]:
        return [member.schema_.features for member in self.estimators_]

    @property
    def boxes_(self) -> BoxSet:
        """These are the boxes of all members in turn, with no value in the features that a member lacks."""
        return self._join([member.boxes_ for member in self.estimators_])

    def _join(self, parts: list[BoxSet]) -> BoxSet:
        codes, counts = (np.concatenate([getattr(part, name) for part in parts]) for name in ("codes", "counts"))
        corners, start = np.full((len(codes), 2, len(self._frame.slopes)), np.nan), 0
        for part in parts:
            corners[start : start + len(part), :, self._features_of(part)] = part.corners
            start += len(part)
        return replace(self._frame, corners=corners, codes=codes, counts=counts, cores=np.zeros((len(codes), 2, 0)))

    # What an ensemble defines.

    def _way_to_draw(self) -> str:
        raise NotImplementedError

    def _set_up(self, start: BoxSet, samples: Samples) -> tuple[BoxSet, Callable[[np.random.Generator], Codes]]:
        """Return the members' kind of box, and a way to draw their features."""
        return start, lambda _: np.arange(len(start.slopes))

    @property
    def _template(self) -> BoxClassifier:
        return ImprovedOnlineGFMM() if self.estimator is None else self.estimator

    # The declared steps of a fit, which a distributed one takes too.

    @property
    def general(self) -> bool:
        return self._template.general

    def read_samples(self, X: Any, y: Any, upper: Any = None, default_range: Any = None) -> tuple[BoxSet, Samples]:
        """Check the parameters, and return a set without boxes and the rows in its space, as a member reads them."""
        self._check_parameters()
        reader = clone(self._template).set_params(column_types=self.column_types)
        ranges = self.feature_range, reader.feature_range, default_range
        reader.feature_range = next((ends for ends in ranges if ends is not None), None)
        if self.general:
            reader.set_params(unlabelled=self.unlabelled)
        return reader.read_samples(X, y, None, upper, None)

    def _check_parameters(self) -> None:
        check_learner(self._template).check_parameters()
        check_number(self.n_estimators, "n_estimators", Integral, min_val=1)
        check_number(self.search_settings, "search_settings", Integral, min_val=1)
        check_number(self.search_folds, "search_folds", Integral, min_val=2)
        if not isinstance(self.search, Mapping | bool | None):
            raise InputError(f"search is True, or the values to try for each parameter; not {self.search!r}.")
        if self.unlabelled is not None and not self.general:
            raise InputError("Only members of the GFMM family take unlabelled rows.")

    def plan(self, start: BoxSet, samples: Samples, n_rows: int) -> tuple[Trainer, Callable[..., Draw], list[int]]:
        """Return the members' trainer, a function from samples and a seed to a member's draw, and their seeds.

        The `samples` choose the settings, and may be only some of the table's `n_rows`.
        """
        seeds, search = self._generator().integers(2**31, size=self.n_estimators).tolist(), None
        template = clone(self._template).set_params(n_jobs=1, class_weight=None, random_state=seeds[0])
        if self.general:
            template.set_params(unlabelled=self.unlabelled, predict_unlabelled=False)
        kind, draw_features = self._set_up(template.empty_boxes(start.space, start.target, samples), samples)
        if self.search:
            choices = DEFAULT_SEARCH if self.search is True else self.search
            search = ParameterSearch(choices, self.search_settings, self.search_folds)
        if template.theta == "auto" and not (search and "theta" in search.choices):
            template.theta = template.choose_theta(kind, samples)
        draw = partial(draw_member, self._count_rows(n_rows), self._way_to_draw(), draw_features)
        return Trainer(template, kind, search), draw, seeds

    def _count_rows(self, n_rows: int) -> int:
        if self.max_samples is None:
            return int(np.clip(self.default_share * n_rows, 1, self.max_default_rows))
        if isinstance(self.max_samples, Integral):
            return min(int(check_number(self.max_samples, "max_samples", Integral, min_val=1)), n_rows)
        check_number(self.max_samples, "max_samples", Real, min_val=0, max_val=1, include_boundaries="right")
        return max(int(self.max_samples * n_rows), 1)

    def gather(self, start: BoxSet, trained: list[Trained], tested: Samples, totals: Values) -> None:
        """Take the trained members, and measure their vote on the `tested` rows. `totals` are the labels' rows."""
        truth, self.calibration_ = tested.labels, Calibration.of_totals(totals)
        self.rules_: RuleSet | None = None
        self.estimators_ = [result.member for result in trained]
        self.estimators_samples_ = [result.draw.rows.astype(np.int32) for result in trained]
        self._space_and_target = [start.space, start.target]
        votes = np.zeros((len(truth), len(start.target.labels) + 1))
        for result in trained:
            votes[result.tested, result.answers] += 1
        votes, truth = votes[votes[:, 1:].any(axis=1), 1:], truth[votes[:, 1:].any(axis=1)] - 1
        self.oob_score_ = float(np.mean(votes.argmax(axis=1) == truth)) if len(truth) else np.nan
        self._vote_calibration = VoteCalibration.fit(normalise(votes), truth, tested.groups is not None)
        merits = np.sum([result.merits for result in trained], axis=0).clip(0)
        self.feature_importances_ = np.zeros(len(start.encoder.columns))
        columns = [start.encoder.positions[name] for name in start.features]
        self.feature_importances_[columns] = merits / (merits.sum() or 1)

    @property
    def _space_and_target(self) -> list[Any]:
        return [self._frame.space, self._frame.target]

    @_space_and_target.setter
    def _space_and_target(self, pair: list[Any]) -> None:
        (space, target), first = pair, self.estimators_[0].schema_
        slopes = np.ones(len(space.names))
        self._frame = BoxSet.empty(space, target, first.measure, "manhattan", slopes, self.unlabelled)
        self._places = {name: at for at, name in enumerate(space.names)}
        for member in self.estimators_:
            if member.schema_.target != target or member.schema_.mixed:
                raise InputError("the members do not match")
            self._frame.slopes[self._features_of(member.schema_)] = member.schema_.slopes

    # The vote.

    def _decide(self, samples: Samples) -> Codes:
        return self._vote_shares(samples).argmax(axis=1) + 1

    def _probabilities(self, samples: Samples) -> Values:
        shares = self._vote_shares(samples)
        return favour(self._vote_calibration.probabilities(shares), shares.argmax(axis=1))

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
                add(member, self._seen_by(member, rows), sums)
            return sums

        groups = row_blocks(len(members), BLOCK_MEMBERS)
        for rows in row_blocks(n_rows, BLOCK_ROWS):
            means[rows] = sum(self._map(partial(run, samples.take(rows)), groups, n_rows))
        return means / len(members)

    def _winners(self, samples: Samples) -> Codes:
        def find(member: BoxClassifier) -> Codes:
            return member.engines_[0].winners(self._seen_by(member, samples), False, 1)

        starts = np.cumsum([0, *(len(member.boxes_) for member in self.estimators_[:-1])])
        return np.column_stack(self._map(find, self.estimators_, len(samples.corners))) + starts

    def _reasons(self, samples: Samples) -> tuple[Any, ...]:
        """Return the boxes that win a row, and `BoxExplanation`'s reasons, memberships, shares and numbers.

        The boxes of the class with most votes come first, and of those the nearest.
        """
        winners, start, parts = self._winners(samples), 0, []
        memberships, codes = np.empty(winners.shape), np.empty_like(winners)
        for at, member in enumerate(self.estimators_):
            boxes, start = winners[:, at] - start, start + len(member.boxes_)
            memberships[:, at] = member.engines_[0].memberships_in(boxes, self._seen_by(member, samples))
            codes[:, at] = member.boxes_.codes[boxes]
            parts.append(member.boxes_[np.unique(boxes)])  # All boxes at the table's whole width could fill the memory.
        rows, tallies = np.arange(len(codes))[:, None], np.zeros((len(codes), len(self._frame.target.labels) + 1))
        np.add.at(tallies, (rows, codes), 1)
        order, numbers = (rows, np.lexsort((-memberships, -tallies[rows, codes]))), np.unique(winners)
        shares = np.full(winners.shape, 1 / winners.shape[1])
        return self._join(parts), np.searchsorted(numbers, winners[order]), memberships[order], shares, numbers

    def _seen_by(self, member: BoxClassifier, samples: Samples) -> Samples:
        return keep_features(samples, self._features_of(member.schema_))

    def _transform(self, X: Any, upper: Any) -> Samples:
        check_intervals_allowed(self, upper)
        return transform(self.schema_.space, X, upper, type(self).__name__)

    def _read_labels(self, y: Any) -> Labels:
        return read_labels(y, self.unlabelled)

    def _features_of(self, boxes: BoxSet) -> list[int]:
        return [self._places[name] for name in boxes.space.names]

    def _map(self, work: Callable[[Any], Any], items: Sequence[Any], n_rows: int = THREADED_ROWS) -> list[Any]:
        return map_threads(work, items, count_threads(self.n_jobs) if n_rows >= THREADED_ROWS else 1)


def _decide_distinct(member: BoxClassifier, samples: Samples) -> Codes:
    """Return the member's label for each sample. Duplicate rows, which few columns often have, are judged once."""
    rows = samples.corners.reshape(len(samples.corners), -1)
    if len(rows) < 2 * GLANCE or rows.shape[1] > 4 or len(set(rows[:GLANCE].sum(axis=1).tolist())) > 0.9 * GLANCE:
        return member.classify(member.engines_, samples)
    first, copies = find_duplicates(rows)
    return member.classify(member.engines_, samples.take(first))[copies]


def _read_members(members: Sequence[Any], space: Space, n_rows: int) -> list[Draw]:
    draws: list[Draw] = []
    for member in members:
        rows, columns = (member["rows"], member.get("features")) if isinstance(member, Mapping) else member
        wanted, rows = space.names if columns is None else columns, np.asarray(rows, np.int64)
        named = [space.encoder.columns[at].name if isinstance(at, Integral) else at for at in wanted]
        in_range = rows.ndim == 1 and len(rows) and 0 <= rows.min() <= rows.max() < n_rows
        if not (in_range and set(named) <= set(space.names)):
            raise InputError(f"A member needs rows from 0 to {n_rows - 1}, and features that are columns in use.")
        draws.append(Draw(rows, np.flatnonzero(np.isin(space.names, named)), len(draws)))
    if not draws:
        raise InputError("members is empty.")
    return draws
