"""Playing one conversation, and telling whether it shows a given failure."""

import math
from dataclasses import dataclass

from codex_compat.errors import CannotGoOn
from codex_compat.explore.conversations import Conversation
from codex_compat.explore.repertoire import Repertoire
from codex_compat.reproducing.symptoms import Showing
from codex_compat.scenario.case import Case
from codex_compat.scenario.environment import Environment
from codex_compat.scenario.findings import Findings
from codex_compat.scenario.play import play
from codex_compat.scenario.scenario import Scenario

FEATURE = "EXPLORE"
CONVERSATIONS = f"{FEATURE}.conversations"


@dataclass(frozen=True)
class Trial(Showing):
    # Up to the step that failed.
    conversation: Conversation
    findings: Findings


@dataclass
class Trials:
    environment: Environment
    repertoire: Repertoire

    async def quick(self, conversation: Conversation, patience: float) -> Trial:
        """On the subject as it is, with no evidence kept."""
        # Real Codex needs a while to start.
        seconds = patience * (1 if conversation.client == self.repertoire.client else 3)
        return await self._play(conversation, None, seconds)

    async def afresh(self, conversation: Conversation, contract: str | None = None) -> Trial:
        """As `verify` would play it first. With a contract's id, the evidence is kept under that."""
        self.environment.keeper.restart_before_next_case()
        self.environment.evidenced.clear()
        return await self._play(conversation, contract, math.inf)

    async def _play(self, conversation: Conversation, contract: str | None, patience: float) -> Trial:
        begun = 0

        async def story(scenario: Scenario) -> None:
            nonlocal begun
            actor = self.repertoire.actor(scenario.host if self.repertoire.given == "host" else scenario)
            for step in conversation.steps:
                begun += 1
                await getattr(actor, step.name)(**step.arguments)

        kind, client, transport = self.environment.profile.kind, conversation.client, conversation.transport
        # While shrinking, a conversation may lose all its questions.
        asks = any(step.name in self.repertoire.asking for step in conversation.steps)
        case = Case(contract or CONVERSATIONS, "", kind, (), client, transport, reaches_provider=asks)
        findings = await play(self.environment, case, story, patience=patience, keep_evidence=bool(contract))
        if findings.fatal:
            raise CannotGoOn(findings.result.message)
        return Trial(Conversation(conversation.steps[:begun], client, transport), findings)
