"""A case: one contract with one client on one transport."""

from dataclasses import dataclass
from typing import Any, Literal

from codex_compat.profiles.model import Profile
from codex_compat.profiles.protocols import IMPLIED, NEEDS, ProtocolNeed
from codex_compat.results.model import ClientKind, Result, Transport, Verdict, case_label


@dataclass(frozen=True)
class Case:
    contract: str
    claim: str = ""
    subject_kind: Literal["gateway", "host"] = "gateway"
    needs: tuple[str, ...] = ()
    client: ClientKind = "codex"
    transport: Transport | None = None
    # The rules of the docs that it checks, such as "R7".
    rules: tuple[str, ...] = ()
    # False for a story that proves its claim with no request from the subject to a provider.
    reaches_provider: bool = True
    # It waits out a silence, side by side with the other cases that do.
    waits: bool = False
    protocol: ProtocolNeed = "any"

    @property
    def label(self) -> str:
        return case_label(self.contract, self.client, self.transport)

    @property
    def key(self) -> str:
        """The label as one word, for `-k` and for pytest's ids."""
        return ":".join(filter(None, (self.contract, self.client, self.transport)))

    def fits_protocols(self, profile: Profile) -> bool:
        """If not, it is no case of this subject's, and stands in no report."""
        implied = (IMPLIED[need] for need in self.needs if need in IMPLIED)
        return all(NEEDS[need](profile) for need in (self.protocol, *implied))

    def unclaimed(self, profile: Profile) -> list[str]:
        return [need for need in self.needs if not profile.claims(need)]

    def result(self, verdict: Verdict, message: str = "", **more: Any) -> Result:
        return Result(
            contract=self.contract,
            verdict=verdict,
            client=self.client,
            transport=self.transport,
            claim=self.claim,
            rules=self.rules,
            message=message,
            **more,
        )
