"""Replacing each secret by a name, in all that a run shows or keeps."""

import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from operator import eq
from typing import Any

from codex_compat.recording.encodings import encoded_forms
from codex_compat.scenario.suspects import SHAPES, is_ordinary

MAX_TEXT = 4000
MAX_LIST = 400
MAX_DEPTH = 40
# A very short value is no secret, and replacing it would garble every word that holds it.
SHORTEST_SECRET = 4
# This much of a secret's start is hidden where a quotation was cut off.
SHORTEST_START = 8
# With more, one pass over a text is quicker than a search for each.
FEW_STARTS = 300
_SECRET_HEADERS = ("authorization", "proxy-authorization", "cookie", "set-cookie", "x-api-key", "api-key")
_CUT = re.compile(r"$|\n|…|\.\.\.")


class Redactor:
    """`credentials` maps each known secret to its name. `suspected` ones have none."""

    def __init__(self, credentials: Mapping[str, str], suspected: Iterable[str] = ()) -> None:
        names = dict.fromkeys(suspected, "redacted") | dict(credentials)
        forms = {
            form: f"[{name}]"
            for secret, name in names.items()
            for part in {secret, secret.strip(), *(line for line in secret.splitlines() if len(line) >= 16)}
            if len(part) >= SHORTEST_SECRET
            for form in encoded_forms(part)
        }
        self._by_start: dict[str, list[tuple[str, str]]] = {}
        for form, name in forms.items():
            self._by_start.setdefault(form[:SHORTEST_START], []).append((form, name))
        self._start_lengths = set(map(len, self._by_start))
        self._done: dict[str, str] = {}

    def text(self, text: str) -> str:
        if text not in self._done:
            self._done[text] = self._hidden(text.encode(errors="replace").decode())
        return self._done[text]

    def _hidden(self, text: str) -> str:
        found = (pair for start in self._starts_in(text) for pair in self._by_start[start])
        present = sorted(found, key=lambda pair: (-len(pair[0]), pair))
        for form, name in present:
            text = text.replace(form, name)
        for form, name in present:
            text = _without_cut_starts(text, form, name)
        for shape in SHAPES:
            text = shape.sub(lambda found: found[0].replace(found[1], "[token]"), text)
        return text

    def _starts_in(self, text: str) -> Iterable[str]:
        if len(self._by_start) <= FEW_STARTS:
            return [start for start in self._by_start if start in text]
        pieces = (text[at : at + size] for size in self._start_lengths for at in range(len(text)))
        return self._by_start.keys() & pieces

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


def _without_cut_starts(text: str, form: str, name: str) -> str:
    at = len(text)
    while (at := text.rfind(form[:SHORTEST_START], 0, at)) >= 0:
        end = at + sum(1 for _ in takewhile(bool, map(eq, form, text[at : at + len(form)])))
        # A mere suspect may well begin with an everyday value.
        plain = is_ordinary(text[at:end]) if name == "[redacted]" else text[at:end].isalpha()
        if _CUT.match(text, end) and not plain:
            text = text[:at] + name + text[end:]
    return text
