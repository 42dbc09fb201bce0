import os
import sys

import pytest

os.environ["MPLBACKEND"] = "agg"
os.environ["GRANUM_TRACEBACK"] = "1"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    """Tests and docstring examples write files by bare names."""
    monkeypatch.chdir(tmp_path)
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
