"""Where a generated noxfile installs codex-compat from.

Never by its bare name: on a package index that name could belong to anyone.
"""

import importlib.metadata
import json
import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from codex_compat.errors import HarnessError
from codex_compat.scaffold.wheel import DISTRIBUTION, WHEEL_NAME, own_wheel

# Unlike `vendor`, `wheels` and `dist`, this is in nobody's .gitignore.
WHEEL_FOLDER = Path(".github/codex-compat")


def reachable_requirement(given: str | None, project: Path) -> tuple[str, dict[Path, bytes]]:
    """What the noxfile is to install, and the files that the project needs so that CI finds it."""
    if given:
        requirement = requirement_for(given, project)
        if not (only_on_this_machine(requirement) and (file := Path(requirement)).is_file()):
            return requirement, {}
        return _carried(file.name, file.read_bytes())
    source = source_in(importlib.metadata.distribution(DISTRIBUTION).read_text("direct_url.json"))
    # A local origin may be gone, changed or ignored by git, so this copy itself is packed.
    if source is None or re.match(r"(\w+\+)?file:", source):
        return _carried(WHEEL_NAME, own_wheel())
    return requirement_for(source, project), {}


def _carried(name: str, content: bytes) -> tuple[str, dict[Path, bytes]]:
    files = {WHEEL_FOLDER / name: content, WHEEL_FOLDER / ".gitignore": b"# CI installs from here.\n!*\n"}
    return f"./{(WHEEL_FOLDER / name).as_posix()}", files


def source_in(direct_url: str | None) -> str | None:
    """The URL that the installer recorded (PEP 610), pinned to its commit."""
    if not direct_url:
        return None
    record = json.loads(direct_url)
    url: str = record["url"]
    if checkout := record.get("vcs_info"):
        url = f"{checkout['vcs']}+{url}@{checkout['commit_id']}"
    return f"{url}#subdirectory={record['subdirectory']}" if "subdirectory" in record else url


def requirement_for(source: str, project: Path) -> str:
    """What to give pip. A file inside the project is named relative to it, so that CI finds it too."""
    if source.startswith("file:"):
        path = Path(url2pathname(urlsplit(source).path))
    elif "://" in source:
        # The noxfile is committed, so it must not hold a token. SSH needs its user name.
        return f"{DISTRIBUTION} @ " + re.sub(r"(https?://)[^/]*@", r"\1", source)
    elif not (path := Path(source).resolve()).exists():
        raise HarnessError(f"--from {source} is neither a file nor a URL such as git+https://HOST/PATH@TAG.")
    return f"./{path.relative_to(project).as_posix()}" if path.is_relative_to(project) else str(path)


def only_on_this_machine(requirement: str) -> bool:
    return Path(requirement).is_absolute() or "+file:" in requirement
