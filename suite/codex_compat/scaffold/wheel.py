"""This installed copy of codex-compat as a wheel. That takes neither its source tree nor a network."""

import base64
import csv
import hashlib
import importlib.metadata
import io
import zipfile

from codex_compat import __version__
from codex_compat.packages import CONTRACTS_PACKAGE, package_folder

DISTRIBUTION = "codex-compat"
PACKAGES = ("codex_compat", CONTRACTS_PACKAGE, "codex_compat_reference", "codex_compat_upstream")
_TAG = "py3-none-any"
_STEM = f"codex_compat-{__version__}"
WHEEL_NAME = f"{_STEM}-{_TAG}.whl"


def own_wheel() -> bytes:
    files = {
        file.relative_to(folder.parent).as_posix(): file.read_bytes()
        for folder in map(package_folder, PACKAGES)
        for file in sorted(folder.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }
    info, installed = f"{_STEM}.dist-info", importlib.metadata.distribution(DISTRIBUTION)
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    described = f"Wheel-Version: 1.0\nGenerator: {DISTRIBUTION}\nRoot-Is-Purelib: true\nTag: {_TAG}\n"
    files[f"{info}/WHEEL"] = described.encode()

    record = io.StringIO()
    rows = [(name, _digest(content), len(content)) for name, content in files.items()]
    csv.writer(record).writerows([*rows, (f"{info}/RECORD", "", "")])
    files[f"{info}/RECORD"] = record.getvalue().encode()
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return wheel.getvalue()


def _digest(content: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
