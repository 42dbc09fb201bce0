"""The last steps for rules that are drawn from another model: their common points, their counts and their agreement."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import check_lengths
from granum.models.rules import RuleSet
from granum.tables.encoder import Cells

SHARPNESSES = (1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120)


def fit_temperature(rules: RuleSet, cells: Cells, codes: NDArray[Any]) -> RuleSet:
    """Give all rules the points that make their probabilities best on these rows."""
    labelled = np.flatnonzero(codes >= 0)
    degrees = rules.score_cells(cells.take(labelled))
    losses = [
        np.logaddexp.reduce(points * degrees).sum()
        - points * degrees[codes[labelled], np.arange(len(labelled))].sum()
        + points / 4
        for points in SHARPNESSES
    ]
    return replace(rules, rules=tuple(replace(rule, points=float(SHARPNESSES[np.argmin(losses)])) for rule in rules))


def count_rules(rules: RuleSet, cells: Cells, y: Any, answers: NDArray[Any]) -> RuleSet:
    """Return the rules with their counts on these rows, and their agreement with a model's answers."""
    targets = rules.target.read(y)
    check_lengths(cells.n_rows, len(targets))
    agreement = float(rules.target.agree(rules.predict(cells), answers, targets).mean())
    counted = rules.count_encoded(cells, targets)
    return replace(counted, agreement=agreement, encoder=rules.encoder.keeping(rules.columns))
