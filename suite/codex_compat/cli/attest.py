from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Literal

import click


def filled(context: click.Context, option: click.Parameter, value: str) -> str:
    if not value.strip():
        raise click.BadParameter("it cannot be empty.")
    return value.strip()


@click.command("attest")
@click.argument("item", type=click.Choice(["desktop-catalog", "desktop-switch"]))
@click.option("--outcome", type=click.Choice(["works", "fails"]), required=True, help="What you saw.")
@click.option("--by", metavar="NAME", required=True, callback=filled, help="Who saw it.")
@click.option("--desktop-version", metavar="VERSION", required=True, callback=filled)
@click.option(
    "--run",
    metavar="RUN_DIR",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    help="A run of the build that you tried, which identifies it.",
)
@click.option(
    "--evidence",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    required=True,
    help="A screenshot or log, copied as it is. May be repeated.",
)
@click.option("--date", "day", type=click.DateTime(["%Y-%m-%d"]), help="When; by default today.")
@click.option("--note", default="")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="A new folder.")
def command(
    item: Literal["desktop-catalog", "desktop-switch"],
    outcome: Literal["works", "fails"],
    by: str,
    desktop_version: str,
    run: Path,
    evidence: tuple[Path, ...],
    day: datetime | None,
    note: str,
    out: Path,
) -> None:
    """Put on record what you saw Codex Desktop do.

    Give the folder to `record`, which shows the item as attested, never as machine-verified.
    """
    from codex_compat.errors import HarnessError
    from codex_compat.reporting.builds import HOW_TO_IDENTIFY, is_identified
    from codex_compat.reporting.outcome import reached_subject
    from codex_compat.reporting.record.attestations import digests_by_name, run_name, write_attestation
    from codex_compat.reporting.record.model import Attestation
    from codex_compat.reporting.run_folder import load_run
    from codex_compat.reporting.terminal import show

    seen_on = day.date() if day else date.today()
    # It may be tomorrow already where the person is.
    if seen_on > date.today() + timedelta(days=1):
        raise click.BadParameter("it lies in the future.", param_hint="--date")
    report = load_run(run)
    if report.subject.kind != "gateway" or not reached_subject(report):
        raise HarnessError(f"{run} identifies no gateway build: it is of a host, or it judged nothing.")
    attestation = Attestation(
        item=item,
        outcome=outcome,
        by=by,
        date=seen_on,
        desktop_version=desktop_version,
        subject=report.subject,
        run=run_name(report),
        note=note,
        evidence=digests_by_name(evidence),
    )
    write_attestation(attestation, evidence, out)
    show(f"{by} attests that {item} {outcome} with {report.subject.title}. Give {out} to `record`.")
    if not is_identified(report.subject):
        show(f"The build is unidentified, so this counts only with {run}. {HOW_TO_IDENTIFY}", colour="yellow")
