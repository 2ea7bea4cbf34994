"""Codex's input items as turns, in the strict order that Chat and Anthropic providers demand."""

import hashlib
import re

import msgspec
from msgspec import Struct

from codex_compat_reference.gateway.bridge.prompt import Call, Content, Image, Result, Step, Thought, User
from codex_compat_reference.gateway.bridge.seals import unpack
from codex_compat_reference.gateway.bridge.tools import SEARCH, Declared, Toolbox, as_object
from codex_compat_reference.gateway.errors import Refusal, cannot_restore
from codex_compat_reference.gateway.repairs import plain_text
from codex_compat_reference.gateway.wire import COMPACTIONS, Json, object_at

_GO_ON = "Continue."
_NO_RESULT = "The call was aborted, and has no result."


class _Call(Struct, frozen=True):
    call_id: str
    name: str
    namespace: str | None = None
    arguments: str = ""
    input: str | None = None


class History:
    """Takes the items one by one. A result joins its call's step, so whatever came between them follows it."""

    def __init__(self, tools: Toolbox, valid_id: re.Pattern[str]) -> None:
        self.instructions: list[str] = []
        self.effort: object = None
        self._tools = tools
        self._valid_id = valid_id
        self._turns: list[User | Step] = []
        self._ids: set[str] = set()
        self._unanswered: dict[str, tuple[Step, Call]] = {}

    def add(self, item: Json) -> None:
        call_id = str(item.get("call_id") or item.get("id"))
        kind = "hosted" if item.get("execution") == "server" else item.get("type", "message")
        match kind:
            case "message":
                self._message(item.get("role"), _content(item.get("content")))
            case "agent_message":
                self.user([f"Message from agent {item.get('author')}:", *_content(item.get("content"))])
            case "reasoning":
                self._thought(unpack(item.get("encrypted_content")))
            case "function_call" | "custom_tool_call":
                call = msgspec.convert(item, _Call)
                given = as_object(call.arguments) if call.input is None else _json({"input": call.input})
                self._call(call.call_id, self._tools.name_of(call.namespace, call.name), given)
            case "tool_search_call":
                self._call(call_id, self._tools.name_of("", SEARCH), as_object(_json(item.get("arguments"))))
            case "local_shell_call":
                self._call(call_id, self._tools.name_of("", "local_shell"), _json(object_at(item, "action")))
            case "function_call_output" | "custom_tool_call_output" | "local_shell_call_output":
                self._result(call_id, _content(item.get("output")))
            case "tool_search_output":
                self._result(call_id, [f"Tools that you can call now: {_json(self._offer(item))}"])
            case "additional_tools":
                self._offer(item)
            case "configuration_update":
                self.effort = object_at(item, "reasoning").get("effort") or self.effort
            case "image_generation_call" if item.get("result"):
                self.user(["You generated this image:", Image(f"data:image/png;base64,{item['result']}")])
            case "item_reference":
                raise untranslatable("a reference to a stored item")
            case _ if kind in COMPACTIONS:
                self.user([f"The conversation so far, in brief:\n\n{_summary(item)}"])
            case _ if kind != "compaction_trigger":
                # Such as a search that OpenAI ran. The model can still read what happened.
                self._step().parts.append(_json({name: it for name, it in item.items() if name != "id"}))

    def user(self, content: Content) -> None:
        if said := [part for part in content if isinstance(part, Image) or part.strip()]:
            self._turns.append(User(said))

    def finish(self) -> list[User | Step]:
        for call_id in list(self._unanswered):
            self._result(call_id, [_NO_RESULT])
        turns = [turn for turn in self._turns if isinstance(turn, User) or _says_anything(turn)]
        if not turns or isinstance(turns[0], Step):
            turns.insert(0, User([_GO_ON]))
        if isinstance(turns[-1], Step) and not turns[-1].results:
            # A retry after a broken stream. Newer models refuse to go on from their own words.
            turns.append(User([_GO_ON]))
        return turns

    def _message(self, role: object, content: Content) -> None:
        texts = [part for part in content if isinstance(part, str)]
        if role == "assistant":
            self._step().parts += [text for text in texts if text.strip()]
        elif role not in ("developer", "system"):
            self.user(content)
        elif not self._turns and len(texts) == len(content):
            self.instructions += texts
        elif content:
            # Many providers take one system message only, and a change to it would void cache and signatures.
            self.user(["<developer_message>", *content, "</developer_message>"])

    def _thought(self, state: Json) -> None:
        if state:
            step = self._step()
            # The thoughts of an answer that broke off must not pass for those of its retry.
            step.parts = [
                part
                for part in step.parts
                if not isinstance(part, Thought) or part.state.get("answer") == state.get("answer")
            ]
            step.parts.append(Thought(state))

    def _call(self, call_id: str, name: str, arguments: str) -> None:
        if call_id in self._unanswered:
            self._result(call_id, [_NO_RESULT])
        sent_id = call_id
        if not self._valid_id.fullmatch(call_id) or call_id in self._ids:
            sent_id = "call_" + hashlib.sha256(f"{len(self._ids)} {call_id}".encode()).hexdigest()[:24]
        self._ids.add(sent_id)
        step, call = self._step(), Call(sent_id, call_id, name, arguments)
        step.parts.append(call)
        self._unanswered[call_id] = (step, call)

    def _result(self, call_id: str, content: Content) -> None:
        if call_id in self._unanswered:
            step, call = self._unanswered.pop(call_id)
            step.results.append(Result(call.id, content))
        else:
            self.user(["Further output of a tool:", *content])

    def _offer(self, item: Json) -> list[str]:
        return self._tools.offer(msgspec.convert(item.get("tools") or [], list[Declared]))

    def _step(self) -> Step:
        last = self._turns[-1] if self._turns else None
        if not isinstance(last, Step) or last.results:
            self._turns.append(last := Step())
        return last


def untranslatable(what: str) -> Refusal:
    message = f"The request holds {what}, which this provider's protocol cannot carry. Nothing was sent."
    return Refusal("untranslatable", message)


def _content(given: object) -> Content:
    if isinstance(given, list):
        return [_part(part) for part in given]
    return [] if given is None else [given if isinstance(given, str) else _json(given)]


def _part(part: object) -> str | Image:
    fields = part if isinstance(part, dict) else {}
    if isinstance(text := fields.get("text", fields.get("refusal")), str):
        return text
    if isinstance(url := fields.get("image_url"), str):
        return Image(url)
    if task := plain_text(part):
        return task
    if "encrypted_content" in fields:
        raise untranslatable("a message that another provider encrypted")
    raise untranslatable(f"a part of type {str(fields.get('type'))[:60]!r}")


def _summary(item: Json) -> str:
    if summary := unpack(item.get("encrypted_content")).get("summary"):
        return str(summary)
    raise cannot_restore("compaction_unmatched", "its summary is damaged")


def _says_anything(step: Step) -> bool:
    return not all(isinstance(part, Thought) for part in step.parts)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
