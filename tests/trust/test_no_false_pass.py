"""A pass needs a story that was really played, one build, and no key in the log."""

import itertools
import re
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codex_compat.sandbox.process import LOG_BYTES, Log
from codex_compat.subjects.output import SubjectOutput
from tests.adoption.examples import SUBJECTS, example, on_path, save
from tests.running import compat, verify

KEY = "sk-0123456789abcdef"
IMPORT = "import asyncio\nfrom codex_compat.api import contract\n"
THREAD = "thread = await scripted.start_thread(via=gateway)"
TURN = f'{THREAD}; await thread.turn("ASK-1")'
# Each body, with what its error says.
UNPROVEN = {
    "empty": ("...", "is empty"),
    "idle": (THREAD, "never made the subject reach a provider"),
    "bypass": (TURN.replace("gateway", "official"), "never made the subject reach a provider"),
    "unawaited": (f'{TURN}; thread.turn("ASK-2")', "lacks an `await`"),
    "unawaited-kept": (f'{TURN}; turn = thread.turn("ASK-2"); assert turn', "lacks an `await`"),
    "unawaited-restart": (f"{TURN}; gateway.restart()", "lacks an `await`"),
    "returns": (f"{TURN}; return False", "Use `assert`"),
    "exits": (f"{TURN}; raise SystemExit(0)", "exits"),
    "left-running": (f'{TURN}; asyncio.create_task(thread.turn("ASK-2"))', "lacks an `await`"),
}


def write_contracts(folder, bodies):
    stories = (
        f'@contract("OWN.{name}", transports=["http"])\n'
        f'async def test_{number}(scripted, gateway, official):\n    "It holds."\n    {body}\n'
        for number, (name, body) in enumerate(bodies.items())
    )
    (folder / "contracts").mkdir()
    (folder / "contracts/test_own.py").write_text(IMPORT + "".join(stories))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("premises")
    write_contracts(folder, {name: body for name, (body, _) in UNPROVEN.items()} | {"sound": TURN})
    return {result["contract"]: result for result in verify(folder, "-k", "OWN.").results}


@pytest.mark.parametrize("name", UNPROVEN)
def test_a_story_that_proves_nothing_is_an_error(results, name):
    result = results[f"OWN.{name}"]

    assert result["verdict"] == "error" and UNPROVEN[name][1] in result["message"], result["message"]
    assert results["OWN.sound"]["verdict"] == "pass"


def following(*, before=b""):
    output, log = SubjectOutput({KEY: "key"}), Log()
    log.data_received(before)
    output.follow(log)
    return output, log


@given(cuts=st.lists(st.integers(0, len(KEY) + 4), max_size=6), flood=st.sampled_from([0, 2 * LOG_BYTES]))
def test_a_key_is_found_however_it_is_split_and_whatever_follows(cuts, flood):
    output, log = following()
    text, edges = f"a {KEY} b".encode(), [0, *sorted(cuts), None]

    for start, end in itertools.pairwise(edges):
        log.data_received(text[start:end])
    log.data_received(b"x" * flood)

    assert output.take_printed_secrets() == {"key"}
    log.data_received(b"more")
    assert output.take_printed_secrets() == set()


def test_a_key_printed_at_the_start_counts_for_every_case():
    output, _ = following(before=KEY.encode())
    output.note_ready()

    for _ in range(2):
        output.begin_case()
        assert (output.take_printed_secrets(), output.text()) == ({"key"}, KEY)


@pytest.fixture
def launched(tmp_path):
    """A gateway behind a launcher, with its code in the project."""
    script = shutil.copy(SUBJECTS / "my_gateway.py", tmp_path)
    save(tmp_path, re.sub("(?m)^capabilities.*", "", example("my-gateway")))
    return script


def through_launcher(folder, script, first=":"):
    return {"PATH": on_path(folder, ["sh", "-c", f'{first}; exec "$0" "$@"', sys.executable, script])}


def test_a_key_in_the_log_fails_the_run(tmp_path, launched):
    environment = through_launcher(tmp_path, launched, 'echo "key $UPSTREAM_KEY"')

    run = verify(tmp_path, "--target", "profile.toml", "-k", "WIRE.turn:scripted:http", env=environment)

    assert run.status == 1 and "written to the gateway's log" in run.output, run.output


def test_a_rebuild_stops_the_run(tmp_path, launched):
    write_contracts(tmp_path, {"rebuilds": f"{TURN}; print(file=open({launched!r}, 'a'))", "later": TURN})

    run = verify(tmp_path, "--target", "profile.toml", "-k", "OWN.", env=through_launcher(tmp_path, launched))

    assert (run.status, run.having("pass")) == (2, []) and "build changed" in run.report["error"]


def test_the_doctor_says_how_to_identify_a_build(tmp_path, launched):
    done = compat(tmp_path, "doctor", "--target", "profile.toml", env=through_launcher(tmp_path, launched))

    assert done.status == 0 and "unidentified" in done.output and "Set `artifact`" in done.output, done.output


def test_the_suites_own_request_after_a_restart_proves_nothing(tmp_path, launched):
    write_contracts(tmp_path, {"restarts": "await gateway.restart()"})

    run = verify(tmp_path, "--target", "profile.toml", "-k", "OWN.", env=through_launcher(tmp_path, launched))

    assert [result["contract"] for result in run.having("error")] == ["OWN.restarts"], run.output
