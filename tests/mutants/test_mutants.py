"""Every case is proven able to fail. That it passes without the fault is shown by `nox -s verify`."""

import re

import pytest

from tests.mutants.model import all_mutants
from tests.mutants.profiles import write_profile
from tests.running import verify

MUTANTS = all_mutants()


def reasons(result):
    typed = [f"{each['code']} {each['place']}: {each['message']}" for each in result.get("failures", ())]
    return "\n".join([*typed, result["message"]])


@pytest.mark.mutant
@pytest.mark.parametrize("name", MUTANTS)
def test_mutant_is_caught(name, tmp_path):
    mutant = MUTANTS[name]
    selection = " or ".join(f"{contract}:" for contract in mutant.caught_by)
    selection = f"({selection}) and ({mutant.cases})" if mutant.cases else selection
    variant = ["--variant", mutant.variant] if mutant.variant else []

    profile = write_profile(tmp_path / "mutant.toml", [mutant])
    run = verify(tmp_path, "--target", profile, *variant, "-k", selection)

    for contract, reason in mutant.caught_by.items():
        ran = [each for each in run.results if each["contract"] == contract and each["verdict"] != "not-run"]
        assert ran, f"{contract} did not run\n{run.output}"
        for result in ran:
            assert result["verdict"] == "fail", run.output
            assert re.search(reason, reasons(result)), f"{contract} failed for another reason\n{run.output}"
    assert run.status == 1, run.output
