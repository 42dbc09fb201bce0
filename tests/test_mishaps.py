"""Input past the limits, an interrupt, a kill, a full disk, and nowhere to cache."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import granum
from granum.tables import limits
from tests.cli.test_commands import run
from tests.helpers import patients

resource = pytest.importorskip("resource")
SAVED = sorted(Path(__file__).parent.glob("storage/*.granum"))


def start(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", "granum", *arguments], stderr=subprocess.PIPE, text=True, **options)


@pytest.fixture
def model():
    X, y = patients(100)
    X.assign(status=y).to_csv("t.csv", index=False)
    granum.save(granum.FuzzyRuleClassifier(4).fit(X, y), "m.granum")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "a,y\n" + "1," * 100_001, "100,002 columns"),
        (lambda: "a,y\n1,2\n" + "1" * 200_000 + ",1", "a cell of 200,000 characters"),
        (lambda: "a,y\n" + "".join(f"{at % 7},c{at % 1500}\n" for at in range(6000)), "too many for classes"),
    ],
)
def test_text_past_a_limit(content, message):
    Path("t.csv").write_text(content())
    assert message in run("fit", "t.csv", "-t", "y", status=1).stderr


def test_a_file_that_unpacks_too_far(monkeypatch):
    monkeypatch.setattr(limits, "MAX_GZIP_BYTES", 1000)
    Path("t.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 1000))
    assert "unpacks to more" in run("fit", "t.csv.gz", "-t", "y", status=1).stderr


def test_a_stray_cell_in_a_workbooks_far_corner():
    with xlsxwriter.Workbook("t.xlsx") as book:
        (sheet := book.add_worksheet()).write_row(0, 0, ["a", "y"])
        sheet.write(1_048_575, 16_383, "x")
    assert "column XFD and row 1,048,576" in start("fit", "t.xlsx", "-t", "y").communicate(timeout=60)[1]


@pytest.mark.parametrize(
    "command",
    [
        "fit t.csv -t status --report t.csv",
        "fit t.csv -t status -o x --report x",
        "predict m.granum t.csv -o m.granum",
        "refit m.granum t.csv -o link.csv",
        "export m.granum --to sql -o m.granum",
        "map t.csv -o t.csv",
        "map t.csv --save t.csv",
        "cluster t.csv -o link.csv",
        "liver t.csv -o t.csv",
        "liver t.csv -t status --report link.csv",
        "compare t.csv -t status --picture t.csv",
    ],
)
def test_an_output_never_replaces_an_input(model, command):
    Path("link.csv").symlink_to("t.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "--" in run(*command.split(), status=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_full_disk_leaves_the_old_file(model):
    def shrink_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    Path("p.csv").write_text("old")
    told = start("predict", "m.granum", "t.csv", "-o", "p.csv", preexec_fn=shrink_disk).communicate(timeout=60)[1]
    assert told.startswith("Error: p.csv")
    assert (Path("p.csv").read_text(), sorted(path.name for path in Path().iterdir())) == (
        "old",
        ["m.granum", "p.csv", "t.csv"],
    )


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_kill_or_an_interrupt_during_a_write_leaves_the_old_file(model, blow):
    header, *rows = Path("t.csv").read_text().splitlines(keepends=True)
    Path("long.csv").write_text(header + "".join(rows) * 20_000)
    Path("p.csv").write_text("old")
    process = start(
        "predict",
        "m.granum",
        "long.csv",
        "-o",
        "p.csv",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not any(Path().glob(".p.csv.*")):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(blow)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert (Path("p.csv").read_text(), any(Path().glob(".p.csv.*"))) == ("old", blow == signal.SIGKILL)


def test_nowhere_to_cache():
    # Numba's own switch leaves it one place to try, and that is under a file.
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator",
        "XDG_CACHE_HOME": "/dev/null/x",
        "HOME": "/dev/null",
    }
    code = "import granum; from granum.maps.kernels import add_up; granum.FuzzyCMeans(2).fit([[0], [1], [9]])"
    code += "; print(add_up.stats.cache_path)"
    assert subprocess.check_output([sys.executable, "-c", code], env=os.environ | nowhere, text=True) == "None\n"


def places(data, path=()):
    parts = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else []
    return [path, *(place for key, part in parts for place in places(part, (*path, key)))]


@settings(derandomize=True, max_examples=400, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(SAVED),
    st.integers(0, 10**6),
    st.sampled_from([None, -1, 0, 10**9, 0.5, "x", [], {}, {"type": "array", "file": "arrays/0.npy"}]),
)
@pytest.mark.filterwarnings("ignore")
def test_an_altered_model_file_works_or_gives_a_message(path, at, value):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    part = index = json.loads(members["model.json"])
    *way, last = (found := places(index)[1:])[at * 7919 % len(found)]
    for key in way:
        part = part[key]
    part[last] = value
    with ZipFile("bad.granum", "w", ZIP_DEFLATED) as archive:
        for name, content in (members | {"model.json": json.dumps(index)}).items():
            archive.writestr(name, content)
    try:
        model = granum.load("bad.granum")
    except granum.ModelFileError as error:
        assert "bad.granum" in str(error)
        return
    cases = pd.DataFrame(json.loads(path.with_name("format-1-answers.json").read_text())["cases"])
    try:
        assert len(model.predict(cases)) == len(cases)
    except granum.TableError as error:  # A column's name or type was changed.
        assert np.size(error.args)
