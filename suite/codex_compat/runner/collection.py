"""A pytest plugin that collects exactly the listed files, in every process of a run.

They are not given as arguments, in which pytest reads `[` and `::` as syntax.
"""

import json
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from codex_compat.runner import internals


class Listing(NamedTuple):
    # Each top folder with its files. No conftest.py above it is loaded.
    folders: dict[str, list[str]]
    # The ids of the tests to run, in order.
    chosen: list[str]


_LISTING = pytest.StashKey[Listing]()


class Folder(pytest.Directory):
    def __init__(self, *, files: list[Path], **node: Any) -> None:
        super().__init__(**node)
        self._files = files

    def collect(self) -> Iterator[pytest.Collector]:
        below: dict[Path, list[Path]] = {}
        for file in self._files:
            below.setdefault(self.path / file.relative_to(self.path).parts[0], []).append(file)
        for path, files in below.items():
            if files == [path]:
                yield pytest.Module.from_parent(self, path=path)
            else:
                yield Folder.from_parent(self, path=path, files=files)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--compat-listing")


def pytest_configure(config: pytest.Config) -> None:
    listed = Path(config.getoption("compat_listing")).read_bytes()
    config.stash[_LISTING] = Listing(**json.loads(listed))


def pytest_collectstart(collector: pytest.Collector) -> None:
    if isinstance(collector, Folder) and collector.parent is collector.session:
        internals.load_no_conftest_above(collector.config, collector.path)


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> pytest.CollectReport | None:
    if not isinstance(collector, pytest.Session):
        return None
    tops: list[pytest.Item | pytest.Collector] = [
        Folder.from_parent(collector, path=Path(folder), files=list(map(Path, files)))
        for folder, files in collector.config.stash[_LISTING].folders.items()
        if files
    ]
    return pytest.CollectReport(collector.nodeid, "passed", None, tops)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    """A conftest.py may mark the chosen tests, but neither drop nor reorder them."""
    found = {item.nodeid: item for item in items}
    chosen = [found[node] for node in config.stash[_LISTING].chosen if node in found]
    items[:] = chosen
    yield
    items[:] = chosen
