import json
from xml.etree import ElementTree

import pytest

from codex_compat.errors import HarnessError
from codex_compat.reporting.problems import explained
from codex_compat.reporting.run_folder import load_run, prepare, save_evidence
from tests.reporting.samples import case, run_of, saved

RUN = run_of(case("CL02.a", "fail", "drops", evidence="evidence/a"), case("TR05.b", transport=None))


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("[!.]*") if path.is_file())


def test_report_json_has_the_fixed_keys_and_reads_back(tmp_path):
    report = json.loads((saved(tmp_path, RUN) / "report.json").read_text())

    assert report["format"] == 1
    fixed = {"contract": "TR05.b", "verdict": "pass", "client": "codex", "transport": None, "message": ""}
    assert report["results"][1].items() >= (fixed | {"seconds": 0}).items()
    assert load_run(tmp_path) == load_run(tmp_path / "report.json") == explained(RUN)


def test_an_earlier_run_is_cleared_and_the_users_files_stay(tmp_path):
    saved(tmp_path, RUN)
    mine = ["evidence/a/my-notes.txt", "notes.txt"]
    for name in mine:
        (tmp_path / name).write_text("mine")

    prepare(tmp_path)
    assert files_in(tmp_path) == mine

    save_evidence(tmp_path, "evidence/of-a-killed-run", {"subject.log": b"log"})
    prepare(tmp_path)
    assert files_in(tmp_path) == mine


@pytest.mark.parametrize(
    "name", ["report.md", "report.json", "report.html", "junit.xml", "evidence/photo.png"]
)
def test_a_users_file_in_the_way_stops_the_run(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("my notes on codex-compat")

    with pytest.raises(HarnessError, match="not from a codex-compat run"):
        prepare(tmp_path)
    assert files_in(tmp_path) == [name]


def test_only_a_pass_is_green_in_junit(tmp_path):
    verdicts = ("pass", "fail", "error", "known-failure", "unsupported", "not-run")
    saved(tmp_path, run_of(*(case(f"CL02.{verdict}", verdict) for verdict in verdicts)))

    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [[child.tag for child in it] for it in root.iter("testcase")] == [
        [],
        ["failure"],
        ["error"],
        *[["skipped"]] * 3,
    ]
    assert [root.get(total) for total in ("tests", "failures", "errors", "skipped")] == ["6", "1", "1", "3"]


def test_an_interrupted_run_is_an_error_in_junit(tmp_path):
    saved(tmp_path, run_of(case("CL02.a"), interrupted=True))

    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "1"


def test_the_job_summary_is_appended_and_stays_under_githubs_limit(tmp_path, monkeypatch):
    (summary := tmp_path / "summary").write_text("earlier step\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))

    saved(tmp_path / "run", run_of(*(case(f"CL02.c{n}", "fail", message="长" * 7000) for n in range(80))))

    assert summary.read_text().startswith("earlier step\n# Failed: gw 1.0")
    assert summary.stat().st_size < 2**20
