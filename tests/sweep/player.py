"""Playing built-in cases over and over, in one pytest session against one proxy."""

import tempfile
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import msgspec
import pytest

from codex_compat.results.model import Result
from codex_compat.runner import discovery
from codex_compat.runner.hooks import decode_findings
from codex_compat.runner.options import as_arguments
from codex_compat.scenario import verdicts
from codex_compat.scenario.options import RunOptions
from tests.mutants.profiles import write_profile
from tests.sweep import proxy

# Some faults hang. A scratch folder is two above the subject's state.
PROFILE = {"deadline_seconds": 5, "env": {proxy.FOLDER_VARIABLE: "${state}/../.."}}


@dataclass
class Played:
    # A broken invariant fails it.
    result: Result
    sightings: list[proxy.Sighting]
    # The places that the suite compared, and those of them that came from the client.
    compared: set[str]
    from_client: set[str]

    @property
    def struck(self):
        return {each.fault for each in self.sightings}


class Player:
    """A pytest plugin that hands the session to `work(player)`."""

    def __init__(self, work, cases):
        self._work, self._cases, self._numbers = work, cases, count()
        self.outcome = self.error = None

    def play(self, key, orders=()):
        """With no orders, the proxy only watches."""
        self._orders, self._findings, self._seen = list(orders), [], ([], set(), set())
        item = self._items[key]
        # What the session holds, such as the proxy, is kept for the next item.
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.session)
        if self._findings[0].fatal:
            raise RuntimeError(self._findings[0].result.message)
        if crashes := [each.crash for each in self._seen[0] if each.crash]:
            raise RuntimeError(f"The test proxy broke in {key}:\n{crashes[0]}")
        return Played(verdicts.with_own_violations(self._findings[0]), *self._seen)

    def pytest_runtestloop(self, session):
        self._items = {self._cases[item.nodeid].key: item for item in session.items}
        try:
            self.outcome = self._work(self)
        except BaseException as error:
            self.error = error
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        """The proxy is faulty for the story alone, not while it is made ready."""
        folder = item.funcargs["compat_environment"].scratch
        (folder / proxy.LOG).write_bytes(b"")
        orders = folder / f"orders-{next(self._numbers)}.json"
        orders.write_bytes(msgspec.json.encode(self._orders))
        (folder / proxy.ORDERS).symlink_to(orders)
        try:
            return (yield)
        finally:
            (folder / proxy.ORDERS).unlink()
            orders.unlink()
            lines, hops = (folder / proxy.LOG).read_bytes(), item.funcargs["compat_playing"].traffic.hops
            compared = (set(), set()) if self._orders else (hops.places(), hops.places(from_client=True))
            self._seen = msgspec.json.Decoder(proxy.Sighting).decode_lines(lines), *compared

    def pytest_runtest_logreport(self, report):
        if encoded := getattr(report, "compat_findings", None):
            self._findings.append(decode_findings(encoded))


def with_player(work, keys, codex=None):
    """What `work(player)` returns. The player can play the cases with these keys."""
    contracts = discovery.discover()
    cases = {node: case for node, case in contracts.cases.items() if case.key in keys}
    player = Player(work, cases)
    with tempfile.TemporaryDirectory(prefix="sweep-", ignore_cleanup_errors=True) as scratch:
        profile = write_profile(Path(scratch, "proxy.toml"), [replace(proxy.switchable, profile=PROFILE)])
        options = RunOptions(str(profile), codex=codex, scratch=scratch)
        discovery.run_pytest(contracts.sources_of(cases), as_arguments(options), player, cases)
    if player.error:
        raise player.error
    return player.outcome
