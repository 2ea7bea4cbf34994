"""The gateway's commands. All but `serve` and `models-dev` call the control API of a running gateway."""

import asyncio
import json
import logging
import re
import signal
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click
import uvloop
from msgspec.structs import replace

from codex_compat_reference.gateway import connection, models_dev
from codex_compat_reference.gateway.config import MB, Config, load_config, parse_config, with_keys
from codex_compat_reference.gateway.control_client import call
from codex_compat_reference.gateway.errors import ConfigError, NotRunning, Refusal
from codex_compat_reference.gateway.redaction import Secrets, secrets_of
from codex_compat_reference.gateway.store import Store


class _LogWithoutSecrets(logging.Formatter):
    """Libraries log too, and a traceback may quote a URL or a header."""

    def __init__(self, config: Config) -> None:
        super().__init__("%(levelname)s: %(message)s")
        self._secrets = Secrets(key for provider in config.providers.values() for key in secrets_of(provider))

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.hide_in_text(super().format(record))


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
    log = logging.StreamHandler()
    log.setFormatter(_LogWithoutSecrets(config))
    logging.basicConfig(handlers=[log])
    # Once glibc has freed a block of this size, it stops giving each large request's pages back to the kernel.
    bytes(16 * MB)
    uvloop.run(_serve(replace(config, port=port or config.port), provider))


async def _serve(config: Config, provider: str | None) -> None:
    from codex_compat_reference.gateway.server import serving

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(config, provider) as gateway:
        click.echo(f"Listening on {config.base_url}, forwarding to '{gateway.provider.name}'.")
        await stop.wait()


@main.command()
@_config_option
def connect(path: Path) -> None:
    """Point Codex's config.toml at the gateway."""
    status = call(load_config(path), "connect", {})
    click.echo(f"Codex now uses {status['base_url']}.")
    if status["catalog_error"]:
        click.echo(f"Codex keeps its own catalog: {status['catalog_error']}", err=True)


@main.command()
@_config_option
def disconnect(path: Path) -> None:
    """Give back the settings that `connect` replaced. The gateway need not be running."""
    config = load_config(path)
    try:
        left = call(config, "disconnect", {})["left"]
    except NotRunning:
        with closing(Store(config.state, config.limits)) as store:
            left = connection.disconnect(config, store)
    if left:
        raise ConfigError(
            f"No earlier value is on record for {', '.join(left)}. Set it in Codex's config.toml."
        )
    click.echo("Codex has its own settings back.")


@main.command()
@_config_option
@click.argument("provider", required=False)
def switch(path: Path, provider: str | None) -> None:
    """Send further requests to PROVIDER, or list the providers."""
    config = load_config(path)
    status = call(config, "switch", {"provider": provider}) if provider else call(config, "status")
    for name in status["providers"]:
        click.echo(f"{'*' if name == status['provider'] else ' '} {name}")
    if status["catalog_error"]:
        click.echo(f"The catalog file is out of date: {status['catalog_error']}", err=True)


@main.command()
@_config_option
def catalog(path: Path) -> None:
    """Generate the current provider's catalog again, and list its models."""
    for record in call(load_config(path), "catalog", {})["models"]:
        click.echo(
            "{slug!r:32} default {context_window:>9,}  capacity {max_context_window:>9,}".format_map(record)
        )


@main.command()
@_config_option
@click.argument("choice", required=False)
def window(path: Path, choice: str | None) -> None:
    """List the context windows of Codex's model, or save CHOICE: `default` or a number of tokens."""
    if choice not in (None, "default") and not re.fullmatch(r"[1-9][0-9,_]{0,15}", choice):
        raise click.BadParameter(
            "Give `default` or a number of tokens, such as 1000000.", param_hint="CHOICE"
        )
    wanted = choice if choice in (None, "default") else int(re.sub("[,_]", "", choice))
    menu = call(load_config(path), "window", None if wanted is None else {"window": wanted})
    saved = menu["saved"]
    click.echo(f"{menu['model']}: the capacity is {menu['capacity']:,} tokens as declared, not as tested.")
    click.echo(f"{' ' if saved else '*'} default  (now {menu['default']:,})")
    for size in sorted({*menu["explicit"], saved} - {None}):
        note = "  (over the capacity, so Codex caps it)" if size > menu["capacity"] else ""
        click.echo(f"{'*' if size == saved else ' '} {size}{note}")


@main.command()
@_config_option
@click.argument("what", required=False)
def trace(path: Path, what: str | None) -> None:
    """Print Trace's list as JSON. WHAT is `on`, `off` or the id of a record."""
    config = load_config(path)
    if what in ("on", "off"):
        call(config, "trace", {"enabled": what == "on"})
        click.echo(f"Trace is {what}.")
    else:
        click.echo(json.dumps(call(config, f"trace/{quote(what)}" if what else "trace"), indent=2))


@main.command("models-dev")
@_config_option
@click.option("--url", default=models_dev.URL, show_default=True)
def refresh_models_dev(path: Path, url: str) -> None:
    """Download models.dev's data again."""
    saved = load_config(path).models_dev_path
    click.echo(f"Saved {models_dev.refresh(saved, url)} models in {saved}.")
