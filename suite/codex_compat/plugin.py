"""The pytest plugin. It imports little and does nothing until a project uses one of its fixtures."""

from collections.abc import AsyncIterator, Generator
from typing import TYPE_CHECKING, Any

import pytest
import pytest_asyncio

if TYPE_CHECKING:
    from codex_compat.clients.base import Client
    from codex_compat.clients.codex import Codex
    from codex_compat.clients.scripted import Scripted
    from codex_compat.runner.bench import Bench
    from codex_compat.runner.scenario import Scenario
    from codex_compat.subjects.gateway import Gateway
    from codex_compat_upstream.provider import Provider

session_fixture = pytest_asyncio.fixture(scope="session", loop_scope="session")
scenario_fixture = pytest_asyncio.fixture(loop_scope="session")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("codex-compat")
    group.addoption("--compat-target", metavar="NAME|FILE", help="The subject; the reference by default.")
    group.addoption("--compat-variant", metavar="NAME", help="A variant of the subject's profile.")
    group.addoption("--compat-codex", metavar="VERSION|PATH", help="The Codex CLI to use.")
    group.addoption("--compat-isolation", metavar="NAME", help="namespaces (the default) or docker.")
    group.addoption("--compat-keep", action="store_true", help="Keep the files of each failed case.")
    group.addoption("--compat-out", metavar="DIR", help="Write evidence of failures under this folder.")
    group.addoption("--compat-scratch", metavar="DIR", help="Make scratch folders under this one.")
    parser.addini("compat_target", "The default for --compat-target.")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Receiver(), "codex-compat-receiver")


class Receiver:
    """Gathers the findings that ride on test reports, from this process or from xdist workers."""

    def __init__(self) -> None:
        self.received: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if findings := getattr(report, "compat_findings", None):
            self.received.append(findings)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.received and session.exitstatus == pytest.ExitCode.OK:
            from codex_compat.runner.hooks import broken_invariants

            if broken_invariants(self.received):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.received:
            from codex_compat.runner.hooks import summary_lines

            for line in summary_lines(self.received):
                terminalreporter.line(line)


def _is_contract(item: pytest.Item) -> bool:
    return "compat_bench" in getattr(item, "fixturenames", ())


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if any(map(_is_contract, items)):
        from codex_compat.runner.hooks import fit_to_target

        fit_to_target(config, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if _is_contract(item):
        from codex_compat.runner.hooks import attach_findings

        attach_findings(item, call, report)
    return report


@session_fixture
async def compat_bench(pytestconfig: pytest.Config) -> AsyncIterator["Bench"]:
    """The sandboxes, providers and subject that this process's scenarios share."""
    from codex_compat.runner.bench import open_bench
    from codex_compat.runner.options import RunOptions

    async with open_bench(RunOptions.of(pytestconfig)) as bench:
        yield bench


@scenario_fixture
async def scenario(request: pytest.FixtureRequest, compat_bench: "Bench") -> AsyncIterator["Scenario"]:
    """The running case, with its notes and its deadline."""
    from codex_compat.runner.scenario import Scenario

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
    from codex_compat.hosts.lease import lease_host

    async with lease_host(scenario) as leased:
        yield leased
