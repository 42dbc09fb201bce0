"""Against stored outputs of hyperbox-brain or, where that departs from the papers, of the specification."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum
from tests.helpers import SHARED, shared_file

LEARNERS = {
    "onln_gfmm": ("OnlineGFMM", {}),
    "iol_gfmm": ("ImprovedOnlineGFMM", {}),
    "fmnn": ("FMNN", {}),
    "efmnn": ("EFMNN", {}),
    "knefmnn": ("KNEFMNN", {}),
    "rfmnn": ("RFMNN", {}),
    "agglo_2": ("AgglomerativeGFMM", {"method": "sweep"}),
    "agglo_sm": ("AgglomerativeGFMM", {"method": "matrix"}),
    "mrhgrc": ("MultiResolutionGFMM", {}),
    "eiol_gfmm": ("EntropyGFMM", {}),
    "onehot_gfmm": ("OneHotGFMM", {}),
    "freqcat_gfmm": ("FrequencyGFMM", {}),
}
CASES = sorted(path.name for name in LEARNERS for path in SHARED.glob(f"reference/hyperbox/{name}__*"))


def read_case(name):
    return json.loads(gzip.decompress(shared_file(f"reference/hyperbox/{name}").read_bytes()))


def table(part):
    X = np.array(part["lower"], float)
    if part.get("categorical"):
        X = pd.DataFrame(X).add_prefix("n").join(pd.DataFrame(part["categorical"], dtype="category").add_prefix("c"))
    return X, {"upper": part["upper"] and np.array(part["upper"], float)}


def assert_same_boxes(boxes, expected):
    assert_array_equal(boxes.lower, np.array(expected["v"], float))
    assert_array_equal(boxes.upper, np.array(expected["w"], float))
    assert boxes.labels.tolist() == expected["label"]
    assert boxes.counts.tolist() == expected.get("count", boxes.counts.tolist())
    assert boxes.categories == expected.get("categories")
    if "centroid" in expected:
        assert_allclose(boxes.centroids, expected["centroid"], rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", CASES or ["onln_gfmm__2d.json.gz"])
def test_reference_case(name):
    case = read_case(name)
    learner, parameters = LEARNERS[case["algorithm"]]
    parameters = parameters | case["parameters"]
    pruning = parameters.pop("prune_threshold", None), parameters.pop("keep_unused", None)
    if -1 in case["train"]["labels"]:
        parameters |= {"unlabelled": -1, "predict_unlabelled": True}
    X, upper = table(case["train"])
    model = getattr(granum, learner)(feature_range=(0, 1), **parameters).fit(X, case["train"]["labels"], **upper)
    if "validation" in case:
        model.prune(table(case["validation"])[0], case["validation"]["labels"], pruning[0], keep_unused=pruning[1])

    expected, (X, upper) = case.get("specification", case["toolbox"]), table(case["test"])
    parts = [(model.level(at), level) for at, level in enumerate(expected.get("levels", []))]
    for part, outputs in [*parts, (model, expected)]:
        if "boxes" in outputs:
            assert_same_boxes(part.boxes_, outputs["boxes"])
        assert part.predict(X, **upper).tolist() == outputs["predictions"]
        assert_allclose(part.membership(X, **upper), outputs["memberships"], rtol=0, atol=1e-12)
        assert part.classes_[part.predict_proba(X, **upper).argmax(axis=1)].tolist() == outputs["predictions"]
    assert np.mean(model.predict(X, **upper) == case["test"]["labels"]) >= case["toolbox"]["accuracy"] - 0.05 - 1e-9


@pytest.mark.parametrize("name", ["decision_bagging__2d", "model_bagging__2d", "random_hyperboxes__8d"])
def test_reference_ensemble(name):
    def learner(algorithm, **parameters):
        return getattr(granum, LEARNERS[algorithm][0])(**parameters)

    case = read_case(f"{name}.json.gz")
    parameters, kind = case["parameters"], granum.RandomHyperboxes if "random" in name else granum.HyperboxBagging
    merging = {"combine": "merge", "merger": learner(**parameters["merger"])} if "merger" in parameters else {}
    model = kind(learner(**parameters["base"]), members=parameters["members"], feature_range=(0, 1), **merging)
    model.fit(table(case["train"])[0], case["train"]["labels"])
    expected, X = case.get("specification", case["toolbox"]), table(case["test"])[0]
    assert model.predict(X).tolist() == model.predict_proba(X).argmax(axis=1).tolist() == expected["predictions"]
    assert_allclose(model.membership(X), expected["memberships"], rtol=0, atol=1e-12)
    if merging:
        assert_same_boxes(model.boxes_, expected["boxes"])
    else:
        degrees = np.array([member.membership(X) for member in model.estimators_])
        assert_allclose(
            np.mean(degrees / degrees.sum(axis=2, keepdims=True), axis=0), expected["probabilities"], atol=1e-11
        )
