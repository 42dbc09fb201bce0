"""What a fit expects of its parameters before it sees data."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

INTERCEPT, POINTS, MIDDLE, LOG_WIDTH = range(4)  # The roles of a parameter.


class Prior(NamedTuple):
    """For each role, a cost of `strength` times the square, which grows only slowly past `tail`."""

    strength: NDArray[np.float64]
    tail: NDArray[np.float64]

    def cost(self, values: Any, roles: Any) -> Any:
        """Return the cost of each value."""
        return self.strength[roles] * self.tail[roles] ** 2 * np.log1p((values / self.tail[roles]) ** 2)

    def stiffness(self, values: Any, roles: Any) -> Any:
        """Return the cost's derivative divided by the value, which also bounds its curvature."""
        return 2 * self.strength[roles] / (1 + (values / self.tail[roles]) ** 2)


# Few points, and ramps about one deviation wide. With heavy tails, data that insist get a sharp or a decisive rule.
LEARNER_PRIOR = Prior(np.array([1e-4, 0.05, 0.0, 0.5]), np.array([1e3, 6.0, 1.0, 2.0]))
