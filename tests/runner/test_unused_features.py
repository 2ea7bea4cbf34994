from tests.mutants.harmless import changes_nothing
from tests.mutants.profiles import write_profile
from tests.running import verify

SEARCH = """
from codex_compat.api import contract
from codex_compat_contracts.stories import control_turn


@contract("MY.plain", transports=["http"])
async def test_plain(scripted, gateway):
    "A turn works."
    await control_turn(scripted, gateway)


@contract("MY.search", transports=["http"])
async def test_search(codex, gateway, scenario):
    "Search works."
    await control_turn(codex, gateway)
    scenario.needs_tool("run", namespace="web")
    raise AssertionError("Codex offered web search under another provider's name.")
"""


def test_a_tool_that_codex_does_not_offer_neither_passes_nor_holds_up_its_feature(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/test_search.py").write_text(SEARCH)
    profile = write_profile(tmp_path / "named.toml", [changes_nothing])
    profile.write_text('codex_provider_name = "mine"\n' + profile.read_text())

    run = verify(tmp_path, "--target", profile, "-k", "MY.", "--require", "MY")

    assert run.status == 0, run.output
    assert [result["contract"] for result in run.having("pass")] == ["MY.plain"]
    assert [result["contract"] for result in run.having("unsupported")] == ["MY.search"]
    assert "The claims of MY.search: Codex" in run.output
