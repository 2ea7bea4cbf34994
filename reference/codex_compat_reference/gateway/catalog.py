"""The catalog generator: the client's own records, with the limits of one service."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from codex_compat_reference.gateway.repairs import REVIEWER
from codex_compat_reference.gateway.windows import Facts, compaction_limit, modalities, tokens, window_of
from codex_compat_reference.gateway.wire import Json

FALLBACK_INSTRUCTIONS = (
    "You are a coding agent working in the user's workspace through the Codex CLI. Read the relevant code "
    "before you change it, use the tools that you are given, keep changes to what was asked, check your "
    "work, and report briefly what you did and what is left."
)
# The fields without which Codex rejects the whole file.
REQUIRED: Json = {
    "supported_reasoning_levels": [],
    "shell_type": "unified_exec",
    "visibility": "list",
    "supported_in_api": True,
    "priority": 100,
    "support_verbosity": False,
    "truncation_policy": {"mode": "tokens", "limit": 10_000},
    "experimental_supported_tools": [],
}
# `/models` does not say what a model is for, and models.dev lists an embedding as text.
_OTHER_PURPOSE = re.compile(
    r"embed|rerank|moderation|transcri|whisper|dall-e|stable-diffusion|^(davinci|babbage)-|turbo-instruct"
    r"|(?<![a-z])(tts|stt|asr|speech|audio|realtime|image|imagen|video|sora|veo|flux|bge)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Service:
    """A provider's `/models` reply. Only the ChatGPT backend gives whole Codex records."""

    declared: Mapping[str, Facts] = field(default_factory=dict)
    records: Mapping[str, Json] = field(default_factory=dict)


def read_service(reply: Json) -> Service:
    records = by_name(reply.get("models"), "slug")
    entries = {**by_name(reply.get("data"), "id"), **records}
    return Service({name: _declaration(entry) for name, entry in entries.items()}, records)


def by_name(entries: object, key: str) -> dict[str, Json]:
    listed = entries if isinstance(entries, list) else []
    return {
        entry[key]: entry for entry in listed if isinstance(entry, dict) and isinstance(entry.get(key), str)
    }


def generate(client: Mapping[str, Json], service: Service, published: Mapping[str, Facts]) -> list[Json]:
    """A service that lists no model to talk to is taken to serve all of the client's models."""
    known = {**client, **service.records}
    served = [slug for slug in service.declared if slug in known or _converses(slug, published)]
    # Where a provider lacks the reviewer, the gateway has another model answer for it.
    slugs = dict.fromkeys([*(served or client), *client.keys() & {REVIEWER}])
    return [
        _record(
            client.get(slug) or service.records.get(slug) or {"slug": slug},
            service.declared.get(slug, Facts()),
            published.get(slug, Facts()),
        )
        for slug in slugs
    ]


def _converses(slug: str, published: Mapping[str, Facts]) -> bool:
    return published.get(slug, Facts()).converses and not _OTHER_PURPOSE.search(slug)


def _declaration(entry: Json) -> Facts:
    # In a Codex record, `context_window` is only the default and the maximum is the limit.
    capacity = tokens(entry.get("max_context_window")) or tokens(entry.get("context_window"))
    return Facts(capacity, modalities(entry.get("input_modalities")))


def _record(source: Json, declared: Facts, published: Facts) -> Json:
    record = {"display_name": source["slug"], **REQUIRED, **source}
    window = window_of(source, declared, published)
    record["context_window"] = window.default
    record["max_context_window"] = window.capacity
    if limit := compaction_limit(source, window.capacity, published):
        record["auto_compact_token_limit"] = limit
    if accepted := declared.modalities or published.modalities:
        record["input_modalities"] = list(accepted)
    return _with_instructions(record)


def _with_instructions(record: Json) -> Json:
    messages = record.get("model_messages")
    template = messages.get("instructions_template") if isinstance(messages, dict) else None
    if _has_text(template):
        return record
    if isinstance(messages, dict) and template is not None:
        # Codex prefers even an empty template to `base_instructions`.
        record["model_messages"] = {**messages, "instructions_template": None}
    if not _has_text(record.get("base_instructions")):
        record["base_instructions"] = FALLBACK_INSTRUCTIONS
    return record


def _has_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
