"""Having pytest play chosen cases, in this process or in xdist workers."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec
import pytest

from codex_compat.errors import HarnessError
from codex_compat.runner import discovery, internals
from codex_compat.runner.hooks import decode_findings
from codex_compat.runner.options import as_arguments
from codex_compat.scenario import verdicts
from codex_compat.scenario.findings import Findings
from codex_compat.scenario.options import RunOptions


class Session:
    """A pytest plugin. `receive` gets each case's findings once, after its teardown, and may raise to stop."""

    def __init__(
        self, contracts: discovery.Contracts, chosen: Sequence[str], receive: Callable[[str, Findings], None]
    ) -> None:
        self._sources = contracts.sources_of(chosen)
        self._cases = {node: contracts.cases[node] for node in chosen}
        self._receive = receive
        self._terminal = sys.stdout
        self._pending: dict[str, Findings] = {}
        self._received: set[str] = set()
        self._ended_by: BaseException | None = None

    def play(self, options: RunOptions, workers: int, *, update_snapshots: bool) -> None:
        """Raises KeyboardInterrupt or HarnessError if the cases could not all be played."""
        with tempfile.TemporaryDirectory(prefix="codex-compat-", ignore_cleanup_errors=True) as scratch:
            arguments = [*as_arguments(replace(options, scratch=scratch)), f"--basetemp={scratch}/pytest"]
            if workers > 1:
                arguments += ["-p", "xdist.plugin", f"--numprocesses={workers}", "--maxschedchunk=2"]
            if update_snapshots:
                arguments.append("--snapshot-update")
            status = discovery.run_pytest(self._sources, arguments, self, self._cases)
        for node in list(self._pending):
            self._hand_over(node)
        if self._ended_by:
            raise self._ended_by
        if self._cases.keys() - self._received:
            raise HarnessError(f"pytest ended with status {status} before every case had run.")

    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_keyboard_interrupt(self) -> None:
        self._ended_by = self._ended_by or KeyboardInterrupt()

    def pytest_internalerror(self, excrepr: object) -> None:
        self._ended_by = HarnessError(f"pytest failed: {excrepr}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        node = report.nodeid
        found = None
        if encoded := getattr(report, "compat_findings", None):
            found = decode_findings(encoded)
        elif report.failed:
            found = Findings(
                verdicts.judged(self._cases[node], HarnessError("The worker that ran this case died."))
            )
        if found and (earlier := self._pending.setdefault(node, found)).result.verdict == "pass":
            # A teardown that fails spoils a pass, and leaves what the invariants saw.
            self._pending[node] = msgspec.structs.replace(earlier, result=found.result, fatal=found.fatal)
        if report.when not in ("setup", "call") and node in self._pending:
            self._hand_over(node)

    def _hand_over(self, node: str) -> None:
        found = self._pending.pop(node)
        if found.fatal and self._ended_by:
            return
        self._received.add(node)
        try:
            with contextlib.redirect_stdout(self._terminal):
                self._receive(node, found)
        except HarnessError as error:
            self._ended_by = self._ended_by or error
            internals.stop_session(self._config, str(error))
