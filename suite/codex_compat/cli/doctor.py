import click

from codex_compat.cli._shared import codex_option, isolation_option, target_option, variant_option

COLOURS = {"ok": "green", "fix": "red", "note": "yellow"}


@click.command("doctor")
@target_option
@variant_option
@codex_option
@isolation_option
def command(target: str, variant: str | None, codex: str | None, isolation: str) -> None:
    """Check the isolation, Codex and a profile, and say what to fix.

    It starts the subject, takes a turn, switches provider and stops it. Exits 2 if there is something to fix.
    """
    import asyncio

    from codex_compat.doctor.checkup import Checkup, Finding
    from codex_compat.reporting.terminal import show
    from codex_compat.scenario.options import RunOptions

    def print_finding(finding: Finding) -> None:
        first, _, rest = finding.detail.partition("\n")
        click.secho(f"{finding.standing:<5}", fg=COLOURS[finding.standing], nl=False)
        show(f"{finding.check:<13} {first}")
        if rest:
            show(rest, indent=19)
        if finding.advice:
            show(finding.advice, indent=19, bold=True)

    checkup = Checkup(RunOptions(target, variant, codex, isolation), print_finding)
    asyncio.run(checkup.run())
    raise SystemExit(0 if checkup.healthy else 2)
