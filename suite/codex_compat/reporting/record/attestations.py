"""A folder with one attestation and the files that it rests on."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from codex_compat.errors import HarnessError
from codex_compat.reporting.documents import read_json, sha256_of, to_json, write_atomically
from codex_compat.reporting.record.model import Attestation
from codex_compat.results.model import Report

ATTESTATION = "attestation.json"


def run_name(report: Report) -> str:
    return f"{report.started}, {report.seconds} s"


def digests_by_name(files: Sequence[Path]) -> dict[str, str]:
    digests = {file.name: sha256_of(file) for file in files}
    if len(digests) < len(files) or ATTESTATION in digests:
        raise HarnessError(f"Each evidence file needs a name of its own, other than {ATTESTATION}.")
    return digests


def write_attestation(attestation: Attestation, files: Sequence[Path], out: Path) -> None:
    if out.exists() and any(out.iterdir()):
        raise HarnessError(f"{out} is not empty. An attestation needs a folder of its own.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=out.parent) as scratch:
        draft = Path(scratch, "attestation")
        draft.mkdir()
        for file in files:
            shutil.copyfile(file, draft / file.name)
        write_atomically(draft / ATTESTATION, to_json(attestation))
        draft.replace(out)


def load_attestation(folder: Path) -> Attestation:
    attestation = read_json(folder / ATTESTATION, Attestation)
    present = {file.name: file for file in folder.iterdir() if file.is_file() and not file.is_symlink()}
    for name, digest in attestation.evidence.items():
        if name not in present or sha256_of(present[name]) != digest:
            raise HarnessError(f"{folder}: the evidence {name!r} is missing, or is not what was attested.")
    return attestation
