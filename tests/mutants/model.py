"""A mutant is the reference with one fault, and the contracts that must notice it."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

# Calling it puts the fault into the running process.
Fault = Callable[[], None]

SILENCE_SECONDS = 3
SHORT_DEADLINE = {"deadline_seconds": 3}
PUBLIC_API = {"providers": {"official": {"dialect": "api"}}}

# What faults remember from call to call. All share it, so a key says whose it is.
memory = {}


@dataclass(frozen=True)
class Mutant:
    name: str
    module: str
    faults: Sequence[Fault]
    # Each contract that must fail, with a regular expression for one of its failures: see the package.
    caught_by: dict[str, str]
    # A `-k` expression, for a fault that only some of those contracts' cases can meet.
    cases: str = ""
    # Keys to lay over the profile, such as `SHORT_DEADLINE` for a fault that hangs.
    profile: dict = field(default_factory=dict)
    # The built-in profile to start from, and its variant.
    target: str = "reference"
    variant: str | None = None

    @property
    def selection(self):
        """The `-k` expression for the cases that must fail."""
        contracts = " or ".join(f"{contract}:" for contract in self.caught_by)
        return f"({contracts}) and ({self.cases})" if self.cases else contracts

    def install(self):
        for fault in self.faults:
            fault()


def mutant(place, caught_by, *, also=(), **options):
    """Make a mutant of a function, named after it. `place` is from `edges` or `insides`.

    `also` holds the further parts of the same fault, each made by calling a place with a function.
    """

    def declare(function):
        faults = (place(function), *also)
        return Mutant(function.__name__, function.__module__, faults, caught_by, **options)

    return declare


def host_mutant(place, caught_by, **options):
    """A mutant of the reference host. Its contracts are named without "HOST."."""
    contracts = {f"HOST.{name}": reason for name, reason in caught_by.items()}
    return mutant(place, contracts, target="reference-host", **options)


def all_mutants():
    """Every mutant in the folder `faults`, by name."""
    found = {}
    for file in sorted(Path(__file__).with_name("faults").glob("*.py")):
        for each in vars(importlib.import_module(f"{__package__}.faults.{file.stem}")).values():
            if isinstance(each, Mutant) and found.setdefault(each.name, each) is not each:
                raise ValueError(f"Two mutants are named {each.name}.")
    return found
