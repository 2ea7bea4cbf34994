import json
import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from codex_compat.cache import run_uv
from codex_compat.errors import HarnessError
from codex_compat.scaffold.origin import (
    only_on_this_machine,
    reachable_requirement,
    requirement_for,
    source_in,
)
from tests.adoption.examples import blocks
from tests.running import compat, verify

PROJECT = Path("/project")
GIT = {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "noxfile.py").write_text("# theirs")
    (tmp_path / "codex-compat.toml").write_text("# theirs")

    first = compat(tmp_path, "init")
    written = contents(tmp_path)
    second = compat(tmp_path, "init", "--from", "git+https://example.invalid/other")

    assert (first.status, second.status) == (0, 0)
    assert written[tmp_path / "noxfile.py"] == written[tmp_path / "codex-compat.toml"] == b"# theirs"
    assert b"nox -f noxfile_compat.py -s verify" in written[tmp_path / ".github/workflows/codex-compat.yml"]
    assert "wrote" not in second.output
    assert contents(tmp_path) == written


def test_the_guides_first_ci_example_passes_on_the_generated_files(tmp_path):
    assert compat(tmp_path, "init").status == 0
    # This environment stands for the one that nox would make, which takes a download.
    _, *arguments = shlex.split(blocks("run-in-ci.md", "sh")[0])
    nox = [sys.executable, "-m", "nox", "--no-venv", "--no-install", *arguments]
    programs = {**os.environ, "PATH": str(Path(sys.executable).parent)}

    done = subprocess.run(
        [*nox, "-k", "WIRE.turn:scripted:http"],
        cwd=tmp_path,
        env=programs,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads((tmp_path / "reports/runs/example-gateway/report.json").read_text())
    assert "pass" in {result["verdict"] for result in report["results"]}


@pytest.mark.parametrize(
    ("record", "requirement", "local"),
    [
        ({"url": "file:///project/vendor/c.whl"}, "./vendor/c.whl", False),
        ({"url": "file:///my%20files/%E4%B8%8B%E8%BD%BD/c.whl"}, "/my files/下载/c.whl", True),
        ({"url": "file:///src/c", "vcs_info": GIT}, "codex-compat @ git+file:///src/c@abc123", True),
        (
            {"url": "https://me:token@a.invalid/c", "vcs_info": GIT},
            "codex-compat @ git+https://a.invalid/c@abc123",
            False,
        ),
        (
            {"url": "ssh://git@a.invalid/c", "vcs_info": GIT},
            "codex-compat @ git+ssh://git@a.invalid/c@abc123",
            False,
        ),
    ],
)
def test_the_noxfile_installs_from_where_this_copy_came(record, requirement, local):
    assert requirement_for(source_in(json.dumps(record)), PROJECT) == requirement
    assert only_on_this_machine(requirement) == local


def test_the_bare_name_is_never_installed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HarnessError, match="neither a file nor a URL"):
        requirement_for("codex-compat", tmp_path)


def test_a_checkout_of_the_project_holds_all_that_the_noxfile_installs(tmp_path):
    project, checkout, installed = (tmp_path / name for name in ("project", "checkout", "installed"))
    project.mkdir()
    (project / ".gitignore").write_text("*.whl\nvendor/\n")
    assert compat(project, "init").status == 0
    for step in (["init", "-q"], ["add", "."], ["checkout-index", "-a", f"--prefix={checkout}/"]):
        subprocess.run(["git", *step], cwd=project, check=True)

    requirement = runpy.run_path(checkout / "noxfile.py")["CODEX_COMPAT"]
    install = ["pip", "install", "--offline", "--no-deps", "--python", sys.executable, "--target", installed]
    run_uv([*install, requirement], checkout)

    own = {"PYTHONPATH": str(installed)}
    assert str(installed) in subprocess.check_output(
        [sys.executable, "-c", "import codex_compat; print(codex_compat.__file__)"], env=own, text=True
    )
    assert (
        verify(checkout, "--target", "codex-compat.toml", "-k", "WIRE.turn:scripted:http", env=own).status
        == 0
    )
    assert (installed / "bin/codex-compat").exists()


def test_a_wheel_from_elsewhere_is_put_into_the_project(tmp_path):
    (wheel := tmp_path / "c-1-py3-none-any.whl").write_bytes(b"theirs")

    requirement, carried = reachable_requirement(str(wheel), tmp_path / "project")

    assert carried[Path(requirement)] == b"theirs"
