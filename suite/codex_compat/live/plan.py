"""What a live run is to do, and how that is put to the user before anything is sent."""

from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from codex_compat.live.accounts import Account, account_with_key, account_with_login, evidence_level
from codex_compat.live.forwarder import MAX_REQUESTS
from codex_compat.scenario.options import RunOptions


@dataclass(frozen=True)
class Plan:
    options: RunOptions
    official_url: URL
    # An auth.json, or the name of an environment variable.
    official_credential: Path | str
    relay_url: URL
    relay_variable: str
    model: str
    transports: tuple[str, ...]
    long_words: int | None
    seconds: float

    @property
    def uses_login(self) -> bool:
        return isinstance(self.official_credential, Path)

    def accounts(self) -> dict[str, Account]:
        if isinstance(self.official_credential, Path):
            official = account_with_login(self.official_url, self.official_credential)
        else:
            official = account_with_key(self.official_url, self.official_credential, "--official-key-env")
        relay = account_with_key(self.relay_url, self.relay_variable, "--relay-key-env")
        return {"official": official, "relay": relay}

    def notice(self) -> str:
        credential = f"the access token in {self.official_credential}" if self.uses_login else "your API key"
        stories = len(self.transports)
        lines = [
            f"This run sends real requests for {self.model}, which count against your accounts.",
            f"  To {self.official_url}, with {credential}: {1 + 2 * stories} short generations.",
            f"  To {self.relay_url}, with your relay key: {1 + 2 * stories} short generations.",
        ]
        if self.uses_login:
            lines.append(
                "  Before those, the account check that Codex makes, to learn the workspace's region."
            )
        if self.long_words:
            lines.append(
                f"  Also to the relay: one input of {self.long_words:,} words, about as many tokens."
            )
        lines += [
            f"Warm-ups and the gateway's own requests add to that, up to {MAX_REQUESTS} for each provider.",
            "They hold Codex's instructions, a new test thread with random labels, and its compaction.",
            "None of your files or conversations is sent, and your refresh token is never copied or used.",
        ]
        if evidence_level(self.official_url, met_synthetic=False) == "P":
            lines.append("The official address is not OpenAI's, so this is a rehearsal at level P.")
        return "\n".join(lines)
