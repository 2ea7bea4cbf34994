"""From the lines of a rollout to the requests that Codex made, and the answers that it got."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from codex_compat.clients.scripted import message
from codex_compat.errors import HarnessError
from codex_compat.replay.conversation import Conversation, Name, Shape, Step
from codex_compat.replay.recorded_items import RecordedItems, harmless, is_models
from codex_compat.replay.rollout_files import MAX_BYTES, TOO_LARGE, Line, RolloutFiles
from codex_compat.replay.tools import declarations
from codex_compat.reporting.text import counted, listed
from codex_compat_upstream.reading import object_in, objects_in, text_of
from codex_compat_upstream.replies import Json
from codex_compat_upstream.responses.items import COMPACTIONS, RESULTS

# Lines and items of which no provider hears.
_UNSENT = ("state", "world_state", "inter_agent_communication_metadata", "ghost_snapshot", "other")
_LITE_MODEL = re.compile(r"gpt-(5\.[6-9]|[6-9]|daybreak)|codex-auto-review")
# From this version on, the instructions are an input item for every model.
_INSTRUCTIONS_IN_INPUT = (0, 162)
# Text that Codex writes in the user's name.
_CONTEXT = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>", "<user_action>")
_CHILDREN = {"thread_spawn": "collab_spawn", "review": "review", "guardian": "guardian"}
# How much of the user's messages an old Codex keeps beside a summary.
_KEPT_CHARACTERS = 80_000


class Rollout(NamedTuple):
    conversation: Conversation
    left_out: list[str]


def read_rollout(path: Path) -> Rollout:
    files = RolloutFiles(path)
    lines = files.lines()
    if not any(line.type in ("session_meta", "response_item", "compacted") for line in lines):
        raise HarnessError("This is no Codex rollout. Those lie in ~/.codex/sessions, as rollout-*.jsonl.")
    try:
        conversation = (reader := _Reader(lines)).conversation()
    except RecursionError:
        raise HarnessError("The rollout is nested more deeply than any that Codex writes.") from None
    left_out = [*dict.fromkeys(files.left_out), *reader.left_out()]
    if not conversation.requests:
        raise HarnessError(
            "The rollout holds no request to replay." + "".join(f"\nLeft out: {it}." for it in left_out)
        )
    return Rollout(conversation, left_out)


def is_question(item: Json) -> bool:
    return item.get("role") == "user" and not _text(item).startswith(_CONTEXT)


def _text(item: Json) -> str:
    return text_of(item.get("content"))


class _Reader:
    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        metas = [line for line in lines if line.type == "session_meta"]
        self._meta = next((it.payload for it in metas if it.number), {})
        self._shape, self._opening, self._fields = _envelope(lines, self._meta)
        self._steps: list[Step] = [Step("configure", (self._fields,))] * bool(self._fields)
        self._unknown: defaultdict[str, list[int]] = defaultdict(list)
        self._items, self._history = RecordedItems(), list[Json]()
        self._answer: list[Json] = []
        self._line = self._answer_line = self._repeated_bytes = 0
        # What the model has yet to answer. "sent" is a question whose request is known to have gone out.
        self._waiting: Literal["", "question", "sent", "result"] = ""

    def conversation(self) -> Conversation:
        for line in self._lines:
            self._line = line.number
            if line.type == "response_item":
                self._take(line.payload)
            elif line.type == "compacted":
                self._compacted(line.payload)
            elif line.type == "turn_context":
                self._configure(line.payload)
            elif line.type == "event_msg":
                self._note(line.payload)
            elif line.type == "token_usage_record":
                self._end_answer()
            elif line.type not in ("session_meta", *_UNSENT):
                self._unknown["line"].append(line.number)
        self._give_up("leave_unanswered", "question", "sent", "result")
        source = str(object_in(self._meta.get("source")).get("subagent"))
        child = next((header for name, header in _CHILDREN.items() if f"'{name}'" in f"'{source}'"), "")
        return Conversation(tuple(self._steps), self._shape, child)

    def left_out(self) -> list[str]:
        """By line number alone, since even the name of a type may be the user's."""
        return [
            f"{counted(len(numbers), kind)} of an unknown type or form "
            f"({listed((f'line {it}' if it else 'the base file' for it in numbers), 5)})"
            for kind, numbers in self._unknown.items()
        ]

    def _step(self, name: Name, *arguments: Any) -> None:
        self._steps.append(Step(name, arguments, self._line))

    def _read(self, recorded: Json) -> Json | None:
        if (item := self._items.read(recorded)) is None and recorded.get("type") not in _UNSENT:
            self._unknown["item"].append(self._line)
        return item

    def _take(self, recorded: Json) -> None:
        if not (item := self._read(recorded)):
            return
        # Codex itself writes the assistant's message that reports a review.
        if self._history and is_models(item) and not _text(self._history[-1]).startswith("<user_action>"):
            self._answer_line = self._answer_line if self._answer else self._line
            self._answer.append(item)
            return
        self._end_answer()
        if _text(item).startswith("<turn_aborted>"):
            self._give_up("interrupt", "question", "sent")
        elif is_question(item):
            self._give_up("interrupt", "sent")
        self._add(item)
        if is_question(item) or item["type"] == "agent_message":
            self._waiting = "question"
        elif item["type"] in RESULTS:
            self._waiting = "result"

    def _add(self, item: Json) -> None:
        # Codex puts these before every request, unless it keeps them in the history.
        if not self._history and item["type"] != "additional_tools":
            self._repeat(self._opening)
        self._history.append(item)
        self._step("add", item)

    def _repeat(self, items: Sequence[Json]) -> None:
        self._history += items
        self._steps += (Step("add", (item,)) for item in items)
        self._repeated_bytes += Step("add", tuple(items)).size
        if self._repeated_bytes > MAX_BYTES:
            raise HarnessError(TOO_LARGE)

    def _end_answer(self) -> None:
        if self._answer:
            self._steps.append(Step("answer", tuple(self._answer), self._answer_line))
            self._history += self._answer
            self._answer, self._waiting = [], ""

    def _give_up(self, step: Name, *waiting: str) -> None:
        """The request went out, and the rollout holds no answer."""
        self._end_answer()
        if self._waiting in waiting:
            self._step(step)
        self._waiting = ""

    def _note(self, event: Json) -> None:
        match event.get("type"):
            case "token_count" if self._waiting == "question":
                self._waiting = "sent"
            case "turn_aborted":
                self._give_up("interrupt", "question", "sent")
            case "task_complete" | "turn_complete" | "task_started" | "turn_started":
                self._give_up("leave_unanswered", "question", "sent", "result")
            case "thread_rolled_back" if isinstance(turns := event.get("num_turns"), int):
                self._give_up("leave_unanswered")
                length = len(self._history)
                while turns > 0 and self._history:
                    turns -= is_question(self._history.pop())
                self._step("forget", length - len(self._history))

    def _configure(self, context: Json) -> None:
        effort, summary, tier = (context.get(key) for key in ("effort", "summary", "service_tier"))
        reasoning = {"effort": effort if isinstance(effort, str) else "medium"}
        reasoning |= {"summary": summary} if summary in ("auto", "concise", "detailed") else {}
        fields: Json = {
            "reasoning": reasoning,
            "service_tier": tier if isinstance(tier, str) else None,
            "text": None,
        }
        if schema := harmless(object_in(context.get("final_output_json_schema"))):
            wanted = {"type": "json_schema", "strict": True, "schema": schema, "name": "codex_output_schema"}
            fields["text"] = {"format": wanted}
        if changed := {name: value for name, value in fields.items() if self._fields.get(name) != value}:
            self._end_answer()
            self._fields = self._fields | changed
            self._step("configure", changed)

    def _compacted(self, compacted: Json) -> None:
        self._end_answer()
        self._items, summary = RecordedItems(), text_of(compacted.get("message"))
        kept = [*filter(None, map(self._read, objects_in(compacted.get("replacement_history"))))]
        seals = [item for item in kept if item["type"] in COMPACTIONS]
        last = self._steps[-1] if self._history else Step("forget")
        if self._history and seals and not summary:
            self._step("compact", seals[-1])
        elif last.name == "answer" and summary and summary.endswith(_text(last.arguments[-1])):
            self._steps[-1] = replace(last, name="summarise")
        elif self._history and summary:
            self._step("summarise", message("assistant", summary))
        earlier, self._history, self._waiting = self._history, [], ""
        self._step("forget")
        if not kept:
            self._repeat([*self._opening, *_last_questions(earlier)])
        for item in kept or [message("user", summary or "(no summary available)")]:
            self._add(item)


def _last_questions(history: Sequence[Json]) -> list[Json]:
    kept, room = [], _KEPT_CHARACTERS
    for item in filter(is_question, reversed(history)):
        if (room := room - len(str(item))) < 0:
            break
        kept.append({key: value for key, value in item.items() if key != "id"})
    return kept[::-1]


def _envelope(lines: Sequence[Line], meta: Json) -> tuple[Shape, list[Json], Json]:
    """The shape of the requests, and the items and fields that Codex sends without recording them."""
    recorded = (line.payload for line in lines if line.type == "response_item")
    reader = RecordedItems()
    items = [
        item
        for each in recorded
        if str(each.get("type")).startswith(("additional", "tool_search"))
        or str(each.get("type")).endswith("_call")
        if (item := reader.read(each))
    ]
    names = {str(item.get("name", item["type"])) for item in items}
    models = [str(line.payload.get("model")) for line in lines if line.type == "turn_context"]
    if names & {"additional_tools", "exec"}:
        lite = True
    else:
        direct = names & {"exec_command", "shell", "shell_command", "local_shell_call", "web_search_call"}
        lite = not direct and any(map(_LITE_MODEL.match, models[-1:]))
    version = tuple(map(int, re.findall(r"[0-9]{1,6}", str(meta.get("cli_version")))[:2]))
    given = meta.get("base_instructions") or meta.get("instructions")
    text = object_in(given).get("text", given)
    instructions = message("developer", text if text and isinstance(text, str) else "You are a coding agent.")
    tools = declarations(items, hosted=not lite)
    if lite:
        return "lite", [{"type": "additional_tools", "role": "developer", "tools": tools}, instructions], {}
    return "full" if version >= _INSTRUCTIONS_IN_INPUT else "old", [instructions], {"tools": tools}
