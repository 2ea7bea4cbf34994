"""No case passes on a gateway that only seems to work."""

import json

import pytest

from tests import running
from tests.mutants import forks
from tests.mutants.fabricator import invents_every_answer
from tests.mutants.profiles import write_profile

pytestmark = pytest.mark.mutant


@pytest.mark.parametrize("selection", ["scripted", "not scripted"])
def test_invented_answers_pass_no_case_that_reaches_a_provider(selection, tmp_path):
    cases = map(json.loads, running.compat(tmp_path, "list", "--json").output.splitlines())
    excused = {case["contract"] for case in cases if not case["reaches_provider"]}
    profile = write_profile(tmp_path / "fabricator.toml", [invents_every_answer])

    report = forks.verify(profile, f"{selection} and not silence")

    assert not report.error
    played = [each for each in report.results if each.verdict not in ("not-run", "unsupported")]
    judged = [each for each in played if each.contract not in excused]
    assert len(judged) > 50
    unfailed = [
        f"{each.label}: {each.verdict} {each.message[-300:]}" for each in judged if each.verdict != "fail"
    ]
    assert not unfailed, "\n".join(unfailed)
