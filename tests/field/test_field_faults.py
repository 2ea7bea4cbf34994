from pathlib import Path

import pytest
import tomlkit

from tests.field import second_faults, third_faults  # noqa: F401
from tests.field.faults import FAULTS, Fault
from tests.running import verify

HERE = Path(__file__).parent


def verify_with(folder, selection, fault="", base_path=Fault.base_path, dialect=Fault.dialect):
    profile = tomlkit.parse((HERE / "gateway.toml").read_text())
    profile["cwd"] = str(HERE.parents[1])
    profile["base_url"] = profile["base_url"].removesuffix(Fault.base_path) + base_path
    profile["providers"] = {"official": {"dialect": dialect}}
    profile["env"]["FAULTS"] = fault
    if fault and FAULTS[fault].stalls:
        profile["deadline_seconds"] = 3
    (folder / "gateway.toml").write_text(tomlkit.dumps(profile))
    return verify(folder, "--target", "gateway.toml", "-n", 1, "-k", selection)


@pytest.mark.parametrize(
    ("base_path", "dialect"), sorted({(fault.base_path, fault.dialect) for fault in FAULTS.values()})
)
def test_the_same_cases_pass_without_a_fault(tmp_path, base_path, dialect):
    cases = {
        fault.caught_by
        for fault in FAULTS.values()
        if (fault.base_path, fault.dialect) == (base_path, dialect)
    }

    run = verify_with(tmp_path, " or ".join(sorted(cases)), base_path=base_path, dialect=dialect)

    assert run.status == 0, run.output
    assert len(run.having("pass")) >= len(cases)


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_reported_fault_is_caught(tmp_path, fault):
    run = verify_with(tmp_path, fault.caught_by, fault.name, fault.base_path, fault.dialect)

    assert run.status == 1, run.output
    assert any(f"fired: {fault.name}" in log.read_text() for log in run.out.rglob("subject.log"))
