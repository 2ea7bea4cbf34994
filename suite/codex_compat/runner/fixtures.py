"""The fixtures of a contract. plugin.py offers them only to modules that hold one."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import pytest
import pytest_asyncio

if TYPE_CHECKING:
    from codex_compat.clients.base import Client
    from codex_compat.clients.codex import Codex
    from codex_compat.clients.scripted import Scripted
    from codex_compat.gateways.gateway import Gateway
    from codex_compat.hosts.host import Host
    from codex_compat.scenario.environment import Environment
    from codex_compat.scenario.play import Playing
    from codex_compat.scenario.scenario import Scenario
    from codex_compat.scenario.silence import Silence
    from codex_compat_upstream.provider import Provider

scenario_fixture = pytest_asyncio.fixture(loop_scope="session")


@scenario_fixture
async def compat_playing(
    request: pytest.FixtureRequest, compat_environment: "Environment"
) -> AsyncIterator["Playing"]:
    from codex_compat.scenario.play import prepared

    async with prepared(compat_environment, request.param) as playing:
        yield playing


@pytest.fixture
def scenario(compat_playing: "Playing") -> "Scenario":
    """The running case, with its notes and its deadline."""
    return compat_playing.scenario


@pytest.fixture
def gateway(scenario: "Scenario") -> "Gateway":
    """The gateway under test, on the official provider."""
    return scenario.gateway


@pytest.fixture
def official(scenario: "Scenario") -> "Provider":
    """The synthetic provider that every scenario starts on."""
    return scenario.official


@pytest.fixture
def relay(scenario: "Scenario") -> "Provider":
    """The other synthetic provider, with its own key and seals."""
    return scenario.relay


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
    return scenario.client


@pytest.fixture
def silence(scenario: "Scenario") -> "Silence":
    """The run's silence. Under `verify`, the cases that take it wait side by side."""
    return scenario.silence


@pytest.fixture
def host(scenario: "Scenario") -> "Host":
    """The host under test."""
    return scenario.host
