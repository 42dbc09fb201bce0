"""With a coin tossed for each patient nothing can be learned, and no held-out step may think otherwise."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

import granum
from granum.boxes.ensembles.members import draw_rows
from granum.boxes.relevance import _design_effect
from granum.tables.duplicates import rows_without, stratified_folds
from tests.helpers import visits

pytestmark = pytest.mark.filterwarnings("ignore::granum.TableNotice")
X, Y = visits(100)
NEW, TRUTH = visits(200, seed=1)
LEARNERS = [
    granum.HyperboxClassifier(),
    granum.OnlineGFMM(),
    granum.MultiResolutionGFMM(),
    granum.HyperboxBagging(),
    granum.HyperboxBagging(combine="merge"),
    granum.RandomHyperboxes(n_estimators=20),
    granum.BoxSpreading(),
    granum.PerceptionClassifier(),
    granum.NeuroFuzzyClassifier(),
]


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_no_model_is_sure_of_a_new_patient(learner):
    assert log_loss(TRUTH, clone(learner).fit(X, Y).predict_proba(NEW)) < 0.8


@pytest.mark.parametrize("options", [{}, {"bootstrap": True}, {"class_balanced": True}, {"search": {"theta": [0.1]}}])
def test_out_of_bag_rows_are_of_other_patients(options):
    assert granum.HyperboxBagging(**options).fit(X, Y).oob_score_ < 0.7


def test_later_visits_of_the_same_patients_make_no_model_sure(tmp_path):
    granum.save(granum.OnlineGFMM().fit(X[::2], Y[::2]), tmp_path / "model.granum")
    model = granum.load(tmp_path / "model.granum")
    for visit in 1, 3, 5:
        model.partial_fit(X[visit::6], Y[visit::6])
    assert log_loss(TRUTH, model.predict_proba(NEW)) < 0.8


@pytest.mark.parametrize("method", ["frequency", "leave-one-out"])
def test_a_patients_other_visits_do_not_vouch_for_a_row(method):
    assert len(granum.edit_samples(X[:120], Y[:120], granum.OnlineGFMM(0.1), method=method, max_rounds=3)) < 90


def test_folds_share_no_group_and_balance_the_classes():
    groups, rows = np.arange(120) // 4 * 3, np.random.default_rng(0).permutation(120)
    folds = stratified_folds(rows, groups % 2, 5, groups)
    assert sorted(np.concatenate(folds)) == list(range(120))
    for fold in folds:
        assert np.bincount(groups[fold] % 2).tolist() == [12, 12] and len(rows_without(fold, rows, groups)) == 96


@pytest.mark.parametrize("way", ["uniform", "stratified", "balanced"])
def test_a_member_draws_its_count_from_half_of_the_groups(way):
    groups = np.arange(1000) // 50
    rows = draw_rows(np.arange(1000) % 2 + 1, 100, way, np.random.default_rng(0), groups)
    assert len(set(rows)) == 100 and len(set(groups[rows])) == 10


def test_copies_of_a_row_are_the_evidence_of_one():
    bins, labels = np.random.default_rng(0).integers(3, size=(2, 600))
    groups = np.arange(600) // 6
    assert _design_effect(bins[groups], labels[groups], groups) == pytest.approx(6)
    assert _design_effect(bins[groups], labels, groups) == pytest.approx(1, abs=0.2)
