import re
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import granum
from tests.cli.test_commands import run
from tests.export.runners import hard_cases
from tests.helpers import awkward_patients, patients
from tests.report.browser import chromium, show, type_cases
from tests.test_column_kinds import visits


@pytest.fixture(scope="module")
def browser():
    with chromium() as own:
        yield own


def report(X, y, *options):
    X.assign(target=y).to_csv("t.csv", index=False)
    run("fit", "t.csv", "-t", "target", "-o", "m.granum", "--report", "r.html", *options)
    return granum.load("m.granum"), re.sub(r"base64,[^\"]*", "", Path("r.html").read_text())


def test_awkward_text_stays_text_and_the_form_is_the_model(browser):
    X, y = awkward_patients()
    model, page = report(X, y)
    for width in (390, 1200):
        show(browser, "r.html", width)
        picture = Image.open(BytesIO(browser.get_screenshot_as_png()))
        assert picture.width == width >= browser.execute_script("return document.documentElement.scrollWidth")
    assert (browser.title, browser.get_log("browser")) == ("A model of target", [])
    assert len(browser.find_elements("tag name", "script")) == 2
    assert "<script>alert('ill')</script>" in browser.find_element("id", "confusion").text
    assert not re.search(r"https?:|<link", page)
    cases = hard_cases(model.rules_, X[:100])
    choices, probabilities = type_cases(browser, model.rules_, cases)
    assert_allclose(probabilities, model.predict_proba(cases), atol=1e-12)
    assert model.classes_[choices].tolist() == model.predict(cases).tolist()


def test_typing_a_case(browser):
    X, y = patients()
    model, _ = report(X[["bmi"]], y)
    show(browser, "r.html")
    field, answer = browser.find_element("tag name", "input"), browser.find_element("id", "answer")
    field.send_keys("31,5")
    assert answer.text == f"ill ({model.predict_proba([[31.5]])[0, 0]:.1%})"
    field.send_keys("e3")
    assert browser.find_element("id", "remark").text == "Far outside the training data: bmi."
    field.send_keys("x")
    assert "plain number" in answer.text


@pytest.mark.parametrize("options", [["--max-error", "0.08", "--sensitivity", "0.9"], ["--coverage", "0.95"]])
def test_the_form_abstains_as_the_model_does(browser, options):
    X, y = patients(gaps=0.05)
    model, _ = report(X, y, *options)
    show(browser, "r.html")
    assert (
        np.array([*model.classes_, None])[type_cases(browser, model.rules_, X)[0]].tolist() == model.decide(X).tolist()
    )
    assert None in model.decide(X)


def test_a_number_from_dates(browser):
    X, _ = patients()
    X["seen"] = (np.datetime64("2024-01-01") + np.arange(400)).astype(str)
    model, page = report(X, X.age + np.arange(400) / 10 + 0.123)
    show(browser, "r.html")
    assert "seen" in model.rules_.columns
    assert_allclose(type_cases(browser, model.rules_, X[:50])[1][:, 0], model.predict(X[:50]))
    assert ".123" not in page


def test_the_form_takes_levels_times_limits_and_sentinels(browser):
    X, y = visits(300)
    X["pain"] = X.pain.cat.rename_categories(["none", "slight", "mild", "moderate", "severe"])
    model, _ = report(X, y)
    show(browser, "r.html")
    assert [model.rules_.encoder[name].kind for name in ("pain", "arrival")] == ["ordered", "time"]
    cases = X[:30].astype(object)
    cases.loc[1:3, "lab"], cases.loc[4, "pain"] = ["<-1", ">= 1.5", "-999"], None
    assert_allclose(type_cases(browser, model.rules_, cases)[1][:, 0], model.predict(cases))


def test_the_page_has_the_words_of_the_print():
    model, page = report(*patients(200))
    printed, page = (" ".join(text.split()) for text in (str(model.rules_), page))
    for words in "as it is in .*? rows", r"Start: ill \S+", "Total points", "A rule adds all its points":
        assert re.search(words, printed)[0] in page
    assert re.search(r"\d+% ill \(overall \d+%\)", page) and "Degrees for missing values: " in page


@pytest.mark.parametrize("name", ["rules", "online-gfmm"])
def test_nothing_of_a_few_rows_is_on_the_page(name):
    X, y = patients()
    X.loc[:2, ["smoker", "pet", "bmi"]], y[:3] = ["zebra", "yak", 9137], "odd"
    X["name"] = [f"Patient {at}" for at in range(400)]
    model, page = report(X, y, "--model", name)
    assert not re.search("zebra|yak|9137|Patient", page)
    assert min(int(count) for count in re.findall(r"(\d+) rows?, [\d.]+% ", page)) >= 5
    assert "&#39;name&#39; is left out" in page
    assert re.search(r"came back in \d of 5 folds", page)
    assert model.rules_.covering_under(5) and 'id="case"' not in page  # The form would hold the rule of the odd class.
