"""Passes add up only where the build is known to be the same."""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from codex_compat.profiles.loading import load_target
from codex_compat.subjects.build import BuildWatch, observed_build
from codex_compat.subjects.digests import digest_of_files, files_matching
from codex_compat.subjects.subject import Subject
from codex_compat_upstream.provider import Provider
from tests.reporting.samples import BUILD, case, command, run_of, saved

UNKNOWN = replace(BUILD, fingerprint=None)
FILES = {
    "alone.py": "import http.server\n",
    "entry.py": "import impl\n",
    "shadowed.py": "import queue\n",
    "queue.py": "",
    "loads.py": "exec(open('impl.py').read())\n",
    "impl.py": "",
    "alone.mjs": "import http from 'node:http'\n",
    "entry.mjs": "import './alone.mjs'\n",
    "script": "#!/usr/bin/python3\nfrom gateway import main\n",
    "gw.toml": "",
    "dist/deep/.hidden.js": "",
    "dist/top.js": "",
    "install/lib/gateway/main.py": "",
    "install/bin/uvicorn": "",
    "bin/node": "",
    "bin/npm": "",
    "bin/uv": "",
}


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "gw [v2]"
    for name, text in FILES.items():
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)
    shutil.copy(shutil.which("true"), folder / "native")
    return folder


def subject_in(project, words, more=""):
    profile = (
        f'name = "gw"\nbase_url = "http://127.0.0.1:1/v1"\npath = ["bin"]\ncommand = {json.dumps(words)}\n'
    )
    (file := project / "profile.toml").write_text(profile + more)
    providers = {name: Provider(name, "key") for name in ("official", "relay")}
    values = {"python": sys.executable, "install": str(project / "install")}
    sandbox = SimpleNamespace(reserve_port=lambda: 1)
    return Subject(load_target(str(file)), sandbox, providers, project.parent / "scratch/subject", values)


@pytest.mark.parametrize(
    "words",
    [
        ["npm", "start"],
        ["uv", "run", "alone.py"],
        ["sh", "-c", "exec ./native"],
        ["timeout", "60", "./native"],
        ["./script"],
        ["./native", "entry.mjs"],
        ["${python}", "-m", "impl"],
        ["${python}", "entry.py"],
        ["${python}", "loads.py"],
        ["${python}", "shadowed.py"],
        ["node", "entry.mjs"],
        ["node", "--import", "hook", "alone.mjs"],
    ],
    ids=" ".join,
)
async def test_a_launcher_identifies_nothing(project, words):
    build = await observed_build(subject_in(project, words))

    assert (build.fingerprint, build.artifact_sha256) == (None, None)


@pytest.mark.parametrize(
    ("words", "more", "edited"),
    [
        (["${python}", "alone.py"], "", "alone.py"),
        (["node", "alone.mjs"], "", "alone.mjs"),
        (["./native", "--config=gw.toml"], "", "native"),
        (["./native", "--config=gw.toml"], "", "gw.toml"),
        (["npm", "start"], 'artifact = "${profile_dir}/dist/**/*.js"', "dist/deep/.hidden.js"),
        (["npm", "start"], 'artifact = "dist/**/*.js"', "dist/top.js"),
        (["uvicorn", "impl:app"], 'install.pip = ["uvicorn"]', "install/lib/gateway/main.py"),
        (["uvicorn", "impl:app"], 'install.pip = ["uvicorn"]', "impl.py"),
    ],
)
async def test_an_edit_makes_another_build_and_output_does_not(project, words, more, edited):
    subject = subject_in(project, words, more)
    first = await observed_build(subject)
    saved(project / "dist/run", run_of(case("A.b", "fail", "x", evidence="evidence/a")))
    assert first.fingerprint and await observed_build(subject) == first

    with (project / edited).open("a") as file:
        file.write(" ")

    assert (await observed_build(subject)).fingerprint not in (None, first.fingerprint)


async def test_the_profile_that_init_writes_is_identified(project):
    build = await observed_build(subject_in(project, ["${python}", "-m", "codex_compat_reference.gateway"]))

    assert build.fingerprint


@pytest.mark.parametrize("pattern", ["dist", "dist/**/*.js", "d*"])
def test_a_glob_covers_names_and_what_links_lead_to(project, pattern):
    (project / "elsewhere").mkdir()
    (project / "dist/link").symlink_to(project / "elsewhere")
    changes = [
        lambda: None,
        lambda: (project / "dist/top.js").rename(project / "dist/deep/top.js"),
        lambda: (project / "elsewhere/a.js").write_text("1"),
        lambda: (project / "elsewhere/a.js").write_text("22"),
    ]

    digests = {(change(), digest_of_files(files_matching(pattern, project)))[1] for change in changes}

    assert len(digests) == len(changes)


@pytest.mark.parametrize("more", ["", 'artifact = "."'])
async def test_code_that_changes_under_a_run_stops_it_and_a_log_does_not(project, more, monkeypatch):
    (project / "verify.log").write_text("")
    monkeypatch.setattr("tempfile.tempdir", str(project))
    (scratch := Path(tempfile.mkdtemp(prefix="codex-compat-"), "skill.py")).touch()
    watch = BuildWatch(subject_in(project, ["npm", "start"], more))
    scratch.write_text("another worker's")
    (project / "impl.py").unlink()
    (project / "verify.log").write_text("PASS")
    (project / "dist/top.js").touch()
    assert watch.change() is None

    (project / "dist/top.js").write_text("rebuilt")

    assert "dist/top.js" in str(watch.change())


@pytest.fixture
def halves(tmp_path):
    first = run_of(case("A.a"), case("A.b", "not-run"), subject=UNKNOWN, shard="1/2")
    second = run_of(case("A.a", "not-run"), case("A.b"), subject=UNKNOWN, shard="2/2", hour=1)
    return saved(tmp_path / "first", first), saved(tmp_path / "second", second)


def test_runs_of_an_unidentified_build_do_not_add_up(tmp_path, halves):
    merged = command("merge", *halves, "--out", tmp_path / "merged")
    recorded = command("record", *halves, "--out", tmp_path / "record")

    assert merged.exit_code == 2 and "Set `artifact`" in merged.output
    assert "No feature is verified" in recorded.output and "unidentified" in recorded.output
    assert UNKNOWN.artifact_sha256[:12] not in (tmp_path / "record/record.md").read_text()


@pytest.mark.parametrize(("recorded", "status"), [(0, "attested"), (1, "open")])
def test_an_unidentified_build_is_attested_for_one_run(tmp_path, halves, recorded, status):
    said = ["--outcome", "works", "--by", "A", "--desktop-version", "1", "--evidence", __file__]
    command("attest", "desktop-switch", *said, "--run", halves[0], "--out", tmp_path / "said")
    command("record", halves[recorded], tmp_path / "said", "--out", tmp_path / "record")

    items = json.loads((tmp_path / "record/record.json").read_text())["real_environment"]
    assert [item["status"] for item in items if item["id"] == "desktop-switch"] == [status]


def test_one_run_of_an_unidentified_build_makes_a_record(tmp_path):
    run = saved(tmp_path / "run", run_of(case("A.a"), subject=UNKNOWN))

    assert "providers: A." in command("record", run, "--out", tmp_path / "record").output


def test_the_published_record_is_intact():
    assert command("record", "--check", Path(__file__).parents[2] / "reports/reference").exit_code == 0
