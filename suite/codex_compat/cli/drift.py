import click

from codex_compat.cli._shared import isolation_option


@click.command("drift")
@click.argument("old")
@click.argument("new")
@isolation_option
def command(old: str, new: str, isolation: str) -> None:
    """List what Codex NEW sends or needs that OLD did not.

    Each is a version, `latest`, `bundled` or a program. Exits 0 if nothing is new, 1 if something is, and 2 if it
    could not judge.
    """
    import asyncio

    import uvloop

    from codex_compat.codex_binary import find_codex, pinned
    from codex_compat.drift.run import drift
    from codex_compat.drift.summary import summary
    from codex_compat.errors import HarnessError
    from codex_compat.reporting.markdown import add_to_job_summary
    from codex_compat.reporting.terminal import show
    from codex_compat.reporting.text import markdown_block
    from codex_compat.scenario.options import RunOptions
    from codex_compat.scenario.single_run import cancel_on_signals

    before, after = (RunOptions(codex=pinned(each), isolation=isolation) for each in (old, new))
    for options in (before, after):
        find_codex(options.codex)
    try:
        found = uvloop.run(cancel_on_signals(drift(before, after, lambda line: click.echo(line, err=True))))
    except asyncio.CancelledError:
        raise HarnessError("Interrupted.") from None
    show(text := "\n".join(summary(found)))
    add_to_job_summary(markdown_block(text))
    raise SystemExit(1 if found.added else 2 if found.not_compared else 0)
