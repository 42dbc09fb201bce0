import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from granum import Abstaining, FuzzyRuleClassifier, OnlineGFMM, load, save
from granum.models.thresholds import Promise, find_thresholds
from tests.helpers import patients

X, Y = make_classification(24_000, 8, n_informative=5, n_classes=3, weights=[0.6, 0.3], class_sep=1.5, random_state=0)
NEW, TRUTH = X[4000:], Y[4000:]


@parametrize_with_checks([Abstaining(LogisticRegression())])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classifier", [LogisticRegression(), RidgeClassifier(), FuzzyRuleClassifier(9)])
def test_promises_hold_on_new_rows(classifier):
    def fit(**promise):
        return Abstaining(classifier, **promise).fit(X[:4000], Y[:4000])

    held = fit(coverage=0.9, per_class=True).predict_set(NEW)[np.arange(len(NEW)), TRUTH]
    assert [held[code == TRUTH].mean() for code in range(3)] == pytest.approx([0.9] * 3, abs=0.035)
    decided = fit(max_error=0.1).decide(NEW)
    answered = np.not_equal(decided, None)
    assert (decided != TRUTH)[answered].mean() < 0.115
    assert answered.all() or (decided != TRUTH)[answered].mean() > 0.085
    assert (fit(sensitivity=0.9, pos_label=2).decide(NEW) == 2)[TRUTH == 2].mean() == pytest.approx(0.9, abs=0.035)


def test_thresholds_come_from_rows_that_were_not_learned():
    with pytest.warns(UserWarning, match="no row will be answered"):
        model = Abstaining(KNeighborsClassifier(1), max_error=0.05).fit(X[:300], np.arange(300) % 2)
    assert set(model.decide(X[:300])) == {None}


def test_the_conformal_quantile_of_a_prefit_model():
    fitted = LogisticRegression().fit(X[:500], Y[:500])
    model = Abstaining(fitted, cv="prefit").fit(NEW[:99], TRUTH[:99])
    tenth = np.sort(fitted.predict_proba(NEW[:99])[np.arange(99), TRUTH[:99]])[9]
    assert model.thresholds_.members == pytest.approx([tenth] * 3)


@pytest.mark.parametrize("classifier", [None, OnlineGFMM(0.3, unlabelled=np.nan)])
def test_it_is_saved_with_its_classifier(classifier):
    rows, y = patients(gaps=0.1)
    model = Abstaining(classifier, max_error=0.15, sensitivity=0.8).fit(rows, y.mask(y.index < 9) if classifier else y)
    save(model, "m.granum")
    assert_array_equal(load("m.granum").decide(rows), model.decide(rows))
    assert_array_equal(load("m.granum").predict_set(rows), model.predict_set(rows))
    assert model.pos_label_ == "ill"


@pytest.mark.parametrize(("promise", "message"), [({"max_error": 5}, "max_error"), ({"sensitivity": 0.9}, "pos_label")])
def test_a_promise_that_makes_no_sense(promise, message):
    with pytest.raises(ValueError, match=message):
        Abstaining(LogisticRegression(), **promise).fit(X[:100], Y[:100])


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [
        ("patient", "not_patient", 0),
        (1, 0, 0),
        (True, False, 0),
        ("No", "Yes", 1),
        ("benign", "malignant", 1),
        (-1, 1, 1),
        ("not healthy", "healthy", 0),
    ],
)
def test_the_class_that_is_screened_for(common, rare, positive):
    model = Abstaining(LogisticRegression(), sensitivity=0.8).fit(X[:300], np.where(Y[:300] == 1, rare, common))
    assert model.pos_label_ == (common, rare)[positive]


@pytest.mark.parametrize("percent", [80, 90, 95])
def test_the_promise_is_exact_for_small_counts(percent):
    # Each of n + 1 rows is as likely to be the new one, so leaving each out in turn gives the exact chance.
    promise = Promise(percent / 100, True, None, percent / 100, 1)
    for n in range(1, 45):
        ill = np.random.default_rng(n).random(n + 1)
        rows, flagged, covered = np.c_[1 - ill, ill], 0, 0
        for new in range(n + 1):
            thresholds = find_thresholds(np.delete(rows, new, axis=0), np.ones(n, int), promise)
            flagged += thresholds.decide(rows[[new]])[0] == 1
            covered += thresholds.sets(rows[[new]])[0, 1]
        assert flagged == covered == -(-percent * (n + 1) // 100)
        assert thresholds.flagging in (0, *ill)


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("y", ["survivor", "non-survivor"]),
        ("y", ["responder", "non-responder"]),
        ("y", ["cured", "not cured"]),
        ("y", ["remission", "no remission"]),
        ("y", ["well differentiated", "poorly differentiated"]),
        ("y", ["donor", "recipient"]),
        ("y", ["normal", "benign"]),
        ("y", ["a", "b"]),
        ("y", [1, 2]),
        ("healthy", [0, 1]),
    ],
)
def test_a_doubtful_positive_class_is_required(name, classes):
    y = pd.Series(np.where(Y[:300] == 1, *classes), name=name)
    with pytest.raises(ValueError, match="pos_label, or --positive"):
        Abstaining(LogisticRegression(), sensitivity=0.8).fit(X[:300], y)
    model = Abstaining(LogisticRegression(), sensitivity=0.8, pos_label=classes[1]).fit(X[:300], y)
    assert model.pos_label_ == classes[1]
    assert set(Abstaining(LogisticRegression()).fit(X[:300], y).predict(X[:300])) == set(classes)
