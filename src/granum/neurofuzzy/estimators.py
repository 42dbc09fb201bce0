"""The flexible neuro-fuzzy systems of Rutkowski and Cpałka (2003), from recollection of the paper."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from granum.base import TableClassifier, Training, centre_and_scale
from granum.messages import InputError, InputTypeError, check_choice, check_number
from granum.models.calibration import favour
from granum.models.conditions import Values
from granum.models.interface import Size
from granum.models.network import TRAINABLE, Network
from granum.models.points import count_rules
from granum.models.rules import RuleSet
from granum.models.strength_explanation import StrengthExplanation
from granum.models.text import show_outcome
from granum.neurofuzzy.base import SAMPLE_ROWS, Standardising
from granum.neurofuzzy.network import TrainingRows, run
from granum.neurofuzzy.reading import fit_consequents, outcomes_of, state_premises
from granum.neurofuzzy.starts import from_clusters, from_expert
from granum.neurofuzzy.system import FuzzySystem
from granum.neurofuzzy.training import SYSTEMS, Plan, train
from granum.runtime import count_threads, serial_blas
from granum.tables.targets import Labels, read_labels, read_quantities

FITTED_ROWS = 4000  # To which the points of extracted rules are fitted.
RULE_ROWS, RULES_A_CLASS = 6, (2, 4)
MAX_PAIRS = 40_000  # Of a rule and an output term.


@dataclass(repr=False, eq=False)
class _NeuroFuzzy(Standardising):
    n_rules: int | str = "auto"
    system: str = "mamdani"
    _: KW_ONLY
    t_norm: str = "product"
    soft: bool = False
    weighted: bool = False
    init: FuzzySystem | None = None
    max_steps: int | str = "auto"
    learning_rate: float = 0.03
    batch_size: int = 128
    validation_fraction: float | None = 0.2
    column_types: Mapping[str | int, str] | None = None
    random_state: Any = 0
    n_jobs: int | None = None

    stored: ClassVar = Standardising.stored | {
        "network": ("network_", Network),
        "scale": ("_scale", list),
        "steps": ("n_steps_", int),
        "rules": ("rules_", RuleSet),
    }

    def firing(self, X: Any) -> Values:
        """Return the strength of each rule, as (rows, rules)."""
        return self._run(X)[0]

    def membership(self, X: Any) -> Values:
        """Return the inferred degree of each class, or of each output term."""
        return self._run(X)[1]

    def explain(self, X: Any) -> StrengthExplanation:
        """Return, for each row, how strongly each rule fires."""
        cells, (centre, scale) = self._read(X), self._scale
        firing, _, outputs = self._run(cells)
        names = [
            show_outcome(self.rules_, int(outcome)) if self._target.labels else f"{centre + scale * outcome:.4g}"
            for outcome in outcomes_of(self.network_, self._target)
        ]
        reasons = [f"Rule {number}, for {name}" for number, name in enumerate(names, 1)]

        def remark(row: int) -> str | None:
            return "The row is far from every rule, so the answer is a guess." if firing[row].max() < 1e-6 else None

        return StrengthExplanation.of(self, cells, outputs, reasons, firing, remark)

    def extract_rules(self, X: Any, y: Any) -> RuleSet:
        """Return the network's rules in the user's units, with their counts and agreement on these rows.

        They leave out conditions that hardly matter, and join by plain products and sums, so they only approximate it.
        """
        cells = self._read(X)
        some = cells.take(np.random.default_rng(0).permutation(cells.n_rows)[:FITTED_ROWS])
        premises = state_premises(self.network_, self._space, self._target, self._transform(some))
        rules = fit_consequents(premises, self.network_, self._scale, some, self._run(some)[2])
        return count_rules(rules, cells, y, self.predict(cells))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class, or the number."""
        outputs = self._run(X)[2]
        return outputs if self._target.classes is None else self._target.classes[outputs.argmax(axis=1)]

    @property
    def size_(self) -> Size:
        return Size(self.network_.numbers.centres.size)

    @property
    def logical_(self) -> float:
        nu, share = self.network_.numbers.blend
        return float(nu + share * (1 - 2 * nu))

    @property
    def system_(self) -> str:
        return "mamdani" if self.logical_ < 0.1 else "logical" if self.logical_ > 0.9 else "compromise"

    @property
    def input_weights_(self) -> Values:
        return self.network_.numbers.input_weights

    @property
    def rule_weights_(self) -> Values:
        return self.network_.numbers.rule_weights

    def summarise(self) -> list[str]:
        """Return the learned type and weights, in words."""
        told = [f"Inference: {self.system_} ({self.logical_:.0%} logical), with the {self.t_norm} t-norm."]
        if self.weighted:
            means = dict(zip(self._space.names, self.input_weights_.mean(axis=0), strict=True))
            listed = [f"{name!r} {means[name]:.2f}" for name in sorted(means, key=lambda name: -means[name])]
            told.append(f"Mean input weights: {', '.join(listed[:20])}{' and so on' * (len(listed) > 20)}.")
            told.append(f"Rule weights: {', '.join(f'{weight:.2f}' for weight in self.rule_weights_)}.")
        return told

    def _run(self, X: Any) -> tuple[Values, Values, Values]:
        """Return the rules' firing, the output terms' degrees, and the classes' probabilities or the number."""
        inputs = self._transform(X)
        firing, degrees, outputs = run(self.network_, inputs, count_threads(self.n_jobs))
        outputs = outputs * self._scale[1] + self._scale[0]
        if outputs.ndim == 1 and self._target.labels:  # Two classes were regressed as 0 and 1.
            outputs = favour(np.c_[1 - outputs, outputs].clip(0.01, 0.99), (outputs > 0.5).astype(np.int64))
        return firing, degrees, outputs

    def _learn(self, training: Training, n_rules: int, by_class: bool, n_terms: int | None) -> Self:
        """Train the network. With `by_class` the output terms are the classes.

        Other `n_terms` make a relational system.
        """
        self._check_parameters(n_rules, len(training.target.labels) if by_class else n_terms or n_rules)
        X, y, rng = self._standardise(training), training.y.astype(np.float64), self._generator()
        self._scale = [0.0, 1.0] if self._target.labels else list(centre_and_scale(y, training.weights))
        centre, scale = self._scale
        with serial_blas():
            if self.init is None:
                start = from_clusters(X, (y - centre) / scale, n_rules, bool(self._target.labels), rng)
            else:
                start = from_expert(self.init, self._space, self._target, centre, scale)
            plan = Plan(self, len(self._target.labels) * by_class, n_terms, training.data.groups)
            self.network_, self.n_steps_ = train(
                start, TrainingRows(X, (y - centre) / scale, training.weights), plan, rng
            )
        some = np.sort(rng.permutation(len(y))[:SAMPLE_ROWS])
        self.rules_: Any = None
        self.rules_ = self.extract_rules(training.data.take(some), Labels(self._target, training.y[some]))
        return self

    def _check_parameters(self, n_rules: int, n_terms: int) -> None:
        check_choice(self.system, "system", SYSTEMS)
        check_choice(self.t_norm, "t_norm", TRAINABLE)
        if not isinstance(self.init, FuzzySystem | None):
            raise InputTypeError("init is a FuzzySystem, or None.")
        if check_number(n_rules, "n_rules", Integral, min_val=1) * n_terms > MAX_PAIRS:
            raise InputError(f"{n_rules} rules times {n_terms} output terms is past the limit of {MAX_PAIRS:,}.")
        if self.max_steps != "auto":
            check_number(self.max_steps, "max_steps", Integral, min_val=0)
        check_number(self.batch_size, "batch_size", Integral, min_val=1)
        check_number(self.learning_rate, "learning_rate", Real, min_val=0, max_val=1, include_boundaries="right")
        check_number(self.validation_fraction or 0, "validation_fraction", Real, min_val=0, max_val=0.9)


@dataclass(repr=False, eq=False)
class NeuroFuzzyClassifier(TableClassifier, _NeuroFuzzy):
    """This learns fuzzy rules with a Gaussian term on every input, tuned by gradient descent.

    A missing value is filled with its column's mean, and a column's categories are laid out on a line.

    Parameters
    ----------
    n_rules : int or "auto"
        They start at clusters of each class, so there must be one for each. "auto" is two to four for each.
    system : str
        "mamdani" or "logical" inference; a learned compromise of the two, "and-type" or "or-type"; or the networks
        "normalised-rbf" and "rbf", which have one width to a rule.
    t_norm : {"product", "minimum", "lukasiewicz", "dombi", "yager"}
        The parameters of the last two are learned.
    soft, weighted : bool
        Also learn how far each layer is a plain mean; and a weight for each rule and each of its inputs.
    init : FuzzySystem, optional
        An expert's rules to start from: ANDs of Gaussian terms, whose output terms are named as the classes.
    coding : {"classes", "0/1"}
        Each rule has a degree for each class; or, as in the paper, two classes are regressed as 0 and 1.
    max_steps : int or "auto"
        Of Adam, at `learning_rate`, each on up to `batch_size` rows.
    validation_fraction : float or None
        The rows that show when to stop. The network is then trained on all rows for that long.
    class_weight, column_types, random_state, n_jobs
        As for `FuzzyRuleClassifier`.

    Attributes
    ----------
    rules_ : RuleSet
        The rules in the user's units, in the network's order. They approximate it, and say how well.
    system_, logical_
        The learned type: "mamdani", "logical" or "compromise"; and the same from 0 to 1.
    input_weights_, rule_weights_ : ndarray
        As (rules, columns in use), and for each rule.
    n_steps_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> NeuroFuzzyClassifier(n_rules=3).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    _: KW_ONLY
    coding: str = "classes"
    class_weight: Mapping[Any, float] | str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules."""
        training = self._prepare(X, y, read_labels, sample_weight, self.class_weight)
        n_classes = len(training.target.labels)
        if self.coding not in ("classes", "0/1") or (self.coding == "0/1" and n_classes != 2):
            raise InputError("coding is 'classes' or, for two classes, '0/1'.")
        if self.system == "rbf" and self.coding == "classes":
            raise InputError("A plain RBF network gives a number. Use 'normalised-rbf', or coding='0/1'.")
        each = int(np.clip(np.sqrt(len(training.y) / n_classes) / RULE_ROWS, *RULES_A_CLASS))
        each = min(each, max(MAX_PAIRS // n_classes**2, 1))
        n_rules: Any = n_classes * each if self.n_rules == "auto" else self.n_rules
        check_number(n_rules, "n_rules", Integral, min_val=n_classes)
        return self._learn(training, n_rules, self.coding == "classes", None)

    def predict_proba(self, X: Any) -> Values:
        """Return the probability of each of `classes_`."""
        return self._run(X)[2]


@dataclass(repr=False, eq=False)
class NeuroFuzzyRegressor(RegressorMixin, _NeuroFuzzy):
    """This is `NeuroFuzzyClassifier` for a number. Each rule has a Gaussian output term, and they start at clusters.

    Parameters
    ----------
    n_rules : int or "auto"
        "auto" is 8.
    relational : int, optional
        In place of a term each, all rules point to this many shared ones, each with a learned degree.
    init : FuzzySystem, optional
        An expert's rules to start from: ANDs of Gaussian terms, with Gaussian output terms.

    Examples
    --------
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> NeuroFuzzyRegressor(n_rules=5).fit(X, np.sin(X[:, 0])).score(X, np.sin(X[:, 0])) > 0.99
    True
    """

    _: KW_ONLY
    relational: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules."""
        if self.relational is not None:
            check_number(self.relational, "relational", Integral, min_val=2)
            if "rbf" in str(self.system):
                raise InputError("An RBF network cannot be relational.")
        n_rules: Any = 8 if self.n_rules == "auto" else self.n_rules
        return self._learn(self._prepare(X, y, read_quantities, sample_weight), n_rules, False, self.relational)
