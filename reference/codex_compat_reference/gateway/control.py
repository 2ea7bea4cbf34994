"""The control API, under `/control`. `server` has checked the token."""

import msgspec
from aiohttp import web
from msgspec import Struct

from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.gateway import Gateway
from codex_compat_reference.gateway.http_relay import request_body
from codex_compat_reference.gateway.wire import parse_request

MAX_BODY_BYTES = 2**16


class _Switch(Struct, forbid_unknown_fields=True):
    provider: str


class _Tracing(Struct, forbid_unknown_fields=True):
    enabled: bool


async def control(gateway: Gateway, request: web.BaseRequest) -> web.Response:
    body = await request_body(request, MAX_BODY_BYTES)
    match [request.method, *request.path.split("/")[2:]]:
        case ["GET", "status"]:
            return json_answer(_status(gateway))
        case ["POST", "switch"]:
            await gateway.switch(parse_request(body, _Switch).provider)
            return json_answer(_status(gateway))
        case ["POST", "trace"]:
            gateway.trace.enabled = parse_request(body, _Tracing).enabled
            return json_answer(_status(gateway))
        case ["GET", "trace"]:
            return json_answer(msgspec.Raw(gateway.trace.listing()))
        case ["GET", "trace", record_id] if detail := gateway.trace.detail(record_id):
            return json_answer(msgspec.Raw(detail))
    raise Refusal("not_found", f"There is no {request.method} {request.path}.", 404)


def json_answer(value: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value), content_type="application/json")


def _status(gateway: Gateway) -> dict[str, object]:
    return {
        "provider": gateway.provider.name,
        "providers": list(gateway.config.providers),
        "base_url": gateway.config.base_url,
        "trace": gateway.trace.enabled,
    }
