"""`codex-compat upstream`, as the official SDKs see it with strict response validation."""

import ssl
import subprocess
from contextlib import contextmanager

import anthropic
import openai
import pytest

from tests.running import COMMAND

MODEL = "gpt-6.1-sol"


@contextmanager
def upstream(key, *options):
    command = [*COMMAND, "upstream", "--port", "0", "--key", key, *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            yield openai.OpenAI(base_url=url, api_key=key, max_retries=0, _strict_response_validation=True)
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture(scope="module")
def sdk():
    with upstream("key-a", "--reply", "ANSWER-1 in more than one delta") as client:
        yield client


def test_models(sdk):
    assert [model.id for model in sdk.models.list()] == [MODEL]


def test_create_and_continue(sdk):
    first = sdk.responses.create(model=MODEL, input="ASK-1")
    summary = sdk.responses.create(model=MODEL, input="Summarise.", previous_response_id=first.id)

    assert first.output_text == "ANSWER-1 in more than one delta"
    assert summary.output_text.endswith("ASK-1 ANSWER-1")


def test_stream(sdk):
    with sdk.responses.stream(model=MODEL, input="ASK-1") as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]

        assert len(deltas) > 1
        assert "".join(deltas) == stream.get_final_response().output_text


def test_compact_and_a_foreign_seal(sdk):
    history = [{"role": "user", "content": "ASK-1"}, {"role": "assistant", "content": "ANSWER-7"}]
    compacted = [
        item.model_dump(exclude_none=True)
        for item in sdk.responses.compact(model=MODEL, input=history).output
    ]
    asking = [*compacted, {"role": "user", "content": "Summarise."}]

    assert "ANSWER-7" in sdk.responses.create(model=MODEL, input=asking).output_text
    with upstream("key-b") as other, pytest.raises(openai.BadRequestError) as refusal:
        other.responses.create(model=MODEL, input=asking)
    assert refusal.value.code == "invalid_encrypted_content"


def test_tls(tmp_path):
    with upstream("key", "--tls-ca", tmp_path / "ca.pem") as client:
        trusting = openai.DefaultHttpxClient(verify=ssl.create_default_context(cafile=tmp_path / "ca.pem"))

        assert client.base_url.scheme == "https"
        assert client.with_options(http_client=trusting).responses.create(model=MODEL, input="Hi").output_text


def test_chat_completions():
    with upstream("key", "--protocol", "chat", "--dialect", "openai", "--reply", "ANSWER-1") as client:
        answer = client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": "Hi"}])

    assert answer.choices[0].message.content == "ANSWER-1"


def test_anthropic_messages():
    with upstream("key", "--protocol", "anthropic", "--reply", "ANSWER-1") as client:
        claude = anthropic.Anthropic(base_url=str(client.base_url.join("/")), api_key="key")
        answer = claude.messages.create(model="m", max_tokens=9, messages=[{"role": "user", "content": "Hi"}])

    assert answer.content[0].text == "ANSWER-1"


def test_a_dialect_of_another_protocol_is_refused():
    options = ["upstream", "--port", "0", "--key", "key", "--protocol", "chat", "--dialect", "chatgpt"]

    refused = subprocess.run([*COMMAND, *options], capture_output=True, text=True, timeout=60)

    assert refused.returncode == 2
    assert "It has: base, openai" in refused.stderr
