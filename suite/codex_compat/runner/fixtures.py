"""The fixtures of a contract. plugin.py offers them only to modules that hold one."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

import pytest
import pytest_asyncio

if TYPE_CHECKING:
    from codex_compat.clients.base import Client
    from codex_compat.clients.codex import Codex
    from codex_compat.clients.scripted import Scripted
    from codex_compat.gateways.gateway import Gateway
    from codex_compat.scenario.environment import Bench
    from codex_compat.scenario.scenario import Scenario
    from codex_compat_upstream.provider import Provider

scenario_fixture = pytest_asyncio.fixture(loop_scope="session")


@scenario_fixture
async def scenario(request: pytest.FixtureRequest, compat_bench: "Bench") -> AsyncIterator["Scenario"]:
    """The running case, with its notes and its deadline."""
    from codex_compat.scenario.scenario import Scenario

    await compat_bench.lease()
    playing = Scenario(request.param, compat_bench)
    yield playing
    await playing.close()


@pytest.fixture
def gateway(scenario: "Scenario") -> "Gateway":
    """The gateway under test, on the official provider."""
    return scenario.gateway


@pytest.fixture
def official(scenario: "Scenario") -> "Provider":
    """The synthetic provider that every scenario starts on."""
    return scenario.bench.providers["official"]


@pytest.fixture
def relay(scenario: "Scenario") -> "Provider":
    """The other synthetic provider, with its own key and seals."""
    return scenario.bench.providers["relay"]


@scenario_fixture
async def codex(scenario: "Scenario") -> "Codex":
    """Real Codex."""
    return scenario.codex


@scenario_fixture
async def scripted(scenario: "Scenario") -> "Scripted":
    """The scripted client."""
    return scenario.scripted


@scenario_fixture
async def client(scenario: "Scenario") -> "Client":
    """Real Codex in one case, and the scripted client in another."""
    return scenario.codex if scenario.case.client == "codex" else scenario.scripted


@scenario_fixture
async def host(scenario: "Scenario") -> AsyncIterator[Any]:
    """The host under test."""
    from codex_compat.hosts.host import lease_host

    async with lease_host(scenario) as leased:
        yield leased
