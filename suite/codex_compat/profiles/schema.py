"""The JSON Schema of a profile."""

import json

import msgspec

from codex_compat.profiles.capabilities import CAPABILITIES
from codex_compat.profiles.model import Profile


def profile_schema() -> str:
    schema = msgspec.json.schema(Profile)
    keys = schema["$defs"]["Profile"]["properties"]
    keys["capabilities"]["items"] = {"enum": [name for names in CAPABILITIES.values() for name in names]}
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2) + "\n"
