from pathlib import Path

import click

from codex_compat.cli._shared import (
    FailOn,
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
@click.option("--baseline", type=click.Path(dir_okay=False, path_type=Path), help="A file of known problems.")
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

    from codex_compat.cli._runs import conclude, ready_to_run
    from codex_compat.explore.command import explore
    from codex_compat.reporting.run_folder import prepare
    from codex_compat.scenario.options import RunOptions
    from codex_compat.verify.output import claim_default, claim_given

    subject, known = ready_to_run(target, variant, codex, baseline)
    out = claim_given(out) if out else claim_default(f"{subject.profile.name}-explore")
    prepare(out)
    options = RunOptions(target, variant, codex, isolation, out=str(out.resolve()))
    report = explore(
        subject, options, out, secrets.randbelow(10**6) if seed is None else seed, seconds, known
    )
    conclude(replace(report, fail_on=fail_on or "minor"), out)
