"""Running `verify` once for each subject and Codex version."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from codex_compat import __version__
from codex_compat.codex_binary import pinned
from codex_compat.errors import HarnessError
from codex_compat.profiles.loading import load_target
from codex_compat.reporting.baseline import load_baseline
from codex_compat.reporting.markdown import JOB_SUMMARY_VARIABLE
from codex_compat.reporting.run_folder import REPORT, load_run, prepare
from codex_compat.reporting.terminal import show
from codex_compat.results.failures import Severity
from codex_compat.results.model import Isolation, Report, SubjectBuild
from codex_compat.subjects.build import declared_build


def run_matrix(
    targets: Sequence[str],
    versions: Sequence[str],
    selection: str | None,
    baselines: Sequence[Path],
    fail_on: Severity,
    out: Path,
) -> list[Report]:
    subjects = {target: declared_build(load_target(target)) for target in targets}
    known = _assign(baselines, subjects)
    reports = []
    for number, (target, subject) in enumerate(subjects.items(), 1):
        for version in dict.fromkeys(pinned(each) or "" for each in versions) or [""]:
            folder = out / re.sub(r"[^\w.]+", "-", f"{number}-{subject.name}-codex-{version or 'bundled'}")
            options = {
                "--target": target,
                "--codex": version,
                "-k": selection,
                "--baseline": known.get(target),
                "--fail-on": fail_on,
            }
            show(f"\n{subject.title} with Codex {version or 'as bundled'}", bold=True)
            prepare(folder)
            _verify([str(word) for pair in options.items() if pair[1] for word in pair] + [f"--out={folder}"])
            reports.append(load_run(folder) if (folder / REPORT).exists() else _unstarted(subject, version))
            if reports[-1].interrupted:
                raise HarnessError("A run was interrupted, so no table was written.")
    return reports


def _assign(baselines: Sequence[Path], subjects: dict[str, SubjectBuild]) -> dict[str, Path]:
    """Of several baselines for one subject, that which was written from its version applies."""
    known: dict[str, Path] = {}
    for path in baselines:
        baseline = load_baseline(path)
        its_targets = [target for target, subject in subjects.items() if subject.name == baseline.subject]
        if not its_targets:
            raise HarnessError(f"{path} is for {baseline.subject}, which is no --target.")
        known |= {
            it: path for it in its_targets if it not in known or subjects[it].version == baseline.version
        }
    return known


def _verify(arguments: list[str]) -> None:
    # The table goes into the job summary in place of each run's report.
    environment = {name: value for name, value in os.environ.items() if name != JOB_SUMMARY_VARIABLE}
    command = [sys.executable, "-m", "codex_compat", "verify", *arguments]
    with subprocess.Popen(command, env=environment) as process:
        previous = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        try:
            process.wait()
        finally:
            signal.signal(signal.SIGTERM, previous)
    if process.returncode == -signal.SIGTERM:
        raise HarnessError("A run was interrupted, so no table was written.")


def _unstarted(subject: SubjectBuild, version: str) -> Report:
    """A run that wrote no report still gets its row."""
    return Report(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds=0,
        suite_version=__version__,
        codex_version=version or "bundled",
        contracts_sha256="",
        subject=subject,
        isolation=Isolation(backend="none"),
        error="The run could not start.",
        results=(),
    )
