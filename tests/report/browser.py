"""A report in headless Chromium."""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver

QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
TYPE_CASES = """
const form = document.getElementById("case"), answer = document.getElementById("answer");
return arguments[0].map((cells) => {
  [...form.elements].forEach((field, at) => {
    const options = field.options && [...field.options];
    field.value = options ? options.find((own) => own.text === cells[at])?.value ?? (cells[at] && "-1") : cells[at];
  });
  form.dispatchEvent(new Event("input"));
  return [Number(answer.dataset.choice), answer.dataset.numbers];
});
"""


@contextmanager
def chromium():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver")
    options = webdriver.ChromeOptions()
    for flag in ["headless", *QUIET.split(), *["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def show(browser, path, width=1200):
    metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(Path(path).resolve().as_uri())


def type_cases(browser, rules, X):
    """The position of each row's answer, and its probabilities or its number."""
    inputs = browser.execute_script("return JSON.parse(document.getElementById('model').textContent).inputs")
    X = X.rename(columns=lambda name: " ".join(name.split()))

    def text(cell, own):
        word = "" if pd.isna(cell) else " ".join(str(cell).split())
        rare = word in rules.encoder[own["name"]].categories and word not in own["categories"]
        return own["categories"][-1] if rare else word

    answers = browser.execute_script(
        TYPE_CASES, [[text(row[own["name"]], own) for own in inputs] for row in X.to_dict("records")]
    )
    return np.array([choice for choice, _ in answers]), np.array([json.loads(numbers) for _, numbers in answers])
