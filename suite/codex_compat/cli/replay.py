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
@baseline_option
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

    from codex_compat.cli._runs import conclude, folder_for, ready_to_run
    from codex_compat.replay.command import replay, require_gateway
    from codex_compat.replay.reading import read_rollout
    from codex_compat.scenario.options import RunOptions

    subject, known = ready_to_run(target, variant, codex, baseline)
    require_gateway(subject)
    recorded = read_rollout(rollout)
    out, options = folder_for(
        RunOptions(target, variant, codex, isolation), out, f"{subject.profile.name}-replay"
    )
    report = replay(recorded, subject, options, out, known, keep_content=keep_content)
    conclude(replace(report, fail_on=fail_on or "minor"), out)
