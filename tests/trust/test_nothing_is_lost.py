"""A run deletes only what it can prove that a run wrote, and only once it knows that it can start."""

import os
import shlex
from pathlib import Path

import pytest

from codex_compat.errors import HarnessError
from codex_compat.reporting.run_folder import prepare, save_evidence
from codex_compat.runner.discovery import discover
from codex_compat.verify.output import claim_default
from codex_compat.verify.selection import check_words, matcher, names_one_case
from tests.reporting.samples import case, command, run_of, saved
from tests.running import compat, verify

FAILED = run_of(case("A.a", "fail", "drops", evidence="evidence/a"))


def contents(folder):
    return {str(it.relative_to(folder)): it.read_text() for it in folder.rglob("[!.]*") if it.is_file()}


def test_files_that_the_user_adds_after_a_kill_or_edits_stay(tmp_path):
    prepare(tmp_path)
    save_evidence(tmp_path, "evidence/a", {"subject.log": b"ours", "codex.log": b"ours"})
    mine = {"evidence/a/subject.log": "ours, with my remark", "evidence/picker.png": "mine"}
    for name, text in mine.items():
        (tmp_path / name).write_text(text)

    prepare(tmp_path)
    place = save_evidence(tmp_path, "evidence/a", {"subject.log": b"new"})

    assert contents(tmp_path) == mine | {f"{place}/subject.log": "new"}


def test_a_user_may_add_evidence_to_a_run_that_had_none(tmp_path):
    (saved(tmp_path, run_of(case("A.a"))) / "evidence").mkdir(exist_ok=True)
    (tmp_path / "evidence/picker.png").write_text("mine")

    prepare(tmp_path)

    assert contents(tmp_path) == {"evidence/picker.png": "mine"}


def test_an_edited_report_is_set_aside(tmp_path):
    page = saved(tmp_path, FAILED) / "report.md"
    page.write_text(text := page.read_text() + "My remark.")

    prepare(tmp_path)

    assert contents(tmp_path) == {"report.edited-1.md": text}


@pytest.mark.parametrize(("heading", "left"), [("only", []), ("all but", ["client.json"])])
def test_a_folder_of_the_first_release_loses_only_what_it_lists_unedited(tmp_path, heading, left):
    names = ["client.json", "mine.png", "subject.log"]
    (tmp_path / "evidence").mkdir()
    for name, written in zip([*names, ".codex-compat"], (1, 1, 3, 2), strict=True):
        (tmp_path / "evidence" / name).write_text("\n".join([heading, *names]))
        os.utime(tmp_path / "evidence" / name, (written, written))

    prepare(tmp_path)

    assert sorted(contents(tmp_path / "evidence")) == [*left, "mine.png", "subject.log"]


def test_nothing_is_deleted_through_a_link(tmp_path):
    run = saved(tmp_path / "run", FAILED)
    (run / "evidence/a").rename(tmp_path / "kept")
    (run / "evidence/a").symlink_to(tmp_path / "kept")

    prepare(run)

    assert (tmp_path / "kept/subject.log").exists()


@pytest.mark.parametrize(
    ("earlier", "selection", "folder"),
    [
        (None, None, "gw"),
        (None, "WIRE", "gw-partial"),
        (None, "WIRE.turn:codex:http", "gw-rerun"),
        ("WIRE", "HOST.a:codex", "gw-rerun"),
        ("WIRE", "TR05", "gw"),
    ],
)
def test_a_narrower_run_takes_another_default_folder(tmp_path, monkeypatch, earlier, selection, folder):
    monkeypatch.chdir(tmp_path)
    saved(Path("reports/runs/gw"), run_of(case("A.a"), selection=earlier))

    assert claim_default("gw", selection, partial=bool(selection)).name == folder


@pytest.mark.parametrize(
    "arguments",
    [
        ["-k", "two words"],
        ["-k", "WIRE.turn or no-such-contract"],
        ["-k", "WIRE and TR05"],
        ["-k", "HOST."],
        ["--shard", "3/2"],
        ["--baseline", "missing.toml"],
        ["--baseline", Path(__file__).parents[2] / "baselines/litellm.toml"],
        ["--target", "missing.toml"],
        ["--codex", "./missing"],
        ["--require", ""],
        ["--require", "WIRE", "--require", ","],
    ],
    ids=str,
)
def test_a_bad_argument_is_refused_before_anything_is_cleared(tmp_path, arguments):
    before = contents(saved(tmp_path / "out", FAILED))

    run = verify(tmp_path, *arguments)

    assert (run.status, contents(run.out)) == (2, before), run.output


def test_matrix_and_live_refuse_before_they_clear(tmp_path):
    run = saved(tmp_path / "1-reference-codex-bundled", FAILED)
    before = contents(run)
    keys = ["--official-key-env", "PATH", "--relay-key-env", "PATH", "--relay-url", "http://127.0.0.1:1/v1"]

    matrix = compat(tmp_path, "matrix", "-k", "no-such-contract", "--out", ".")
    live = compat(tmp_path, "live", *keys, "--codex", "./missing", "--out", run)

    assert "matches no case" in matrix.output and "missing" in live.output and "Consent" not in live.output
    assert contents(run) == before


@pytest.mark.parametrize("parts", [["typo"], ["old", "new"]])
def test_merge_refuses_before_it_clears(tmp_path, parts):
    before = contents(saved(tmp_path / "out", FAILED))
    for name, version in (("old", "0.1.0"), ("new", "0.2.0")):
        saved(tmp_path / name, run_of(case("A.a"), codex_version=version))

    done = command("merge", *(tmp_path / part for part in parts), "--out", tmp_path / "out")

    assert (done.exit_code, contents(tmp_path / "out")) == (2, before)


def test_each_rerun_line_selects_exactly_its_case():
    keys = [case.key for case in discover().cases.values()]
    keys += ["MYWIRE.turn:codex:http", "OWN.a:scripted", "OWN.a:scripted:http", "OWN.a-b:scripted"]

    for key in keys:
        assert names_one_case(key) and list(filter(matcher(key, keys), keys)) == [key]


def test_a_rerun_line_plays_its_case_and_leaves_the_run_that_printed_it(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/test_own.py").write_text("""
from codex_compat.api import contract

@contract("OWN.fails")
async def test_fails(gateway):
    "It does not hold."
    assert not gateway
""")
    arguments, folder = ["verify", "-k", "OWN."], None
    for name, failures in [("reference", 2), ("reference-rerun", 1), ("reference-rerun-again", 1)]:
        before = folder and contents(folder)

        run = compat(tmp_path, *arguments)

        assert before == (folder and contents(folder))
        run.out = folder = tmp_path / "reports/runs" / name
        assert len(run.having("fail")) == failures
        arguments = shlex.split(run.having("fail")[0]["rerun"])[1:]


def test_a_word_that_matches_nothing_is_reported():
    assert check_words("wire and not Slow", ["WIRE.turn:codex"]) == ["Slow"]
    with pytest.raises(HarnessError, match="'Typo' matches no case"):
        check_words("wire or not (not Typo)", ["WIRE.turn:codex"])


@pytest.mark.parametrize("reader", ["record", "merge", "matrix", "baseline", "diff"])
@pytest.mark.parametrize(
    ("report", "cause"),
    [
        (run_of(case("A.a"), snapshots_updated=True), "--snapshot-update"),
        (run_of(case("A.a", "pass", "drops")), "contradicts itself"),
        (run_of(case("A.a", observed="fail")), "contradicts itself"),
        (run_of(case("A.a", message="Not selected.")), "contradicts itself"),
        (run_of(case("A.a", "known-failure", "drops")), "contradicts itself"),
        (run_of(case("A.a"), case("A.b", "not-run", message="The run ended first.")), "contradicts itself"),
    ],
)
def test_no_reader_takes_what_is_no_evidence(tmp_path, reader, report, cause):
    run = saved(tmp_path / "run", report)

    done = command(reader, run, *([run] if reader == "diff" else ["--out", tmp_path / "out"]))

    assert done.exit_code == 2 and cause in done.output


def test_a_run_that_rewrites_snapshots_verifies_nothing(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/test_own.py").write_text('''
from codex_compat.api import contract

@contract("OWN.remembers", transports=["http"])
async def test_remembers(scripted, gateway, official, snapshot):
    """The question arrives."""
    await (await scripted.start_thread(via=gateway)).turn("ASK-1")
    assert official.last_context == snapshot
''')

    run = verify(tmp_path, "-k", "OWN.remembers", "--snapshot-update", "--require", "OWN")

    assert (run.status, run.report["snapshots_updated"]) == (1, True), run.output
    assert verify(tmp_path, "-k", "OWN.remembers", "--require", "OWN").status == 0


def test_an_early_interrupt_exits_2(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("codex_compat.profiles.loading.load_target", interrupt)

    assert command("verify").exit_code == 2
