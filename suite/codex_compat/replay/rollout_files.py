"""The lines of a rollout, after those of the files that a fork or a revert continues.

No message here quotes a file's content or name, which are the user's.
"""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import orjson

from codex_compat.errors import HarnessError
from codex_compat.recording.compression import zstd
from codex_compat_upstream.reading import object_in
from codex_compat_upstream.replies import Json

MAX_BYTES = 64 * 2**20
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ID_LENGTH = 36
TOO_LARGE = f"The rollout holds more than {MAX_BYTES // 2**20} MB, which is the most that `replay` takes."


class Line(NamedTuple):
    type: str
    payload: Json
    # 0 in a base file.
    number: int = 0
    # Only paginated history counts its lines.
    ordinal: object = None


@dataclass
class RolloutFiles:
    path: Path
    # What could not be read, in words.
    left_out: list[str] = field(default_factory=list)
    _unread: int = MAX_BYTES

    def lines(self) -> list[Line]:
        files, opened = [list(self._lines(self.path, "The rollout"))], {self.path.name}
        while files[-1] and (base := object_in(files[-1][0].payload.get("history_base"))):
            path = self._neighbours.get(str(base.get("thread_id")))
            end = base.get("end_ordinal_exclusive")
            if path is None or path.name in opened or not isinstance(end, int):
                self.left_out.append(
                    "the turns before a fork or a revert, whose file is not beside the rollout"
                )
                break
            opened.add(path.name)
            earlier = self._lines(path, "The file that the rollout continues")
            files.append(
                [it._replace(number=0) for it in earlier if type(it.ordinal) is int and it.ordinal < end]
            )
        return [line for lines in reversed(files) for line in lines]

    @cached_property
    def _neighbours(self) -> dict[str, Path]:
        """By the id that ends each name. They are found by listing, so a rollout cannot name a path."""
        folder = self.path.absolute().parent
        home = next((it.parent for it in (folder, *folder.parents[:3]) if it.name.endswith("sessions")), None)
        found = [*folder.glob("rollout-*.jsonl*")]
        for pattern in ("sessions/*/*/*", "archived_sessions") if home else ():
            found += (home or folder).glob(f"{pattern}/rollout-*.jsonl*")
        files = (path for path in reversed(found) if path.is_file() and not path.is_symlink())
        return {path.name.partition(".jsonl")[0][-_ID_LENGTH:]: path for path in files}

    def _lines(self, path: Path, title: str) -> Iterator[Line]:
        broken = 0
        for number, raw in enumerate(io.BytesIO(self._content(path, title)), 1):
            if raw.isspace():
                continue
            if broken:
                raise HarnessError(
                    f"{title} is not JSON in UTF-8 at line {broken}. Codex writes one JSON object a line."
                )
            try:
                yield _line(object_in(orjson.loads(raw)), number)
            except orjson.JSONDecodeError:
                broken = number
        if broken:
            self.left_out.append("the last line, which is cut short")

    def _content(self, path: Path, title: str) -> bytes:
        try:
            with path.open("rb") as file:
                packed = file.peek(4).startswith(_ZSTD_MAGIC)
                content = file.read(self._unread + 1)
            if packed and len(content) <= self._unread:
                content = self._unpacked(content)
        except OSError as error:
            raise HarnessError(f"{title} cannot be read: {error.strerror}.") from None
        except zstd.ZstdError as error:
            raise HarnessError(f"{title} is a damaged zstd file: {error}.") from None
        self._unread -= len(content)
        if self._unread < 0:
            raise HarnessError(TOO_LARGE)
        if (encoding := json.detect_encoding(content)) != "utf-8":
            content = content.decode(encoding, errors="replace").encode()
        return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _unpacked(self, packed: bytes) -> bytes:
        """It stops one byte past the limit, whatever size the frames claim."""
        content = bytearray()
        with zstd.ZstdFile(io.BytesIO(packed)) as file:
            try:
                while chunk := file.read1(min(2**20, self._unread + 1 - len(content))):
                    content += chunk
            except EOFError:
                self.left_out.append("the end of the zstd file, which is cut short")
        return bytes(content)


def _line(record: Json, number: int) -> Line:
    kind = record.get("type")
    if "payload" in record:
        return Line(str(kind), object_in(record["payload"]), number, record.get("ordinal"))
    # The first Codex versions wrote a heading and then bare items.
    if kind is None and {"id", "timestamp"} <= record.keys():
        return Line("session_meta", record, number)
    return Line("response_item" if kind else "state" if "record_type" in record else "", record, number)
