from pathlib import Path

import click

from codex_compat.cli._shared import (
    FailOn,
    baseline_option,
    codex_option,
    fail_on_option,
    isolation_option,
    target_option,
    variant_option,
)


@click.command("explore")
@target_option
@variant_option
@codex_option
@click.option("--seed", type=int, help="The same seed gives the same conversations. [default: a random one]")
@click.option(
    "--seconds",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=60,
    show_default=True,
    help="Shrinking comes on top.",
)
@fail_on_option
@baseline_option
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: reports/runs/SUBJECT-explore]"
)
@isolation_option
def command(
    target: str,
    variant: str | None,
    codex: str | None,
    seed: int | None,
    seconds: float,
    fail_on: FailOn,
    baseline: Path | None,
    out: Path | None,
    isolation: str,
) -> None:
    """Play generated conversations, and write each that fails as a short contract.

    Exits 0 if it found nothing, 1 if it did, and 2 if it could not judge.
    """
    import secrets

    from msgspec.structs import replace

    from codex_compat.cli._runs import conclude, folder_for, ready_to_run
    from codex_compat.explore.command import explore
    from codex_compat.scenario.options import RunOptions

    subject, known = ready_to_run(target, variant, codex, baseline)
    out, options = folder_for(
        RunOptions(target, variant, codex, isolation), out, f"{subject.profile.name}-explore"
    )
    report = explore(
        subject, options, out, secrets.randbelow(10**6) if seed is None else seed, seconds, known
    )
    conclude(replace(report, fail_on=fail_on or "minor"), out)
