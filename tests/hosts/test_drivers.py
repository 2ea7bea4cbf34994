"""A third party's driver, beside its profile, and what the OpenClaw driver needs of the machine."""

import pytest
import tomlkit

from codex_compat.errors import HarnessError
from codex_compat.hosts.openclaw.install import find_node
from codex_compat.profiles.loading import BUILT_IN_FOLDER
from tests.running import verify

OWN_DRIVER = """
from codex_compat.hosts.api import Driver
from codex_compat.hosts.reference.driver import ReferenceDriver

class NoSpeeds(ReferenceDriver):
    set_speed = Driver.set_speed

class Unfinished(Driver):
    pass
"""


def own_profile(folder, driver, capabilities=()):
    profile = tomlkit.parse((BUILT_IN_FOLDER / "reference-host.toml").read_text())
    profile.update(name="my-host", driver=driver, capabilities=list(capabilities))
    (folder / "host").mkdir()
    (folder / "host" / "my_driver.py").write_text(OWN_DRIVER)
    (folder / "host" / "my-host.toml").write_text(tomlkit.dumps(profile))
    return "host/my-host.toml"


def test_a_driver_beside_its_profile_is_used_and_a_missing_method_is_no_pass(tmp_path):
    profile = own_profile(tmp_path, "my_driver:NoSpeeds", ["speed-tiers"])

    run = verify(tmp_path, "--target", profile, "-k", "rewind-erases or other-speeds or ultrafast-caps")

    results = {result["contract"]: result for result in run.results}
    assert results["HOST.rewind-erases-turns"]["verdict"] == "pass"
    assert results["HOST.ultrafast-caps-compaction"]["verdict"] == "unsupported"
    assert results["HOST.other-speeds-keep-limit"]["verdict"] == "error"
    assert "needs `set_speed`" in results["HOST.other-speeds-keep-limit"]["message"]
    assert run.status == 2


@pytest.mark.parametrize(
    ("driver", "cause"),
    [
        ("my_drivr:NoSpeeds", "No module named 'my_drivr'"),
        ("my_driver:Unfinished", "lacks cancel, compact"),
        ("json:JSONDecoder", "is no subclass"),
    ],
)
def test_a_wrong_driver_is_named(tmp_path, driver, cause):
    run = verify(tmp_path, "--target", own_profile(tmp_path, driver))

    assert run.status == 2
    assert cause in run.report["error"]


def fake_node(folder, version):
    folder.mkdir()
    (folder / "node").write_text(f"#!/bin/sh\necho v{version}\n")
    (folder / "node").chmod(0o755)
    return folder


def test_a_new_enough_node_is_found_behind_an_old_one(tmp_path, monkeypatch):
    old, new = fake_node(tmp_path / "old", "24.15.9"), fake_node(tmp_path / "new", "24.16.0")
    monkeypatch.setenv("PATH", f"{old}:{new}")

    assert find_node() == (new / "node").resolve()


def test_without_one_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(fake_node(tmp_path / "old", "20.20.2")))

    with pytest.raises(HarnessError, match=r"node is 20\.20\b.*conda-forge nodejs=24"):
        find_node()
