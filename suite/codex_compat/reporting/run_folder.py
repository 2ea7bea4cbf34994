"""The folder that holds one run: its report in four forms, and the evidence."""

import os
import shutil
from collections import Counter
from pathlib import Path, PurePosixPath

from codex_compat.errors import HarnessError
from codex_compat.reporting import markdown
from codex_compat.reporting.documents import is_foreign, read_json, to_json, write_atomically
from codex_compat.reporting.html import render_html
from codex_compat.reporting.junit import render_junit
from codex_compat.results.model import Report, Result

REPORT = "report.json"
EVIDENCE = "evidence"
# Marks an evidence folder as a run's, and says which files in it the run wrote.
INVENTORY = ".codex-compat"
# What tells each of our files from a user's file of the same name.
SIGNATURES = {
    REPORT: b'"generator": "codex-compat"',
    "junit.xml": b'<testsuites name="codex-compat"',
    "report.md": markdown.SIGNATURE.encode(),
    "report.html": b'<meta name="generator" content="codex-compat">',
}


def prepare(out: Path) -> None:
    """Clear what an earlier run left in the folder, and refuse if anything else is in the way."""
    evidence = out / EVIDENCE
    foreign = [out / name for name, mark in SIGNATURES.items() if is_foreign(out / name, mark)]
    if evidence.exists() and not (evidence / INVENTORY).is_file() and any(evidence.iterdir()):
        foreign.append(evidence)
    if foreign:
        raise HarnessError(f"{foreign[0]} is not from a codex-compat run. Move it, or choose another --out.")
    for name in SIGNATURES:
        (out / name).unlink(missing_ok=True)
    if (evidence / INVENTORY).is_file():
        _clear_evidence(evidence)
    evidence.mkdir(parents=True, exist_ok=True)
    # Until the run ends, the inventory lists what is not the run's.
    _write_inventory(evidence, "all but", _files(evidence))


def write_run(report: Report, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    _close_inventory(out / EVIDENCE)
    write_atomically(out / REPORT, to_json(report))
    write_atomically(out / "junit.xml", render_junit(report).encode())
    write_atomically(out / "report.md", markdown.render_markdown(report).encode())
    write_atomically(out / "report.html", render_html(report).encode())
    markdown.add_to_job_summary(markdown.render_job_summary(report))


def report_file(path: Path) -> Path:
    """A run is named by its folder or by its report.json."""
    return path / REPORT if path.is_dir() else path


def load_run(path: Path) -> Report:
    file = report_file(path)
    report = read_json(file, Report)
    for label, times in Counter(result.label for result in report.results).most_common(1):
        if times > 1:
            raise HarnessError(f"{file} lists {label} {times} times.")
    for result in report.results:
        if result.evidence and not _is_inside_evidence(result.evidence):
            raise HarnessError(f"{file}: the evidence of {result.label} is not inside {EVIDENCE}/.")
    return report


def copy_evidence(result: Result, run: Path, to: Path) -> None:
    """Copy a result's evidence folder. A run may come from another machine, so links are not followed."""
    assert result.evidence
    source = run.resolve() / result.evidence
    if not source.is_dir():
        raise HarnessError(f"The evidence of {result.label} is missing: {run / result.evidence}")
    if source.resolve() != source or any(path.is_symlink() for path in source.rglob("*")):
        raise HarnessError(f"The evidence of {result.label} holds a symbolic link: {run / result.evidence}")
    shutil.copytree(source, to, dirs_exist_ok=True)


def _is_inside_evidence(relative: str) -> bool:
    parts = PurePosixPath(relative).parts
    return len(parts) > 1 and parts[0] == EVIDENCE and ".." not in parts and "\0" not in relative


def _files(evidence: Path) -> set[str]:
    found = (path for path in evidence.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(evidence).as_posix() for path in found} - {INVENTORY}


def _write_inventory(evidence: Path, rule: str, names: set[str]) -> None:
    write_atomically(evidence / INVENTORY, os.fsencode("\n".join([rule, *sorted(names)])))


def _own_files(evidence: Path) -> set[str]:
    rule, *names = os.fsdecode((evidence / INVENTORY).read_bytes()).split("\n")
    return _files(evidence).difference(names) if rule == "all but" else _files(evidence).intersection(names)


def _clear_evidence(evidence: Path) -> None:
    for name in _own_files(evidence):
        (evidence / name).unlink()
    for folder in sorted(evidence.rglob("*"), reverse=True):
        if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
            folder.rmdir()


def _close_inventory(evidence: Path) -> None:
    if not (evidence / INVENTORY).is_file():
        return
    if [path.name for path in evidence.iterdir()] == [INVENTORY]:
        (evidence / INVENTORY).unlink()
        evidence.rmdir()
    else:
        _write_inventory(evidence, "only", _own_files(evidence))
