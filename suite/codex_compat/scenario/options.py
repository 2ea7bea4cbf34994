"""What a run is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from codex_compat.results.model import SILENCE_SECONDS


@dataclass(frozen=True)
class RunOptions:
    target: str = "reference"
    variant: str | None = None
    codex: str | None = None
    isolation: str = "namespaces"
    keep: bool = False
    out: str | None = None
    scratch: str | None = None
    silence: float = SILENCE_SECONDS

    def as_flags(self, *, from_anywhere: bool = False) -> list[str]:
        """What another command needs to test the same subject in the same way."""
        flags = {"--target": self.target, "--variant": self.variant, "--codex": self.codex}
        for flag in ("--target", "--codex") if from_anywhere else ():
            if (value := flags[flag]) and Path(value).is_file():
                flags[flag] = str(Path(value).absolute())
        flags["--isolation"] = self.isolation if self.isolation != RunOptions.isolation else None
        return [word for flag, value in flags.items() if value for word in (flag, value)]
