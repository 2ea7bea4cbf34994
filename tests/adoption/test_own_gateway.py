"""docs/verify-your-gateway.md, from the smallest profile to a failure that is understood."""

import shlex
import shutil
import sys

import pytest

from codex_compat.doctor.checkup import Checkup
from codex_compat.scenario.options import RunOptions
from tests.adoption.examples import SUBJECTS, assert_switches, blocks, example, on_path, prepared_for, save
from tests.running import compat, verify

GUIDE = "verify-your-gateway.md"
SMALLEST = example("my-gateway")
REFERENCE = [sys.executable, "-m", "codex_compat_reference.gateway", "serve"]


def test_the_smallest_profile_is_enough_for_every_core_contract(tmp_path):
    environment = {"PATH": on_path(tmp_path, REFERENCE)}

    # The other WebSocket cases ask no more of a profile than their HTTP twins.
    run = verify(
        tmp_path, "--target", save(tmp_path, SMALLEST), "-k", "not :websocket or WIRE.turn:", env=environment
    )

    assert run.status == 0, run.output
    assert [result for result in run.having("not-run") if result["transport"] != "websocket"] == []
    assert {result["transport"] for result in run.having("pass")} >= {"http", "websocket"}


@pytest.mark.skipif(not shutil.which("node"), reason="The guide's gateway needs Node.")
def test_the_guides_gateway_passes_until_a_fault_is_planted(tmp_path):
    shutil.copy(SUBJECTS / "gateway.mjs", tmp_path)
    profile, arguments = tmp_path / "codex-compat.toml", ["--target", "codex-compat.toml"]
    profile.write_text(example("my-gateway", GUIDE))
    doctor = compat(tmp_path, "doctor", *arguments)
    assert doctor.status == 0, doctor.output
    assert 'capabilities = ["zstd", "compact-endpoint"]' in doctor.output

    profile.write_text(example("my-gateway", GUIDE) + 'FAULT = "1"')
    run = compat(tmp_path, "verify", *arguments, "-k", "CL02.plain-history-follows-switch")

    assert run.status == 1
    assert [line for line in blocks(GUIDE, "text")[0].splitlines() if line not in run.output] == []

    (accepting,) = (block for block in blocks("run-in-ci.md", "sh") if "known-failures" in block)
    write, use = (shlex.split(line)[1:] for line in accepting.splitlines())
    assert compat(tmp_path, *write).status == 0
    assert compat(tmp_path, *use, "-k", "CL02.plain-history-follows-switch").status == 0


@pytest.mark.parametrize("habit", ['ROUTES_AFTER = "0.3"', 'CRASH_ON_GET = "1"'])
async def test_a_gateway_serves_turns_once_it_counts_as_started(tmp_path, monkeypatch, habit):
    monkeypatch.setenv("PATH", on_path(tmp_path))

    async with prepared_for(tmp_path, SMALLEST + habit) as environment:
        await assert_switches(environment)


async def test_the_folder_of_an_install_is_not_taken_for_a_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", on_path(tmp_path))
    monkeypatch.setattr(
        "codex_compat.subjects.keeper.install_subject", lambda _: tmp_path / "my-gateway-139a1cae3a"
    )
    failing = SMALLEST.replace('["my-gateway",', '["sh", "-c", "echo ${install}/bin is empty",') + "[install]"

    assert "my-gateway-139a1cae3a/bin is empty" in (await checkup(tmp_path, failing))[-1].detail


async def checkup(folder, profile):
    findings = []
    await Checkup(RunOptions(str(save(folder, profile)), scratch=str(folder)), findings.append).run()
    return findings


@pytest.mark.parametrize(
    ("right", "wrong", "check", "advice"),
    [
        ("capabilities", "capabilites", "profile", "Did you mean 'capabilities'"),
        ('["my-gateway",', '["sh", "-c", "echo > log",', "start", "only ${state}"),
        ('["my-gateway",', '["sh", "-c", "echo error while loading shared libraries",', "start", "LD_LIB"),
        ("${provider.key}", "some-key", "turn", "did not get its key"),
        ("${provider.url}", "${provider.url}/v1", "turn", "asked the provider for /v1/v1/responses"),
        ("${provider.url}", "http://127.0.0.1:${port.unused}", "turn", "No request reached a provider"),
        ("${port}/v1", "${port}", "turn", "`base_url` plus /responses"),
        ("${provider.", "${official.", "switch", "went to the other provider"),
        ("# optional", "", "websocket", "take it out of `capabilities`"),
    ],
)
async def test_the_doctor_says_what_to_fix(tmp_path, monkeypatch, right, wrong, check, advice):
    monkeypatch.setenv("PATH", on_path(tmp_path))
    profile = SMALLEST if check in ("profile", "websocket") else example("with-a-variant")

    findings = await checkup(tmp_path, profile.replace(right, wrong))

    first = next(finding for finding in findings if finding.standing == "fix")
    assert first.check == check, findings
    assert advice in first.detail + first.advice, findings


def test_the_doctor_exits_2_if_there_is_something_to_fix(tmp_path):
    done = compat(tmp_path, "doctor", "--codex", "/bin/true")
    assert done.status == 2
    assert "does not answer --version as Codex does" in done.output
