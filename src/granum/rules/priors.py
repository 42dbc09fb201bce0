"""What the learner expects of a rule before it sees data: few points, and ramps about one deviation wide.

Both priors have heavy tails, so that data which insist on a sharp or a decisive rule get one.
"""

from typing import Any

import numpy as np

BASE, POINTS, MIDDLE, LOG_WIDTH = range(4)  # The roles of a parameter.
STRENGTH = np.array([1e-4, 0.05, 0.0, 0.5])
TAIL = np.array([1e3, 6.0, 1.0, 2.0])  # Where the cost stops growing as a square.


def prior_cost(values: Any, roles: Any) -> Any:
    return STRENGTH[roles] * TAIL[roles] ** 2 * np.log1p((values / TAIL[roles]) ** 2)


def prior_stiffness(values: Any, roles: Any) -> Any:
    """The cost's derivative divided by the value, which also bounds its curvature."""
    return 2 * STRENGTH[roles] / (1 + (values / TAIL[roles]) ** 2)
