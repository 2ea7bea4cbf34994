"""An invariant is reported by every run that exercises it, whichever contract made the traffic."""

import subprocess
import sys

import pytest

from tests.mutants.faults.credentials import forwards_the_clients_key
from tests.mutants.profiles import write_profile
from tests.running import verify

OWN_CONTRACT = '''
from codex_compat.api import contract

@contract("OWN.turn", transports=["http"])
async def test_turn(scripted, gateway):
    """A turn works."""
    await (await scripted.start_thread(via=gateway)).turn("ASK-1")
'''


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_leak_fails_the_invariant_and_not_the_contract(tmp_path, jobs):
    profile = write_profile(tmp_path / "mutant.toml", [forwards_the_clients_key])

    run = verify(tmp_path, "--target", profile, "-k", "WIRE.turn:scripted", "-n", jobs)

    assert run.status == 1
    assert [result["contract"] for result in run.having("pass")] == ["WIRE.turn"] * 2
    assert [result["contract"] for result in run.having("fail")] == ["WIRE.credentials-stay-with-owner"] * 2
    assert all("Seen in WIRE.turn" in result["message"] for result in run.having("fail"))
    assert all((run.out / result["evidence"] / "providers.json").exists() for result in run.having("fail"))


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_plain_pytest_reports_it_too(tmp_path, options):
    (tmp_path / "test_own.py").write_text(OWN_CONTRACT)
    profile = write_profile(tmp_path / "mutant.toml", [forwards_the_clients_key])

    done = subprocess.run(
        [sys.executable, "-m", "pytest", "test_own.py", f"--compat-target={profile}", *options],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 1, done.stdout
    assert "FAIL WIRE.credentials-stay-with-owner [scripted, http]" in done.stdout
