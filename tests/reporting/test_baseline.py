import pytest
from msgspec.structs import replace

from codex_compat.errors import HarnessError
from codex_compat.reporting.baseline import Baseline, KnownFailure, load_baseline, without_baseline
from tests.reporting.samples import BUILD, NEXT_BUILD, case, command, run_of, saved

LABEL = "CL02.a [codex, http]"
KNOWN = Baseline(subject="gw", version="1.0", known=(KnownFailure(LABEL, "drops", "It cannot restore."),))


@pytest.mark.parametrize(
    ("result", "verdict", "wording"),
    [
        (case("CL02.a", "fail", "drops"), "known-failure", "drops"),
        (case("CL02.a", "fail", "drops", "leaks"), "fail", "Not in the baseline: leaks"),
        (case("CL02.a", "fail", "leaks"), "fail", "Stale baseline entry"),
        (case("CL02.a", "fail", message="names no way"), "fail", "Not in the baseline: names no way"),
        (case("CL02.a", "fail", "drops", transport="websocket"), "fail", "drops"),
        (case("CL02.a"), "fail", "no longer fails"),
        (case("CL02.a", "unsupported"), "fail", "now unsupported"),
        (case("CL02.a", "not-run"), "not-run", ""),
        (case("CL02.a", "error", message="drops"), "error", "drops"),
    ],
)
def test_an_entry_accepts_one_case_failing_in_one_way(result, verdict, wording):
    judged = KNOWN.judge(result, complete=True)

    assert judged.verdict == verdict
    assert wording in judged.message
    earned = without_baseline(judged)
    assert (earned.verdict, earned.message) == (result.verdict, result.message)


def test_an_invariant_is_stale_only_in_a_complete_run():
    held = case("CL02.a", invariant=True)

    assert KNOWN.judge(held, complete=False).verdict == "pass"
    assert KNOWN.judge(held, complete=True).verdict == "fail"


def test_an_entry_for_no_case_fails():
    assert KNOWN.orphans([case("CL02.a", "not-run")]) == []
    assert [(it.label, it.verdict) for it in KNOWN.orphans([case("CL02.b")])] == [(LABEL, "fail")]


@pytest.mark.parametrize(
    "other", [{"name": "other"}, {"variant": "tls"}, {"version": "1.1"}, {"version": None}]
)
def test_a_baseline_is_for_one_subject_and_version(other):
    KNOWN.check_subject(BUILD)
    with pytest.raises(HarnessError, match=r"is for gw 1\.0"):
        KNOWN.check_subject(replace(BUILD, **other))


def test_a_written_baseline_is_refused_until_it_has_reasons(tmp_path):
    failure = case("CL02.a", "fail", 'quotes " \\ \x1b 中文\nand lines')
    run, file = saved(tmp_path / "run", run_of(failure)), tmp_path / "known.toml"

    assert command("baseline", run, "--out", file).exit_code == 1
    for placeholder in ('""', '"TODO"'):
        file.write_text(file.read_text().replace('reason = ""', f"reason = {placeholder}"))
        with pytest.raises(HarnessError, match="needs a `reason`"):
            load_baseline(file)

    assert command("baseline", run, "--out", file, "--reason", "It cannot restore.").exit_code == 0
    assert load_baseline(file).judge(failure, complete=True).verdict == "known-failure"


def test_renewing_keeps_reasons_comments_and_cases_that_did_not_run(tmp_path):
    file = tmp_path / "known.toml"
    first = run_of(*(case(f"CL02.{name}", "fail", "drops") for name in ("fixed", "gone", "same", "skipped")))
    command("baseline", saved(tmp_path / "first", first), "--out", file, "--reason", "old")
    file.write_text("# mine\n" + file.read_text().replace('"old"', '"old" # see the tracker'))
    second = run_of(
        load_baseline(file).judge(case("CL02.fixed"), complete=True),
        case("CL02.same", "fail", "drops", "leaks"),
        case("CL02.skipped", "not-run"),
        subject=NEXT_BUILD,
    )

    command("baseline", saved(tmp_path / "second", second), "--out", file, "--reason", "new")

    renewed = load_baseline(file)
    assert renewed.version == "1.1"
    assert renewed.reasons == {
        "CL02.same [codex, http]": {"drops": "old", "leaks": "new"},
        "CL02.skipped [codex, http]": {"drops": "old"},
    }
    assert file.read_text().startswith("# mine\n") and file.read_text().count("# see the tracker") == 2


@pytest.mark.parametrize(
    ("text", "ending"),
    [("[tool]\nmine = 1\n", {}), ('format = 1\nsubject = "other"\n', {}), ("", {"interrupted": True})],
)
def test_a_file_is_not_replaced_from_the_wrong_run(tmp_path, text, ending):
    (file := tmp_path / "known.toml").write_text(text)
    run = saved(tmp_path / "run", run_of(case("CL02.a", "fail", "drops"), **ending))

    assert command("baseline", run, "--out", file).exit_code == 2
    assert file.read_text() == text
