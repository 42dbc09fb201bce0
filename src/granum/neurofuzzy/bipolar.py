"""The bipolar neuro-fuzzy classifier. It is reconstructed from a thesis's abstract."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import vq
from scipy.special import log_expit, softmax

from granum.base import TableClassifier
from granum.messages import check_choice, check_number
from granum.models.conditions import Between, Condition, Values, level_names, shorter_set, show_name
from granum.models.interface import Size
from granum.models.points import count_rules
from granum.models.rules import Rule, RuleSet
from granum.models.strength_explanation import StrengthExplanation
from granum.neurofuzzy.base import SAMPLE_ROWS, Standardising
from granum.neurofuzzy.kernels.bipolar import learn_rows
from granum.neurofuzzy.terms import Gaussian
from granum.runtime import progress_listener, row_blocks
from granum.tables.duplicates import first_of_groups
from granum.tables.targets import Labels, read_labels

FROZEN_SHARE = 0.2  # Of the epochs, at the end.
MAX_UPDATES, BLOCK_ROWS = 2_000_000, 16_384
POINTS = 10  # That a class gets for all its conditions.


@dataclass(repr=False, eq=False)
class BipolarNeuroFuzzy(TableClassifier, Standardising):
    """Each column has a few Gaussian terms. The best is +1 and the others -1, and one layer weighs those.

    The terms are learned with the weights. A missing value counts as its column's mean, and categories are laid
    out on a line. The architecture follows recollection of Eiamkanitchat, Theera-Umpon and Auephanwiriyakul (2010).

    Parameters
    ----------
    init : {"quartile", "kmeans", "mean-sd"}
        The first centres: at even quantiles, at the clusters of each column, or evenly over the mean ± `spread`
        deviations.
    n_terms : int
        From 2 to 5.
    update : {"normalised", "straight-through", "frozen"}
        What stands in for the derivative of the step from +1 to -1; or that the terms stay as they start.
    n_epochs : int or "auto"
        "auto" is 50, and fewer above 40,000 rows or where a patient has several rows.
    class_weight, column_types, random_state
        As for `FuzzyRuleClassifier`.

    Attributes
    ----------
    terms_ : dict
        For each numeric column, its learned terms by name, in the user's units.
    rules_ : RuleSet
        What `extract_rules` gives on the training rows. Rules are less accurate than the network.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BipolarNeuroFuzzy().fit(X, y)
    >>> model.score(X, y) > 0.95, list(model.terms_["x2"])
    (True, ['low', 'medium', 'high'])
    """

    init: str = "quartile"
    n_terms: int = 3
    _: KW_ONLY
    spread: float = 1.0
    update: str = "normalised"
    n_epochs: int | str = "auto"
    class_weight: Mapping[Any, float] | str | None = None
    column_types: Mapping[str | int, str] | None = None
    random_state: Any = 0

    stored: ClassVar = Standardising.stored | {
        "terms": ("_terms", np.ndarray),
        "weights": ("weights_", np.ndarray),
        "biases": ("biases_", np.ndarray),
        "rules": ("rules_", RuleSet),
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the terms and the weights, row by row in shuffled epochs."""
        self._check_parameters()
        training, rng = self._prepare(X, y, read_labels, sample_weight, self.class_weight), self._generator()
        inputs, n_classes = self._standardise(training), len(training.target.labels)
        some = np.sort(rng.permutation(len(inputs))[:SAMPLE_ROWS])
        terms = np.stack([self._first_terms(column) for column in inputs[some].T], axis=1)
        weights, self.biases_ = np.zeros((n_classes, terms[0].size)), np.zeros(n_classes)
        n_groups = len(first_of_groups(np.arange(len(inputs)), training.data.groups))
        n_epochs = int(
            max(min(MAX_UPDATES, 50 * n_groups) // len(inputs), 5) if self.n_epochs == "auto" else self.n_epochs
        )
        data = inputs, training.y.astype(np.int64), training.weights / training.weights.mean()
        for epoch in range(n_epochs):
            moving = self.update != "frozen" and epoch < (1 - FROZEN_SHARE) * n_epochs
            order, pace = rng.permutation(len(inputs)), (1 - epoch / n_epochs, moving, self.update == "normalised")
            for rows in row_blocks(len(order), BLOCK_ROWS):
                learn_rows(*data, order[rows], terms, weights, self.biases_, *pace)
            progress_listener.get()((epoch + 1) / n_epochs)
        ranks = np.argsort(terms[0], axis=1, kind="stable")[None]
        self._terms = np.take_along_axis(terms, ranks, axis=2)
        self.weights_ = np.take_along_axis(weights.reshape(n_classes, *terms[0].shape), ranks, axis=2)
        self.rules_: Any = None
        self.rules_ = self.extract_rules(training.data.take(some), Labels(training.target, training.y[some]))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of the largest output."""
        chances = self.predict_proba(X)
        return self.classes_[chances.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Values:
        """Return the outputs as shares of their sum."""
        return softmax(self._log_outputs(X), axis=1)

    def membership(self, X: Any) -> Values:
        """Return the network's output for each class, from 0 to 1."""
        return np.exp(self._log_outputs(X))

    def explain(self, X: Any) -> StrengthExplanation:
        """Return, for each row, the term that wins in each column, and what it adds to the answer's lead."""
        cells, chances, winners = self._read(X), self.predict_proba(X), self._winners(self._transform(X))
        rows, (n_features, n_terms) = np.arange(len(winners))[:, None], self._terms.shape[1:]
        ranked, effects = np.argsort(-chances, axis=1, kind="stable"), self._effects
        first, second = (
            effects[ranked[:, [place]], np.arange(n_features), winners] for place in (0, min(1, len(effects) - 1))
        )
        strengths = np.zeros((len(winners), n_features * n_terms))
        strengths[rows, winners + n_terms * np.arange(n_features)] = first - second
        reasons = [self._name_term(j, term) for j in range(n_features) for term in range(n_terms)]
        return StrengthExplanation.of(self, cells, chances, reasons, strengths)

    def extract_rules(self, X: Any, y: Any, *, n_features: int = 5) -> RuleSet:
        """Return, for each class, its best columns, each as the terms that speak for it.

        Those that hold add their merits.
        """
        check_number(n_features, "n_features", Integral, min_val=1)
        cells, inputs = self._read(X), self._transform(X)
        wins = [np.bincount(winners, minlength=self._terms.shape[2]) for winners in self._winners(inputs).T]
        shares = np.array(wins) / len(inputs)
        centred = self.weights_ - (shares * self.weights_).sum(axis=2, keepdims=True)
        rules = []
        for label, (merits, leanings) in enumerate(zip((shares * np.abs(centred)).sum(axis=2), centred, strict=True)):
            best = np.argsort(-merits, kind="stable")[: min(n_features, np.count_nonzero(merits > 1e-12))]
            for j in best.tolist():
                points = round(float(POINTS * merits[j] / merits[best].sum()), 2)
                conditions = self._conditions(j, leanings[j] > 0, inputs[:, j])
                rules += [Rule((condition,), label, points) for condition in conditions]
        found = RuleSet(tuple(rules), (0.0,) * len(centred), self._target, self._encoder)
        return count_rules(found, cells, y, self.predict(cells))

    @property
    def size_(self) -> Size:
        return Size(self._terms[0].size)

    @property
    def terms_(self) -> dict[str, dict[str, Gaussian]]:
        space, names = self._space, level_names(self._terms.shape[2])
        centres, deviations = self._terms * space.span[:, None]
        centres, deviations = (centres + space.origin[:, None]).tolist(), deviations.tolist()
        return {
            name: dict(zip(names, map(Gaussian, centres[j], deviations[j]), strict=True))
            for j, name in enumerate(space.names)
            if name not in space.positions
        }

    def _check_parameters(self) -> None:
        check_choice(self.init, "init", ("quartile", "kmeans", "mean-sd"))
        check_choice(self.update, "update", ("normalised", "straight-through", "frozen"))
        check_number(self.n_terms, "n_terms", Integral, min_val=2, max_val=5)
        check_number(self.spread, "spread", Real, min_val=0, max_val=10, include_boundaries="right")
        if self.n_epochs != "auto":
            check_number(self.n_epochs, "n_epochs", Integral, min_val=1)

    def _first_terms(self, values: Values) -> Values:
        count, distinct = self.n_terms, np.unique(values)
        centres, deviations = np.linspace(-self.spread, self.spread, count), np.ones(count)
        if self.init == "quartile":
            centres = np.quantile(values, levels := np.arange(1, count + 1) / (count + 1))
            centres = centres if np.diff(centres).all() else np.quantile(distinct, levels)
        elif self.init == "kmeans" and len(distinct) <= count:
            centres = np.linspace(distinct[0], distinct[-1], count)
        elif self.init == "kmeans":
            centres, before = np.quantile(distinct, (np.arange(count) + 0.5) / count), None
            for _ in range(100):
                groups = vq(values, centres)[0]
                sizes = np.bincount(groups, minlength=count)
                centres, before = np.where(sizes, np.bincount(groups, values, count) / sizes.clip(1), centres), centres
                if (centres == before).all():
                    break
            variances = np.bincount(groups, np.square(values - centres[groups]), count) / sizes.clip(1)
            deviations = np.sqrt(variances).clip(0.1)
        return np.array([centres, deviations])

    @property
    def _effects(self) -> Values:
        """This is what a winning term, with its losers, adds to each class."""
        return 2 * self.weights_ - self.weights_.sum(axis=2, keepdims=True)

    def _winners(self, inputs: Values, features: Any = slice(None)) -> NDArray[np.int8]:
        winners, least = np.zeros(inputs.shape, np.int8), np.full(inputs.shape, np.inf)
        for term, (centre, deviation) in enumerate(np.moveaxis(self._terms[:, features], -1, 0)):
            away = np.abs(inputs - centre) / deviation
            winners[away < least], least = term, np.minimum(away, least)
        return winners

    def _log_outputs(self, X: Any) -> Values:
        winners = self._winners(self._transform(X))
        added = np.tile(self.biases_, (len(winners), 1))
        for effects, terms in zip(self._effects.transpose(1, 2, 0), winners.T, strict=True):
            added += effects[terms]
        return log_expit(added)

    def _name_term(self, j: int, term: int) -> str:
        name = self._space.names[j]
        if name not in self._space.positions:
            return f"{show_name(name)} is {level_names(self._terms.shape[2])[term]}"
        held = np.flatnonzero(self._winners(self._space.scaled_positions(j), j) == term)
        listed = " or ".join(show_name(self._encoder[name].categories[at]) for at in held[:8])
        return f"{show_name(name)} is {listed or 'unknown'}"

    def _conditions(self, j: int, wanted: NDArray[np.bool_], values: Values) -> Iterator[Condition]:
        """Yield where a wanted term wins, within the range of these values: a set, or one interval for each run."""
        space, name = self._space, self._space.names[j]
        if name in space.positions:
            held = wanted[self._winners(space.scaled_positions(j), j)]
            if held.any() and not held.all():
                condition = shorter_set(space.encoder[name], set(np.flatnonzero(held).tolist()), False)
                yield replace(condition, unknown=float(wanted[self._winners(np.zeros(1), j)][0]))
            return
        values = np.unique(values)
        winners, names = self._winners(values, j), level_names(self._terms.shape[2])
        units = space.origin[j] + values * space.span[j]
        cuts = np.r_[-np.inf, (units[1:] + units[:-1]) / 2, np.inf]
        for first, last in np.flatnonzero(np.diff(np.r_[0, wanted[winners], 0])).reshape(-1, 2).tolist():
            if last - first < len(values):
                decimals = 2 - int(np.floor(np.log10(space.span[j])))
                words = " or ".join(names[term] for term in np.unique(winners[first:last]))
                lower, upper = cuts[[first, last]].round(decimals).tolist()
                yield Between(name, lower, upper, 10.0 ** -(decimals + 2), words)
