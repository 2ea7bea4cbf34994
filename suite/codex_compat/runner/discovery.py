"""Finding contracts, and calling pytest on them apart from the project's own pytest settings."""

import contextlib
import glob
import inspect
import io
import json
import os
import shlex
import tempfile
from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from codex_compat.errors import HarnessError
from codex_compat.packages import CONTRACTS_PACKAGE, package_folder
from codex_compat.runner import own_files, roll_call
from codex_compat.runner.declaration import DECLARED, case_of
from codex_compat.scenario.case import Case

_PLUGINS = ("codex_compat.plugin", "codex_compat.runner.collection", "pytest_asyncio.plugin", "syrupy")
_UNWANTED = ("cacheprovider", "doctest", "faulthandler", "junitxml", "logging", "pastebin", "unittest")
# This one ends each session with several full garbage collections.
_SLOW = "unraisableexception"

# Each top folder, with files in it.
Sources = Mapping[Path, Sequence[Path]]


@dataclass(frozen=True)
class Contracts:
    sources: Sources
    # Both by the pytest id that a case runs under.
    cases: dict[str, Case]
    files: dict[str, Path]
    functions: dict[str, Callable[..., Awaitable[None]]]

    def sources_of(self, nodes: Iterable[str]) -> Sources:
        wanted = {self.files[node] for node in nodes}
        return {folder: [it for it in files if it in wanted] for folder, files in self.sources.items()}


def run_pytest(sources: Sources, arguments: Sequence[str], plugin: object, chosen: Iterable[str] = ()) -> int:
    """pytest's own output is dropped; `plugin` does the reporting."""
    built_in = package_folder(CONTRACTS_PACKAGE)
    own = [folder for folder in sources if folder != built_in]
    # pytest explains a failed `assert` only in files with these names.
    names = {"test_*.py", *(glob.escape(file.name) for folder in own for file in sources[folder])}
    fixed = [
        *("--disable-plugin-autoload", *(part for name in _PLUGINS for part in ("-p", name))),
        *(part for name in (*_UNWANTED, _SLOW) for part in ("-p", f"no:{name}")),
        *("-c", os.devnull, "--rootdir", "/", f"--confcutdir={built_in}"),
        *("--import-mode=importlib", "--capture=no", "--tb=no", "--no-summary", "-qq", "-W", "ignore"),
        *("-o", "asyncio_default_fixture_loop_scope=session"),
        *("-o", f"pythonpath={shlex.join(map(str, own))}", "-o", f"python_files={shlex.join(names)}"),
    ]
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)
    listed = {
        "folders": {str(top): list(map(str, files)) for top, files in sources.items()},
        "chosen": [*chosen],
    }
    with (
        tempfile.NamedTemporaryFile(prefix="codex-compat-") as listing,
        Path(os.devnull).open("w") as nowhere,
        contextlib.redirect_stdout(nowhere),
    ):
        listing.write(json.dumps(listed).encode())
        listing.flush()
        return pytest.main([*fixed, f"--compat-listing={listing.name}", *arguments, os.devnull], [plugin])


class Collector:
    """Learns every test, and which files could not be loaded."""

    def __init__(self) -> None:
        self.items: list[pytest.Item] = []
        self.problems: list[str] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            lines = [
                line.removeprefix("E").strip()
                for line in report.longreprtext.splitlines()
                if line[:2] == "E "
            ]
            self.problems.append(
                f"Cannot load /{report.nodeid}:\n" + "\n".join(lines or [report.longreprtext])
            )
        elif report.skipped:
            self.problems.append(
                f"/{report.nodeid} skips itself, which would hide its contracts from the report."
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, object, object]:
        try:
            return (yield)
        except SystemExit as ending:
            self.problems.append(f"{collector.path} exits as it is loaded, with: {ending.code}")
            raise

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.items.append(item)


def discover(*own_folders: Path) -> Contracts:
    """The built-in contracts and those in the folders. Raises HarnessError if any that is declared would not run."""
    built_in = package_folder(CONTRACTS_PACKAGE)
    own = {folder: own_files.modules_in(folder) for folder in own_folders}
    sources = {built_in: sorted(built_in.rglob("test_*.py"))}
    sources |= {folder: [it for it in files if it.name != "conftest.py"] for folder, files in own.items()}
    earlier = len(DECLARED)
    items = _collect(sources)
    modules = [file for files in own.values() for file in files]
    faults = [
        *roll_call.faults(DECLARED[earlier:], items),
        *own_files.faults(modules, {declaration.contract for declaration in DECLARED}),
        *own_files.rival_helpers(own),
    ]
    if faults:
        raise HarnessError("\n".join(dict.fromkeys(faults)))
    cases = {item: case for item in roll_call.without_twins(items) if (case := case_of(item))}
    return Contracts(
        sources,
        {it.nodeid: case for it, case in cases.items()},
        {it.nodeid: it.path for it in cases},
        {it.nodeid: inspect.unwrap(it.function) for it in cases if isinstance(it, pytest.Function)},
    )


def _collect(sources: Sources) -> list[pytest.Item]:
    collector = Collector()
    with contextlib.redirect_stderr(io.StringIO()) as complaints:
        status = run_pytest(sources, ["--collect-only"], collector)
    if collector.problems:
        raise HarnessError("\n".join(collector.problems))
    if status == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise HarnessError(f"Cannot load contracts (pytest's status is {status}):\n{complaints.getvalue()}")
    return collector.items
