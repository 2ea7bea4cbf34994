"""What is kept of a failed scenario, with every credential replaced by its name."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

from codex_compat.runner.traffic import Traffic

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


def write_evidence(folder: Path, traffic: Traffic, logs: Mapping[str, str], redactor: Redactor) -> None:
    exchanges = [
        {
            **exchange.as_json(),
            "from": "client" if exchange in traffic.direct else "subject",
            "headers": {str(name): value for name, value in exchange.headers.items()},
            "body": exchange.body,
        }
        for exchange in sorted(traffic.exchanges + traffic.direct, key=lambda exchange: exchange.at)
    ]
    documents = {"client.json": [vars(call) for call in traffic.calls], "providers.json": exchanges}
    folder.mkdir(parents=True, exist_ok=True)
    for name, document in documents.items():
        (folder / name).write_bytes(orjson.dumps(redactor.json(document), option=orjson.OPT_INDENT_2))
    for name, text in logs.items():
        (folder / name).write_text(redactor.text(text), encoding="utf-8")
