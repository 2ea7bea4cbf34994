"""No secret is shown in any usual form, and what is none stays."""

import base64
import hashlib
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_compat.scenario import own_secrets
from codex_compat.scenario.redaction import Redactor
from tests.running import compat, verify

SECRETS = st.text("abcXYZ019/+\"\\ =&?<é密~'", min_size=8, max_size=40).map(lambda text: f"q{text}q")
ENCODERS = {
    "json": json.dumps,
    "json twice": lambda text: json.dumps(json.dumps(text)),
    "percent": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "repr": repr,
    "ascii": ascii,
    "hex": lambda text: text.encode().hex(),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "base64url": lambda text: base64.urlsafe_b64encode(text.encode()).decode().rstrip("="),
    "base64 of json": lambda text: base64.b64encode(json.dumps(text).encode()).decode(),
    "base64 in a url": lambda text: quote(base64.b64encode(text.encode()), safe=""),
}


@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(secret=SECRETS, before=st.text("u:", max_size=3), after=st.text("@h", max_size=3))
def test_a_secret_is_hidden_in_every_form_at_any_offset(encode, secret, before, after):
    shown = Redactor({secret: "name"}).text(encode(before + secret + after))

    assert "[name]" in shown and len(shown.replace("[name]", "")) <= 20


def test_a_secret_that_a_quotation_cuts_off_is_hidden():
    assert Redactor({"made-up-7731-password": "pw"}).text("with made-up-7731-pa\nnext") == "with [pw]\nnext"


def test_among_many_suspects_each_is_hidden_and_a_plain_start_is_not():
    many = [hashlib.sha1(bytes([number])).hexdigest() for number in range(200)]
    redactor = Redactor({"p4ss": "short"}, [*many, "codex-compat-test:9f3a77c1"])

    assert redactor.text(f"{many[77]} p4ss codex-compat") == "[redacted] [short] codex-compat"


@pytest.mark.parametrize(
    "line",
    [
        "db_password=hunter-two next",
        '{"clientSecret": "hunter-two"}',
        "{ apiKey: 'hunter-two' }",
        "connecting to postgres://me:hunter-two@db/x",
        "GET /x?a=1&access_token=hunter-two&b=2",
    ],
)
def test_a_log_gives_its_secret_away_by_name(line):
    assert set(own_secrets.in_output(line)) == {"hunter-two"}


@pytest.mark.parametrize(
    "line",
    [
        "2027-01-02T14:02:28.123Z INFO POST /v1/responses 200 model=gpt-6.1-sol max_output_tokens=128000",
        "ANSWER-12 resp_0123456789abcdef0123 gAAAAABn0aZ9_x-Qw3rTy8uIoP1aSdFgH==",
        "prompt_cache_key=019a3f5e-7c1e-7a90-b2b4-0123456789ab response.custom_tool_call_input.delta",
        "ConnectionResetError in ThreadingHTTPServer: invalid key: provided twice",
    ],
)
def test_ordinary_output_holds_no_secret(line):
    assert not set(own_secrets.in_output(line))


GATEWAY = """
import base64, http.client, http.server, json, os, sys, urllib.parse
own = dict(line.strip().split("=", 1) for line in open(".env")) | json.load(open("conf/app.json"))
unfiled = open("blob").read().split()
print("starting with", own["PHRASE"], unfiled[3], json.dumps(os.environ["DB"]))
if os.environ.get("CRASH"):
    sys.exit(1)
provider = urllib.parse.urlsplit(sys.argv[2])

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body["metadata"] = {"a": own["billing"], "b": unfiled[0], "route": "primary-pool"}
        print("sending", unfiled[0], unfiled[1], unfiled[2])
        headers = {"x-a": unfiled[1], "x-b": base64.b64encode(b"u:" + os.environ["DB"].encode())}
        headers["authorization"] = "Bearer " + os.environ["KEY"]
        connection = http.client.HTTPConnection(provider.netloc)
        connection.request("POST", f"/v1/responses?t={unfiled[2]}", json.dumps(body), headers)
        connection.getresponse().read()
        self.send_error(502, "no luck with " + unfiled[1])

http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
PROFILE = """
name = "gw"
command = ["${python}", "gw.py", "${port}", "${provider.url}"]
base_url = "http://127.0.0.1:${port}/v1"
env = { KEY = "${provider.key}", DB = "${env.DB}" }
variants.crash.env.CRASH = "1"
"""
PASSWORD = 'Made/Up+pa"ss=7731'
UNFILED = ["b0dy9Xq2Lm7", "h3adErZ81kQ", "qu3ry77Yt0p", "l0g5Vb8Nc2Xz7Kd4Qw"]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "conf").mkdir()
    files = {"gw.py": GATEWAY, "gw.toml": PROFILE, "blob": " ".join(UNFILED)}
    files |= {".env": "PHRASE=correct horse battery\n", "conf/app.json": '{"billing": "plain-looking-words"}'}
    # A project's fixtures look like thousands of secrets, and must not crowd out the real ones.
    rows = [{"sig": hashlib.sha1(b"%d" % number).hexdigest()} for number in range(2000)]
    files |= {f"conf/fixture{number}.json": json.dumps(rows) for number in range(8)}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def leaked(text):
    in_base64 = base64.b64encode(b"u:" + PASSWORD.encode()).decode()[4:-4]
    return [it for it in (*UNFILED, "correct horse", "plain-looking", "7731", in_base64) if it in text]


def test_a_run_and_its_record_hold_none_of_the_subjects_secrets(project):
    run = verify(project, "--target", "gw.toml", "-k", "WIRE.turn:scripted:http", env={"DB": PASSWORD})
    compat(project, "record", "out", "--out", "out/record")

    kept = "".join(file.read_text() for file in run.out.rglob("*") if file.is_file())
    assert run.status == 1 and not leaked(run.output + kept), run.output
    needed = ("ASK-1", "primary-pool", "sending", "Bearer [key of official]")
    assert [text for text in needed if text not in kept] == []


@pytest.mark.parametrize("command", ["doctor", "verify"])
def test_a_failed_start_shows_none_of_them(project, command):
    done = compat(project, command, "--target", "gw.toml", "--variant", "crash", env={"DB": PASSWORD})

    assert done.status == 2 and "starting with" in done.output and not leaked(done.output), done.output
