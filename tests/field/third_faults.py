"""The third sample of public reports."""

import json

from aiohttp import web

from tests.field.faults import Fault, items, tool_lists


def refusal(kind, code, message):
    return kind(
        text=json.dumps({"error": {"code": code, "message": message}}), content_type="application/json"
    )


class EventLinesHideTheOutput(Fault):
    """The check for an empty answer sees `event:` and `data:` as one line, and so finds no output."""

    report = "kaitranntt/CLIProxyAPIPlus/issues/187"

    def reply(self, call):
        call.held = call.path.endswith("/responses")

    def ended(self, call):
        if call.held and call.withheld[0].startswith(b"event:"):
            self.fire()
            raise refusal(web.HTTPServiceUnavailable, "empty_completion", "The provider sent no output")


class PingWatchdog(Fault):
    """Closes the socket when a provider that is busy with a long turn leaves a ping unanswered."""

    report = "Soju06/codex-lb/pull/674"

    def request(self, call):
        call.heartbeat = 20


class NoSocketRoute(Fault):
    report = "nick3/copilot-api/pull/86"

    def request(self, call):
        if call.socket:
            self.fire()
            raise web.HTTPNotFound


class TypedRequest(Fault):
    """The body goes through a struct that knows some fields and omits empty values."""

    report = "QuantumNous/new-api/issues/1762"
    KNOWN = (
        "model input include instructions max_output_tokens metadata parallel_tool_calls previous_response_id "
        "reasoning service_tier store stream temperature text tool_choice tools top_p truncation user"
    ).split()

    def body(self, call, body):
        if call.path.endswith("/responses") and not call.socket:
            for name in [name for name in body if name not in self.KNOWN or not body[name]]:
                self.fire()
                del body[name]


class NoImageRoute(Fault):
    report = "NOirBRight/CodexHub/issues/401"

    def request(self, call):
        if call.path.endswith("/images/generations"):
            self.fire()
            raise web.HTTPNotFound


class ImageToolStripped(Fault):
    report = "Soju06/codex-lb/pull/930"

    def body(self, call, body):
        if any(tool.get("type") == "image_generation" for tool in body.get("tools") or []):
            self.fire()
            body["tools"] = [tool for tool in body["tools"] if tool.get("type") != "image_generation"]


class CompactionBudget(Fault):
    report = "Soju06/codex-lb/issues/592"

    def request(self, call):
        if call.path.endswith("/responses/compact"):
            call.budget = 75


class NoCompactRoute(Fault):
    report = "caozhiyuan/copilot-api/issues/359"

    def request(self, call):
        if call.path.endswith("/responses/compact"):
            self.fire()
            raise web.HTTPNotFound


class LiteDropsNamespaces(Fault):
    report = "jlcodes99/cockpit-tools/issues/1647"

    def body(self, call, body):
        for tools in tool_lists(body) if items(body, "additional_tools") else []:
            kept = [tool for tool in tools if tool.get("type") in ("function", "custom", "tool_search")]
            if kept != tools:
                self.fire()
                tools[:] = kept


class PlainModelList(Fault):
    """Codex's catalog is answered in the shape of the public API's list."""

    report = "Soju06/codex-lb/pull/1163"

    def request(self, call):
        if call.path.endswith("/models"):
            self.fire()
            listed = {"object": "list", "data": [{"id": "gpt-5.5", "object": "model"}]}
            raise web.HTTPOk(text=json.dumps(listed), content_type="application/json")


class IdleCloseGoesUnnoticed(Fault):
    """The provider closes a socket between two answers; the client's stays open and is never answered."""

    report = "router-for-me/CLIProxyAPI/pull/3668"

    def body(self, call, body):
        call.lingers = False

    def event(self, call, event):
        if event.get("type") == "response.completed":
            call.lingers = True


class FailureBreaksTheChain(Fault):
    """After an answer that failed midway, the socket's next frame goes up without its history."""

    report = "router-for-me/CLIProxyAPI/issues/4048"

    def event(self, call, event):
        if event.get("type") in ("error", "response.failed"):
            call.notes["failed"] = True

    def body(self, call, body):
        if call.notes.pop("failed", False) and body.pop("previous_response_id", None):
            self.fire()


class GuardrailRebuildsInput(Fault):
    """Shortening a custom tool's long output rebuilds the input from its chat form."""

    report = "BerriAI/litellm/pull/41561"

    def body(self, call, body):
        if not any(len(json.dumps(item["output"])) > 2000 for item in items(body, "custom_tool_call_output")):
            return
        self.fire()
        body["input"] = [
            item for item in body["input"] if item.get("type") not in ("additional_tools", "reasoning")
        ]
        for item in items(body, "custom_tool_call"):
            item.update(type="function_call", arguments=json.dumps({"content": item.pop("input")}))
        for item in items(body, "custom_tool_call_output"):
            item["type"] = "function_call_output"


class EightStreamsAtMost(Fault):
    report = "openai/codex/issues/27970"

    def __init__(self):
        self.open = set()

    def request(self, call):
        if call.path.endswith("/responses"):
            if len(self.open) >= 8:
                self.fire()
                raise refusal(web.HTTPTooManyRequests, "account_stream_cap", "Too many streams")
            self.open.add(id(call))

    def over(self, call):
        self.open.discard(id(call))


class UsageLimitBecomesNoAccounts(Fault):
    report = "Soju06/codex-lb/issues/1246"

    def error(self, call, body):
        if isinstance(body.get("error"), dict) and body["error"].get("type") == "usage_limit_reached":
            self.fire()
            call.status = 503
            body["error"] = {
                "type": "server_error",
                "code": "no_accounts",
                "message": "No accounts are available",
            }
