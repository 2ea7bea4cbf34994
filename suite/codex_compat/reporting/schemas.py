"""The published JSON Schemas. `python -m codex_compat.reporting.schemas DIR` writes them."""

import sys
from pathlib import Path

import msgspec

from codex_compat.reporting.documents import to_json, write_atomically
from codex_compat.reporting.record.model import Record
from codex_compat.results.model import Report

# These have defaults in the models, but every file has them and readers may rely on that.
ALWAYS_WRITTEN = {
    "Report": ["format"],
    "Result": ["seconds", "message"],
    "Record": ["format", "files", "sha256"],
}


def schemas() -> dict[str, bytes]:
    published = {}
    for model in (Report, Record):
        schema = msgspec.json.schema(model)
        for name, definition in schema["$defs"].items():
            definition["required"] += ALWAYS_WRITTEN.get(name, [])
        dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        published[f"{model.__name__.lower()}.schema.json"] = to_json(dialect | schema)
    return published


if __name__ == "__main__":
    for file_name, content in schemas().items():
        write_atomically(Path(sys.argv[1], file_name), content)
