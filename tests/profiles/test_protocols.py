import pytest

from codex_compat.doctor.checkup import Checkup
from codex_compat.profiles.loading import BUILT_IN_FOLDER, parse_profile
from codex_compat.runner.discovery import discover
from codex_compat.scenario.options import RunOptions

SMALLEST = 'name = "g"\ncommand = ["g"]\nbase_url = "http://127.0.0.1:${port}/v1"\n'


def profile(lines):
    return parse_profile(f"{SMALLEST}{lines}".encode())


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('protocol = "gemini"', "protocol"),
        ('protocol = "chat"\ndialect = "chatgpt"', "It has: base, openai"),
        ('providers.relay.dialect = "kimi"', "the relay provider's `dialect` does not fit"),
        ('protocol = "anthropic"\nstream_quirks = ["no-id"]', "unknown stream quirk 'no-id'. Known: none"),
        ('[env]\nprotocol = "chat"', "move it above the first table"),
    ],
)
def test_a_wrong_protocol_is_refused_with_its_cause(lines, cause):
    with pytest.raises(ValueError, match=cause):
        profile(lines)


def test_a_provider_with_its_own_protocol_takes_no_dialect_from_the_top():
    mixed = profile('protocol = "chat"\ndialect = "kimi"\nproviders.official.protocol = "responses"')

    assert (mixed.dialect_of("official"), mixed.dialect_of("relay")) == (None, "kimi")
    assert (mixed.bridged_provider, mixed.name_in_codex) == ("relay", "OpenAI")


def test_each_profile_has_the_cases_that_its_protocols_allow():
    cases = discover().cases.values()

    def contracts(lines):
        chosen = profile(lines)
        return {case.contract for case in cases if case.fits_protocols(chosen)}

    plain, chat, mixed = map(contracts, ("", 'protocol = "chat"', 'providers.relay.protocol = "chat"'))
    assert not any(name.startswith("BRIDGE.") for name in plain)
    assert {"WIRE.turn", "BRIDGE.patch-tool"} <= chat & mixed
    assert {"WIRE.usage", "TR05.native-compaction", "BRIDGE.there-and-back"} <= mixed - chat
    assert chat - contracts('protocol = "chat"\ndialect = "openai"') == {"BRIDGE.reasoning-returns"}


@pytest.mark.parametrize("protocol", ["chat", "anthropic"])
async def test_the_doctor_suggests_the_protocol_that_the_gateway_speaks(protocol, tmp_path):
    text = (BUILT_IN_FOLDER / "reference.toml").read_text().replace("${official.protocol}", protocol)
    (file := tmp_path / "profile.toml").write_text(text.replace('"chatgpt"', '"api"'))
    findings = []

    await Checkup(RunOptions(str(file), scratch=str(tmp_path)), findings.append).run()

    [fix] = (finding for finding in findings if finding.standing == "fix")
    assert f'Write protocol = "{protocol}" at the top' in fix.advice
