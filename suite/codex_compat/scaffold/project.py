"""What `init` writes."""

import json
from collections.abc import Mapping
from pathlib import Path

from codex_compat.profiles import OWN_PROFILE
from codex_compat.profiles.schema import profile_schema
from codex_compat.scaffold.files import filled

SCHEMA_FILE = "codex-compat.schema.json"


def project_files(project: Path, requirement: str, carried: Mapping[Path, bytes]) -> dict[Path, str | bytes]:
    """`carried` is what the requirement names. A noxfile that stays may name something else."""
    usual = project / "noxfile.py"
    taken = usual.exists() and b"codex-compat" not in usual.read_bytes()
    noxfile = "noxfile_compat.py" if taken else usual.name
    values = {
        "profile": OWN_PROFILE,
        "schema": SCHEMA_FILE,
        "nox": f"nox -f {noxfile}" if taken else "nox",
        "requirement": json.dumps(requirement, ensure_ascii=False),
    }
    needed = not (kept := project / noxfile).exists() or requirement.encode() in kept.read_bytes()
    return {
        Path(OWN_PROFILE): filled("profile.toml", **values),
        Path(SCHEMA_FILE): profile_schema(),
        Path("contracts/README.md"): filled("README.md", **values),
        Path(noxfile): filled("noxfile.py", **values),
        Path(".github/workflows/codex-compat.yml"): filled("workflow.yml", **values),
        **dict(carried.items() if needed else ()),
    }
