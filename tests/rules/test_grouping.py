import numpy as np
import pytest

from granum import FuzzyRuleClassifier, FuzzyRuleRegressor
from granum.rules.grouping import design_effect, draw_folds, number_groups
from granum.rules.losses import Squares
from granum.tables.encoder import Encoded, encode
from granum.tables.table import as_table

PATIENTS = np.repeat(np.arange(100), 8)


def visits(rng):
    """Four columns that are constant for a patient, and one that is not."""
    data = encode(as_table(np.c_[rng.normal(size=(100, 4))[PATIENTS], rng.normal(size=800)]))
    return Encoded(data.encoder, data.matrix, 8 * PATIENTS)


@pytest.mark.parametrize("correlation", [0, 0.5, 1])
def test_the_design_effect_is_that_of_kish(correlation):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(5000), 8)
    y = correlation**0.5 * rng.normal(size=5000)[groups] + (1 - correlation) ** 0.5 * rng.normal(size=len(groups))
    loss = Squares().with_rows(y, np.ones(len(y)))
    assert design_effect(loss, groups) == pytest.approx(1 + 7 * correlation, rel=0.05)


def test_a_group_stays_in_one_fold():
    folds = draw_folds(number_groups(8 * PATIENTS, 800), 4, np.random.default_rng(0)).reshape(100, 8)
    assert (folds == folds[:, :1]).all() and np.bincount(folds[:, 0]).tolist() == [25] * 4
    assert number_groups(np.full(3, 7), 3).tolist() == [0, 1, 2]


@pytest.mark.parametrize("estimator", [FuzzyRuleClassifier, FuzzyRuleRegressor])
def test_a_coin_for_each_patient_earns_next_to_no_rules(estimator):
    rng = np.random.default_rng(0)
    fits = [estimator().fit(visits(rng), rng.integers(0, 2, 100)[PATIENTS]) for _ in range(5)]
    assert np.mean([model.rules_.n_conditions for model in fits]) < 1.5


def test_an_outcome_that_varies_between_visits_keeps_its_evidence():
    rng = np.random.default_rng(0)
    data = visits(rng)
    assert "x4" in FuzzyRuleClassifier().fit(data, 0.6 * data.matrix[:, 4] + rng.logistic(size=800) > 0).rules_.columns
