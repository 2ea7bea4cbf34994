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

DISTRIBUTION = "codex-compat"


def installed_from() -> str:
    return source_in(importlib.metadata.distribution(DISTRIBUTION).read_text("direct_url.json"))


def source_in(direct_url: str | None) -> str:
    """The URL that the installer recorded (PEP 610), pinned to its commit."""
    if not direct_url:
        raise HarnessError(
            "This copy of codex-compat does not say where it came from. Give --from with its wheel or git URL."
        )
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
