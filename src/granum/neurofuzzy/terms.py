"""The shapes of a linguistic term."""

from dataclasses import astuple, dataclass
from itertools import pairwise

import numpy as np

from granum.messages import InputError
from granum.models.conditions import Values

REACH = 3  # Of a Gaussian, in standard deviations.


@dataclass(frozen=True)
class _Polygon:
    """The fields of a subclass are its corners. It rises between the first two, and falls between the last two."""

    def __post_init__(self) -> None:
        if not all(left <= right for left, right in pairwise(self.knots)):
            raise InputError(f"The corners of a term must be in order, unlike {astuple(self)}.")

    def __call__(self, values: Values) -> Values:
        values, knots, degrees = np.asarray(values, np.float64), self.knots, []
        for zero, full, sign in ((knots[0], knots[1], 1), (knots[-1], knots[-2], -1)):
            if not np.isfinite(zero):
                degrees.append(values * 0 + 1)
            elif zero == full:
                degrees.append(np.heaviside(sign * (values - full), 1))
            else:
                degrees.append((values - zero) / (full - zero))
        return np.minimum(*degrees).clip(0, 1)

    @property
    def ends(self) -> list[float]:
        return [end for end in self.knots if np.isfinite(end)]

    @property
    def knots(self) -> list[float]:
        """These points, in order, cut the term into smooth pieces. It is 0 outside them."""
        return list(vars(self).values())


@dataclass(frozen=True)
class Trapezoid(_Polygon):
    """The term rises from `start` to `rise`, is 1 up to `fall`, and falls to `stop`.

    For a shoulder, make two ends infinite.

    Examples
    --------
    >>> Trapezoid(-np.inf, -np.inf, 2, 4)([0, 3, 5]).tolist()
    [1.0, 0.5, 0.0]
    """

    start: float
    rise: float
    fall: float
    stop: float


@dataclass(frozen=True)
class Triangle(_Polygon):
    """The term is 1 at its `peak`, and 0 outside `start` to `stop`.

    Examples
    --------
    >>> Triangle(0, 0, 4)([-1, 0, 1]).tolist()
    [0.0, 1.0, 0.75]
    """

    start: float
    peak: float
    stop: float


@dataclass(frozen=True)
class Gaussian:
    """The term's degree is exp(-((x - centre) / deviation)² / 2).

    Examples
    --------
    >>> Gaussian(5, 1.5)([5, 6.5]).round(3).tolist()
    [1.0, 0.607]
    """

    centre: float
    deviation: float

    def __post_init__(self) -> None:
        if not (np.isfinite(self.centre) and 0 < self.deviation < np.inf):
            raise InputError(f"A Gaussian needs a centre and a positive deviation, unlike {astuple(self)}.")

    def __call__(self, values: Values) -> Values:
        return np.exp(-0.5 * np.square(((np.asarray(values) - self.centre) / self.deviation).clip(-40, 40)))

    @property
    def ends(self) -> list[float]:
        return [self.centre - REACH * self.deviation, self.centre + REACH * self.deviation]

    @property
    def knots(self) -> list[float]:
        """The knots reach far, since a rule that fires faintly cuts the term off low in its tails."""
        return [self.centre + steps * self.deviation for steps in (-7, -REACH, 0, REACH, 7)]


Term = Triangle | Trapezoid | Gaussian
