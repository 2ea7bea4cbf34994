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


@click.command("replay")
@click.argument("rollout", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@target_option
@variant_option
@codex_option
@click.option(
    "--keep-content",
    is_flag=True,
    help="Use no stand-ins: contracts and reports then hold the user's content.",
)
@fail_on_option
@click.option("--baseline", type=click.Path(dir_okay=False, path_type=Path), help="A file of known problems.")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: reports/runs/SUBJECT-replay]"
)
@isolation_option
def command(
    rollout: Path,
    target: str,
    variant: str | None,
    codex: str | None,
    keep_content: bool,
    fail_on: FailOn,
    baseline: Path | None,
    out: Path | None,
    isolation: str,
) -> None:
    """Play a Codex rollout through a gateway, and write each failure as a short contract.

    Exits 0 if it found nothing, 1 if it did, and 2 if it could not judge.
    """
    from msgspec.structs import replace

    from codex_compat.cli._runs import conclude, ready_to_run
    from codex_compat.replay.command import replay, require_gateway
    from codex_compat.replay.reading import read_rollout
    from codex_compat.reporting.run_folder import prepare
    from codex_compat.scenario.options import RunOptions
    from codex_compat.verify.output import claim_default, claim_given

    subject, known = ready_to_run(target, variant, codex, baseline)
    require_gateway(subject)
    recorded = read_rollout(rollout)
    out = claim_given(out) if out else claim_default(f"{subject.profile.name}-replay")
    prepare(out)
    options = RunOptions(target, variant, codex, isolation, out=str(out.resolve()))
    report = replay(recorded, subject, options, out, known, keep_content=keep_content)
    conclude(replace(report, fail_on=fail_on or "minor"), out)
