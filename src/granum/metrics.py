"""Measures of screening tests and of clusterings, and cross-validation where some rows have no label."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist
from sklearn.metrics import fowlkes_mallows_score, precision_score, rand_score, recall_score
from sklearn.metrics.cluster import contingency_matrix, pair_confusion_matrix
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state

from granum.intervals import Estimate, area_under_curve, rates_at_threshold
from granum.messages import InputError, counted, quote, quote_some
from granum.models.boxes import BoxSet
from granum.tables.targets import read_few_labels

__all__ = [
    "LabelledKFold",
    "cophenetic_correlation",
    "fowlkes_mallows_score",
    "labelled_accuracy",
    "matched_accuracy",
    "negative_predictive_value",
    "pair_jaccard",
    "positive_predictive_value",
    "purity",
    "rand_score",
    "sensitivity",
    "specificity",
]


class LabelledKFold(BaseCrossValidator):
    """Stratified folds of the labelled rows. Unlabelled rows train in every fold, and are never tested.

    Parameters
    ----------
    shuffle : bool
        Without it, a class's rows are dealt to the folds in their order.
    unlabelled : label or "auto"
        As for `BoxSpreading`.

    Examples
    --------
    >>> y = ["a", "a", None, "b", "b"]
    >>> [(train.tolist(), test.tolist()) for train, test in LabelledKFold(2, shuffle=False).split(y, y)]
    [([1, 2, 4], [0, 3]), ([0, 2, 3], [1, 4])]
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = True, random_state: Any = 0, unlabelled: Any = "auto"
    ) -> None:
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state
        self.unlabelled = unlabelled

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_indices(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[NDArray[np.intp]]:
        codes = read_few_labels(y, self.unlabelled)[0].values
        rows = np.flatnonzero(codes >= 0)
        if not 2 <= self.n_splits <= len(rows):
            raise InputError(
                f"n_splits must be from 2 to the {counted(len(rows), 'labelled row')}, not {self.n_splits}."
            )
        rows = check_random_state(self.random_state).permutation(rows) if self.shuffle else rows
        rows = rows[np.argsort(codes[rows], kind="stable")]
        return (rows[fold :: self.n_splits] for fold in range(self.n_splits))


def labelled_accuracy(y_true: Any, y_pred: ArrayLike, *, unlabelled: Any = "auto", sample_weight: Any = None) -> float:
    """Return the share of right answers among the labelled rows. `unlabelled` is as for `BoxSpreading`.

    Examples
    --------
    >>> labelled_accuracy(["a", None, "b"], ["a", "a", "a"])
    0.5
    """
    return read_few_labels(y_true, unlabelled)[0].accuracy(y_pred, sample_weight)


def matched_accuracy(classes: ArrayLike, clusters: ArrayLike) -> float:
    """Return the share of rows that are right under the best one-to-one pairing of clusters with classes.

    Examples
    --------
    >>> matched_accuracy(["a", "a", "b", "b"], [0, 1, 2, 2])
    0.75
    """
    table = contingency_matrix(classes, clusters)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


def purity(classes: ArrayLike, clusters: ArrayLike) -> float:
    """Return the share of rows in their cluster's largest class. It tends to 1 as clusters multiply.

    Examples
    --------
    >>> purity(["a", "a", "b", "b"], [0, 1, 2, 2])
    1.0
    """
    table = contingency_matrix(classes, clusters, sparse=True)
    return float(table.max(axis=0).sum() / table.sum())


def pair_jaccard(classes: ArrayLike, clusters: ArrayLike) -> float:
    """Return the share of the pairs of rows together in either partition that are so in both, or NaN.

    Examples
    --------
    >>> pair_jaccard(["a", "a", "b", "b"], [0, 1, 2, 2])
    0.5
    """
    pairs = pair_confusion_matrix(classes, clusters).ravel().tolist()
    return pairs[3] / sum(pairs[1:]) if any(pairs[1:]) else np.nan


def cophenetic_correlation(boxes: BoxSet | ArrayLike) -> float:
    """Return how well the average-linkage tree keeps the distances of points, or of boxes' scaled centres.

    It needs three, and says nothing about classes.

    Examples
    --------
    >>> round(cophenetic_correlation([[0], [1], [10], [11]]), 2)
    0.99
    """
    points = boxes.middles if isinstance(boxes, BoxSet) else np.asarray(boxes, np.float64)
    distances = pdist(points)
    return (
        float(cophenet(linkage(distances, "average"), distances)[0])
        if len(points) > 2 and np.ptp(distances)
        else np.nan
    )


def sensitivity(y_true: ArrayLike, y_pred: ArrayLike, *, pos_label: Any = 1) -> float:
    """Return the share of the positive rows that are called positive. It is NaN for a share of no rows.

    Examples
    --------
    >>> sensitivity(["ill", "ill", "well"], ["ill", "well", "well"], pos_label="ill")
    0.5
    """
    return float(recall_score(*_positives(y_true, y_pred, pos_label), zero_division=np.nan))


def specificity(y_true: ArrayLike, y_pred: ArrayLike, *, pos_label: Any = 1) -> float:
    """Return the share of the negative rows that are called negative.

    Examples
    --------
    >>> specificity([1, 1, 0], [1, 0, 0])
    1.0
    """
    return float(recall_score(*~_positives(y_true, y_pred, pos_label), zero_division=np.nan))


def positive_predictive_value(y_true: ArrayLike, y_pred: ArrayLike, *, pos_label: Any = 1) -> float:
    """Return the share of the rows called positive that are.

    Examples
    --------
    >>> positive_predictive_value([1, 1, 0], [1, 0, 0])
    1.0
    """
    return float(precision_score(*_positives(y_true, y_pred, pos_label), zero_division=np.nan))


def negative_predictive_value(y_true: ArrayLike, y_pred: ArrayLike, *, pos_label: Any = 1) -> float:
    """Return the share of the rows called negative that are.

    Examples
    --------
    >>> negative_predictive_value([1, 1, 0], [1, 0, 0])
    0.5
    """
    return float(precision_score(*~_positives(y_true, y_pred, pos_label), zero_division=np.nan))


def screening_scores(
    ill: ArrayLike, flagged: ArrayLike, scores: ArrayLike, groups: NDArray[np.intp] | None = None
) -> dict[str, Estimate]:
    """Return sensitivity, specificity, PPV and NPV with Wilson's intervals, and the AUC with DeLong's.

    Rows with the same number in `groups` count as one draw.

    Examples
    --------
    >>> found = screening_scores([1, 1, 0, 0], [1, 0, 0, 0], [0.9, 0.4, 0.5, 0.1])
    >>> found["auc"].value, round(found["sensitivity"].low, 3)
    (0.75, 0.095)
    """
    check_consistent_length(ill, flagged, scores)
    ill, flagged, scores = np.asarray(ill, bool), np.asarray(flagged, bool), np.asarray(scores, np.float64)
    weights, unknown = np.ones(len(ill)), Estimate(np.nan, np.nan, np.nan)
    area = area_under_curve(ill, scores, weights)._replace(scale="linear").estimate(groups)
    found = {name: rate.estimate(groups) for name, rate in rates_at_threshold(ill, flagged, weights).items()}
    return found | {"auc": Estimate(*np.clip(area, 0, 1).tolist()) if min(ill.sum(), (~ill).sum()) > 1 else unknown}


def _positives(y_true: ArrayLike, y_pred: ArrayLike, pos_label: Any) -> NDArray[np.bool_]:
    check_consistent_length(y_true, y_pred)
    both = np.array([y_true, y_pred])
    if not (both == pos_label).any() and len(labels := np.unique(both)) > 1:
        raise InputError(f"pos_label is {quote(pos_label)}, but the labels are {quote_some(labels)}.")
    return both == pos_label
