import base64
import json

import pytest
from yarl import URL

from codex_compat.errors import HarnessError
from codex_compat.live.accounts import (
    API_URL,
    CHATGPT_URL,
    account_with_key,
    account_with_login,
    evidence_level,
    provider_url,
)

LOCAL = URL("http://127.0.0.1:1/v1")


@pytest.mark.parametrize(
    ("official", "met_synthetic", "level"),
    [
        (CHATGPT_URL, False, "R"),
        (API_URL, False, "R"),
        (API_URL, True, "P"),
        ("https://api.openai.com.example.invalid/v1", False, "P"),
        (LOCAL, False, "P"),
    ],
)
def test_only_openai_and_no_synthetic_answer_give_level_r(official, met_synthetic, level):
    assert evidence_level(URL(official), met_synthetic=met_synthetic) == level


@pytest.mark.parametrize(
    "url",
    [
        "http://relay.invalid/hunter2",
        "https://me:hunter2@relay.invalid",
        "https://relay.invalid?key=hunter2",
        "hunter2",
        "https://[hunter2",
    ],
)
def test_an_unsafe_url_is_refused_without_repeating_it(url):
    with pytest.raises(HarnessError) as refusal:
        provider_url(url, "--relay-url")
    assert "hunter2" not in str(refusal.value)


def test_a_key_given_in_place_of_its_variable_is_not_repeated():
    with pytest.raises(HarnessError) as refusal:
        account_with_key(LOCAL, "sk-hunter2", "--relay-key-env")
    assert "hunter2" not in str(refusal.value)


def test_an_expired_login_is_refused_rather_than_refreshed(tmp_path):
    claims = base64.urlsafe_b64encode(b'{"exp": 1000}').decode().rstrip("=")
    (tmp_path / "auth.json").write_text(json.dumps({"tokens": {"access_token": f"a.{claims}.c"}}))

    with pytest.raises(HarnessError, match="expired"):
        account_with_login(LOCAL, tmp_path / "auth.json")


@pytest.mark.parametrize("text", ['{"OPENAI_API_KEY": "x", "tokens": null}', "", "[" * 100_000], ids=range(3))
def test_a_file_without_a_login_is_refused(tmp_path, text):
    (tmp_path / "auth.json").write_text(text)

    with pytest.raises(HarnessError, match="no ChatGPT login"):
        account_with_login(LOCAL, tmp_path / "auth.json")
