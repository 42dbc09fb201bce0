"""The three learners whose boxes hold categories beside their numeric sides."""

from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import cdist

from granum.boxes.incremental import ImprovedOnlineGFMM, OnlineGFMM
from granum.boxes.kernels.store import Samples
from granum.messages import check_choice, check_number
from granum.models.boxes import MixedPart
from granum.preprocessing.space import Space


@dataclass(repr=False, eq=False, kw_only=True)
class EntropyGFMM(ImprovedOnlineGFMM):
    """EIOL-GFMM (Khuat and Gabrys): `ImprovedOnlineGFMM` whose boxes count the categories that they take.

    Parameters
    ----------
    alpha : float
        The numeric part's share of the membership, above 0 and up to 1.
    delta : float
        The most entropy, in bits, that one row may add to a box's categories,
    entropy_rule : {"each", "mean"}
        in each column or on average.

    Examples
    --------
    >>> EntropyGFMM(theta=1, delta=1).fit([[1, "cat"], [2, "dog"], [9, "dog"]], [0, 0, 1]).boxes_.categories
    [[{'cat': 1.0, 'dog': 1.0}], [{'dog': 1.0}]]
    """

    alpha: float = 0.5
    delta: float = 0.5
    entropy_rule: str = "each"

    holds_categories: ClassVar[bool] = True

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number(self.alpha, "alpha", Real, min_val=0, max_val=1, include_boundaries="right")
        check_number(self.delta, "delta", Real, min_val=0)
        check_choice(self.entropy_rule, "entropy_rule", ("each", "mean"))

    def _mixed_part(self, space: Space, samples: Samples) -> MixedPart:
        settings = {"alpha": self.alpha, "delta": self.delta, "each": self.entropy_rule == "each"}
        return MixedPart("histogram", np.zeros((0, space.starts[-1])), settings)


@dataclass(repr=False, eq=False, kw_only=True)
class OneHotGFMM(OnlineGFMM):
    """`OnlineGFMM` whose boxes hold a set of categories for each column (after Shinde and Kulkarni).

    Parameters
    ----------
    rho : float
        The share of a row's categories that a box must hold already to take it. At least one must match.

    Examples
    --------
    >>> OneHotGFMM().fit([["cat", "red"], ["dog", "red"], ["dog", "blue"]], [0, 0, 1]).boxes_.categories[0]
    [['cat', 'dog'], ['red']]
    """

    rho: float = 0.5

    holds_categories: ClassVar[bool] = True

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number(self.rho, "rho", Real, min_val=0, max_val=1)

    def _mixed_part(self, space: Space, samples: Samples) -> MixedPart:
        return MixedPart("set", np.zeros((0, space.starts[-1])), {"rho": self.rho})


@dataclass(repr=False, eq=False, kw_only=True)
class FrequencyGFMM(OnlineGFMM):
    """`OnlineGFMM` whose boxes hold two categories for each column (after Castillo and Cardeñosa).

    Two categories are as far apart as their class frequencies, which are taken once, from the first rows seen.

    Parameters
    ----------
    eta : float
        The furthest apart, from 0 to 1, that a box's two categories may be.

    Examples
    --------
    >>> FrequencyGFMM().fit([["cat"], ["dog"], ["fish"]], [0, 0, 1]).boxes_.categories
    [[['cat', None]], [['fish', None]]]
    """

    eta: float = 0.5

    holds_categories: ClassVar[bool] = True

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number(self.eta, "eta", Real, min_val=0)

    def _mixed_part(self, space: Space, samples: Samples) -> MixedPart:
        starts, n_labels = space.starts, int(samples.labels.max()) + 1
        pairs = (samples.categories * n_labels + samples.labels[:, None]).ravel()
        tallies = np.bincount(pairs, minlength=starts[-1] * n_labels).reshape(-1, n_labels)
        seen = tallies.sum(axis=1) > 0
        distances = np.ones((starts[-1], np.diff(starts).max()))
        for start, stop in pairwise(starts):
            values = np.flatnonzero(seen[start:stop])
            frequencies = tallies[start + values] / tallies[start + values].sum(axis=1, keepdims=True)
            apart = 1 - np.eye(2) if len(values) == 2 else cdist(frequencies, frequencies)
            distances[np.ix_(start + values, values)] = apart / (apart.max() or 1)
        held = np.zeros((0, len(space.mixed), 2), np.int64)
        return MixedPart("pair", held, {"eta": self.eta}, distances, seen.astype(np.int64))
