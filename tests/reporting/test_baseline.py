import pytest
from msgspec.structs import replace

from codex_compat.errors import HarnessError
from codex_compat.reporting.accepting import without_baseline
from codex_compat.reporting.baseline import Baseline, KnownFailure, load_baseline, read_baseline
from codex_compat.reporting.baseline_writing import renewed
from codex_compat.reporting.problems import explained
from tests.reporting.samples import BUILD, NEXT_BUILD, case, command, failed, fault, run_of, saved

LOST = fault("lost stream_options", severity="minor")
LOWERED = fault("changed reasoning.effort", sent="high", arrived="medium")
HANG = fault("hang after the provider's stream broke", message="The turn did not end in time.")
HEADERS = [f"lost headers.x-{number}" for number in range(20)]


def baseline_of(*results):
    return renewed(None, explained(run_of(*results)), "Known.")


def written(tmp_path, name, *results, reason="Known.", **fields):
    run = saved(tmp_path / name, run_of(*results, **fields))
    return command("baseline", run, "--out", tmp_path / "known.toml", "--reason", reason)


@pytest.mark.parametrize(
    ("result", "verdict", "wording"),
    [
        (failed("WIRE.a", LOST, LOWERED, HANG), "known-failure", ""),
        (failed("WIRE.a", replace(LOST, message="Reworded."), LOWERED, HANG), "known-failure", ""),
        (failed("WIRE.a", LOST, replace(LOWERED, severity="minor"), HANG), "known-failure", ""),
        (failed("WIRE.a", LOST, LOWERED, HANG, "changed status"), "fail", "Not in the baseline: status"),
        (failed("WIRE.a", replace(LOST, severity="major"), LOWERED, HANG), "fail", "Not in the baseline"),
        (failed("WIRE.a", LOST, replace(LOWERED, arrived="none"), HANG), "fail", "Not in the baseline"),
        (failed("WIRE.a", LOST, LOWERED, replace(HANG, place="at once")), "fail", "Not in the baseline"),
        (failed("WIRE.a", LOST, LOWERED), "fail", "Stale baseline entry"),
        (failed("WIRE.a", LOST, transport="websocket"), "fail", ""),
        (failed("WIRE.b", HANG), "fail", ""),
        (case("WIRE.a"), "fail", "no longer fails"),
        (case("WIRE.a", "unsupported"), "fail", "now unsupported"),
        (case("WIRE.a", "not-run"), "not-run", ""),
        (case("WIRE.a", "error", message="The turn did not end in time."), "error", ""),
    ],
)
def test_an_entry_accepts_nothing_new_or_worse(result, verdict, wording):
    judged = baseline_of(failed("WIRE.a", LOST, LOWERED, HANG)).judge(result, complete=True)

    assert judged.verdict == verdict
    assert wording in judged.message
    earned = without_baseline(judged)
    assert (earned.verdict, earned.message, earned.failures) == (
        result.verdict,
        result.message,
        result.failures,
    )


@pytest.mark.parametrize("values", [("1798761600", "1798761601"), ("msg_4f2a9c", "msg_77b1e0"), ("59", "58")])
def test_a_value_that_differs_from_run_to_run_is_no_new_failure(values):
    first, second = (failed("WIRE.a", fault("changed id", sent="ours", arrived=value)) for value in values)

    assert baseline_of(first).judge(second, complete=True).verdict == "known-failure"


def test_an_invariant_is_stale_only_once_a_complete_run_shows_none_of_its_problem():
    known = baseline_of(failed("WIRE.a", *HEADERS, invariant=True))

    assert known.judge(case("WIRE.a", invariant=True), complete=False).verdict == "pass"
    assert known.judge(case("WIRE.a", invariant=True), complete=True).verdict == "fail"
    assert known.judge(failed("WIRE.a", HEADERS[0], invariant=True), complete=True).verdict == "known-failure"


def test_an_entry_for_no_case_fails():
    known = baseline_of(failed("WIRE.a", LOST))

    assert known.orphans([case("WIRE.a", "not-run")]) == []
    assert [(it.label, it.verdict) for it in known.orphans([case("WIRE.b")])] == [
        ("WIRE.a [codex, http]", "fail")
    ]


def test_a_baseline_outlives_a_version_but_is_for_one_subject():
    known = baseline_of(failed("WIRE.a", LOST))

    known.check_subject(NEXT_BUILD)
    for other in ({"name": "other"}, {"variant": "tls"}):
        with pytest.raises(HarnessError, match="is for gw, but"):
            known.check_subject(replace(BUILD, **other))


def test_one_cause_is_one_entry_with_one_reason(tmp_path):
    results = [failed(f"WIRE.case-{number}", *HEADERS) for number in range(30)]

    written(tmp_path, "run", *results, failed("WIRE.cut", HANG))

    text, known = (tmp_path / "known.toml").read_text(), load_baseline(tmp_path / "known.toml")
    assert text.count("reason = ") == 2 and text.count("\n") < 80
    assert {known.judge(result, complete=True).verdict for result in results} == {"known-failure"}


def test_a_written_baseline_is_refused_until_it_has_reasons(tmp_path):
    failure, file = (
        failed("CL02.a", 'claim-broken quotes " \\ \x1b 中文\nand # lines'),
        tmp_path / "known.toml",
    )

    assert written(tmp_path, "run", failure, reason="").exit_code == 1
    for placeholder in ('""', '"TODO"'):
        file.write_text(file.read_text().replace('reason = ""', f"reason = {placeholder}"))
        with pytest.raises(HarnessError, match="needs a `reason`"):
            load_baseline(file)

    assert written(tmp_path, "run", failure).exit_code == 0
    assert load_baseline(file).judge(failure, complete=True).verdict == "known-failure"


def test_renewing_keeps_reasons_comments_and_cases_that_did_not_run(tmp_path):
    file = tmp_path / "known.toml"
    first = {"fixed": "wrong-provider", "gone": "extra-generation", "same": HEADERS[0], "skipped": HANG}
    written(tmp_path, "first", *(failed(f"CL02.{name}", it) for name, it in first.items()), reason="old")
    file.write_text("# mine\n" + file.read_text().replace('"old"', '"old" # see the tracker'))
    second = (
        load_baseline(file).judge(case("CL02.fixed"), complete=True),
        failed("CL02.same", *HEADERS[:2], fault(HEADERS[2], severity="critical"), LOST),
        case("CL02.skipped", "not-run"),
    )

    for _ in range(2):
        written(tmp_path, "second", *second, reason="new", subject=NEXT_BUILD)

        known = load_baseline(file)
        assert known.version == "1.1"
        assert {case[:9]: {it.place: it.reason for it in own} for case, own in known.by_case.items()} == {
            "CL02.same": {
                "headers.x-0": "old",
                "headers.x-1": "old",
                "headers.x-2": "new",
                "stream_options": "new",
            },
            "CL02.skip": {HANG.place: "old"},
        }
        assert file.read_text().startswith("# mine\n") and file.read_text().count("# see the tracker") == 2


@pytest.mark.parametrize(
    ("text", "ending"),
    [("[tool]\nmine = 1\n", {}), ('format = 1\nsubject = "other"\n', {}), ("", {"interrupted": True})],
)
def test_a_file_is_not_replaced_from_the_wrong_run(tmp_path, text, ending):
    (file := tmp_path / "known.toml").write_text(text)

    assert written(tmp_path, "run", failed("CL02.a", LOST), **ending).exit_code == 2
    assert file.read_text() == text


@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        (failed("WIRE.a", HANG, LOST), "known-failure"),
        (failed("WIRE.a", HANG, replace(LOST, message="Reworded.")), "known-failure"),
        (failed("WIRE.a", HANG, fault("renamed stream_options")), "known-failure"),
        (failed("WIRE.a", HANG, LOST, "changed status"), "fail"),
        (failed("WIRE.a", HANG), "fail"),
    ],
)
def test_an_entry_of_format_1_goes_by_its_message(result, verdict):
    ways = (HANG.message, "stream_options was lost")
    known = Baseline(
        format=1, subject="gw", known=tuple(KnownFailure(result.label, way, "Why.") for way in ways)
    )

    assert known.judge(result, complete=True).verdict == verdict


def test_renewing_turns_format_1_into_problems_and_loses_nothing(tmp_path):
    entries = [("a", "headers.x-0 was lost"), ("b", "headers.x-1 was lost"), ("skipped", "It hangs.")]
    (file := tmp_path / "known.toml").write_text(
        'format = 1\nsubject = "gw"\n'
        + "".join(
            f'[[known]]\n# about {name}\ncase = "WIRE.{name} [codex, http]"\nway = "{way}"\nreason = "Why {way[0]}."\n'
            for name, way in entries
        )
    )

    results = failed("WIRE.a", HEADERS[0]), failed("WIRE.b", HEADERS[1]), case("WIRE.skipped", "not-run")
    assert written(tmp_path, "run", *results, reason="").exit_code == 0

    known = read_baseline(file)
    assert [it.reason for it in known.problem] == ["Why h."] and [it.way for it in known.known] == [
        "It hangs."
    ]
    assert [file.read_text().count(f"# about {name}\n") for name, _ in entries] == [1, 1, 1]
