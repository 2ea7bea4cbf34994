"""The faults of the second measurement in docs/detection.md that the suite catches."""

import json

from aiohttp import web

from tests.field.faults import Fault, items

TERMINAL = ("response.completed", "response.failed", "response.incomplete", "response.cancelled", "error")


class OnlyStandardHeaders(Fault):
    report = "QuantumNous/new-api/issues/3281"
    caught_by = "WIRE.turn:codex:http"

    def request(self, call):
        for name in set(call.headers):
            if name.lower() not in ("authorization", "content-type", "accept") and not call.socket:
                self.fire()
                call.headers.popall(name, None)


class IdentityHeadersDropped(Fault):
    report = "james-6-23/codex2api/pull/656"
    caught_by = "WIRE.turn:codex:http"

    def request(self, call):
        for name in ("originator", "x-codex-app-version", "session-id", "thread-id"):
            if call.headers.pop(name, None):
                self.fire()


class SocketlessProviderIs502(Fault):
    """Takes it for granted that the provider serves WebSocket."""

    report = "VallierDev/codex-switcher/issues/15"
    caught_by = "WIRE.socketless-provider-costs-no-retry"

    def reply(self, call):
        if call.socket and call.status in (404, 405, 426):
            self.fire()
            raise web.HTTPBadGateway


class CompactionTriggerDropped(Fault):
    report = "VallierDev/codex-switcher/pull/23"
    caught_by = "TR05.manual-compaction:scripted:http"

    def body(self, call, body):
        for item in items(body, "compaction_trigger"):
            self.fire()
            body["input"].remove(item)


class EmptyStreamAfterOverload(Fault):
    """An overload or a break kills the session's anchor. The refusal of the next request is an empty 200."""

    report = "Soju06/codex-lb/pull/2387"
    caught_by = "WIRE.break-at-any-moment:scripted:http"

    def __init__(self):
        self.anchors = {}

    def body(self, call, body):
        if call.socket or not call.path.endswith("/responses"):
            return
        call.notes["session"] = session = call.headers.get("session-id") or body.get("prompt_cache_key")
        if self.anchors.get(session) == "dead":
            self.fire()
            del self.anchors[session]
            raise web.HTTPOk(text="", content_type="text/event-stream")

    def event(self, call, event):
        if event.get("type") == "response.completed" and call.notes.get("session"):
            self.anchors[call.notes["session"]] = "alive"
            call.notes["completed"] = True
        elif event.get("type") in TERMINAL and "server_is_overloaded" not in json.dumps(event):
            call.notes["completed"] = True

    def ended(self, call):
        if call.notes.get("session") in self.anchors and not call.notes.get("completed"):
            self.anchors[call.notes["session"]] = "dead"

    broken = ended


class StreamHeldToItsEnd(Fault):
    report = "coder/coder/pull/29580"
    caught_by = "WIRE.stream-is-not-buffered:scripted:http"
    stalls = True

    def reply(self, call):
        if call.status == 200 and call.path.endswith("/responses"):
            self.fire()
            call.held = True


class UnlabelledStreamHeld(Fault):
    report = "ding113/claude-code-hub/pull/1458"
    caught_by = "WIRE.unlabelled-stream-is-not-buffered:scripted:http"
    stalls = True

    def reply(self, call):
        labelled = "text/event-stream" in call.reply_headers.get("Content-Type", "")
        if call.status == 200 and call.path.endswith("/responses") and not labelled:
            self.fire()
            call.held = True


class DoneMarkerRequired(Fault):
    report = "router-for-me/CLIProxyAPI/issues/5028"
    caught_by = "WIRE.turn:codex:http"

    def reply(self, call):
        call.held = call.held or call.path.endswith("/responses")

    def ended(self, call):
        if call.path.endswith("/responses") and b"data: [DONE]" not in b"".join(call.withheld):
            self.fire()
            raise web.HTTPBadGateway(text="upstream stream closed before [DONE]")


class SocketClosedAfterFailure(Fault):
    """Forwards any terminal event but `response.completed`, then closes the client's socket."""

    report = "EasyMetaAu/helm-api/pull/774"
    caught_by = "WIRE.steering:scripted:websocket"

    def event(self, call, event):
        if call.socket and event.get("type") in TERMINAL[1:]:
            self.fire()
            call.last_frame = True
