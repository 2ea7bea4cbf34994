import contextlib
import json
import tomllib

import jsonschema
import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_compat.errors import HarnessError
from codex_compat.profiles.loading import BUILT_IN_FOLDER, built_in_targets, load_target, parse_profile
from codex_compat.profiles.model import Profile
from codex_compat.profiles.placeholders import fill_json, fill_text
from codex_compat.profiles.schema import profile_schema
from tests.adoption.examples import ROOT, blocks, example

BASE = 'name = "g"\ncommand = ["g"]\nbase_url = "http://127.0.0.1:${port}/v1"\n'
ATTACHED = 'name = "g"\nbase_url = "http://127.0.0.1:1/v1"\nattach = { official = 2, relay = 3 }\n'
DOCUMENTED = [
    block for page in ("profiles.md", "docker.md", "verify-your-gateway.md") for block in blocks(page, "toml")
]
BUILT_IN = [(BUILT_IN_FOLDER / f"{name}.toml").read_text(encoding="utf-8") for name in built_in_targets()]

REFUSALS = [
    (BASE + "comand = []", "unknown key 'comand'. Did you mean 'command'?"),
    (BASE + "providers.official.tsl = true", "unknown key `tsl` - at `providers.official`"),
    (BASE + 'model = "${provider.ulr}"', "Did you mean '${provider.url}'?"),
    (BASE + 'capabilities = ["websockets"]', "unknown capability 'websockets'. Did you mean 'websocket'?"),
    (BASE + '[env]\ncapabilities = ["zstd"]', "'capabilities' is inside [env]; move it above"),
    (BASE + "env.PORT = 80", "Expected `str`, got `int`"),
    (BASE + 'capabilities = ["hot-switch"]', "`switch` needs steps"),
    (BASE + 'switch = [{ do = "curl" }]', "'curl'"),
    (BASE + 'switch = [{ do = "rpc", method = "m" }]', "needs an [rpc] table"),
    (BASE + 'switch = [{ do = "signal", signal = "HUP" }]', "Did you mean 'SIGHUP'?"),
    (BASE + 'switch = [{ do = "wait", log = "(" }]', "not a regular expression"),
    (BASE + 'setup = [{ do = "restart" }]', "cannot hold a restart"),
    (BASE + 'model = "${client_key}"\nclient_key = "${model}"', "by way of itself"),
    (BASE + 'model = "a\\u0000"', "NUL"),
    (BASE + "start_seconds = nan", "start_seconds"),
    (BASE + 'mounts = { "/a" = "b" }', "need `image`"),
    (BASE + "x = " + "[" * 40 + "]" * 40, "limit of 32"),
    (BASE + "x = " + "[" * 100_000, "limit of 32"),
    (BASE + "#" * 2**20, "over the limit"),
    (BASE + 'model =\xa0"m"', r"model =\xa0"),
    (BASE + "name = 1", "not valid TOML"),
    ('name = "g"\nbase_url = "u"', "'command' is missing"),
    ('name = "g"\ncommand = ["g"]', "'base_url' is missing"),
    (ATTACHED + 'command = ["g"]', "remove the command"),
    (ATTACHED + 'switch = [{ do = "restart" }]', "remove the restart step"),
    (ATTACHED + 'model = "${port}"', "write the number"),
    (ATTACHED + "providers.relay.tls = true", "only inside the sandbox"),
]


@pytest.mark.parametrize(("text", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_wrong_profile_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError) as refusal:
        parse_profile(text.encode())
    assert cause in str(refusal.value)


def test_a_profile_saved_on_windows_reads_the_same():
    text = BASE + "[files]\n'run.sh' = '''\none\ntwo\n'''\n"
    assert parse_profile(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()) == parse_profile(
        text.encode()
    )
    with pytest.raises(ValueError, match="save it as UTF-8"):
        parse_profile(text.encode("utf-16"))


def test_a_variant_merges_tables_and_replaces_the_rest():
    text = BASE + 'env = { A = "1", B = "2" }\n[variants.other]\ncommand = ["h"]\nenv.B = "3"'
    profile = parse_profile(text.encode(), "other")
    assert (profile.command, profile.env) == (["h"], {"A": "1", "B": "3"})
    with pytest.raises(ValueError, match="Did you mean 'other'"):
        parse_profile(text.encode(), "others")


def test_an_unknown_target_lists_the_built_in_ones():
    with pytest.raises(HarnessError, match=r"neither a file nor one of: .*reference"):
        load_target("no-such-target")


def test_only_placeholders_are_filled():
    values = {"port": 80, "key": "${port}"}.__getitem__
    assert fill_text('{"a": {"b": ${port}}} $host $${port} ${key}', values) == (
        '{"a": {"b": 80}} $host ${port} ${port}'
    )
    assert fill_json({"n": "${port}", "s": [":${port}"]}, values) == {"n": 80, "s": [":80"]}


def test_an_attached_gateway_has_one_worker_and_is_not_isolated():
    profile = parse_profile(example("my-desktop-app").encode())
    assert not profile.parallel
    assert not profile.subject_isolated


def test_the_published_schema_is_current():
    published = (ROOT / "schemas" / "profile.schema.json").read_text(encoding="utf-8")
    assert published == profile_schema(), "Run: codex-compat schema > schemas/profile.schema.json"


def test_the_schema_and_the_reader_accept_every_known_profile():
    validator = jsonschema.Draft202012Validator(json.loads(profile_schema()))
    for text in DOCUMENTED + BUILT_IN:
        table = tomllib.loads(text)
        validator.validate(table)
        for variant in (None, *table.get("variants", ())):
            assert parse_profile(text.encode(), variant).name
    for wrong in ("comand = []", 'capabilities = ["websockets"]', 'switch = [{ do = "curl" }]'):
        assert not validator.is_valid(tomllib.loads(BASE + wrong))


WORDS = st.sampled_from(
    [*Profile.__struct_fields__, "do", "http", "wait", "log", "capture", "official", "${model}", "${", ""]
)
VALUES = st.recursive(
    WORDS | st.text(max_size=8) | st.integers() | st.floats() | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=200)
@given(st.sampled_from(DOCUMENTED), st.dictionaries(WORDS, VALUES, max_size=2), st.booleans())
def test_any_values_give_a_profile_or_a_refusal(text, changes, as_variant):
    table = tomllib.loads(text) | ({"variants": {"v": changes}} if as_variant else changes)
    with contextlib.suppress(ValueError):
        assert parse_profile(tomlkit.dumps(table).encode(), "v" if as_variant else None).name


@settings(max_examples=200)
@given(st.sampled_from(DOCUMENTED + BUILT_IN), st.integers(0, 1500), st.integers(0, 9), st.binary(max_size=4))
def test_any_damage_gives_a_profile_or_a_refusal(text, at, lost, added):
    raw = text.encode()
    at %= len(raw)
    with contextlib.suppress(ValueError):
        assert parse_profile(raw[:at] + added + raw[at + lost :]).name
