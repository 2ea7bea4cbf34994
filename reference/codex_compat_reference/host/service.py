"""The host's methods as JSON lines on standard input and output. Requests run side by side."""

import asyncio
import functools
import inspect
import logging
import sqlite3
import sys
from collections.abc import Callable
from typing import Any

import msgspec

from codex_compat_reference.host.errors import Failure
from codex_compat_reference.host.host import Host
from codex_compat_reference.host.records import Json

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 16 * 2**20


class Request(msgspec.Struct, frozen=True):
    id: int | str
    method: str
    params: Json = {}


async def serve(host: Host) -> None:
    """Until the input ends and every request has its reply."""
    try:
        async with asyncio.TaskGroup() as running:
            while line := await asyncio.to_thread(sys.stdin.buffer.readline, MAX_REQUEST_BYTES + 1):
                if len(line) > MAX_REQUEST_BYTES:
                    _reply({"id": None, "error": f"A request may have {MAX_REQUEST_BYTES} bytes at most."})
                    break
                if line.strip():
                    running.create_task(_answer(host, line))
    finally:
        await host.client.close()


async def _answer(host: Host, line: bytes) -> None:
    reply: Json = {"id": None}
    try:
        request = msgspec.json.decode(line.decode("utf-8-sig"), type=Request)
        reply["id"] = request.id
        reply["result"] = await _call(host, request)
    except Failure as failure:
        reply["error"] = str(failure)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        reply["error"] = f"Bad request: {error}"
    except sqlite3.Error as error:
        reply["error"] = f"Cannot save to the mirror: {error}"
    except Exception as error:
        log.exception("A request failed")
        reply["error"] = f"The host failed: {error!r}"
    _reply(reply)


async def _call(host: Host, request: Request) -> Any:
    method = vars(Host).get(request.method)
    if method is None or request.method.startswith("_"):
        raise Failure(f"There is no method '{request.method}'.")
    params = msgspec.convert(request.params, _params_of(method))
    return await method(host, **msgspec.structs.asdict(params))


@functools.cache
def _params_of(method: Callable[..., Any]) -> type[msgspec.Struct]:
    _, *parameters = inspect.signature(method).parameters.values()
    fields = [
        (each.name, each.annotation, msgspec.NODEFAULT if each.default is each.empty else each.default)
        for each in parameters
    ]
    return msgspec.defstruct("Params", fields, forbid_unknown_fields=True)


def _reply(reply: Json) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(reply) + b"\n")
    sys.stdout.buffer.flush()
