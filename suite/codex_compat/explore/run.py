"""One `explore` run: play generated conversations until the time is up, and look into each new failure."""

import asyncio
import contextlib
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from codex_compat.explore.conversations import ASK, Conversation, positions
from codex_compat.explore.findings import Finding, Investigation
from codex_compat.explore.generation import Generator
from codex_compat.explore.trials import Trial, Trials
from codex_compat.reproducing.shrinking import ALL_SHRINK_SECONDS
from codex_compat.reproducing.symptoms import WAITS, Symptom
from codex_compat.results.model import ClientKind, Result, Transport
from codex_compat.scenario.side_process import SideProcess

# One fault can be reached in many ways, and several faults can look alike.
MOST_FINDINGS_OF_A_KIND = 8
PROGRESS_SECONDS = 10
REMEMBERED_CONVERSATIONS = 6


@dataclass(frozen=True)
class Listener:
    found: Callable[[Finding], None]
    progressed: Callable[[str], None]


class Exploration:
    def __init__(self, trials: Trials, seed: int, seconds: float, listener: Listener) -> None:
        self._trials, self._repertoire = trials, trials.repertoire
        self._generator = Generator(trials.repertoire, seed)
        self._listener = listener
        self._seconds = seconds
        self._patience = trials.repertoire.patience
        self._conversations = iter(self._generator)
        self._own_subject = asyncio.Lock()
        # Cleared while a failure is shrunk, which stops the clock and the other lanes.
        self._searching = asyncio.Event()
        self._searching.set()
        self._started = self._shrinking = 0.0
        self.playing = 0.0
        self.played: Counter[tuple[ClientKind, Transport | None]] = Counter()
        self.steps = 0
        self.findings: list[Finding] = []
        # The first conversation that the suite could not judge.
        self.unjudged: Result | None = None

    async def run(self, sides: Sequence[SideProcess[tuple[Conversation, float], Trial]] = ()) -> None:
        """Each of `sides` takes its share of the conversations. Failures are looked into here."""
        await self._trials.environment.prepare()
        self._started = time.monotonic()
        lanes = [asyncio.create_task(self._search(side)) for side in (None, *sides)]
        try:
            await asyncio.gather(*lanes)
        finally:
            for lane in lanes:
                lane.cancel()
            await asyncio.wait(lanes)

    async def _search(self, side: SideProcess[tuple[Conversation, float], Trial] | None) -> None:
        recent = deque[Conversation](maxlen=REMEMBERED_CONVERSATIONS)
        while self.playing < self._seconds:
            async with contextlib.nullcontext() if side else self._own_subject:
                await self._searching.wait()
                order = self._avoiding_findings(next(self._conversations)), self._patience
                try:
                    async with asyncio.timeout(self._seconds - self.playing):
                        trial = await (side.ask(order) if side else self._trials.quick(*order))
                except TimeoutError:
                    self._note_time()
                    return
            self.played[trial.conversation.client, trial.conversation.transport] += 1
            self.steps += len(trial.conversation.steps)
            self._note_time()
            if trial.result.verdict == "error" and not self.unjudged:
                said = f"{trial.result.message}\nIn: {trial.conversation}"
                self.unjudged = replace(trial.result, message=said)
            if self._new_symptom(trial):
                async with self._own_subject:
                    await self._look_into(trial, recent)
            recent.append(trial.conversation)

    def _note_time(self) -> None:
        if self._searching.is_set():
            told = self.playing // PROGRESS_SECONDS
            self.playing = time.monotonic() - self._started - self._shrinking
            if told < self.playing // PROGRESS_SECONDS and self.playing < self._seconds:
                self._listener.progressed(f"{self.playing:.0f} of {self._seconds:.0f} s: {self.summary}")

    @property
    def summary(self) -> str:
        coverages = self._generator.coverage.values()
        share = sum(each.covered for each in coverages) / sum(each.triples for each in coverages)
        return f"{self.played.total()} conversations, {self.steps} steps, {share:.0%} of the triples of steps"

    def _new_symptom(self, trial: Trial) -> Symptom | None:
        return next((each for each in trial.symptoms if not self._is_known(each, trial.conversation)), None)

    async def _look_into(self, trial: Trial, recent: Sequence[Conversation]) -> None:
        # Another lane may have found the same meanwhile.
        if (symptom := self._new_symptom(trial)) is None:
            return
        started, left = time.monotonic(), ALL_SHRINK_SECONDS - self._shrinking
        if left <= 0:
            # It is still reported, once, as it was met.
            if (
                not any(each.symptom.kind == symptom.kind for each in self.findings)
                and symptom.failure.code not in WAITS
            ):
                self._add(Finding(symptom, trial))
            return
        self._searching.clear()
        investigation = Investigation(
            self._trials, symptom, self._patience, min(self._repertoire.shrink_seconds, left)
        )
        self._listener.progressed(
            f"Shrinking {len(trial.conversation.steps)} steps: {symptom.failure.message[:100]}"
        )
        short = await investigation.shrink(trial.conversation)
        if not self._is_known(symptom, short):
            if finding := await investigation.confirm(short, trial, recent):
                self._add(finding)
            else:
                self._patience *= 2
        self._shrinking += time.monotonic() - started
        self._searching.set()

    def _add(self, finding: Finding) -> None:
        if all(each.id != finding.id for each in self.findings):
            self.findings.append(finding)
            self._listener.found(finding)

    def _is_known(self, symptom: Symptom, conversation: Conversation) -> bool:
        alike = [each for each in self.findings if each.symptom.kind == symptom.kind]
        # One fault often shows both to a step and to an invariant.
        met = [
            each
            for each in self.findings
            if each in alike or symptom.kind in {it.kind for it in each.trial.symptoms}
        ]
        return len(alike) >= MOST_FINDINGS_OF_A_KIND or any(
            not each.clients or self._positions(each, conversation) for each in met
        )

    def _avoiding_findings(self, conversation: Conversation) -> Conversation:
        """Without a step that would end it early or slowly, in a way that is known."""
        for finding in (each for each in self.findings if not each.symptom.in_traffic):
            special = [index for index, step in enumerate(finding.steps) if step.name != ASK or step.options]
            slow = finding.symptom.failure.code in (*WAITS, "subject-crashed")
            while (
                special and (slow or len(special) == 1) and (found := self._positions(finding, conversation))
            ):
                gone = found[special[-1]]
                conversation = replace(
                    conversation, steps=conversation.steps[:gone] + conversation.steps[gone + 1 :]
                )
        return conversation

    def _positions(self, finding: Finding, conversation: Conversation) -> list[int]:
        if conversation.transport not in finding.transports:
            return []
        return positions(finding.steps, conversation.steps, self._repertoire.asking, self._repertoire.shared)
