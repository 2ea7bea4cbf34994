"""Checking that each declared contract became tests, once, and that nothing else uses a contract's fixtures."""

import sys
from collections.abc import Iterable, Iterator, Sequence

import pytest

from codex_compat.runner.declaration import Declaration, case_of, declaration_of


def without_twins(items: Iterable[pytest.Item]) -> list[pytest.Item]:
    """A contract that one file imports from another is collected in both, and is still one contract."""
    first: dict[str, pytest.Item] = {}
    kept = []
    for item in items:
        # The parameters hold the case's key.
        earlier = first.setdefault(item.name.partition("[")[2], item) if case_of(item) else item
        own, other = declaration_of(item), declaration_of(earlier)
        if earlier is item or not (own and other and own.is_same_as(other)):
            kept.append(item)
    return kept


def faults(declared: Iterable[Declaration], items: Sequence[pytest.Item]) -> Iterator[str]:
    """`items` are all that was collected from the files that made these declarations."""
    if sys.flags.optimize:
        yield "PYTHONOPTIMIZE and -O switch `assert` off, so a contract could not fail. Run without them."
    places: dict[str, list[str]] = {}
    collected: dict[str, list[Declaration]] = {}
    for item in without_twins(items):
        case, declaration = case_of(item), declaration_of(item)
        fixtures = getattr(item, "fixturenames", ())
        if case and declaration:
            places.setdefault(case.label, []).append(declaration.place)
            collected.setdefault(case.contract, []).append(declaration)
            if "host" in fixtures and case.subject_kind != "host":
                yield f"{case.contract} gets `host` through a fixture. Name `host` among its own parameters too."
        elif "compat_environment" in fixtures:
            yield f"{item.name} in {item.path} uses codex-compat's fixtures, so it needs the @contract decorator."
    for label, found in places.items():
        if len(found) > 1:
            yield f"{label} is declared {len(found)} times ({', '.join(found)}). Give each contract its own id."
    for declaration in declared:
        if not any(map(declaration.is_same_as, collected.get(declaration.contract, ()))):
            cause = (
                "Give its function a name that nothing else in the file has, at the top level of a file that is "
                "not conftest.py."
                if declaration.applied
                else "The `@` before `contract` is missing."
            )
            yield f"{declaration.contract} is declared at {declaration.place}, but would not run. {cause}"
