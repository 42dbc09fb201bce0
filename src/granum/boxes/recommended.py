"""The box classifier to use when you have no reason to use a published one."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from granum.boxes.base import BoxClassifier
from granum.boxes.engine import Engine
from granum.boxes.folds import draw_trials
from granum.boxes.kernels.deciding import find_voters
from granum.boxes.kernels.store import Samples, Store
from granum.boxes.kernels.variant import Variant
from granum.boxes.model import Codes
from granum.boxes.relevance import WEIGHINGS, choose_slopes
from granum.boxes.scaling import narrow
from granum.boxes.streaming import PartialFitMixin
from granum.boxes.theta import for_all_rows
from granum.messages import TableError, check_choice
from granum.models.boxes import BoxSet
from granum.models.calibration import COUNT_POWER, DEFAULT_VOTING, N_VOTERS, Voters, Voting, fit_voting, normalise
from granum.models.conditions import Values
from granum.preprocessing.space import Space

THETAS = (0.45, 0.25, 0.12, 0.04)
DEFAULT_THETA = 0.12
VARIANT = Variant(veto=True, containing_takes_label=True)
MEASURES = {"auto": ["summed", "gfmm"], "summed": ["summed"], "largest": ["gfmm"]}
TOLERANCE = 0.02  # Of the log loss, which is given up for fewer boxes.


@dataclass(repr=False, eq=False)
class HyperboxClassifier(PartialFitMixin):
    """Boxes with nothing to tune, for any table. It can go on learning with `partial_fit`.

    Boxes grow as in `ImprovedOnlineGFMM`, on shuffled rows. Each column's slope follows its spread and its relevance,
    and columns without any are left out. The 24 boxes of highest membership then vote, by their nearness and their
    rows, so one odd box does not decide. Held-out rows choose the slopes, θ, the membership and the vote's settings.

    Parameters
    ----------
    theta : float or "auto"
        The longest side of a box, times its column's slope. With `gamma=1` that is a share of the column's range.
    gamma : "auto", float or one for each column
    membership_kind : {"auto", "summed", "largest"}
        Whether membership falls with the mean of a row's gaps to a box or, as in GFMM, with the largest.
    unlabelled : label, optional
        Rows with this marker help to set the scale, but make no boxes.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> HyperboxClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    gamma: Any = "auto"
    _: KW_ONLY
    membership_kind: str = "auto"
    unlabelled: Any = None
    predict_unlabelled: bool = False  # No box lacks a label, so this changes nothing.

    general: ClassVar[bool] = True
    is_plain: ClassVar[bool] = False
    measure: ClassVar[str] = "summed"
    stored: ClassVar = BoxClassifier.stored | {"voting": ("voting_", Voting)}
    tie_rule = "centroid"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, upper: Any = None, boxes: Any = None) -> Self:
        """Learn as `OnlineGFMM.fit` does. A row's weight is what it adds to a box's count, and a zero leaves it out."""
        return self._fit(X, y, sample_weight, upper, boxes)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, upper: Any = None) -> Self:
        """Learn more rows as `OnlineGFMM.partial_fit` does, with weights."""
        return self._partial_fit(X, y, classes, sample_weight, upper)

    def grow(self, start: BoxSet, samples: Samples, theta: float) -> tuple[list[Engine], int]:
        engine = Engine(start)
        engine.learn(VARIANT, samples, theta / start.slopes)
        return [engine], 1

    def slopes_in(self, space: Space) -> Values:
        return np.ones(len(space.names)) if self._picks_slopes else super().slopes_in(space)

    @property
    def _picks_slopes(self) -> bool:
        return isinstance(self.gamma, str) and self.gamma == "auto"

    def read_samples(self, X: Any, y: Any, weights: Any, upper: Any, boxes: Any) -> tuple[BoxSet, Samples]:
        start, samples = super().read_samples(X, y, weights, upper, boxes)
        samples = samples.take(self._generator().permutation(np.flatnonzero(samples.labels)))
        if not len(samples.labels):
            raise TableError("No row has a label.")
        if not self._picks_slopes:
            return start, samples
        # Each trial has slopes of its own, or features that suit its test rows by luck would seem good.
        trials = [(choose_slopes(known), known, test) for known, test in draw_trials(samples, self._generator())]

        def loss(name: str) -> float:
            narrowed = [
                (*narrow(start, slopes[name], known), narrow(start, slopes[name], test)[1])
                for slopes, known, test in trials
            ]
            return self._validate(narrowed, DEFAULT_THETA)[1]

        return narrow(start, choose_slopes(samples)[min(WEIGHINGS, key=loss)], samples)

    def train(self, start: BoxSet, samples: Samples) -> None:
        check_choice(self.membership_kind, "membership_kind", MEASURES)
        measures = MEASURES[self.membership_kind]
        trials = draw_trials(samples, self._generator())

        def validate(measure: str, theta: float) -> tuple[Voting, float]:
            return self._validate([(replace(start, measure=measure), *trial) for trial in trials], theta)

        thetas = [float(self.theta)] if self.theta != "auto" else THETAS if trials else [DEFAULT_THETA]
        results = {theta: validate(measures[0], theta) for theta in thetas}
        enough = (1 + TOLERANCE) * min(loss for _, loss in results.values())
        self.theta_ = next(theta for theta, (_, loss) in results.items() if loss <= enough)
        measure, (self.voting_, loss) = measures[0], results[self.theta_]
        for other in measures[1:]:
            voting, other_loss = validate(other, self.theta_)
            if other_loss < (1 - TOLERANCE) * loss:
                measure, self.voting_ = other, voting
        if self.theta == "auto":
            self.theta_ = for_all_rows(self.theta_, len(samples.labels))
        self.engines_, self.n_passes_ = self.grow(replace(start, measure=measure), samples, self.theta_)

    def _validate(self, trials: list[tuple[BoxSet, Samples, Samples]], theta: float) -> tuple[Voting, float]:
        """Return the best vote, and its log loss, over trials of starting boxes, rows to learn and rows to test."""
        if not trials:
            return DEFAULT_VOTING, 0.0
        polls = [self._poll(self.grow(start, known, theta)[0][0], test) for start, known, test in trials]
        labels = np.concatenate([test.labels for *_, test in trials])
        weights = np.concatenate([test.weights for *_, test in trials])
        totals = np.bincount(labels, weights, len(trials[0][0].target.labels) + 1)
        return fit_voting(Voters(*map(np.concatenate, zip(*polls, strict=True))), labels, weights, totals)

    def _continue(self, engine: Engine, samples: Samples) -> None:
        labelled = samples if samples.labels.all() else samples.take(samples.labels > 0)
        engine.learn(VARIANT, labelled, self.theta_ / engine.kind.slopes)

    def _poll(self, engine: Engine, samples: Samples) -> Voters:
        boxes = np.empty((len(samples.corners), N_VOTERS), np.int64)
        memberships, distances = np.empty((2, *boxes.shape))

        def find(store: Store, rows: slice) -> None:
            find_voters(store, samples.corners[rows], boxes[rows], memberships[rows], distances[rows])

        engine.share_out(find, len(boxes), self.n_jobs, N_VOTERS)
        store = engine.store
        return Voters(boxes, memberships, distances, store.counts[boxes] ** COUNT_POWER, store.labels[boxes])

    def probabilities(self, samples: Samples) -> Values:
        return self.voting_.probabilities(self._poll(self.engines_[0], samples), self.calibration_.totals)

    def classify(self, engines: list[Engine], samples: Samples) -> Codes:
        return self.probabilities(samples).argmax(axis=1) + 1

    def reasons(self, samples: Samples) -> tuple[Codes, Values, Values]:
        voters = self._poll(self.engines_[0], samples)
        boxes = np.where(np.isfinite(voters.distances), voters.boxes, -1)
        return boxes, voters.memberships, normalise(self.voting_.votes(voters))

    @property
    def _marker(self) -> Any:
        return self.unlabelled
