"""A conversation with nothing of the user's in it. Whatever is not known to be public is replaced."""

import base64
import itertools
import re
from typing import Any

from msgspec.structs import replace

from codex_compat.clients.payloads import PIXEL
from codex_compat.replay.conversation import Conversation
from codex_compat.replay.public_words import public_words
from codex_compat.replay.recorded_items import NOWHERE, SEAL
from codex_compat.replay.stand_in_text import Scrambler

# The smallest picture of each type. Decoders stop at its end, so anything may follow.
PICTURES = {
    "image/png": PIXEL.partition(",")[2],
    "image/gif": "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7",
    "image/webp": "UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==",
    "image/jpeg": (
        "/9j/2wBDAAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQH/"
        "wAALCAABAAEBAREA/8QAFAABAAAAAAAAAAAAAAAAAAAAAP/EABQQAQAAAAAAAAAAAAAAAAAAAAD/2gAIAQEAAD8AP//Z"
    ),
}
# Under these keys even a single public word is the user's.
PROSE = ("text", "output", "input", "description", "definition", "result", SEAL)
_DATA_URL = re.compile(rf"data:({'|'.join(PICTURES)}|audio/wav|audio/mpeg|application/pdf);base64,")
_NAME = re.compile(r"[\w$.-]{1,128}")
_PREFIX = re.compile(r"(?:(?:msg|amsg|rs|fco?|ctco?|cmp|call|toolu|at|ws|ig|tsc|tso|lsh|file)[_-]|mcp__)?")
_HEXADECIMAL = re.compile(r"[0-9a-f-]{16,}")
_ATTEMPTS_AT_ONE_LENGTH = 8


def with_stand_ins(conversation: Conversation) -> Conversation:
    stand_ins = StandIns()
    steps = (
        step if step.name == "forget" else replace(step, arguments=tuple(map(stand_ins.of, step.arguments)))
        for step in conversation.steps
    )
    return replace(conversation, steps=tuple(steps))


class StandIns:
    """Equal values get equal stand-ins, and different names different ones."""

    def __init__(self) -> None:
        self._scrambler = Scrambler(self._name)
        self._texts: dict[str, str] = {}
        self._names = {word: word for word in public_words()}
        self._taken = set(self._names)

    def of(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {self._name(name): self.of(part, name) for name, part in value.items()}
        if isinstance(value, list):
            return [self.of(part, key) for part in value]
        if isinstance(value, str):
            return self._string(value, key)
        if value is None or value in (0, 1, -1) or (key == SEAL and type(value) is int):
            return value
        digits = len(str(abs(int(value))))
        return type(value)(10 ** (digits - 1) + 1) * (-1 if value < 0 else 1) + (0.5 if value % 1 else 0)

    def _string(self, value: str, key: str) -> str:
        if value == NOWHERE:
            return value
        if key == "$ref":
            return "/".join(map(self._name, value.split("/")))
        if key in ("name", "namespace", "id", "call_id", "required") or (
            key not in PROSE and _NAME.fullmatch(value)
        ):
            return self._name(value)
        if value not in self._texts:
            found = _DATA_URL.match(value)
            self._texts[value] = self._file(found, len(value)) if found else self._scrambler.text(value)
        return self._texts[value]

    def _name(self, name: str) -> str:
        if name not in self._names:
            rest = _PREFIX.sub("", name, count=1)
            prefix = name[: len(name) - len(rest)]
            for attempt in itertools.count():
                drawn = self._scrambler.characters(rest, hexadecimal=bool(_HEXADECIMAL.fullmatch(rest)))
                longer = str(len(self._taken) + attempt) if attempt >= _ATTEMPTS_AT_ONE_LENGTH else ""
                if (new := prefix + drawn + longer) not in self._taken:
                    break
            self._names[name] = new
            self._taken.add(new)
        return self._names[name]

    def _file(self, heading: re.Match[str], length: int) -> str:
        start = base64.b64decode(PICTURES.get(heading[1], ""))
        padding = self._scrambler.noise(max(0, (length - heading.end()) // 4 * 3 - len(start)))
        return heading[0] + base64.b64encode(start + padding).decode()
