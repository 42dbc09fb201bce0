"""Checks that further rows are of the task that a box model has learned."""

from copy import deepcopy

import numpy as np
from numpy.typing import NDArray

from granum.boxes.base import BoxClassifier
from granum.messages import TableError, quote, quote_some
from granum.models.boxes import BoxSet
from granum.tables import words
from granum.tables.table import Table
from granum.tables.targets import Labels

UNNAMED = "y"  # What a target without a name is called.
MIN_ROWS = 8  # Of a label, to judge it by.
CLEAR_SHARE = 2 / 3  # Of a label's rows, that must be taken for one other class.
TYPICAL_QUANTILE = 0.2  # Of the memberships of a class's rows, above which a row is typical of the class.


def check_target(boxes: BoxSet, name: str, renamed: bool) -> None:
    """Refuse a column that is not the model's target. If it may be `renamed`, refuse only the model's inputs."""
    known, inputs = boxes.target.name, boxes.encoder.used
    if words.find([name], [known]) != [0] and (not renamed or words.find([name], inputs) != [-1]):
        raise TableError(f"The model predicts {quote(known)}, so it cannot go on with {quote(name)}. Fit a new model.")


class LabelCheck:
    """This compares the labels of further rows with what the model said of them before it learned any of them."""

    def __init__(self, model: BoxClassifier) -> None:
        self.model, self.target = deepcopy(model), model.schema_.target
        # By label: for each known class, the rows that are taken for it, and those that are typical of it too.
        self.tallies: dict[str, NDArray[np.int64]] = {}
        memberships, codes = model.calibration_.memberships[:, 1:], model.calibration_.labels - 1
        self.typical, self.recognised = np.ones(len(self.target.labels)), np.zeros(len(self.target.labels), bool)
        for code in np.unique(codes):
            rows = memberships[codes == code]
            self.typical[code] = np.quantile(rows[:, code], TYPICAL_QUANTILE)
            self.recognised[code] = len(rows) >= MIN_ROWS and np.mean(rows.argmax(axis=1) == code) >= CLEAR_SHARE

    def add(self, rows: Table, labels: Labels) -> None:
        """Tally some labelled rows."""
        n_classes, cells = len(self.target.labels), self.model.schema_.encoder.read(rows, self.model.schema_.columns)
        answers = self.model.predict_proba(cells)[:, -n_classes:].argmax(axis=1)
        memberships = self.model.membership(cells)[:, -n_classes:][np.arange(len(answers)), answers]
        for code in np.unique(labels.values):
            chosen = labels.values == code
            typical = chosen & (memberships >= self.typical[answers])
            tally = np.array([np.bincount(answers[some], minlength=n_classes) for some in (chosen, typical)])
            self.tallies[labels.target.labels[code]] = self.tallies.get(labels.target.labels[code], 0) + tally

    def verify(self, found: list[str], source: str) -> None:
        """Raise TableError if the labels that were `found` in all rows are not the model's, or have other meanings.

        A label has another meaning if its rows are taken for a class whose label is absent or is on other rows.
        """
        known = self.target.labels
        if set(found).isdisjoint(known):
            raise TableError(
                f"{source} has the classes {quote_some(found)}, and shares none with the model's {quote_some(known)}. "
                "Spell the labels as the model does or, for a new class, add some rows of a known one."
            )
        for label, (taken, typical) in self.tallies.items() if len(found) > 1 else ():
            code, n_rows = int(taken.argmax()), taken.sum()
            other = known[code]
            if other == label or n_rows < MIN_ROWS or taken[code] < CLEAR_SHARE * n_rows:
                continue
            others = self.tallies[other][0] if other in self.tallies else np.zeros_like(taken)
            vacated = other not in found or others[code] < others.sum() / 2
            # A new class may lie beside an old one, and a model may always have missed one of its classes.
            telling = self.recognised[known.index(label)] if label in known else 2 * typical[code] >= n_rows
            if vacated and telling:
                raise TableError(
                    f"The labels of {source} seem to be recoded: its {quote(label)} rows are what the model knows as "
                    f"{quote(other)}. Spell the labels as the model does or, if they are right, add rows that are "
                    f"typical of {quote(other)}."
                )
