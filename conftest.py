import pytest


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    """Tests and docstring examples write files by bare names."""
    monkeypatch.chdir(tmp_path)
