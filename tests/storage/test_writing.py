"""What is written where, and what is left behind."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import granum
from tests.cli.test_commands import run
from tests.helpers import patients


@pytest.mark.parametrize(
    "command",
    [
        "fit t.csv -t status -o other.csv",
        "fit t.csv -t status -o other.CSV.gz",
        "fit t.csv -t status --report other.granum",
        "fit t.csv --update m -o other.xlsx",
        "demo -o other.parquet",
        "demo liver -o other.parquet",
        "refit m t.csv -o other.txt",
        "export m --to sql -o other.py",
        "export m --to py -o other.csv",
        "predict m t.csv -o other.granum",
        "predict m t.csv --json -o other.csv",
        "label t.csv -t status --save other.csv",
        "cluster t.csv -o other.html",
        "map t.csv -o folder --save other.png",
        "liver t.csv --report other.pdf",
    ],
)
def test_an_ending_of_another_format_is_refused(command):
    X, y = patients(60)
    X.assign(status=y).to_csv("t.csv", index=False)
    granum.save(granum.FuzzyRuleClassifier(2).fit(X, y), "m")
    (other := Path(command.split()[-1])).write_text("precious")
    assert "names another format" in run(*command.split(), status=1).stderr
    assert other.read_text() == "precious" and len(list(Path().iterdir())) == 3


def test_save_goes_by_the_ending():
    rules = granum.RuleSet.parse("IF age is high (0 at 40, full at 60) THEN ill +2\nBase points: ill +0, well +1.")
    with pytest.raises(ValueError, match="names another format"):
        granum.save(rules, "table.csv")
    for name in ("model", "model.v1.2", "table.csv.granum"):
        granum.save(rules, name)
    assert len(list(Path().iterdir())) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
@pytest.mark.parametrize(
    "writing", ["replacing('old') as file: file.write(b'new')", "drafting(Path('new')) as draft: draft.mkdir()"]
)
def test_a_signal_leaves_no_draft(name, writing):
    Path("old").write_text("old")
    script = (
        "import signal; from pathlib import Path; from granum.storage.atomic import drafting, replacing\n"
        f"signal.signal(signal.{name}, signal.SIG_DFL)\nwith {writing}; signal.raise_signal(signal.{name})"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -getattr(signal, name)
    assert [path.read_text() for path in Path().iterdir()] == ["old"]
