"""One `replay` run: the conversation with stand-ins first, and then as it was recorded.

The order keeps the promise of privacy. All evidence is written before the subject has seen a word of the user's,
and of the second part only codes, public places and line numbers come out.
"""

import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass

from codex_compat.errors import HarnessError
from codex_compat.replay.conversation import Conversation
from codex_compat.replay.passages import rest_of
from codex_compat.replay.public_words import public_part
from codex_compat.replay.shrinking import cut_down
from codex_compat.replay.trials import FEATURE, WHOLE, Trial, Trials
from codex_compat.reporting.text import listed
from codex_compat.reproducing.contracts import id_for
from codex_compat.reproducing.shrinking import ALL_SHRINK_SECONDS, SHRINK_SECONDS
from codex_compat.reproducing.symptoms import WAITS, Symptom
from codex_compat.results.failures import failure, kind_of
from codex_compat.results.model import Result, Transport
from codex_compat.scenario.case import Case

PROGRESS_SECONDS = 10
# A transport is given up after this many failed requests. A hang or a crash counts for several.
MOST_STOPS, SLOW_STOP = 6, 3
_REFUSED = (
    "The synthetic provider refuses this conversation even with no gateway between, so it cannot judge one."
)


@dataclass(frozen=True)
class Finding:
    id: str
    symptom: Symptom
    # Nothing in it is private.
    result: Result
    transports: Sequence[Transport]
    # What fails on a fresh subject, and may be shown.
    conversation: Conversation | None = None
    needs_content: bool = False


class Replaying:
    def __init__(
        self,
        trials: Trials,
        transports: Sequence[Transport],
        found: Callable[[Finding], None],
        progressed: Callable[[str], None],
    ) -> None:
        self._trials, self._transports = trials, transports
        self._found, self._progressed = found, progressed
        self._known: set[tuple[str, str]] = set()
        self._shrinking = 0.0
        self._stops: Counter[tuple[Transport, bool]] = Counter()
        self.seconds = dict.fromkeys(transports, 0.0)
        self.failed: set[Transport] = set()
        self.unfinished: set[Transport] = set()
        # For a transport, why a passage could not be judged.
        self.unjudged: dict[Transport, str] = {}

    async def play_openly(self, passages: Sequence[Conversation]) -> None:
        confirmed: list[Trial] = []
        async for trial, symptom in self._new_symptoms(passages, private=False):
            # One short conversation often shows several faults.
            again = next((each for each in confirmed if each.shows(symptom)), None)
            if again := again or await self._confirmed(trial, symptom):
                confirmed.append(again)
                symptom = again.shows(symptom) or symptom
                transports = await self._transports_showing(again, symptom)
                name = _id(symptom, again.conversation)
                self._add(Finding(name, symptom, again.result, transports, again.conversation))
            elif symptom.failure.code not in WAITS:
                self._add(Finding(_id(symptom, trial.conversation), symptom, trial.result, [trial.transport]))

    async def play_privately(self, passages: Sequence[Conversation]) -> None:
        try:
            async for trial, symptom in self._new_symptoms(passages, private=True):
                short = await self._cut_down(trial, symptom, within_items=False)
                again = await self._trials.quick(short, trial.transport)
                if again.shows(symptom) or symptom.failure.code not in WAITS:
                    transports = await self._transports_showing(again, symptom)
                    self._add(_kept_private(symptom, short, transports))
        except Exception as error:
            raise HarnessError(
                f"The run stopped ({type(error).__name__}) while the rollout's own content was played. "
                "The message may quote it, so only --keep-content shows it."
            ) from None

    async def _new_symptoms(
        self, passages: Sequence[Conversation], *, private: bool
    ) -> AsyncIterator[tuple[Trial, Symptom]]:
        told = time.monotonic()
        for number, passage in enumerate(passages, 1):
            for transport in self._transports:
                async for trial in self._played_through(passage, transport, private=private):
                    for symptom in trial.symptoms:
                        if _identity(symptom, private=private) not in self._known:
                            yield trial, symptom
            if time.monotonic() - told > PROGRESS_SECONDS and number < len(passages):
                told = time.monotonic()
                self._progressed(f"Passage {number} of {len(passages)}{', with its own content' * private}")

    async def _played_through(
        self, passage: Conversation, transport: Transport, *, private: bool
    ) -> AsyncIterator[Trial]:
        """A request that fails ends a trial, so the next goes on after it."""
        while passage.requests and self._stops[transport, private] < MOST_STOPS:
            started, trial = time.monotonic(), await self._trials.quick(passage, transport)
            self.seconds[transport] += time.monotonic() - started
            if trial.result.verdict == "error":
                hidden = "A passage could not be played with its own content. --keep-content shows why."
                self.unjudged.setdefault(transport, hidden if private else trial.result.message)
            if trial.result.failures and not await self._trials.is_playable(trial.conversation, transport):
                self.unjudged.setdefault(transport, f"{_REFUSED} See {_lines(trial.conversation, -1)}.")
                return
            yield trial
            if not trial.result.failures:
                return
            slow = any(each.code in (*WAITS, "subject-crashed") for each in trial.result.failures)
            self._stops[transport, private] += SLOW_STOP if slow else 1
            passage = rest_of(passage, len(trial.conversation.steps))
        if passage.requests:
            self.unfinished.add(transport)

    async def _cut_down(self, trial: Trial, symptom: Symptom, *, within_items: bool) -> Conversation:
        started, seconds = time.monotonic(), min(SHRINK_SECONDS, ALL_SHRINK_SECONDS - self._shrinking)
        self._progressed(
            f"Shrinking {len(trial.conversation.steps)} steps that fail with `{symptom.failure.code}`"
        )
        short = await cut_down(self._trials, trial, symptom, seconds, within_items=within_items)
        self._shrinking += time.monotonic() - started
        return short

    async def _confirmed(self, trial: Trial, symptom: Symptom) -> Trial | None:
        short = await self._cut_down(trial, symptom, within_items=True)
        for conversation in [short] if short == trial.conversation else [short, trial.conversation]:
            again = await self._trials.afresh(conversation, trial.transport, _id(symptom, conversation))
            if again.shows(symptom):
                return Trial(conversation, again.transport, again.findings)
        return None

    async def _transports_showing(self, trial: Trial, symptom: Symptom) -> list[Transport]:
        return [
            each
            for each in self._transports
            if each == trial.transport or (await self._trials.quick(trial.conversation, each)).shows(symptom)
        ]

    def _add(self, finding: Finding) -> None:
        self._known |= {_identity(finding.symptom, private=private) for private in (True, False)}
        self.failed.update(finding.transports)
        self._found(finding)


def _identity(symptom: Symptom, *, private: bool) -> tuple[str, str]:
    """A name in a place is another among the stand-ins."""
    code, place = symptom.kind
    return code, public_part(place) if private else place


def _id(symptom: Symptom, conversation: Conversation) -> str:
    return id_for(FEATURE, symptom, repr(conversation))


def _lines(conversation: Conversation, start: int = 0) -> str:
    numbers = [str(step.line) for step in conversation.steps[start:] if step.line]
    return (
        f"line{'s' * (len(set(numbers)) > 1)} {listed(numbers, 12)} of the rollout"
        if numbers
        else "its base file"
    )


def _kept_private(symptom: Symptom, short: Conversation, transports: Sequence[Transport]) -> Finding:
    """Made anew, since any text of the trial may quote the user."""
    code, place = _identity(symptom, private=True)
    what = f"{place} was {code}" if place else kind_of(code).title
    said = f"{what}. This needs the rollout's own content, which is kept out: see {_lines(short)}."
    public = Symptom(failure(code, said, place=place, severity=symptom.failure.severity), symptom.in_traffic)
    result = Case(WHOLE, client="scripted", transport=transports[0]).result("fail", said)
    return Finding(id_for(FEATURE, public, said), public, result, transports, needs_content=True)
