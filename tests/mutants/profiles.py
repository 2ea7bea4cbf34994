"""The profile of a mutant, or of several at once, for `codex-compat verify --target`.

python -m tests.mutants.profiles                     lists the mutants
python -m tests.mutants.profiles FILE MUTANT...      writes their profile
"""

import tomllib
from pathlib import Path

import click
import tomlkit

from codex_compat.packages import package_folder
from tests.mutants.insides import REFERENCE
from tests.mutants.model import all_mutants

ROOT = Path(__file__).parents[2]


def write_profile(file, mutants):
    targets = {mutant.target for mutant in mutants}
    if len(targets) != 1:
        raise ValueError(f"Name mutants of one target. These are of {sorted(targets)}.")
    profile = tomllib.loads((package_folder("codex_compat") / f"targets/{targets.pop()}.toml").read_text())
    names = ",".join(f"{mutant.module}:{mutant.name}" for mutant in mutants)
    for table in (profile, *profile.get("variants", {}).values()):
        if command := table.get("command"):
            at = next(at for at, word in enumerate(command) if word.startswith(REFERENCE))
            command[at:at] = ["tests.mutants.launch", names]
    for mutant in mutants:
        profile |= mutant.profile
    profile["env"] = {**profile.get("env", {}), "PYTHONPATH": str(ROOT)}
    file.write_text(tomlkit.dumps(profile))
    return file


@click.command(help=__doc__)
@click.argument("file", type=click.Path(path_type=Path), required=False)
@click.argument("names", nargs=-1)
def main(file, names):
    known = all_mutants()
    if not file:
        click.echo("\n".join(known))
        return
    if unknown := sorted(set(names) - known.keys()):
        raise click.UsageError(f"There is no mutant named {', '.join(unknown)}.")
    try:
        write_profile(file, [known[name] for name in names])
    except ValueError as error:
        raise click.UsageError(str(error)) from None


if __name__ == "__main__":
    main()
