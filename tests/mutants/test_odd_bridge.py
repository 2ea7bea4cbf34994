import pytest

from tests.mutants import forks
from tests.mutants.odd_bridge import takes_every_freedom
from tests.mutants.profiles import write_profile

pytestmark = pytest.mark.mutant


@pytest.mark.parametrize("protocol", ["chat", "anthropic"])
def test_a_bridge_that_names_and_orders_things_its_own_way_raises_no_alarm(protocol, tmp_path):
    profile = write_profile(tmp_path / "odd.toml", [takes_every_freedom])
    # The smallest profile: that line, no dialect and no capability.
    text = profile.read_text().replace('dialect = "chatgpt"', "", 1).replace("${relay.keys}", "${relay.key}")
    profile.write_text(f'protocol = "{protocol}"\n{text}')

    report = forks.verify(profile, "not silence")

    assert not report.error
    played = [
        each for each in report.results if each.verdict != "unsupported" and "silence" not in each.contract
    ]
    assert {each.label: each.message for each in played if each.verdict != "pass"} == {}
    assert len(played) >= 60
