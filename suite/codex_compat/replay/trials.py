"""Playing one passage, and telling whether it shows a given failure."""

import inspect
import math
from dataclasses import dataclass

from msgspec.structs import replace

from codex_compat.errors import CannotGoOn
from codex_compat.replay.conversation import Conversation
from codex_compat.replay.player import Replay
from codex_compat.reproducing.symptoms import Showing
from codex_compat.results.model import Transport
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import Environment
from codex_compat.scenario.findings import Findings
from codex_compat.scenario.play import play, play_without_subject
from codex_compat.scenario.scenario import Scenario

FEATURE = "REPLAY"
WHOLE = f"{FEATURE}.conversation"


@dataclass(frozen=True)
class Trial(Showing):
    # Up to the step that failed.
    conversation: Conversation
    transport: Transport
    findings: Findings


class Story:
    def __init__(self, conversation: Conversation, *, direct: bool = False) -> None:
        self._conversation, self._direct = conversation, direct
        self.begun = 0

    async def __call__(self, scenario: Scenario) -> None:
        conversation, provider = self._conversation, scenario.official
        # A rollout that the suite's own Codex wrote has the tags of other scenarios.
        provider.is_stray = None
        replay = Replay(
            scenario, conversation.shape, conversation.child, via=provider if self._direct else None
        )
        for step in conversation.steps:
            self.begun += 1
            if inspect.isawaitable(started := getattr(replay, step.name)(*step.arguments)):
                await started


@dataclass
class Trials:
    environment: Environment

    async def quick(
        self, conversation: Conversation, transport: Transport, patience: float = math.inf
    ) -> Trial:
        """On the subject as it is, with no evidence kept."""
        return await self._play(conversation, transport, None, patience)

    async def afresh(self, conversation: Conversation, transport: Transport, contract: str) -> Trial:
        """As `verify` would play it first, with the evidence kept under the contract's id."""
        self.environment.keeper.restart_before_next_case()
        self.environment.evidenced.clear()
        return await self._play(conversation, transport, contract, math.inf)

    async def is_playable(self, conversation: Conversation, transport: Transport) -> bool:
        """Whether the provider takes it with no gateway between. One of another protocol cannot tell."""
        if self.environment.providers.by_name["official"].bridged:
            return True
        case = Case(WHOLE, client="scripted", transport=transport)
        return await play_without_subject(self.environment, case, Story(conversation, direct=True)) is None

    async def _play(
        self, conversation: Conversation, transport: Transport, contract: str | None, patience: float
    ) -> Trial:
        story, case = Story(conversation), Case(contract or WHOLE, client="scripted", transport=transport)
        findings = await play(self.environment, case, story, patience=patience, keep_evidence=bool(contract))
        if findings.fatal:
            raise CannotGoOn(findings.result.message)
        return Trial(replace(conversation, steps=conversation.steps[: story.begun]), transport, findings)
