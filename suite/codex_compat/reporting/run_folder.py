"""The folder that holds one run: its report in four forms, and the evidence."""

import itertools
import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from codex_compat.errors import HarnessError
from codex_compat.reporting import markdown
from codex_compat.reporting.consistency import contradictions
from codex_compat.reporting.documents import is_foreign, read_json, to_json
from codex_compat.reporting.html import render_html
from codex_compat.reporting.junit import render_junit
from codex_compat.reporting.ledger import LEDGER, Ledger
from codex_compat.reporting.problems import explained
from codex_compat.results.model import Report, Result

REPORT = "report.json"
# As a compact record keeps it.
PACKED = "report.json.gz"
EVIDENCE = "evidence"
# What tells each of our files from a user's file of the same name.
SIGNATURES = {
    REPORT: b'"generator": "codex-compat"',
    "junit.xml": b'<testsuites name="codex-compat"',
    "report.md": markdown.SIGNATURE.encode(),
    "report.html": b'<meta name="generator" content="codex-compat">',
}


def prepare(out: Path) -> None:
    """Clear what an earlier run left in the folder, and refuse if anything else is in the way."""
    reports, evidence = Ledger(out), Ledger(out / EVIDENCE)
    foreign = [out / name for name, mark in SIGNATURES.items() if is_foreign(out / name, mark)]
    is_a_runs = reports.file.is_file() or evidence.file.is_file()
    if evidence.folder.exists() and not is_a_runs and any(evidence.folder.iterdir()):
        foreign.append(evidence.folder)
    if foreign:
        raise HarnessError(f"{foreign[0]} is not from a codex-compat run. Move it, or choose another --out.")
    untouched = reports.own_files()
    for file in filter(Path.exists, map(out.joinpath, SIGNATURES)):
        if reports.file.is_file() and file not in untouched:
            _set_aside(file)
        else:
            file.unlink()
    reports.file.unlink(missing_ok=True)
    evidence.clear()


def save_evidence(out: Path, place: str, files: Mapping[str, bytes]) -> str:
    """Write one case's evidence, from any process. Returns its place, which moves if the user has files there."""
    ledger = Ledger(out / EVIDENCE)
    for name in itertools.chain([place], (f"{place}-{number}" for number in itertools.count(2))):
        folder = out / name
        present = {path for path in folder.rglob("*") if not path.is_dir() or path.is_symlink()}
        if not (folder.is_symlink() or folder.is_file()) and (not present or present <= ledger.own_files()):
            break
    for path in present:
        path.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        ledger.write(folder / file, content)
    return name


def write_run(report: Report, out: Path) -> None:
    report = explained(report)
    ledger, evidence = Ledger(out), out / EVIDENCE
    if evidence.is_dir() and not evidence.is_symlink() and [*evidence.iterdir()] == [evidence / LEDGER]:
        (evidence / LEDGER).unlink()
        evidence.rmdir()
    ledger.write(out / REPORT, to_json(report))
    ledger.write(out / "junit.xml", render_junit(report).encode())
    ledger.write(out / "report.md", markdown.render_markdown(report).encode())
    ledger.write(out / "report.html", render_html(report).encode())
    markdown.add_to_job_summary(markdown.render_job_summary(report))


def report_file(path: Path) -> Path:
    """A run is named by its folder or by its report.json."""
    if not path.is_dir():
        return path
    return path / PACKED if (path / PACKED).is_file() and not (path / REPORT).exists() else path / REPORT


def load_run(path: Path) -> Report:
    file = report_file(path)
    report = read_json(file, Report)
    if report.snapshots_updated:
        raise HarnessError(
            f"{file} is of a --snapshot-update run, which is no evidence. Run again without it."
        )
    for contradiction in contradictions(report):
        raise HarnessError(f"{file} contradicts itself: it {contradiction}.")
    for result in report.results:
        if result.evidence and not _is_inside_evidence(result.evidence):
            raise HarnessError(f"{file}: the evidence of {result.label} is not inside {EVIDENCE}/.")
    return explained(report)


def read_evidence(result: Result, run: Path) -> dict[str, bytes]:
    """The files of a result's evidence. A run may come from another machine, so links are not followed."""
    assert result.evidence
    source = run.resolve() / result.evidence
    if not source.is_dir():
        raise HarnessError(f"The evidence of {result.label} is missing: {run / result.evidence}")
    if source.resolve() != source or any(path.is_symlink() for path in source.rglob("*")):
        raise HarnessError(f"The evidence of {result.label} holds a symbolic link: {run / result.evidence}")
    return {str(path.relative_to(source)): path.read_bytes() for path in source.rglob("*") if path.is_file()}


def _is_inside_evidence(relative: str) -> bool:
    parts = PurePosixPath(relative).parts
    return len(parts) > 1 and parts[0] == EVIDENCE and ".." not in parts and "\0" not in relative


def _set_aside(file: Path) -> None:
    names = (file.with_suffix(f".edited-{number}{file.suffix}") for number in itertools.count(1))
    file.rename(next(name for name in names if not os.path.lexists(name)))
