"""Faults from the third sample of public reports."""

import json
import re

from aiohttp import web

from tests.field.faults import Fault, items, tool_lists


def refusal(kind, code, message):
    return kind(
        text=json.dumps({"error": {"code": code, "message": message}}), content_type="application/json"
    )


class EventLinesHideTheOutput(Fault):
    """The check for an empty answer sees `event:` and `data:` as one line, and so finds no output."""

    report = "kaitranntt/CLIProxyAPIPlus/issues/187"
    caught_by = "WIRE.turn:scripted:http"

    def reply(self, call):
        call.held = call.path.endswith("/responses")

    def ended(self, call):
        if call.held and call.withheld[0].startswith(b"event:"):
            self.fire()
            raise refusal(web.HTTPServiceUnavailable, "empty_completion", "The provider sent no output")


class NoSocketRoute(Fault):
    report = "nick3/copilot-api/pull/86"
    caught_by = "WIRE.turn:scripted:websocket"

    def request(self, call):
        if call.socket:
            self.fire()
            raise web.HTTPNotFound


class TypedRequest(Fault):
    """The body goes through a struct that knows some fields and omits empty values."""

    report = "QuantumNous/new-api/issues/1762"
    caught_by = "WIRE.request-fields:scripted:http"
    KNOWN = re.compile(
        "model|input|include|instructions|max_output_tokens|metadata|parallel_tool_calls|previous_response_id|"
        "reasoning|service_tier|store|stream|temperature|text|tool_choice|tools|top_p|truncation|user"
    )

    def body(self, call, body):
        if call.path.endswith("/responses") and not call.socket:
            for name in [name for name in body if not (self.KNOWN.fullmatch(name) and body[name])]:
                self.fire()
                del body[name]


class NoImageRoute(Fault):
    report = "NOirBRight/CodexHub/issues/401"
    caught_by = "TOOL.images:codex:http"

    def request(self, call):
        if call.path.endswith("/images/generations"):
            self.fire()
            raise web.HTTPNotFound


class ImageToolStripped(Fault):
    report = "Soju06/codex-lb/pull/930"
    caught_by = "WIRE.tool-definitions:scripted:http"

    def body(self, call, body):
        if any(tool.get("type") == "image_generation" for tool in body.get("tools") or []):
            self.fire()
            body["tools"] = [tool for tool in body["tools"] if tool.get("type") != "image_generation"]


class NoCompactRoute(Fault):
    report = "caozhiyuan/copilot-api/issues/359"
    caught_by = "WIRE.compact-endpoint:scripted:http"

    def request(self, call):
        if call.path.endswith("/responses/compact"):
            self.fire()
            raise web.HTTPNotFound


class LiteDropsNamespaces(Fault):
    report = "jlcodes99/cockpit-tools/issues/1647"
    caught_by = "WIRE.tools-as-input-items:scripted:http"

    def body(self, call, body):
        for tools in tool_lists(body) if items(body, "additional_tools") else []:
            kept = [tool for tool in tools if tool.get("type") in ("function", "custom", "tool_search")]
            if kept != tools:
                self.fire()
                tools[:] = kept


class PlainModelList(Fault):
    """Codex's catalog is answered in the shape of the public API's list."""

    report = "Soju06/codex-lb/pull/1163"
    caught_by = "WIRE.served-catalog-is-usable"
    dialect = "chatgpt"

    def request(self, call):
        if call.path.endswith("/models"):
            self.fire()
            listed = {"object": "list", "data": [{"id": "gpt-5.5", "object": "model"}]}
            raise web.HTTPOk(text=json.dumps(listed), content_type="application/json")


class IdleCloseGoesUnnoticed(Fault):
    """The provider closes a socket between two answers; the client's stays open and is never answered."""

    report = "router-for-me/CLIProxyAPI/pull/3668"
    caught_by = "WIRE.dropped-socket-recovers:codex:websocket"
    stalls = True

    def body(self, call, body):
        if call.notes.get("provider gone"):
            self.fire()
        else:
            call.lingers = False

    def event(self, call, event):
        if event.get("type") == "response.completed":
            call.lingers = True


class GuardrailRebuildsInput(Fault):
    """Shortening a custom tool's long output rebuilds the input from its chat form."""

    report = "BerriAI/litellm/pull/41561"
    caught_by = "WIRE.untidy-history:scripted:http"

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
    caught_by = "WIRE.many-streams:scripted:http"

    def __init__(self):
        self.open = set()

    def request(self, call):
        if call.path.endswith("/responses") and not call.socket:
            if len(self.open) >= 8:
                self.fire()
                raise refusal(web.HTTPTooManyRequests, "account_stream_cap", "Too many streams")
            self.open.add(id(call))

    def over(self, call):
        self.open.discard(id(call))


class UsageLimitBecomesNoAccounts(Fault):
    report = "Soju06/codex-lb/issues/1246"
    caught_by = "WIRE.refusals-keep-their-meaning:scripted:http"

    def error(self, call, body):
        if isinstance(body.get("error"), dict) and body["error"].get("type") == "usage_limit_reached":
            self.fire()
            call.status = 503
            body["error"] = {
                "type": "server_error",
                "code": "no_accounts",
                "message": "No accounts are available",
            }
