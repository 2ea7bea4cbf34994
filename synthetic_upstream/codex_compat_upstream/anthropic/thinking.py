"""Thinking blocks. A signature seals the thought, and names the block's text, its place and its prefix."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from codex_compat_upstream.anthropic.blocks import SEALED, Placed, blocks_in, seal_of, turns
from codex_compat_upstream.anthropic.rules import refusal
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import object_in, objects_in, text_of
from codex_compat_upstream.replies import Json, Rejection, Think


class _Claim(NamedTuple):
    response_id: str
    position: str
    # Digests. The first is empty for a block without text, and the second where signatures are not bound.
    text: str
    prefix: str


def signed_block(part: Think, exchange: Exchange, padding: int, *, bound: bool) -> Json:
    text = "" if part.redacted else "\n\n".join(part.summary)
    prefix = _prefixes(exchange)[-1] if bound else ""
    claim = _Claim(exchange.response_id, str(len(exchange.output)), _digest(text), prefix)
    seal = exchange.sealer.seal(" ".join(claim), part.text.ljust(padding))
    if part.redacted:
        return {"type": "redacted_thinking", "data": seal}
    return {"type": "thinking", "thinking": text, "signature": seal}


def check_signatures(exchange: Exchange) -> None:
    positions: dict[str, int] = {}
    for placed in _thoughts(exchange):
        claim = _claim(placed.block, exchange)
        if claim is None or claim.text not in ("", _digest(text_of(placed.block.get("thinking")))):
            raise _invalid(placed, "", "invalid_signature")
        if int(claim.position) <= positions.get(claim.response_id, -1):
            text = "`thinking` blocks cannot be modified. They must remain as they were in the original response."
            raise refusal(placed.path, text, "thinking_reordered")
        positions[claim.response_id] = int(claim.position)


def check_binding(exchange: Exchange) -> None:
    binding = object_in(object_in(exchange.body.get("thinking")).get("block_binding"))
    if binding.get("prefix_mismatch_behavior") != "drop_block":
        for placed in unbound(exchange):
            raise _invalid(placed, " The block is bound to a different conversation.", "prefix_changed")


def unbound(exchange: Exchange) -> Iterator[Placed]:
    """The blocks whose system prompt, tools or earlier turns have changed since they were signed."""
    if any(_thoughts(exchange)):
        for turn, prefix in zip(turns(exchange.given), _prefixes(exchange), strict=False):
            for placed in turn.blocks:
                if (claim := _claim(placed.block, exchange)) and claim.prefix != prefix:
                    yield placed


def _thoughts(exchange: Exchange) -> Iterator[Placed]:
    for index, message in enumerate(exchange.given):
        if message.get("role") == "assistant":
            for number, block in enumerate(objects_in(message.get("content"))):
                if str(block.get("type")) in SEALED:
                    yield Placed(index, number, block)


def _claim(block: Json, exchange: Exchange) -> _Claim | None:
    opened = exchange.sealer.open(seal) if (seal := seal_of(block)) else None
    words = opened.item_id.split(" ") if opened else ()
    return _Claim(*words) if len(words) == len(_Claim._fields) else None


def _prefixes(exchange: Exchange) -> list[str]:
    """The digest of all that comes before each turn, and then that of the whole request."""
    body, running = exchange.body, hashlib.sha256()

    def add(role: str, blocks: list[Json]) -> str:
        running.update(orjson.dumps([role, list(map(_unmarked, blocks))], option=orjson.OPT_SORT_KEYS))
        return running.hexdigest()[:16]

    add("tools", sorted(objects_in(body.get("tools")), key=lambda tool: str(tool.get("name"))))
    found = [add("system", blocks_in(body.get("system") or None))]
    for turn in turns(exchange.given):
        # Earlier thinking may be left out.
        found.append(
            add(turn.role, [placed.block for placed in turn.blocks if seal_of(placed.block) is None])
        )
    return found


def _unmarked(block: Json) -> Json:
    """Cache marks move from request to request, and a string must become a block to take one."""
    plain: dict[str, Any] = {name: value for name, value in block.items() if name != "cache_control"}
    if block.get("type") == "tool_result":
        inner = blocks_in(block.get("content"))
        plain["content"] = [{**part, "cache_control": None} for part in inner]
    return plain


def _digest(text: str) -> str:
    return text and hashlib.sha256(text.encode()).hexdigest()[:16]


def _invalid(placed: Placed, reason: str, rule: str) -> Rejection:
    kind = placed.block["type"]
    return refusal(placed.path, f"Invalid `{SEALED[kind]}` in `{kind}` block.{reason}", rule)
