"""The box classifier to use when you have no reason to use a published one."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from granum.boxes.base import BoxClassifier, GeneralClassifier
from granum.boxes.engine import Engine
from granum.boxes.incremental import Incremental
from granum.boxes.kernels.deciding import find_voters
from granum.boxes.kernels.store import Samples, Store
from granum.boxes.kernels.variant import Variant
from granum.boxes.model import Codes
from granum.boxes.relevance import WEIGHINGS, choose_slopes
from granum.boxes.scaling import narrow
from granum.boxes.streaming import SampleWeightMixin
from granum.boxes.theta import draw_trials, for_all_rows
from granum.messages import InputError, TableError
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.models.voting import COUNT_POWER, N_VOTERS, Voters, Voting, fit_voting, usual_voting
from granum.preprocessing.space import Space

THETAS = (0.45, 0.25, 0.12, 0.04)
DEFAULT_THETA = 0.12
TOLERANCE = 0.02  # Of the log loss, which is given up for fewer boxes.


@dataclass(repr=False, eq=False)
class HyperboxClassifier(SampleWeightMixin, Incremental, GeneralClassifier):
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

    is_plain: ClassVar[bool] = False
    measure: ClassVar[str] = "summed"
    stored: ClassVar = BoxClassifier.stored | {"voting": ("voting_", Voting)}

    def _variant(self) -> Variant:
        return Variant(veto=True, containing_takes_label=True)

    def _tie_rule(self) -> str:
        return "centroid"

    def _limits(self, boxes: BoxSet, theta: float) -> Values:
        return theta / boxes.slopes

    def _slopes(self, space: Space) -> Values:
        return np.ones(len(space.names)) if self._picks_slopes else super()._slopes(space)

    @property
    def _picks_slopes(self) -> bool:
        return isinstance(self.gamma, str) and self.gamma == "auto"

    def _set_out(self, X: Any, y: Any, sample_weight: Any, upper: Any, boxes: Any) -> tuple[BoxSet, Samples]:
        start, samples = super()._set_out(X, y, sample_weight, upper, boxes)
        samples = samples.take(self._generator().permutation(np.flatnonzero(samples.labels)))
        if not len(samples.labels):
            raise TableError("No row has a label.")
        if not self._picks_slopes:
            return start, samples
        # Each trial has slopes of its own, or features that suit its test rows by luck would seem good.
        trials = [(choose_slopes(known), known, test) for known, test in draw_trials(samples, self._generator())]
        losses = {
            name: self._validate(
                [(*narrow(start, own[name], known), narrow(start, own[name], test)[1]) for own, known, test in trials],
                DEFAULT_THETA,
            )[1]
            for name in WEIGHINGS
        }
        return narrow(start, choose_slopes(samples)[min(losses, key=losses.__getitem__)], samples)

    def _train(self, start: BoxSet, samples: Samples) -> None:
        measures = {"auto": ["summed", "gfmm"], "summed": ["summed"], "largest": ["gfmm"]}.get(self.membership_kind)
        if measures is None:
            raise InputError(f"membership_kind is 'auto', 'summed' or 'largest', not {self.membership_kind!r}.")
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
        self._engines, self.n_passes_ = self._grow(replace(start, measure=measure), samples, self.theta_)

    def _validate(self, trials: list[tuple[BoxSet, Samples, Samples]], theta: float) -> tuple[Voting, float]:
        """The best vote, and its log loss, over trials of starting boxes, rows to learn and rows to test."""
        if not trials:
            return usual_voting(), 0.0
        polls = [self._poll(self._grow(start, known, theta)[0][0], test) for start, known, test in trials]
        labels, weights = (
            np.concatenate([getattr(test, part) for *_, test in trials]) for part in ("labels", "weights")
        )
        totals = np.bincount(labels, weights, len(trials[0][0].target.labels) + 1)
        return fit_voting(Voters(*map(np.concatenate, zip(*polls, strict=True))), labels, weights, totals)

    def _continue(self, engine: Engine, samples: Samples) -> None:
        super()._continue(engine, samples if samples.labels.all() else samples.take(samples.labels > 0))

    def _poll(self, engine: Engine, samples: Samples) -> Voters:
        boxes, (memberships, distances) = (
            np.empty((len(samples.corners), N_VOTERS), np.int64),
            np.empty((2, len(samples.corners), N_VOTERS)),
        )

        def find(store: Store, rows: slice) -> None:
            find_voters(store, samples.corners[rows], boxes[rows], memberships[rows], distances[rows])

        engine.share_out(find, len(boxes), self.n_jobs, N_VOTERS)
        return Voters(
            boxes, memberships, distances, engine.store.counts[boxes] ** COUNT_POWER, engine.store.labels[boxes]
        )

    def _probabilities(self, samples: Samples) -> Values:
        return self.voting_.probabilities(self._poll(self._engines[0], samples), self._calibration.totals)

    def _decide(self, engines: list[Engine], samples: Samples) -> Codes:
        return self._probabilities(samples).argmax(axis=1) + 1

    def _reasons(self, samples: Samples) -> tuple[Codes, Values, Values]:
        voters = self._poll(self._engines[0], samples)
        votes = self.voting_.votes(voters)
        return (
            np.where(np.isfinite(voters.distances), voters.boxes, -1),
            voters.memberships,
            votes / votes.sum(axis=1, keepdims=True),
        )

    def _lets_unlabelled_win(self, engines: list[Engine]) -> bool:
        return False
