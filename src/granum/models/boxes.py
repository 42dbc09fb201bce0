"""`BoxSet`: an ordered list of labelled boxes, with all that is needed to judge a row by them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError, counted
from granum.models.conditions import Values, show_name
from granum.preprocessing.space import FIRST_CATEGORY, Space
from granum.tables.encoder import Encoder
from granum.tables.targets import CLUSTER, Target

if TYPE_CHECKING:
    import polars as pl

MEASURES = ("gfmm", "simpson", "summed", "data core", "euclidean")
TIE_RULES = ("manhattan", "corner", "cardinality", "centroid", "core", "centre")
BOX_ARRAYS = "corners", "codes", "counts", "cores"  # The fields of a `BoxSet` that have an entry for each box.


@dataclass(frozen=True, eq=False)
class MixedPart:
    """The categories that boxes hold, numbered as `Space.starts` says.

    For the kinds "histogram" and "set", `held` has each box's count of each value. For "pair" it has two values for
    each box and feature, the second -1 if there is none, and `distances` leads from a value to those of its feature.
    """

    kind: str
    held: NDArray[Any]
    settings: Mapping[str, Any]
    distances: Values = field(default_factory=lambda: np.zeros((0, 0)))
    seen: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))

    def suits(self, n_boxes: int, starts: NDArray[np.int64]) -> bool:
        """Return whether the arrays are those of so many boxes, on columns whose values begin at `starts`."""
        if self.kind != "pair":
            return self.kind in ("histogram", "set") and self.held.shape == (n_boxes, starts[-1])
        held, shapes = self.held, ((n_boxes, len(starts) - 1, 2), (starts[-1], np.diff(starts).max()), (starts[-1],))
        if (held.shape, self.distances.shape, self.seen.shape) != shapes:
            return False
        in_range = ((held >= starts[:-1, None]) & (held < starts[1:, None])) | ((held == -1) & [False, True])
        return held.dtype == self.seen.dtype == np.int64 and bool(in_range.all())


@dataclass(frozen=True, eq=False, repr=False)
class BoxSet:
    """A box learner's fitted boxes, in model order. Index it with positions or a mask to get some of them.

    Attributes
    ----------
    lower, upper : ndarray of shape (boxes, features)
        The corners in the user's units, for the columns `features`. NaN where a box has seen no value.
    labels : ndarray
        Each box's class, or the learner's marker if it has none.
    counts : ndarray
        The weight of the rows that each box has taken.
    centroids, categories
        For the learners that keep them, and otherwise None.

    Examples
    --------
    >>> from granum import OnlineGFMM
    >>> boxes = OnlineGFMM(theta=0.3).fit([[20], [25], [60], [70]], ["young", "young", "old", "old"]).boxes_
    >>> boxes.lower.tolist(), boxes.upper.tolist(), boxes.labels.tolist()
    ([[20.0], [60.0]], [[25.0], [70.0]], ['young', 'old'])
    """

    space: Space
    target: Target
    measure: str
    ties: str
    slopes: Values
    corners: Values  # (boxes, 2, features), scaled.
    codes: NDArray[np.int64]  # 0 for no label, and then the classes from 1.
    counts: Values
    cores: Values  # Like `corners`: the centroid, and the weight behind each of its values. Or without features.
    mixed: MixedPart | None = None
    marker: Any = None  # The label that stands for "unlabelled".

    @classmethod
    def empty(cls, space: Space, target: Target, measure: str, ties: str, slopes: Values, marker: Any) -> "BoxSet":
        """Return a set of this kind without boxes. It has room for centroids if the tie rule needs them."""
        corners, cores = np.zeros((0, 2, len(slopes))), np.zeros((0, 2, len(slopes) * (ties in ("centroid", "core"))))
        codes, counts = np.zeros(0, np.int64), np.zeros(0)
        return cls(space, target, measure, ties, slopes, corners, codes, counts, cores, None, marker)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, chosen: Any) -> "BoxSet":
        at = np.atleast_1d(np.arange(len(self))[chosen])
        mixed = self.mixed and replace(self.mixed, held=self.mixed.held[at])
        return replace(self, mixed=mixed, **{name: getattr(self, name)[at] for name in BOX_ARRAYS})

    def __repr__(self) -> str:
        sizes = np.bincount(self.codes, minlength=1).tolist()
        names = ["unlabelled", *map(show_name, self.target.labels)]
        listed = ", ".join(f"{name} {size:,}" for name, size in zip(names, sizes, strict=False) if size)
        if self.target.name == CLUSTER:
            listed = counted(len(self.target.labels), CLUSTER)
        boxes = "1 box" if len(self) == 1 else f"{len(self):,} boxes"
        return f"{boxes} on {counted(len(self.columns), 'column')}: {listed}."

    @property
    def encoder(self) -> Encoder:
        return self.space.encoder

    @property
    def features(self) -> list[str]:
        return list(self.space.names)

    @property
    def columns(self) -> list[str]:
        """These are the columns that a table needs for a prediction."""
        return self.space.columns

    @cached_property
    def lower(self) -> Values:
        return self.space.to_units(self.corners[:, 0])

    @cached_property
    def upper(self) -> Values:
        return self.space.to_units(self.corners[:, 1])

    @property
    def labels(self) -> NDArray[Any]:
        return self.name_codes(self.codes)

    @property
    def centroids(self) -> Values | None:
        return self.space.to_units(self.cores[:, 0]) if self.cores.shape[2] else None

    @property
    def middles(self) -> Values:
        """These are the scaled centroids or, without those, the centres."""
        return self.cores[:, 0] if self.cores.shape[2] else self.corners.mean(axis=1)

    @property
    def categories(self) -> list[list[Any]] | None:
        """For each box and mixed column, this has a count for each value, a list of values, or a pair.

        None is a missing value.
        """
        if self.mixed is None:
            return None
        mixed, starts = self.mixed, self.space.starts
        words = [word for name in self.space.mixed for word in (None,) * FIRST_CATEGORY + self.encoder[name].categories]
        if mixed.kind == "pair":
            return np.array([*words, None], object)[mixed.held].tolist()

        def tally(counts: Values, start: int, stop: int) -> Any:
            held = {words[at]: counts[at].item() for at in start + np.flatnonzero(counts[start:stop])}
            return held if mixed.kind == "histogram" else list(held)

        return [[tally(counts, *ends) for ends in pairwise(starts)] for counts in mixed.held]

    def joined(self, others: "list[BoxSet]") -> "BoxSet":
        """Return these boxes, followed by those of other sets of the same kind."""
        parts = [self, *others]
        arrays: Any = {name: np.concatenate([getattr(part, name) for part in parts]) for name in BOX_ARRAYS}
        held = [part.mixed.held for part in parts if part.mixed]
        return replace(self, mixed=self.mixed and replace(self.mixed, held=np.concatenate(held)), **arrays)

    def name_codes(self, codes: NDArray[np.int64]) -> NDArray[Any]:
        classes = np.asarray(self.target.classes)
        if codes.all():
            return classes[codes - 1]
        numeric = classes.dtype.kind in "iuf" and isinstance(self.marker, int | float | np.number)
        return np.concatenate([np.array([self.marker], None if numeric else object), classes])[codes]

    def allowed_categories(self, name: str) -> NDArray[np.bool_]:
        """Return which of a categorical column's categories each box holds. One that has seen none holds all."""
        if name in self.space.positions:
            j, positions = self.space.names.index(name), self.space.positions[name]
            low, high = self.corners[:, :1, j], self.corners[:, 1:, j]
            return ~((positions < low - 1e-9) | (positions > high + 1e-9))
        assert self.mixed is not None
        j = self.space.mixed.index(name)
        values = np.arange(self.space.starts[j] + FIRST_CATEGORY, self.space.starts[j + 1])
        if self.mixed.kind == "pair":
            return (self.mixed.held[:, j, :, None] == values).any(axis=1)
        return self.mixed.held[:, values] > 0

    def to_frame(self) -> "pl.DataFrame":
        """Return one row for each box, as a polars frame. Dates are days since 1970."""
        import polars as pl

        names = [None, *self.target.labels]
        labels = [names[code] for code in self.codes]
        columns: dict[str, Any] = {"box": np.arange(len(self)), "label": labels, "count": self.counts}
        for name in self.columns:
            if categories := self.encoder[name].categories:
                columns[f"{name} in"] = [np.array(categories)[held].tolist() for held in self.allowed_categories(name)]
            else:
                j = self.space.names.index(name)
                columns |= {f"{name} from": self.lower[:, j], f"{name} to": self.upper[:, j]}
        return pl.DataFrame(columns, nan_to_null=True)

    def check(self) -> "BoxSet":
        """Refuse arrays that do not belong together. Kernels do not check their bounds, so a file's must pass this."""
        n_boxes, n_features = len(self), len(self.space.names)
        floats = self.corners, self.counts, self.cores, self.slopes
        sound = (
            self.measure in MEASURES and self.ties in TIE_RULES and n_boxes > 0
            and all(array.dtype == np.float64 for array in floats) and self.codes.dtype == np.int64
            and self.corners.shape == (n_boxes, 2, n_features) and self.counts.shape == self.codes.shape == (n_boxes,)
            and self.slopes.shape == (n_features,) and bool((self.slopes > 0).all()) and bool((self.counts > 0).all())
            and self.cores.shape in (self.corners.shape, (n_boxes, 2, n_features * (self.ties in ("centroid", "core"))))
            and (self.measure != "data core" or self.ties == "core")
            and 0 <= self.codes.min() <= self.codes.max() <= len(self.target.labels)
            and bool(self.space.mixed) == (self.mixed is not None)
        )  # fmt: skip
        if not sound or (self.mixed and not self.mixed.suits(n_boxes, self.space.starts)):
            raise InputError("the boxes' arrays do not match")
        return self


def gaps_to(boxes: Values, rows: Values) -> Values:
    """Return how far rows lie outside boxes in each feature, and 0 for a missing value. Both are given as corners."""
    return np.fmax(np.maximum(rows[..., -1, :] - boxes[..., 1, :], boxes[..., 0, :] - rows[..., 0, :]), 0)
