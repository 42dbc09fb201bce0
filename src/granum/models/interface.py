"""What every fitted model offers, so that the command line, the plots, model files and Dask need not know its class."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError
from granum.models.conditions import Values
from granum.tables.encoder import Cells, Encoder
from granum.tables.targets import Target

if TYPE_CHECKING:
    import polars as pl

    from granum.models.partitions import Corpus
    from granum.models.rules import RuleSet

Answers = dict[str, NDArray[Any]]


class HasSchema(Protocol):
    """A `Schema`, or a part of a model that has the same three fields, as `RuleSet` and `BoxSet` do."""

    @property
    def encoder(self) -> Encoder: ...
    @property
    def columns(self) -> list[str]: ...
    @property
    def target(self) -> Target: ...


class Schema(NamedTuple):
    """This holds the training table's column types, the columns that a model reads, and its target."""

    encoder: Encoder
    columns: list[str]
    target: Target


class Size(NamedTuple):
    """`conditions` are those of all rules, or a box's two bounds on each column. Only box models have the rest."""

    conditions: int
    boxes: int | None = None
    theta: float | None = None


class FittedModel:
    """This is the base of every estimator, `Abstaining`, `RuleSet` and `FuzzySystem`.

    A subclass gives `schema_`, `rules_` and `predict`. The rest has defaults that follow from those.
    """

    learns_in_batches: ClassVar[bool] = False  # Whether it has `partial_fit`.
    uses_unlabelled_rows: ClassVar[bool] = False  # Whether it gains from them, so that `granum fit` keeps them.
    _answer_name: ClassVar[str] = "prediction"

    if TYPE_CHECKING:

        @property
        def rules_(self) -> "RuleSet | None":
            """These rules are the model or describe it. A model that is not made of rules may have none yet."""

        def predict(self, X: Any) -> NDArray[Any]: ...

    @property
    def schema_(self) -> HasSchema:
        """The schema has the table's `encoder`, the `columns` that the model reads, and its `target`."""
        return self.require_rules()

    @property
    def size_(self) -> Size:
        """The size has the model's `conditions` and, for a box model, its `boxes` and `theta`."""
        return Size(self.require_rules().n_conditions)

    @property
    def learns_from_partitions(self) -> bool:
        """Tell whether the estimator, with its present parameters, can `fit_partitions`."""
        return False

    def fit_partitions(self, corpus: "Corpus") -> None:
        """Learn from a table that is spread over workers. `granum.distributed.fit` calls this."""
        raise NotImplementedError

    def require_rules(self) -> "RuleSet":
        """Return `rules_`, or raise an error if the model holds none."""
        if self.rules_ is None:
            raise InputError(f"This {type(self).__name__} holds no rule set.")
        return self.rules_

    def summarise(self) -> list[str]:
        """Return sentences on what the model has learned besides its rules, as `granum fit` prints them."""
        return []

    def class_probabilities(self, X: Any) -> dict[str, Values]:
        """Return the rows' probabilities by the name of each class. A model that has none returns an empty dict."""
        return {}

    def answer(self, X: Any, *, far_outside: bool = True) -> Answers:
        """Return the columns that `granum predict` adds to the rows of `X`, as arrays by name.

        The last, `far_outside`, names the columns in which a row is far from all training rows or has a new category.
        """
        cells, encoder = self._read(X), self.schema_.encoder
        answers = self._answer(cells)
        if not far_outside or encoder.range_limits is None or np.isnan(encoder.range_limits).all():
            return answers
        limits, marks = self._range_limits(), np.full(cells.n_rows, None, object)
        for name, values in cells.columns.items():
            lowest, highest = (0, np.inf) if encoder[name].kind == "category" else limits[:, encoder.positions[name]]
            for row in np.flatnonzero((values < lowest) | (values > highest)).tolist():
                marks[row] = name if marks[row] is None else f"{marks[row]} | {name}"
        return answers | {"far_outside": marks}

    def predict_frame(self, X: Any) -> "pl.DataFrame":
        """Return the columns that `granum predict` adds to the rows of `X`, as a polars frame.

        Examples
        --------
        >>> from granum import RuleSet
        >>> rules = RuleSet.parse("IF age is high (0 at 40, full at 60) THEN ill +2\\nBase points: ill +0, well +1.")
        >>> rules.predict_frame([[45], [55]]).columns
        ['prediction', 'probability_ill', 'probability_well']
        """
        import polars as pl

        return pl.DataFrame(as_series(self.answer(X)))

    def _read(self, X: Any) -> Cells:
        """Encode the columns of `X` that the model reads."""
        schema = self.schema_
        return schema.encoder.read(X, schema.columns, type(self).__name__)

    def _answer(self, cells: Cells) -> Answers:
        """Return the columns of `answer` other than `far_outside`."""
        return {self._answer_name: self.predict(cells)} | probability_columns(self.class_probabilities(cells))

    def _range_limits(self) -> Values:
        """Return the values beyond which a cell is far outside, as (2, columns)."""
        return np.array(self.schema_.encoder.range_limits)


def probability_columns(probabilities: Mapping[str, Values]) -> Answers:
    """Return the classes' probabilities under the names of their columns."""
    return {f"probability_{label}": values for label, values in probabilities.items()}


def as_series(columns: Mapping[str, NDArray[Any]]) -> "list[pl.Series]":
    """Return the arrays as polars series, with nulls for None and NaN."""
    import polars as pl

    found = [
        pl.Series(name, values.tolist() if values.dtype == object else values, strict=False, nan_to_null=True)
        for name, values in columns.items()
    ]
    return [series.cast(pl.String) if series.dtype == pl.Null else series for series in found]
