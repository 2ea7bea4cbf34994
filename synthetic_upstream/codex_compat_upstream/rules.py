"""What the real service refuses. The default rules are those that real Codex traffic satisfies."""

from collections.abc import Collection, Iterable
from typing import Literal

import orjson

from codex_compat_upstream.items import CALLS, COMPACTIONS, RESULTS, offered_tools
from codex_compat_upstream.replies import Json, Rejection
from codex_compat_upstream.seals import Sealer

Dialect = Literal["api", "chatgpt"]

MAX_ID_LENGTH = 64
MAX_LANES = 32
_ID_PREFIXES = {
    "message": "msg",
    "reasoning": "rs",
    "function_call": "fc",
    "custom_tool_call": "ctc",
    "compaction": "cmp",
}
_ROLES = ("user", "assistant", "developer", "system")


def parse_body(raw: bytes | str) -> Json:
    try:
        body = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        raise Rejection(400, f"The request body is not valid JSON: {error}.", "invalid_json") from None
    if not isinstance(body, dict):
        raise Rejection(400, "The request body must be a JSON object.", "invalid_type")
    return body


def input_items(body: Json) -> list[Json]:
    given = body.get("input", [] if body.get("previous_response_id") else None)
    if isinstance(given, str):
        return [{"type": "message", "role": "user", "content": given}]
    if given is None:
        raise _missing("input")
    if not isinstance(given, list) or not all(
        type(item) is dict and type(item.get("type", "")) is str for item in given
    ):
        raise Rejection(400, "Expected a string or an array of input items.", "invalid_type", "input")
    return given


def check_frame(body: Json, *, lanes: Collection[str]) -> None:
    if body.get("type") != "response.create":
        raise Rejection(400, "Expected a frame of type 'response.create'.", "invalid_value", "type")
    if len(lanes) >= MAX_LANES and str(body.get("stream_id")) not in lanes:
        raise Rejection(400, "Too many streams on this connection.", "websocket_stream_limit_reached")


def check_fields(body: Json, dialect: Dialect, *, over_http: bool, compact_route: bool) -> None:
    if not isinstance(body.get("model"), str):
        raise _missing("model")
    if compact_route:
        if "stream" in body:
            raise Rejection(400, "Unknown parameter: 'stream'.", "unknown_parameter", "stream")
    elif dialect == "chatgpt":
        if body.get("store"):
            raise Rejection(400, "Store must be set to false", detail=True)
        for name in ("max_output_tokens", *["previous_response_id"] * over_http):
            if body.get(name) is not None:
                raise Rejection(400, f"Unsupported parameter: {name}", detail=True)


def check_items(body: Json, items: list[Json], sealer: Sealer) -> None:
    ids: set[str] = set()
    tool_items: list[tuple[int, Json]] = []
    for index, item in enumerate(items):
        kind = item.get("type", "message")
        if (item_id := item.get("id")) is not None:
            if type(item_id) is not str or len(item_id) > MAX_ID_LENGTH:
                raise _bad_id(item_id, f"input[{index}].id")
            if not item_id.startswith(prefix := _ID_PREFIXES.get(kind, "")):
                message = (
                    f"Invalid 'input[{index}].id': '{item_id}'. Expected an ID that begins with '{prefix}'."
                )
                raise Rejection(400, message, "invalid_value", f"input[{index}].id")
            if item_id in ids:
                raise Rejection(400, f"Duplicate item found with id {item_id}.", param="input")
            ids.add(item_id)
        if kind == "message":
            if item.get("role") not in _ROLES or item.get("content") is None:
                message = f"Invalid 'input[{index}]': a message needs a role and content."
                raise Rejection(400, message, "invalid_value", f"input[{index}]")
        elif kind in CALLS or kind in RESULTS:
            tool_items.append((index, item))
        elif kind == "reasoning":
            _check_reasoning(item, index, sealer)
        elif kind in COMPACTIONS:
            _check_compaction(item, sealer)
        elif kind == "item_reference":
            raise _not_stored(item_id)
        elif kind == "compaction_trigger" and index != len(items) - 1:
            raise Rejection(
                400, "A compaction_trigger must be the last input item.", "invalid_value", "input"
            )
    if tool_items:
        _check_tool_items(tool_items, list(offered_tools(body, items)))


def check_reasoning_pairs(items: list[Json]) -> None:
    """Off by default: Codex itself replays lone reasoning after an interrupted turn."""
    for before, item in zip([{}, *items], [*items, {}], strict=True):
        follows = item.get("role") == "assistant" or item.get("type") in (*CALLS, "reasoning")
        if before.get("type") == "reasoning" and not follows:
            message = f"Item '{before.get('id')}' of type 'reasoning' lacks its required following item."
            raise Rejection(400, message, param="input")
        needed = str(item.get("id")).removeprefix("msg_")
        if item.get("role") == "assistant" and needed.startswith("rs_") and before.get("id") != needed:
            message = (
                f"Item '{item['id']}' of type 'message' lacks its required 'reasoning' item: '{needed}'."
            )
            raise Rejection(400, message, param="input")


def pairing_faults(items: Iterable[Json]) -> list[tuple[str, str]]:
    """Each call or result that has no partner, as (fault, call id)."""
    faults = []
    waiting: dict[str, bool] = {}
    for item in items:
        kind, call_id = item.get("type"), item.get("call_id")
        # The service runs some searches itself, and Codex has outputs that answer no call.
        if not isinstance(call_id, str) or item.get("execution") == "server":
            continue
        if kind in CALLS:
            if call_id in waiting:
                faults.append(("Duplicate tool call found", call_id))
            waiting[call_id] = True
        elif kind in RESULTS:
            if call_id not in waiting:
                faults.append(("No tool call found for the output", call_id))
            waiting[call_id] = False
    return faults + [
        ("No tool output found for the call", call_id) for call_id in waiting if waiting[call_id]
    ]


def _check_tool_items(tool_items: list[tuple[int, Json]], tools: list[tuple[str, Json]]) -> None:
    default = {str(tool.get("name")) for namespace, tool in tools if not namespace}
    namespaced_only = {str(tool.get("name")) for namespace, tool in tools if namespace} - default
    for index, item in tool_items:
        call_id = item.get("call_id")
        if call_id is None and item["type"] in ("function_call", "custom_tool_call"):
            raise _missing(f"input[{index}].call_id")
        if call_id is not None and (type(call_id) is not str or len(call_id) > MAX_ID_LENGTH):
            raise _bad_id(call_id, f"input[{index}].call_id")
        if item["type"] in CALLS and str(item.get("name")) in namespaced_only and not item.get("namespace"):
            message = f"Missing namespace for call '{item['name']}'. It is not in the default namespace."
            raise Rejection(400, message, param=f"input[{index}].namespace")
    for fault, call_id in pairing_faults(item for _, item in tool_items):
        raise Rejection(400, f"{fault} with call_id {call_id}.", param="input")


def _check_reasoning(item: Json, index: int, sealer: Sealer) -> None:
    if item.get("content"):
        param = f"input[{index}].content"
        message = f"Invalid '{param}': array too long. Expected an array with maximum length 0."
        raise Rejection(400, message, "array_above_max_length", param)
    if not isinstance(item.get("summary"), list):
        raise _missing(f"input[{index}].summary")
    if "status" in item:
        param = f"input[{index}].status"
        raise Rejection(400, f"Unknown parameter: '{param}'.", "unknown_parameter", param)
    if seal := item.get("encrypted_content"):
        if sealer.open(str(seal)) is None:
            raise _unverified(str(seal))
    elif item.get("id"):
        raise _not_stored(item["id"])


def _check_compaction(item: Json, sealer: Sealer) -> None:
    seal = str(item.get("encrypted_content"))
    opened = sealer.open(seal)
    if opened is None:
        raise _unverified(seal)
    if item.get("id") not in (None, opened.item_id):
        raise _unverified(seal, "Encrypted content item_id did not match the target item id.")


def _unverified(seal: str, reason: str = "Encrypted content could not be decrypted or parsed.") -> Rejection:
    message = f"The encrypted content {seal[:4]}...{seal[-4:]} could not be verified. Reason: {reason}"
    return Rejection(400, message, "invalid_encrypted_content")


def _not_stored(item_id: object) -> Rejection:
    message = f"Item with id '{item_id}' not found. Items are not persisted when `store` is set to false."
    return Rejection(404, message, param="input")


def _bad_id(value: object, param: str) -> Rejection:
    if not isinstance(value, str):
        return Rejection(400, f"Invalid type for '{param}': expected a string.", "invalid_type", param)
    message = f"Invalid '{param}': string too long. The maximum length is {MAX_ID_LENGTH}, not {len(value)}."
    return Rejection(400, message, "string_above_max_length", param)


def _missing(param: str) -> Rejection:
    return Rejection(400, f"Missing required parameter: '{param}'.", "missing_required_parameter", param)
