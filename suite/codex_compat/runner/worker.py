"""A process in which pytest plays whichever case it is handed next."""

import contextlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from multiprocessing.connection import Connection

import msgspec
import pytest

from codex_compat.errors import CannotGoOn, HarnessError
from codex_compat.runner import discovery, internals
from codex_compat.runner.hooks import decode_findings
from codex_compat.runner.options import as_arguments
from codex_compat.scenario import verdicts
from codex_compat.scenario.case import Case
from codex_compat.scenario.findings import Findings
from codex_compat.scenario.options import RunOptions


def work(
    pipe: Connection, sources: discovery.Sources, cases: Mapping[str, Case], options: RunOptions, *flags: str
) -> None:
    """Answers each pytest id on the pipe with that case's findings, until the pipe closes."""
    # Ctrl-C is for the run's own process, which then stops its workers in order.
    os.setpgid(0, 0)
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(
            prefix="codex-compat-", dir=options.scratch, ignore_cleanup_errors=True
        ) as scratch,
    ):
        arguments = [*as_arguments(replace(options, scratch=scratch)), f"--basetemp={scratch}/pytest", *flags]
        discovery.run_pytest(sources, arguments, _Worker(pipe, cases), cases)


class _Worker:
    """A pytest plugin."""

    def __init__(self, pipe: Connection, cases: Mapping[str, Case]) -> None:
        self._pipe = pipe
        self._cases = cases
        self._found: Findings | None = None
        self._node = next(iter(cases))

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {item.nodeid: item for item in session.items}
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                self._node, self._found = self._pipe.recv_bytes().decode(), None
                if self._node in items:
                    internals.run_alone(items[self._node])
                self._answer(self._found or self._unjudged(CannotGoOn("pytest did not play this case.")))
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if encoded := getattr(report, "compat_findings", None):
            found = decode_findings(encoded)
        elif report.failed:
            found = self._unjudged(HarnessError(f"pytest failed: {report.longreprtext[-600:]}"))
        else:
            return
        if self._found is None:
            self._found = found
        elif self._found.result.verdict == "pass":
            # A teardown that fails spoils a pass, and leaves what the invariants saw.
            self._found = msgspec.structs.replace(self._found, result=found.result, fatal=found.fatal)

    def pytest_internalerror(self, excrepr: object) -> None:
        self._answer(self._unjudged(CannotGoOn(f"pytest failed: {excrepr}")))

    def _answer(self, findings: Findings) -> None:
        self._pipe.send_bytes(msgspec.json.encode(findings))

    def _unjudged(self, error: HarnessError) -> Findings:
        return Findings(verdicts.judged(self._cases[self._node], error), fatal=isinstance(error, CannotGoOn))
