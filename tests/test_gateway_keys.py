"""The profile's catalog and trace keys, for gateways that are laid out differently from the reference."""

import json
from types import SimpleNamespace

import pytest

from codex_compat.gateways.trace import Trace
from codex_compat.profiles.loading import parse_profile

SMALLEST = 'name = "g"\ncommand = ["g"]\nbase_url = "http://127.0.0.1:${port}/v1"\n'


def profile(text):
    return parse_profile((SMALLEST + text).encode())


def test_catalog_claims_its_parts():
    assert {"basic-catalog", "client-records", "service-limits"} < set(
        profile('capabilities = ["catalog"]').capabilities
    )
    assert profile('capabilities = ["basic-catalog"]').capabilities == ["basic-catalog"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('capabilities = ["trace"]', "either `index` or `files`"),
        ('capabilities = ["models-dev"]', "models_dev_file"),
        ('capabilities = ["window-picker"]', "choose_default"),
        ('trace.provider = "provider"', "trace.provider"),
        ("restore.history_bytes = 64", "restore.history_bytes"),
    ],
)
def test_a_missing_or_wrong_key_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        profile(text)


async def test_a_trace_in_files_with_nested_records(tmp_path):
    async def perform(steps):
        assert not steps

    keys = """
    [trace]
    files = "logs/*.jsonl"
    records = "/turns/*/calls"
    client_request = "/in"
    upstream_request = "/out"
    provider = "/url"
    provider_text = "${provider.url}"
    """
    subject = SimpleNamespace(
        profile=profile(keys),
        state=tmp_path,
        perform=perform,
        providers={name: SimpleNamespace(name=name) for name in ("official", "relay")},
        fill=lambda text, provider=None: f"//{provider.name}/" if provider else text,
    )

    def line(*calls):
        return json.dumps({"turns": {"a": {"calls": calls}}}) + "\n"

    (log := tmp_path / "logs" / "today.jsonl").parent.mkdir()
    log.write_text(earlier := line({"in": "ASK-1", "url": "http://relay/v1"}))
    trace = Trace(subject)
    await trace.turn_on()
    newest_first = [
        {"in": {"input": ["ASK-1", "ASK-2"]}, "out": "second", "url": "http://relay/v1"},
        {"in": {"input": ["ASK-1"]}, "out": "first", "url": "http://official/v1"},
    ]
    log.write_text(earlier + line(*newest_first) + '{"turns": {"half writ')

    records = [await trace.record_of(marker) for marker in ("ASK-1", "ASK-2")]
    assert [(r.upstream_request, r.providers) for r in records] == [
        ("first", ("official",)),
        ("second", ("relay",)),
    ]
