"""What the HOST contracts cannot see of the reference host: its durability and its answers to bad input."""

import contextlib
import json
import resource
import sqlite3
import subprocess
import sys

import pytest


class RunningHost:
    def __init__(self, process):
        self.process = process

    def write(self, method, **params):
        self.write_line(json.dumps({"id": 1, "method": method, "params": params}).encode())

    def write_line(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        self.write(method, **params)
        return self.read()

    def texts(self, key):
        return [entry["text"] for entry in self.ask("history", key=key)["result"]]


def command(state, *arguments):
    return [sys.executable, "-m", "codex_compat_reference.host", "--state", state, *arguments]


@contextlib.contextmanager
def running(state, *arguments):
    with subprocess.Popen(
        command(state, *arguments), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        try:
            yield RunningHost(process)
        finally:
            process.kill()


def test_a_kill_during_writes_loses_nothing_acknowledged(tmp_path):
    notes = [f"note {number}" for number in range(300)]
    with running(tmp_path) as host:
        key = host.ask("create")["result"]
        for note in notes:
            host.write("note", key=key, text=note)
        for _ in range(50):
            assert "result" in host.read()
        host.process.kill()
        acknowledged = 50 + len(host.process.stdout.readlines())

    with running(tmp_path) as host:
        kept = host.texts(key)

    assert len(kept) >= acknowledged
    assert kept == notes[: len(kept)]


def test_a_write_that_finds_no_room_is_refused_and_spoils_nothing(tmp_path):
    with running(tmp_path) as host:
        key = host.ask("create")["result"]
        host.ask("note", key=key, text="before")
        limits = resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, (200_000, limits[1]))

        refusal = host.ask("note", key=key, text="x" * 1_000_000)
        resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, limits)
        host.ask("note", key=key, text="after")

        assert refusal["error"].startswith("Cannot save to the mirror: ")
        assert "disk" in refusal["error"]
        assert host.texts(key) == ["before", "after"]


def test_an_incognito_conversation_never_reaches_the_disk(tmp_path):
    with running(tmp_path) as host:
        for incognito, text in ((True, "private words"), (False, "public words")):
            key = host.ask("create", incognito=incognito)["result"]
            host.ask("note", key=key, text=text)
            assert host.texts(key) == [text]

    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"public words" in stored
    assert b"private words" not in stored


def test_bad_requests_are_named_and_the_host_goes_on(tmp_path):
    causes = {
        b"{": "Bad request",
        b"\xff": "Bad request",
        b'{"id": 1, "method": "create", "params": {"x": ' + b"[" * 100_000 + b"}}": "Bad request",
        b'{"id": 1, "method": "_load"}': "no method '_load'",
        b'{"id": 1, "method": "history"}': "`key`",
        b'{"id": 1, "method": "history", "params": {"key": "k"}}': "no conversation 'k'",
        b'{"id": 1, "method": "set_speed", "params": {"key": "k", "speed": "warp"}}': "'warp'",
    }
    with running(tmp_path) as host:
        for line, cause in causes.items():
            host.write_line(line)
            assert cause in host.read()["error"]
        assert "result" in host.ask("create")


def test_settings_may_have_a_byte_order_mark_and_a_missing_codex_is_named(tmp_path):
    settings = tmp_path / "settings.json"
    settings.write_bytes(b'\xef\xbb\xbf{\r\n"app_server": ["/no/such/codex"]\r\n}\r\n')
    with running(tmp_path / "state", "--settings", settings) as host:
        key = host.ask("create")["result"]

        assert "/no/such/codex" in host.ask("send", key=key, text="hello")["error"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('{"engin": "x"}', "unknown field `engin`"),
        ('{"engine": "x"}', "context engine 'x'"),
        ('{"plugins": ["/no/such.py"]}', "Cannot load the plugin /no/such.py"),
        ('{"compaction_seconds": 0}', "compaction_seconds"),
    ],
)
def test_wrong_settings_stop_the_start(tmp_path, settings, cause):
    (tmp_path / "settings.json").write_text(settings)

    done = subprocess.run(
        command(tmp_path, "--settings", tmp_path / "settings.json"), input="", capture_output=True, text=True
    )

    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_a_mirror_of_another_format_is_left_alone(tmp_path):
    file = tmp_path / "mirror.sqlite"
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 99")
    before = file.read_bytes()

    done = subprocess.run(command(tmp_path), input="", capture_output=True, text=True)

    assert "has format 99" in done.stderr
    assert file.read_bytes() == before
