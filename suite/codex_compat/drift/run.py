"""Playing the stories with both versions, and keeping the differences that a second round repeats."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from codex_compat.drift.catalog import catalog_keys, refusal, required_keys
from codex_compat.drift.sent import Thing, things_in
from codex_compat.drift.stories import STORIES
from codex_compat.errors import CannotPlay, HarnessError
from codex_compat.reporting.text import gist
from codex_compat.results.model import Transport
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import Environment, open_environment
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.play import Story, play_without_subject
from codex_compat.scenario.scenario import Scenario
from codex_compat_upstream.replies import Json

Played = tuple[str, Transport]
_TRANSPORTS: tuple[Transport, ...] = ("http", "websocket")


@dataclass(frozen=True)
class Drift:
    old: str
    new: str
    added: set[Thing]
    gone: set[Thing]
    # The stories that either version could not finish, where that is not itself a finding.
    not_compared: list[str]


@dataclass
class _Side:
    environment: Environment
    stories: Mapping[str, Story]
    # For each story, what each of its rounds sent, and how the last one failed.
    rounds: dict[Played, list[set[Thing]]] = field(default_factory=dict)
    errors: dict[Played, Exception] = field(default_factory=dict)
    records: list[Json] = field(default_factory=list)
    catalog: set[Thing] = field(default_factory=set)

    async def play(self, played: Played) -> None:
        name, transport = played
        official, case = self.environment.providers.by_name["official"], Case(name, transport=transport)
        self.errors.pop(played, None)
        if error := await play_without_subject(self.environment, case, self.stories[name]):
            self.errors[played] = error
        sent = {thing for each in official.exchanges for thing in things_in(each, official.path)}
        self.rounds.setdefault(played, []).append(sent)

    async def read_catalog(self) -> None:
        async def read(scenario: Scenario) -> None:
            self.records += (await scenario.codex.bundled_records()).values()

        if error := await play_without_subject(self.environment, Case("catalog"), read):
            raise HarnessError(f"Codex {self.environment.codex_version}: {error}")
        self.catalog = {*catalog_keys(self.records), *await required_keys(self.environment, self.records[0])}

    def always(self, stories: Iterable[Played]) -> set[Thing]:
        return self.catalog.union(*(set.intersection(*self.rounds[each]) for each in stories))

    @property
    def ever(self) -> set[Thing]:
        return self.catalog.union(*(sent for rounds in self.rounds.values() for sent in rounds))


async def drift(
    old: RunOptions,
    new: RunOptions,
    progressed: Callable[[str], None],
    stories: Mapping[str, Story] = STORIES,
) -> Drift:
    async with open_environment(old) as first, open_environment(new) as second:
        sides = before, after = _Side(first, stories), _Side(second, stories)
        await _on_both(sides, _Side.read_catalog)
        everything = [(name, transport) for name in stories for transport in _TRANSPORTS]
        for number, played in enumerate(everything, 1):
            progressed(f"{number}/{len(everything)} {_label(played)}")
            await _on_both(sides, lambda side, played=played: side.play(played))
        # Codex does some things in the background, which a round may miss.
        again: set[Played] = set()
        while (played_again := _doubtful(before, after, everything, again)) is not None:
            progressed(f"Again: {_label(played_again)}")
            again.add(played_again)
            await _on_both(sides, lambda side, played=played_again: side.play(played))
        needs = {
            Thing("needs", f"something else to finish '{_label(played)}': {gist(str(error), 300)}")
            for played, error in after.errors.items()
            if played not in before.errors and not isinstance(error, CannotPlay)
        }
        if said := await refusal(second, before.records):
            needs.add(Thing("needs", f"another catalog than the old version's own: {gist(said, 300)}"))
    unfinished = [
        f"{_label(played)}, with {side.environment.codex_version}: {gist(str(error), 300)}"
        for side in sides
        for played, error in side.errors.items()
        if side is before or played in before.errors or isinstance(error, CannotPlay)
    ]
    # What one version never got to send is no change in the other.
    added = after.always(each for each in everything if each not in before.errors) - before.ever
    gone = before.always(each for each in everything if each not in after.errors) - after.ever
    return Drift(first.codex_version, second.codex_version, added | needs, gone, unfinished)


async def _on_both(sides: Iterable[_Side], work: Callable[..., Awaitable[None]]) -> None:
    await asyncio.gather(*map(work, sides))


def _doubtful(before: _Side, after: _Side, stories: Collection[Played], again: set[Played]) -> Played | None:
    """A story that failed, or that shows a difference which no story has shown twice."""
    differences = (after.always(stories) - before.ever) | (before.always(stories) - after.ever)
    unconfirmed = differences - before.always(again) - after.always(again)
    for played in (each for each in stories if each not in again):
        if played in before.errors or played in after.errors:
            return played
        if unconfirmed & (before.rounds[played][0] | after.rounds[played][0]):
            return played
    return None


def _label(played: Played) -> str:
    return f"{played[0]} [{played[1]}]"
