"""Subjects given as images. conftest.py checks after each test that nothing is left in the engine."""

import os
import signal
import subprocess

import pytest

from codex_compat.errors import HarnessError
from codex_compat.sandbox.containers import LABEL
from tests.adoption.examples import assert_switches, example, prepared_for, save, who_answers
from tests.running import COMMAND, verify

WAITS_FOR_EVER = """
import asyncio
from codex_compat.api import contract

@contract("MY.waits", transports=None)
async def test_waits(gateway):
    "It says when the subject is up."
    print("waiting", file=open("running", "w"), flush=True)
    await asyncio.sleep(600)
"""


@pytest.fixture
def profile(image):
    return example("my-gateway", "docker.md").replace("my-gateway:dev", image)


def as_image(name, image):
    return f'image = "{image}"\n' + example(name).replace('["my-gateway", ', "[")


def test_an_image_is_verified_and_identified(tmp_path, docker_engine, image, profile):
    (folder := tmp_path / "my 网关").mkdir()

    run = verify(
        folder, "--target", save(folder, profile), "-k", "CL02.plain-history-follows-switch:codex:http"
    )

    subject = run.report["subject"]
    assert run.status == 0, run.output
    assert "CL02.plain-history-follows-switch" in {result["contract"] for result in run.having("pass")}
    assert run.report["isolation"] == {"backend": "docker", "subject_isolated": True}
    assert f"sha256:{subject['artifact_sha256']}" == docker_engine.inspect_image(image)["Id"]
    assert subject["version"] == "1.2.3"


@pytest.mark.parametrize("name", ["with-an-admin-api", "with-rpc", "with-a-fixed-host"])
async def test_every_style_of_control_reaches_into_a_container(tmp_path, image, name):
    async with prepared_for(tmp_path, as_image(name, image)) as environment:
        await assert_switches(environment)
        process = environment.subject.process
        await environment.subject.stop()
        assert await process.wait() == (0 if name == "with-rpc" else 128 + signal.SIGTERM)


async def test_an_image_shares_the_sandboxs_network_and_sees_no_other_files(tmp_path, docker_engine, profile):
    async with prepared_for(tmp_path, profile) as environment:
        running = map(docker_engine.inspect_container, docker_engine.containers(filters={"label": LABEL}))
        (subject,) = (each for each in running if each["Config"]["WorkingDir"] == "/app")
        sandbox = docker_engine.inspect_container(subject["HostConfig"]["NetworkMode"].partition(":")[2])

        assert sandbox["HostConfig"]["NetworkMode"] == "none"
        binds = (mount["Source"] for mount in subject["Mounts"] if mount["Type"] == "bind")
        assert all(source.startswith(str(environment.scratch)) for source in binds)


async def test_another_users_files_are_cleared_away(tmp_path, image):
    async with prepared_for(tmp_path, 'image_user = "4321"\n' + as_image("with-rpc", image)) as environment:
        assert await who_answers(environment) == ["official"]
        assert (environment.scratch / "subject/home/providers.json").stat().st_uid != os.getuid()
    assert not environment.scratch.exists()


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("codex-compat-test:", "codex-compat-absent:", "has no image .* Build it or `docker pull` it"),
        ("--config", "--nonsense", "(?s)exited with status 2 .*unrecognized arguments: --nonsense"),
        ("${state}/config", "absent", "Cannot run .* does not exist"),
        ("base_url", 'image_user = "nobody-known"\nbase_url', "Cannot run .*nobody-known"),
    ],
    ids=["no-image", "exits", "cannot-create", "cannot-start"],
)
async def test_a_failure_says_why(tmp_path, profile, right, wrong, cause):
    with pytest.raises(HarnessError, match=cause):
        async with prepared_for(tmp_path, profile.replace(right, wrong)):
            pass


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_an_interrupted_run_leaves_nothing(tmp_path, docker_engine, profile, number):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts" / "test_waits.py").write_text(WAITS_FOR_EVER)
    os.mkfifo(tmp_path / "running")
    command = [*COMMAND, "verify", "--target", save(tmp_path, profile), "-k", "MY.waits"]

    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)}) as run:
        assert subprocess.check_output(["cat", tmp_path / "running"], timeout=120) == b"waiting\n"
        assert len(docker_engine.containers(filters={"label": LABEL})) >= 3
        run.send_signal(number)

    assert run.returncode == (2 if number == signal.SIGINT else -number)
