"""Faults from public reports, each with the trigger that its report gives."""

import re
from dataclasses import dataclass, field

from aiohttp import web

FAULTS = {}


class Cut(Exception):
    """Ends the stream here."""


@dataclass
class Call:
    """One HTTP request, or one socket."""

    path: str
    url: str
    headers: dict
    socket: bool
    size: int = 0
    status: int = 0
    reply_headers: dict = field(default_factory=dict)
    notes: dict = field(default_factory=dict)
    # Whether the answer waits in `withheld` until the provider's has ended.
    held: bool = False
    withheld: list = field(default_factory=list)
    # Whether the socket closes after the frame in hand.
    last_frame: bool = False
    # Whether the client's socket stays open after the provider's has closed.
    lingers: bool = False


class Fault:
    """Each hook edits its arguments in place."""

    # Under https://github.com/
    report: str
    # The `-k` expression of a case that the fault fails.
    caught_by: str
    # Whether the case fails only at the profile's deadline.
    stalls = False
    # The path of the profile's `base_url`.
    base_path = "/v1"
    # The official provider's.
    dialect = "api"

    def __init_subclass__(cls):
        cls.name = re.sub(r"(?<!^)(?=[A-Z])", "-", cls.__name__).lower()
        FAULTS[cls.name] = cls

    def fire(self):
        print(f"fired: {self.name}", flush=True)

    def request(self, call): ...
    def body(self, call, body): ...
    def reply(self, call): ...
    def error(self, call, body): ...
    def event(self, call, event): ...
    def ended(self, call): ...
    def broken(self, call): ...
    def over(self, call): ...


def items(body, kind):
    listed = body.get("input")
    return [item for item in listed if item.get("type") == kind] if isinstance(listed, list) else []


def tool_lists(body):
    return [holder["tools"] for holder in (body, *items(body, "additional_tools")) if holder.get("tools")]


class ToolsItemEmptied(Fault):
    report = "10/chatgpt-codex-proxy/issues/9"
    caught_by = "WIRE.tools-as-input-items:scripted:http"

    def body(self, call, body):
        for item in items(body, "additional_tools"):
            self.fire()
            item.clear()
            item["role"] = "developer"


class WindowHeadersDropped(Fault):
    report = "Wei-Shaw/sub2api/pull/4696"
    caught_by = "WIRE.turn:codex:http"

    def request(self, call):
        for name in ("x-codex-window-id", "x-codex-installation-id"):
            if call.headers.pop(name, None):
                self.fire()


class ToolKindsFiltered(Fault):
    report = "Wei-Shaw/sub2api/issues/4710"
    caught_by = "WIRE.tool-definitions:scripted:http"

    def body(self, call, body):
        for tools in tool_lists(body):
            kept = [tool for tool in tools if tool["type"] not in ("custom", "namespace", "tool_search")]
            if kept != tools:
                self.fire()
                tools[:] = kept


class FlatErrorMisread(Fault):
    """Knows only error frames with `status` and a nested `error`."""

    report = "Soju06/codex-lb/pull/789"
    caught_by = "WIRE.other-refusal-forms:codex:websocket"

    def event(self, call, event):
        if not call.socket or event.get("type") != "error":
            return
        if "status_code" in event and "status" not in event:
            self.fire()
            del event["status_code"]
            event["status"] = 502
        if "error" not in event and "error_type" in event:
            self.fire()
            event["error"] = {"type": "error", "code": event.get("code"), "message": event.get("message")}


class ChainNulled(Fault):
    """Only the first turn, which follows the warm-up, keeps its anchor."""

    report = "router-for-me/CLIProxyAPI/issues/2596"
    caught_by = "WIRE.chaining:scripted:websocket"

    def body(self, call, body):
        if body.get("previous_response_id") and not call.notes.get("warming"):
            self.fire()
            body["previous_response_id"] = None
        call.notes["warming"] = body.get("generate") is False


class ErrorBodyWrapped(Fault):
    report = "icebear0828/codex-proxy/pull/384"
    caught_by = "WIRE.refusal-code-survives:scripted:http"

    def error(self, call, body):
        self.fire()
        said = body.get("detail") or body.get("error", {}).get("message")
        kind, code = (
            ("rate_limit_error", "rate_limit_exceeded")
            if call.status == 429
            else ("server_error", "codex_api_error")
        )
        body.clear()
        body["error"] = {"message": f"Codex API error ({call.status}): {said}", "type": kind, "code": code}


class SideRoutesMissing(Fault):
    report = "icebear0828/codex-proxy/pull/747"
    caught_by = "TOOL.web-search:codex:http"

    def request(self, call):
        if call.path.endswith(
            ("/alpha/search", "/responses/compact", "/images/generations", "/images/edits")
        ):
            self.fire()
            raise web.HTTPNotFound


class ZeroCountOmitted(Fault):
    """Go's `omitempty` on a count that Codex requires."""

    report = "maximhq/bifrost/issues/891"
    caught_by = "WIRE.turn:codex:http"

    def event(self, call, event):
        details = ((event.get("response") or {}).get("usage") or {}).get("output_tokens_details") or {}
        if details.get("reasoning_tokens") == 0:
            self.fire()
            del details["reasoning_tokens"]


class SearchExecutionDropped(Fault):
    report = "maximhq/bifrost/issues/3170"
    caught_by = "WIRE.tool-definitions:scripted:http"

    def body(self, call, body):
        for tools in tool_lists(body):
            for tool in tools:
                if tool["type"] == "tool_search" and tool.pop("execution", None):
                    self.fire()


class StoreAddedToCompact(Fault):
    report = "Wei-Shaw/claude-relay-service/pull/689"
    caught_by = "WIRE.compact-endpoint:scripted:http"

    def body(self, call, body):
        if call.path.endswith("/compact") and "store" not in body:
            self.fire()
            body["store"] = False


class ClientPathEchoed(Fault):
    """Serves /responses too, and then leaves /v1 out of the provider's URL as well."""

    report = "awsl-project/maxx/pull/816"
    caught_by = "WIRE.turn:scripted:http"
    base_path = ""

    def request(self, call):
        if not call.path.startswith("/v1/"):
            self.fire()
            call.url = call.url.replace("/v1/", "/", 1)


class ReplayFromFinalOutput(Fault):
    """Expands a chain from the output of `response.completed`, which the ChatGPT backend leaves empty."""

    report = "lidge-jun/opencodex/issues/334"
    caught_by = "WIRE.history-outlasts-empty-output:scripted:websocket"

    def body(self, call, body):
        if body.get("type") != "response.create":
            return
        if known := call.notes.get(body.get("previous_response_id")):
            history, lost = known
            if lost:
                self.fire()
            del body["previous_response_id"]
            body["input"] = history + body["input"]
        call.notes.update(input=body["input"], streamed=False)

    def event(self, call, event):
        if event.get("type") == "response.output_item.done":
            call.notes["streamed"] = True
        if call.socket and event.get("type") == "response.completed":
            output = event["response"].get("output") or []
            call.notes[event["response"]["id"]] = (
                call.notes["input"] + output,
                call.notes["streamed"] and not output,
            )


class LimitNoticeEndsStream(Fault):
    report = "router-for-me/CLIProxyAPI/issues/3798"
    caught_by = "WIRE.legal-streams-are-accepted:scripted:http"

    def event(self, call, event):
        limits = event.get("rate_limits") or {}
        if not call.socket and event.get("type") == "codex.rate_limits" and limits.get("limit_reached"):
            self.fire()
            raise Cut


class StreamKnownByContentType(Fault):
    """Takes a stream under any other content type for JSON, and cannot parse it."""

    report = "farion1231/cc-switch/pull/1649"
    caught_by = "WIRE.unlabelled-stream-is-not-buffered:scripted:http"

    def body(self, call, body):
        call.notes["stream"] = body.get("stream")

    def reply(self, call):
        labelled = "text/event-stream" in call.reply_headers.get("Content-Type", "")
        if call.status == 200 and call.notes.get("stream") and not labelled:
            self.fire()
            raise web.HTTPBadGateway


class OneMegabyteBodies(Fault):
    report = "Wei-Shaw/sub2api/issues/3332"
    caught_by = "WIRE.large-request:scripted:http"

    def request(self, call):
        if call.size > 2**20:
            self.fire()
            raise web.HTTPRequestEntityTooLarge(2**20, call.size)
