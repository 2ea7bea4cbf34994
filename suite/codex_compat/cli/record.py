from pathlib import Path
from typing import Literal

import click


@click.command("record")
@click.argument("sources", metavar="RUN_DIR...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="The record's folder.")
@click.option("--lang", type=click.Choice(["en", "zh"]), default="en", show_default=True)
@click.option("--compact", is_flag=True, help="Gzip the copied reports and put record.json on one line.")
@click.option(
    "--check",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Instead, exit 1 if this record or its evidence was edited.",
)
def command(
    sources: tuple[Path, ...], out: Path | None, lang: Literal["en", "zh"], compact: bool, check: Path | None
) -> None:
    """Write a delivery record from runs and attestations.

    The record is about the build of the newest run. Runs of other builds add only their first failures.
    """
    from codex_compat.reporting.record.folder import PAGE, check_record, write_record
    from codex_compat.reporting.record.page import Page
    from codex_compat.reporting.terminal import show

    if check and not sources and not out:
        record, problems = check_record(check)
        if problems:
            show("\n".join(problems), colour="red")
            raise SystemExit(1)
        show(f"The record of {record.subject.title} is intact. SHA-256: {record.sha256}", colour="green")
        show("This shows integrity. It is not a signature, and does not say who made the record.")
    elif sources and out and not check:
        record = write_record(sources, out, lang, compact=compact)
        show("\n".join([*Page(record).summary(), f"Record: {out / PAGE}", f"SHA-256: {record.sha256}"]))
    else:
        raise click.UsageError("Give either RUN_DIR... with --out DIR, or --check DIR alone.")
