"""Filling a template, and writing it where there is no file yet."""

from pathlib import Path
from string import Template


class _Template(Template):
    # Profiles and workflows use `$` themselves.
    delimiter = "%%"


def filled(template: str, **values: str) -> str:
    file = Path(__file__).parent / "templates" / f"{template}.in"
    return _Template(file.read_text(encoding="utf-8")).substitute(values)


def write_new(path: Path, content: str | bytes) -> bool:
    """False where something is there already, which is left as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
    except FileExistsError:
        return False
    return True
