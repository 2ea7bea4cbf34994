"""Every use of pytest and syrupy for which they have no public way.

Their versions are capped in pyproject.toml, and tests/runner/test_internals.py tries each use.
"""

from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from syrupy.assertion import AssertionResult, SnapshotAssertion


def offer_fixtures(collector: pytest.Collector, fixtures: ModuleType) -> None:
    """Make a module's fixtures visible under one collector alone."""
    collector.session._fixturemanager.parsefactories(holder=fixtures, node=collector)


def load_no_conftest_above(config: pytest.Config, folder: Path) -> None:
    """As --confcutdir does, which takes one folder for the whole session."""
    config.pluginmanager._confcutdir = folder


def set_ini(config: pytest.Config, name: str, value: str) -> None:
    config._inicache[name] = value


def run_alone(item: pytest.Item) -> None:
    """Run a test without knowing the next. Only the session's fixtures outlast it."""
    item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.session)


def never_updated(snapshot: "SnapshotAssertion") -> "SnapshotAssertion":
    return replace(snapshot, update_snapshots=False, update_new_snapshots_only=False)


def comparisons(snapshot: "SnapshotAssertion") -> list["AssertionResult"]:
    return list(snapshot.executions.values())
