"""The gateway's commands. All but `serve` and `models-dev` call the control API of a running gateway."""

import asyncio
import signal
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from codex_compat_reference.gateway.config import Config, load_config, parse_config, with_keys
from codex_compat_reference.gateway.errors import ConfigError, Refusal


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ConfigError, Refusal) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)


@click.group(cls=_Commands)
def main() -> None:
    """The reference gateway between Codex and its providers."""


_config_option = click.option(
    "--config", "path", type=click.Path(path_type=Path), default="gateway.toml", show_default=True
)


@main.command()
@_config_option
@click.option("--port", type=click.IntRange(1, 65535), help="Listen here, whatever the file says.")
@click.option("--provider", help="Start on this provider, not on the one that was last chosen.")
@click.option("--upstream", metavar="URL", help="Use no file: one provider, with its key in UPSTREAM_KEY.")
def serve(path: Path, port: int | None, provider: str | None, upstream: str | None) -> None:
    """Listen on loopback until interrupted."""
    lone = {"providers": {"upstream": {"url": upstream, "key_env": "UPSTREAM_KEY"}}}
    config = with_keys(parse_config(lone, Path.cwd()) if upstream else load_config(path))
    asyncio.run(_serve(replace(config, port=port or config.port), provider))


async def _serve(config: Config, provider: str | None) -> None:
    from codex_compat_reference.gateway.server import serving

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(config, provider) as gateway:
        click.echo(f"Listening on {config.base_url}, forwarding to '{gateway.provider.name}'.")
        await stop.wait()
