"""The folder that holds a record: record.json, record.md, and copies of all that they rest on."""

import gzip
import hashlib
import itertools
import json
import shutil
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from codex_compat.errors import HarnessError
from codex_compat.reporting.documents import is_foreign, read_json, sha256_of, to_json, write_atomically
from codex_compat.reporting.record.attestations import (
    ATTESTATION,
    load_attestation,
    write_attestation,
)
from codex_compat.reporting.record.claims import SOURCES, make_record, run_folder_name
from codex_compat.reporting.record.model import Language, Record
from codex_compat.reporting.record.page import Page
from codex_compat.reporting.run_folder import PACKED, REPORT, SIGNATURES, load_run, read_evidence, report_file
from codex_compat.results.model import Report

RECORD = "record.json"
PAGE = "record.md"
EARLIER = "earlier"
# record.json arrives last and leaves first, so where it is, the rest of its record is too.
PARTS = (SOURCES, PAGE, RECORD)


def write_record(sources: Sequence[Path], out: Path, language: Language, *, compact: bool = False) -> Record:
    """`sources` are runs and attestations. A record already in `out` moves to earlier/."""
    attested = {path: load_attestation(path) for path in sources if (path / ATTESTATION).is_file()}
    files = dict.fromkeys(report_file(path) for path in sources if path not in attested)
    runs = sorted(((load_run(file), file) for file in files), key=lambda run: _start(*run))
    if not runs:
        raise HarnessError("A record needs at least one run.")
    now = datetime.now(UTC).isoformat(timespec="seconds")
    record = make_record([report for report, _ in runs], [*attested.values()], date=now, language=language)
    _refuse_foreign_files(out)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as scratch:
        draft = Path(scratch)
        for number, (report, file) in enumerate(runs, 1):
            _copy_run(report, file, draft / run_folder_name(number), compact=compact)
        for number, (folder, attestation) in enumerate(attested.items(), 1):
            evidence = [folder / name for name in attestation.evidence]
            write_attestation(attestation, evidence, draft / SOURCES / f"attestation-{number}")
        write_atomically(draft / PAGE, Page(record).render().encode())
        record = replace(record, files={name: sha256_of(path) for name, path in _files(draft).items()})
        record = replace(record, sha256=_digest(msgspec.json.decode(to_json(record))))
        write_atomically(draft / RECORD, to_json(record, indent=0 if compact else 2))
        _set_earlier_record_aside(out)
        for name in PARTS:
            (draft / name).rename(out / name)
    return record


def check_record(folder: Path) -> tuple[Record, list[str]]:
    """The record, and each way in which the folder is not as it was written."""
    record = read_json(folder / RECORD, Record)
    problems = [] if _digest(read_json(folder / RECORD, dict)) == record.sha256 else [f"{RECORD} was edited."]
    present = _files(folder)
    problems += (f"{name} is missing." for name in record.files if name not in present)
    for name, path in present.items():
        if name not in record.files:
            problems.append(f"{name} was added.")
        elif sha256_of(path) != record.files[name]:
            problems.append(f"{name} was edited{_line_ending_hint(path, record.files[name])}.")
    return record, problems


def _start(report: Report, file: Path) -> datetime:
    try:
        return datetime.fromisoformat(report.started).astimezone(UTC)
    except (ValueError, OverflowError):
        raise HarnessError(f"{file}: `started` is not an ISO 8601 time.") from None


def _copy_run(report: Report, file: Path, to: Path, *, compact: bool) -> None:
    to.mkdir(parents=True)
    if file.suffix == ".gz":
        shutil.copyfile(file, to / PACKED)
    elif compact:
        (to / PACKED).write_bytes(gzip.compress(file.read_bytes(), mtime=0))
    else:
        shutil.copyfile(file, to / REPORT)
    for result in report.results:
        if result.evidence:
            (to / result.evidence).mkdir(parents=True, exist_ok=True)
            for name, content in read_evidence(result, file.parent).items():
                (copy := to / result.evidence / name).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)


def _files(folder: Path) -> dict[str, Path]:
    paths = [folder / PAGE, *sorted((folder / SOURCES).rglob("*"))]
    return {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}


def _digest(document: dict[str, Any]) -> str:
    """Of the content, not its layout, so that reformatting record.json is no edit."""
    content = {key: value for key, value in document.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _line_ending_hint(path: Path, digest: str) -> str:
    with path.open("rb") as file:
        unconverted = hashlib.sha256()
        for line in file:
            unconverted.update(line.replace(b"\r\n", b"\n"))
    return ": its line endings became CRLF" if unconverted.hexdigest() == digest else ""


def _refuse_foreign_files(out: Path) -> None:
    if (out / RECORD).exists() and not is_foreign(out / RECORD, SIGNATURES[REPORT]):
        return
    for name in PARTS:
        if (out / name).exists():
            raise HarnessError(f"{out / name} is not part of a record. Move it, or choose another --out.")


def _set_earlier_record_aside(out: Path) -> None:
    if not (out / RECORD).exists():
        return
    places = (out / EARLIER / str(number) for number in itertools.count(1))
    place = next(place for place in places if not place.exists())
    place.mkdir(parents=True)
    for name in reversed(PARTS):
        if (out / name).exists():
            (out / name).rename(place / name)
