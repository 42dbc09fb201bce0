"""What the classifiers for few labels share."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from granum.boxes.base import BoxClassifier, GeneralClassifier
from granum.messages import TableError
from granum.tables.targets import Labels, read_few_labels, read_labels


@dataclass(repr=False, eq=False, kw_only=True)
class FewLabelsClassifier(GeneralClassifier):
    unlabelled: Any = "auto"

    uses_unlabelled_rows: ClassVar[bool] = True
    is_plain: ClassVar[bool] = False
    general: ClassVar[bool] = False
    stored: ClassVar = BoxClassifier.stored | {"transduction": ("transduction_", np.ndarray)}

    def read_training_labels(self, y: Any) -> Labels:
        labels, self._found_marker = read_few_labels(y, self.unlabelled)
        if (labels.values < 0).all() and len(labels.values):
            raise TableError("No row has a label. Label a few, or look for groups with BoxClustering.")
        return labels

    @property
    def _marker(self) -> Any:
        return self._found_marker

    def _read_labels(self, y: Any) -> Labels:
        """Return the labels of `y` after the fit. A missing value is no label, and nor is a -1 that is no class."""
        if not (isinstance(self.unlabelled, str) and self.unlabelled == "auto"):
            return read_labels(y, self.unlabelled)
        return read_labels(y, np.nan, None if "-1" in self.schema_.target.labels else -1)
