"""Samples have extra rows of a rare class, which must not show in a model's probabilities."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import granum
from granum import distributed
from granum.boxes import partitions
from granum.rules import estimators


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200_000, 2))
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "ill": 1.5 * x[:, 0] + rng.logistic(size=len(x)) > 8})


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_rules_that_are_refitted_keep_the_prevalence(rows, monkeypatch, class_weight):
    frame, learner = dd.from_pandas(rows, npartitions=2), granum.FuzzyRuleClassifier(6, class_weight=class_weight)
    monkeypatch.setattr(estimators, "without_rarities", lambda rules, *_: rules.edit(1, points=99.0))
    with pytest.warns(granum.TableNotice, match="min_rule_rows"):
        model = distributed.fit(learner.set_params(min_rule_rows=5), frame, "ill")
    weights = 1 / rows.groupby("ill").ill.transform("size") if class_weight else None
    found, expected = (np.average(values, weights=weights) for values in (model.predict_proba(rows)[:, 1], rows.ill))
    assert found == pytest.approx(expected, rel=0.2)


def test_a_limit_on_boxes_loses_no_class(rows, monkeypatch):
    monkeypatch.setattr(partitions, "MAX_BOX_CELLS", 1200)
    with pytest.warns(granum.TableNotice, match="Only the"):
        model = distributed.fit(granum.ImprovedOnlineGFMM(0.02), dd.from_pandas(rows[:30_000], npartitions=2), "ill")
    assert model.boxes_.labels.sum() >= 20
