import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from codex_compat.errors import CannotPlay, HarnessError
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.server import serving
from tests.adoption.examples import MY_GATEWAY, example, prepared_for, save
from tests.running import verify


@pytest.fixture
def ports():
    """Free ports in place of the guide's: the gateway's, then the providers'."""
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        return [listener.getsockname()[1] for listener in listeners]


def profile_on(ports, *, switching=True):
    text = example("my-desktop-app")
    for documented, port in enumerate(ports, 18100):
        text = text.replace(str(documented), str(port))
    return text if switching else text.partition("[[switch]]")[0]


@contextmanager
def running_gateway(port, upstream="", key=""):
    command = [*MY_GATEWAY, "--port", str(port), "--upstream", upstream]
    with subprocess.Popen(
        command, env={**os.environ, "UPSTREAM_KEY": key}, stdout=subprocess.PIPE
    ) as gateway:
        try:
            assert gateway.stdout.readline().startswith(b"listening")
            yield gateway
        finally:
            gateway.kill()


def test_a_running_gateway_is_tested_and_left_running(tmp_path, ports):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts" / "test_restart.py").write_text("""
from codex_compat.api import contract

@contract("MY.restarts", transports=None)
async def test_restarts(gateway):
    "It comes back."
    await gateway.restart()
""")
    chosen = "CL01.switch-reaches-provider or MY.restarts"
    with running_gateway(ports[0]) as gateway:
        run = verify(tmp_path, "--target", save(tmp_path, profile_on(ports)), "-k", chosen, "-n", "2")
        assert gateway.poll() is None

    assert run.status == 0, run.output
    switched = [each["client"] for each in run.having("pass") if each["contract"].startswith("CL01.switch")]
    (restart,) = (result for result in run.results if result["contract"] == "MY.restarts")
    assert switched == ["codex", "scripted"]
    assert (restart["verdict"], "attached" in restart["message"]) == ("not-run", True)
    assert run.report["isolation"]["subject_isolated"] is False
    assert run.report["subject"]["artifact_sha256"] is None
    assert "The subject was not isolated." in run.output


async def test_without_switch_steps_a_switch_is_not_run(tmp_path, ports):
    with pytest.raises(HarnessError, match="Nothing accepts connections") as refusal:
        async with prepared_for(tmp_path, profile_on(ports, switching=False)):
            pass
    _, url, *_, key = next(line for line in str(refusal.value).splitlines() if "official:" in line).split()

    with running_gateway(ports[0], url, key):
        async with prepared_for(tmp_path, profile_on(ports, switching=False)) as environment:
            with pytest.raises(CannotPlay, match="needs `switch` steps"):
                await environment.subject.switch_to(environment.subject.providers["relay"])


async def test_a_gateway_on_another_provider_gets_one_turn_and_no_more(tmp_path, ports):
    other = Provider("paid", "sk-paid")
    async with serving(other, socket.create_server(("127.0.0.1", 0))):
        with running_gateway(ports[0], other.url, other.key), pytest.raises(HarnessError, match="a real one"):
            async with prepared_for(tmp_path, profile_on(ports, switching=False)):
                pass
    assert len(other.requests) == 1


async def test_a_taken_port_is_named(tmp_path, ports):
    with socket.create_server(("127.0.0.1", ports[2])), pytest.raises(HarnessError, match=f"port {ports[2]}"):
        async with prepared_for(tmp_path, profile_on(ports)):
            pass
