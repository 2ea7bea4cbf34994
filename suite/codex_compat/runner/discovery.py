"""Finding contracts, and calling pytest on them apart from the project's own pytest settings."""

import contextlib
import io
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import pytest

from codex_compat.errors import HarnessError
from codex_compat.packages import CONTRACTS_PACKAGE, package_folder
from codex_compat.runner.declaration import case_of
from codex_compat.runner.hooks import check_declarations
from codex_compat.scenario.case import Case

USER_FOLDER = "contracts"


def user_files() -> dict[str, Path]:
    """The contracts, helpers and snapshots in ./contracts. In this project's checkout that is none."""
    folder = Path(USER_FOLDER).resolve()
    found = (path for pattern in ("*.py", "snapshots/*.txt") for path in folder.rglob(pattern))
    return {
        path.relative_to(folder).as_posix(): path for path in found if CONTRACTS_PACKAGE not in path.parts
    }


def contract_files() -> list[Path]:
    """A user's file counts by its content, so that a name without `test_` cannot hide a contract."""
    own = (path for path in user_files().values() if path.suffix == ".py" and path.name != "conftest.py")
    mentioning = (path for path in own if b"codex_compat" in path.read_bytes().replace(b"\0", b""))
    return [*sorted(package_folder(CONTRACTS_PACKAGE).rglob("test_*.py")), *sorted(mentioning)]


def run_pytest(arguments: Sequence[str], plugin: object) -> int:
    """pytest's own output is dropped; `plugin` does the reporting."""
    own = Path(USER_FOLDER).resolve()
    plugins = ("codex_compat.plugin", "pytest_asyncio.plugin", "syrupy")
    unwanted: tuple[str, ...] = (
        "cacheprovider",
        "doctest",
        "faulthandler",
        "junitxml",
        "logging",
        "pastebin",
        "unittest",
    )
    # This one ends each session with several full garbage collections.
    unwanted += ("unraisableexception",)
    fixed = [
        *("--disable-plugin-autoload", *(part for name in plugins for part in ("-p", name))),
        *(part for name in unwanted for part in ("-p", f"no:{name}")),
        *("-c", os.devnull, "--rootdir", "/", f"--confcutdir={own}" if own.is_dir() else "--noconftest"),
        *("--import-mode=importlib", "--capture=no", "--tb=no", "--no-summary", "-qq", "-W", "ignore"),
        *("-o", "asyncio_default_fixture_loop_scope=session"),
        *("-o", f"pythonpath={shlex.quote(str(own))}"),
    ]
    os.environ.pop("PYTEST_ADDOPTS", None)
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):  # noqa: PTH123
        return pytest.main([*fixed, *arguments], plugins=[plugin])


class Collector:
    """Learns every case, and the pytest id that it runs under."""

    def __init__(self) -> None:
        self.cases: dict[str, Case] = {}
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

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        try:
            check_declarations(items)
        except HarnessError as error:
            self.problems.append(str(error))
        self.cases = {item.nodeid: case for item in items if (case := case_of(item))}
        items.clear()


def discover() -> dict[str, Case]:
    collector = Collector()
    with contextlib.redirect_stderr(io.StringIO()) as complaints:
        status = run_pytest(["--collect-only", *map(str, contract_files())], collector)
    if collector.problems or not collector.cases:
        if status == pytest.ExitCode.INTERRUPTED and not collector.problems:
            raise KeyboardInterrupt
        raise HarnessError(
            "\n".join(collector.problems) or f"Cannot load contracts:\n{complaints.getvalue()}"
        )
    return collector.cases
