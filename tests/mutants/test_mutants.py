"""Every case is proven able to fail. That it passes without the fault is shown by `nox -s verify`."""

import json
import re

import msgspec
import pytest

from codex_compat.results.model import Report
from codex_compat.verify.selection import matcher
from tests import running
from tests.mutants import forks
from tests.mutants.harmless import changes_nothing, empties_replayed_reasoning_summaries
from tests.mutants.model import all_mutants
from tests.mutants.profiles import write_profile

pytestmark = pytest.mark.mutant

MUTANTS = all_mutants()


def key_of(contract, client, transport):
    return ":".join(filter(None, (contract, client, transport)))


def reasons(result):
    lines = [
        f"{'premise ' * each.premise}{each.code} {each.place}: {each.message}" for each in result.failures
    ]
    return "\n".join([*lines, result.message])


def fails_in_the_premise(reason):
    return bool(re.match(r"\^\(?premise ", reason))


def assert_caught(mutant, report):
    assert not report.error
    chosen = matcher(mutant.selection)
    for contract, reason in mutant.caught_by.items():
        results = [
            each
            for each in report.results
            if each.contract == contract and chosen(key_of(contract, each.client, each.transport))
        ]
        assert results, f"The mutant selects no case of {contract}."
        for result in results:
            assert result.verdict == "fail", f"{result.label}: {result.verdict}\n{result.message}"
            assert re.search(reason, reasons(result), re.MULTILINE), (
                f"{result.label} did not fail with {reason!r}, but with:\n{reasons(result)}"
            )
            assert fails_in_the_premise(reason) or not all(each.premise for each in result.failures), (
                f"{result.label} failed before its own claim was tested:\n{reasons(result)}"
            )


@pytest.mark.parametrize(
    "name", MUTANTS, ids=lambda name: f"{MUTANTS[name].module.rpartition('.')[2]}/{name}"
)
def test_mutant_is_caught(name, tmp_path):
    mutant = MUTANTS[name]

    report = forks.verify(write_profile(tmp_path / "mutant.toml", [mutant]), mutant.selection, mutant.variant)

    (tmp_path / "report.json").write_bytes(msgspec.json.encode(report))
    assert_caught(mutant, report)


@pytest.mark.parametrize(
    "names",
    [
        ("drops_cached_token_counts", "drops_client_metadata", "ignores_sqlite_home"),
        ("host_adopts_no_predecessor", "host_saves_reasoning_as_an_answer"),
    ],
    ids=["gateway", "host"],
)
def test_the_installed_command_catches_several_at_once(names, tmp_path):
    mutants = [MUTANTS[name] for name in names]
    selection = " or ".join(f"({mutant.selection})" for mutant in mutants)

    run = running.verify(tmp_path, "--target", write_profile(tmp_path / "all.toml", mutants), "-k", selection)

    assert run.status == 1, run.output
    for mutant in mutants:
        assert_caught(mutant, msgspec.convert(run.report, Report))


def test_the_places_themselves_break_nothing(tmp_path):
    profile = write_profile(tmp_path / "harmless.toml", [changes_nothing])

    report = forks.verify(profile, "WIRE. and scripted and not silence")

    assert not report.error
    assert {each.label: reasons(each) for each in report.results if each.verdict in ("fail", "error")} == {}
    assert any(each.verdict == "pass" for each in report.results)


def test_a_difference_of_no_known_harm_is_noted(tmp_path):
    profile = write_profile(tmp_path / "noted.toml", [empties_replayed_reasoning_summaries])

    report = forks.verify(profile, "codex:http and (WIRE.codex-request-intact or WIRE.transparency)")

    ran = [each for each in report.results if each.verdict not in ("not-run", "unsupported")]
    assert [each.verdict for each in ran] == ["pass", "pass"]
    assert "input[reasoning].summary[summary_text] was lost" in str([each.notes for each in ran])


def test_every_case_has_a_mutant(tmp_path):
    cases = [json.loads(line) for line in running.compat(tmp_path, "list", "--json").output.splitlines()]
    keys = {key_of(case["contract"], case["client"], case["transport"]) for case in cases}
    named = {contract for mutant in MUTANTS.values() for contract in mutant.caught_by}
    covered = {
        key
        for mutant in MUTANTS.values()
        for key in filter(matcher(mutant.selection), keys)
        if not fails_in_the_premise(mutant.caught_by[key.partition(":")[0]])
    }

    assert sorted(named - {case["contract"] for case in cases}) == [], "mutants name these, but no contract"
    assert sorted(keys - covered) == [], "these cases have no mutant"
