"""The ensembles. With and without a search, they are the six of Khuat and Gabrys."""

from collections.abc import Callable
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import clone

from granum.boxes.agglomerative import AgglomerativeGFMM
from granum.boxes.base import BoxClassifier
from granum.boxes.ensembles.members import Trained, check_learner
from granum.boxes.ensembles.voting import Ensemble
from granum.boxes.incremental import ImprovedOnlineGFMM
from granum.boxes.kernels.store import Samples
from granum.boxes.model import Codes
from granum.boxes.relevance import choose_slopes
from granum.boxes.scaling import as_samples
from granum.messages import InputError, check_choice, check_number
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.models.interface import Size

DEFAULT_THETA = 0.02
DEFAULT_FEATURES = 1, 2  # The fewest and the most, times the root of their number.


@dataclass(repr=False, eq=False, kw_only=True)
class HyperboxBagging(Ensemble):
    """Box learners on random parts of the rows, which vote or are merged into one model.

    By default there are ten of `ImprovedOnlineGFMM`, each on half the rows and at most 100,000. The shared parameters
    and attributes are described in `granum.boxes.ensembles`.

    Parameters
    ----------
    combine : {"vote", "merge"}
        The majority, and of equals the first class; or one more learner, which takes the members' boxes as intervals.
        `boxes_`, `explain`, `prune` and `extract_rules` are then the merged model's.
    merger : box classifier of the GFMM family, optional
        By default AGGLO-2 with the members' θ and the Manhattan tie rule.
    bootstrap : bool
        Draw rows with replacement.

    Attributes
    ----------
    merged_ : box classifier or None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = HyperboxBagging(combine="merge").fit(*load_iris(return_X_y=True))
    >>> len(model.boxes_) < len(model.voters().boxes_)
    True
    """

    combine: str = "vote"
    merger: BoxClassifier | None = None
    bootstrap: bool = False

    stored: ClassVar = Ensemble.stored | {"merged": ("_checked_merged", BoxClassifier | None)}
    merged_ = cast(BoxClassifier | None, None)  # Not annotated, since that would make it a parameter.

    def voters(self) -> Self:
        """Return a model in which the same members vote."""
        voting = copy(self)
        voting.combine, voting.merged_, voting.rules_ = "vote", None, None
        voting.estimators_ = list(map(copy, self.estimators_))
        return voting

    def prune(self, X: Any, y: Any, threshold: float = 0.5, *, members: bool = False, **options: Any) -> Self:
        """Prune the merged model. With `members`, or without a merged model, prune each member, and merge again."""
        if self.merged_ and not members:
            self.merged_.prune(X, y, threshold, **options)
        else:
            super().prune(X, y, threshold, **options)
            if before := self.merged_:
                self._merge().calibration_ = before.calibration_
        self.rules_ = None
        return self

    def apply(self, X: Any, *, upper: Any = None) -> Codes:
        """Return the position in `boxes_` of the box that wins each row: one, or in a vote one for each member."""
        return self.merged_.apply(X, upper=upper) if self.merged_ else super().apply(X, upper=upper)

    def membership(self, X: Any, *, upper: Any = None) -> Values:
        """Return the degrees of membership in each of `classes_`: the merged model's, or the mean of the members'."""
        return self.merged_.membership(X, upper=upper) if self.merged_ else super().membership(X, upper=upper)

    def extract_rules(self, X: Any, y: Any, **options: Any) -> Any:
        """Return the merged boxes as rules, as `OnlineGFMM.extract_rules` gives them; or a few rules fitted to the
        vote.
        """
        if not self.merged_:
            return super().extract_rules(X, y, **options)
        return copy(self.merged_).set_params(class_weight=self.class_weight).extract_rules(X, y, **options)

    @property
    def boxes_(self) -> BoxSet:
        return self.merged_.boxes_ if self.merged_ else super().boxes_

    @property
    def size_(self) -> Size:
        return super().size_._replace(boxes=len(self.boxes_)) if self.merged_ else super().size_

    @property
    def _checked_merged(self) -> BoxClassifier | None:
        """Take a file's merged model only if it has the ensemble's features and classes, since kernels trust that."""
        return self.merged_

    @_checked_merged.setter
    def _checked_merged(self, merged: BoxClassifier | None) -> None:
        """Kernels do not check their bounds, so a file's model must have the ensemble's features and classes."""
        kind = merged.schema_ if merged else self._frame
        if (kind.columns, kind.target) != (self._frame.columns, self._frame.target):
            raise InputError("the merged model does not match")
        self.merged_ = merged

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self.combine, "combine", ("vote", "merge"))
        if self.merger is not None:
            check_learner(self.merger).check_parameters()
            if not self.merger.general:
                raise InputError("The merger takes boxes as intervals, so it must be of the GFMM family.")

    def _way_to_draw(self) -> str:
        return "balanced" if self.class_balanced else "bootstrap" if self.bootstrap else "uniform"

    def gather(self, start: BoxSet, trained: list[Trained], tested: Samples, totals: Values) -> None:
        super().gather(start, trained, tested, totals)
        self.merged_ = None
        if self.combine == "merge":
            # A merged box counts a row once for each member that learned it.
            copies = np.bincount(np.concatenate([result.learned for result in trained]), minlength=len(tested.labels))
            merged, tested = self._merge(), tested._replace(weights=copies.astype(np.float64)).take(copies > 0)
            counts: Any = np.bincount(merged.boxes_.codes, merged.boxes_.counts, len(start.target.labels) + 1)
            merged.calibrate(tested, counts)

    def _merge(self) -> BoxClassifier:
        theta, frame = float(np.median([member.theta_ for member in self.estimators_])), self._frame
        default = AgglomerativeGFMM(theta, self._template.gamma, tie_rule="manhattan")
        merged = clone(self.merger or default).set_params(
            unlabelled=self.unlabelled, predict_unlabelled=False, class_weight=None, n_jobs=self.n_jobs
        )
        if merged.theta == "auto":  # Copies of a row in several members would make any test of θ look good.
            merged.theta = theta
        boxes = as_samples(super().boxes_)._replace(cores=np.zeros((0, 2, 0)))
        merged.train(merged.empty_boxes(frame.space, frame.target, boxes), boxes)
        merged.rules_, self.merged_ = None, merged
        return merged

    def _decide(self, samples: Samples) -> Codes:
        merged = self.merged_
        return merged.classify(merged.engines_, samples) if merged else super()._decide(samples)

    def _probabilities(self, samples: Samples) -> Values:
        return self.merged_.probabilities(samples) if self.merged_ else super()._probabilities(samples)

    def _reasons(self, samples: Samples) -> tuple[Any, ...]:
        return (self.boxes_, *self.merged_.reasons(samples)) if self.merged_ else super()._reasons(samples)


@dataclass(repr=False, eq=False)
class RandomHyperboxes(Ensemble):
    """Box learners on random rows and a few random features each, which vote (Khuat and Gabrys, 2021).

    With an `estimator`, this is the published method. Without one, the members are `ImprovedOnlineGFMM` with small
    boxes, judged by the summed gap on standardised columns, and a feature is drawn more often the more it says about
    the class. Rows are drawn by class: by default 60%, and at most 20,000. See also `granum.boxes.ensembles`.

    Parameters
    ----------
    max_features : {"sqrt", "log2"}, int or float, optional
        A member has from one to so many features. By default it has from once to twice the root of the
        useful ones' number.
    exact_features : bool
        Give every member the most.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = RandomHyperboxes().fit(X, y)
    >>> model.oob_score_ > 0.95, X.columns[model.feature_importances_.argmax()] in ("proline", "flavanoids")
    (True, True)
    """

    n_estimators: int = 100
    _: KW_ONLY
    max_features: str | float | None = None
    exact_features: bool = False

    default_share: ClassVar[float] = 0.6
    max_default_rows: ClassVar[int] = 20_000

    @property
    def _template(self) -> BoxClassifier:
        return ImprovedOnlineGFMM(DEFAULT_THETA) if self.estimator is None else self.estimator

    def _way_to_draw(self) -> str:
        return "balanced" if self.class_balanced else "stratified"

    def _set_up(self, start: BoxSet, samples: Samples) -> tuple[BoxSet, Callable[[np.random.Generator], Codes]]:
        odds = np.ones(len(start.slopes))
        if self.estimator is None and samples.labels.any():
            slopes = choose_slopes(samples.take(self._generator().permutation(np.flatnonzero(samples.labels))[:5000]))
            even = np.where(slopes["even"] > 0, slopes["even"], 1)
            odds = np.sum([slopes[name] / even / np.sum(slopes[name] / even) for name in ("soft", "strict")], axis=0)
            start = replace(start, measure="summed", slopes=even)
        # Many useless columns must not make the members larger.
        fewest, most = self._count_features(len(odds), float(odds.sum() ** 2 / (odds @ odds)))
        most = min(most, int(np.count_nonzero(odds)))
        return start, partial(_draw_features, odds, most if self.exact_features else min(fewest, most), most)

    def _count_features(self, n_features: int, n_useful: float) -> tuple[int, int]:
        wanted = self.max_features
        if wanted is None:
            fewest, most = (int(np.ceil(times * np.sqrt(n_useful) - 1e-9)) for times in DEFAULT_FEATURES)
            return fewest, most
        if wanted in ("sqrt", "log2"):
            return 1, max(int(np.sqrt(n_features) if wanted == "sqrt" else np.log2(n_features)), 1)
        if isinstance(wanted, Integral):
            return 1, int(check_number(wanted, "max_features", Integral, min_val=1))
        share = check_number(wanted, "max_features", Real, min_val=0, max_val=1, include_boundaries="right")
        return 1, max(int(share * n_features), 1)


def _draw_features(odds: Values, fewest: int, most: int, rng: np.random.Generator) -> Codes:
    """Return some features, drawn by their odds without replacement, as the first in a race of exponential times."""
    return np.sort(np.argsort(-odds / rng.exponential(size=len(odds)))[: rng.integers(fewest, most + 1)])
