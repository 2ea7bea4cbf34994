"""Generate faults from the surface table and recorded traffic, play them, and list those that no case notices.

Exits 1 if under 98% of the harmful faults are caught, or a harmless one raises an alarm.
"""

import os
import time

import click

from tests.sweep import run
from tests.sweep.planning import plan
from tests.sweep.summary import Summary


@click.command(help=__doc__)
@click.option(
    "--sample", type=click.IntRange(1), help="Try this many harmful faults, and as many harmless ones."
)
@click.option("--seed", default=1, help="Of the sample.")
@click.option("--place", default="", help="Try only the faults whose place holds this text.")
@click.option("-k", "selection", default=run.CASES, help="The cases to record and play.")
@click.option("-n", "--jobs", default=len(os.sched_getaffinity(0)), help="Worker processes.")
def main(sample, seed, place, selection, jobs):
    started = time.monotonic()
    recordings = run.record(run.case_keys(selection), jobs)
    if unfit := [played.result for played in recordings.values() if played.result.verdict != "pass"]:
        listed = "".join(f"\n{result.label}: {result.message}" for result in unfit)
        raise click.ClickException(f"These cases do not pass with no fault, so they prove nothing:{listed}")
    planned = [each for each in plan(recordings) if place in each.fault.place]
    chosen = run.sample(planned, sample, seed) if sample else planned
    summary = Summary(planned, run.attempt(chosen, jobs, everywhere=not sample))
    click.echo("\n".join(summary.lines()))
    click.echo(f"Took:      {time.monotonic() - started:.0f} s, with {len(recordings)} cases")
    raise SystemExit(not summary.meets_goal)


if __name__ == "__main__":
    main(prog_name="nox -s sweep --")
