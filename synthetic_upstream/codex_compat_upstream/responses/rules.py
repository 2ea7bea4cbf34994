"""What the real service refuses. Real Codex satisfies every default rule; docs/provider-rules.md has their sources."""

from collections.abc import Iterable

from codex_compat_upstream.conversation import Pairing, Unpaired, asks_for_summary
from codex_compat_upstream.reading import text_of
from codex_compat_upstream.refusals import missing, too_long, unknown, wrong_type
from codex_compat_upstream.replies import Json, Rejection
from codex_compat_upstream.responses.items import CALLS, COMPACTIONS, RESULTS, offered_tools
from codex_compat_upstream.seals import Sealer
from codex_compat_upstream.tools import Tool

MAX_ID_LENGTH = 64
LITE_HEADER = "X-OpenAI-Internal-Codex-Responses-Lite"
# The one model in Codex's own catalog that is not lite.
FULL_MODELS = ("gpt-5.5",)
ID_PREFIXES = {
    "message": "msg",
    "reasoning": "rs",
    "function_call": "fc",
    "custom_tool_call": "ctc",
    "compaction": "cmp",
}
_ROLES = ("user", "assistant", "developer", "system")


def input_items(body: Json) -> list[Json]:
    given = body.get("input", [] if body.get("previous_response_id") else None)
    if isinstance(given, str):
        return [{"type": "message", "role": "user", "content": given}]
    if given is None:
        raise missing("input")
    if not isinstance(given, list) or not all(
        type(item) is dict and type(item.get("type", "")) is str for item in given
    ):
        raise Rejection(400, "Expected a string or an array of input items.", "invalid_type", "input")
    return given


def check_fields(body: Json, dialect: str, *, over_http: bool, compact_route: bool) -> None:
    if not isinstance(body.get("model"), str):
        raise missing("model")
    if over_http and "type" in body:
        raise unsupported("type") if dialect == "chatgpt" else unknown("type")
    if compact_route:
        for name in ("stream", "store"):
            if name in body:
                raise unknown(name)
    elif dialect == "chatgpt":
        if body.get("store"):
            raise _detail("Store must be set to false", "store", "store_not_false")
        for name in ("max_output_tokens", *["previous_response_id"] * over_http):
            if body.get(name) is not None:
                raise unsupported(name)
        if isinstance(body.get("input"), str):
            raise _detail("Input must be a list", "input", "input_not_list")
        if over_http and not body.get("stream"):
            raise _detail("Stream must be set to true", "stream", "stream_not_true")


def check_lite(body: Json, tools: list[Tool]) -> None:
    """A request that is marked as one for a lite model must have that shape."""
    reasoning = body.get("reasoning")
    if body["model"] in FULL_MODELS:
        param, message = "model", f"This model is not supported when using {LITE_HEADER}."
    elif any(tool.kind == "hosted" for tool in tools):
        param = "tools"
        message = (
            f"{LITE_HEADER} only supports function tools, custom tools, and client-executed tool search."
        )
    elif body.get("parallel_tool_calls") is not False:
        param, message = "parallel_tool_calls", f"{LITE_HEADER} requires `parallel_tool_calls` to be false."
    elif not isinstance(reasoning, dict) or reasoning.get("context") != "all_turns":
        param, message = "reasoning.context", f"{LITE_HEADER} requires `reasoning.context` to be `all_turns`."
    else:
        return
    raise Rejection(400, message, "unsupported_value", param, rule="responses_lite")


def check_tool_conflict(tools: list[Tool]) -> None:
    hosted = any(tool.kind == "hosted" and tool.name == "image_generation" for tool in tools)
    if hosted and any(tool.namespace == "image_gen" for tool in tools):
        message = "Function 'image_gen.imagegen' conflicts with a hosted tool in the same request."
        raise Rejection(400, f"Invalid Value: 'tools'. {message}", param="tools", rule="tool_conflict")


def unsupported(name: str) -> Rejection:
    return _detail(f"Unsupported parameter: {name}", name, "unsupported_parameter")


def _detail(message: str, param: str, rule: str) -> Rejection:
    return Rejection(400, message, param=param, detail=True, rule=rule)


class Ledger:
    """What the rules remember of a conversation, so that a chained request costs only its new items."""

    def __init__(self) -> None:
        self.tools: list[Tool] = []
        self._ids: set[str] = set()
        self._pairing = Pairing()
        self._first: Json = {}
        self._last: Json = {}

    def trust(self, items: list[Json]) -> None:
        """Take in what was accepted before, or what the provider itself said."""
        for item in items:
            self._ids.add(str(item.get("id")))
            self._pair(item)
        self.tools += offered_tools(items)
        self._note_ends(items)

    def check(self, body: Json, items: list[Json], sealer: Sealer) -> None:
        ids = self._ids
        tool_items: list[tuple[int, Json]] = []
        for index, item in enumerate(items):
            kind = item.get("type", "message")
            if (item_id := item.get("id")) is not None:
                _check_id(item_id, kind, index)
                if item_id in ids:
                    message = f"Duplicate item found with id {item_id}."
                    raise Rejection(400, message, param="input", rule="duplicate_item")
                ids.add(item_id)
            if kind == "message":
                if item.get("role") not in _ROLES or item.get("content") is None:
                    message = f"Invalid 'input[{index}]': a message needs a role and content."
                    raise Rejection(400, message, "invalid_value", f"input[{index}]")
            elif kind in CALLS or kind in RESULTS:
                tool_items.append((index, item))
                self.tools += offered_tools([item]) if "tools" in item else ()
            elif kind == "reasoning":
                _check_reasoning(item, index, sealer)
            elif kind in COMPACTIONS:
                _check_compaction(item, sealer)
            elif kind == "item_reference":
                raise _not_stored(item_id)
            elif kind == "compaction_trigger" and index != len(items) - 1:
                message = "A compaction_trigger must be the last input item."
                raise Rejection(400, message, "invalid_value", "input", rule="trigger_not_last")
            elif "tools" in item:
                self.tools += offered_tools([item])
        if tool_items:
            _check_calls(tool_items, [*offered_tools([body]), *self.tools])
        faults = [fault for _, item in tool_items for fault in self._pair(item)]
        for unpaired in faults + self._pairing.unanswered():
            message = f"{unpaired} with call_id {unpaired.call_id}."
            raise Rejection(400, message, param="input", rule=unpaired.fault.replace(" ", "_"))
        self._note_ends(items)

    def asks_for_summary(self, body: Json) -> bool:
        if self._last.get("role") not in ("user", "developer", "system"):
            return False
        last = text_of(self._last.get("content"))
        if body.get("tools") or self.tools:
            return asks_for_summary(last, "", tools_offered=True)
        leading = self._first.get("content") if self._first.get("role") in ("developer", "system") else ""
        return asks_for_summary(
            last, text_of(body.get("instructions")) + text_of(leading), tools_offered=False
        )

    def _note_ends(self, items: list[Json]) -> None:
        self._first = self._first or (items[0] if items else {})
        # Codex may put a configuration update after the user's message.
        for item in items[-2:]:
            if item.get("type") != "configuration_update":
                self._last = item

    def _pair(self, item: Json) -> list[Unpaired]:
        kind, call_id = item.get("type"), item.get("call_id")
        # The service runs some searches itself, and Codex has outputs that answer no call.
        if not isinstance(call_id, str) or item.get("execution") == "server":
            return []
        if kind in CALLS:
            return self._pairing.call(call_id)
        return self._pairing.result(call_id) if kind in RESULTS else []


def _check_id(item_id: object, kind: str, index: int) -> None:
    if type(item_id) is not str or len(item_id) > MAX_ID_LENGTH:
        raise _bad_id(item_id, f"input[{index}].id")
    if not item_id.startswith(prefix := ID_PREFIXES.get(kind, "")):
        message = f"Invalid 'input[{index}].id': '{item_id}'. Expected an ID that begins with '{prefix}'."
        raise Rejection(400, message, "invalid_value", f"input[{index}].id", rule="wrong_id_prefix")


def _check_calls(tool_items: Iterable[tuple[int, Json]], tools: list[Tool]) -> None:
    default = {tool.name for tool in tools if not tool.namespace}
    namespaced_only = {tool.name for tool in tools if tool.namespace} - default
    for index, item in tool_items:
        call_id = item.get("call_id")
        if call_id is None and item["type"] in ("function_call", "custom_tool_call"):
            raise missing(f"input[{index}].call_id")
        if call_id is not None and (type(call_id) is not str or len(call_id) > MAX_ID_LENGTH):
            raise _bad_id(call_id, f"input[{index}].call_id")
        if item["type"] in CALLS and str(item.get("name")) in namespaced_only and not item.get("namespace"):
            message = f"Missing namespace for call '{item['name']}'. It is not in the default namespace."
            raise Rejection(400, message, param=f"input[{index}].namespace", rule="missing_namespace")


def check_reasoning_pairs(items: list[Json]) -> None:
    """Off by default: Codex itself replays lone reasoning after an interrupted turn."""
    for before, item in zip([{}, *items], [*items, {}], strict=True):
        follows = item.get("role") == "assistant" or item.get("type") in (*CALLS, "reasoning")
        if before.get("type") == "reasoning" and not follows:
            message = f"Item '{before.get('id')}' of type 'reasoning' lacks its required following item."
            raise Rejection(400, message, param="input", rule="reasoning_without_follower")
        needed = str(item.get("id")).removeprefix("msg_")
        if item.get("role") == "assistant" and needed.startswith("rs_") and before.get("id") != needed:
            message = (
                f"Item '{item['id']}' of type 'message' lacks its required 'reasoning' item: '{needed}'."
            )
            raise Rejection(400, message, param="input", rule="message_without_reasoning")


def _check_reasoning(item: Json, index: int, sealer: Sealer) -> None:
    if item.get("content"):
        param = f"input[{index}].content"
        message = f"Invalid '{param}': array too long. Expected an array with maximum length 0."
        raise Rejection(400, message, "array_above_max_length", param)
    if not isinstance(item.get("summary"), list):
        raise missing(f"input[{index}].summary")
    if "status" in item:
        raise unknown(f"input[{index}].status")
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
    return Rejection(404, message, param="input", rule="item_not_stored")


def _bad_id(value: object, param: str) -> Rejection:
    return too_long(param, value, MAX_ID_LENGTH) if isinstance(value, str) else wrong_type(param, "a string")
