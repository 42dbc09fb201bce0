import io
import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from granum import FuzzyRuleClassifier, FuzzyRuleRegressor, ModelFileError, load, save
from granum.storage import model_file
from granum.storage.atomic import replacing
from tests.helpers import patients

FORMAT_1 = Path(__file__).with_name("format-1.granum")


@pytest.mark.parametrize(
    ("model", "relabel"),
    [
        (FuzzyRuleClassifier(8, column_types={"pet": "ignore"}), lambda y: y),
        (FuzzyRuleClassifier(class_weight={-1: 2.5}), lambda y: np.where(y == "ill", -1, 1).astype(np.int8)),
        (FuzzyRuleClassifier(pos_label=True), lambda y: y == "ill"),
        (FuzzyRuleRegressor(), lambda y: (y == "ill") * 2.5),
    ],
)
def test_a_model_comes_back_whole(model, relabel):
    X, y = patients(gaps=0.1)
    save(model.fit(X, relabel(y)), "m.granum")
    loaded = load("m.granum")
    assert (type(loaded), loaded.get_params(), str(loaded.rules_)) == (
        type(model),
        model.get_params(),
        str(model.rules_),
    )
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    save(model.rules_.without(1), "rules.granum")
    assert load("rules.granum") == model.rules_.without(1)


def test_format_1_still_opens():
    model = load(FORMAT_1)
    cases = pd.DataFrame({"age": [50, None], "pet": ["dog", "fish"], "seen": ["2024-01-06", None], "smoker": [1, 0]})
    margins = np.array([4 * 0.5 - 1 - 2 * 0.5 + 1.5, 0.5 - 1 - 2 * 0.25])
    assert_allclose(model.predict_proba(cases)[:, 1], 1 / (1 + np.exp(-margins)))
    assert model.classes_.tolist() == [-1, 1]
    assert (model.max_conditions, model.class_weight) == (9, {1: 2.0})
    assert model.rules_.to_frame()["rows"].to_list() == [1, 1, 1, None]


@pytest.mark.parametrize("name", ["HyperboxClassifier", "FrequencyGFMM", "EntropyGFMM", "MultiResolutionGFMM"])
def test_format_1_box_models_still_open(name):
    model = load(FORMAT_1.with_name(f"format-1-{name}.granum"))
    expected = json.loads(FORMAT_1.with_name("format-1-answers.json").read_text())
    cases = pd.DataFrame(expected["cases"])
    assert_allclose(model.predict_proba(cases), expected[name]["probabilities"])
    assert model.rules_.predict(cases).tolist() == expected[name]["by rules"]


def test_boxes_that_kernels_would_overrun_are_refused():
    model = load(FORMAT_1.with_name("format-1-FrequencyGFMM.granum"))
    model.boxes_.mixed.held[0, 0, 0] = 10**6
    save(model, "bad.granum")
    with pytest.raises(ModelFileError, match="do not match"):
        load("bad.granum")


def test_a_file_holds_nothing_of_columns_that_no_rule_reads():
    save(FuzzyRuleClassifier(3).fit(*patients()), "m.granum")
    assert b"fish" not in ZipFile("m.granum").read("model.json")


def rewrite(change):
    with ZipFile(FORMAT_1) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members["model.json"])
    change(index, members)
    with ZipFile("bad.granum", "w") as archive:
        for name, content in (members | {"model.json": json.dumps(index)}).items():
            archive.writestr(name, content)
    return "bad.granum"


def pickled_array(_, members):
    np.save(buffer := io.BytesIO(), np.array([-1, 1], object))
    members["arrays/0.npy"] = buffer.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index, _: index.update(version=3), "format 3, which is newer"),
        (lambda index, _: index["model"].update({"class": "load"}), "not one of granum's estimators"),
        (lambda index, _: index["model"]["fitted"].update(rules=3), "damaged"),
        (lambda index, _: index["model"]["fitted"]["rules"]["rules"][0].update(then=7), "damaged"),
        (lambda index, _: index["model"]["fitted"]["rules"]["table"]["columns"].pop(0), "damaged"),
        (pickled_array, "damaged"),
    ],
)
def test_a_newer_or_altered_file_is_refused_by_name(change, message):
    with pytest.raises(ModelFileError, match=f"bad.granum.*{message}"):
        load(rewrite(change))


def test_damaged_bytes_never_give_another_model():
    content, rules = FORMAT_1.read_bytes(), load(FORMAT_1).rules_
    for at in range(0, len(content), 5):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :]):
            Path("bad.granum").write_bytes(damaged)
            try:
                assert load("bad.granum").rules_ == rules
            except ModelFileError as error:
                assert "bad.granum" in str(error)


def test_a_file_that_unpacks_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(model_file, "MAX_JSON", 100)
    with pytest.raises(ModelFileError, match="unpacks to more"):
        load(FORMAT_1)


def test_a_failed_write_leaves_the_old_file():
    Path("m.granum").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing("m.granum") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    with pytest.raises(NotFittedError):
        save(FuzzyRuleClassifier(), "m.granum")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("m.granum", "old")]


@pytest.mark.parametrize(
    "name",
    "BoxSpreading SSFMM BoxClustering MFMM HyperboxBagging NeuroFuzzyRegressor BipolarNeuroFuzzy "
    "PerceptionClassifier FuzzySystem FuzzyCMeans FuzzySOM Abstaining LiverCDS".split(),
)
def test_format_1_other_models_still_open(name):
    expected = json.loads(FORMAT_1.with_name("format-1-answers.json").read_text())
    model, cases = load(FORMAT_1.with_name(f"format-1-{name}.granum")), pd.DataFrame(expected["cases"])
    if name == "LiverCDS":  # The third patient's age is missing, and could change the answer.
        expected[name][2] = [np.nan, np.nan]
    assert_allclose(getattr(model, "predict_proba", model.predict)(cases), expected[name])
