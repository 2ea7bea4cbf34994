import pytest

from tests.adoption.examples import on_path


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A project whose path has a space and Chinese in it, with `my-gateway` on PATH."""
    (folder := tmp_path / "my 网关").mkdir()
    monkeypatch.setenv("PATH", on_path(folder))
    return folder
