"""Every case is proven able to fail. That it passes without the fault is shown by `nox -s verify`."""

import json
import re

import pytest

from codex_compat.verify.selection import matcher
from tests import running
from tests.mutants import forks
from tests.mutants.harmless import changes_nothing
from tests.mutants.model import all_mutants
from tests.mutants.profiles import write_profile

pytestmark = pytest.mark.mutant

MUTANTS = all_mutants()


def reasons(result):
    typed = [f"{each['code']} {each['place']}: {each['message']}" for each in result.get("failures", ())]
    return "\n".join([*typed, result["message"]])


def assert_caught(mutants, folder, verify):
    [variant] = {mutant.variant for mutant in mutants}
    run = verify(
        folder,
        *("--target", write_profile(folder / "mutant.toml", mutants)),
        *(("--variant", variant) if variant else ()),
        *("-k", " or ".join(f"({mutant.selection})" for mutant in mutants)),
        *("-n", 1),
    )

    for contract, reason in (pair for mutant in mutants for pair in mutant.caught_by.items()):
        ran = [each for each in run.results if each["contract"] == contract and each["verdict"] != "not-run"]
        assert ran, f"{contract} did not run\n{run.output}"
        for result in ran:
            assert result["verdict"] == "fail", run.output
            assert re.search(reason, reasons(result)), f"{contract} failed for another reason\n{run.output}"
    assert run.status == 1, run.output


@pytest.mark.parametrize("name", MUTANTS)
def test_mutant_is_caught(name, tmp_path):
    assert_caught([MUTANTS[name]], tmp_path, forks.verify)


@pytest.mark.parametrize(
    "names",
    [
        ("drops_cached_token_counts", "lets_the_service_truncate", "ignores_sqlite_home"),
        ("host_adopts_no_predecessor", "host_saves_reasoning_as_an_answer"),
    ],
    ids=["gateway", "host"],
)
def test_the_installed_command_catches_several_at_once(names, tmp_path):
    assert_caught([MUTANTS[name] for name in names], tmp_path, running.verify)


def test_the_places_themselves_break_nothing(tmp_path):
    profile = write_profile(tmp_path / "harmless.toml", [changes_nothing])

    run = forks.verify(tmp_path, "--target", profile, "-k", "WIRE. and scripted and not silence", "-n", 1)

    assert run.status == 0, run.output
    assert run.having("pass")


def test_every_case_has_a_mutant(tmp_path):
    cases = [json.loads(line) for line in running.compat(tmp_path, "list", "--json").output.splitlines()]
    keys = {":".join(filter(None, (case["contract"], case["client"], case["transport"]))) for case in cases}
    named = {contract for mutant in MUTANTS.values() for contract in mutant.caught_by}
    covered = {key for mutant in MUTANTS.values() for key in filter(matcher(mutant.selection), keys)}

    assert sorted(named - {case["contract"] for case in cases}) == [], "mutants name these, but no contract"
    assert sorted(keys - covered) == [], "these cases have no mutant"
