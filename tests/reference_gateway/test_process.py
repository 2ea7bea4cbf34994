import asyncio
import sys
from contextlib import asynccontextmanager, suppress

import aiohttp
import pytest
import tomlkit
from click.testing import CliRunner

from codex_compat_reference.gateway.cli import main
from tests.reference_gateway.codex_files import message


@pytest.fixture
async def config(bench):
    await bench.running.aclose()
    path = bench.folder / "gateway.toml"
    path.write_text(tomlkit.dumps(bench.settings()))
    return path


@asynccontextmanager
async def running(config):
    command = [sys.executable, "-m", "codex_compat_reference.gateway", "serve", "--config", config]
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    try:
        assert b"Listening" in await asyncio.wait_for(process.stdout.readline(), 60)
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def run(config, command, *arguments):
    return await asyncio.to_thread(CliRunner().invoke, main, [command, "--config", str(config), *arguments])


async def test_a_kill_amid_writes_loses_no_seal_that_a_client_got(bench, config):
    acknowledged = {}

    async def keep_compacting(process, thread):
        with suppress(aiohttp.ClientError):
            while True:
                answer = message("assistant", f"ANSWER-{thread} " + "x" * 100_000)
                acknowledged[thread] = await bench.compact(answer, thread=str(thread))
                thread += 8
                if len(acknowledged) == 30:
                    process.kill()

    async with running(config) as process:
        await asyncio.gather(*(keep_compacting(process, first) for first in range(8)))
    async with running(config) as process:
        await bench.switch("relay")
        for thread, seal in acknowledged.items():
            await bench.ask(seal, "next", thread=str(thread))
            assert bench.relay.last_context.markers == (f"ANSWER-{thread}",)
    assert len(acknowledged) >= 30
    assert process.returncode == 0


async def test_the_commands_find_a_generated_token(bench, config):
    config.write_text(tomlkit.dumps(bench.settings(control_token="")))
    (bench.home / "models_cache.json").write_text(
        '{"models": [{"slug": "gpt-6.1-sol", "context_window": 500000}]}'
    )
    assert "Start `serve` first" in (await run(config, "switch")).output
    async with running(config):
        assert (await run(config, "switch", "relay")).output == "  official\n* relay\n"
        assert "500,000" in (await run(config, "catalog")).output
        assert "* 262144\n" in (await run(config, "window", "262,144")).output
        assert "* default  (now 500,000)" in (await run(config, "window", "default")).output
        assert (await run(config, "window", "big")).exit_code == 2
        assert (await run(config, "connect")).exit_code == 0
        assert (await run(config, "trace", "on")).exit_code == 0
        assert '"enabled": true' in (await run(config, "trace")).output
    assert (bench.home / "config.toml").read_text() == f'openai_base_url = "{bench.origin}/v1"\n'
    assert (await run(config, "disconnect")).exit_code == 0
    assert "base_url" not in (bench.home / "config.toml").read_text()
    assert (bench.folder / "state/control-token").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("port = ", "Invalid value"),
        ("", "providers"),
        ('prot = 1\n[providers.a]\nurl = "http://127.0.0.1:1"', "prot"),
        ('[providers.a]\nurl = "relay.example"', "url"),
        ('native_provider = "b"\n[providers.a]\nurl = "http://127.0.0.1:1"', "'b' is not one of: a"),
        ('[providers.a]\nurl = "http://127.0.0.1:1"\nkey_env = "NO_SUCH_KEY"', "NO_SUCH_KEY"),
    ],
)
def test_a_bad_config_names_its_cause(tmp_path, text, cause):
    (tmp_path / "gateway.toml").write_text(text)
    result = CliRunner().invoke(main, ["serve", "--config", str(tmp_path / "gateway.toml")])
    assert result.exit_code == 2
    assert cause in result.output
