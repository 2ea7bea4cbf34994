"""Each way to control a subject, with the profile that docs/profiles.md shows for it."""

import json
from hashlib import sha256

import pytest

from codex_compat.errors import Broken, HarnessError
from codex_compat.profiles.steps import Http, Rpc, Run, Set, Wait
from tests.adoption.examples import assert_switches, example, prepared_for, who_answers

RELOADING = """
switch = [
  { do = "write", path = "config.json" },
  { do = "signal", signal = "SIGHUP" },
  { do = "wait", log = "config read" },
]
"""


@pytest.mark.parametrize(
    ("name", "starts"),
    [("with-a-config-file", 3), ("with-an-admin-api", 1), ("with-rpc", 1), ("with-a-fixed-host", 1)],
)
async def test_a_switch_reaches_the_other_provider(folder, name, starts):
    async with prepared_for(folder, example(name)) as environment:
        await assert_switches(environment)
        assert environment.subject.starts == starts


async def test_a_reload_by_signal_needs_no_restart(folder):
    async with prepared_for(folder, RELOADING + example("with-a-config-file")) as environment:
        await assert_switches(environment)
        assert environment.subject.starts == 1


async def test_a_variant_can_turn_tls_on(folder):
    async with prepared_for(folder, example("with-a-variant"), variant="tls") as environment:
        assert environment.subject.providers["official"].url.startswith("https://")
        assert await who_answers(environment) == ["official"]


async def test_a_mapped_host_is_asked_for_by_its_name(folder):
    async with prepared_for(folder, example("with-a-fixed-host")) as environment:
        await who_answers(environment)
        assert environment.subject.providers["official"].last_request.headers["Host"] == "api.openai.com"


async def test_rpc_finds_the_listener_again_after_a_restart(folder):
    async with prepared_for(folder, example("with-rpc")) as environment:
        subject = environment.subject
        await subject.switch_to(environment.subject.providers["relay"])
        first = subject.process

        await subject.restart()

        assert await first.wait() == 0, "closing its input should have ended it"
        assert await who_answers(environment) == ["relay"]
        assert subject.output.text().count("handling listen") == 1
        assert "handling saveProvider" not in subject.output.text()
        with pytest.raises(Broken, match="nonsense was refused: unknown 'nonsense'"):
            await subject.perform([Rpc(method="nonsense")])


async def test_steps_pass_values_on(folder):
    echo = "http://127.0.0.1:${port}/echo"
    async with prepared_for(folder, example("with-a-variant")) as environment:
        subject = environment.subject
        reply = await subject.perform(
            [
                Run(command=["echo", '{"a/b": [7], "kept": "$${port}"}'], capture={"number": "/a~1b/0"}),
                Set(values={"provider.title": "the ${provider.name}"}, each_provider=True),
                Http(
                    method="POST", url=echo, json=["${number}", "${relay.title}"], headers={"X": "${model}"}
                ),
            ]
        )
        assert (json.loads(reply["body"]), reply["headers"]["X"]) == ([7, "the relay"], "gpt-6.1-sol")

        reply = await subject.perform([Http(method="POST", url=echo, files={"auth": "${provider.key}"})])
        assert reply["headers"]["Cookie"] == "session=1"
        assert reply["headers"]["Content-Type"].startswith("multipart/form-data")
        assert f"\r\n{subject.current.key}\r\n" in reply["body"]


async def test_a_step_that_fails_says_why(folder):
    async with prepared_for(folder, "deadline_seconds = 1\n" + example("with-a-variant")) as environment:
        for step, kind, cause in [
            (Http(method="POST", url="http://127.0.0.1:${port}/x"), Broken, "answered 404: no such route"),
            (Run(command=["sh", "-c", "echo sorry >&2; exit 3"]), Broken, "status 3: sorry"),
            (Run(command=["echo", "{}"], capture={"id": "/id"}), Broken, "nothing at '/id'"),
            (Wait(log="never"), Broken, "within 1 s: no output matches 'never'"),
            (Http(url="/admin"), HarnessError, "must start with http://127.0.0.1"),
            (Http(url="${base_url}", headers={"X": "a\nb"}), HarnessError, "cannot be performed as written"),
        ]:
            with pytest.raises(kind, match=cause):
                await environment.subject.perform([step])


async def test_a_port_can_be_read_from_the_log(folder):
    profile = """
    name = "g"
    command = ["./bin/my-gateway", "--upstream", "${provider.url}"]
    base_url = "http://127.0.0.1:${chosen}/v1"
    env.UPSTREAM_KEY = "${provider.key}"
    ready = [{ do = "wait", log = 'listening on (?P<port>\\d+)\\n', capture = { chosen = "/port" } }]
    """
    async with prepared_for(folder, profile) as environment:
        await assert_switches(environment)


async def test_input_path_version_and_teardown(folder):
    (folder / "bin").rename(folder / "programs")
    profile = """
    name = "g"
    command = ["sh", "-c", 'exec my-gateway --port "$(cat)"']
    stdin = "${port}"
    path = ["programs"]
    base_url = "http://127.0.0.1:${port}/v1"
    version_command = ["echo", "my-gateway 1.2.3 (linux)"]
    artifact = "programs/*"
    teardown = [{ do = "write", path = "goodbye", text = "${provider.name}" }]
    """
    async with prepared_for(folder, profile) as environment:
        await environment.subject.close()

        assert (environment.subject.state / "goodbye").read_text() == "official"
        assert environment.keeper.build.version == "1.2.3"
        assert (
            environment.keeper.build.artifact_sha256
            == sha256((folder / "programs/my-gateway").read_bytes()).hexdigest()
        )


async def test_state_survives_a_restart_but_not_a_fresh_start(folder):
    async with prepared_for(folder, example("with-a-variant")) as environment:
        (file := environment.subject.state / "data").touch()
        await environment.subject.restart()
        assert file.exists()

        environment.keeper.restart_before_next_case()
        await environment.prepare()
        assert not file.exists()


@pytest.mark.parametrize("key", ['files = { "${profile_dir}/x" = "" }', 'codex_home = "${profile_dir}/x"'])
async def test_a_profile_cannot_have_the_suite_write_outside_scratch(folder, key):
    with pytest.raises(HarnessError, match=r"\$\{state\}"):
        async with prepared_for(folder, f"{key}\n{example('with-a-variant')}"):
            pass
    assert not (folder / "x").exists()
