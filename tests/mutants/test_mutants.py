"""Every contract is proven able to fail. Each other module of this folder lists MUTANTS."""

import importlib
import json
import re
import shutil
from pathlib import Path

import pytest
import tomlkit

from codex_compat.packages import package_folder
from codex_compat.profiles.loading import BUILT_IN_FOLDER
from tests.running import compat, verify

LISTS = sorted(
    file.stem
    for file in Path(__file__).parent.glob("*.py")
    if re.search("^MUTANTS", file.read_text(), re.M) and file.stem != "test_mutants"
)
MUTANTS = [mutant for name in LISTS for mutant in importlib.import_module(f"tests.mutants.{name}").MUTANTS]


def mutated_profile(mutant, folder):
    package = shutil.copytree(package_folder("codex_compat_reference"), folder / "codex_compat_reference")
    for name, old, new in mutant.edits:
        source = (package / name).read_text()
        assert source.count(old) == 1, f"{name} holds {old!r} {source.count(old)} times"
        compile(source := source.replace(old, new), name, "exec")
        (package / name).write_text(source)
    for_host = any(contract.startswith("HOST.") for contract in mutant.caught_by)
    profile = tomlkit.parse(
        (BUILT_IN_FOLDER / ("reference-host.toml" if for_host else "reference.toml")).read_text()
    )
    profile = profile.unwrap()
    profile["variants"] = {"mutant": {"env": {"PYTHONPATH": str(folder)}, **mutant.profile}}
    (folder / "mutant.toml").write_text(tomlkit.dumps(profile))
    return folder / "mutant.toml"


@pytest.mark.mutant
@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.name.replace(" ", "-"))
def test_mutant_is_caught(mutant, tmp_path):
    selection = " or ".join(f"{contract}:" for contract in mutant.caught_by)
    selection = f"({selection}) and ({mutant.cases})" if mutant.cases else selection

    run = verify(
        tmp_path, "--target", mutated_profile(mutant, tmp_path), "--variant", "mutant", "-k", selection
    )

    for contract, wording in mutant.caught_by.items():
        ran = [
            result
            for result in run.results
            if result["contract"] == contract and result["verdict"] != "not-run"
        ]
        assert ran, f"{contract} did not run\n{run.output}"
        for result in ran:
            assert result["verdict"] == "fail", run.output
            assert re.search(wording, result["message"]), (
                f"{contract} failed for another reason\n{run.output}"
            )
    assert run.status == 1, run.output


@pytest.mark.mutant
def test_every_contract_has_a_mutant(tmp_path):
    contracts = {
        json.loads(line)["contract"] for line in compat(tmp_path, "list", "--json").output.splitlines()
    }
    covered = {contract for mutant in MUTANTS for contract in mutant.caught_by}

    assert sorted(contracts - covered) == [], "these contracts have no mutant"
    assert sorted(covered - contracts) == [], "mutants name these, which are no contracts"
