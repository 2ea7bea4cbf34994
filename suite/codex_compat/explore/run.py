"""One `explore` run: play generated conversations until the time is up, and look into each new failure."""

import asyncio
import contextlib
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from codex_compat.explore.conversations import ASK, Conversation, positions
from codex_compat.explore.findings import Finding, Investigation
from codex_compat.explore.generation import Generator
from codex_compat.explore.trials import Trial, Trials
from codex_compat.reproducing.shrinking import ALL_SHRINK_SECONDS
from codex_compat.reproducing.symptoms import WAITS, Symptom
from codex_compat.results.model import ClientKind, Result, Transport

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
        self._recent: deque[Conversation] = deque(maxlen=REMEMBERED_CONVERSATIONS)
        self._shrinking = 0.0
        self.playing = 0.0
        self.played: Counter[tuple[ClientKind, Transport | None]] = Counter()
        self.steps = 0
        self.findings: list[Finding] = []
        # The first conversation that the suite could not judge.
        self.unjudged: Result | None = None

    async def run(self) -> None:
        await self._trials.environment.prepare()
        started = time.monotonic()
        for generated in self._generator:
            conversation, told = self._avoiding_findings(generated), self.playing // PROGRESS_SECONDS
            trial = None
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._seconds - self.playing):
                    trial = await self._trials.quick(conversation, self._patience)
            self.playing = time.monotonic() - started - self._shrinking
            if trial is None:
                return
            self.played[conversation.client, conversation.transport] += 1
            self.steps += len(trial.conversation.steps)
            await self._look_into(trial)
            self._recent.append(trial.conversation)
            if self.playing >= self._seconds:
                return
            if self.playing // PROGRESS_SECONDS > told:
                self._listener.progressed(f"{self.playing:.0f} of {self._seconds:.0f} s: {self.summary}")

    @property
    def summary(self) -> str:
        coverages = self._generator.coverage.values()
        share = sum(each.covered for each in coverages) / sum(each.triples for each in coverages)
        return f"{self.played.total()} conversations, {self.steps} steps, {share:.0%} of the triples of steps"

    async def _look_into(self, trial: Trial) -> None:
        if trial.result.verdict == "error" and not self.unjudged:
            self.unjudged = replace(trial.result, message=f"{trial.result.message}\nIn: {trial.conversation}")
        symptom = next(
            (each for each in trial.symptoms if not self._is_known(each, trial.conversation)), None
        )
        if symptom is None:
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
        investigation = Investigation(
            self._trials, symptom, self._patience, min(self._repertoire.shrink_seconds, left)
        )
        self._listener.progressed(
            f"Shrinking {len(trial.conversation.steps)} steps: {symptom.failure.message[:100]}"
        )
        short = await investigation.shrink(trial.conversation)
        if not self._is_known(symptom, short):
            if finding := await investigation.confirm(short, trial, self._recent):
                self._add(finding)
            else:
                self._patience *= 2
        self._shrinking += time.monotonic() - started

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
