import os
import subprocess
import sys
import zipfile

import pytest

from codex_compat.cache import installed
from codex_compat.errors import HarnessError
from codex_compat.profiles.loading import load_target
from codex_compat.subjects.install import install_subject
from tests.adoption.examples import save

# It says when it has begun, and finishes when its input closes.
SLOW_INSTALL = """
import sys
from codex_compat.cache import installed

def install(folder):
    (folder / "first-half").touch(exist_ok=False)
    print("begun", flush=True)
    sys.stdin.read()
    (folder / "second-half").touch()

print(*sorted(path.name for path in installed("thing", "a thing", install).glob("*-half")))
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_COMPAT_CACHE", str(tmp_path / "cache"))


def slow_install():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", SLOW_INSTALL], text=True, **pipes)


def test_an_interrupted_install_is_done_again():
    with slow_install() as killed:
        assert killed.stdout.readline() == "begun\n"
        killed.kill()

    output, complaints = slow_install().communicate()

    assert output == "begun\nfirst-half second-half\n"
    assert "Installing a thing" in complaints


def test_two_runs_share_one_install():
    with slow_install() as first:
        assert first.stdout.readline() == "begun\n"
        second = slow_install()
        assert "Waiting for another run" in second.stderr.readline()
        first.communicate()

    assert second.communicate()[0] == "first-half second-half\n"


def test_a_failed_install_is_not_kept():
    def fail(folder):
        (folder / "junk").touch()
        raise HarnessError("no")

    with pytest.raises(HarnessError):
        installed("thing", "a thing", fail)

    assert not (installed("thing", "a thing", lambda folder: None) / "junk").exists()


def test_a_pip_package_is_installed_with_its_program(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "hello-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("hello.py", "def main(): print('hello')")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: hello\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nhello = hello:main\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"hello-1.0.dist-info/{name}", text)
    monkeypatch.setenv("UV_OFFLINE", "1")
    profile = f"""
    name = "hello"
    version = "1.0"
    command = ["hello"]
    base_url = "http://127.0.0.1:${{port}}"
    install.pip = ["{tmp_path}{os.sep}hello-${{version}}-py3-none-any.whl"]
    """

    folder = install_subject(load_target(str(save(tmp_path, profile))))

    assert subprocess.check_output([folder / "bin" / "hello"]) == b"hello\n"
