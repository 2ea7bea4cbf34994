"""The reference host beyond the rules, and how a user meets the invariants and `explore`."""

import shutil
from pathlib import Path

from tests.mutants.faults import host_boundaries, host_mirror
from tests.mutants.profiles import write_profile
from tests.running import compat, verify

HERE = Path(__file__).parent
CHECKS_NOTHING = '''
from codex_compat.api import contract, say
from codex_compat.hosts.api import filler

@contract("MINE.rewinds")
async def test_rewinds(host, official):
    """It only acts."""
    chat = await host.conversation()
    official.will(say(f"{filler(3000)} ANSWER-1 {filler(3000)}"))
    await chat.turn("ASK-1")
    await chat.rewind(erasing="ASK-1")
    await chat.turn("ASK-2")
'''


def test_what_the_reference_host_does_beyond_the_rules(tmp_path):
    (folder := tmp_path / "contracts").mkdir()
    shutil.copy(HERE / "own_contracts.py", folder / "test_own.py")
    shutil.copy(HERE / "released_mirror.sql", folder)

    run = verify(tmp_path, "--target", "reference-host", "-k", "OWN.")

    assert (run.status, len(run.having("pass"))) == (0, 9), run.output


def test_a_users_contract_is_judged_by_the_invariants_and_the_evidence_holds_the_cause(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts" / "test_mine.py").write_text(CHECKS_NOTHING)
    profile = write_profile(tmp_path / "keeps.toml", [host_mirror.host_keeps_the_thread_across_a_cut])

    run = verify(tmp_path, "--target", profile, "-k", "MINE.")

    assert run.status == 1, run.output
    assert [(it["severity"], it["title"]) for it in run.report["problems"]] == [
        ("critical", "Erased turns reach the model")
    ]
    [failed] = (it for it in run.having("fail") if it["contract"] == "HOST.model-follows-mirror")
    lines = (run.out / failed["evidence"] / "tap.log").read_text().splitlines()
    story = ("characters in all, with ANSWER-1", "== rewind", "turn/start {", "!! erased-returns")
    remaining = iter(lines)
    assert all(any(words in line for line in remaining) for words in story), "\n".join(lines)


def explore(folder, target, seconds):
    return compat(folder, "explore", "--target", target, "--seed", 1, "--seconds", seconds, "--out", "out")


def test_explore_finds_nothing_in_the_reference_host(tmp_path):
    run = explore(tmp_path, "reference-host", 12)

    assert run.status == 0, run.output
    assert run.having("pass"), run.output


def test_explore_turns_a_fault_into_a_contract_that_fails_until_it_is_mended(tmp_path):
    profile = write_profile(tmp_path / "planted.toml", [host_boundaries.host_mirrors_each_answer_twice])

    run = explore(tmp_path, profile, 6)

    assert run.status == 1, run.output
    assert [it["notes"]["steps"] for it in run.having("fail")] == ["ask"]
    shutil.copytree(run.out / "contracts", tmp_path / "contracts")
    assert verify(tmp_path, "--target", profile, "-k", "EXPLORE.").status == 1
    assert verify(tmp_path, "--target", "reference-host", "-k", "EXPLORE.").status == 0
