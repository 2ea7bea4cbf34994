import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.adoption.examples import blocks
from tests.explore import planted
from tests.mutants.profiles import write_profile
from tests.running import COMMAND, compat, verify

FAULTS = [
    planted.forgets_the_seal_in_a_third_compaction,
    planted.swaps_parallel_results_after_coming_back,
]


def explore(folder, *arguments):
    return compat(folder, "explore", "--out", "out", "--seed", 2, *arguments)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    return explore(folder, "--target", write_profile(folder / "planted.toml", FAULTS), "--seconds", 12)


def test_the_pages_examples_find_nothing_in_the_reference(tmp_path):
    (command,), (contract,) = blocks("explore.md", "sh"), blocks("explore.md", "python")
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts" / "test_found.py").write_text(contract)

    explored = compat(tmp_path, *shlex.split(command)[1:])

    assert explored.status == 0, explored.output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["contracts", "explored"]
    assert len(verify(tmp_path, "-k", "EXPLORE and scripted").having("pass")) == 2


def test_it_finds_nothing_in_a_gateway_that_rewrites_harmlessly(tmp_path):
    run = explore(tmp_path, "--target", Path(__file__).parents[1] / "wire/rewriting.toml", "--seconds", 8)

    assert run.status == 0, run.output


def test_planted_faults_become_contracts_that_fail_until_mended(found, tmp_path):
    steps = {result["notes"]["steps"]: result for result in found.having("fail")}
    assert found.status == 1, found.output
    assert {"ask, compact, compact, compact, ask", "ask, switch, ask, switch, ask(tools=2)"} <= steps.keys()
    shortest = steps["ask, compact, compact, compact, ask"]
    assert shortest["notes"]["real Codex"] == "confirms it"

    rerun = shortest["rerun"].replace("codex-compat", shlex.join(COMMAND), 1)
    assert subprocess.run(["sh", "-c", rerun], cwd=found.out.parent, capture_output=True).returncode == 1
    shutil.copytree(found.out / "contracts", tmp_path / "contracts")
    assert verify(tmp_path, "-k", "EXPLORE and scripted").status == 0

    folder = found.out.parent
    assert compat(folder, "baseline", "out", "--out", "known.toml").status == 1
    known = folder / "known.toml"
    known.write_text(known.read_text().replace('reason = ""', 'reason = "Planted."'))
    again = explore(folder, "--target", "planted.toml", "--seconds", 4, "--baseline", known)
    assert (again.status, bool(again.having("known-failure"))) == (0, True), again.output
    assert list((again.out / "contracts").glob("*.py")) == []
