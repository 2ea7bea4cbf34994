"""Playing a recorded conversation: the client sends what Codex sent, and the provider answers what it got."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import orjson

from codex_compat.clients.base import Via
from codex_compat.clients.scripted import SUMMARY_REQUEST, ScriptedThread, message
from codex_compat.clients.wire import Answer
from codex_compat.errors import Broken
from codex_compat.recording.events import json_object
from codex_compat.replay.conversation import Shape
from codex_compat.replay.recorded_items import SEAL
from codex_compat.replay.sending import PASSTHROUGH, paired, sealed, without, without_image_detail
from codex_compat.reporting.text import clipped
from codex_compat.scenario.scenario import Scenario
from codex_compat_upstream.ids import new_id
from codex_compat_upstream.reading import text_of
from codex_compat_upstream.replies import Gate, Json, Reply, call_tool, emit, say, think
from codex_compat_upstream.responses.items import CALLS, COMPACTIONS
from codex_compat_upstream.responses.protocol import LITE_KEY
from codex_compat_upstream.responses.rules import FULL_MODELS, ID_PREFIXES, LITE_HEADER

# A gateway may change these in an answer, and Codex then sends back what it got.
_GATEWAYS_OWN = ("id", "call_id", SEAL)
_CHILD_KINDS = {"collab_spawn": "sub-agent", "review": "review", "guardian": "guardian"}
_NO_ANSWER = "The rollout holds no answer."
_SUMMARY = "What happened so far is summed up here."
_TOO_BIG = "the socket closed (code 1009)"
# A request has the profile's deadline, and a second more for each of these.
_BYTES_A_SECOND = 2**19


class Replay:
    """One thread of the scripted client. No tool is run: the recorded results are added like any other item.

    In an item, a number in place of `encrypted_content` stands for a seal of that length.
    """

    def __init__(
        self, scenario: Scenario, shape: Shape = "lite", child: str = "", *, via: Via | None = None
    ) -> None:
        self._scenario, self._provider, self._via = scenario, scenario.official, via or scenario.gateway
        self._route = scenario.scripted.route(self._via)
        self._shape, self._child = shape, child
        self._thread: ScriptedThread | None = None
        self._fields: Json = {"reasoning": {"effort": "medium"}}
        # For each recorded item, what Codex would hold in its place.
        self._history: list[list[Json]] = []
        self._call_ids: dict[str, str] = {}
        self._compacted: list[Json] = []

    def add(self, item: Json) -> None:
        """Put an item into the history, with no request."""
        if item["type"] in COMPACTIONS and self._compacted:
            held, self._compacted = self._compacted, []
        elif self._provider.bridged and item["type"] in (*COMPACTIONS, "reasoning"):
            # A bridge can open only the seals that it has made itself.
            held = [message("user", _SUMMARY)] * (item["type"] != "reasoning")
        else:
            renamed = (
                {"call_id": self._call_ids[item["call_id"]]} if item.get("call_id") in self._call_ids else {}
            )
            held = [self._as_sent(sealed(item | renamed, self._provider.sealer))]
        self._history.append(held)

    def configure(self, fields: Json) -> None:
        """Set fields of the requests that follow. None leaves one out."""
        self._fields |= fields

    def forget(self, items: int | None = None) -> None:
        """Take this many items off the end of the history, or all."""
        del self._history[0 if items is None else max(0, len(self._history) - items) :]

    async def answer(self, *items: Json) -> None:
        """Send the history, have the provider answer with these items, and keep them."""
        asked = self._input()
        got = (await self._ask(asked, self._reply(items))).items
        calls = ([item for item in side if item.get("type") in CALLS] for side in (items, got))
        self._call_ids |= {
            it["call_id"]: str(new.get("call_id"))
            for it, new in zip(*calls, strict=False)
            if it.get("call_id")
        }
        if self._provider.bridged or [item["type"] for item in items] != [item.get("type") for item in got]:
            known = (without(it, *["status"] * (it.get("type") == "reasoning")) for it in got if "type" in it)
            held = [list(known), *([] for _ in items[1:])]
        else:
            held = [[self._as_sent(self._as_received(*pair))] for pair in zip(items, got, strict=True)]
        self._history += held
        if self._thread:
            self._thread.chain_after(self._lifted([*asked, *(item for each in held for item in each)])[0])

    async def leave_unanswered(self) -> None:
        """Send the history, as in a turn that failed. The answer is not kept."""
        await self._ask(self._input(), say(_NO_ANSWER))

    async def interrupt(self) -> None:
        """Send the history, and hang up once the provider has begun to answer."""
        gate = Gate("start")
        asking = asyncio.create_task(self._ask(self._input(), say(_NO_ANSWER).held(gate)))
        reached = asyncio.create_task(gate.reached.wait())
        try:
            await asyncio.wait([asking, reached], return_when=asyncio.FIRST_COMPLETED)
            if asking.done():
                asking.result()
        finally:
            for task in (asking, reached):
                task.cancel()
            await asyncio.wait([asking, reached])
            await (await self._opened()).disconnect()
            gate.release()

    async def compact(self, seal: Json) -> None:
        """Ask for a compaction. The next compaction item that is added is the one that came back."""
        if not self._route.asks_for_seals:
            await self.summarise(message("assistant", _SUMMARY))
            self._compacted = [message("user", _SUMMARY)]
            return
        self._script(self._provider.will_compact, self._reply([seal]), summaries=True)
        got = (await self._send([*self._input(), {"type": "compaction_trigger"}])).items
        if len(seals := [item for item in got if item.get("type") in COMPACTIONS]) != 1:
            said = f"One compaction was asked for, but the client got {len(seals)}."
            raise Broken(said, code="compaction-miscounted")
        self._compacted = [self._as_sent(self._as_received(seal, seals[0]) | without(seals[0], "status"))]

    async def summarise(self, *items: Json) -> None:
        """Ask for the summary of a local compaction, which is these items."""
        no_tools: Json = {} if self._shape == "lite" else {"tools": []}
        self._script(self._provider.will_summarise, self._reply(items), summaries=True)
        await self._send([*self._input(), message("user", SUMMARY_REQUEST)], **no_tools)

    def _input(self) -> list[Json]:
        return list(paired([item for held in self._history for item in held]))

    def _lifted(self, items: list[Json]) -> tuple[list[Json], str | None]:
        """The input, and the instructions where they are a field."""
        if self._shape == "old" and items and items[0].get("role") == "developer":
            return items[1:], text_of(items[0].get("content"))
        return items, None

    def _as_sent(self, item: Json) -> Json:
        item = without_image_detail(item) if self._shape == "lite" else item
        return item if self._route.provider_name == "OpenAI" else without(item, PASSTHROUGH)

    def _as_received(self, recorded: Json, got: Json) -> Json:
        own = {key: got.get(key) for key in _GATEWAYS_OWN if recorded.get(key) is not None}
        return without(sealed(recorded, self._provider.sealer), *(key for key in own if own[key] is None)) | {
            key: value for key, value in own.items() if value is not None
        }

    def _reply(self, items: Sequence[Json]) -> Reply:
        if self._provider.bridged:
            return sum((part for item in items for part in _in_any_protocol(item)), Reply())
        # Older Codex versions keep no ids, though a provider always gives them.
        named = ({**it, "id": it.get("id") or new_id(ID_PREFIXES.get(it["type"], "item"))} for it in items)
        return emit(*(sealed(without(item, PASSTHROUGH), self._provider.sealer) for item in named))

    async def _ask(self, items: list[Json], reply: Reply) -> Answer:
        self._script(self._provider.will, reply, summaries=False)
        return await self._send(items)

    def _script(self, will: Callable[[Reply], None], reply: Reply, *, summaries: bool) -> None:
        """A user may speak of a summary in any turn, so the provider listens for one only in a compaction."""
        self._provider.clear_script()
        self._provider.settings.hears_summaries = summaries
        will(replace(reply if reply.parts else say(_NO_ANSWER), child=_CHILD_KINDS.get(self._child)).always())

    async def _send(self, items: list[Json], **fields: Any) -> Answer:
        thread, (items, instructions) = await self._opened(), self._lifted(items)
        thread.fields = self._body(thread) | {"instructions": instructions}
        extra = len(orjson.dumps(items)) // _BYTES_A_SECOND
        answer = await thread.ask_model(items, extra_seconds=extra, **fields)
        if answer.text == _TOO_BIG:
            # Codex goes on over HTTP.
            self._scenario.scripted.allow_fallback()
            thread.over_http = True
            answer = await thread.ask_model(items, extra_seconds=extra, **fields)
        if not answer.completed:
            raise Broken(
                f"A request of the conversation failed: {clipped(str(answer), 600)}", code="request-failed"
            )
        return answer

    def _body(self, thread: ScriptedThread) -> Json:
        lite, metadata = self._shape == "lite", thread.request()["client_metadata"]
        fields = {"tools": None, "parallel_tool_calls": not lite, **self._fields}
        if lite:
            fields["reasoning"] = {**self._fields["reasoning"], "context": "all_turns"}
        metadata |= {"x-openai-subagent": self._child} if self._child else {}
        on_socket = self._scenario.scripted.transport == "websocket" and not thread.over_http
        marked = {LITE_KEY: "true"} if on_socket and LITE_HEADER in thread.headers else {}
        return fields | {"client_metadata": without(metadata, LITE_KEY) | marked}

    async def _opened(self) -> ScriptedThread:
        if self._thread is None:
            self._thread = thread = await self._scenario.scripted.start_thread(via=self._via)
            thread.headers["x-codex-beta-features"] = "remote_compaction_v2"
            if self._shape == "lite" and not self._route.model.endswith(FULL_MODELS):
                thread.headers[LITE_HEADER] = "true"
            if self._child:
                thread.headers["x-openai-subagent"] = self._child
            if self._scenario.scripted.transport == "websocket":
                thread.fields = self._body(thread) | {"instructions": None}
                await thread.warm_up()
        return self._thread


def _in_any_protocol(item: Json) -> Iterator[Reply]:
    """Behind a bridge, the provider has no hosted tools."""
    namespace = item.get("namespace") or ""
    match item["type"]:
        case "message" if text := text_of(item["content"]):
            yield say(text)
        case "reasoning":
            summary = [part["text"] for part in item["summary"]]
            yield think("\n".join(summary) or "Thinking.", summary=summary)
        case "function_call":
            yield call_tool(item["name"], json_object(item["arguments"]), namespace=namespace)
        case "custom_tool_call":
            yield call_tool(item["name"], item["input"], namespace=namespace)
        case "tool_search_call" if (
            isinstance(item.get("arguments"), dict) and item.get("execution") != "server"
        ):
            yield call_tool("tool_search", item["arguments"])
