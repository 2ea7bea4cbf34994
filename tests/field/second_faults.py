"""The faults of the second measurement in docs/detection.md."""

import json

from aiohttp import web

from tests.field.faults import Cut, Fault, items

TERMINAL = ("response.completed", "response.failed", "response.incomplete", "response.cancelled", "error")


class OnlyStandardHeaders(Fault):
    report = "QuantumNous/new-api/issues/3281"

    def request(self, call):
        for name in set(call.headers):
            if name.lower() not in ("authorization", "content-type", "accept") and not call.socket:
                self.fire()
                call.headers.popall(name, None)


class IdentityHeadersDropped(Fault):
    report = "james-6-23/codex2api/pull/656"

    def request(self, call):
        for name in ("originator", "x-codex-app-version", "session-id", "thread-id"):
            if call.headers.pop(name, None):
                self.fire()


class SocketlessProviderIs502(Fault):
    """Takes it for granted that the provider serves WebSocket."""

    report = "VallierDev/codex-switcher/issues/15"

    def reply(self, call):
        if call.socket and call.status in (404, 405, 426):
            self.fire()
            raise web.HTTPBadGateway


class CutCompactionIsSuccess(Fault):
    """Ignores an error in reading the body of a 200."""

    report = "james-6-23/codex2api/pull/246"

    def broken(self, call):
        if call.path.endswith("/compact"):
            self.fire()
            raise Cut


class CompactionTriggerDropped(Fault):
    report = "VallierDev/codex-switcher/pull/23"

    def body(self, call, body):
        for item in items(body, "compaction_trigger"):
            self.fire()
            body["input"].remove(item)


class UpgradeIs405(Fault):
    """Serves no WebSocket, and answers the upgrade as any other GET."""

    report = "NVIDIA/NeMo-Relay/pull/994"
    lacks = ("websocket",)

    def request(self, call):
        if call.socket:
            self.fire()
            raise web.HTTPMethodNotAllowed("GET", ["POST"])


class AuthRefusalIs400(Fault):
    report = "NVIDIA/NeMo-Relay/pull/1109"

    def reply(self, call):
        if call.status in (401, 403) and not call.socket:
            self.fire()
            call.status = 400


class EmptyStreamAfterOverload(Fault):
    """An overload or a break kills the session's anchor. The refusal of the next request is an empty 200."""

    report = "Soju06/codex-lb/pull/2387"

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


class FollowUpIntoClosedSocket(Fault):
    """Does not notice that the provider closed after a response, until the next request cannot be sent."""

    report = "qxcnm/Codex-Manager/pull/421"

    def body(self, call, body):
        call.notes["idle"] = False

    def event(self, call, event):
        if event.get("type") == "response.completed":
            call.notes["idle"] = True

    async def provider_closed(self, call, client, connect):
        if call.notes.get("idle"):
            async for _ in client:
                self.fire()
                error = {"type": "server_error", "message": "Broken pipe (os error 32)"}
                await client.send_json({"type": "error", "status": 502, "error": error})
                return


class TwoMinuteRequests(Fault):
    """The request timeout also covers a stream, which then just stops."""

    report = "dativo-io/talon/pull/254"

    def request(self, call):
        call.time_limit = 120


class StreamHeldToItsEnd(Fault):
    report = "coder/coder/pull/29580"

    def reply(self, call):
        if call.status == 200 and call.path.endswith("/responses"):
            self.fire()
            call.held = True


class UnlabelledStreamHeld(Fault):
    report = "ding113/claude-code-hub/pull/1458"

    def reply(self, call):
        labelled = "text/event-stream" in call.reply_headers.get("Content-Type", "")
        if call.status == 200 and call.path.endswith("/responses") and not labelled:
            self.fire()
            call.held = True


class DoneMarkerRequired(Fault):
    report = "router-for-me/CLIProxyAPI/issues/5028"

    def reply(self, call):
        call.held = call.held or call.path.endswith("/responses")

    def ended(self, call):
        if call.path.endswith("/responses") and b"data: [DONE]" not in b"".join(call.withheld):
            self.fire()
            raise web.HTTPBadGateway(text="upstream stream closed before [DONE]")


class SentRequestReplayed(Fault):
    """Sends a request again on a new socket if the old one closes before any output, anchor and all."""

    report = "EasyMetaAu/helm-api/pull/800"

    def body(self, call, body):
        call.notes["unanswered"] = body

    def event(self, call, event):
        if event.get("type") in (*TERMINAL, "response.output_item.added", "response.output_item.done"):
            call.notes.pop("unanswered", None)

    async def provider_closed(self, call, client, connect):
        if (request := call.notes.pop("unanswered", None)) is None:
            return None
        self.fire()
        upstream = await connect()
        await upstream.send_json(request)
        return upstream


class SocketClosedAfterFailure(Fault):
    """Forwards any terminal event but `response.completed`, then closes the client's socket."""

    report = "EasyMetaAu/helm-api/pull/774"

    def event(self, call, event):
        if call.socket and event.get("type") in TERMINAL[1:]:
            self.fire()
            call.last_frame = True
