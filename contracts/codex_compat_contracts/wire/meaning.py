"""Comparing what was sent with what arrived, by meaning. Additions and harmless rewrites are no difference."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from codex_compat.api import Broken, Exchange, Json, failure
from codex_compat_contracts.wire.tool_forms import ToolForms, tools_in

# Bookkeeping that neither the model nor Codex acts on, and tools, which are compared by name.
_IGNORED_ITEM_FIELDS = {
    "id",
    "internal_chat_message_metadata_passthrough",
    "annotations",
    "logprobs",
    "tools",
}
_ITEMS_THAT_NEED_STATUS = ("local_shell_call", "tool_search_output", "image_generation_call")
# The transport's own fields, telemetry, and what other code here compares.
_IGNORED_REQUEST_FIELDS = {
    *("type", "stream", "generate", "previous_response_id", "client_metadata"),
    *("model", "input", "instructions", "tools", "include", "prompt_cache_key"),
}
_DEFAULTS = {"tool_choice": "auto", "parallel_tool_calls": True, "detail": "auto"}
# In a JSON schema an added keyword changes what the model may write.
_EXACT = ("parameters", "schema")
_TEXT_PARTS = ("input_text", "output_text")
# These may be expressed another way: as the request's effort, or by the compact route.
_INSTRUCTING_ITEMS = ("configuration_update", "compaction_trigger")
_SEAM = "\0"
# Reasoning counts against `max_output_tokens`, so less than this cuts ordinary answers short.
_AMPLE_OUTPUT_TOKENS = 32_000


def differences(path: str, sent: Any, got: Any) -> Iterator[str]:
    name = path.rpartition(".")[2]
    if sent is None or (got is None and sent in ([], {}, _DEFAULTS.get(name))):
        return
    if got is None:
        yield f"{path} was lost"
    elif isinstance(sent, dict) and isinstance(got, dict):
        inner = [found for key in sent for found in differences(f"{path}.{key}", sent[key], got.get(key))]
        yield from inner or ([f"{path} was changed"] if name in _EXACT and sent != got else [])
    elif isinstance(sent, list) and isinstance(got, list):
        yield from _list_differences(path, sent, got)
    elif isinstance(sent, str) and isinstance(got, str):
        if not (sent in got if name == "description" else _same_text(sent, got)):
            yield f"{path} was changed: {_excerpts(sent, got)}"
    elif sent != got or isinstance(sent, bool) != isinstance(got, bool):
        yield f"{path} was changed: {sent!r:.60} became {got!r:.60}"


def _same_text(sent: str, got: str) -> bool:
    """Parts that were joined into one may have gained or lost line breaks at their seams."""
    rest = got.replace(_SEAM, "")
    if _SEAM not in sent:
        return sent == rest
    for piece in (piece.strip("\n") for piece in sent.split(_SEAM)):
        if not (rest := rest.lstrip("\n")).startswith(piece):
            return False
        rest = rest[len(piece) :]
    return not rest.strip("\n")


def _excerpts(sent: str, got: str) -> str:
    alike = sum(1 for _ in takewhile(bool, map(str.__eq__, sent, got)))
    start = max(0, alike - 20)
    return f"{sent[start : start + 50]!r} became {got[start : start + 50]!r}"


def _list_differences(path: str, sent: list[Any], got: list[Any]) -> Iterator[str]:
    """Each sent element must arrive once and in order; others may stand between them."""
    position = 0
    for element in sent:
        place = f"{path}[{_label(element)}]"
        alike = [index for index in range(position, len(got)) if _label(got[index]) == _label(element)]
        best: tuple[int, list[str]] | None = None
        for index in alike:
            found = list(differences(place, element, got[index]))
            # An element that is another one's exact match is not this one, changed.
            if (not found or got[index] not in sent) and (best is None or len(found) < len(best[1])):
                best = index, found
            if not found:
                break
        if best is None:
            yield f"{place} was {'moved' if element in got else 'lost'}"
            continue
        position = best[0] + 1
        yield from best[1]
        if got.count(element) > sent.count(element):
            yield f"{place} was repeated"


def _label(element: Any) -> str:
    if not isinstance(element, dict):
        return ""
    return " ".join(str(element[key]) for key in ("role", "type") if key in element)


def plain_items(items: Iterable[Json], *, to_client: bool = False) -> list[Json]:
    """Items with their equivalent spellings made one. Call ids may be renamed, if consistently."""
    call_numbers: dict[str, int] = {}
    plain = []
    for item in items:
        fields = {"type": "message", **{key: item[key] for key in item.keys() - _IGNORED_ITEM_FIELDS}}
        fields = dict(sorted(fields.items()))
        if fields["type"] not in _ITEMS_THAT_NEED_STATUS:
            fields.pop("status", None)
        if fields.get("encrypted_content") and (to_client or fields["type"] in ("reasoning", "compaction")):
            # A gateway may wrap a seal for the client. The provider verifies these two when they return.
            fields["encrypted_content"] = "sealed"
        if call_id := fields.get("call_id"):
            fields["call_id"] = call_numbers.setdefault(str(call_id), len(call_numbers))
        if isinstance(arguments := fields.get("arguments"), str):
            with contextlib.suppress(ValueError):
                fields["arguments"] = json.dumps(json.loads(arguments), sort_keys=True)
        for key in ("content", "output"):
            if key in fields and fields["type"] != "reasoning":
                fields[key] = _plain_parts(fields[key])
        plain.append(fields)
    return plain


def _plain_parts(content: Any) -> Any:
    """A string is one text part, and text parts in a row are one text."""
    parts: list[Any] = []
    for part in [{"type": "input_text", "text": content}] if isinstance(content, str) else content or []:
        if not (isinstance(part, dict) and part.get("type") in _TEXT_PARTS):
            parts.append(part)
        elif parts and _label(parts[-1]) == "text":
            parts[-1]["text"] += f"{_SEAM}{part.get('text')}"
        else:
            parts.append({"type": "text", "text": str(part.get("text"))})
    return parts


def _sections(body: Json, items: Sequence[Json]) -> tuple[list[str], list[Json]]:
    """The instructions, which may travel as a field or as items, and the conversation."""
    instructions, conversation = [body.get("instructions") or ""], []
    for item in items:
        if item.get("role") not in ("developer", "system"):
            conversation.append(item)
        elif isinstance(content := item.get("content") or [], str):
            instructions.append(content)
        else:
            instructions += [part.get("text", "") for part in content]
    return [str(text).strip() for text in instructions], conversation


def _effort(body: Json, items: Sequence[Json]) -> Any:
    """The effort in force: that of the last configuration update, or else the request's."""
    holders = [body, *(item for item in items if item.get("type") == "configuration_update")]
    return (holders[-1].get("reasoning") or {}).get("effort")


def _conversation_differences(sent: list[Json], got: list[Json]) -> Iterator[str]:
    sent, got = (
        [item for item in side if item.get("type") not in _INSTRUCTING_ITEMS] for side in (sent, got)
    )
    if not any(item.get("type") == "agent_message" for item in got):
        # Another agent's message may arrive as an ordinary one, if all of its content does.
        arrived = json.dumps([item for item in got if "role" in item])
        for part in (
            part for item in sent if item.get("type") == "agent_message" for part in item["content"]
        ):
            if json.dumps(part.get("text") or part["encrypted_content"])[1:-1] not in arrived:
                yield f"input[agent_message].content[{part['type']}] was lost"
        sent = [item for item in sent if item.get("type") != "agent_message"]
    yield from differences("input", plain_items(sent), plain_items(got))


def request_differences(sent: Json, got: Json, got_items: Sequence[Json]) -> Iterator[str]:
    for name in sorted(sent.keys() - _IGNORED_REQUEST_FIELDS):
        value = {**sent[name], "effort": None} if name == "reasoning" else sent[name]
        yield from differences(name, value, got.get(name))
    yield from (
        f"include[{name}] was lost"
        for name in sent.get("include", [])
        if name not in (got.get("include") or [])
    )
    # A gateway may scope the key to a user, and map a model alias.
    if sent.get("prompt_cache_key") and not got.get("prompt_cache_key"):
        yield "prompt_cache_key was lost"
    if got.get("truncation") == "auto":
        yield "truncation was added, so the service drops history in silence"
    if (got.get("max_output_tokens") or _AMPLE_OUTPUT_TOKENS) < _AMPLE_OUTPUT_TOKENS:
        yield "max_output_tokens was added, and cuts answers short"
    model = sent["model"].rpartition("/")[2]
    if model.startswith("gpt-") and str(got.get("model")).rpartition("/")[2] != model:
        yield f"model was changed: {model!r} became {got.get('model')!r}"

    yield from differences("reasoning.effort", _effort(sent, sent["input"]), _effort(got, got_items))

    declared = tools_in(sent, sent["input"])
    forms = ToolForms(declared, tools_in(got, got_items))
    for name in declared:
        yield from differences(f"tools[{name}]", forms.expected(name), forms.counterpart(name))
    instructions, conversation = _sections(sent, forms.convert(sent["input"]))
    got_instructions, got_conversation = _sections(got, got_items)
    if any(text not in "\n".join(got_instructions) for text in instructions):
        yield "instructions were lost or changed"
    yield from _conversation_differences(conversation, got_conversation)


def assert_intact(sent: Json, arrived: Exchange) -> None:
    assert_same(request_differences(sent, arrived.body, arrived.items), "the provider")


def assert_same(found: Iterable[str], way: str) -> None:
    if listed := list(dict.fromkeys(found)):
        ways = [line.partition(": ")[0] for line in listed]
        failures = (failure("changed", way, place=way.partition(" was ")[0]) for way in ways)
        raise Broken(
            "\n".join([f"On the way to {way}:", *(f"  {line}" for line in listed)]), failures=failures
        )
