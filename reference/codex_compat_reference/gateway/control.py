"""The control API, under `/control`. `server` has checked the token."""

import asyncio
from typing import Literal

import msgspec
from aiohttp import web
from msgspec import Struct

from codex_compat_reference.gateway import codex_config, connection
from codex_compat_reference.gateway.config import Positive
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.gateway import Gateway
from codex_compat_reference.gateway.http_relay import request_body
from codex_compat_reference.gateway.wire import Json, parse_request

MAX_BODY_BYTES = 2**16


class _Switch(Struct, forbid_unknown_fields=True):
    provider: str


class _Tracing(Struct, forbid_unknown_fields=True):
    enabled: bool


class _Choice(Struct, forbid_unknown_fields=True):
    window: Positive | Literal["default"]


async def control(gateway: Gateway, request: web.BaseRequest) -> web.Response:
    body = await request_body(request, MAX_BODY_BYTES)
    home = gateway.config.codex_home
    match [request.method, *request.path.split("/")[2:]]:
        case ["GET", "status"]:
            pass
        case ["POST", "switch"]:
            await gateway.switch(parse_request(body, _Switch).provider)
            await gateway.keep_catalog_file()
        case ["POST", "connect"]:
            if gateway.config.catalog_file:
                await gateway.catalog()
            usable = bool(gateway.config.catalog_file) and not gateway.catalog_error
            connection.connect(gateway.config, gateway.store, with_catalog=usable)
        case ["POST", "disconnect"]:
            return json_answer({"left": connection.disconnect(gateway.config, gateway.store)})
        case ["POST", "catalog"]:
            return json_answer({"models": await gateway.catalog()})
        case ["GET", "window"]:
            return json_answer(codex_config.window_choices(home, await gateway.catalog()))
        case ["POST", "window"]:
            choice = parse_request(body, _Choice).window
            records = await gateway.catalog()
            codex_config.choose_window(home, records, None if choice == "default" else choice)
            return json_answer(codex_config.window_choices(home, records))
        case ["POST", "trace"]:
            gateway.trace.enabled = parse_request(body, _Tracing).enabled
        case ["GET", "trace"]:
            return json_answer(gateway.trace.listing())
        case ["GET", "trace", record_id] if record := gateway.trace.record(record_id):
            return json_answer(msgspec.Raw(await asyncio.to_thread(gateway.trace.redacted_json, record)))
        case _:
            raise Refusal("not_found", f"There is no {request.method} {request.path}.", 404)
    return json_answer(_status(gateway))


def json_answer(value: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value), content_type="application/json")


def _status(gateway: Gateway) -> Json:
    return {
        "provider": gateway.provider.name,
        "providers": list(gateway.config.providers),
        "base_url": gateway.config.base_url,
        "trace": gateway.trace.enabled,
        "catalog_error": gateway.catalog_error,
    }
