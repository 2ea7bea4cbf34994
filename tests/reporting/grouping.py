"""Measures whether one fault gives one problem, and three give three, on the mutants.

python -m tests.reporting.grouping [--breadth own|scripted|all] [--sample N] [--triples N] [--keep DIR]
"""

import random
import tempfile
from pathlib import Path

import click
import msgspec

from codex_compat.reporting.problems import explained
from codex_compat.results.model import Report
from tests.mutants import forks
from tests.mutants.model import all_mutants
from tests.mutants.profiles import write_profile
from tests.mutants.test_mutants import assert_caught

# Beside the cases that must catch the fault. A fault that more cases meet has more ways to fall apart.
BREADTHS = {"own": "", "scripted": "scripted and not silence", "all": "not silence"}


def run_of(mutants, breadth, folder):
    """A run that the folder already holds is not played again."""
    file = folder / "+".join(mutant.name for mutant in mutants)[:200] / f"{breadth}.json"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        wider = BREADTHS[breadth] if breadth == "all" or mutants[0].target == "reference" else ""
        selection = " or ".join(f"({it})" for it in (*(it.selection for it in mutants), wider) if it)
        report = forks.verify(
            write_profile(file.with_name("mutant.toml"), mutants), selection, mutants[0].variant
        )
        file.write_bytes(msgspec.json.encode(report))
    return explained(msgspec.json.decode(file.read_bytes(), type=Report))


def measure(faults, breadth, folder):
    """For each set of faults, whether it gives one problem for each. One in which a fault never shows is left out."""
    outcomes = []
    for mutants in faults:
        report = run_of(mutants, breadth, folder)
        try:
            for mutant in mutants:
                assert_caught(mutant, report)
        except AssertionError:
            continue
        outcomes.append(len(report.problems) == len(mutants))
        if not outcomes[-1]:
            click.echo(
                "\n  ".join([" + ".join(it.name for it in mutants), *(it.title for it in report.problems)])
            )
    return outcomes


def independent(mutants, chance):
    """Three of one subject, from different files of faults, that no contract catches two of."""
    for _ in range(1000):
        three = chance.sample(mutants, 3)
        contracts = [contract for mutant in three for contract in mutant.caught_by]
        apart = len({mutant.module for mutant in three}) == 3 and len(set(contracts)) == len(contracts)
        if apart and len({(mutant.target, mutant.variant) for mutant in three}) == 1:
            return three
    raise click.UsageError("The sample is too small for triples.")


@click.command(help=__doc__)
@click.option("--breadth", type=click.Choice(list(BREADTHS)), default="own", show_default=True)
@click.option("--sample", type=int, help="This many mutants, in place of all.")
@click.option("--triples", default=20, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option(
    "--keep", type=click.Path(path_type=Path), help="Keep the runs here, to group them again at once."
)
def main(breadth, sample, triples, seed, keep):
    mutants = sorted(all_mutants().values(), key=lambda it: random.Random(f"{seed}{it.name}").random())[
        :sample
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)).resolve()
        single = measure([[mutant] for mutant in mutants], breadth, folder)
        chance = random.Random(seed)
        three = measure([independent(mutants, chance) for _ in range(triples)], breadth, folder)
    click.echo(f"One fault gave one problem for {sum(single)} of {len(single)} mutants.")
    click.echo(f"Three faults gave three for {sum(three)} of {len(three)} triples in which none hid another.")


if __name__ == "__main__":
    main()
