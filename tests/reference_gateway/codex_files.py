"""Writes a Codex home in the form that real Codex uses, and knows the true history behind each seal."""

import json
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path


def message(role, text):
    kind = "output_text" if role == "assistant" else "input_text"
    content = [{"type": kind, "text": text}]
    return {"type": "message", "id": f"msg_{uuid.uuid4()}", "role": role, "content": content}


@dataclass
class Point:
    """A place between two turns."""

    rollout_id: str
    ordinal: int
    offset: int
    history: list
    seals: dict


@dataclass
class CodexThread:
    home: Path
    legacy: bool = False
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    history: list = field(default_factory=list)
    seals: dict = field(default_factory=dict)
    points: list = field(default_factory=list)

    def begin(self, base=None, rollout_id=None):
        self.rollout_id = rollout_id or self.id
        name = f"{self.id}_{rollout_id}" if rollout_id else self.id
        self.path = self.home / "sessions/2027/01/02" / f"rollout-2027-01-02T06-47-56-{name}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.ordinal = base.ordinal if base else 0
        meta = {"id": self.id}
        if base:
            self.history, self.seals = list(base.history), dict(base.seals)
            meta["history_base"] = {
                "thread_id": base.rollout_id,
                "end_ordinal_exclusive": base.ordinal,
                "end_byte_offset": base.offset,
            }
        self.write("session_meta", meta)
        self.write("response_item", message("developer", "OLD-RULES-1"))
        self.write("response_item", message("user", "<environment_context>OLD-PLACE-1"))
        self.index(self.path)
        return self

    def index(self, path):
        with closing(sqlite3.connect(self.home / "state_5.sqlite")) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute("CREATE TABLE IF NOT EXISTS threads (id TEXT PRIMARY KEY, rollout_path TEXT)")
            db.execute("REPLACE INTO threads VALUES (?, ?)", (self.id, str(path)))

    def write(self, kind, payload):
        line = {"type": kind, "payload": payload} | ({} if self.legacy else {"ordinal": self.ordinal})
        with self.path.open("a") as file:
            file.write(json.dumps(line) + "\n")
        self.ordinal += 1

    def here(self):
        return Point(self.rollout_id, self.ordinal, self.path.stat().st_size, [*self.history], {**self.seals})

    def turn(self, question, answer, tool_output=None):
        self.points.append(self.here())
        items = [message("user", question)]
        if tool_output:
            call_id = f"call_{uuid.uuid4()}"
            items.append({"type": "custom_tool_call", "call_id": call_id, "name": "exec", "input": "ls"})
            items.append({"type": "custom_tool_call_output", "call_id": call_id, "output": tool_output})
        items.append(message("assistant", answer))
        self.write("event_msg", {"type": "task_started"})
        self.write("response_item", {"type": "reasoning", "summary": [], "encrypted_content": "sealed"})
        for item in items:
            self.write("response_item", item)
        self.history += items

    def compact(self):
        """Returns what Codex then sends ahead of the next question."""
        seal = {"type": "compaction", "id": "cmp_1", "encrypted_content": f"gAAAA{uuid.uuid4().hex}"}
        kept = [*(item for item in self.history if item.get("role") == "user"), seal]
        self.write("compacted", {"message": "", "replacement_history": kept})
        self.seals[seal["encrypted_content"]] = list(self.history)
        return kept

    def fork(self):
        return CodexThread(self.home, points=list(self.points)).begin(self.here())

    def revert(self, turns):
        point = self.points[-turns]
        del self.points[-turns:]
        self.begin(point, str(uuid.uuid4()))
