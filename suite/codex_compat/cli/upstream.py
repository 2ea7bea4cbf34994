from pathlib import Path

import click

JOURNAL_BYTES = 8 * 2**20


@click.command("upstream")
@click.option(
    "--port", type=click.IntRange(0, 65535), required=True, help="On 127.0.0.1; 0 takes a free one."
)
@click.option("--key", required=True, help="The only key that is accepted.")
@click.option("--name", default="synthetic", show_default=True, help="Seals are tied to the name and key.")
@click.option(
    "--protocol",
    type=click.Choice(["responses", "chat", "anthropic"]),
    default="responses",
    show_default=True,
)
@click.option(
    "--dialect",
    metavar="NAME",
    help="Whose rules apply; the first is the default. responses: api, chatgpt. "
    "chat: base, openai, deepseek, kimi, qwen, gemini. anthropic: base, claude-4.6, claude-5.5.",
)
@click.option("--reply", metavar="TEXT", help="The answer to every turn.")
@click.option("--window", type=click.IntRange(1), help="Refuse input over this many tokens, at 4 bytes each.")
@click.option(
    "--compress/--no-compress",
    default=True,
    show_default=True,
    help="Compress answers in a coding that the request accepts.",
)
@click.option("--journal", type=click.IntRange(1), default=200, show_default=True, help="Exchanges to keep.")
@click.option(
    "--tls-ca",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Serve TLS, and write the throwaway CA's certificate to this new file.",
)
def command(
    port: int,
    key: str,
    name: str,
    protocol: str,
    dialect: str | None,
    reply: str | None,
    window: int | None,
    compress: bool,
    journal: int,
    tls_ca: Path | None,
) -> None:
    """Serve one strict synthetic provider until interrupted."""
    import asyncio
    import signal
    import socket
    import sys

    from codex_compat_upstream.provider import Provider
    from codex_compat_upstream.replies import say
    from codex_compat_upstream.server import serving

    try:
        provider = Provider(
            name,
            key,
            protocol=protocol,
            dialect=dialect,
            journal_exchanges=journal,
            journal_bytes=JOURNAL_BYTES,
        )
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--dialect") from None
    provider.settings.window = window
    provider.settings.compress = compress
    if reply is not None:
        provider.settings.default_reply = say(reply)
    listener = socket.create_server(("127.0.0.1", port))
    tls = None
    if tls_ca:
        from codex_compat_upstream.tls import ThrowawayAuthority

        tls = ThrowawayAuthority(tls_ca).server_context()

    async def serve() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        loop = asyncio.get_running_loop()
        async with serving(provider, listener, tls):
            click.echo(f"Serving {provider.url}")
            await stop.wait()

    if sys.platform == "win32":
        asyncio.run(serve())
    else:
        import uvloop

        uvloop.run(serve())
