"""Replacing each credential by its name, in all that a run shows or keeps."""

import re
from collections.abc import Mapping
from typing import Any

MAX_TEXT = 4000
MAX_LIST = 400
MAX_DEPTH = 40
_SECRET_HEADERS = ("authorization", "proxy-authorization", "cookie", "set-cookie", "x-api-key", "api-key")
_JWT = re.compile(r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*")


class Redactor:
    def __init__(self, credentials: Mapping[str, str]) -> None:
        # A very short value is no secret, and replacing it would garble every word that holds it.
        longest_first = sorted((secret for secret in credentials if len(secret) >= 4), key=len, reverse=True)
        self._credentials = {secret: credentials[secret] for secret in longest_first}

    def text(self, text: str) -> str:
        for secret, name in self._credentials.items():
            text = text.replace(secret, f"[{name}]")
        return _JWT.sub("[token]", text).encode(errors="replace").decode()

    def json(self, value: Any, depth: int = 0) -> Any:
        """Also cuts long texts and lists, so that evidence stays small enough to read."""
        if isinstance(value, str):
            text = self.text(value)
            return (
                text
                if len(text) <= MAX_TEXT
                else f"{text[:MAX_TEXT]}[{len(text) - MAX_TEXT} more characters]"
            )
        if isinstance(value, dict | list) and depth > MAX_DEPTH:
            return "[nested too deeply]"
        if isinstance(value, dict):
            return {self.text(key): self._field(key, part, depth) for key, part in value.items()}
        if isinstance(value, list):
            if len(value) > MAX_LIST:
                half = MAX_LIST // 2
                value = [*value[:half], f"[{len(value) - MAX_LIST} more]", *value[-half:]]
            return [self.json(part, depth + 1) for part in value]
        return value

    def _field(self, key: str, value: Any, depth: int) -> Any:
        redacted = self.json(value, depth + 1)
        return "[redacted]" if key.lower() in _SECRET_HEADERS and redacted == value else redacted
