"""What the guides show that no other test runs."""

import re
import shlex
import shutil
import subprocess
import sys

import click
import pytest

from codex_compat import api
from codex_compat.cli import main
from codex_compat.profiles import placeholders
from codex_compat.profiles.gateway_keys import GATEWAY_CAPABILITIES
from codex_compat.profiles.model import Profile
from tests.adoption.cli_reference import reference
from tests.adoption.examples import ROOT, blocks
from tests.running import COMMAND

DOCS = ROOT / "docs"
PAGES = [
    f"{name}.md"
    for name in [
        "verify-your-gateway",
        "write-a-contract",
        "steps",
        "explore",
        "replay",
        "drift",
        "run-in-ci",
        "profiles",
        "docker",
        "upstream",
    ]
]

WITHOUT_LINUX = """
# psutil runs everywhere, but is installed with the native part of one system only.
import os, psutil, signal, socket, sys
for module in ("codex_cli_bin", "fcntl", "grp", "pwd", "resource", "termios"):
    sys.modules[module] = None
del os.fork, os.getuid, os.killpg, os.sched_getaffinity, signal.SIGHUP, signal.SIGKILL, socket.AF_UNIX

import codex_compat.api, codex_compat.plugin
from codex_compat.cli import main

sys.platform = "darwin"
for name in main.list_commands(None):
    assert main([name, "--help"], standalone_mode=False) == 0
main(["verify", "--out", "out"])
"""


def test_the_cli_reference_is_current():
    written = (DOCS / "cli.md").read_text(encoding="utf-8")
    assert written == reference(), "Run: python -m tests.adoption.cli_reference > docs/cli.md"


def test_the_profile_reference_names_everything():
    text = (DOCS / "profiles.md").read_text(encoding="utf-8")
    names = [f"`{name}`" for name in (*Profile.__struct_fields__, *GATEWAY_CAPABILITIES)]
    names += [f"${{{name}}}" for name in placeholders.BUILT_IN if "." not in name]
    assert [name for name in names if name not in text] == []


def test_the_contract_guide_names_the_whole_api():
    text = "".join(
        (DOCS / page).read_text(encoding="utf-8") for page in ("write-a-contract.md", "steps.md", "replay.md")
    )
    assert [name for name in api.__all__ if not re.search(rf"\b{name}\b", text)] == []


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_links_exist(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("codex-compat "):
            _, name, *arguments = shlex.split(line, comments=True)
            command = main.get_command(None, name)
            assert not command.make_parser(click.Context(command)).parse_args(arguments)[1], line
    for path, anchor in re.findall(r"\]\(([^#):]*)#?([^):]*)\)", (DOCS / page).read_text(encoding="utf-8")):
        target = DOCS / (path or page)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(":", "").replace(" ", "-") for heading in headings], (
                anchor
            )


def test_the_upstream_from_python():
    for example in blocks("upstream.md", "python"):
        subprocess.run([sys.executable, "-c", example], check=True, timeout=120)


@pytest.mark.skipif(not shutil.which("curl"), reason="The guide uses curl.")
def test_the_upstream_from_the_command_line():
    serve, requests = blocks("upstream.md", "sh")
    arguments = shlex.split(serve.replace("18000", "0"))[1:]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as upstream:
        try:
            origin = upstream.stdout.readline().split()[-1].removesuffix("/v1")
            script = requests.replace("http://127.0.0.1:18000", origin)
            output = subprocess.check_output(["sh", "-ec", script], env={"no_proxy": "*"}, text=True)
        finally:
            upstream.terminate()
    assert '"text":"Hello"' in output
    assert "1 user        ASK-1" in output


def test_import_and_help_need_no_linux(tmp_path):
    done = subprocess.run([sys.executable, "-c", WITHOUT_LINUX], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert "Running contracts needs Linux" in done.stderr + done.stdout
