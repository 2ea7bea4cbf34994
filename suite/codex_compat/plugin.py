"""The pytest plugin. It imports little and does nothing until a project declares a contract."""

import inspect
import sys
from collections.abc import AsyncIterator, Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
import pytest_asyncio

from codex_compat.profiles import OWN_PROFILE
from codex_compat.runner import internals

if TYPE_CHECKING:
    from codex_compat.scenario.environment import Environment

_LOOP_SCOPE = "asyncio_default_fixture_loop_scope"
_HAS_FIXTURES = pytest.StashKey[bool]()
_COLLECTED = pytest.StashKey[list[pytest.Item | pytest.Collector]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("codex-compat")
    group.addoption(
        "--compat-target",
        metavar="NAME|FILE",
        help=f"The subject; by default {OWN_PROFILE} if there is one, else the reference.",
    )
    group.addoption("--compat-variant", metavar="NAME", help="A variant of the subject's profile.")
    group.addoption("--compat-codex", metavar="VERSION|PATH", help="The Codex CLI to use.")
    group.addoption("--compat-isolation", metavar="NAME", help="namespaces (the default) or docker.")
    group.addoption("--compat-keep", action="store_true", help="Keep the files of each failed case.")
    group.addoption("--compat-out", metavar="DIR", help="Write evidence of failures under this folder.")
    group.addoption("--compat-scratch", metavar="DIR", help="Make scratch folders under this one.")
    group.addoption("--compat-silence", metavar="SECONDS", type=float, help="The length of a silence.")
    parser.addini("compat_target", "The default for --compat-target.")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Receiver(), "codex-compat-receiver")
    if not (config.option.compat_target or config.getini("compat_target")):
        here = config.invocation_params.dir
        own = (folder / OWN_PROFILE for folder in (config.rootpath, here, *here.parents))
        config.option.compat_target = next((str(file) for file in own if file.is_file()), None)
    if (config.option.compat_target or config.getini("compat_target")) and not config.getini(_LOOP_SCOPE):
        # pytest-asyncio does the same by default, but warns at every run until it is told to.
        internals.set_ini(config, _LOOP_SCOPE, "fixture-scope")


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
            from codex_compat.runner.options import options_of

            terminalreporter.line(f"codex-compat target: {options_of(terminalreporter.config).target}")
            for line in summary_lines(self.received):
                terminalreporter.line(line)


def _is_contract(item: pytest.Item) -> bool:
    return "compat_environment" in getattr(item, "fixturenames", ())


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    """In a `contracts` folder, a name without `test_` hides no contract."""
    found = yield
    if (
        not found
        and file_path.suffix == ".py"
        and "contracts" in file_path.parts
        and file_path.name != "conftest.py"
    ):
        from codex_compat.runner.signs import may_hold_contracts

        if may_hold_contracts(file_path) and "contracts" in Path(parent.nodeid or parent.name).parts:
            return [pytest.Module.from_parent(parent, path=file_path)]
    return found


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if isinstance(collector, pytest.Module | pytest.Class) and not report.failed:
        collector.config.stash.setdefault(_COLLECTED, []).extend([collector, *report.result])
    return report


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    # `verify` has checked its files already.
    if "codex_compat.runner.declaration" in sys.modules and not config.getoption("compat_listing", None):
        from codex_compat.runner.hooks import check_collected

        check_collected(config.stash.get(_COLLECTED, []))
    if any(map(_is_contract, items)):
        from codex_compat.runner.hooks import fit_to_target

        fit_to_target(config, items)
        for item in filter(_is_contract, items):
            # Snapshots are named after the contract on purpose.
            item.add_marker(pytest.mark.filterwarnings(r"ignore:\s*Can not relate snapshot"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if _is_contract(item):
        from codex_compat.runner.hooks import attach_findings

        attach_findings(item, call, report)
    return report


def _was_declared(obj: object) -> bool:
    marks = getattr(obj, "pytestmark", ()) if inspect.isfunction(obj) else ()
    return any(mark.args[:1] == ("compat_playing",) for mark in marks)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, obj: object) -> None:
    """Names such as `client` and `host` belong to other plugins too, so ours exist only beside a contract."""
    if _HAS_FIXTURES not in collector.stash and _was_declared(obj):
        from codex_compat.runner import fixtures

        collector.stash[_HAS_FIXTURES] = True
        internals.offer_fixtures(collector, fixtures)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def compat_environment(pytestconfig: pytest.Config) -> AsyncIterator["Environment"]:
    """The sandboxes, providers and subject that this process's scenarios share."""
    from codex_compat.runner.options import options_of
    from codex_compat.scenario.environment import open_environment

    async with open_environment(options_of(pytestconfig)) as environment:
        yield environment
