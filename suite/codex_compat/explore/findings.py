"""From a conversation that failed to a short one that is known to fail on a fresh subject."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from codex_compat.explore.conversations import Conversation, Step, renumbered
from codex_compat.explore.shrinking import plainer_steps
from codex_compat.explore.trials import FEATURE, Trial, Trials
from codex_compat.reproducing.contracts import id_for
from codex_compat.reproducing.shrinking import shrunk
from codex_compat.reproducing.symptoms import WAITS, Symptom
from codex_compat.results.model import ClientKind, Transport


@dataclass(frozen=True)
class Finding:
    symptom: Symptom
    trial: Trial
    # With which it fails on a fresh subject. None did, if it needs what the subject had been through.
    clients: tuple[ClientKind, ...] = ()
    transports: tuple[Transport | None, ...] = ()

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.trial.conversation.steps

    @property
    def id(self) -> str:
        return contract_id(self.symptom, self.trial.conversation)


def contract_id(symptom: Symptom, conversation: Conversation) -> str:
    return id_for(FEATURE, symptom, str(conversation))


class Investigation:
    """Of one symptom. No attempt to shrink it begins after `seconds`."""

    def __init__(self, trials: Trials, symptom: Symptom, patience: float, seconds: float) -> None:
        self._trials = trials
        self._symptom = symptom
        self._patience = patience
        self._until = time.monotonic() + seconds

    async def shrink(self, conversation: Conversation, *, afresh: bool = False) -> Conversation:
        async def still_fails(steps: tuple[Step, ...]) -> bool:
            shorter = replace(conversation, steps=steps)
            trial = await (
                self._trials.afresh(shorter) if afresh else self._trials.quick(shorter, self._patience)
            )
            return trial.shows(self._symptom) is not None

        steps = await shrunk(conversation.steps, still_fails, plainer_steps, self._until - time.monotonic())
        return replace(conversation, steps=renumbered(steps))

    async def confirm(
        self, short: Conversation, first: Trial, before: Sequence[Conversation]
    ) -> Finding | None:
        """`first` showed it, after the conversations `before`. None if a wait only seemed too long."""
        if finding := await self._on_fresh_subjects(short):
            return finding
        if self._symptom.failure.code in WAITS:
            return None
        # It needs state that the subject keeps across threads.
        for longer in (first.conversation, _joined([*before, first.conversation])):
            if (trial := await self._trials.afresh(longer)).shows(self._symptom):
                short = await self.shrink(trial.conversation, afresh=True)
                return await self._on_fresh_subjects(short) or Finding(self._symptom, first)
        return Finding(self._symptom, first)

    async def _on_fresh_subjects(self, conversation: Conversation) -> Finding | None:
        trials, name = self._trials, contract_id(self._symptom, conversation)
        clients: tuple[ClientKind, ...] = (conversation.client, "codex", trials.repertoire.client)
        shown = {}
        for client in dict.fromkeys(clients):
            trial = await trials.afresh(replace(conversation, client=client), name)
            if symptom := trial.shows(self._symptom):
                shown[client] = (symptom, Trial(replace(conversation, client=client), trial.findings))
            elif not shown:
                return None
        transports = [conversation.transport]
        for other in set(trials.repertoire.transports) - {conversation.transport}:
            if (await trials.quick(replace(conversation, transport=other), self._patience)).shows(
                self._symptom
            ):
                transports.append(other)
        symptom, trial = shown.get("codex") or shown[conversation.client]
        return Finding(symptom, trial, tuple(sorted(shown)), tuple(sorted(transports, key=str)))


def _joined(conversations: Sequence[Conversation]) -> Conversation:
    """As one, in which each has its own threads and starts on the official provider."""
    steps: list[Step] = []
    for number, each in enumerate(conversations):
        offset = 1000 * number
        for step in each.steps:
            moved = {key: int(it) + offset for key, it in step.options.items() if key == "into"}
            steps.append(Step(step.name, step.options | moved, step.thread + offset))
        steps += [Step("switch")] * (sum(step.name == "switch" for step in each.steps) % 2)
    return replace(conversations[-1], steps=renumbered(steps))
