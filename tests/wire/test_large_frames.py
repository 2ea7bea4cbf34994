"""A gateway may close a frame that is too large, since Codex then goes on over HTTP."""

from tests.mutants.harmless import closes_large_frames
from tests.mutants.profiles import write_profile
from tests.running import verify

WITH_REAL_CODEX = '''
from codex_compat.api import assert_knows, contract, message

@contract("OWN.falls-back", transports=["websocket"])
async def test_falls_back(codex, gateway, official):
    """Real Codex finishes over HTTP a turn whose frame is closed with 1009."""
    codex.allow_fallback()
    thread = await codex.start_thread(via=gateway)
    await thread.turn("ASK-1")
    await thread.request("thread/inject_items", items=[message("user", "LARGE-1 " + "x" * 5 * 2**20)])

    await thread.turn("ASK-2")

    assert_knows(official, ["ASK-1", "LARGE-1", "ASK-2"])
    assert [call.transport for call in gateway.calls if call.completed][-1] == "http"
'''


def test_a_frame_limit_is_no_fault(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/test_own.py").write_text(WITH_REAL_CODEX)
    profile = write_profile(tmp_path / "codex-compat.toml", [closes_large_frames])

    run = verify(
        tmp_path, "--target", profile, "-k", "OWN.falls-back or WIRE.large-request:scripted:websocket"
    )

    assert run.status == 0, run.output
    assert sorted(each["contract"] for each in run.having("pass")) == ["OWN.falls-back", "WIRE.large-request"]
