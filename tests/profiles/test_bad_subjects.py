"""What a user sees when a profile or its subject is wrong."""

import pytest

from tests.adoption.examples import example, save
from tests.running import verify

ONE_CASE = ("-k", "WIRE.turn:scripted:http")
BASE = 'name = "g"\nbase_url = "http://127.0.0.1:${port}/v1"\n'
PRIVATE, NAMED = "private-4f1c9a", "named-77be02"


@pytest.mark.parametrize(
    ("keys", "causes"),
    [
        ('command = ["g"]\ncomand = 1', ["unknown key 'comand'"]),
        ('command = ["g", "${prot}"]', ["unknown placeholder '${prot}'"]),
        ('command = ["g"]\ncapabilities = ["telepathy"]', ["unknown capability 'telepathy'"]),
        ('command = ["no-such-program"]', ["'no-such-program' was not found"]),
        ('command = ["sh", "-c", "echo last words; exit 3"]', ["exited with status 3", "last words"]),
        (
            'command = ["sh", "-c", "echo warming up; sleep 600"]\nstart_seconds = 1',
            ["never got ready", "nothing accepts connections", "warming up"],
        ),
    ],
    ids=["key", "placeholder", "capability", "program", "exits", "never-ready"],
)
def test_the_run_ends_with_the_cause(folder, keys, causes):
    run = verify(folder, "--target", save(folder, BASE + keys), *ONE_CASE)

    assert run.status == 2, run.output
    assert [cause for cause in causes if cause not in run.output] == [], run.output
    assert "Traceback" not in run.output


def everything_shown(run):
    return run.output + "".join(file.read_text() for file in run.out.rglob("*") if file.is_file())


@pytest.mark.parametrize(("then", "status"), [("exec my-gateway --port ${port}", 1), ("exit 1", 2)])
def test_no_secret_of_the_callers_is_shown(folder, then, status):
    dump = "cat /proc/*/environ | tr -c '[:print:]' ' ' | fold -sw 300 | grep -e SECRET -e NAMED"
    dump += " | tee ${codex_home}/printed"
    profile = f'{BASE}command = ["sh", "-c", """{dump}; {then}"""]\nenv.NAMED = "${{env.MY_KEY}}"'
    contract = """
from codex_compat.api import contract

@contract("MY.fails", transports=None)
async def test_fails(gateway):
    "It shows what the subject printed."
    raise AssertionError((gateway.codex_home / "printed").read_text())
"""
    (folder / "contracts").mkdir()
    (folder / "contracts" / "test_mine.py").write_text(contract)
    secrets = {"MY_SECRET": PRIVATE, "MY_KEY": NAMED}

    run = verify(folder, "--target", save(folder, profile), "-k", "MY.fails", env=secrets)

    shown = everything_shown(run)
    assert run.status == status, run.output
    assert "NAMED=[${env.MY_KEY}]" in run.output, "the named variable should reach the subject"
    assert PRIVATE not in shown
    assert NAMED not in shown


def test_a_named_variable_must_be_set(folder):
    profile = 'client_key = "${env.NOT_SET_HERE}"\n' + example("with-a-variant")
    run = verify(folder, "--target", save(folder, profile), *ONE_CASE)
    assert run.status == 2
    assert "the variable NOT_SET_HERE is not set" in run.output
