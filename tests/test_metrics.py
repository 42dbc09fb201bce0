import itertools

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from granum import metrics


@pytest.mark.parametrize("seed", range(5))
def test_partitions_against_counting(seed):
    classes, clusters = np.random.default_rng(seed).integers(0, [[3], [4]], (2, 25))
    pairs = [(classes[i] == classes[j], clusters[i] == clusters[j]) for i, j in itertools.combinations(range(25), 2)]
    pairings = [np.mean(np.array(own)[classes] == clusters) for own in itertools.permutations(range(4), 3)]
    assert metrics.pair_jaccard(classes, clusters) == sum(map(all, pairs)) / sum(map(any, pairs))
    assert metrics.matched_accuracy(classes, clusters) == max(pairings)
    assert (
        metrics.purity(classes, clusters)
        == sum(np.bincount(classes[clusters == own]).max() for own in set(clusters)) / 25
    )


def test_a_screening_test():
    truth, called = np.repeat([["ill", "ill", "well", "well"], ["ill", "well", "ill", "well"]], [8, 2, 12, 78], axis=1)
    measures = (
        metrics.sensitivity,
        metrics.specificity,
        metrics.positive_predictive_value,
        metrics.negative_predictive_value,
    )
    assert [own(truth, called, pos_label="ill") for own in measures] == [8 / 10, 78 / 90, 8 / 20, 78 / 80]
    assert np.isnan([own([0, 0], [0, 0]) for own in measures]).tolist() == [True, False, True, False]
    with pytest.raises(ValueError, match="pos_label"):
        metrics.sensitivity(truth, called)


def test_cophenetic_correlation():
    assert metrics.cophenetic_correlation([[0], [1], [5]]) == pytest.approx(np.corrcoef([1, 5, 4], [1, 4.5, 4.5])[0, 1])
    assert np.isnan(metrics.cophenetic_correlation([[0], [1]]))


def test_intervals_agree_with_a_bootstrap():
    rng = np.random.default_rng(0)
    ill = rng.random(600) < 0.3
    scores = (rng.normal(size=600) + ill).round(1)
    found, draws = metrics.screening_scores(ill, scores > 0.5, scores), rng.integers(600, size=(400, 600))
    areas = [roc_auc_score(ill[rows], scores[rows]) for rows in draws]
    values = [metrics.negative_predictive_value(ill[rows], scores[rows] > 0.5) for rows in draws]
    assert found["auc"] == pytest.approx([roc_auc_score(ill, scores), *np.quantile(areas, [0.025, 0.975])], abs=0.01)
    assert found["npv"][1:] == pytest.approx(np.quantile(values, [0.025, 0.975]), abs=0.01)
