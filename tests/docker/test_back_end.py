import pytest

from codex_compat.sandbox.containers import engine_socket
from codex_compat.sandbox.docker import docker
from tests.adoption.examples import example, on_path, prepared_for, who_answers
from tests.running import verify
from tests.sandbox.seam import *  # noqa: F403
from tests.sandbox.seam import sandbox_in, shell


@pytest.fixture
def backend():
    return docker


async def test_the_engines_socket_is_hidden(tmp_path):
    async with sandbox_in(docker, tmp_path) as sandbox:
        assert await shell(sandbox, 'test -S "$1"', engine_socket()) == (1, "", "")


async def test_a_host_name_can_be_mapped(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", on_path(tmp_path))
    async with prepared_for(tmp_path, example("with-a-fixed-host"), isolation="docker") as environment:
        assert await who_answers(environment) == ["official"]


def test_the_default_contracts_give_the_same_verdicts_as_under_namespaces(tmp_path):
    def verdicts(isolation):
        run = verify(tmp_path, "--isolation", isolation)
        assert (run.status, run.report["isolation"]["backend"]) == (0, isolation), run.output
        return {
            (each["contract"], each["client"], each["transport"]): each["verdict"] for each in run.results
        }

    assert verdicts("docker") == verdicts("namespaces")


def test_without_an_engine_a_run_says_so(tmp_path):
    nowhere = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    run = verify(tmp_path, "--isolation", "docker", "-k", "WIRE.turn:scripted:http", env=nowhere)
    assert run.status == 2
    assert "There is no Docker engine to use" in run.output
