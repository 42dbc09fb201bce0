"""The manual's examples run, its links lead somewhere, and every public name has an example."""

import inspect
import re
import shlex
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import LocalCluster

import granum
from tests.cli.test_commands import run
from tests.helpers import patients
from tests.liver.test_cds import laboratory

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SCHEDULER = "tcp://10.0.0.1:8786"


def write_the_readers_tables():
    (X, y), (values, diagnoses) = patients(300, gaps=0.02), laboratory(300)
    table = X.assign(status=y)
    for name, frame in {
        "patients": table,
        "march": table,
        "few": table.assign(status=y.mask(y.index > 30)),
        "new": X,
        "labs": values.assign(biopsy=diagnoses),
    }.items():
        frame.to_csv(f"{name}.csv", index=False)
    for name, frame in {"visits": table, "new": X}.items():
        Path(name).mkdir()
        frame.to_parquet(f"{name}/part.0.parquet")


@pytest.mark.parametrize(
    "page", [path for path in PAGES if re.search("```(python|sh)", path.read_text())], ids=lambda path: path.name
)
def test_examples_run(page):
    write_the_readers_tables()
    text, names = page.read_text(), {"__name__": "example"}
    with ExitStack() as stack:
        if SCHEDULER in text:
            cluster = stack.enter_context(LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None))
            text = text.replace(SCHEDULER, cluster.scheduler_address)
            stack.callback(lambda: names["client"].close())
        for language, code in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
            assert language in ("python", "sh", "text", "json")
            if language == "python":
                exec(code, names)
            for line in re.findall(r"(?m)^granum (.*)", code) if language == "sh" else []:
                command, _, target = line.partition(" > ")
                printed = run(*shlex.split(command, comments=True)).stdout
                if target:
                    Path(target).write_text(printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
        ]


def public_names():
    for name in granum.__all__:
        found = getattr(granum, name)
        members = [getattr(found, member) for member in found.__all__] if inspect.ismodule(found) else [found]
        yield from (member for member in members if getattr(member, "__module__", "").startswith("granum"))


@pytest.mark.parametrize("public", list(public_names()), ids=lambda public: public.__name__)
def test_a_public_name_has_an_example(public):
    assert re.search(r"Examples\n-+\n>>> ", inspect.cleandoc(public.__doc__))
