"""Generate faults from the surface table and recorded traffic, play them, and list those that no case notices.

Exits 1 if under 98% of the harmful faults are caught, or a harmless one raises an alarm.
"""

import os
import sys
import time

import click

from tests.sweep import run
from tests.sweep.planning import plan
from tests.sweep.summary import Summary


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--harmful", default=1000, type=click.IntRange(0), help="How many harmful faults to draw.")
@click.option("--harmless", type=click.IntRange(0), help="How many harmless ones; by default all.")
@click.option("--seed", default=2, help="Of the draw.")
@click.option("--place", default="", help="Only the faults whose place holds this text.")
@click.option("-k", "selection", default=run.CASES, help="The cases to record and play.")
@click.option("-n", "--jobs", default=len(os.sched_getaffinity(0)), help="Worker processes.")
def main(harmful, harmless, seed, place, selection, jobs):
    started = time.monotonic()
    recordings = run.record(run.case_keys(selection), jobs)
    if unfit := [
        played.result for played in recordings.values() if played.result.verdict in ("fail", "error")
    ]:
        listed = "".join(f"\n{result.label}: {result.message}" for result in unfit)
        raise click.ClickException(f"These cases do not pass with no fault, so they prove nothing:{listed}")
    planned = [each for each in plan(recordings) if place in each.fault.place]
    chosen = run.sample(planned, seed, harmful=harmful, harmless=harmless)
    summary = Summary(planned, run.attempt(chosen, jobs, everywhere=harmless is None))
    click.echo("\n".join(summary.lines()))
    click.echo(f"Took:      {time.monotonic() - started:.0f} s, with {len(recordings)} cases")
    sys.exit(not summary.meets_goal)


if __name__ == "__main__":
    main(prog_name="nox -s sweep --")
